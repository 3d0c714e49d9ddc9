package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A fold is all that sets one reduction of one dtype apart from another. The code that finds segments and shares
// them between threads knows nothing else about it.
type fold interface {
	// leaves gives the arithmetic for the leaves of a long segment's tree.
	leaves() *arithmetic
	// merge folds a later partial into an earlier one.
	merge(result, later partial)
	// finish writes the result of rows [start, stop) of x, which have been folded into a partial.
	finish(s scratch, out output, folded partial, x orderedRows, start, stop int)
	// scan writes the results of a tile of short segments, with no branch on where they end.
	scan(s scratch, out output, x matrix, p scan)
}

// folds is indexed by reduction and dtype.
var folds = func() (all [len(core.ReduceOps)][len(simd.Kernels{}.Of)]fold) {
	for _, op := range core.ReduceOps {
		for _, dtype := range core.NumericTypes {
			all[op][dtype] = newFold(op, dtype)
		}
	}
	return all
}()

func newFold(op core.ReduceOp, dtype core.DType) fold {
	switch op {
	case core.ReduceMax:
		return newExtremeFold(simd.Max, dtype)
	case core.ReduceMin:
		return newExtremeFold(simd.Min, dtype)
	case core.ReduceSum:
		return &sumFold{newSum(dtype)}
	case core.ReduceMean:
		return &meanFold{newSum(dtype)}
	case core.ReduceArgmax, core.ReduceArgmin: // see orderedRows.flips
		maximum := newExtreme(simd.Max, dtype, comparedType(dtype))
		maximum.locates = true
		return &argmaxFold{maximum, scannedType(dtype)}
	case core.ReduceAny, core.ReduceAll: // see newLineFold
	}
	panic("a reduction has no fold")
}

// arithmetic is a way to combine values, with the types that its kernels work in.
type arithmetic struct {
	combine    simd.Combine
	input, acc core.DType // what the kernels read and write
	zero       uint64     // the accumulator of no rows
	locates    bool       // partials remember which leaf each value came from
}

func (a *arithmetic) leaves() *arithmetic { return a }

// lifter combines inputs into accumulators, and merger combines accumulators.
func (a *arithmetic) lifter() *simd.Reducer { return &kernelsOf(a.input).Reducers[a.combine] }
func (a *arithmetic) merger() *simd.Reducer { return &kernelsOf(a.acc).Reducers[a.combine] }

func (a *arithmetic) merge(result, later partial) {
	a.merger().Fold(result.values.Addr, later.values.Addr, 1, result.values.Cols, 0)
}

// extremeFold is the maximum or the minimum.
type extremeFold struct {
	arithmetic
	short arithmetic // for the scans
}

func newExtremeFold(combine simd.Combine, dtype core.DType) *extremeFold {
	f := &extremeFold{newExtreme(combine, dtype, comparedType(dtype)), newExtreme(combine, dtype, scannedType(dtype))}
	if dtype == core.Bool {
		f.acc = core.Uint8 // so that a cast makes the results 0 or 1
	}
	return f
}

// comparedType is the narrowest type that holds every value of dtype, and has kernels that fold extremes.
func comparedType(dtype core.DType) core.DType {
	if dtype.IsFloat() {
		return arithmeticType(dtype)
	}
	return dtype
}

// scannedType is comparedType for scans, which mask their vectors and so need elements of 4 bytes or more.
func scannedType(dtype core.DType) core.DType {
	if dtype.Size() < 4 {
		return core.Float32
	}
	return dtype
}

// newExtreme compares values of a dtype as a type that holds them all.
func newExtreme(combine simd.Combine, dtype, as core.DType) arithmetic {
	lowest, highest := extremes(dtype, as)
	a := arithmetic{combine: combine, input: as, acc: as, zero: lowest}
	if combine == simd.Min {
		a.zero = highest
	}
	return a
}

// extremes encodes the lowest and highest value of a dtype as another.
func extremes(dtype, as core.DType) (lowest, highest uint64) {
	if dtype.IsFloat() {
		return floatBits(as, math.Inf(-1)), floatBits(as, math.Inf(1))
	}
	low, high := int64(0), uint64(1)
	if dtype != core.Bool {
		low, high = core.IntegerRange(dtype)
	}
	if as.IsFloat() {
		return floatBits(as, float64(low)), floatBits(as, float64(high))
	}
	return uint64(low), high
}

func (f *extremeFold) finish(s scratch, out output, folded partial, _ orderedRows, _, _ int) {
	out.write(s, folded.values)
}

func (f *extremeFold) scan(s scratch, out output, x matrix, p scan) {
	// A lone row is its own extreme. Bools still go through the cast that makes them 0 or 1.
	if p.isOneToOne() && x.DType != core.Bool {
		out.write(s, x)
		return
	}
	if f.input != f.short.input && x.Cols >= wideIntegerCols {
		f.foldEach(s, out, withDenseRows(&s, x, f.input), &p)
		return
	}
	x = withDenseRows(&s, x, f.short.input)
	values := out.workspace(&s, f.short.acc)
	p.run(f.short.lifter().Scan, f.short.zero, &values, &x)
	out.write(s, values)
}

// From wideIntegerCols columns of 1- or 2-byte integers, a call for each segment costs less than widening them for a scan.
const wideIntegerCols = 128

func (f *extremeFold) foldEach(s scratch, out output, x matrix, p *scan) {
	values, start := out.workspace(&s, f.acc), p.FirstRow
	fill(values, f.zero)
	for segment, stop := range p.stops(&s) {
		if stop > start {
			f.lifter().Fold(values.at(segment, 0), x.at(start-p.FirstRow, 0), stop-start, x.Cols, x.pitch())
			start = stop
		}
	}
	out.write(s, values)
}

type sumFold struct{ arithmetic }

func newSum(dtype core.DType) arithmetic {
	if dtype.IsFloat() {
		return arithmetic{combine: simd.Sum, input: arithmeticType(dtype), acc: core.Float64}
	}
	total := core.ReduceSum.ResultType(dtype)
	return arithmetic{combine: simd.Sum, input: total, acc: total}
}

func (f *sumFold) finish(s scratch, out output, folded partial, _ orderedRows, _, _ int) {
	storeSums(s, out.matrix, folded.values)
}

func (f *sumFold) scan(s scratch, out output, x matrix, p scan) {
	x = withDenseRows(&s, x, f.input)
	kernel, dtype := f.lifter().Scan, f.acc
	if f.input == core.Float32 && simd.Active.ScanRoundedSum != nil {
		kernel, dtype, p.Carry = simd.Active.ScanRoundedSum, core.Float32, s.Take(8*x.Cols)
	}
	sums := out.workspace(&s, dtype)
	p.run(kernel, f.zero, &sums, &x)
	sums = roundedFor(&s, out.DType, sums)
	out.write(s, sums)
}

// roundedFor takes sums through float32 if they are for a 16-bit float, whose arithmetic that is.
func roundedFor(s *scratch, dtype core.DType, sums matrix) matrix {
	if sums.DType == core.Float64 && dtype.Size() == 2 {
		return packed(s, sums, core.Float32)
	}
	return sums
}

func storeSums(s scratch, dst, sums matrix) {
	sums = roundedFor(&s, dst.DType, sums)
	store(s, dst, sums)
}

type meanFold struct{ arithmetic }

func (f *meanFold) finish(s scratch, out output, folded partial, _ orderedRows, start, stop int) {
	count := s.Take(8)
	*simd.At[float64](count) = float64(stop - start)
	means := f.divide(&s, folded.values, count)
	storeSums(s, out.matrix, means)
}

func (f *meanFold) scan(s scratch, out output, x matrix, p scan) {
	x = withDenseRows(&s, x, f.input)
	sums := workspaceFor(&s, out.matrix, f.acc)
	p.run(f.lifter().Scan, f.zero, &sums, &x)

	counts, ones := temporary(&s, core.Float64, out.Rows, 1), temporary(&s, f.input, 1, 1)
	fill(ones, floatBits(f.input, 1))
	ones.RowStride, p.Ahead = 0, simd.Lookahead{Addr: ones.Addr}
	p.run(f.lifter().Scan, f.zero, &counts, &ones)
	means := f.divide(&s, sums, counts.Addr)
	storeSums(s, out.matrix, means)
}

// divide turns compact rows of sums into means, given a float64 count for each.
func (f *meanFold) divide(s *scratch, sums matrix, counts core.Addr) (means matrix) {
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

// argmaxFold folds maxima, and then searches only the leaf that each came from. NaN is the highest value.
type argmaxFold struct {
	arithmetic
	scanned core.DType
}

func (f *argmaxFold) merge(result, later partial) {
	kernelsOf(f.acc).KeepHigher(result.values.Addr, result.leaves, later.values.Addr, later.leaves, result.values.Cols)
}

func (f *argmaxFold) finish(s scratch, out output, folded partial, x orderedRows, _, stop int) {
	rows, longest := core.SliceAt[int](out.Addr, x.Cols), f.rowsInLeaf(x.Cols)
	if f.goesByColumn(&x) {
		longest = max(longest, leafRows(1))
	}
	firstMatch, needsCopy := kernelsOf(f.input).FirstMatch, !x.isInPlace() || x.DType != f.input
	for col, start := range core.SliceAt[int](folded.leaves, x.Cols) {
		if !needsCopy { // the views below would take longer than most searches
			rows[col] = start + firstMatch(x.at(start, col), folded.values.at(0, col), min(longest, stop-start), x.pitch())
			continue
		}
		s, column := s, x.columns(col, 1)
		leaf := column.load(&s, start, min(start+longest, stop))
		leaf = withDenseRows(&s, leaf, f.input)
		rows[col] = start + firstMatch(leaf.Addr, folded.values.at(0, col), leaf.Rows, leaf.pitch())
	}
}

func (f *argmaxFold) scan(s scratch, out output, x matrix, p scan) {
	const noRow = math.MaxUint64 // -1
	x = withDenseRows(&s, x, f.scanned)
	found := out.workspace(&s, core.Int64)
	p.run(kernelsOf(f.scanned).Argmax, noRow, &found, &x)
	out.write(s, found)
}
