package cpu

import (
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

const (
	// leafSteps is the most values that a fold adds in sequence. Sums of those are added in pairs, so the
	// error grows only with the logarithm of the length.
	leafSteps = 32
	// Narrow rows are grouped until they make a row of at least groupedCols columns.
	groupedCols = 128
	// A column is worth a fold of its own from tallColumn rows.
	tallColumn = 512
)

// A tree folds a long segment: it folds leaves of a few rows, and merges them in pairs.
type tree struct {
	fold fold
	*arithmetic
}

func newTree(op core.ReduceOp, dtype core.DType) tree {
	return tree{folds[op][dtype], folds[op][dtype].leaves()}
}

// A partial is the fold of some rows.
type partial struct {
	values matrix    // one row
	leaves core.Addr // if the fold locates: for each column, the first row of the leaf that its value came from
}

func (t tree) newPartial(s *scratch, cols int) partial {
	return partial{temporary(s, t.acc, 1, cols), s.Take(8 * cols)}
}

// groupOf is the number of narrow rows, a power of two, that are folded as one wide row to fill the vectors.
func groupOf(cols int) int { return max(groupedCols>>(bits.Len(uint(cols))-1), 1) }

func leafRows(cols int) int { return leafSteps * groupOf(cols) }

// rowsInLeaf makes leaves longer where they are folded in registers, as each has a fixed cost.
func (a *arithmetic) rowsInLeaf(cols int) int {
	switch rows := leafRows(cols); {
	case a.leafKernel() == nil || a.locates && cols < groupedCols:
		return rows
	case a.locates: // one is searched again for each column
		return 2 * rows
	case a.combine == simd.Sum:
		return max(rows, registerLen/cols&^(leafSteps-1))
	default:
		return max(rows, placedTileLen/cols&^(leafSteps-1))
	}
}

// goesByColumn reports whether x is best folded one column at a time. That would change the order of a sum.
func (a *arithmetic) goesByColumn(x *orderedRows) bool {
	return x.Cols > 1 && x.RowStride == 1 && x.order == 0 && a.combine != simd.Sum
}

// alongColumns gives the kernel that folds several columns of x at once where they lie, if there is one.
func (a *arithmetic) alongColumns(x *orderedRows) func(simd.Sweep) {
	switch {
	case !a.goesByColumn(x) || x.Cols < simd.Streams || x.flips || !x.DType.IsFloat():
		return nil
	case a.locates:
		return kernelsOf(x.DType).Locators[a.combine].Along
	}
	return kernelsOf(x.DType).Sweepers[a.combine].Along
}

// reduce folds rows [start, stop) of x.
func (t tree) reduce(s scratch, result partial, x *orderedRows, start, stop int) {
	if along := t.alongColumns(x); along != nil && stop-start > simd.ShortRow {
		along(simd.Sweep{
			Dst: result.values.Addr, Found: result.leaves, Src: x.at(start, 0),
			Rows: x.Cols, Cols: stop - start, Stride: x.ColStride * x.DType.Size(), Prefetches: isPrefetched(x.Rows * x.rowBytes()),
		})
		for col := 0; t.locates && col < x.Cols; col++ {
			*simd.At[int](result.leaves.Add(8 * col)) += start
		}
		return
	}
	if t.goesByColumn(x) && stop-start >= tallColumn {
		for col := range x.Cols {
			column := x.columns(col, 1)
			t.reduce(s, partial{result.values.tile(0, col, 1, 1), result.leaves.Add(8 * col)}, &column, start, stop)
		}
		return
	}
	leaf := t.rowsInLeaf(x.Cols)
	if stop-start <= leaf {
		rows := x.load(&s, start, stop)
		t.foldLeaf(s, result.values, rows, x.preview(start, stop, simd.PaddedRows))
		if t.locates {
			fill(compact(result.leaves, core.Int64, 1, x.Cols), uint64(start))
		}
		return
	}
	middle := start + ceilDiv(stop-start, 2*leaf)*leaf
	t.reduce(s, result, x, start, middle)
	later := t.newPartial(&s, x.Cols)
	t.reduce(s, later, x, middle, stop)
	t.fold.merge(result, later)
}

func (a *arithmetic) foldLeaf(s scratch, result, x matrix, next preview) {
	// Only a sum of float64s has no precision to spare for a long chain of additions.
	if x.Cols == 1 && (x.Rows <= simd.RunChains*leafSteps || a.combine != simd.Sum || a.input != core.Float64) {
		x = packed(&s, x, a.input)
		a.lifter().FoldRun(result.Addr, x.Addr, x.Rows)
		return
	}
	group, lift, merge := groupOf(x.Cols), a.lifter().Fold, a.merger().Fold
	if a.leafKernel() != nil { // which is fastest if a row is one strip, and float64 leaves room for longer chains
		group = 1 << max(bits.Len(uint(simd.StripBytes/4/x.Cols))-1, 0)
	}
	if group == 1 {
		x = withDenseRows(&s, x, a.input)
		a.foldRows(s, result, x, next)
		return
	}
	x = packed(&s, x, a.input)
	for group > 1 && group*4 > x.Rows {
		group /= 2
	}
	lanes, whole := temporary(&s, a.acc, group, x.Cols), x.Rows&^(group-1)
	a.foldRows(s, lanes, compact(x.Addr, x.DType, whole/group, group*x.Cols), next)
	if whole < x.Rows {
		lift(lanes.Addr, x.at(whole, 0), 1, (x.Rows-whole)*x.Cols, 0)
	}
	for group /= 2; group > 0; group /= 2 {
		merge(lanes.Addr, lanes.at(group, 0), 1, group*x.Cols, 0)
	}
	simd.MoveBytes(result.Addr, lanes.Addr, result.rowBytes())
}

// leafKernel gives nil unless rows can be folded in registers.
func (a *arithmetic) leafKernel() func(simd.Segments) int {
	if a.input != core.Float32 {
		return nil
	}
	return simd.Active.FoldLeaves[a.combine]
}

// foldRows sets compact accumulators to the fold of dense rows.
func (a *arithmetic) foldRows(s scratch, accs, x matrix, next preview) {
	kernel := a.leafKernel()
	if kernel == nil || simd.PrefetchesStreams && x.Cols >= groupedCols { // where wide rows are best read in order
		fill(accs, a.zero)
		a.lifter().Fold(accs.Addr, x.Addr, x.Rows, x.Cols, x.pitch())
		return
	}
	p := segmentsOf(&x, 1, &next)
	p.Dst, p.Stops = accs.Addr, s.Take(8)
	*simd.At[int](p.Stops) = x.Rows
	kernel(p)
}
