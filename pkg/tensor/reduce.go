package tensor

import (
	"math"

	"gotensor/internal/core"
)

// ReduceMax is a segment reduction: it gives, column by column, the maximum over the rows of x that share an id.
//
// seqIDs has one integer for each row of x: it is 1-D, or a table whose column 0 holds the ids, and they
// never decrease. The rows with id i are a segment, and go to output row i - [FirstID], of [Rows] rows. A NaN makes
// its segment's result NaN. A segment with no rows gets -inf, or an integer type's lowest value.
// It also takes [Unchecked], [Fill] and [Out]. For rows in any order, pass a nil seqIDs and [By].
func ReduceMax(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_max", core.ReduceMax, x, seqIDs, options)
}

// ReduceMin gives, column by column, the minimum over each segment: the rows of x that share an id in the sorted
// seqIDs. A NaN makes its segment's result NaN. A segment with no rows gets +inf, or an integer type's highest value.
// The forms of seqIDs and the options are those of [ReduceMax].
func ReduceMin(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_min", core.ReduceMin, x, seqIDs, options)
}

// ReduceSum gives, column by column, the sum over each segment: the rows of x that share an id in the sorted seqIDs.
// A segment with no rows gets 0. Sums of integers and bools are int64, or uint64 if unsigned. Float sums are the
// same on every run, and within 1e-6 of the sum of magnitudes in float32 (1e-14 in float64).
// The forms of seqIDs and the options are those of [ReduceMax].
func ReduceSum(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_sum", core.ReduceSum, x, seqIDs, options)
}

// ReduceMean gives, column by column, the mean of floats over each segment: the rows of x that share an id in the
// sorted seqIDs. A segment with no rows gets NaN. It is as accurate as [ReduceSum].
// The forms of seqIDs and the options are those of [ReduceMax].
func ReduceMean(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_mean", core.ReduceMean, x, seqIDs, options)
}

// ReduceArgmax gives, column by column, the int64 row of x that holds the first maximum, or the first NaN, of each
// segment: the rows that share an id in the sorted seqIDs. A segment with no rows gets -1.
// The forms of seqIDs and the options are those of [ReduceMax].
func ReduceArgmax(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_argmax", core.ReduceArgmax, x, seqIDs, options)
}

// ReduceArgmin is [ReduceArgmax] for the first minimum, or the first NaN.
func ReduceArgmin(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return reduce("reduce_argmin", core.ReduceArgmin, x, seqIDs, options)
}

func reduce(name string, op core.ReduceOp, x, seqIDs *Tensor, options []Option) (*Tensor, error) {
	return one(run(name, options, outOption|segmentOptions|byOption|fillOption, func(c *call) {
		values := c.input("x", x)
		c.requireNumeric("x", values.DType)
		if op == core.ReduceMean {
			c.requireFloat("x", values.DType)
		}
		c.requireAxis("x", values.Shape)
		plan, dtype := core.ReducePlan{Op: op}, op.ResultType(values.DType)
		var checker core.IDChecker
		var ids operand
		if c.device == core.CPU && !c.has(outOption) {
			checker, ids = c.idChecker(values, seqIDs)
		}
		if checker != nil {
			plan.Segments = c.segmentsOf(ids)
		} else {
			plan.Segments = c.segments(seqIDs, values.Shape[0])
		}
		if c.has(fillOption) {
			plan.Fill = c.fillValue(dtype)
		}
		if dst := c.result(withRows(plan.Segments.Count, values.Shape[1:]), dtype); dst.Size() > 0 {
			plan.Dst, plan.X = dst.Addr, c.matrix(values, 1)
			c.reduceWith(checker, &plan, seqIDs)
		}
	}))
}

// Detect gives probs = Sigmoid(ReduceMax(logits, seqIDs)) and keep = Threshold(probs, value, ByRow()), bit for
// bit, reading the 2-D logits once. With a nil seqIDs each row is a segment, unless [By] says otherwise.
//
// It takes [Rows], [FirstID] and [Unchecked], as [ReduceMax] does. With [ResultType] the maxima are cast to that
// float type before the sigmoid, so probs has that type and value is compared in it. Float32 keeps 16-bit logits
// from saturating: in bfloat16 a threshold of 0.999 rounds to 1, which no probability is above.
func Detect[L Limit](logits, seqIDs *Tensor, value L, options ...Option) (probs, keep *Tensor, err error) {
	made, err := run("detect", options, segmentOptions|byOption|resultTypeOption, func(c *call) {
		scores := c.input("logits", logits)
		c.requireFloat("logits", scores.DType)
		c.requireRank("logits", scores.Shape, 2)
		compared := scores // what limitFor needs to know of probs: its columns and its dtype
		if c.has(resultTypeOption) {
			c.requireKnown(c.resultType)
			c.requireFloat("dtype", c.resultType)
			compared.DType = c.resultType
		}
		limit := limitFor(c, compared, value)
		var segments core.Segments
		checker, ids := c.idChecker(scores, seqIDs)
		switch {
		case checker != nil:
			segments = c.segmentsOf(ids)
		case seqIDs != nil || c.has(byOption):
			segments = c.segments(seqIDs, scores.Shape[0])
		default:
			segments = c.singleRows(scores.Shape[0])
		}
		dst := c.result([]int{segments.Count, scores.Shape[1]}, compared.DType)
		flags := c.result([]int{segments.Count}, core.Bool)
		if dst.Size() == 0 {
			c.assign(flags, hostValues(c, false))
			return
		}
		plan := core.ReducePlan{
			Op: core.ReduceMax, Dst: dst.Addr, X: c.matrix(scores, 1), Segments: segments,
			Detection: core.Detection{DType: dst.DType, Limit: limit, Keep: flags.Addr},
		}
		c.reduceWith(checker, &plan, seqIDs)
	})
	return made[0], made[1], err
}

func (c *call) adviseUnchecked() { c.withoutWaiting = "pass rows=, first_id= and check=False" }

// reduceWith runs a plan, whose ids are still to be checked if there is a checker.
func (c *call) reduceWith(checker core.IDChecker, plan *core.ReducePlan, seqIDs *Tensor) {
	if checker == nil {
		c.check(c.queue.Reduce(*plan))
		return
	}
	c.adviseUnchecked()
	areGood, err := checker.ReduceAndCheck(*plan)
	if c.check(err); !areGood {
		c.segments(seqIDs, plan.X.Rows) // says what is wrong
	}
}

// From manyIDs, reading them once on the CPU saves more than a look at their ends costs.
const manyIDs = 1 << 14

// idChecker gives a checker and the ids if the back end can check them while it reduces, which saves a read, and on a
// GPU a launch. Otherwise the checker is nil. Checking late is safe only if the results are new, so that bad ids spoil
// nothing of the caller's.
func (c *call) idChecker(scores operand, seqIDs *Tensor) (core.IDChecker, operand) {
	isWorthIt := c.has(rowsOption | firstIDOption)
	if c.device == core.CPU {
		isWorthIt = scores.Shape[0] >= manyIDs
	}
	if !isWorthIt || seqIDs == nil || c.has(segmentOptions) || c.has(byOption) {
		return nil, operand{}
	}
	checker, _ := c.queue.(core.IDChecker)
	// Within these limits no id can wrap round to a row of the result.
	const safe = 1 << 62
	ids, first := c.idsFor(seqIDs, scores.Shape[0]), c.firstID
	cannotWrap := first.bits < safe || first.negative && ids.DType.IsSigned()
	if !cannotWrap || ids.device != c.device || scores.Size() == 0 || c.device == core.CPU && !c.fitsEnds(ids) || c.rows == 0 {
		return nil, operand{}
	}
	return checker, ids
}

// fitsEnds is fitOutput for the first and last of ids that may turn out to be unsorted. If that would fail, or make a result
// much longer than the input, it does nothing and reports false.
func (c *call) fitsEnds(ids operand) bool {
	first, last := c.pairAt(ids, 0, (ids.Shape[0]-1)*ids.Strides[0])
	base, rows := first, 2*ids.Shape[0]
	if c.has(firstIDOption) {
		base = c.firstID
	}
	if c.has(rowsOption) {
		rows = c.rows
	}
	if first.less(base) || last.less(first) || last.bits-base.bits >= uint64(rows) {
		return false
	}
	c.fitOutput(first, last)
	return true
}

// singleRows makes a segment of each of so many input rows.
func (c *call) singleRows(inputRows int) core.Segments {
	if c.has(rowsOption) && c.rows != inputRows || c.firstID.bits != 0 {
		c.failf(ErrValue, "with no seq_ids each of the %d rows is a segment, so rows and first_id cannot be chosen", inputRows)
	}
	return core.Segments{Kind: core.SingleRows, Count: inputRows}
}

// segments checks the ids of so many input rows, or takes what [By] gives in their place.
func (c *call) segments(seqIDs *Tensor, inputRows int) core.Segments {
	if c.has(byOption) {
		return c.givenSegments(seqIDs, inputRows)
	}
	ids := c.idsFor(seqIDs, inputRows)
	if inputRows > 0 && !c.has(segmentOptions) {
		c.adviseUnchecked()
		if ids.device != c.device { // so that the GPU gets the ids that were checked, whoever writes them meanwhile
			ids = c.copied(ids, ids.DType, ids.device)
		}
		c.fitOutput(c.sorted("seq_ids", ids))
	}
	return c.segmentsOf(ids)
}

// idsFor checks all that can be checked without reading the ids.
func (c *call) idsFor(seqIDs *Tensor, inputRows int) operand {
	ids := c.idColumn("seq_ids", c.integers("seq_ids", seqIDs))
	if ids.Shape[0] != inputRows {
		c.failf(ErrSize, "seq_ids has %d ids, and must have one for each of the %d rows", ids.Shape[0], inputRows)
	}
	if c.rows < 0 {
		c.failf(ErrSize, "rows is %d, and cannot be negative", c.rows)
	}
	return ids
}

func (c *call) segmentsOf(ids operand) core.Segments {
	return core.Segments{Kind: core.SortedIDs, Count: c.rows, IDs: c.local(ids).Column(), FirstID: int64(c.firstID.bits)}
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
