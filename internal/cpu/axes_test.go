package cpu

import (
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// array gives random values, in a random layout, whose axes are a table's with either or both cut in two.
func (t trial) array(dtype core.DType, size int) core.View {
	rows, cols := t.shape(size)
	shape := pick(t, "shape", []int{rows, cols}, []int{rows, cols}, []int{rows * cols}, []int{rows/3 + 1, 3, cols},
		[]int{2, rows/2 + 1, cols/5 + 1, 5})
	t.random.Shuffle(len(shape), func(a, b int) { shape[a], shape[b] = shape[b], shape[a] })
	x, values := t.view(dtype, shape...), t.randomized(t.output(dtype, 1, core.Count(shape)))
	t.must(q.Copy(core.PlanCopy(x, core.View{Addr: values.Addr, DType: dtype, Layout: core.RowMajor(shape, nil)}, nil)))
	return x
}

func (t trial) compacted(x core.View, dtype core.DType) core.View {
	copied := core.View{Addr: t.guarded(x.Size() * dtype.Size()), DType: dtype, Layout: core.RowMajor(x.Shape, nil)}
	t.must(q.Copy(core.PlanCopy(copied, x, nil)))
	return copied
}

// byLine copies x into a table whose rows are the chosen axes, and whose columns are the others.
func (t trial) byLine(x core.View, dtype core.DType, axes uint64) matrix {
	chosen := 0
	for axis := range x.Shape {
		if axes>>axis&1 != 0 {
			x.Layout = x.Moved(axis, axis+1, chosen)
			chosen++
		}
	}
	return compact(t.compacted(x, dtype).Addr, dtype, core.Count(x.Shape[:chosen]), core.Count(x.Shape[chosen:]))
}

func (t trial) verifyReduceAxes(op core.ReduceOp, x core.View, axes uint64) {
	t.anyCacheSize()
	t.Logf("op %v along %b", op, axes)
	judged, dtype := op, x.DType
	switch op {
	case core.ReduceAny:
		judged, dtype = core.ReduceMax, core.Bool
	case core.ReduceAll:
		judged, dtype = core.ReduceMin, core.Bool
	case core.ReduceMean:
		dtype = op.ResultType(dtype)
	case core.ReduceMax, core.ReduceMin, core.ReduceSum, core.ReduceArgmax, core.ReduceArgmin:
	}
	table := t.byLine(x, dtype, axes)
	dst := t.output(op.ResultType(x.DType), 1, table.Cols)
	t.verify(func() error { return q.ReduceAxes(core.PlanAxes(op, dst.Addr, x, axes)) },
		map[*matrix]judge{&dst: reductionJudge(judged, table, make([]int, table.Rows), 1)})
}

func TestReduceAxes(t *testing.T) {
	overShapes(t, func(t trial) {
		x := t.array(pick(t, "dtype", allTypes...), pick(t, "size", 6000, 6000, 6000, 40000))
		for range 3 {
			op := core.ReduceOp(t.random.IntN(int(core.ReduceAll) + 1))
			t.verifyReduceAxes(op, x, pick(t, "axes", t.random.Uint64(), 1<<t.random.IntN(len(x.Shape))))
		}
	})
}

func TestReduceLongAxes(t *testing.T) {
	once(t, func(t trial) {
		for op := range core.ReduceAll + 1 {
			x := t.array(pick(t, "dtype", allTypes...), 300000)
			t.verifyReduceAxes(op, x, math.MaxUint64)
			t.verifyReduceAxes(op, x, 1<<slices.Index(x.Shape, slices.Max(x.Shape)))
		}
	})
}

func TestReduceTheLargestItems(t *testing.T) {
	once(t, func(t trial) {
		for _, c := range []struct {
			op         core.ReduceOp
			dtype      core.DType
			rows, cols int
		}{
			{core.ReduceMean, core.Int64, 70, widePanel + 1},
			{core.ReduceSum, core.Float64, 300, widePanel + 1},
			{core.ReduceSum, core.Float32, 9*longestPiece + 5, 3},
			{core.ReduceArgmin, core.Float32, 9*longestPiece + 5, 3},
			{core.ReduceArgmax, core.Int64, 9 * shortestPiece, 131},
			{core.ReduceSum, core.Bool, 9*longestPiece + 5, 5},
		} {
			values := t.randomized(t.output(c.dtype, c.rows, c.cols))
			t.verifyReduceAxes(c.op, core.View{Addr: values.Addr, DType: c.dtype, Layout: core.RowMajor([]int{c.rows, c.cols}, nil)}, 1)
		}
	})
}

func TestOneElementSettlesAnyAndAll(t *testing.T) {
	property(t, func(t trial) {
		x := t.array(pick(t, "dtype", allTypes...), 40000)
		for usual, op := range []core.ReduceOp{core.ReduceAny, core.ReduceAll} {
			values := t.output(core.Float64, 1, x.Size())
			fill(values, math.Float64bits(float64(usual)))
			*simd.At[float64](values.at(0, t.random.IntN(x.Size()))) = float64(t.random.IntN(2))
			t.must(q.Copy(core.PlanCopy(x, core.View{Addr: values.Addr, DType: core.Float64, Layout: core.RowMajor(x.Shape, nil)}, nil)))
			t.verifyReduceAxes(op, x, math.MaxUint64)
		}
	})
}

func TestSumsAlongAxesIgnoreLayout(t *testing.T) {
	property(t, func(t trial) {
		x, axes := t.array(pick(t, "dtype", core.Float64, core.Float32), 20000), t.random.Uint64()
		sums := func(x core.View) matrix {
			p := core.PlanAxes(core.ReduceSum, 0, x, axes)
			dst := t.output(x.DType, 1, x.Size()/p.Length())
			p.Dst = dst.Addr
			t.must(q.ReduceAxes(p))
			return dst
		}
		strided, plain := sums(x), sums(t.compacted(x, x.DType))
		for col := range plain.Cols {
			if a, b := strided.float(0, col), plain.float(0, col); a != b && !(math.IsNaN(a) && math.IsNaN(b)) {
				t.Fatalf("sum %d is %v in place and %v in a compact copy", col, a, b)
			}
		}
	})
}

func TestLongSumsAlongAnAxisDoNotDrift(t *testing.T) {
	once(t, func(t trial) {
		const length = 3_000_001
		for dtype, tolerance := range map[core.DType]float64{core.Float32: 1e-6, core.Float64: 1e-14} {
			term, dst := t.output(dtype, 1, 1), t.output(dtype, 1, 1)
			setBits(term.Addr, dtype, encode(dtype, 0.1))
			x := core.View{Addr: term.Addr, DType: dtype, Layout: core.Layout{Shape: []int{length}, Strides: []int{0}}}
			want := length * term.float(0, 0)
			isRight := within(dtype, []float64{want}, []float64{want * tolerance})
			t.verify(func() error { return q.ReduceAxes(core.PlanAxes(core.ReduceSum, dst.Addr, x, 1)) },
				map[*matrix]judge{&dst: isRight})

			last := core.View{Addr: dst.Addr, DType: dtype, Layout: x.Layout} // every running sum lands on one element
			if t.must(q.CumulativeSum(core.PlanLines(last, x, 0))); !isRight(0, dst.bits(0, 0)) {
				t.Fatalf("the last running %v sum is %v, want %v", dtype, dst.float(0, 0), want)
			}
		}
	})
}

func TestCumulativeSum(t *testing.T) {
	overShapes(t, func(t trial) {
		x := t.array(pick(t, "dtype", allTypes...), 6000)
		axis, dtype, values := t.random.IntN(len(x.Shape)), core.ReduceSum.ResultType(x.DType), t.byLine(x, x.DType, 0)
		sums := t.output(dtype, 1, x.Size())
		dst := core.View{Addr: sums.Addr, DType: dtype, Layout: core.RowMajor(x.Shape, nil)}
		totals, whole := make([]total, x.Size()), make([]uint64, x.Size())
		want, tolerance := make([]float64, x.Size()), make([]float64, x.Size())
		for i, bits := range values.all() {
			if step := dst.Strides[axis]; i/step%x.Shape[axis] > 0 {
				totals[i], whole[i] = totals[i-step], whole[i-step]
			}
			if whole[i] += extend(x.DType, bits); dtype.IsFloat() {
				totals[i].add(decode(dtype, bits))
				want[i], tolerance[i] = totals[i].over(1, dtype)
			}
		}
		isRight := exactly(whole)
		if dtype.IsFloat() {
			isRight = within(dtype, want, tolerance)
		}
		t.verify(func() error { return q.CumulativeSum(core.PlanLines(dst, x, axis)) }, map[*matrix]judge{&sums: isRight})
	})
}

func TestSort(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(3000)
		x, descending := t.table(pick(t, "dtype", allTypes...), rows, cols), pick(t, "descending", false, true)
		isNaN := func(bits uint64) bool { return x.DType.IsFloat() && math.IsNaN(decode(x.DType, bits)) }
		follows := func(a, b uint64) int {
			if descending && !isNaN(a) && !isNaN(b) {
				a, b = b, a
			}
			return int(simd.Bit(above(x.DType, a, b)))
		}
		var wantValues, wantIndices []uint64
		for line := range slices.Chunk(x.all(), cols) {
			order := make([]uint64, cols)
			for col := range order {
				order[col] = uint64(col)
			}
			slices.SortStableFunc(order, func(a, b uint64) int { return follows(line[a], line[b]) - follows(line[b], line[a]) })
			for _, col := range order {
				wantValues, wantIndices = append(wantValues, line[col]), append(wantIndices, col)
			}
		}
		values, indices := t.output(x.DType, rows, cols), t.output(core.Int64, rows, cols)
		t.verify(func() error {
			return q.Sort(core.SortPlan{Values: values.Addr, Indices: indices.Addr, X: core.Matrix(x), Descending: descending})
		}, map[*matrix]judge{&values: exactly(wantValues), &indices: exactly(wantIndices)})
	})
}
