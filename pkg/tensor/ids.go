package tensor

import "gotensor/internal/core"

// CreateSeqIDs makes a (rows, 3) table of integers whose row i is (start + i, 0, featureLength - 1): an id
// for each input row, and the first and last feature that the row covers. Reductions such as [ReduceMax] take the
// table as their seqIDs. It takes [OnDevice].
func CreateSeqIDs[I Integer](rows, featureLength int, dtype DType, start I, options ...Option) (*Tensor, error) {
	return one(run("create_seq_ids", options, outOption|deviceOption, func(c *call) {
		c.requireKnown(core.DType(dtype))
		if !dtype.IsInteger() {
			c.failf(ErrType, "dtype is %s, and an integer dtype is needed", dtype)
		}
		if rows < 0 || featureLength < 0 {
			c.failf(ErrSize, "rows is %d and fea_len is %d, and neither can be negative", rows, featureLength)
		}
		if rows > 0 {
			c.requireFits("the first id", integerOf(start), integer{}, core.DType(dtype))
			c.requireFits("the last id", integerOf(start), integerOf(rows-1), core.DType(dtype))
			c.requireFits("fea_len - 1", integerOf(featureLength), integerOf(-1), core.DType(dtype))
		}
		if dst := c.create([]int{rows, 3}, core.DType(dtype)); rows > 0 {
			c.check(c.queue.SeqIDs(core.SeqIDsPlan{
				Dst: dst.Addr, DType: core.DType(dtype), Rows: rows, Start: uint64(start), Last: uint64(featureLength - 1),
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
