//go:build cuda

package cuda_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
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
	return single
}

// largeTrial is for inputs that reach the plans for millions of elements.
func largeTrial(t *testing.T) trial {
	if testing.Short() {
		t.Skip("large inputs are left out by -short")
	}
	return newTrial(t)
}

// property runs a number of seeded cases, unless rapid's own flags say otherwise. -short runs a fifth.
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
	a := array{core.View{Addr: core.Addr((lead - low) * size), DType: dtype, Layout: layout}, nil}
	a.data = bytes.Repeat([]byte{sentinel}, (lead+high-low)*size)
	for index := range layout.Size() {
		offset, rest := int(a.Addr), index
		for axis, length := range slices.Backward(layout.Shape) {
			offset, rest = offset+rest%length*layout.Strides[axis]*size, rest/length
		}
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], next(index))
		copy(a.data[offset:], word[:size])
	}
	return a
}

func compact(dtype core.DType, next values, shape ...int) array {
	return layOut(dtype, core.RowMajor(shape, nil), 0, next)
}

func columnMajor(dtype core.DType, next values, rows, cols int) array {
	return layOut(dtype, core.Layout{Shape: []int{rows, cols}, Strides: []int{1, rows}}, 0, next)
}

// strided lays a shape out compactly, or with its axes padded, permuted, stepped and reversed. It may be misaligned.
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

// spiked mixes NaNs of either sign, infinities and negative zeros into floats.
func (t trial) spiked(dtype core.DType, next values) values {
	specials := []float64{math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}
	rarity := pick(t, "one special in", 5, 300, math.MaxInt)
	return func(i int) uint64 {
		if dtype.IsFloat() && t.IntN(rarity) == 0 {
			return encode(dtype, specials[t.IntN(len(specials))])
		}
		return next(i)
	}
}

const sentinel = 0xA5

// A side runs one case on one back end. Each operand has an allocation of its exact size, so that the
// simulator and compute-sanitizer see any access beyond it.
type side struct {
	core.Queue
	t       trial
	device  core.Device
	lead    int // elements before each result
	held    []*core.Storage
	outputs []output
}

// An output is an array that is read back, with its place on the device; or else some numbers.
type output struct {
	array
	base core.Addr
}

func (s *side) transfer(data []byte, addr core.Addr, upload bool) {
	if len(data) == 0 {
		return
	}
	var pinner runtime.Pinner
	pinner.Pin(&data[0])
	defer pinner.Unpin()
	dst, src := core.Location{Addr: core.AddrOf(unsafe.Pointer(&data[0]))}, core.Location{Device: s.device, Addr: addr}
	if upload {
		dst, src = src, dst
	}
	s.t.must(s.Transfer(dst, src, len(data)))
}

func (s *side) view(a array) core.View {
	storage, err := s.Alloc(len(a.data))
	s.t.must(err)
	s.held = append(s.held, storage)
	s.transfer(a.data, storage.Addr, true)
	a.Addr += storage.Addr
	return a.View
}

func (s *side) matrix(a array) core.Matrix {
	m, _ := s.view(a).Matrix(1)
	return m
}

func (s *side) vector(a array) core.Vector { return s.view(a).Column() }
func (s *side) mask(a array) core.Mask     { return core.Mask{Addr: s.view(a).Addr, Len: a.Size()} }

// written is view for an array that is read back, with the bytes between its elements.
func (s *side) written(a array) core.View {
	v := s.view(a)
	s.outputs = append(s.outputs, output{array{a.View, slices.Clone(a.data)}, v.Addr - a.Addr})
	return v
}

func (s *side) result(dtype core.DType, count int) core.Addr {
	data := bytes.Repeat([]byte{sentinel}, (s.lead+count)*dtype.Size())
	return s.written(array{core.View{Addr: core.Addr(s.lead * dtype.Size()), DType: dtype}, data}).Addr
}

func (s *side) rows(dtype core.DType, cols int) core.Result {
	return func(rows int) (core.Addr, error) {
		s.report(rows)
		return s.result(dtype, rows*cols), nil
	}
}

// report adds numbers from the host to what is compared.
func (s *side) report(numbers ...int) {
	s.outputs = append(s.outputs, output{array: compact(core.Int64, listed(numbers), len(numbers))})
}

func (t trial) runOn(device core.Device, lead int, work func(*side) error) []output {
	backend := cpu.Backend
	if device.IsCUDA() {
		backend = t.gpu
	}
	queue, err := backend.Open(core.LegacyStream)
	t.must(err)
	s := &side{Queue: queue, t: t, device: device, lead: lead}
	defer func() {
		err := queue.Close()
		for _, storage := range s.held {
			storage.Release()
		}
		t.must(err)
	}()
	t.must(work(s))
	for _, out := range s.outputs {
		if out.base != 0 {
			s.transfer(out.data, out.base, false)
		}
	}
	return s.outputs
}

func (t trial) onGPU(work func(*side) error) []output { return t.runOn(core.CUDA(0), 0, work) }

func (o output) bits(index int) uint64 {
	var word [8]byte
	copy(word[:], o.data[index*o.DType.Size():][:o.DType.Size()])
	return binary.LittleEndian.Uint64(word[:])
}

// A judge says whether two floats whose bits differ are still the same answer.
type judge func(got, want float64) bool

func exactly(_, _ float64) bool        { return false }
func upToNaN(got, want float64) bool   { return math.IsNaN(got) && math.IsNaN(want) }
func upToZeros(got, want float64) bool { return got == want || upToNaN(got, want) }

// within allows a relative error and some units in the last place, and anything among the subnormal numbers.
func within(dtype core.DType, relative, ulps float64) judge {
	one := encode(dtype, 1)
	epsilon, tiniest := decode(dtype, one+1)-1, decode(dtype, 1)
	return func(got, want float64) bool {
		_, exponent := math.Frexp(cmp.Or(want, tiniest))
		allowed := relative*math.Abs(want) + ulps*math.Ldexp(epsilon, exponent-1)
		return math.Abs(got-want) <= max(allowed, tiniest/epsilon) || upToZeros(got, want)
	}
}

func (t trial) expectSame(got, want []output, same judge) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i, out := range got {
		if len(out.data) != len(want[i].data) {
			t.Fatalf("output %d has %d bytes, want %d", i, len(out.data), len(want[i].data))
		}
		for index := range len(out.data) / out.DType.Size() {
			a, b := out.bits(index), want[i].bits(index)
			if a != b && (!out.DType.IsFloat() || !same(decode(out.DType, a), decode(out.DType, b))) {
				t.Fatalf("output %d, of %v, has %#x at %d, want %#x", i, out.DType, a, index, b)
			}
		}
	}
}

// matchesCPU does the same work on both back ends.
func (t trial) matchesCPU(same judge, work func(*side) error) {
	t.Helper()
	lead := pick(t, "result lead", 0, 0, 0, 1)
	t.expectSame(t.runOn(core.CUDA(0), lead, work), t.runOn(core.CPU, lead, work), same)
}
