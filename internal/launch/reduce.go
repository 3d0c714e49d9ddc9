package launch

import (
	"math"

	"gotensor/internal/core"
)

var (
	foldKernels = bySize("fold_chunks")
	joinKernels = bySize("join_chunks")
)

const (
	sectorBytes = 32
	// The cuts depend on these and never on the device, so every device adds in the same order.
	foldBlocks = 4096
	fillBlocks = 1024
	// A chunk leaves two accumulators of up to 16 bytes for each column, which is a sixteenth of this.
	minChunkBytes = 512
)

// infinityBits is 0 unless dtype is a float.
func infinityBits(dtype core.DType) uint64 {
	return [len(family{})]uint64{
		core.Float16: 0x7c00, core.BFloat16: 0x7f80, core.Float32: 0xff << 23, core.Float64: 0x7ff << 52,
	}[dtype]
}

func orderOf(dtype core.DType) order {
	const top = 1 << 63
	o := order{infinity: math.MaxUint64, highestByte: math.MaxUint8}
	switch {
	case dtype.IsFloat():
		o.flip, o.negativeFlip, o.infinity = top, top-1, infinityBits(dtype)<<(64-8*dtype.Size())
	case dtype.IsSigned():
		o.flip = top
	case dtype == core.Bool:
		o.highestByte = 1
	}
	return o
}

// foldOf describes a plan's fold. It also gives the size of the accumulator, and the bits of the result of an
// empty segment, of which those beyond the result's size are ignored.
func foldOf(p *core.ReducePlan) (f foldOptions, accumulator int, empty uint64) {
	dtype := p.X.DType
	f = foldOptions{kind: extreme, inputType: int(dtype), order: orderOf(dtype), signBit: signBit(dtype)}
	lowest, highest := extremeBits(dtype)
	keySize, sumSize := max(dtype.Size(), 4), 8+8*flag(dtype == core.Float64)
	switch p.Op {
	case core.ReduceMax:
		accumulator, empty = keySize, lowest
	case core.ReduceMin:
		f.order.flip ^= math.MaxUint64
		accumulator, empty = keySize, highest
	case core.ReduceArgmax:
		f.kind, accumulator, empty = argmax, maxAccBytes, math.MaxUint64
	case core.ReduceArgmin:
		f.order.flip ^= math.MaxUint64
		f.kind, accumulator, empty = argmax, maxAccBytes, math.MaxUint64
	case core.ReduceAny, core.ReduceAll: // the greatest or least magnitude, among which NaN is nothing special
		f.order.flip, f.order.infinity = 0, math.MaxUint64
		f.order.negativeFlip, f.tests, accumulator = uint64(flag(dtype.IsFloat()))<<63, 1, keySize
		if p.Op == core.ReduceAll {
			f.order.flip = math.MaxUint64
		}
	case core.ReduceSum:
		f.kind, accumulator, empty = sum, sumSize, 0
	case core.ReduceMean:
		f.kind, f.averages, accumulator, empty = sum, 1, sumSize, highest|highest>>1 // NaN
		if !dtype.IsFloat() {
			f.kind, accumulator = integerMean, maxAccBytes
		}
	}
	if p.Detects() {
		f.kind, f.probsType, f.limit = detect, int(p.Detection.DType), limitOf(p.Detection.Limit)
		empty = 0 // the sigmoid of -inf
	}
	if p.Fill != 0 {
		empty = patternOf(p.Fill, p.DstType().Size())
	}
	return f, accumulator, empty
}

// extremeBits encodes the lowest and highest value of a dtype.
func extremeBits(dtype core.DType) (lowest, highest uint64) {
	switch {
	case dtype.IsFloat():
		return infinityBits(dtype) | 1<<(8*dtype.Size()-1), infinityBits(dtype)
	case dtype == core.Bool:
		return 0, 1
	}
	return signBit(dtype), signBit(dtype) - 1
}

// Reduce never waits. By ids it takes two launches at any segment length, and a detection wider than a slab a third.
func (o Operations) Reduce(p core.ReducePlan) error {
	size := p.X.DType.Size()
	r, accumulator := newReduction(&p)
	joins := true
	switch p.Segments.Kind {
	case core.SingleRows:
		joins = false // no segment is empty or crosses a chunk
	case core.SortedIDs:
		r.ids, r.firstID = integersOf(p.Segments.IDs), int(p.Segments.FirstID)
	case core.ByOffsets:
		return o.reduceByOffsets(&p)
	}
	if joins && p.X.Rows > 0 {
		if err := o.scratchForJoins(r, accumulator); err != nil {
			return err
		}
	}
	if p.Detects() && r.slabs.value > 1 {
		if err := o.clearFlags(r.keep, r.dstRows); err != nil {
			return err
		}
	}
	if p.X.Rows > 0 {
		if err := run(o, foldKernels[size], r.chunks*r.slabs.value, r); err != nil || !joins {
			return err
		}
	}
	return run(o, joinKernels[size], max(r.chunks-1, 0)*r.slabs.value+ceilDiv(r.dstRows, r.fillRows), r)
}

// newReduction makes a segment of each row. It also gives the size of the accumulator.
func newReduction(p *core.ReducePlan) (r *reduceParams, accumulator int) {
	r = &reduceParams{
		dst: p.Dst, keep: p.Detection.Keep, dstRows: p.Segments.Count, dstSize: p.DstType().Size(),
		x: matrixOf(p.X), segmentRows: divideBy(1),
	}
	r.options, accumulator, r.empty = foldOf(p)
	r.cut(p.X.Rows, p.X.Cols, p.X.DType.Size())
	r.chooseLoad(p.X)
	return r, accumulator
}

func (o Operations) scratchForJoins(r *reduceParams, accumulator int) error {
	partials := (r.chunks - 1) * r.x.cols * accumulator
	return o.scratch(part{&r.heads, partials}, part{&r.tails, partials},
		part{&r.joints, (r.chunks - 1) * sizeOf[joint]()}, part{&r.skipsIDs, r.chunks})
}

// cut sizes the slabs, tiles, chunks and pages, from the shape alone.
func (r *reduceParams) cut(rows, cols, size int) {
	slabs, width := ceilDiv(cols*size, slabBytes), cols
	if slabs > 1 {
		width = roundUp(ceilDiv(cols, slabs), sectorBytes/size)
	}
	group := max(leastGroupRows, leastGroupBytes/size)
	r.slabs, r.slabCols = divideBy(slabs), divideBySmall(width)
	r.tileRows = tileBytes / ((width|1)*size + tileRowBytes) / group * group
	r.chunkRows = roundUp(max(minChunkBytes/size, ceilDiv(rows, max(foldBlocks/slabs, 1))), r.tileRows)
	r.chunks = ceilDiv(rows, r.chunkRows)

	const pageElements = 8192
	r.cols, r.pageRows = divideBy(cols), clamp(pageElements/cols, 1, threads)
	r.fillRows = roundUp(ceilDiv(r.dstRows, fillBlocks), r.pageRows)
}

func (r *reduceParams) chooseLoad(x core.Matrix) {
	size, width := x.DType.Size(), r.slabCols.value
	switch {
	case x.IsCompact() && isAligned(x.Addr) && r.slabs.value == 1:
		r.tileLoad, width = flatPacks, 1
	case hasPackedRows(x):
		r.tileLoad, width = rowPacks, width*size/packSize
	case isColumnMajor(x):
		r.tileLoad, width = downColumns, r.tileRows
	default:
		r.tileLoad = alongRows
	}
	r.loadWidth = divideBySmall(width)
}
