package cpu

import (
	"math"
	"math/big"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// cast is the reference, in exact arithmetic.
func cast(to, from core.DType, bits uint64) uint64 {
	if to == from {
		return bits
	}
	if from.IsFloat() && math.IsNaN(decode(from, bits)) {
		return uint64(simd.Bit(to == core.Bool))
	}
	if to.IsFloat() && from.IsFloat() {
		return encode(to, decode(from, bits))
	}
	value, width := exact(from, bits), uint64(math.MaxUint64)>>(64-8*to.Size())
	switch {
	case to == core.Bool:
		return uint64(abs(value.Sign()))
	case to.IsFloat():
		rounded, _ := value.SetPrec(uint(formats[to].fractionBits + 1)).Float64()
		return encode(to, rounded)
	case !from.IsFloat():
		return extend(from, bits) & width
	}
	lowest, highest := core.IntegerRange(to)
	if value.Cmp(new(big.Float).SetUint64(highest)) >= 0 {
		return highest
	}
	if value.Sign() >= 0 {
		truncated, _ := value.Uint64()
		return truncated
	}
	truncated, _ := value.Int64()
	return uint64(max(truncated, lowest)) & width
}

func castJudge(to, from core.DType, source []uint64) judge {
	return func(i int, got uint64) bool {
		if to != from && to.IsFloat() && from.IsFloat() && math.IsNaN(decode(from, source[i])) {
			return math.IsNaN(decode(to, got))
		}
		return got == cast(to, from, source[i])
	}
}

func addresses(v core.View) []core.Addr {
	all := []core.Addr{v.Addr}
	for axis, length := range v.Shape {
		next := make([]core.Addr, 0, len(all)*length)
		for _, addr := range all {
			for i := range length {
				next = append(next, addr.Add(i*v.Strides[axis]*v.DType.Size()))
			}
		}
		all = next
	}
	return all
}

func TestCopyAnyLayout(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(24000)
		t.verifyCopy(pick(t, "shape", []int{rows, cols}, []int{cols, rows}, []int{rows/6 + 1, 3, cols, 2}, []int{rows}))
	})
}

func (t trial) verifyCopy(shape []int) {
	from := pick(t, "from", allTypes...)
	to := pick(t, "to", from, from, pick(t, "other", allTypes...))
	src, dst, next := t.view(from, shape...), t.view(to, shape...), t.values(from)
	for axis := range shape {
		if t.random.IntN(8) == 0 {
			src.Strides[axis] = 0
		}
	}
	sources, targets := addresses(src), addresses(dst)
	for _, addr := range sources {
		setBits(addr, from, next())
	}
	var want []uint64
	for _, addr := range sources {
		want = append(want, getBits(addr, from))
	}
	low, high := dst.Extent()
	span := compact(low, to, 1, int(high-low)/to.Size())
	element := slices.Repeat([]int{-1}, span.Cols)
	for i, addr := range targets {
		element[int(addr-low)/to.Size()] = i
	}
	isCast, untouched := castJudge(to, from, want), getBits(low, to)
	t.verify(func() error { return q.Copy(core.PlanCopy(dst, src, nil)) }, map[*matrix]judge{
		&span: func(i int, got uint64) bool {
			return element[i] < 0 && got == untouched || element[i] >= 0 && isCast(element[i], got)
		},
	})
}

func TestStreamedTranspose(t *testing.T) {
	defer func(size int) { streamSize = size }(streamSize)
	streamSize = 0
	once(t, func(t trial) {
		for i := range 30 {
			to := pick(t, "to", allTypes...)
			wide := minStreamedBytes/to.Size() + t.random.IntN(3)*t.random.IntN(65)
			shape := [][2]int{
				{32 + t.random.IntN(50), wide}, {2 + t.random.IntN(30), 9*wide + 1}, {longRow + t.random.IntN(9), wideTile + wide},
				{bandBytes/4 + t.random.IntN(99), 2 + t.random.IntN(simd.MostInterleaved)}, {fetchedRows + 1, wideTile + 1},
			}[i%4+i/29*3]
			src, dst := t.table(pick(t, "from", to, core.Int8), shape[1], shape[0]), t.output(to, shape[0], shape[1])
			if t.random.IntN(4) > 0 {
				src = t.randomized(t.output(src.DType, shape[1], shape[0]))
			}
			src = src.transposed()
			t.verify(func() error { return copyMatrix(dst, src) },
				map[*matrix]judge{&dst: castJudge(to, src.DType, src.all())})
		}
	})
}

// Each size and number of columns has a kernel of its own.
func TestInterleavingEveryWidth(t *testing.T) {
	once(t, func(t trial) {
		for _, dtype := range []core.DType{core.Uint8, core.Uint16, core.Uint32, core.Uint64} {
			for cols := 2; cols <= simd.MostInterleaved+1; cols++ {
				rows := minInterleaved - 1 + t.random.IntN(70)
				columns, dst := t.output(dtype, cols, rows), t.output(dtype, rows, cols)
				for i := range columns.bytes() {
					columns.bytes()[i] = byte(t.random.Uint32())
				}
				src := columns.transposed()
				t.verify(func() error { return copyMatrix(dst, src) }, map[*matrix]judge{&dst: exactly(src.all())})
			}
		}
	})
}

func (t trial) verifyCast(to, from core.DType, source []uint64) {
	src, dst := t.output(from, 1, len(source)), t.output(to, 1, len(source))
	for i, bits := range source {
		setBits(src.at(0, i), from, bits)
	}
	t.Logf("%v to %v", from, to)
	t.verify(func() error { return copyMatrix(dst, src) },
		map[*matrix]judge{&dst: castJudge(to, from, src.all())})
}

func TestCastEveryPair(t *testing.T) {
	once(t, func(t trial) {
		for _, from := range core.NumericTypes {
			var source []uint64
			for range 12 {
				next := t.values(from)
				for range 41 {
					source = append(source, next())
				}
			}
			// Integers just either side of a tie, which rounding twice gets wrong.
			for _, precision := range []int{8, 11, 24} {
				for _, top := range []int{15, 30, 62, 63} {
					tie := uint64(1)<<top | uint64(1)<<top>>precision
					source = append(source, tie-1, tie, tie+1, -tie-1, -tie+1)
				}
			}
			for _, to := range core.NumericTypes {
				t.verifyCast(to, from, source)
			}
		}
	})
}

func everyHalf() []uint64 {
	all := make([]uint64, 1<<16)
	for i := range all {
		all[i] = uint64(i)
	}
	return all
}

func TestCastEveryHalf(t *testing.T) {
	once(t, func(t trial) {
		for _, half := range []core.DType{core.Float16, core.BFloat16} {
			t.verifyCast(core.Float32, half, everyHalf())
			for _, wide := range []core.DType{core.Float32, core.Float64} {
				var source []uint64
				for _, bits := range everyHalf() {
					value := decode(half, bits)
					tie := encode(wide, value+math.Copysign(ulp(half, value)/2, value))
					source = append(source, tie-1, tie, tie+1)
				}
				t.verifyCast(half, wide, source)
			}
		}
	})
}

func TestStringsMoveWhileTheCollectorRuns(t *testing.T) {
	once(t, func(t trial) {
		const rows, cols = 70, 3
		table := func(texts []string, cols int) matrix {
			return compact(core.AddrOf(unsafe.Pointer(&texts[0])), core.String, len(texts)/cols, cols)
		}
		everywhere(t, func(int) {
			texts := onHeap(rows * cols)
			for i := range texts {
				texts[i] = "text " + strconv.Itoa(i)
			}
			turned, kept, joined := onHeap(rows*cols), onHeap(2*cols), onHeap((rows+1)*cols)
			x, mask := table(texts, cols), make([]byte, rows)
			mask[1], mask[68] = 1, 1
			go runtime.GC()
			t.must(copyMatrix(table(turned, rows), x.transposed()))
			given := core.Mask{Addr: place(t, mask), Len: rows}
			t.must(q.FilterRows(t.sized(table(kept, cols)), x.source(), given))
			t.must(q.CopyRows(core.CopyRowsPlan{
				Result: t.sized(table(joined, cols)), X: x.source(),
				Ranges: place(t, []int{5, 6, 0, rows}), Count: 2,
			}))
			clear(texts)
			runtime.GC()
			got := []string{turned[rows+2], kept[cols], joined[0], joined[len(joined)-1]}
			if want := []string{"text 7", "text 204", "text 15", "text 209"}; !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		})
	})
}

//go:noinline
func onHeap(n int) []string { return make([]string, n) }

func TestTwoColumnTranspose(t *testing.T) {
	once(t, func(t trial) {
		for _, dtype := range allTypes {
			for _, n := range []int{31, 32, 33, 95, 2*tileLen + 40} {
				for _, shape := range [][2]int{{n, 2}, {2, n}} {
					src, dst := t.randomized(t.output(dtype, shape[0], shape[1])), t.output(dtype, shape[1], shape[0])
					src = src.transposed()
					t.verify(func() error { return copyMatrix(dst, src) },
						map[*matrix]judge{&dst: castJudge(dtype, dtype, src.all())})
				}
			}
		}
	})
}

func TestConcatOfCompactPieces(t *testing.T) {
	defer func(size int) { streamSize = size }(streamSize)
	property(t, func(t trial) {
		streamSize = pick(t, "cache size", 0, 1<<30)
		var pieces []*core.Array
		var want []uint64
		for range 1 + t.random.IntN(5) {
			piece := t.randomized(t.output(core.Int16, 1, pick(t, "length", 0, 1, t.random.IntN(99), t.random.IntN(999))))
			view := core.View{Addr: piece.Addr, DType: piece.DType, Layout: core.RowMajor([]int{piece.Cols}, nil)}
			pieces, want = append(pieces, &core.Array{View: view}), slices.Concat(want, piece.all())
		}
		dst := t.output(core.Int16, 1, len(want))
		t.verify(func() error { return q.Concat(dst.Addr, pieces) }, map[*matrix]judge{&dst: exactly(want)})
	})
}
