package cpu

import (
	"math"
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// leafSteps is the most values that a fold adds in sequence. Sums of those are added in pairs, so the
// error grows only with the logarithm of the length.
const leafSteps = 32

// A folder is the arithmetic of one reduction of one dtype.
type folder struct {
	op         core.ReduceOp
	input, acc core.DType // what the kernels read and write
	identity   uint64
	kernels    *simd.Reducer // from input to acc
	merger     *simd.Reducer // from acc to acc
}

func newFolder(op core.ReduceOp, dtype core.DType) folder {
	input := arithmeticType(dtype)
	f := folder{op: op, input: input, acc: input}
	lowest, highest := extremes(dtype)
	switch op {
	case core.ReduceSum, core.ReduceMean:
		if dtype.IsFloat() {
			f.acc = core.Float64
		}
		f.kernels, f.merger = &kernelsOf(input).Sum, &kernelsOf(f.acc).Sum
	case core.ReduceMin:
		f.identity, f.kernels, f.merger = highest, &kernelsOf(input).Min, &kernelsOf(input).Min
	default:
		f.identity, f.kernels, f.merger = lowest, &kernelsOf(input).Max, &kernelsOf(input).Max
	}
	return f
}

// keepsExtremes reports whether the result is one of the values, so that a lone row needs no arithmetic.
func (f *folder) keepsExtremes() bool {
	return f.op == core.ReduceMax || f.op == core.ReduceMin || f.op == core.ReduceDetect
}

// extremes encodes the lowest and highest value of a dtype in its arithmetic type.
func extremes(dtype core.DType) (lowest, highest uint64) {
	switch {
	case dtype.IsFloat():
		return floatBits(arithmeticType(dtype), math.Inf(-1)), floatBits(arithmeticType(dtype), math.Inf(1))
	case dtype == core.Bool:
		return 0, 1
	}
	signed, highest := core.IntegerRange(dtype)
	return uint64(signed), highest
}

// scanInto reduces a tile of short segments, and leaves the identity where there is none. Wide rows are
// few enough for it to pay to see first whether there is such a place.
func scanInto(kernel func(simd.Scan), identity uint64, dst, x matrix, p simd.Scan) {
	if x.Cols < 32 || p.Runs() != dst.Rows {
		fill(dst, identity)
	}
	if p.Rows > 0 {
		p.Dst, p.DstStride, p.Src, p.SrcStride, p.Cols = dst.Addr, dst.rowBytes(), x.Addr, x.pitch(), x.Cols
		kernel(p)
	}
}

// divide turns compact rows of sums into means, given a float64 count for each.
func (f *folder) divide(s *scratch, sums matrix, counts core.Addr) (means matrix) {
	means = sums
	if f.input == core.Float32 {
		if sums.Rows > 1 { // a masked store would stall the next row's load
			means = temporary(s, sums.DType, sums.Rows, sums.Cols)
		}
		simd.Active.ScaleRows(means.Addr, sums.Addr, counts, sums.Rows, sums.Cols)
		return means
	}
	for row, count := range core.SliceAt[float64](counts, sums.Rows) {
		for col := range sums.Cols {
			*simd.At[float64](sums.at(row, col)) /= count
		}
	}
	return means
}

// A partial is the fold of some rows.
type partial struct {
	values matrix    // one row
	leaves core.Addr // for argmax: for each column, the first row of the leaf that holds its maximum
}

func (f *folder) newPartial(s *scratch, cols int) partial {
	return partial{temporary(s, f.acc, 1, cols), s.Take(8 * cols)}
}

// groupOf is the number of narrow rows, a power of two, that are folded as one wide row to fill the vectors.
func groupOf(cols int) int { return 1 << max(8-bits.Len(uint(cols)), 0) }

// goesByColumn reports whether x is best folded one column at a time. That would change the order of a sum.
func (f *folder) goesByColumn(x *matrix) bool {
	return x.Cols > 1 && x.RowStride == 1 && f.op != core.ReduceSum && f.op != core.ReduceMean
}

// A column is worth a fold of its own from this many rows.
const tallColumn = 512

// fold reduces rows [start, stop) of x.
func (f *folder) fold(s scratch, result partial, x *matrix, start, stop int) {
	if f.goesByColumn(x) && stop-start >= tallColumn {
		for col := range x.Cols {
			column := x.tile(0, col, x.Rows, 1)
			f.fold(s, partial{result.values.tile(0, col, 1, 1), result.leaves.Add(8 * col)}, &column, start, stop)
		}
		return
	}
	leafRows := leafSteps * groupOf(x.Cols)
	if stop-start <= leafRows {
		f.foldLeaf(s, result.values, x.rows(start, stop))
		if f.op == core.ReduceArgmax {
			fill(compact(result.leaves, core.Int64, 1, x.Cols), uint64(start))
		}
		return
	}
	middle := start + ceilDiv(stop-start, 2*leafRows)*leafRows
	f.fold(s, result, x, start, middle)
	later := f.newPartial(&s, x.Cols)
	f.fold(s, later, x, middle, stop)
	f.merge(result, later)
}

func (f *folder) foldLeaf(s scratch, result, x matrix) {
	group := groupOf(x.Cols)
	if group == 1 {
		x = withDenseRows(&s, x, f.input)
		fill(result, f.identity)
		f.kernels.Fold(result.Addr, x.Addr, x.Rows, x.Cols, x.pitch())
		return
	}
	x = packed(&s, x, f.input)
	for group > 1 && group*4 > x.Rows {
		group /= 2
	}
	lanes, whole := temporary(&s, f.acc, group, x.Cols), x.Rows&^(group-1)
	fill(lanes, f.identity)
	f.kernels.Fold(lanes.Addr, x.Addr, whole/group, group*x.Cols, group*x.pitch())
	if whole < x.Rows {
		f.kernels.Fold(lanes.Addr, x.at(whole, 0), 1, (x.Rows-whole)*x.Cols, 0)
	}
	for group /= 2; group > 0; group /= 2 {
		f.merger.Fold(lanes.Addr, lanes.at(group, 0), 1, group*x.Cols, 0)
	}
	simd.MoveBytes(result.Addr, lanes.Addr, result.rowBytes())
}

// merge folds a later partial into an earlier one.
func (f *folder) merge(result, later partial) {
	if f.op == core.ReduceArgmax {
		rankerOf[f.input].keepHigher(result, later)
		return
	}
	f.merger.Fold(result.values.Addr, later.values.Addr, 1, result.values.Cols, 0)
}

// locate writes the row of x that holds each column's maximum, by searching the leaf that it came from.
func (f *folder) locate(s scratch, dst core.Addr, result partial, x *matrix, stop int) {
	rows, leafRows := core.SliceAt[int](dst, x.Cols), leafSteps*groupOf(x.Cols)
	if f.goesByColumn(x) {
		leafRows = leafSteps * groupOf(1)
	}
	for col, start := range core.SliceAt[int](result.leaves, x.Cols) {
		s := s
		leaf := withDenseRows(&s, x.tile(start, col, min(leafRows, stop-start), 1), f.input)
		rows[col] = start + rankerOf[f.input].firstMatch(leaf, result.values.at(0, col))
	}
}
