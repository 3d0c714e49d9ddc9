package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// A table of fewer than smallTable elements costs more to find than to copy.
const smallTable = 160

// batchJob copies many small blocks, such as a batch of 2 x 2 transposes. A block is the last axes of the plan,
// and where each of its elements lies is worked out once. Its items are tiles of the axis before those.
type batchJob struct {
	plan              core.CopyPlan
	axis              int
	blockLen          int
	tileBlocks, tiles int
}

func copyBatch(p core.CopyPlan) error {
	j := batchJob{plan: p, axis: len(p.Shape) - 1, blockLen: 1}
	for ; j.axis > 0 && j.blockLen*p.Shape[j.axis] < smallTable; j.axis-- {
		j.blockLen *= p.Shape[j.axis]
	}
	j.tileBlocks = min(tileLen/j.blockLen, p.Shape[j.axis])
	j.tiles = ceilDiv(p.Shape[j.axis], j.tileBlocks)
	cost := j.tileBlocks * j.blockLen * (p.DstType.Size() + p.SrcType.Size() + 4)
	return workers.Split(j, core.Count(p.Shape[:j.axis])*j.tiles, cost)
}

// blocks are a run of blocks in memory. Offsets and the stride are in bytes.
type blocks struct {
	addr    core.Addr
	stride  int
	offsets []int
}

// offsetOf gives the distance in elements to a position, which counts through a shape in row-major order.
func offsetOf(position int, shape, strides []int) (offset int) {
	for axis := len(shape) - 1; position > 0; axis-- {
		offset += position % shape[axis] * strides[axis]
		position /= shape[axis]
	}
	return offset
}

// offsetsOf gives the distance in bytes to each of the first n positions.
func offsetsOf(s *scratch, n int, shape, strides []int, dtype core.DType) []int {
	offsets := core.SliceAt[int](s.Take(8*n), n)
	for i := range offsets {
		offsets[i] = offsetOf(i, shape, strides) * dtype.Size()
	}
	return offsets
}

func (j *batchJob) blocksOf(s *scratch, strides []int, dtype core.DType) blocks {
	return blocks{stride: strides[j.axis] * dtype.Size(), offsets: offsetsOf(s, j.blockLen, j.plan.Shape, strides, dtype)}
}

func compactBlocks(s *scratch, addr core.Addr, blockLen int, dtype core.DType) blocks {
	b := blocks{addr, blockLen * dtype.Size(), core.SliceAt[int](s.Take(8*blockLen), blockLen)}
	for i := range b.offsets {
		b.offsets[i] = i * dtype.Size()
	}
	return b
}

func (j batchJob) Run(s scratch, from, to int) {
	p := &j.plan
	dst, src := j.blocksOf(&s, p.DstStrides, p.DstType), j.blocksOf(&s, p.SrcStrides, p.SrcType)
	var before, after blocks // a cast
	if p.DstType != p.SrcType {
		before = compactBlocks(&s, s.Take(tileLen*p.SrcType.Size()), j.blockLen, p.SrcType)
		after = compactBlocks(&s, s.Take(tileLen*p.DstType.Size()), j.blockLen, p.DstType)
	}
	for item := from; item < to; item++ {
		first := item % j.tiles * j.tileBlocks
		count, position := min(j.tileBlocks, p.Shape[j.axis]-first), (item/j.tiles*p.Shape[j.axis]+first)*j.blockLen
		dst.addr = p.Dst.Add(offsetOf(position, p.Shape, p.DstStrides) * p.DstType.Size())
		src.addr = p.Src.Add(offsetOf(position, p.Shape, p.SrcStrides) * p.SrcType.Size())
		if p.DstType == p.SrcType {
			blockMovers[p.SrcType.Size()](dst, src, count)
			continue
		}
		blockMovers[p.SrcType.Size()](before, src, count)
		n := count * j.blockLen
		copyTile(s, compact(after.addr, p.DstType, 1, n), compact(before.addr, p.SrcType, 1, n))
		blockMovers[p.DstType.Size()](dst, after, count)
	}
}

// blockMovers is indexed by element size.
var blockMovers = [...]func(dst, src blocks, count int){
	1: moveBlocks[uint8], 2: moveBlocks[uint16], 4: moveBlocks[uint32], 8: moveBlocks[uint64], 16: moveBlocks[string],
}

func moveBlocks[T any](dst, src blocks, count int) {
	to, from, toOffsets := dst.addr, src.addr, dst.offsets[:len(src.offsets)]
	for ; count >= 4; count -= 4 { // these share the loads of the offsets
		for i, offset := range src.offsets {
			out, in := to.Add(toOffsets[i]), from.Add(offset)
			*simd.At[T](out), *simd.At[T](out.Add(dst.stride)) = *simd.At[T](in), *simd.At[T](in.Add(src.stride))
			out, in = out.Add(2*dst.stride), in.Add(2*src.stride)
			*simd.At[T](out), *simd.At[T](out.Add(dst.stride)) = *simd.At[T](in), *simd.At[T](in.Add(src.stride))
		}
		to, from = to.Add(4*dst.stride), from.Add(4*src.stride)
	}
	for range count {
		for i, offset := range src.offsets {
			*simd.At[T](to.Add(toOffsets[i])) = *simd.At[T](from.Add(offset))
		}
		to, from = to.Add(dst.stride), from.Add(src.stride)
	}
}
