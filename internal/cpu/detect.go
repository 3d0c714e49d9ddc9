package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

// An output is some rows of a reduction's destination, with the detection that finishes them if there is one.
type output struct {
	matrix
	keep     core.Addr // 0 unless there is a detection
	comparer comparer
	casts    bool // the maxima are not of the detection's type
	streams  bool
}

func newOutput(s *scratch, dst matrix, input core.DType, d core.Detection) output {
	if d.Keep == 0 {
		return output{matrix: dst, streams: dst.isCompact() && isStreamed(dst.len()*dst.DType.Size())}
	}
	return output{dst, d.Keep, newRowComparer(s, d.Limit, d.DType, dst.Cols), input != d.DType, false}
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
	if o.keep != 0 { // the sigmoid will hide the wait for the destination's memory
		return temporary(s, dtype, o.Rows, o.Cols)
	}
	return workspaceFor(s, o.matrix, dtype)
}

func (o *output) write(s scratch, results matrix) {
	if o.streams && results.Addr != o.Addr && results.DType == o.DType && results.isCompact() && o.len() >= tileLen/4 {
		streamAndFence(o.Addr, results.Addr, o.Rows*o.rowBytes())
		return
	}
	if o.keep == 0 {
		store(s, o.matrix, results)
		return
	}
	if o.casts {
		results = withDenseRows(&s, results, o.DType)
	}
	sigmoidTile(s, o.matrix, results)
	o.comparer.anyInRow(s, o.keep, o.matrix, 0)
}

// detectInSteps is for rows wider than a panel, where no one thread sees a whole row, and for rows with no columns.
func (q queue) detectInSteps(p core.ReducePlan, probs matrix) (err error) {
	maxima, d := probs, p.Detection
	p.Detection = core.Detection{}
	switch {
	case p.Segments.Kind != core.SingleRows:
		err = reduceSegments(p, probs)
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
	for row := from; row < to; row += step {
		out := all.part(row, min(row+step, to))
		out.write(s, j.x.rows(row, row+out.Rows))
	}
}
