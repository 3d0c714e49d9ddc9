package cpu

import (
	"math"
	"slices"
	"sync/atomic"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type rowRange struct{ start, stop int }

// rangeBytes is the size of a rowRange.
const rangeBytes = 16

func (r rowRange) isBad(rows int) bool {
	return uint(r.stop) > uint(rows) || uint(r.start) > uint(r.stop)
}

// rangesJob checks each range again as it copies it, because another thread may have rewritten it since the count.
type rangesJob struct {
	tally
	dst       matrix
	x         rowSource
	ranges    []rowRange
	rewritten *atomic.Bool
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
	j := rangesJob{x: sourceOf(p.X), ranges: core.SliceAt[rowRange](p.Ranges, p.Count), rewritten: new(atomic.Bool)}
	if j.tally, err = newTally(j, p.Count, tallyGrain, rangeBytes); err != nil {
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
	err = workers.Split(j, j.dst.Rows, 2*j.dst.rowBytes()+rangeBytes*p.Count/j.dst.Rows)
	if j.rewritten.Load() {
		return core.Errorf(core.ErrValue, "ranges was rewritten during the call")
	}
	return err
}

// read gives a range, unless it is bad or the ranges have run out.
func (j *rangesJob) read(index int) (r rowRange, ok bool) {
	if index < len(j.ranges) {
		if r = j.ranges[index]; !r.isBad(j.x.Rows) {
			return r, true
		}
	}
	j.rewritten.Store(true)
	return r, false
}

func (j rangesJob) Run(s scratch, from, to int) {
	index, skip := j.seek(from)
	first, ok := j.read(index)
	for ; ok && skip >= first.stop-first.start; first, ok = j.read(index) {
		index, skip = index+1, skip-(first.stop-first.start)
	}
	first.start += skip
	// Wide rows beyond the cache are better gathered, since that prefetches across the gaps.
	switch width := j.x.rowBytes(); {
	case !ok:
	case j.x.isPlain() && (width < wideRow || j.x.Rows < streamSize/width):
		j.copyBytes(first, index+1, from, to)
	default:
		j.gatherRanges(s, first, index+1, from, to)
	}
}

// gatherRanges writes rows [from, to) from r, then from the ranges that start at next. Short ranges become indices,
// and are gathered together.
func (j *rangesJob) gatherRanges(s scratch, r rowRange, next, from, to int) {
	const long = 64 // from this many rows, a range is worth a copy of its own
	pending := core.SliceAt[int](s.Take(8*(tileLen+long)), tileLen+long)[:0]
	for from < to {
		if r.start == r.stop {
			var ok bool
			if r, ok = j.read(next); !ok {
				return
			}
			next++
		}
		length := min(r.stop-r.start, to-from)
		asBlock := length >= long && len(j.x.runs.Shape) == 0
		if asBlock || len(pending) >= tileLen {
			j.x.gather(s, &j.dst, from-len(pending), pending)
			pending = pending[:0]
		}
		if asBlock {
			copyInTiles(s, j.dst.rows(from, from+length), j.x.rows(r.start, r.start+length))
		} else {
			length = min(length, long)
			pending = appendRange(pending, r.start, length)
		}
		from, r.start = from+length, r.start+length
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

// copyBytes is gatherRanges for plain rows. It copies the ranges that the kernel stops at itself.
func (j *rangesJob) copyBytes(r rowRange, next, from, to int) {
	width := j.x.rowBytes()
	dst, dstEnd, srcEnd := j.dst.at(from, 0), j.dst.at(to, 0), j.x.Addr.Add(j.x.Rows*width)
	for ok := true; ok; next++ {
		size := min((r.stop-r.start)*width, int(dstEnd-dst))
		simd.MoveBytes(dst, j.x.at(r.start, 0), size)
		if dst = dst.Add(size); dst < dstEnd && next < len(j.ranges) {
			rest := j.ranges[next:]
			done, bytes := simd.Active.JoinRanges(dst, dstEnd, j.x.Addr, srcEnd, addrOf(rest), len(rest), j.x.Rows, width)
			dst, next = dst.Add(bytes), next+done
		}
		if dst == dstEnd {
			return
		}
		r, ok = j.read(next)
	}
}
