package tensor

import (
	"math"

	"gotensor/internal/core"
)

// Segments names groups of rows. They are checked when they are made, so an operation that takes them with [By] neither
// checks nor waits. Its tensors are int64, except Keys, and on one device. Writing to them makes the results of those
// operations unspecified, though no memory outside the operands is touched.
type Segments struct {
	// Offsets has an entry more than there are segments. Segment i is the rows Order[Offsets[i]:Offsets[i+1]].
	Offsets *Tensor
	// Order lists the rows, segment by segment, and those that are left out last. It is empty if they lie in that order.
	Order *Tensor
	// Keys has the key of each segment if [SegmentsByKey] made them, and is nil otherwise.
	Keys *Tensor
	// Rows is the number of rows in a tensor that they divide.
	Rows int
}

// Len is the number of segments.
func (s Segments) Len() int { return s.Offsets.Size() - 1 }

// Release releases the tensors.
func (s Segments) Release() {
	s.Offsets.Release()
	s.Order.Release()
	s.Keys.Release()
}

// By gives the segments to [ReduceMax] and the other segment reductions, [Detect], [SegmentSoftmax] or [SegmentTopK],
// in place of seqIDs, which must then be nil. They must be on the data's device.
func By(segments Segments) Option { return Option{kind: byOption, value: segments} }

// makeSegments runs a body that makes the order, the offsets and perhaps the keys, in turn, and gives the rows.
func makeSegments(options []Option, accepted optionSet, body func(c *call) (rows int)) (Segments, error) {
	var rows int
	made, err := run("segments", options, accepted, func(c *call) { rows = body(c) })
	if err != nil {
		return Segments{}, err
	}
	return Segments{Order: made[0], Offsets: made[1], Keys: made[2], Rows: rows}, nil
}

// SegmentsByID puts each row in the segment that its id names. The ids are 1-D, or a table with them in column 0, and
// may come in any order. A negative one leaves its row out. The number of segments is [Rows], and an id that is not
// below it gives [ErrIndex]; the default is the highest id plus one.
func SegmentsByID(ids *Tensor, options ...Option) (Segments, error) {
	return makeSegments(options, rowsOption, func(c *call) int {
		column := c.idColumn("ids", c.integers("ids", ids))
		if c.rows < 0 {
			c.failf(ErrSize, "count is %d, and cannot be negative", c.rows)
		}
		lowest, highest, isSorted := c.surveyOrNothing(column)
		switch {
		case highest.negative:
		case c.has(rowsOption) && highest.bits >= uint64(c.rows):
			c.failf(ErrIndex, "ids holds id %s, which is not below count, %d", highest, c.rows)
		case !c.has(rowsOption):
			c.rows = int(min(highest.bits, math.MaxInt-1)) + 1
		}
		plan := core.GroupPlan{Keys: column.Column(), Last: uint64(c.rows), Order: c.order(column.Size(), isSorted && !lowest.negative)}
		c.group(plan, c.result([]int{saturatedSum(c.rows, 1)}, core.Int64))
		return column.Size()
	})
}

// SegmentsByKey makes a segment of the rows of each distinct integer key, from the lowest key up, so sparse keys cost
// nothing. The keys are 1-D, or a table with them in column 0, and may come in any order.
func SegmentsByKey(keys *Tensor, options ...Option) (Segments, error) {
	return makeSegments(options, 0, func(c *call) int {
		column := c.idColumn("keys", c.integers("keys", keys))
		lowest, highest, isSorted := c.surveyOrNothing(column)
		plan := core.GroupPlan{
			Keys: column.Column(), Lowest: lowest.bits, Last: highest.bits - lowest.bits, Order: c.order(column.Size(), isSorted),
		}
		offsets := c.groupDistinct(plan, c.result)
		firsts := offsets.part(0, 0, offsets.Size()-1)
		if plan.Order != 0 {
			positions := firsts
			firsts = c.temporary(positions.Shape, core.Int64, c.device)
			c.pickFrom(firsts, *operandIn(&c.results[0].array), positions)
		}
		c.pickFrom(c.result(firsts.Shape, column.DType), column, firsts)
		return column.Size()
	})
}

// SegmentsByOffsets makes segment i the rows from offsets[i] up to offsets[i+1]. The offsets never decrease. Rows before
// the first are left out, and the last is the number of rows.
func SegmentsByOffsets(offsets *Tensor, options ...Option) (Segments, error) {
	return makeSegments(options, 0, func(c *call) int {
		given := c.integers("offsets", offsets)
		c.requireRank("offsets", given.Shape, 1)
		if given.Size() == 0 {
			c.failf(ErrSize, "offsets is empty, and must have one entry more than there are segments")
		}
		c.order(0, true)
		own := c.result(given.Shape, core.Int64)
		c.write(own, given)
		if given.DType == core.Uint64 {
			own.DType = core.Uint64
		}
		first, last := c.sorted("offsets", own)
		if first.negative {
			c.failf(ErrIndex, "offsets start at %s, and cannot be negative", first)
		}
		c.requireFits("the last offset", last, integer{}, core.Int64)
		return int(last.bits)
	})
}

// SegmentsByLength makes each segment of the next lengths[i] rows.
func SegmentsByLength(lengths *Tensor, options ...Option) (Segments, error) {
	return makeSegments(options, 0, func(c *call) int {
		given := c.integers("lengths", lengths)
		c.requireRank("lengths", given.Shape, 1)
		c.order(0, true)
		offsets := c.result([]int{saturatedSum(given.Size(), 1)}, core.Int64)
		c.assign(offsets.part(0, 0, 1), hostValues(c, 0))
		if given.Size() == 0 {
			return 0
		}
		sums := offsets.part(0, 1, given.Size())
		sums.DType = core.ReduceSum.ResultType(given.DType)
		c.check(c.queue.CumulativeSum(core.PlanLines(sums.View, given.View, 0)))
		_, total, decrease := c.survey(offsets)
		if decrease >= 0 {
			if length, _ := c.pairAt(given, decrease-1, 0); length.negative {
				c.failf(ErrValue, "lengths holds %s for segment %d, and a length cannot be negative", length, decrease-1)
			}
			c.failf(ErrOverflow, "the lengths add up to 2^63 rows or more")
		}
		return int(total.bits)
	})
}

// surveyOrNothing is survey for an operand that may be empty, whose highest value is then -1.
func (c *call) surveyOrNothing(x operand) (lowest, highest integer, isSorted bool) {
	if x.Size() == 0 {
		return integer{}, integerOf(-1), true
	}
	lowest, highest, decrease := c.survey(x)
	return lowest, highest, decrease < 0
}

// order makes the result that lists so many rows, and gives 0 if that is empty because they are in order.
func (c *call) order(rows int, isInOrder bool) core.Addr {
	if isInOrder {
		c.result([]int{0}, core.Int64)
		return 0
	}
	return c.result([]int{rows}, core.Int64).Addr
}

// group runs a plan that may have no keys.
func (c *call) group(plan core.GroupPlan, offsets operand) {
	if plan.Offsets = offsets.Addr; plan.Keys.Len == 0 {
		c.assign(offsets, hostValues(c, 0))
		return
	}
	c.check(c.queue.Group(plan))
}

// groupDistinct is group for the keys that occur, and gives their offsets.
func (c *call) groupDistinct(plan core.GroupPlan, allocate func(shape []int, dtype core.DType) operand) (offsets operand) {
	if plan.Keys.Len == 0 {
		offsets = allocate([]int{1}, core.Int64)
		c.group(plan, offsets)
		return offsets
	}
	plan.Distinct = func(count int) (core.Addr, error) {
		err := catch(func() { offsets = allocate([]int{count}, core.Int64) })
		return offsets.Addr, err
	}
	c.check(c.queue.Group(plan))
	return offsets
}

// pickFrom writes x[indices], for indices that are known to be in bounds.
func (c *call) pickFrom(dst, x, indices operand) {
	if dst.Size() > 0 {
		c.check(c.queue.TakeRows(core.TakePlan{Dst: dst.Addr, X: x.RowSource(), Indices: indices.Column()}))
	}
}

// givenSegments takes those of [By] for so many input rows.
func (c *call) givenSegments(seqIDs *Tensor, inputRows int) core.Segments {
	switch {
	case seqIDs != nil || c.given&segmentOptions != 0:
		c.failf(ErrValue, "the segments say where each row goes, so seq_ids, rows, first_id and check cannot be given too")
	case c.by.Rows != inputRows:
		c.failf(ErrSize, "the segments are of %d rows, and the data has %d", c.by.Rows, inputRows)
	}
	offsets, order := c.partOfSegments("offsets", c.by.Offsets), c.partOfSegments("order", c.by.Order)
	if offsets.Size() == 0 || order.Size() != 0 && order.Size() != inputRows {
		c.failf(ErrSize, "the segments are damaged: they have %d offsets, and an order of %d for %d rows",
			offsets.Size(), order.Size(), inputRows)
	}
	segments := core.Segments{Kind: core.ByOffsets, Count: offsets.Size() - 1, Offsets: offsets.Addr}
	if order.Size() > 0 {
		segments.Order = order.Addr
	}
	return segments
}

func (c *call) partOfSegments(name string, t *Tensor) operand {
	name = "the segments' " + name
	if device := c.deviceOf(name, t); device != c.device {
		c.failf(ErrValue, "the segments are on %s but the data is on %s; make them from an array that is there too", device, c.device)
	}
	part := c.integers(name, t)
	c.requireRank(name, part.Shape, 1)
	return c.packed(part, core.Int64)
}
