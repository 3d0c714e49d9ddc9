package tensor

import (
	"math"

	"gotensor/internal/core"
)

// SegmentSoftmax gives the softmax of floats over the rows of each segment, column by column, in the shape of x. Rows
// that are left out get 0. A segment's column that holds a NaN or +inf, or only -inf, becomes all NaN.
// It takes seqIDs or [By] as [ReduceMax] does, with [Rows], [FirstID] and [Unchecked], and also [Out].
func SegmentSoftmax(x, seqIDs *Tensor, options ...Option) (*Tensor, error) {
	return one(run("segment_softmax", options, outOption|segmentOptions|byOption, func(c *call) {
		logits := c.input("x", x)
		c.requireFloat("x", logits.DType)
		c.requireAxis("x", logits.Shape)
		segments := c.segments(seqIDs, logits.Shape[0])
		dst := c.result(logits.Shape, logits.DType)
		if dst.Size() == 0 {
			return
		}
		// Empty segments give nothing here, so wide gaps between ids that have been checked need no offsets.
		segments = c.withOffsets(segments, segments.Count > logits.Shape[0] && !c.has(segmentOptions))
		c.assign(dst, hostValues(c, 0))
		if segments.Count > 0 {
			c.check(c.queue.SegmentSoftmax(dst.Addr, c.matrix(logits, 1), segments))
		}
	}))
}

// SegmentTopK gives the k largest values of each segment of a 1-D x, ordered as by [TopK], and their int64 rows. Both
// are (segments, k). A segment of fewer than k rows is padded with the type's lowest value and -1.
// It takes seqIDs or [By] as [ReduceMax] does, with [Rows], [FirstID] and [Unchecked].
func SegmentTopK(x, seqIDs *Tensor, k int, options ...Option) (values, rows *Tensor, err error) {
	made, err := run("segment_topk", options, segmentOptions|byOption, func(c *call) {
		scores := c.input("x", x)
		c.requireNumeric("x", scores.DType)
		c.requireRank("x", scores.Shape, 1)
		if k < 0 {
			c.failf(ErrSize, "k is %d, and cannot be negative", k)
		}
		segments := c.segments(seqIDs, scores.Shape[0])
		best, found := c.result([]int{segments.Count, k}, scores.DType), c.result([]int{segments.Count, k}, core.Int64)
		lowest := math.Inf(-1) // which saturates in an integer type
		if scores.DType == core.Bool {
			lowest = 0
		}
		c.assign(best, hostValues(c, lowest))
		c.assign(found, hostValues(c, -1))
		if best.Size() > 0 && scores.Size() > 0 {
			c.check(c.queue.SegmentTopK(core.SegmentTopKPlan{
				Values: best.Addr, Rows: found.Addr, X: scores.Column(), Segments: c.withOffsets(segments, false), K: k,
			}))
		}
	})
	return made[0], made[1], err
}

// withOffsets finds the offsets of segments that are given by sorted ids.
func (c *call) withOffsets(segments core.Segments, dropsEmpty bool) core.Segments {
	if segments.Kind == core.ByOffsets {
		return segments
	}
	plan := core.GroupPlan{Keys: segments.IDs, Lowest: uint64(segments.FirstID), Last: uint64(segments.Count)}
	allocate := func(shape []int, dtype core.DType) operand { return c.temporary(shape, dtype, c.device) }
	var offsets operand
	if dropsEmpty {
		offsets = c.groupDistinct(plan, allocate)
	} else {
		offsets = allocate([]int{saturatedSum(segments.Count, 1)}, core.Int64)
		c.group(plan, offsets)
	}
	return core.Segments{Kind: core.ByOffsets, Count: offsets.Size() - 1, Offsets: offsets.Addr}
}
