package cpu

import (
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// segments finds the runs of equal ids, and the row of the output that each goes to. If the ids are not in
// order, or change meanwhile, its answers mean nothing, but still lie within the bounds that were given.
type segments struct {
	ids     core.Vector
	stride  int // in bytes
	firstID int64
	count   int

	unchecked rowRange // the ids that have yet to be compared with each other
	decreases bool
}

func newSegments(g core.Segments, rows int) segments {
	g.IDs.Len = rows
	return segments{ids: g.IDs, stride: g.IDs.Stride * g.IDs.DType.Size(), firstID: g.FirstID, count: g.Count}
}

func (g *segments) id(row int) int64 { return integerAt(g.ids.Addr.Add(row*g.stride), g.ids.DType) }

// checkUpTo notes whether the unchecked ids before a row decrease.
func (g *segments) checkUpTo(row int) {
	if from, to := g.unchecked.start, min(row, g.unchecked.stop); to-from > 1 {
		g.decreases = g.decreases || loopsOf[g.ids.DType].survey(g.ids, from, to).Decrease >= 0
		g.unchecked.start = to - 1
	}
}

// segmentOf gives count for the end of the input, and for an id that names no segment.
func (g *segments) segmentOf(row int) int {
	if row == g.ids.Len {
		return g.count
	}
	return int(min(uint64(g.id(row)-g.firstID), uint64(g.count)))
}

// extent counts the rows that share the given row's id, from it in one direction, up to limit.
func (g *segments) extent(row, direction, limit int) int {
	first, stride := g.ids.Addr.Add(row*g.stride), direction*g.stride
	switch g.ids.DType.Size() {
	case 8:
		return leadingEqual[uint64](first, stride, limit)
	case 4:
		return leadingEqual[uint32](first, stride, limit)
	case 2:
		return leadingEqual[uint16](first, stride, limit)
	}
	return leadingEqual[uint8](first, stride, limit)
}

// firstProbe is the first step of a search. Smaller ones would mostly be mispredicted branches.
const firstProbe = 32

// leadingEqual counts the sorted ids that equal the first, up to limit, with steps that double and then halve.
func leadingEqual[T simd.Integer](first core.Addr, stride, limit int) int {
	id, last, probe := *simd.At[T](first), 0, firstProbe
	for probe < limit && *simd.At[T](first.Add(probe * stride)) == id {
		last, probe = probe, 2*probe
	}
	for left := min(probe, limit) - last; left > 1; left -= left / 2 {
		last += left / 2 * int(simd.Bit(*simd.At[T](first.Add((last + left/2) * stride)) == id))
	}
	return last + 1
}

func (g *segments) segmentStart(row, from int) int { return row + 1 - g.extent(row, -1, row+1-from) }

// Dense ids are read in order for walkedIDs rows, which costs less than a search's cache misses.
const walkedIDs = 256

func (g *segments) segmentEnd(row, to int) int {
	if size, prefix := g.ids.DType.Size(), simd.Active.CommonPrefix; prefix != nil && g.stride == size && to-row > walkedIDs {
		at := g.ids.Addr.Add(row * size)
		if same := prefix(at, at.Add(size), walkedIDs*size); same < walkedIDs*size {
			return row + same>>bits.TrailingZeros(uint(size)) + 1
		}
		row += walkedIDs
	}
	return row + g.extent(row, 1, to-row)
}

var distinctProbes = [...]func(first core.Addr, stride, limit int) int{
	leadingDistinct[uint8], leadingDistinct[uint16], leadingDistinct[uint32], leadingDistinct[uint64],
}

// leadingDistinct counts the ids that differ from the next, up to limit.
func leadingDistinct[T simd.Integer](first core.Addr, stride, limit int) (count int) {
	for ; count < limit && *simd.At[T](first) != *simd.At[T](first.Add(stride)); count++ {
		first = first.Add(stride)
	}
	return count
}

// findLong gives the first segment in [from, to) that has at least length rows, or else (to, to).
func (g *segments) findLong(from, to, length int) (start, stop int) {
	step, sizeShift := length/2, bits.TrailingZeros(uint(g.ids.DType.Size()))
	for row := from; row+step < to; row += step {
		if row += step * distinctProbes[sizeShift](g.ids.Addr.Add(row*g.stride), step*g.stride, (to-1-row)/step); row+step < to {
			if start, stop = g.segmentStart(row, from), g.segmentEnd(row+step, to); stop-start >= length {
				return start, stop
			}
		}
	}
	return to, to
}

// scanOf describes a tile of rows that belong to count segments from first. The ids' low 32 bits are enough for that.
func (g *segments) scanOf(s *scratch, row, stop, first, count int) scan {
	ids, stride := g.ids.Addr.Add(row*g.stride), g.stride
	if g.ids.DType.Size() < 4 && row < stop {
		all := asRow(g.ids)
		ids, stride = packed(s, all.tile(0, row, 1, stop-row), core.Int32).Addr, 4
	}
	return newScan(s, row, stop, ids, stride, uint32(g.firstID+int64(first)), count)
}
