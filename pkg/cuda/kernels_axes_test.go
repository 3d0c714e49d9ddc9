//go:build cuda

package cuda_test

import (
	"math"
	"testing"

	"gotensor/internal/core"
)

// deepShape cuts a table's rows and columns into up to four axes, in any order.
func (t trial) deepShape(size int) []int {
	rows, cols := t.shape(size)
	shape := pick(t, "shape", []int{rows * cols}, []int{rows, cols}, []int{rows, cols},
		[]int{rows/3 + 1, 3, cols}, []int{2, rows/10 + 1, 5, cols})
	t.Shuffle(len(shape), func(a, b int) { shape[a], shape[b] = shape[b], shape[a] })
	t.Logf("shuffled: %v", shape)
	return shape
}

// addable gives floats that add up exactly in any order, or any integers.
func (t trial) addable(dtype core.DType) values {
	if dtype.IsFloat() {
		return t.spiked(dtype, t.coarse(dtype))
	}
	return t.anyBits
}

func folding(op core.ReduceOp, x array, axes uint64) func(*side) error {
	return func(s *side) error {
		p := core.PlanAxes(op, 0, s.view(x), axes)
		p.Dst = s.result(op.ResultType(x.DType), x.Size()/p.Length())
		return s.ReduceAxes(p)
	}
}

func TestKernelReduceAxes(t *testing.T) {
	property(t, 160, func(t trial) {
		op, dtype := core.ReduceOp(t.IntN(int(core.ReduceAll)+1)), pick(t, "dtype", core.NumericTypes...)
		shape, next, same := t.deepShape(pick(t, "size", 3000, 3000, 40000)), t.addable(dtype), judge(upToZeros)
		switch op {
		case core.ReduceMean:
			if same = within(op.ResultType(dtype), 0, 1); dtype.IsInteger() && dtype.Size() == 8 {
				next = func(int) uint64 { return t.Uint64() >> 48 << 48 }
			}
		case core.ReduceAny, core.ReduceAll: // one rare element decides
			rarity, other := pick(t, "rarity", 3, 100, 5000), t.spiked(dtype, t.anyBits)
			next = func(i int) uint64 {
				if (t.IntN(rarity) == 0) == (op == core.ReduceAny) {
					return other(i) | 1
				}
				return encode(dtype, math.Copysign(0, t.NormFloat64()))
			}
		case core.ReduceMax, core.ReduceMin, core.ReduceArgmax, core.ReduceArgmin:
			next = t.spiked(dtype, []values{t.anyBits, t.coarse(dtype)}[t.IntN(2)])
		case core.ReduceSum:
		}
		t.Logf("op: %v", op)
		t.matchesCPU(same, folding(op, t.input(dtype, next, shape...), pick(t, "axes", t.Uint64(), 1<<t.IntN(len(shape)))))
	})
}

// Two strides cannot describe these. Their tiles are loaded in lines of packs or of elements: lines that are longer
// than a tile, that start before one, that are its rows, or that are parts of its rows.
func TestKernelReduceAxesByLayout(t *testing.T) {
	single := newTrial(t)
	for _, c := range []struct {
		shape, strides []int
		axes           uint64
	}{
		{[]int{5, 3, 784}, []int{3 * 784, 784, 1}, 0b101},
		{[]int{40, 9, 49}, []int{9 * 49, 49, 1}, 0b101},
		{[]int{2, 2, 8200}, []int{2 * 8200, 8200, 1}, 0b101},
		{[]int{2, 2, 8201}, []int{2 * 8201, 8201, 1}, 0b101},
		{[]int{9, 2, 11, 200}, []int{2 * 11 * 200, 11 * 200, 200, 1}, 0b101},
		{[]int{9, 2, 11, 201}, []int{2 * 11 * 201, 11 * 201, 201, 1}, 0b101},
		{[]int{100, 7, 24}, []int{7 * 32, 32, 1}, 0b1},
		{[]int{100, 9, 18}, []int{9 * 40, 40, 2}, 0b1},
	} {
		for _, dtype := range []core.DType{core.Float16, core.Int64} {
			x := layOut(dtype, core.Layout{Shape: c.shape, Strides: c.strides}, 0, single.coarse(dtype))
			single.matchesCPU(upToZeros, folding(core.ReduceSum, x, c.axes))
		}
	}
}

func accumulating(x array, axis int) func(*side) error {
	return func(s *side) error {
		dtype := core.ReduceSum.ResultType(x.DType)
		dst := core.View{Addr: s.result(dtype, x.Size()), DType: dtype, Layout: core.RowMajor(x.Shape, nil)}
		return s.CumulativeSum(core.PlanLines(dst, s.view(x), axis))
	}
}

func TestKernelCumulativeSum(t *testing.T) {
	property(t, 50, func(t trial) {
		dtype, shape := pick(t, "dtype", core.NumericTypes...), t.deepShape(5000)
		t.matchesCPU(upToZeros, accumulating(t.input(dtype, t.addable(dtype), shape...), pick(t, "axis", t.IntN(len(shape)))))
	})
}

func TestKernelSumsAlongAxesDoNotDependOnLayout(t *testing.T) {
	property(t, 15, func(t trial) {
		terms := func(i int) uint64 {
			return encode(core.Float32, math.Ldexp(float64(i%7-3), i*i%5*30)+float64(i%11)/3)
		}
		shape, axes := t.deepShape(5000), t.Uint64()
		strided, plain := t.strided(core.Float32, terms, shape...), compact(core.Float32, terms, shape...)
		t.expectSame(t.onGPU(folding(core.ReduceSum, strided, axes)), t.onGPU(folding(core.ReduceSum, plain, axes)), exactly)
		t.expectSame(t.onGPU(accumulating(strided, 0)), t.onGPU(accumulating(plain, 0)), exactly)
	})
}

func sorting(x array, descending bool) func(*side) error {
	return func(s *side) error {
		table := s.matrix(x)
		s.t.must(s.Sort(core.SortPlan{Values: s.result(x.DType, x.Size()), X: table, Descending: descending}))
		return s.Sort(core.SortPlan{Indices: s.result(core.Int64, x.Size()), X: table, Descending: descending})
	}
}

func TestKernelSort(t *testing.T) {
	property(t, 25, func(t trial) {
		dtype := pick(t, "dtype", core.NumericTypes...)
		rows, cols := t.shape(2000)
		next := t.spiked(dtype, []values{t.anyBits, t.coarse(dtype)}[t.IntN(2)])
		t.matchesCPU(exactly, sorting(t.input(dtype, next, rows, cols), pick(t, "descending", true, false)))
	})
}

func TestKernelSortMergesLongListsFromSamples(t *testing.T) {
	single := largeTrial(t)
	ties := single.spiked(core.Float32, single.coarse(core.Float32))
	single.matchesCPU(exactly, sorting(compact(core.Float32, ties, 2, 16500), true))
}

func TestKernelNonzero(t *testing.T) {
	property(t, 15, func(t trial) {
		mask := t.mask(pick(t, "length", 0, 1, 4097, t.IntN(20000)))
		t.matchesCPU(exactly, func(s *side) error { return s.Nonzero(s.rows(core.Int64, 1), s.mask(mask)) })
	})
}

func TestKernelRange(t *testing.T) {
	single := newTrial(t)
	for _, dtype := range append(floatTypes, integerTypes...) {
		p := core.RangePlan{DType: dtype, Len: 40, First: 120, Step: math.MaxUint64 - 2}
		if dtype.IsFloat() {
			first, second := core.RoundTo(dtype, -0.7), core.RoundTo(dtype, -0.6)
			p.First, p.Second, p.Step = math.Float64bits(first), math.Float64bits(second), math.Float64bits(second-first)
			p.Len = 5000
		}
		single.matchesCPU(exactly, func(s *side) error {
			p.Dst = s.result(dtype, p.Len)
			return s.Range(p)
		})
	}
}
