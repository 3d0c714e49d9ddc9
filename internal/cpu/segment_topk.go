package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type segmentTopKJob struct {
	values, rows matrix
	x            orderedRows
	shares       shares
	room         int // for the candidates of a shortlist
}

func (queue) SegmentTopK(p core.SegmentTopKPlan) error {
	b, row := boundsOf(p.Segments, p.X.Len), asRow(p.X)
	j := segmentTopKJob{
		values: compact(p.Values, p.X.DType, b.count(), p.K), rows: compact(p.Rows, core.Int64, b.count(), p.K),
		x: orderedRows{matrix: row.transposed(), order: p.Segments.Order}, shares: b.share(0, b.count()),
		room: min(2*p.K+insertionSorted/2, p.X.Len),
	}
	return workers.SplitWith(j, j.shares.parts, keepCost*j.shares.work/j.shares.parts, 2*j.room*simd.SizeOf[candidate]())
}

func (j segmentTopKJob) Run(s scratch, from, to int) {
	buffer, b := takeSlice[candidate](&s, 2*j.room), &j.shares.bounds
	for segment, last := j.shares.cut(from), j.shares.cut(to); segment < last; segment++ {
		start := b.start(segment)
		stop := b.stop(segment, start)
		if start == stop {
			continue
		}
		list := newShortlist(min(j.rows.Cols, stop-start), buffer)
		for ; start < stop; start += tileLen {
			s := s
			column := j.x.load(&s, start, min(start+tileLen, stop))
			list.consider(s, column.transposed(), start)
		}
		list.prune(s)
		rows := core.SliceAt[int](j.rows.at(segment, 0), len(list.kept))
		for place, best := range list.kept {
			rows[place] = j.x.rowAt(best.col)
		}
		gatherRows(s, j.values.at(segment, 0), j.x.matrix, rows)
	}
}
