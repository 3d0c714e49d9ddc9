package launch

import (
	"math"
	"slices"
	"unsafe"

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
	slabBytes     = 256
	// An input of busyBytes is cut for enough blocks to occupy a large GPU, even if its tiles are then not full.
	busyBytes, busyBlocks = 512 << 10, 128
)

func isBusy(x core.Matrix) bool { return x.Rows*x.Cols*x.DType.Size() >= busyBytes }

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
	keySize, sumSize := max(dtype.Size(), 4), 8
	if dtype.IsFloat() {
		sumSize = 2 * dtype.Size()
	}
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
		f.kind, accumulator = truth, keySize
		f.order.flip, f.order.negativeFlip = 0, math.MaxUint64>>flag(dtype.IsFloat())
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
		f.probsType, f.limit = int(p.Detection.DType), limitOf(p.Detection.Limit)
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
	if p.Segments.Kind == core.ByOffsets {
		return o.reduceByOffsets(&p)
	}
	r, accumulator := newReduction(&p, flag(p.Segments.Kind == core.SingleRows))
	return o.reduceInChunks(&p, r, accumulator)
}

var _ core.IDChecker = Operations{}

// ReduceAndCheck takes the launches of Reduce, and one wait.
func (o Operations) ReduceAndCheck(p core.ReducePlan) (areGood bool, err error) {
	r, accumulator := newReduction(&p, 0)
	if err := o.reduceInChunks(&p, r, accumulator); err != nil {
		return false, err
	}
	words := make([]int64, ceilDiv(r.chunks, 8))
	err = o.Stream.Download(words, r.hasBadIDs)
	return !slices.Contains(unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), r.chunks), 1), err
}

func (o Operations) reduceInChunks(p *core.ReducePlan, r *reduceParams, accumulator int) error {
	size := p.X.DType.Size()
	joins := p.Segments.Kind == core.SortedIDs // otherwise no segment is empty or crosses a chunk
	if joins && p.X.Rows > 0 {
		if err := o.scratchForJoins(r, accumulator); err != nil {
			return err
		}
	}
	if p.Detects() && r.clearsKeep == 0 {
		if err := o.clearFlags(r.keep, r.dstRows); err != nil {
			return err
		}
	}
	if p.X.Rows > 0 {
		if err := runOn(o, foldKernels[size], r.chunks*r.slabs.value, foldThreads, r); err != nil || !joins {
			return err
		}
	}
	return run(o, joinKernels[size], r.joins+ceilDiv(r.dstRows, r.fillRows), r)
}

// newReduction makes segments of one length, or if that is 0 by the plan's ids. It also gives the size of the accumulator.
func newReduction(p *core.ReducePlan, length int) (r *reduceParams, accumulator int) {
	r = &reduceParams{
		dst: p.Dst, keep: p.Detection.Keep, dstRows: p.Segments.Count, dstSize: p.DstType().Size(), x: matrixOf(p.X),
	}
	if length > 0 {
		r.segmentRows = divideBy(length)
	} else {
		r.ids, r.firstID = integersOf(p.Segments.IDs), int(p.Segments.FirstID)
	}
	r.dstRowBytes = p.X.Cols * r.dstSize
	r.options, accumulator, r.empty = foldOf(p)
	r.cut(p.X)
	r.chooseLoad(p.X)
	r.clearsKeep = flag(p.Detects() && r.slabs.value == 1)
	r.storesPairs = flag(widestWord(int(p.Dst)|r.dstRowBytes) > r.dstSize)
	return r, accumulator
}

func (o Operations) scratchForJoins(r *reduceParams, accumulator int) error {
	partials := (r.chunks - 1) * r.x.cols * accumulator
	return o.scratch(part{&r.heads, partials}, part{&r.tails, partials},
		part{&r.joints, (r.chunks - 1) * sizeOf[joint]()}, part{&r.skipsIDs, r.chunks}, part{&r.hasBadIDs, r.chunks})
}

// cut sizes the slabs, tiles, chunks and pages, from the shape alone.
func (r *reduceParams) cut(x core.Matrix) {
	rows, cols, size := x.Rows, x.Cols, x.DType.Size()
	const spareBytes = 3*runBytes + packSize // for runs that a tile's edges cut, the end of the last, and alignment
	shortest, sectorCols := max(r.segmentRows.value, 1), sectorBytes/size
	blocks := 1
	if isBusy(x) {
		blocks = busyBlocks
	}
	width := cols
	if slabs := ceilDiv(cols, min(slabBytes/size, mostSlabCols)); slabs > 1 {
		width = roundUp(ceilDiv(cols, slabs), sectorCols)
	}
	// A row in the tile has room for an odd pitch, or for the packs that cover it.
	skewBytes := 2 * packSize * flag(width < cols && cols*size%packSize != 0)
	rowBytes := func(width int) int { return max((width|1)*size, width*size+skewBytes) }
	runRows := min(shortest, tileBytes)
	r.tileRows = wholeRows((tileBytes-spareBytes)*runRows/(rowBytes(width)*runRows+runBytes), shortest)
	if r.segmentRows.value == 0 {
		r.tileRows = min(r.tileRows, mostRowsWithIDs)
	}
	if rows > 0 && rows < r.tileRows && width < cols { // a few rows fill their one tile by being wider
		widest := ((tileBytes-spareBytes-rows/shortest*runBytes)/rows - max(size, skewBytes)) / size
		r.tileRows, width = rows, max(width, min(widest, cols/blocks)/sectorCols*sectorCols)
	}
	slabs := ceilDiv(cols, width)
	r.slabs, r.slabCols, r.pairThreads = divideBy(slabs), divideBySmall(width), divideBySmall(min(ceilDiv(width, 2), foldThreads))
	r.chunkRows = roundUp(max(minChunkBytes/size, ceilDiv(rows, max(foldBlocks/slabs, 1))), r.tileRows)
	if share := wholeRows(rows/ceilDiv(blocks, slabs), shortest); slabs < blocks && share < r.chunkRows && width <= mostSlabCols {
		r.tileRows = min(r.tileRows, share)
		r.chunkRows = share / r.tileRows * r.tileRows
	}
	r.chunks = ceilDiv(rows, r.chunkRows)
	r.joins = max(r.chunks-1, 0) * slabs
	r.segmentsOffset = roundUp(r.tileRows*rowBytes(width), packSize)
	r.startsOffset = r.segmentsOffset + 8*(r.tileRows/shortest+2)

	const pageElements = 8192
	r.cols, r.pageRows = divideBy(cols), clamp(pageElements/cols, 1, threads)
	r.fillRows = roundUp(ceilDiv(r.dstRows, fillBlocks), r.pageRows)
}

// wholeRows rounds the rows of a tile down, so that the next is aligned and, where that wastes little, no segment of
// the given length is cut.
func wholeRows(rows, length int) int {
	unit := packSize
	if both := length / widestWord(length); both <= rows/2/packSize {
		unit *= both
	}
	return max(rows/unit, 1) * unit
}

func (r *reduceParams) chooseLoad(x core.Matrix) {
	size, line := x.DType.Size(), r.slabCols.value
	r.pitch = line * size
	switch {
	case x.IsCompact() && isAligned(x.Addr) && r.slabs.value == 1:
		r.tileLoad = flatPacks
	case hasPackedRows(x):
		r.tileLoad, line = rowPacks, line*size/packSize
	case x.ColStride == 1 && x.RowStride >= x.Cols && r.slabs.value > 1 && r.tileRows*(r.pitch+2*packSize) <= r.segmentsOffset:
		r.tileLoad, r.lead, line = skewedPacks, int(x.Addr%packSize), r.pitch/packSize+1
		r.pitch += packSize + x.RowStride*size%packSize
	case isColumnMajor(x):
		r.tileLoad, r.pitch, line = downColumns, (line|1)*size, r.tileRows
	default:
		r.tileLoad = alongRows
	}
	r.loadWidth = divideBySmall(min(line, foldThreads))
}
