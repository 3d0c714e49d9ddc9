package tensor

import (
	"slices"

	"gotensor/internal/core"
)

// CreateSeqIDs makes a (rows, 3) table of integers whose row i is (start + i, 0, featureLength - 1): an id
// for each input row, and the first and last feature that the row covers. Reductions such as [ReduceMax] take the
// table as their seqIDs. It takes [OnDevice].
func CreateSeqIDs[I Integer](rows, featureLength int, dtype DType, start I, options ...Option) (*Tensor, error) {
	return one(run("create_seq_ids", options, outOption|deviceOption, func(c *call) {
		c.requireKnown(dtype)
		if !dtype.IsInteger() {
			c.failf(ErrType, "dtype is %s, and an integer dtype is needed", dtype)
		}
		if rows < 0 || featureLength < 0 {
			c.failf(ErrSize, "rows is %d and fea_len is %d, and neither can be negative", rows, featureLength)
		}
		if rows > 0 {
			c.requireFits("the first id", integerOf(start), integer{}, dtype)
			c.requireFits("the last id", integerOf(start), integerOf(rows-1), dtype)
			c.requireFits("fea_len - 1", integerOf(featureLength), integerOf(-1), dtype)
		}
		if dst := c.create([]int{rows, 3}, dtype); rows > 0 {
			c.check(c.queue.SeqIDs(core.SeqIDsPlan{
				Dst: dst.Addr, DType: dtype, Rows: rows, Start: uint64(start), Last: uint64(featureLength - 1),
			}))
		}
	}))
}

// OffsetSeqIDs adds offset, in place, to column 0 of a table of integers, or to all of a 1-D tensor.
// If any sum does not fit, it changes nothing.
func OffsetSeqIDs[I Integer](ids *Tensor, offset I, options ...Option) error {
	_, err := run("offset_seq_ids", options, 0, func(c *call) {
		c.open(c.deviceOf("ids", ids))
		column := c.idColumn("ids", c.destination("ids", ids))
		if !column.DType.IsInteger() {
			c.failf(ErrType, "ids is %s, and an integer dtype is needed", column.DType)
		}
		if column.Size() == 0 {
			return
		}
		lowest, highest, _ := c.survey(column)
		c.requireFits("the lowest id", lowest, integerOf(offset), column.DType)
		c.requireFits("the highest id", highest, integerOf(offset), column.DType)
		c.check(c.queue.Add(column.Column(), uint64(offset)))
	})
	return err
}

// WindowFormat describes one model input: Prefix, some of a document's tokens, Suffix, then Pad up to Length.
type WindowFormat struct {
	Length         int   // the tokens in a window, with Prefix, Suffix and padding
	Overlap        int   // the document's tokens that a window shares with the one before
	Pad            int   // the token that fills a short window
	Prefix, Suffix []int // the tokens before and after the document's, such as CLS and SEP
}

// Windows cuts each document d, tokens[offsets[d]:offsets[d+1]], into overlapping model inputs. An empty
// document gets one window. ids and mask are (windows, Length), in the tokens' dtype, and mask is 0 on padding and 1
// elsewhere. Each row of the int64 seqIDs is (d, first, last): the window's first and last token within its document,
// or 0 and -1 if that is empty.
func Windows(tokens, offsets *Tensor, format WindowFormat, options ...Option) (ids, mask, seqIDs *Tensor, err error) {
	made, err := run("windows", options, 0, func(c *call) {
		text := c.integers("tokens", tokens)
		c.requireRank("tokens", text.Shape, 1)
		plan := c.planWindows(format, text.DType)
		bounds := c.documentOffsets(offsets, text.Shape[0])
		plan.Tokens, plan.Offsets, plan.Docs = text.Column(), bounds.Addr, bounds.Shape[0]-1
		plan.Result = func(windows int) (ids, mask, seqIDs core.Addr, err error) {
			err = catch(func() {
				shape := []int{windows, format.Length}
				ids, mask = c.result(shape, text.DType).Addr, c.result(shape, text.DType).Addr
				seqIDs = c.result([]int{windows, 3}, Int64).Addr
			})
			return ids, mask, seqIDs, err
		}
		if plan.Docs == 0 {
			_, _, _, err := plan.Result(0)
			c.check(err)
			return
		}
		c.check(c.queue.Windows(plan))
	})
	return made[0], made[1], made[2], err
}

func (c *call) planWindows(format WindowFormat, dtype DType) core.WindowsPlan {
	plan := core.WindowsPlan{
		Length: format.Length, Overlap: format.Overlap, PrefixLen: len(format.Prefix), SuffixLen: len(format.Suffix),
	}
	switch affixes := plan.PrefixLen + plan.SuffixLen; {
	case format.Length <= affixes:
		c.failf(ErrValue, "length is %d, and must exceed the %d tokens of prefix and suffix", format.Length, affixes)
	case format.Overlap < 0:
		c.failf(ErrValue, "overlap is %d, and cannot be negative", format.Overlap)
	case format.Overlap >= plan.Body():
		c.failf(ErrValue, "overlap is %d, which leaves no room to advance: it must be below the %d tokens that fit a window",
			format.Overlap, plan.Body())
	}
	affixes := slices.Concat(format.Prefix, format.Suffix, []int{format.Pad})
	for _, token := range affixes {
		c.requireFits("a token of prefix, suffix or pad", integerOf(token), integer{}, dtype)
	}
	plan.Affixes = c.copied(hostValues(c, affixes...), dtype, CPU).Addr
	return plan
}

func (c *call) documentOffsets(offsets *Tensor, tokens int) operand {
	bounds := c.integers("offsets", offsets)
	c.requireRank("offsets", bounds.Shape, 1)
	if bounds.Size() == 0 {
		c.failf(ErrSize, "offsets is empty, and must have one entry more than there are documents")
	}
	if bounds.device == CPU { // so that another thread cannot rewrite them once they are checked
		bounds = c.copied(bounds, bounds.DType, CPU)
	}
	if first, last := c.sorted("offsets", bounds); first.negative || integerOf(tokens).less(last) {
		c.failf(ErrIndex, "offsets run from %s to %s, and must lie within the %d tokens", first, last, tokens)
	}
	return c.packed(bounds, Int64)
}
