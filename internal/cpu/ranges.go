package cpu

import (
	"math"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type rowRange struct{ start, stop int }

type rangesJob struct {
	tally
	dst    matrix
	x      rowSource
	given  []rowRange
	ranges []rowRange // a copy made while counting, which no other thread can rewrite once it is checked
}

func (r rowRange) isBad(rows int) bool {
	return uint(r.stop) > uint(rows) || uint(r.start) > uint(r.stop)
}

// count gives the most possible for a bad range.
func (j rangesJob) count(_ scratch, from, to int) (total int) {
	copied := j.ranges[from:to]
	copy(copied, j.given[from:to])
	for _, r := range copied {
		if total += r.stop - r.start; total < 0 || r.isBad(j.x.Rows) {
			return math.MaxInt
		}
	}
	return total
}

func (queue) CopyRows(p core.CopyRowsPlan) error {
	const rangeBytes = 16
	memory, err := pool.Alloc(p.Count * rangeBytes)
	if err != nil {
		return err
	}
	defer memory.Release()
	j := rangesJob{
		x: sourceOf(p.X), given: core.SliceAt[rowRange](p.Ranges, p.Count), ranges: core.SliceAt[rowRange](memory.Addr, p.Count),
	}
	if j.tally, err = newTally(j, p.Count, tallyGrain, 2*rangeBytes); err != nil {
		return err
	}
	defer j.memory.Release()
	if j.total() == math.MaxInt {
		if bad := slices.IndexFunc(j.ranges, func(r rowRange) bool { return r.isBad(p.X.Rows) }); bad >= 0 {
			return core.BadRange(bad)
		}
	}
	j.dst = compact(0, p.X.DType, j.total(), p.X.Width())
	if j.dst.Addr, err = p.Result(j.dst.Rows); err != nil || j.dst.len() == 0 {
		return err
	}
	return workers.Split(j, j.dst.Rows, 2*j.dst.rowBytes()+rangeBytes*p.Count/j.dst.Rows)
}

func (j rangesJob) Run(s scratch, from, to int) {
	index, skip := j.seek(from)
	for ; skip >= j.ranges[index].stop-j.ranges[index].start; index++ {
		skip -= j.ranges[index].stop - j.ranges[index].start
	}
	// Wide rows beyond the cache are better gathered, since that prefetches across the gaps.
	width := j.x.rowBytes()
	if j.x.isPlain() && (width < 4*cacheLine || j.x.Rows < streamSize/width) {
		j.copyBytes(j.ranges[index:], skip, from, to)
		return
	}
	// Short ranges become indices, and are gathered together.
	const long = 64
	pending := core.SliceAt[int](s.Take(8*(tileLen+long)), tileLen+long)[:0]
	for from < to {
		start, stop := j.ranges[index].start+skip, j.ranges[index].stop
		length := min(stop-start, to-from)
		asBlock := length >= long && len(j.x.runs.Shape) == 0
		if asBlock || len(pending) >= tileLen {
			j.x.gather(s, &j.dst, from-len(pending), pending)
			pending = pending[:0]
		}
		if asBlock {
			copyInTiles(s, j.dst.rows(from, from+length), j.x.rows(start, start+length))
		} else {
			length = min(length, long)
			pending = appendRange(pending, start, length)
		}
		if from, skip = from+length, skip+length; start+length == stop {
			index, skip = index+1, 0
		}
	}
	j.x.gather(s, &j.dst, to-len(pending), pending)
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
