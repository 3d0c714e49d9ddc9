package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

const (
	// Rows of fewer than narrowBytes are grouped to fill the vectors, in a table of at least groupedRows.
	narrowBytes, groupedRows = 256, 256
	vectorBytes              = 32
)

// A lineFold folds each column of a table. It walks along each in turn or down all at once, whichever way the table
// lies, and adds floats in the same order both ways.
type lineFold struct {
	arithmetic
	finisher fold // nil if it locates
	along    bool
	tests    bool // any value but 0 is true
	// A sum of floats is a tree whose leaves have up to leafLen elements. It is 0 where order makes no difference.
	leafLen    int
	prefetches bool
}

// A batch is several tables of one shape, which lie gap elements apart. If it is folded along, they have one column.
type batch struct {
	matrix
	count, gap int
}

// folded has an accumulator for each column of each table and, if the fold locates, the row that it came from.
type folded struct{ values, rows matrix }

// newLineFold is for lines of some length and dtype, which are the input in the first pass and partial results later.
func newLineFold(op core.ReduceOp, dtype core.DType, length int, along, first bool) lineFold {
	f, isShort := lineFold{along: along}, along && length <= simd.ShortRow
	combine := simd.Max
	if op == core.ReduceMin || op == core.ReduceArgmin || op == core.ReduceAll {
		combine = simd.Min
	}
	switch op {
	case core.ReduceArgmax, core.ReduceArgmin:
		as := comparedType(dtype)
		if isShort || !along {
			as = transposedType(dtype)
		} else if as == core.Bool && combine == simd.Min { // whose own search is for the first true
			as = core.Uint8
		}
		f.arithmetic = newExtreme(combine, dtype, as)
		f.locates = true
	case core.ReduceAny, core.ReduceAll:
		f.tests, dtype = true, core.Bool
		fallthrough
	case core.ReduceMax, core.ReduceMin:
		f.finisher = folds[core.ReduceMax][dtype] // which only stores
		if isShort {
			f.arithmetic = newExtreme(combine, dtype, transposedType(dtype))
		} else {
			f.arithmetic = newExtremeFold(combine, dtype).arithmetic
			f.input = dtype
		}
	case core.ReduceSum, core.ReduceMean:
		f.finisher = folds[op][op.ResultType(dtype)]
		f.arithmetic = *f.finisher.leaves()
		f.input, f.leafLen = addedType(op, dtype, isShort), leafLenOf(op, dtype, first)
		if f.input == core.Int32 {
			f.acc = core.Int64
		}
	}
	return f
}

// transposedType holds every value of dtype, and has kernels for short rows and for locating down a table.
func transposedType(dtype core.DType) core.DType {
	if dtype == core.Uint32 {
		return core.Int64
	}
	return scannedType(dtype)
}

// addedType holds every value of dtype, and has kernels that add.
func addedType(op core.ReduceOp, dtype core.DType, isShort bool) core.DType {
	switch {
	case dtype.IsFloat() && !isShort:
		return dtype
	case op.Rounds(dtype) && (dtype.Size() < 4 || dtype == core.Float32):
		return core.Float32
	case op.Rounds(dtype):
		return core.Float64
	case !isShort && (dtype == core.Bool || dtype == core.Uint8):
		return dtype
	case dtype.Size() < 4 || dtype == core.Int32:
		return core.Int32
	}
	return op.ResultType(dtype)
}

func leafLenOf(op core.ReduceOp, dtype core.DType, first bool) int {
	switch {
	case !op.Rounds(dtype):
		return 0
	case addedType(op, dtype, true) == core.Float32: // whose float64 sums have precision to spare
		return longestPiece
	case first:
		return leafSteps * simd.SumLanes
	}
	return leafSteps // so that the passes together stay within the tolerance
}

func (f *lineFold) kernels() *simd.Sweeper {
	if f.locates {
		return &kernelsOf(f.input).Locators[f.combine]
	}
	return &kernelsOf(f.input).Sweepers[f.combine]
}

// reduce writes compact tables with a row for each table of x. Its row numbers are int64.
func (f *lineFold) reduce(s scratch, out folded, x batch) {
	switch {
	case f.leafLen > 0 && x.Rows > f.leafLen:
		middle, later := ceilDiv(x.Rows, 2*f.leafLen)*f.leafLen, temporary(&s, f.acc, x.count, x.Cols)
		f.reduce(s, out, batch{x.rows(0, middle), x.count, x.gap})
		f.reduce(s, folded{values: later}, batch{x.rows(middle, x.Rows), x.count, x.gap})
		f.merger().Fold(out.values.Addr, later.Addr, 1, later.len(), 0)
	case f.along:
		lines := x.transposed()
		if x.count > 1 {
			lines.Rows, lines.RowStride = x.count, x.gap
		}
		if f.tests {
			lines = withDenseRows(&s, lines, core.Bool)
		}
		lines = withDenseRows(&s, lines, f.input)
		f.kernels().Along(simd.Sweep{
			Dst: out.values.Addr, Found: out.rows.Addr, Src: lines.Addr, Rows: lines.Rows, Cols: lines.Cols, Stride: lines.pitch(),
			Prefetches: f.prefetches,
		})
	default:
		f.reduceDown(s, out, x)
	}
}

// sumColumns is reduce for a sum of one table, which may have several columns even if it is folded along.
func (f *lineFold) sumColumns(s scratch, sums core.Addr, x *matrix) {
	switch {
	case !f.along:
		f.reduce(s, folded{values: compact(sums, f.acc, 1, x.Cols)}, batch{*x, 1, 0})
	case x.RowStride == 1 && x.Rows <= f.leafLen: // as reduce would, whose views take as long as a few short columns
		f.kernels().Along(simd.Sweep{
			Dst: sums, Src: x.Addr, Rows: x.Cols, Cols: x.Rows, Stride: x.ColStride * x.DType.Size(), Prefetches: f.prefetches,
		})
	default:
		f.reduce(s, folded{values: compact(sums, f.acc, x.Cols, 1)}, batch{x.tile(0, 0, x.Rows, 1), x.Cols, x.ColStride})
	}
}

// groupFor is the number of lanes, a power of two, that the rows of x are dealt out to.
func (f *lineFold) groupFor(x *matrix) int {
	switch size := f.input.Size(); {
	case f.leafLen > 0 && x.Rows > simd.ShortRow:
		return simd.SumLanes
	case f.leafLen == 0 && x.Cols*size < narrowBytes && x.Rows >= groupedRows:
		return max(vectorBytes/size, simd.SumLanes)
	}
	return 1
}

// reduceDown takes a batch of one table, or of simd.Streams that need no packing.
func (f *lineFold) reduceDown(s scratch, out folded, x batch) {
	group, lanes := f.groupFor(&x.matrix), out
	if group > 1 {
		lanes.values = temporary(&s, f.acc, x.count*group, x.Cols)
	}
	fill(lanes.values, f.zero)
	if f.locates {
		numbers := core.Int64
		if f.input.Size() == 4 {
			numbers = core.Int32
		}
		lanes.rows = temporary(&s, numbers, x.count*group, x.Cols)
		fill(lanes.rows, 0)
	}
	if x.DType == f.input && x.hasDenseRows() && (x.Cols >= longRow || x.isCompact()) {
		f.deal(&lanes, &x, group, 0)
	} else {
		for row, step := 0, max(copyTileLen/(group*x.Cols), simd.Streams)*group; row < x.Rows; row += step {
			s := s
			f.deal(&lanes, &batch{packed(&s, x.tile(row, 0, step, x.Cols), f.input), 1, 0}, group, row/group)
		}
	}
	switch {
	case f.locates && group > 1:
		f.chooseLanes(s, out, lanes, group)
	case f.locates:
		store(s, out.rows, lanes.rows)
	case group > 1:
		for table := range x.count {
			first := table * group
			for half := group / 2; half > 0; half /= 2 {
				f.merger().Fold(lanes.values.at(first, 0), lanes.values.at(first+half, 0), 1, half*x.Cols, 0)
			}
			simd.MoveBytes(out.values.at(table, 0), lanes.values.at(first, 0), out.values.rowBytes())
		}
	}
}

// deal folds row i of each table into its lane i % group, and calls that the lane's row turn + i / group.
func (f *lineFold) deal(lanes *folded, x *batch, group, turn int) {
	kernel := f.kernels().Down
	if x.count > 1 {
		kernel = f.kernels().DownStreams
	}
	sweep := func(lane, row, turns, adjacent int) {
		kernel(simd.Sweep{
			Dst: lanes.values.at(lane, 0), Found: lanes.rows.at(lane, 0), Src: x.at(row, 0),
			Rows: turns, Cols: adjacent * x.Cols, Stride: group * x.pitch(), FirstRow: turn + row/group,
			DstGap: group * lanes.values.rowBytes(), SrcGap: x.gap * x.DType.Size(), Prefetches: f.prefetches,
		})
	}
	whole, adjacent := x.Rows&^(group-1), 1
	if x.isCompact() {
		adjacent = group
	}
	for lane := 0; lane < min(group, whole); lane += adjacent {
		sweep(lane, lane, whole/group, adjacent)
	}
	lane := 0
	if f.leafLen > 0 { // as simd.SumLanes has it
		lane = group - (x.Rows - whole)
	}
	for row := whole; row < x.Rows; row += adjacent {
		sweep(lane+row-whole, row, 1, min(adjacent, x.Rows-row))
	}
}

// chooseLanes takes each column's best value, and of equal ones that which came first.
func (f *lineFold) chooseLanes(s scratch, out, lanes folded, group int) {
	values, turns := packed(&s, lanes.values, arithmeticType(f.acc)), packed(&s, lanes.rows, core.Int64)
	for table := range out.values.Rows {
		for col := range values.Cols {
			best := noCandidate
			for lane := range group {
				at := table*group + lane
				key := rankAt(values.Addr, values.DType, at*values.Cols+col, f.combine)
				best = best.or(candidate{key, *simd.At[int](turns.at(at, col))*group + lane})
			}
			simd.MoveBytes(out.values.at(table, col), lanes.values.at(table*group+best.col%group, col), f.acc.Size())
			*simd.At[int](out.rows.at(table, col)) = best.col
		}
	}
}
