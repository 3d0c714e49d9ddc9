package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// Up to shortSum floats are added in sequence, and more are shared between simd.SumLanes sums.
const shortSum = 16

// A lineFold folds each column of a table. It walks along each in turn or down all at once, whichever way the table
// lies, and adds floats in the same order both ways.
type lineFold struct {
	arithmetic
	finisher fold
	along    bool
	// A sum of floats is a tree whose leaves have up to leafLen elements. It is 0 where order makes no difference.
	leafLen int
}

// newLineFold is for lines of some length and dtype, which are the input in the first pass and partial results later.
func newLineFold(op core.ReduceOp, dtype core.DType, length int, liesAlong, first bool) lineFold {
	f := lineFold{along: liesAlong && length*comparedType(dtype).Size() >= searchedBytes}
	switch op {
	case core.ReduceArgmax, core.ReduceArgmin:
		f.arithmetic = newLocator(op, dtype, f.along)
		return f
	case core.ReduceAny:
		f.finisher = folds[core.ReduceMax][core.Bool]
	case core.ReduceAll:
		f.finisher = folds[core.ReduceMin][core.Bool]
	case core.ReduceMean:
		f.finisher = folds[op][op.ResultType(dtype)]
	case core.ReduceMax, core.ReduceMin, core.ReduceSum:
		f.finisher = folds[op][dtype]
	}
	f.arithmetic = *f.finisher.leaves()
	if !op.Rounds(dtype) {
		return f
	}
	if dtype.Size() < 4 { // which float32 holds exactly
		f.input = core.Float32
	}
	switch f.along = liesAlong && length > shortSum; {
	case f.input == core.Float32: // whose float64 sums have precision to spare
		f.leafLen = longestPiece
	case first:
		f.leafLen = leafSteps * simd.SumLanes
	default: // so that the passes together stay within the tolerance
		f.leafLen = leafSteps
	}
	return f
}

func newLocator(op core.ReduceOp, dtype core.DType, along bool) arithmetic {
	combine, as := simd.Max, scannedType(dtype)
	if along {
		as = comparedType(dtype)
	}
	if op == core.ReduceArgmin {
		if combine = simd.Min; as == core.Bool { // whose own search is for the first true
			as = core.Uint8
		}
	}
	a := newExtreme(combine, dtype, as)
	a.locates = true
	return a
}

// reduce writes a compact row of accumulators.
func (f *lineFold) reduce(s scratch, values, x matrix) {
	switch {
	case f.leafLen > 0:
		f.sum(s, values, x)
	case f.along:
		lines, foldRun := withDenseRows(&s, x.transposed(), f.input), f.lifter().FoldRun
		for line := range lines.Rows {
			foldRun(values.at(0, line), lines.at(line, 0), lines.Cols)
		}
	default:
		f.foldDown(s, values, x, fittedGroup(&x))
	}
}

func (f *lineFold) sum(s scratch, sums, x matrix) {
	switch {
	case x.Rows > f.leafLen:
		middle, later := ceilDiv(x.Rows, 2*f.leafLen)*f.leafLen, temporary(&s, f.acc, 1, x.Cols)
		f.sum(s, sums, x.rows(0, middle))
		f.sum(s, later, x.rows(middle, x.Rows))
		f.merge(partial{values: sums}, partial{values: later})
	case x.Rows <= shortSum:
		f.foldDown(s, sums, x, 1)
	case f.along:
		lines := withDenseRows(&s, x.transposed(), f.input)
		kernelsOf(f.input).SumRuns(sums.Addr, lines.Addr, lines.Rows, lines.Cols, lines.pitch())
	default:
		f.foldDown(s, sums, x, simd.SumLanes)
	}
}

// locate is reduce, and also writes the int64 row of x at which each extreme first comes.
func (f *lineFold) locate(s scratch, values, rows, x matrix) {
	kernels := kernelsOf(f.input)
	if f.along {
		lines, foldRun := withDenseRows(&s, x.transposed(), f.input), f.lifter().FoldRun
		for line := range lines.Rows {
			extreme, run := values.at(0, line), lines.at(line, 0)
			foldRun(extreme, run, lines.Cols)
			*simd.At[int](rows.at(0, line)) = kernels.FirstMatch(run, extreme, lines.Cols, f.input.Size())
		}
		return
	}
	x = withDenseRows(&s, x, f.input)
	f.reduce(s, values, x)
	found := temporary(&s, core.Int64, 1, x.Cols)
	if f.input.Size() == 4 {
		found.DType = core.Int32
	}
	kernels.MatchDown(found.Addr, x.Addr, values.Addr, x.Rows, x.Cols, x.pitch())
	store(s, rows, found)
}
