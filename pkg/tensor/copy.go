package tensor

import "gotensor/internal/core"

// Copy gives a compact copy of the viewed elements. It takes [Out].
func (t *Tensor) Copy(options ...Option) (*Tensor, error) {
	return one(run("copy", options, outOption, func(c *call) {
		x := c.addInput("the tensor", t)
		c.writeBeside(c.resultOn(x.Shape, x.DType, x.device), x)
	}))
}

// AsType gives a compact copy in another dtype. Float to integer truncates, saturates and maps NaN to 0.
// Integer to integer wraps. To bool is != 0. To a float rounds once, to nearest even. It takes [Out].
func (t *Tensor) AsType(dtype DType, options ...Option) (*Tensor, error) {
	return one(run("astype", options, outOption, func(c *call) {
		x := c.addInput("the tensor", t)
		c.requireKnown(core.DType(dtype))
		c.requireCastable(x.DType, core.DType(dtype))
		c.writeBeside(c.resultOn(x.Shape, core.DType(dtype), x.device), x)
	}))
}

// Transpose gives the compact transpose of a 2-D tensor.
func Transpose(x *Tensor, options ...Option) (*Tensor, error) {
	return one(run("transpose", options, outOption, func(c *call) {
		table := c.addInput("x", x)
		c.requireRank("x", table.Shape, 2)
		c.dims = [4]int{table.Shape[1], table.Shape[0], table.Strides[1], table.Strides[0]}
		turned := operand{device: table.device}
		turned.Addr, turned.DType, turned.Shape, turned.Strides = table.Addr, table.DType, c.dims[:2:2], c.dims[2:]
		c.writeBeside(c.resultOn(turned.Shape, turned.DType, turned.device), &turned)
	}))
}

// To gives a compact copy on another device, or a view of t if it is there already. Either is to be released.
// With [Out] it always copies.
func (t *Tensor) To(device Device, options ...Option) (*Tensor, error) {
	if t.alive() && t.Device() == device && !hasOut(options) {
		view, err := t.Index()
		return ownedAsAsked(view, options), err
	}
	return one(run("to", options, outOption, func(c *call) {
		c.deviceOf("the tensor", t)
		c.requireHostForStrings(t.array.DType, core.Device(device))
		x := c.source("the tensor", t, core.Device(device))
		c.write(*c.resultOn(x.Shape, x.DType, core.Device(device)), x)
	}))
}

// Assign writes value into t, broadcasting it and casting it as [Tensor.AsType] does. It may lie on any
// device, and overlap t.
func (t *Tensor) Assign(value *Tensor, options ...Option) error {
	_, err := run("assign", options, 0, func(c *call) {
		src := c.source("the value", value, c.deviceOf("the tensor", t))
		c.assign(c.destination("the tensor", t), src)
	})
	return err
}

// source opens the call for a copy from t to the target device, on whichever of the two is a GPU.
func (c *call) source(name string, t *Tensor, target core.Device) operand {
	from := c.deviceOf(name, t)
	if from == target || from == core.CPU || target == core.CPU {
		c.open(max(from, target))
		return c.hold(name, t, core.Read)
	}
	// The call's queue cannot run a kernel on the other GPU.
	if !t.IsCompact() {
		var err error
		t, err = t.Copy()
		c.check(err)
		defer t.Release()
	}
	c.open(target)
	return c.hold(name, t, core.Read)
}

func (c *call) requireCastable(from, to core.DType) {
	if (from == core.String) != (to == core.String) {
		c.failf(ErrType, "%s cannot be cast to %s", from, to)
	}
}
