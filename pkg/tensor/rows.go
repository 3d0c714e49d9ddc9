package tensor

import (
	"errors"
	"math"
	"slices"

	"gotensor/internal/core"
)

// RowRanges gives each maximal run of true values in mask, which is (n,) or (n, 1), as an int64 row
// [start, stop).
func RowRanges(mask *Tensor, options ...Option) (*Tensor, error) {
	return one(run("row_ranges", options, outOption, func(c *call) {
		flags := c.mask(mask)
		c.check(c.queue.RowRanges(c.rowsResult([]int{2}, Int64), flags))
	}))
}

// CopyRows joins the rows of x in each [start, stop) of ranges, which is (n, 2), in the order given.
// Ranges may repeat, overlap or be empty.
func CopyRows(x, ranges *Tensor, options ...Option) (*Tensor, error) {
	return one(run("copy_rows", options, outOption, func(c *call) {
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
			Result: c.rowsResult(rows.Shape[1:], rows.DType), X: c.matrix(rows, 1),
			Ranges: c.packed(bounds, Int64).Addr, Count: bounds.Shape[0],
		})
		if bad, ok := errors.AsType[core.BadRange](err); ok {
			start, stop := c.pairAt(bounds, int(bad), bounds.Strides[1])
			c.failf(ErrIndex, "range %d is [%s, %s), and needs 0 <= start <= stop <= %d", int(bad), start, stop, rows.Shape[0])
		}
		c.check(err)
	}))
}

// FilterRows gives the rows of x whose entry in mask, which is (n,) or (n, 1), is true.
func FilterRows(x, mask *Tensor, options ...Option) (*Tensor, error) {
	return one(run("filter_rows", options, outOption, func(c *call) {
		rows := c.rowsOf(x)
		flags := c.mask(mask)
		if flags.Len != rows.Shape[0] {
			c.failf(ErrSize, "mask has %d entries, and must have one for each of the %d rows", flags.Len, rows.Shape[0])
		}
		c.check(c.queue.FilterRows(c.rowsResult(rows.Shape[1:], rows.DType), c.matrix(rows, 1), flags))
	}))
}

// TakeRows gives the rows of x at the indices, which may have any shape. Negative ones count from the end.
func TakeRows(x, indices *Tensor, options ...Option) (*Tensor, error) {
	return one(run("take_rows", options, outOption, func(c *call) {
		rows := c.rowsOf(x)
		picks := c.integers("indices", indices)
		shape := append(append(make([]int, 0, 4), picks.Shape...), rows.Shape[1:]...)
		if picks.Size() > 0 {
			picks = c.flattened(picks)
			c.requireIndices(picks, rows.Shape[0])
		}
		if dst := c.result(shape, rows.DType); dst.Size() > 0 {
			c.check(c.queue.TakeRows(dst.Addr, c.matrix(rows, 1), c.local(picks).Column()))
		}
	}))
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
	for _, index := range []integer{lowest, highest} {
		if index.less(integerOf(-rows)) || !index.less(integerOf(rows)) {
			c.failf(ErrIndex, "indices holds %s, which is out of bounds for %d rows", index, rows)
		}
	}
}

// Concat joins tensors of one dtype, device and row shape along axis 0.
func Concat(tensors []*Tensor, options ...Option) (*Tensor, error) {
	return one(run("concat", options, outOption, func(c *call) {
		if len(tensors) == 0 {
			c.failf(ErrValue, "tensors is empty, and at least one is needed")
		}
		total := 0
		for position, t := range tensors {
			part := c.input("a tensor", t)
			c.requireJoinable(position, c.inputs[position], c.inputs[0])
			if part.Shape[0] > math.MaxInt-total {
				c.failf(ErrMemory, "the result would have more than 2^63 rows")
			}
			total += part.Shape[0]
		}
		dst := c.result(withRows(total, c.inputs[0].Shape[1:]), c.inputs[0].DType)
		for _, part := range c.inputs {
			dst.Shape = part.Shape
			c.write(dst, operand{part.View, part.Device})
			dst.Addr = dst.Addr.Add(part.Bytes())
		}
	}))
}

func (c *call) requireJoinable(position int, part, first *core.Array) {
	c.requireAxis("a tensor", part.Shape)
	switch {
	case part.DType != first.DType:
		c.failf(ErrType, "tensor %d is %s, and tensor 0 is %s; cast one of them first", position, part.DType, first.DType)
	case part.Device != first.Device:
		c.failf(ErrValue, "tensor %d is on %s, and tensor 0 is on %s; move one of them first",
			position, part.Device, first.Device)
	case !slices.Equal(part.Shape[1:], first.Shape[1:]):
		c.failf(ErrSize, "tensor %d has shape %s, and tensor 0 has shape %s; only axis 0 may differ",
			position, core.FormatShape(part.Shape), core.FormatShape(first.Shape))
	}
}

func (c *call) rowsOf(x *Tensor) operand {
	rows := c.input("x", x)
	c.requireAxis("x", rows.Shape)
	return rows
}
