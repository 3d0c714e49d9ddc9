package cpu

import (
	"math"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// gatherRows copies the given rows of x to a compact destination. Negative ones count from the end.
func gatherRows(s scratch, dst core.Addr, x matrix, indices []int) {
	size, width, pitch := x.DType.Size(), x.rowBytes(), x.pitch()
	switch {
	case len(indices) == 0:
	case x.DType == core.String:
		for i, row := range indices {
			moveStrided[string](dst.Add(i*width), x.at(row+row>>63&x.Rows, 0), x.Cols, size, x.ColStride*size)
		}
	case x.hasDenseRows():
		simd.Active.Gather(dst, x.Addr, addrOf(indices), len(indices), x.Rows, width, width, pitch)
	default:
		// A batch of rows at a time, so that the destination stays in cache from column to column.
		for batch := range slices.Chunk(indices, max(tileLen/x.Cols, 256)) {
			gatherStrided(s, compact(dst, x.DType, len(batch), x.Cols), x, batch)
			dst = dst.Add(len(batch) * width)
		}
	}
}

// A table is worth reading whole if at least one row in so many is wanted.
const denseRows = 4

// gatherStrided goes element by element, unless it can transpose a stretch that holds all the rows.
func gatherStrided(s scratch, dst, x matrix, indices []int) {
	list := core.Vector{Addr: addrOf(indices), DType: core.Int64, Len: len(indices), Stride: 1}
	if x.RowStride == 1 && x.rowBytes() >= 16 && abs(indices[list.Len-1]-indices[0]) <= denseRows*list.Len {
		found := integers[int64]{}.survey(list, 0, list.Len)
		if first, rows := int(found.Min), int(found.Max-found.Min)+1; first >= 0 && rows <= denseRows*list.Len {
			for col, step := 0, max(8*tileLen/rows&^15, 16); col < x.Cols; col += step {
				s := s
				part := packed(&s, x.tile(first, col, rows, step), x.DType)
				simd.Active.GatherNear(dst.at(0, col), part.at(-first, 0), list.Addr, list.Len, 0,
					part.rowBytes(), dst.pitch(), part.pitch())
			}
			return
		}
	}
	for col := range x.Cols {
		simd.Active.Gather(dst.at(0, col), x.at(0, col), list.Addr, list.Len, x.Rows, x.DType.Size(), dst.pitch(), x.pitch())
	}
}

// gatherAscending is gatherRows for indices that are in order and not negative.
func gatherAscending(s scratch, dst core.Addr, x matrix, indices []int) {
	n, width := len(indices), x.rowBytes()
	if n == 0 || x.DType == core.String || !x.isCompact() || indices[n-1]-indices[0] > denseRows*n {
		gatherRows(s, dst, x, indices)
		return
	}
	simd.Active.GatherNear(dst, x.Addr, addrOf(indices), n, 0, width, width, width)
}

func (queue) TakeRows(dst core.Addr, x core.Matrix, indices core.Vector) error {
	j := takeJob{compact(dst, x.DType, indices.Len, x.Cols), matrix(x), asRow(indices)}
	return workers.Split(j, indices.Len, 2*j.x.rowBytes()+32)
}

type takeJob struct{ dst, x, indices matrix }

func (j takeJob) Run(s scratch, from, to int) {
	for ; from < to; from += tileLen {
		s := s
		rows := packed(&s, j.indices.tile(0, from, 1, min(tileLen, to-from)), core.Int64)
		gatherRows(s, j.dst.at(from, 0), j.x, core.SliceAt[int](rows.Addr, rows.Cols))
	}
}

type rowRange struct{ start, stop int }

type rangesJob struct {
	tally
	dst, x matrix
	ranges []rowRange
}

func (r rowRange) isBad(rows int) bool {
	return uint(r.stop) > uint(rows) || uint(r.start) > uint(r.stop)
}

// count gives the most possible for a bad range.
func (j rangesJob) count(_ scratch, from, to int) (total int) {
	for _, r := range j.ranges[from:to] {
		if total += r.stop - r.start; total < 0 || r.isBad(j.x.Rows) {
			return math.MaxInt
		}
	}
	return total
}

func (queue) CopyRows(p core.CopyRowsPlan) (err error) {
	j := rangesJob{x: matrix(p.X), ranges: core.SliceAt[rowRange](p.Ranges, p.Count)}
	if j.tally, err = newTally(j, p.Count, 256, 16); err != nil {
		return err
	}
	defer j.memory.Release()
	if j.total() == math.MaxInt {
		if bad := slices.IndexFunc(j.ranges, func(r rowRange) bool { return r.isBad(p.X.Rows) }); bad >= 0 {
			return core.BadRange(bad)
		}
	}
	j.dst = compact(0, p.X.DType, j.total(), p.X.Cols)
	if j.dst.Addr, err = p.Result(j.dst.Rows); err != nil || j.dst.len() == 0 {
		return err
	}
	return workers.Split(j, j.dst.Rows, 2*j.dst.rowBytes()+16*p.Count/j.dst.Rows)
}

func (j rangesJob) Run(s scratch, from, to int) {
	index, skip := j.seek(from)
	for ; skip >= j.ranges[index].stop-j.ranges[index].start; index++ {
		skip -= j.ranges[index].stop - j.ranges[index].start
	}
	// Wide rows beyond the cache are better gathered, since that prefetches across the gaps.
	width := j.x.rowBytes()
	if j.x.DType != core.String && j.x.isCompact() && (width < 4*cacheLine || j.x.Rows < streamSize/width) {
		j.copyBytes(j.ranges[index:], skip, from, to)
		return
	}
	// Short ranges become indices, and are gathered together.
	const long = 64
	pending := core.SliceAt[int](s.Take(8*(tileLen+long)), tileLen+long)[:0]
	for ; from < to; index, skip = index+1, 0 {
		start := j.ranges[index].start + skip
		length := min(j.ranges[index].stop-start, to-from)
		if length >= long || len(pending) >= tileLen {
			gatherRows(s, j.dst.at(from-len(pending), 0), j.x, pending)
			pending = pending[:0]
		}
		if length >= long {
			copyInTiles(s, j.dst.rows(from, from+length), j.x.rows(start, start+length))
		} else {
			pending = appendRange(pending, start, length)
		}
		from += length
	}
	gatherRows(s, j.dst.at(to-len(pending), 0), j.x, pending)
}

// appendRange writes four at a time, since a branch on a short range's length would be mispredicted.
func appendRange(indices []int, start, length int) []int {
	room := indices[len(indices):cap(indices)]
	for row := start; row < start+length; row, room = row+4, room[4:] {
		_ = room[3]
		room[0], room[1], room[2], room[3] = row, row+1, row+2, row+3
	}
	return indices[:len(indices)+length]
}

// copyBytes starts skip rows into the first range. It copies the ranges that the kernel stops at itself.
func (j *rangesJob) copyBytes(ranges []rowRange, skip, from, to int) {
	width := j.x.rowBytes()
	dst, dstEnd, srcEnd := j.dst.at(from, 0), j.dst.at(to, 0), j.x.Addr.Add(j.x.Rows*width)
	for ; dst < dstEnd; skip = 0 {
		start := ranges[0].start + skip
		size := min((ranges[0].stop-start)*width, int(dstEnd-dst))
		simd.MoveBytes(dst, j.x.at(start, 0), size)
		if dst, ranges = dst.Add(size), ranges[1:]; dst < dstEnd {
			done, bytes := simd.Active.JoinRanges(dst, dstEnd, j.x.Addr, srcEnd, addrOf(ranges), len(ranges), width)
			dst, ranges = dst.Add(bytes), ranges[done:]
		}
	}
}
