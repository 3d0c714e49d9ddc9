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
	poolBytes   = 23 << 10
	slabBytes   = 256
	sectorBytes = 32
	// The cuts depend on these and never on the device, so every device adds in the same order.
	foldBlocks = 4096
	fillBlocks = 1024
	// A chunk leaves two accumulators of up to 16 bytes for each column, which is a sixteenth of this.
	minChunkBytes = 512
)

type staging int

const (
	flatPacks staging = iota
	rowPacks
	alongRows
	downColumns
)

type order struct{ flip, negativeFlip, infinity, highestByte uint64 }

type foldKind int

const (
	extreme foldKind = iota
	argmax
	sum
	detect
)

type foldOptions struct {
	kind     foldKind
	dtype    int
	order    order
	signBit  uint64
	averages int
	limit    core.Limit
}

type reduceParams struct {
	dst, keep        core.Addr
	dstRows, dstSize int
	x                matrix
	ids              integers
	firstID          int64
	options          foldOptions
	empty            uint64

	chunks, chunkRows, tileRows int
	slabs                       divisor
	slabCols                    smallDivisor
	staging                     staging
	stagingWidth                smallDivisor

	heads, tails, joints, skipsIDs core.Addr

	cols               divisor
	pageRows, fillRows int
}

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

// identityBits is the result of a segment with no rows. Bits beyond the result's size are ignored.
func identityBits(op core.ReduceOp, dtype core.DType) uint64 {
	infinity, sign := infinityBits(dtype), signBit(dtype)
	switch {
	case op == core.ReduceArgmax:
		return math.MaxUint64
	case op == core.ReduceMean:
		return infinity | infinity>>1
	case op == core.ReduceMax && dtype.IsFloat():
		return infinity | 1<<(8*dtype.Size()-1)
	case op == core.ReduceMax:
		return sign
	case op != core.ReduceMin:
		return 0
	case dtype.IsFloat():
		return infinity
	case dtype == core.Bool:
		return 1
	}
	return sign - 1
}

// foldOf also gives the size of the fold's accumulator.
func foldOf(p core.ReducePlan) (f foldOptions, accumulator int) {
	dtype := p.X.DType
	f = foldOptions{extreme, int(dtype), orderOf(dtype), signBit(dtype), flag(p.Op == core.ReduceMean), p.Limit}
	accumulator = max(dtype.Size(), 4)
	switch p.Op {
	case core.ReduceMin:
		f.order.flip ^= math.MaxUint64
	case core.ReduceArgmax:
		f.kind, accumulator = argmax, 16
	case core.ReduceSum, core.ReduceMean:
		f.kind, accumulator = sum, 8+8*flag(dtype == core.Float64)
	case core.ReduceDetect:
		f.kind = detect
	}
	return f, accumulator
}

// Reduce takes two launches at any segment length, and never waits. A detect wider than a slab takes a third.
func (o Operations) Reduce(p core.ReducePlan) error {
	size := p.X.DType.Size()
	options, accumulator := foldOf(p)
	r := &reduceParams{
		dst: p.Dst, dstRows: p.Rows, dstSize: p.Op.ResultType(p.X.DType).Size(),
		x: matrixOf(p.X), options: options, empty: identityBits(p.Op, p.X.DType),
	}
	r.cut(p.X.Rows, p.X.Cols, size)
	r.chooseStaging(p.X)
	if !p.Identity && p.X.Rows > 0 {
		r.ids, r.firstID = integersOf(p.IDs), p.FirstID
		const jointSize = 32
		partials := (r.chunks - 1) * p.X.Cols * accumulator
		err := o.scratch(part{&r.heads, partials}, part{&r.tails, partials},
			part{&r.joints, (r.chunks - 1) * jointSize}, part{&r.skipsIDs, r.chunks})
		if err != nil {
			return err
		}
	}
	if p.Op == core.ReduceDetect {
		r.keep = p.Keep
	}
	if r.keep != 0 && r.slabs.value > 1 {
		if err := o.clearFlags(p.Keep, p.Rows); err != nil {
			return err
		}
	}
	if p.X.Rows > 0 {
		if err := run(o, foldKernels[size], r.chunks*r.slabs.value, r); err != nil || p.Identity {
			return err
		}
	}
	return run(o, joinKernels[size], max(r.chunks-1, 0)*r.slabs.value+ceilDiv(p.Rows, r.fillRows), r)
}

// cut sizes the slabs, tiles, chunks and pages, from the shape alone.
func (r *reduceParams) cut(rows, cols, size int) {
	slabs, width := ceilDiv(cols*size, slabBytes), cols
	if slabs > 1 {
		width = roundUp(ceilDiv(cols, slabs), sectorBytes/size)
	}
	const bytesPerRow = 10 // a slot and a start
	group := max(16, 64/size)
	r.slabs, r.slabCols = divideBy(slabs), divideBySmall(width)
	r.tileRows = poolBytes / ((width|1)*size + bytesPerRow) / group * group
	r.chunkRows = roundUp(max(minChunkBytes/size, ceilDiv(rows, max(foldBlocks/slabs, 1))), r.tileRows)
	r.chunks = ceilDiv(rows, r.chunkRows)

	const pageElements = 8192
	r.cols, r.pageRows = divideBy(cols), clamp(pageElements/cols, 1, threads)
	r.fillRows = roundUp(ceilDiv(r.dstRows, fillBlocks), r.pageRows)
}

func (r *reduceParams) chooseStaging(x core.Matrix) {
	size, width := x.DType.Size(), r.slabCols.value
	switch {
	case x.IsCompact() && isAligned(x.Addr) && r.slabs.value == 1:
		r.staging, width = flatPacks, 1
	case hasPackedRows(x):
		r.staging, width = rowPacks, width*size/packSize
	case isColumnMajor(x):
		r.staging, width = downColumns, r.tileRows
	default:
		r.staging = alongRows
	}
	r.stagingWidth = divideBySmall(width)
}
