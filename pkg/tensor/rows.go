package tensor

import (
	"errors"
	"slices"

	"gotensor/internal/core"
)

// RowRanges gives each maximal run of true values in mask, which is (n,) or (n, 1), as an int64 row
// [start, stop). A mask holds bools, or the integers 0 and 1.
func RowRanges(mask *Tensor, options ...Option) (*Tensor, error) {
	return one(run("row_ranges", options, outOption, func(c *call) {
		c.withoutWaiting = "select the rows with filter_rows and its size="
		flags := c.mask(mask)
		c.check(c.queue.RowRanges(c.rowsResult([]int{2}, core.Int64), flags))
	}))
}

// CopyRows joins the rows of x in each [start, stop) of ranges, which is (n, 2), in the order given.
// Ranges may repeat, overlap or be empty.
func CopyRows(x, ranges *Tensor, options ...Option) (*Tensor, error) {
	return one(run("copy_rows", options, outOption, func(c *call) {
		c.withoutWaiting = "select the rows with filter_rows and its size=, or take_rows and its fill="
		rows := c.rowsOf(x)
		bounds := c.integers("ranges", ranges)
		none := slices.Equal(bounds.Shape, []int{0}) || slices.Equal(bounds.Shape, []int{0, 2})
		if none {
			c.result(withRows(0, rows.Shape[1:]), rows.DType)
			return
		}
		if len(bounds.Shape) != 2 || bounds.Shape[1] != 2 {
			c.failf(ErrSize, "ranges has shape %s, and must be (n, 2)", core.FormatShape(bounds.Shape))
		}
		err := c.queue.CopyRows(core.CopyRowsPlan{
			Result: c.rowsResult(rows.Shape[1:], rows.DType), X: rows.RowSource(),
			Ranges: c.packed(bounds, core.Int64).Addr, Count: bounds.Shape[0],
		})
		if bad, ok := errors.AsType[core.BadRange](err); ok {
			start, stop := c.pairAt(bounds, int(bad), bounds.Strides[1])
			c.failf(ErrIndex, "range %d is [%s, %s), and needs 0 <= start <= stop <= %d", int(bad), start, stop, rows.Shape[0])
		}
		c.check(err)
	}))
}

// FilterRows gives the rows of x whose entry in mask, which is (n,) or (n, 1), is true. A mask holds bools, or the
// integers 0 and 1.
//
// With [Rows] it gives exactly that many rows, and does not wait for the GPU: the first that are kept, then rows of
// [Fill], which defaults to 0. An integer mask on a GPU is then not checked, and any value but 0 is true.
func FilterRows(x, mask *Tensor, options ...Option) (*Tensor, error) {
	return one(run("filter_rows", options, outOption|rowsOption|fillOption, func(c *call) {
		c.withoutWaiting = "pass size="
		rows := c.rowsOf(x)
		flags := c.mask(mask)
		if flags.Len != rows.Shape[0] {
			c.failf(ErrSize, "mask has %d entries, and must have one for each of the %d rows", flags.Len, rows.Shape[0])
		}
		if !c.has(rowsOption) {
			c.check(c.queue.FilterRows(c.rowsResult(rows.Shape[1:], rows.DType), rows.RowSource(), flags))
			return
		}
		if c.rows < 0 {
			c.failf(ErrSize, "size is %d, and cannot be negative", c.rows)
		}
		fill := c.fillValue(rows.DType)
		if dst := c.result(withRows(c.rows, rows.Shape[1:]), rows.DType); dst.Size() > 0 {
			c.check(c.queue.FirstRows(core.FirstRowsPlan{Dst: dst.Addr, Count: c.rows, X: rows.RowSource(), Mask: flags, Fill: fill}))
		}
	}))
}

// TakeRows gives the rows of x at the indices, which may have any shape. Negative ones count from the end.
//
// With [Fill], an index that is negative or too large gives a row of that value, as suits the -1 of
// [ReduceArgmax], and the call does not wait for the GPU.
func TakeRows(x, indices *Tensor, options ...Option) (*Tensor, error) {
	return one(run("take_rows", options, outOption|fillOption, func(c *call) {
		c.withoutWaiting = "pass fill="
		rows, picks := c.rowsOf(x), c.integers("indices", indices)
		shape := append(append(c.dims[:0], picks.Shape...), rows.Shape[1:]...)
		c.takeRows(&rows, &picks, func() core.Addr { return c.resultOn(shape, rows.DType, c.device).Addr })
	}))
}

// takeRows asks for its compact destination once the indices have had any check that must come first.
func (c *call) takeRows(rows, picks *operand, destination func() core.Addr) {
	plan := core.TakePlan{X: rows.RowSource()}
	if len(picks.Shape) != 1 && picks.Size() > 0 {
		flat := c.flattened(*picks)
		picks = &flat
	}
	// The CPU checks the indices as it goes, which is too late only for out.
	if c.has(fillOption) {
		plan.Fill = c.fillValue(rows.DType)
	} else if picks.Size() > 0 && (c.device != core.CPU || c.has(outOption) || rows.Size() == 0) {
		c.requireIndices(*picks, rows.Shape[0])
	}
	if plan.Dst = destination(); picks.Size() == 0 || plan.X.Width() == 0 {
		return
	}
	if plan.Indices = picks.Column(); picks.device != c.device {
		plan.Indices = c.local(*picks).Column()
	}
	err := c.queue.TakeRows(plan)
	if err == nil {
		return
	}
	if bad, ok := errors.AsType[core.BadIndex](err); ok {
		c.requireIndices(*picks, rows.Shape[0]) // which names the same index on every device and every run
		c.requireIndex(integerIn(picks.DType, int64(bad)), rows.Shape[0])
	}
	c.check(err)
}

func (c *call) flattened(x operand) operand {
	if len(x.Shape) != 1 {
		flat := c.matrix(x, 0)
		x.Addr, x.Layout = flat.Addr, core.Layout{Shape: []int{flat.Cols}, Strides: []int{flat.ColStride}}
	}
	return x
}

func (c *call) requireIndices(indices operand, rows int) {
	lowest, highest, _ := c.survey(indices)
	c.requireIndex(lowest, rows)
	c.requireIndex(highest, rows)
}

func (c *call) requireIndex(index integer, rows int) {
	if index.less(integerOf(-rows)) || !index.less(integerOf(rows)) {
		c.failf(ErrIndex, "indices holds %s, which is out of bounds for %d rows", index, rows)
	}
}

func (c *call) rowsOf(x *Tensor) operand {
	rows := c.addInput("x", x)
	c.requireAxis("x", rows.Shape)
	return *rows
}
