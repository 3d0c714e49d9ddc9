package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

// detectWide thresholds afterwards, because no one thread sees a whole row.
func (q queue) detectWide(p core.ReducePlan) (err error) {
	probs := core.Matrix(compact(p.Dst, p.X.DType, p.Rows, p.X.Cols))
	source := p.X
	if !p.Identity {
		p.Op, source = core.ReduceMax, probs
		err = q.Reduce(p)
	}
	if err == nil && p.Rows*p.X.Cols > 0 {
		err = q.Sigmoid(p.Dst, source)
	}
	if err != nil {
		return err
	}
	return q.Threshold(core.ThresholdPlan{Dst: p.Keep, X: probs, Limit: p.Limit, ByRow: true})
}

// detectJob is detection with one row for each message.
type detectJob struct {
	dst, x matrix
	keep   core.Addr
	limit  core.Limit
}

func (j detectJob) start() error { return workers.Split(j, j.x.Rows, j.x.Cols*expCost) }

func (j detectJob) Run(s scratch, from, to int) {
	step := min(max(tileLen/j.x.Cols, 16), to-from)
	c := newRowComparer(&s, j.limit, j.x.DType, j.x.Cols)
	for row := from; row < to; row += step {
		probs := j.dst.rows(row, min(row+step, to))
		sigmoidTile(s, probs, j.x.rows(row, row+probs.Rows))
		c.anyInRow(s, j.keep.Add(row), probs, 0)
	}
}
