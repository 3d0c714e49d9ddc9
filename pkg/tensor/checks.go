package tensor

import (
	"math/big"

	"gotensor/internal/core"
)

// The checks that several operations share, so that each refusal has one wording.

func (c *call) requireKnown(dtype core.DType) {
	if !dtype.Valid() {
		c.failf(ErrType, "%s is not an element type", dtype)
	}
}

func (c *call) requireNumeric(name string, dtype core.DType) {
	if dtype == core.String {
		c.failf(ErrType, "%s is string, and a numeric dtype is needed", name)
	}
}

func (c *call) requireHostForStrings(dtype core.DType, device core.Device) {
	if dtype == core.String && device != core.CPU {
		c.failf(ErrType, "string tensors stay on the CPU, and cannot be put on %s", device)
	}
}

func (c *call) requireFloat(name string, dtype core.DType) {
	if !dtype.IsFloat() {
		c.failf(ErrType, "%s is %s, and float16, bfloat16, float32 or float64 is needed", name, dtype)
	}
}

func (c *call) requireRank(name string, shape []int, rank int) {
	if len(shape) != rank {
		c.failf(ErrSize, "%s has shape %s, and must be %d-D", name, core.FormatShape(shape), rank)
	}
}

func (c *call) requireAxis(name string, shape []int) {
	if len(shape) == 0 {
		c.failf(ErrSize, "%s is 0-D, and must have at least one axis", name)
	}
}

// requireFits checks value + offset against an integer dtype.
func (c *call) requireFits(what string, value, offset integer, dtype core.DType) {
	lowest, highest := core.IntegerRange(dtype)
	if sum, ok := value.plus(offset); !ok || sum.less(integerOf(lowest)) || integerOf(highest).less(sum) {
		c.failf(ErrOverflow, "%s would be %s, and %s holds %d to %d",
			what, new(big.Int).Add(value.big(), offset.big()), dtype, lowest, highest)
	}
}

// integers takes an input of any integer dtype. An empty one may have any dtype, as an empty list does.
func (c *call) integers(name string, t *Tensor) operand {
	x := c.addInput(name, t)
	if x.DType.IsInteger() {
		return *x
	}
	if x.Size() > 0 {
		c.failf(ErrType, "%s is %s, and an integer dtype is needed", name, x.DType)
	}
	empty := *x
	empty.DType = core.Int64
	return empty
}

// mask takes an input of shape (n,) or (n, 1) that holds bools, or the integers 0 and 1. Other integers are
// refused, since they are more likely indices, unless finding them would make a call with [Rows] wait.
func (c *call) mask(t *Tensor) core.Mask {
	mask := c.input("mask", t)
	if mask.DType != core.Bool && !mask.DType.IsInteger() && mask.Size() > 0 {
		c.failf(ErrType, `mask is %s, and must be bool; threshold or astype("bool") makes one`, mask.DType)
	}
	if len(mask.Shape) != 1 && (len(mask.Shape) != 2 || mask.Shape[1] != 1) {
		c.failf(ErrSize, "mask has shape %s, and must be (n,) or (n, 1)", core.FormatShape(mask.Shape))
	}
	if mask.DType != core.Bool && mask.Size() > 0 && (mask.device == core.CPU || !c.has(rowsOption)) {
		if lowest, highest, _ := c.survey(mask); lowest.negative || highest.bits > 1 {
			c.failf(ErrType, `mask is %s with values from %s to %s, and must be bool or hold only 0 and 1; `+
				`astype("bool") makes any other value true, and take_rows takes indices`, mask.DType, lowest, highest)
		}
	}
	return core.Mask{Addr: c.packed(mask, core.Bool).Addr, Len: mask.Shape[0]}
}

// idColumn narrows ids to 1-D: they are that already, or a table whose column 0 holds them.
func (c *call) idColumn(name string, ids operand) operand {
	if len(ids.Shape) != 1 && (len(ids.Shape) != 2 || ids.Shape[1] == 0) {
		c.failf(ErrSize, "%s has shape %s, and must be 1-D or a table with the ids in column 0",
			name, core.FormatShape(ids.Shape))
	}
	ids.Layout = core.Layout{Shape: ids.Shape[:1], Strides: ids.Strides[:1]}
	return ids
}

// survey finds the extremes of a 1-D operand of integers that is not empty, on the device where it lies.
func (c *call) survey(x operand) (lowest, highest integer, decrease int) {
	found, err := c.queueOn(x.device).Survey(x.Column())
	c.check(err)
	return integerIn(x.DType, found.Min), integerIn(x.DType, found.Max), found.Decrease
}

// sorted is survey for values that must never decrease.
func (c *call) sorted(name string, x operand) (first, last integer) {
	first, last, decrease := c.survey(x)
	if decrease >= 0 {
		before, after := c.pairAt(x, decrease-1, x.Strides[0])
		c.failf(ErrValue, "%s must never decrease, but row %d holds %s after %s", name, decrease, after, before)
	}
	return first, last
}

// pairAt reads, for an error message, the integer that starts a row and the one a stride after it.
func (c *call) pairAt(x operand, row, stride int) (first, second integer) {
	x.Addr = x.Addr.Add(row * x.Strides[0] * x.DType.Size())
	x.Layout = core.Layout{Shape: []int{2}, Strides: []int{stride}}
	pair := core.SliceAt[int64](c.copied(x, core.Int64, core.CPU).Addr, 2)
	return integerIn(x.DType, pair[0]), integerIn(x.DType, pair[1])
}
