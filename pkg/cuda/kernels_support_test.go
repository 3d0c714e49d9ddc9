//go:build cuda

package cuda_test

import (
	"bytes"
	"encoding/binary"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"gotensor/internal/core"
	"gotensor/pkg/cuda"
	"gotensor/tests/simdriver"
)

var (
	floatTypes   = []core.DType{core.Float32, core.Float16, core.BFloat16, core.Float64}
	integerTypes = []core.DType{
		core.Int8, core.Int16, core.Int32, core.Int64, core.Uint8, core.Uint16, core.Uint32, core.Uint64,
	}
)

type reporter interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// A trial is one random case. rapid draws only its seed, since drawing each element would be slow.
type trial struct {
	reporter
	*rand.Rand
	gpu core.Backend
}

func newTrial(t *testing.T) trial {
	t.Helper()
	if count, err := cuda.DeviceCount(); count == 0 {
		t.Skipf("needs a CUDA device or the simulated driver: %v", err)
	}
	gpu, err := core.RegisteredGPUs.Backend(0)
	single := trial{t, rand.New(rand.NewPCG(1, 0)), gpu}
	single.must(err)
	simdriver.Watch(t)
	simulate("races", true)
	return single
}

// simulate changes a setting of the simulator, and gives a function that changes it back. A GPU has no settings.
func simulate(setting string, on bool) (restore func()) {
	if !simdriver.Active() {
		return func() {}
	}
	before := simdriver.Set(setting, on)
	return func() { simdriver.Set(setting, before) }
}

// largeTrial is for inputs that reach the plans for millions of elements.
func largeTrial(t *testing.T) trial {
	if testing.Short() {
		t.Skip("large inputs are left out by -short")
	}
	return newTrial(t)
}

// property runs a number of seeded cases, unless rapid's own flags say otherwise. -short runs fewer.
func property(t *testing.T, cases int, check func(trial)) {
	gpu := newTrial(t).gpu
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(cases)} {
		if setting := flag.Lookup(name); setting.Value.String() == setting.DefValue {
			_ = setting.Value.Set(value)
			defer func() { _ = setting.Value.Set(setting.DefValue) }()
		}
	}
	seeds := rapid.Uint64()
	rapid.Check(t, func(t *rapid.T) {
		check(trial{t, rand.New(rand.NewPCG(seeds.Draw(t, "seed"), seeds.Draw(t, "stream"))), gpu})
	})
}

func (t trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func pick[T any](t trial, label string, choices ...T) T {
	choice := choices[t.IntN(len(choices))]
	t.Logf("%s: %v", label, choice)
	return choice
}

// shape gives at most about size elements, at widths on either side of every pack, tile and slab.
func (t trial) shape(size int) (rows, cols int) {
	cols = pick(t, "cols", 1, 1, 2, 3, 4, 10, 10, 13, 16, 64, 65, 297, 384, 781, 2500, 1+t.IntN(70))
	most := max(size/cols, 2)
	return pick(t, "rows", 1+t.IntN(min(most, 40)), 1+t.IntN(most), most), cols
}

// An array is a view whose address is an offset into its own bytes.
type array struct {
	core.View
	data []byte
}

// values gives the bits of each element in turn.
type values func(index int) uint64

func layOut(dtype core.DType, layout core.Layout, lead int, next values) array {
	size := dtype.Size()
	low, high, _ := layout.Span(size)
	a := array{core.View{Addr: core.Addr(lead*size - low), DType: dtype, Layout: layout}, nil}
	a.data = bytes.Repeat([]byte{sentinel}, lead*size+high-low)
	for index := range layout.Size() {
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], next(index))
		copy(a.data[addrOf(a.View, index):], word[:size])
	}
	return a
}

// addrOf finds an element by its place in row-major order.
func addrOf(v core.View, index int) core.Addr {
	offset := 0
	for axis, length := range slices.Backward(v.Shape) {
		offset, index = offset+index%length*v.Strides[axis], index/length
	}
	return v.Addr + core.Addr(offset*v.DType.Size())
}

func compact(dtype core.DType, next values, shape ...int) array {
	return layOut(dtype, core.RowMajor(shape, nil), 0, next)
}

func columnMajor(dtype core.DType, next values, rows, cols int) array {
	return layOut(dtype, core.Layout{Shape: []int{rows, cols}, Strides: []int{1, rows}}, 0, next)
}

// strided lays a shape out compactly, or with its axes padded, permuted, stepped and reversed.
// It may be misaligned.
func (t trial) strided(dtype core.DType, next values, shape ...int) array {
	layout, order := core.RowMajor(shape, nil), t.Perm(len(shape))
	style := pick(t, "layout", "compact", "compact", "padded", "permuted", "stepped")
	if style == "compact" || style == "padded" {
		slices.SortFunc(order, func(a, b int) int { return b - a })
	}
	stride := 1
	for _, axis := range order {
		step := 1
		if style == "stepped" {
			step = []int{1, -1, 2, -3}[t.IntN(4)]
		}
		layout.Strides[axis] = stride * step
		stride *= max(shape[axis], 1) * max(step, -step)
		if style == "padded" {
			stride += []int{1, 2, 16}[t.IntN(3)]
		}
	}
	t.Logf("strides: %v", layout.Strides)
	return layOut(dtype, layout, pick(t, "lead", 0, 0, 0, 1, 2), next)
}

// input is strided, and now and then broadcast along an axis.
func (t trial) input(dtype core.DType, next values, shape ...int) array {
	a := t.strided(dtype, next, shape...)
	if t.IntN(10) == 0 {
		a.Strides[pick(t, "broadcast axis", t.IntN(len(shape)))] = 0
	}
	return a
}

func listed[T int | uint64](list []T) values { return func(i int) uint64 { return uint64(list[i]) } }

func encode(dtype core.DType, x float64) uint64 {
	switch dtype {
	case core.Float16:
		return uint64(core.ToFloat16(x))
	case core.BFloat16:
		return uint64(core.ToBFloat16(x))
	case core.Float32:
		return uint64(math.Float32bits(float32(x)))
	case core.Float64:
		return math.Float64bits(x)
	}
	return uint64(int64(x))
}

func decode(dtype core.DType, bits uint64) float64 {
	switch dtype {
	case core.Float16:
		return float64(core.Float16Bits(bits).Float32())
	case core.BFloat16:
		return float64(core.BFloat16Bits(bits).Float32())
	case core.Float32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func (t trial) anyBits(int) uint64 { return t.Uint64() }

// smooth gives normally distributed numbers.
func (t trial) smooth(dtype core.DType, scale float64) values {
	return func(int) uint64 { return encode(dtype, scale*t.NormFloat64()) }
}

// coarse gives small whole numbers, which tie often and add up exactly in any order.
func (t trial) coarse(dtype core.DType) values {
	return func(int) uint64 { return encode(dtype, float64(t.IntN(9)-4)) }
}

// spiked mixes NaNs, infinities and zeros of either sign into floats.
func (t trial) spiked(dtype core.DType, next values) values {
	specials := []float64{math.NaN(), math.Inf(1), 0}
	rarity := pick(t, "one special in", 5, 300, math.MaxInt)
	return func(i int) uint64 {
		if dtype.IsFloat() && t.IntN(rarity) == 0 {
			return encode(dtype, math.Copysign(specials[t.IntN(len(specials))], t.NormFloat64()))
		}
		return next(i)
	}
}
