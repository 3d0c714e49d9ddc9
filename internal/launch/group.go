package launch

import (
	"math"
	"math/bits"

	"gotensor/internal/core"
)

// A chunk's counts take 3 KiB, so it has at least leastSortChunk indices, and there are at most mostSortChunks.
const leastSortChunk, mostSortChunks = 2048, 8192

// A radixSort passes indices between two lists.
type radixSort struct {
	radixParams
	lists   [2]integers
	running core.Addr // the sums of the counts
}

// newRadixSort takes a place for the first list, or 0 to keep that in scratch too.
func (o Operations) newRadixSort(keys sortKeys, result core.Addr) (*radixSort, error) {
	length := keys.data.length
	s := &radixSort{radixParams: radixParams{keys: keys}}
	s.chunkLength = max(leastSortChunk, roundUp(ceilDiv(length, mostSortChunks), warp))
	s.chunks = ceilDiv(length, s.chunkLength)
	narrowest := integers{length: length, stride: 1, size: 4 + 4*flag(length > math.MaxUint32)}
	s.lists = [2]integers{narrowest, narrowest}
	err := o.scratch(
		part{&s.lists[0].data, length * narrowest.size * flag(result == 0)}, part{&s.lists[1].data, length * narrowest.size},
		part{&s.digits, length + 1}, part{&s.counts, 4 * digits * s.chunks}, part{&s.running, 8 * digits * s.chunks})
	if result != 0 {
		s.lists[0].data, s.lists[0].size = result, 8
	}
	return s, err
}

// sortBy sorts by keys up to highest. Its first call ends in the first list.
func (o Operations) sortBy(s *radixSort, by sortBy, highest uint64) (err error) {
	passes, layout := max(ceilDiv(bits.Len64(highest), digitBits), 1), core.RowMajor([]int{digits * s.chunks}, nil)
	sums := core.PlanLines(core.View{Addr: s.running, DType: core.Int64, Layout: layout},
		core.View{Addr: s.counts, DType: core.Int32, Layout: layout}, 0)
	if s.sorted.data == 0 && passes%2 == 0 {
		s.lists[0], s.lists[1] = s.lists[1], s.lists[0]
	}
	for pass := 0; pass < passes && err == nil; pass++ {
		s.keys.by, s.shift, s.next, s.ends = by, pass*digitBits, s.lists[0], 0
		if err = run(o, "sort_by_digit", ceilDiv(s.chunks, warps), &s.radixParams); err == nil {
			err = o.CumulativeSum(sums)
		}
		if s.ends = s.running; err == nil {
			err = run(o, "sort_by_digit", ceilDiv(s.chunks, warps), &s.radixParams)
		}
		s.sorted, s.lists[0], s.lists[1] = s.next, s.lists[1], s.lists[0]
	}
	return err
}

// Group takes a pass for each byte of the last rank, unless the keys are sorted. It waits only for distinct keys.
func (o Operations) Group(p core.GroupPlan) (err error) {
	keys := sortKeys{data: integersOf(p.Keys), lowest: p.Lowest, last: p.Last}
	s := &radixSort{radixParams: radixParams{keys: keys}}
	if p.Order != 0 {
		if s, err = o.newRadixSort(keys, p.Order); err == nil {
			err = o.sortBy(s, byRank, p.Last)
		}
	} else if p.Distinct != nil {
		s.digits, err = o.Stream.Scratch(p.Keys.Len + 1)
	}
	if err != nil {
		return err
	}
	if s.dst = p.Offsets; p.Distinct == nil {
		return run(o, "find_offsets", o.grid(int(p.Last)+1, threads), &s.radixParams)
	}
	s.dst = s.digits // which the sort has finished with
	if err := run(o, "mark_distinct", o.grid(p.Keys.Len+1, threads), &s.radixParams); err != nil {
		return err
	}
	return o.Nonzero(p.Distinct, core.Mask{Addr: s.dst, Len: p.Keys.Len + 1})
}

// SegmentTopK sorts every position by its value and then by its segment, so its time depends on neither k nor the
// lengths. It takes a pass for each byte of an element and of the number of segments.
func (o Operations) SegmentTopK(p core.SegmentTopKPlan) error {
	keys := sortKeys{data: integersOf(p.X), order: orderOf(p.X.DType), bounds: boundsOf(p.Segments, p.X.Len)}
	s, err := o.newRadixSort(keys, 0)
	if err == nil {
		err = o.sortBy(s, byValue, math.MaxUint64>>(64-8*keys.data.size))
	}
	if err == nil {
		err = o.sortBy(s, bySegment, uint64(p.Segments.Count)+1)
	}
	if err != nil {
		return err
	}
	s.dst, s.rows, s.k = p.Values, p.Rows, divideBy(p.K)
	return run(o, "take_leading", o.grid(p.Segments.Count*p.K, threads), &s.radixParams)
}
