package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const cacheLine = 64

const (
	// A copy's tiles have about copyTileLen elements.
	copyTileLen = 4 * tileLen
	// From longAxis elements, an axis is worth a loop of its own.
	longAxis = 16
	// The kernels that interleave take at least minInterleaved rows.
	minInterleaved = 32

	// A transpose streams if its rows have minStreamedBytes, or can be interleaved.
	minStreamedBytes = 16 * cacheLine
	// Its tiles are streamedBand whole rows, or if those are too wide have up to these dimensions. Where that would be
	// less than a band, they are longer.
	streamedBand                              = 64
	streamedRows, streamedCols, streamedBytes = 256, 128, 8 * cacheLine
	// Compact columns of up to fetchedRows are too short for the processor to prefetch, so a tile takes them whole.
	fetchedRows = 512
)

func (queue) Copy(p core.CopyPlan) error {
	last := len(p.Shape) - 1
	isDense := last == 0 && p.DstStrides[0] == 1 && p.SrcStrides[0] == 1
	switch {
	case p.SrcType == core.String:
	case p.SrcType == p.DstType && isDense:
		return copyBytes(p.Dst, p.Src, p.Shape[0]*p.SrcType.Size())
	case p.SrcType == p.DstType:
		if last == 1 && p.Shape[0]*p.Shape[1] <= copyTileLen && isSmall(p.Shape[0]*p.Shape[1], 2*p.SrcType.Size()) {
			move(matrix{p.Dst, p.DstType, p.Shape[0], p.Shape[1], p.DstStrides[0], p.DstStrides[1]},
				matrix{p.Src, p.SrcType, p.Shape[0], p.Shape[1], p.SrcStrides[0], p.SrcStrides[1]})
			return nil
		}
	case isSmall(core.Count(p.Shape), p.SrcType.Size()+p.DstType.Size()):
		if cast := kernelsOf(p.SrcType).CastTo[p.DstType]; isDense && cast != nil {
			cast(p.Dst, p.Src, p.Shape[0])
			return nil
		}
	case last <= 1 && p.DstStrides[last] == 1 && (last == 0 || p.DstStrides[0] == p.Shape[1]):
		src := matrix{p.Src, p.SrcType, core.Count(p.Shape[:last]), p.Shape[last], p.SrcStrides[0], p.SrcStrides[last]}
		return mapTables(casts[p.SrcType]()[p.DstType](), p.Dst, 0, src)
	}
	// Tiles span the axis along which the destination is densest, and the source's if that is another.
	job := copyJob{
		dst:  asRow(core.Vector{Addr: p.Dst, DType: p.DstType, Len: p.Shape[last], Stride: p.DstStrides[last]}),
		src:  asRow(core.Vector{Addr: p.Src, DType: p.SrcType, Len: p.Shape[last], Stride: p.SrcStrides[last]}),
		plan: p, rowAxis: last - 1,
	}
	if last == 0 {
		return job.start(1)
	}
	densest := abs(p.SrcStrides[last])
	for axis, stride := range p.SrcStrides[:last] {
		if stride != 0 && abs(stride) < densest {
			job.rowAxis, densest = axis, abs(stride)
		}
	}
	if last > 1 && p.Shape[job.rowAxis]*p.Shape[last] < smallTable {
		return copyBatch(p)
	}
	job.dst.Rows, job.dst.RowStride = p.Shape[job.rowAxis], p.DstStrides[job.rowAxis]
	job.src.Rows, job.src.RowStride = p.Shape[job.rowAxis], p.SrcStrides[job.rowAxis]
	return job.start(core.Count(p.Shape) / job.dst.len())
}

func copyMatrix(dst, src matrix) error {
	if dst.len() == 0 {
		return nil
	}
	return copyJob{dst: dst, src: src}.start(1)
}

// copyJob copies a table for each position along the plan's other axes.
type copyJob struct {
	dst, src matrix
	grid     grid
	plan     core.CopyPlan
	rowAxis  int
	streams  bool
	fetches  bool // each tile is one run of the source, which is read in order before it is transposed
}

func (j copyJob) start(tables int) error {
	j.grid = gridOver(j.src, copyTileLen)
	least := streamSize
	isNarrow := j.dst.Cols <= simd.MostInterleaved && j.dst.isCompact()
	if isNarrow || j.dst.Rows < lineRows { // these are written in order, or nearly, and so like a copy
		least *= 2
	}
	j.streams = j.src.isByColumn() && j.dst.ColStride == 1 && (isNarrow || j.dst.rowBytes() >= minStreamedBytes) &&
		j.dst.Rows*j.dst.rowBytes() >= least && j.dst.DType != core.String && simd.Active.CanStream()
	switch size := j.dst.DType.Size(); {
	case !j.streams:
	case j.dst.isCompact() && j.dst.Cols <= wideTile:
		j.grid = gridOf(j.src, min(j.src.Rows, max(bandBytes/j.dst.rowBytes()&^(cacheLine-1), streamedBand)), j.src.Cols)
	default:
		rows := min(j.src.Rows, streamedRows)
		j.fetches = j.src.RowStride == 1 && j.src.ColStride == j.src.Rows && j.src.Rows >= longRow && j.src.Rows <= fetchedRows
		if j.fetches {
			rows = j.src.Rows
		}
		j.grid = gridOf(j.src, rows, max(min(streamedBytes/size, streamedCols), bandBytes/rows/size&^(cacheLine-1)))
	}
	cost := j.grid.rows * j.grid.cols * (j.dst.DType.Size() + j.src.DType.Size())
	return workers.Split(j, tables*j.grid.count(), cost)
}

func (j copyJob) Run(s scratch, from, to int) {
	for index := from; index < to; index++ {
		table, tile := 0, index
		if index >= j.grid.count() {
			table, tile = index/j.grid.count(), index%j.grid.count()
		}
		dst, src := j.grid.tile(&j.dst, tile), j.grid.tile(&j.src, tile)
		for axis := len(j.plan.Shape) - 2; table > 0; axis-- {
			if axis != j.rowAxis {
				position := table % j.plan.Shape[axis]
				table /= j.plan.Shape[axis]
				dst.Addr = dst.Addr.Add(position * j.plan.DstStrides[axis] * dst.DType.Size())
				src.Addr = src.Addr.Add(position * j.plan.SrcStrides[axis] * src.DType.Size())
			}
		}
		if j.streams {
			j.stream(s, dst, src, tile)
		} else {
			copyTile(s, dst, src)
		}
	}
	if j.streams {
		simd.Fence()
	}
}

func (j *copyJob) stream(s scratch, dst, src matrix, tile int) {
	_, col := j.grid.corner(tile)
	dst.Cols = min(dst.Cols+j.grid.shiftOf(&dst), j.dst.Cols-col)
	src.Cols = dst.Cols
	if j.fetches {
		fetch(src.Addr, src.len()*src.DType.Size())
		j.grid.streamInBands(s, dst, src, col)
		return
	}
	j.grid.streamTile(dst, packed(&s, src, dst.DType), col)
}

// copyInTiles is copyTile for tables of any size.
func copyInTiles(s scratch, dst, src matrix) {
	j := copyJob{dst: dst, src: src, grid: gridOver(src, copyTileLen)}
	j.Run(s, 0, j.grid.count())
}

// copyTile copies or casts on the calling thread. A cast may need scratch memory in proportion to the tile.
func copyTile(s scratch, dst, src matrix) {
	dst, src = flattened(dst, src)
	if dst.DType == src.DType {
		move(dst, src)
		return
	}
	if src.Rows == 1 && src.ColStride == 0 && src.Cols > 1 {
		value := packed(&s, src.tile(0, 0, 1, 1), dst.DType)
		value.Cols, value.ColStride = dst.Cols, 0
		move(dst, value)
		return
	}
	cast := kernelsOf(src.DType).CastTo[dst.DType]
	switch {
	case cast == nil:
		wide := packed(&s, src, core.Float32)
		copyTile(s, dst, wide)
	case dst.DType.Size() < src.DType.Size() && src.isByColumn() && src.RowStride == 1 && src.Rows >= longRow:
		narrowed := packed(&s, src.transposed(), dst.DType) // which leaves fewer bytes to transpose
		move(dst, narrowed.transposed())
	case dst.ColStride == 1 && (dst.Rows == 1 || dst.Cols >= longRow && (src.ColStride == 1 || !dst.isCompact())):
		if src.ColStride != 1 {
			src = packed(&s, src, src.DType)
		}
		for row := range dst.Rows {
			cast(dst.at(row, 0), src.at(row, 0), dst.Cols)
		}
	default:
		in, out := packed(&s, src, src.DType), workspaceFor(&s, dst, dst.DType)
		cast(out.Addr, in.Addr, in.len())
		store(s, dst, out)
	}
}

// inOrder is 0, 1, 2 and so on. Gathering by it copies many short rows in one call.
var inOrder = func() (indices [256]int) {
	for i := range indices {
		indices[i] = i
	}
	return indices
}()

// move copies elements bit for bit.
func move(dst, src matrix) {
	size := dst.DType.Size()
	switch {
	case dst.DType == core.String || dst.ColStride != 1:
	case src.ColStride == 1 && dst.rowBytes() <= 16 && dst.rowBytes()&(dst.rowBytes()-1) == 0:
		striders[dst.rowBytes()](dst.Addr, src.Addr, dst.Rows, dst.pitch(), src.pitch())
		return
	case src.ColStride == 1 && dst.rowBytes() < wideRow:
		for row := 0; row < dst.Rows; row += len(inOrder) {
			n := min(dst.Rows-row, len(inOrder))
			simd.Active.GatherNear(dst.at(row, 0), src.at(row, 0), addrOf(inOrder[:]), n, n, dst.rowBytes(), dst.pitch(), src.pitch())
		}
		return
	case src.ColStride == 1:
		for row := range dst.Rows {
			simd.Active.Move(dst.at(row, 0), src.at(row, 0), dst.rowBytes())
		}
		return
	case src.ColStride == 0 && dst.Cols >= longAxis:
		for row := range dst.Rows {
			fill(dst.rows(row, row+1), uint64(integerAt(src.at(row, 0), src.DType)))
		}
		return
	case src.RowStride == 1 && dst.Cols <= simd.MostInterleaved && dst.isCompact() && dst.Rows >= minInterleaved:
		if interleave := simd.Active.Interleave[size][dst.Cols]; interleave != nil {
			interleave(dst.Addr, src.Addr, dst.Rows, src.ColStride*size)
			return
		}
	case src.RowStride == 1 && dst.Rows == 2 && src.ColStride == 2 && dst.Cols >= minInterleaved:
		if deinterleave := simd.Active.Deinterleave[size]; deinterleave != nil {
			deinterleave(dst.Addr, dst.at(1, 0), src.Addr, dst.Cols)
			return
		}
	case src.RowStride == 1:
		for _, kernel := range simd.Active.Transposers[size] {
			if src.Cols >= kernel.MinRows && src.Rows >= kernel.MinCols {
				turn(kernel, dst, src)
				return
			}
		}
	}
	if dst.DType != core.String && dst.ColStride == 1 && simd.CanPick(size, src.ColStride, dst.Cols) {
		for row := range dst.Rows {
			done := simd.Pick(dst.at(row, 0), src.at(row, 0), size, src.ColStride, dst.Cols)
			striders[size](dst.at(row, done), src.at(row, done), dst.Cols-done, size, src.ColStride*size)
		}
		return
	}
	if dst.Cols < min(dst.Rows, longAxis) || dst.Rows >= longAxis && src.isByColumn() {
		dst, src = dst.transposed(), src.transposed()
	}
	stride := striders[size]
	if dst.DType == core.String {
		stride = moveStrided[string] // with write barriers
	}
	for row := range dst.Rows {
		stride(dst.at(row, 0), src.at(row, 0), dst.Cols, dst.ColStride*size, src.ColStride*size)
	}
}

// turn takes narrow rows a few at a time, so that they stay in the first-level cache between the kernel's passes.
func turn(kernel simd.Transposer, dst, src matrix) {
	const narrow, partBytes = 2 * cacheLine, 12 << 10
	step := src.Rows
	if dst.rowBytes() <= narrow && src.Cols > kernel.MinRows {
		step = partBytes / dst.rowBytes() &^ (cacheLine - 1)
	}
	for row := 0; row < src.Rows; row += step {
		first := min(row, src.Rows-kernel.MinCols)
		kernel.Run(dst.at(first, 0), src.at(first, 0), src.Cols, min(step, src.Rows-first), dst.pitch(), src.ColStride*src.DType.Size())
	}
}

// fill sets every element of a compact table to the low bytes of bits.
func fill(dst matrix, bits uint64) {
	simd.Active.Fill(dst.Addr, repeatedBits(bits, dst.DType.Size()), dst.len()*dst.DType.Size())
}

// repeatedBits repeats the low size bytes of a word.
func repeatedBits(bits uint64, size int) uint64 {
	for width := 8 * size; width < 64; width *= 2 {
		bits = bits&(1<<width-1) | bits<<width
	}
	return bits
}

// A strider copies n elements of one size. Its strides are in bytes.
type strider func(dst, src core.Addr, n, dstStride, srcStride int)

var striders = [...]strider{
	1: moveStrided[uint8], 2: moveStrided[uint16], 4: moveStrided[uint32], 8: moveStrided[uint64],
	16: moveStrided[[16]byte],
}

func moveStrided[T any](dst, src core.Addr, n, dstStride, srcStride int) {
	for ; n > 0; n-- {
		*(*T)(dst.Pointer()) = *(*T)(src.Pointer())
		dst, src = dst.Add(dstStride), src.Add(srcStride)
	}
}
