package tensor

import (
	"math"

	"gotensor/internal/core"
)

// ReduceMax gives the maximum over the rows of x that share an id.
//
// seqIDs has one integer for each row of x: it is 1-D, or a table whose column 0 holds the ids, and they
// never decrease. Id i goes to output row i - [FirstID], of [Rows] rows. A NaN makes its segment's result NaN.
// A row with no input holds -inf, or an integer type's lowest value. It also takes [Unchecked].
func ReduceMax(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_max", core.ReduceMax, x, seqIDs, options)
}

// ReduceMin is [ReduceMax] for the minimum. A row with no input holds the highest value.
func ReduceMin(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_min", core.ReduceMin, x, seqIDs, options)
}

// ReduceSum is [ReduceMax] for the sum. Sums of integers are int64, or uint64 if unsigned. Float sums are the
// same on every run, and within 1e-6 of the sum of magnitudes in float32 (1e-14 in float64).
func ReduceSum(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_sum", core.ReduceSum, x, seqIDs, options)
}

// ReduceMean is [ReduceSum] for the mean of floats. A row with no input holds NaN.
func ReduceMean(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_mean", core.ReduceMean, x, seqIDs, options)
}

// ReduceArgmax is [ReduceMax] for the int64 row of x that holds the first maximum, or the first NaN.
// A row with no input holds -1.
func ReduceArgmax(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_argmax", core.ReduceArgmax, x, seqIDs, options)
}

func reduce(name string, op core.ReduceOp, x, seqIDs *Tensor, options []Option) (*Tensor, error) {
	return one(run(name, options, outOption|segmentOptions, func(c *call) {
		values := c.input("x", x)
		c.requireNumeric("x", values.DType)
		if op == core.ReduceMean {
			c.requireFloat("x", values.DType)
		}
		c.requireAxis("x", values.Shape)
		plan := c.segments(op, seqIDs, values.Shape[0])
		if dst := c.result(withRows(plan.Rows, values.Shape[1:]), op.ResultType(values.DType)); dst.Size() > 0 {
			plan.Dst, plan.X = dst.Addr, c.matrix(values, 1)
			c.check(c.queue.Reduce(plan))
		}
	}))
}

// Detect gives probs = Sigmoid(ReduceMax(logits, seqIDs)) and keep = Threshold(probs, value, ByRow()), bit for
// bit, reading the 2-D logits once. A nil seqIDs means one row a message. It takes the options of [ReduceMax].
func Detect[L Limit](logits, seqIDs *Tensor, value L, options ...Option) (probs, keep *Tensor, err error) {
	made, err := run("detect", options, segmentOptions, func(c *call) {
		scores := c.input("logits", logits)
		c.requireFloat("logits", scores.DType)
		c.requireRank("logits", scores.Shape, 2)
		limit := limitFor(c, scores, value)
		plan := core.ReducePlan{Op: core.ReduceDetect, Identity: true, Rows: scores.Shape[0]}
		if seqIDs != nil {
			plan = c.segments(core.ReduceDetect, seqIDs, scores.Shape[0])
		} else if c.has(rowsOption) && c.rows != plan.Rows || c.firstID.bits != 0 {
			c.failf(ErrValue, "with no seq_ids each of the %d rows is a message, so rows and first_id cannot be chosen", plan.Rows)
		}
		dst, flags := c.result([]int{plan.Rows, scores.Shape[1]}, scores.DType), c.result([]int{plan.Rows}, Bool)
		if dst.Size() == 0 {
			c.assign(flags, hostValues(c, false))
			return
		}
		plan.Dst, plan.Keep, plan.Limit, plan.X = dst.Addr, flags.Addr, limit, c.matrix(scores, 1)
		c.check(c.queue.Reduce(plan))
	})
	return made[0], made[1], err
}

// segments checks the ids of so many input rows, and plans where they go.
func (c *call) segments(op core.ReduceOp, seqIDs *Tensor, inputRows int) core.ReducePlan {
	ids := c.idColumn("seq_ids", c.integers("seq_ids", seqIDs))
	if ids.Shape[0] != inputRows {
		c.failf(ErrSize, "seq_ids has %d ids, and must have one for each of the %d rows", ids.Shape[0], inputRows)
	}
	if c.rows < 0 {
		c.failf(ErrSize, "rows is %d, and cannot be negative", c.rows)
	}
	if inputRows > 0 && !c.has(segmentOptions) {
		c.fitOutput(c.sorted("seq_ids", ids))
	}
	return core.ReducePlan{Op: op, Rows: c.rows, IDs: c.local(ids).Column(), FirstID: int64(c.firstID.bits)}
}

// fitOutput defaults rows and the first id from the range of the ids, and checks that they cover it.
func (c *call) fitOutput(first, last integer) {
	if !c.has(firstIDOption) {
		c.firstID = first
	}
	if first.less(c.firstID) {
		c.failf(ErrIndex, "seq_ids holds id %s, which is below first_id, %s", first, c.firstID)
	}
	lastRow := last.bits - c.firstID.bits
	if c.firstID.negative && !last.negative && lastRow < last.bits {
		lastRow = math.MaxUint64
	}
	switch {
	case c.has(rowsOption) && lastRow >= uint64(c.rows):
		c.failf(ErrIndex, "seq_ids holds id %s, which is outside the %d rows that start at id %s", last, c.rows, c.firstID)
	case c.has(rowsOption):
	case lastRow >= math.MaxInt64:
		c.failf(ErrMemory, "ids from %s to %s would need more than 2^63 rows", c.firstID, last)
	default:
		c.rows = int(lastRow) + 1
	}
}
