package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// An output is some rows of a reduction's destination, with the detection that finishes them if there is one.
type output struct {
	matrix
	keep     core.Addr // 0 unless there is a detection
	comparer comparer
	casts    bool // the maxima are not of the detection's type
	streams  bool
	next     preview // what a streamed sigmoid prefetches
}

func newOutput(s *scratch, dst matrix, input core.DType, d core.Detection) output {
	o := output{matrix: dst, streams: (dst.isCompact() || dst.rowBytes() >= wideRow) && isStreamed(dst.Rows*dst.pitch())}
	if d.Keep != 0 {
		o.keep, o.comparer, o.casts = d.Keep, newRowComparer(s, d.Limit, d.DType, dst.Cols), input != d.DType
		o.streams, o.next = o.streams && d.DType == core.Float32, noPreview()
	}
	return o
}

// share takes the part of a preview that write can prefetch, so that memory does not idle meanwhile.
func (o *output) share(next *preview) {
	if o.streams && o.keep != 0 {
		o.next = next.cut(o.Rows * o.rowBytes())
	}
}

func (o *output) part(from, to int) output {
	part := *o
	if part.matrix = o.rows(from, to); o.keep != 0 {
		part.keep = o.keep.Add(from)
	}
	return part
}

// workspace gives a place to compute the results as the dtype, for write to take them from.
func (o *output) workspace(s *scratch, dtype core.DType) matrix {
	if o.streams || o.keep != 0 { // a detection's sigmoid will hide the wait for the destination's memory
		return temporary(s, dtype, o.Rows, o.Cols)
	}
	return workspaceFor(s, o.matrix, dtype)
}

func (o *output) write(s scratch, results matrix) {
	streams := o.streams && o.len() >= tileLen/4
	if o.keep == 0 && streams && results.DType == o.DType && results.isCompact() {
		dst, src := flattened(o.matrix, results)
		for row := range dst.Rows {
			streamBytes(dst.at(row, 0), src.at(row, 0), dst.rowBytes())
		}
		simd.Fence()
		return
	}
	if o.keep == 0 {
		store(s, o.matrix, results)
		return
	}
	if o.casts {
		results = withDenseRows(&s, results, o.DType)
	}
	probs := o.matrix
	if streams {
		probs = o.streamSigmoid(&s, results)
	} else {
		sigmoidTile(s, probs, results)
	}
	o.comparer.anyInRow(s, o.keep, probs, 0)
}

// streamSigmoid also gives a copy of the probabilities that is in cache.
func (o *output) streamSigmoid(s *scratch, maxima matrix) (kept matrix) {
	maxima, kept = packed(s, maxima, core.Float32), temporary(s, core.Float32, o.Rows, o.Cols)
	head := int(-o.Addr % cacheLine)
	n := (o.len() - head/4) &^ (simd.StreamedAtOnce - 1)
	simd.Active.StreamSigmoid(simd.Streamed{
		Dst: o.Addr.Add(head), Kept: kept.Addr.Add(head), Src: maxima.Addr.Add(head), N: n, Ahead: o.next.over(n / simd.StreamedAtOnce),
	})
	for _, edge := range [...][2]int{{0, head}, {head + 4*n, 4 * o.len()}} {
		from, size := edge[0], edge[1]-edge[0]
		kernelsOf(core.Float32).Sigmoid(kept.Addr.Add(from), maxima.Addr.Add(from), size/4)
		simd.MoveBytes(o.Addr.Add(from), kept.Addr.Add(from), size)
	}
	simd.Fence()
	return kept
}

// detectInSteps is for rows wider than a panel, where no one thread sees a whole row, and for rows with no columns.
func (q queue) detectInSteps(p core.ReducePlan, probs matrix) (err error) {
	maxima, d := probs, p.Detection
	p.Detection = core.Detection{}
	switch {
	case p.Segments.Kind != core.SingleRows:
		err = reduceSegments(p, probs, nil)
	case p.X.DType != probs.DType:
		err = copyMatrix(probs, matrix(p.X))
	default:
		maxima = matrix(p.X)
	}
	if err == nil && probs.len() > 0 {
		err = q.Sigmoid(probs.Addr, core.Matrix(maxima))
	}
	if err != nil {
		return err
	}
	return q.Threshold(core.ThresholdPlan{Dst: d.Keep, X: core.Matrix(probs), Limit: d.Limit, ByRow: true})
}

// singleRowsJob is a detection in which each row is its own maximum.
type singleRowsJob struct {
	dst, x    matrix
	detection core.Detection
}

func (j singleRowsJob) start() error { return workers.Split(j, j.x.Rows, j.x.Cols*expCost) }

func (j singleRowsJob) Run(s scratch, from, to int) {
	step, all := max(tileLen/j.x.Cols, minTileRows), newOutput(&s, j.dst, j.x.DType, j.detection)
	if all.streams {
		step = placedTileLen / j.x.Cols
	}
	for row := from; row < to; row += step {
		out := all.part(row, min(row+step, to))
		if out.streams {
			x := orderedRows{matrix: j.x}
			out.next = x.preview(row, row+out.Rows, 1)
		}
		out.write(s, j.x.rows(row, row+out.Rows))
	}
}
