package cpu

import (
	"cmp"
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

var q queue

var (
	floatTypes   = []core.DType{core.Float32, core.Float16, core.BFloat16, core.Float64}
	integerTypes = slices.DeleteFunc(slices.Clone(core.NumericTypes), func(d core.DType) bool {
		return !d.IsInteger()
	})
	// float32 has the most kernels, so it comes up most.
	allTypes = append([]core.DType{core.Float32, core.Float32, core.Float32}, core.NumericTypes...)
)

func TestMain(m *testing.M) {
	checks := "150"
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		checks = "25" // the references run ten times slower
	}
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": checks, "rapid.nofailfile": "true", "rapid.shrinktime": "0s",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type reporter interface {
	Helper()
	Cleanup(func())
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// A trial is one random case. rapid draws only its seed, since drawing each element would be slow.
type trial struct {
	reporter
	random *rand.Rand
	edge   [2]int // the rows or columns that shape must give, if not 0
}

func property(t *testing.T, check func(trial)) {
	seeds := rapid.Uint64()
	rapid.Check(t, func(t *rapid.T) {
		check(trial{reporter: t, random: rand.New(rand.NewPCG(seeds.Draw(t, "seed"), seeds.Draw(t, "stream")))})
	})
	if live := Backend.Stats().LiveBytes; live != 0 {
		t.Fatalf("%d bytes are still live", live)
	}
}

func once(t *testing.T, check func(trial)) { check(seeded(t, 0)) }

// seeded gives one of many trials that follow from -rapid.seed. As in rapid, a seed of 0 asks for a random one.
func seeded(t *testing.T, stream int) trial {
	seed := flag.Lookup("rapid.seed").Value.(flag.Getter).Get().(uint64)
	if seed == 0 {
		seed = rand.Uint64()
		t.Logf("to reproduce, specify -rapid.seed=%d", seed)
	}
	return trial{reporter: t, random: rand.New(rand.NewPCG(seed, uint64(stream)))}
}

func pick[T any](t trial, label string, choices ...T) T {
	choice := choices[t.random.IntN(len(choices))]
	t.Logf("%s: %v", label, choice)
	return choice
}

// shape gives at most about size elements, often with a width or height at which the code changes path.
func (t trial) shape(size int) (rows, cols int) {
	anyOf := func(edges []int) int { return edges[t.random.IntN(len(edges))] }
	cols = pick(t, "cols", 1, 1, 2, 2, 3, 7, 10, 10, 384, 781, 1+t.random.IntN(70), anyOf(columnEdges), anyOf(columnEdges))
	if t.edge[0] > 0 {
		return t.edge[0], min(cols, max(size/t.edge[0], 2))
	}
	cols = cmp.Or(t.edge[1], cols)
	most := max(size/cols, 2)
	return pick(t, "rows", 1+t.random.IntN(min(most, 40)), 1+t.random.IntN(most), min(anyOf(rowEdges), most)), cols
}

func (t trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// everywhere runs at each instruction set, alone and then cut into many small tasks.
func everywhere(t reporter, run func(threads int)) {
	defer func(set *simd.Kernels, prefetches, streams bool, threads, cost int) {
		simd.Active, simd.PrefetchesStreams, simd.StreamsCopies, workers.TaskCost = set, prefetches, streams, cost
		SetThreads(threads)
	}(simd.Active, simd.PrefetchesStreams, simd.StreamsCopies, Threads(), workers.TaskCost)
	workers.TaskCost = 256
	for i, set := range simd.Supported {
		for _, threads := range []int{1, 2 + i%2} {
			t.Logf("%s with %d threads", set.Name, threads)
			simd.Active, simd.PrefetchesStreams, simd.StreamsCopies = set, threads > 1, threads == 1
			SetThreads(threads)
			run(threads)
		}
	}
}

// anyCacheSize may make every table count as large, until the trial ends.
func (t trial) anyCacheSize() {
	size := streamSize
	t.Cleanup(func() { streamSize = size })
	streamSize = pick(t, "cache size", 0, 1<<30)
}

const sentinel = 0xA5

// guarded gives memory that touches an unreadable page at one end, and has sentinels at the other.
func (t trial) guarded(size int) core.Addr {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, (ceilDiv(size+64, page)+2)*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	t.must(err)
	inner := memory[page : len(memory)-page]
	t.must(unix.Mprotect(inner, unix.PROT_READ|unix.PROT_WRITE))
	start, spare := 0, inner[size:][:64]
	if t.random.IntN(4) > 0 {
		start, spare = len(inner)-size, inner[len(inner)-size-64:][:64]
	}
	scribble(core.AddrOf(unsafe.Pointer(&inner[0])), len(inner))
	t.Cleanup(func() {
		intact := !slices.ContainsFunc(spare, func(b byte) bool { return b != sentinel })
		if err := unix.Munmap(memory); err != nil || !intact {
			t.Errorf("sentinels intact: %v, unmapping: %v", intact, err)
		}
	})
	return core.AddrOf(unsafe.Pointer(&inner[0])).Add(start)
}

func scribble(addr core.Addr, size int) {
	bytes := core.SliceAt[byte](addr, size)
	for done := copy(bytes, []byte{sentinel}); done < size; {
		done += copy(bytes[done:], bytes[:done])
	}
}

func (t trial) output(dtype core.DType, rows, cols int) matrix {
	return compact(t.guarded(rows*cols*dtype.Size()), dtype, rows, cols)
}

// view lays a shape out compactly, or with its axes permuted, padded, stepped and reversed.
func (t trial) view(dtype core.DType, shape ...int) core.View {
	v := core.View{DType: dtype, Layout: core.RowMajor(shape, nil)}
	if style := t.random.IntN(4); style > 0 {
		stride := 1
		for _, axis := range t.random.Perm(len(shape)) {
			v.Strides[axis] = stride
			if style == 3 {
				v.Strides[axis] *= []int{1, 1, -1, 2, 3}[t.random.IntN(5)]
			}
			stride = abs(v.Strides[axis])*max(shape[axis], 1) + style/3*t.random.IntN(3)
		}
	}
	t.Logf("%v of %v with strides %v", dtype, shape, v.Strides)
	low, high, _ := v.Span(dtype.Size())
	v.Addr = t.guarded((high - low) * dtype.Size()).Add(-low * dtype.Size())
	return v
}

// table gives random values in a random layout.
func (t trial) table(dtype core.DType, rows, cols int) matrix {
	folded, _ := t.view(dtype, rows, cols).Matrix(1)
	m := t.randomized(matrix(folded))
	if rows > 1 && cols > 0 && t.random.IntN(16) == 0 {
		m.RowStride = 0
	}
	return m
}

func (t trial) randomized(m matrix) matrix {
	next := t.values(m.DType)
	for i := range m.len() {
		setBits(m.at(i/m.Cols, i%m.Cols), m.DType, next())
	}
	return m
}

// values draws the bits of elements: tame ones, ties, or a share of the awkward ones.
func (t trial) values(dtype core.DType) func() uint64 {
	awkward := pick(t, "awkward share", 0, 0, 0.001, 0.3)
	ties := pick(t, "ties", false, false, true)
	specials := []float64{
		math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1),
		-200, 200, 127.5, 255.9, -128.9, 32767.5, 65535.5, 0x1p31, -0x1p31, 0x1p32, 0x1p63, -0x1p63, 0x1p64, 1e-40,
	}
	return func() uint64 {
		value := 4 * t.random.NormFloat64()
		switch isAwkward := t.random.Float64() < awkward; {
		case isAwkward && !dtype.IsFloat():
			return uint64(int64(t.random.Uint64())>>t.random.IntN(64)) ^ uint64(t.random.IntN(2))<<(8*dtype.Size()-1)
		case isAwkward:
			value = specials[t.random.IntN(len(specials))]
		case ties:
			value = math.Round(value)
		}
		if dtype.IsFloat() {
			return encode(dtype, value)
		}
		return uint64(int64(value))
	}
}

func (t trial) vector(dtype core.DType, values []int64) core.Vector {
	v := t.view(dtype, len(values)).Column()
	for i, value := range values {
		setBits(v.Addr.Add(i*v.Stride*dtype.Size()), dtype, uint64(value))
	}
	return v
}

func place[T any](t trial, values []T) core.Addr {
	addr := t.guarded(len(values) * simd.SizeOf[T]())
	copy(core.SliceAt[T](addr, len(values)), values)
	return addr
}

// mask draws bytes that are true in runs, and not only as 1.
func (t trial) mask(n int) []byte {
	mask, flip, on := make([]byte, n), pick(t, "flip rate", 0, 0.002, 0.1, 0.5, 1), t.random.IntN(2) == 0
	for i := range mask {
		if on = on != (t.random.Float64() < flip); on {
			mask[i] = byte(1 + t.random.IntN(255))
		}
	}
	return mask
}

func getBits(a core.Addr, dtype core.DType) uint64 {
	switch dtype.Size() {
	case 1:
		return uint64(*(*uint8)(a.Pointer()))
	case 2:
		return uint64(*(*uint16)(a.Pointer()))
	case 4:
		return uint64(*(*uint32)(a.Pointer()))
	}
	return *(*uint64)(a.Pointer())
}

func setBits(a core.Addr, dtype core.DType, bits uint64) {
	copy(core.SliceAt[byte](a, dtype.Size()), (*[8]byte)(unsafe.Pointer(&bits))[:])
}

func encode(dtype core.DType, x float64) uint64 {
	switch dtype {
	case core.Float16:
		return uint64(core.ToFloat16(x))
	case core.BFloat16:
		return uint64(core.ToBFloat16(x))
	}
	return floatBits(dtype, x)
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

// extend widens the bits of an integer or a bool.
func extend(dtype core.DType, bits uint64) uint64 {
	switch unused := 64 - 8*dtype.Size(); {
	case dtype == core.Bool:
		return min(bits, 1)
	case dtype.IsSigned():
		return uint64(int64(bits<<unused) >> unused)
	}
	return bits
}

// exact gives the value of any element but NaN.
func exact(dtype core.DType, bits uint64) *big.Float {
	switch {
	case dtype.IsFloat():
		return big.NewFloat(decode(dtype, bits))
	case dtype.IsSigned():
		return new(big.Float).SetInt64(int64(extend(dtype, bits)))
	}
	return new(big.Float).SetUint64(extend(dtype, bits))
}

// above orders elements, with NaN highest.
func above(dtype core.DType, a, b uint64) bool {
	switch {
	case dtype.IsFloat():
		x, y := decode(dtype, a), decode(dtype, b)
		return x > y || math.IsNaN(x) && !math.IsNaN(y)
	case dtype.IsSigned():
		return int64(extend(dtype, a)) > int64(extend(dtype, b))
	}
	return extend(dtype, a) > extend(dtype, b)
}

func (m *matrix) bits(row, col int) uint64   { return getBits(m.at(row, col), m.DType) }
func (m *matrix) float(row, col int) float64 { return decode(m.DType, m.bits(row, col)) }
func (m *matrix) bytes() []byte              { return core.SliceAt[byte](m.Addr, m.Rows*m.rowBytes()) }

func (m *matrix) all() []uint64 {
	bits := make([]uint64, 0, m.len())
	for row := range m.Rows {
		for col := range m.Cols {
			bits = append(bits, m.bits(row, col))
		}
	}
	return bits
}

// A judge says whether element i of a result is right.
type judge func(i int, got uint64) bool

func exactly(want []uint64) judge { return func(i int, got uint64) bool { return got == want[i] } }

// within allows an absolute error, and takes NaN and the infinities only for themselves.
func within(dtype core.DType, want, tolerance []float64) judge {
	return func(i int, bits uint64) bool {
		got := decode(dtype, bits)
		if rounded := core.RoundTo(dtype, want[i]); math.IsNaN(rounded) || math.IsInf(rounded, 0) {
			return got == rounded || math.IsNaN(got) && math.IsNaN(rounded)
		}
		return math.Abs(got-want[i]) <= tolerance[i]
	}
}

var formats = map[core.DType]struct{ fractionBits, minExponent int }{
	core.Float16: {10, -14}, core.BFloat16: {7, -126}, core.Float32: {23, -126}, core.Float64: {52, -1022},
}

func ulp(dtype core.DType, x float64) float64 {
	format := formats[dtype]
	return math.Ldexp(1, max(math.Ilogb(x), format.minExponent)-format.fractionBits)
}

// verify runs an operation everywhere. The first result at each instruction set is judged, and the rest
// must equal it.
func (t trial) verify(run func() error, results map[*matrix]judge) {
	t.Helper()
	judged := map[*matrix]string{}
	everywhere(t, func(threads int) {
		for m := range results {
			scribble(m.Addr, len(m.bytes()))
		}
		t.must(run())
		for m, isRight := range results {
			if previous, ok := judged[m]; ok && previous == string(m.bytes()) {
				continue
			}
			if threads > 1 {
				t.Fatalf("the result depends on the threads")
			}
			for i, got := range m.all() {
				if !isRight(i, got) {
					t.Fatalf("%v result at (%d, %d) is wrong: %#x", m.DType, i/m.Cols, i%m.Cols, got)
				}
			}
			judged[m] = string(m.bytes())
		}
	})
}

// sized is the Result that expects m.
func (t trial) sized(m matrix) core.Result {
	return func(rows int) (core.Addr, error) {
		if rows != m.Rows {
			t.Fatalf("asked for %d rows, want %d", rows, m.Rows)
		}
		return m.Addr, nil
	}
}
