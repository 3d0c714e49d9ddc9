package tensor

import "gotensor/internal/core"

// The steps that bring an operand into the form that a kernel takes.

// temporary gives compact, uninitialised memory for the rest of the call.
func (c *call) temporary(shape []int, dtype core.DType, device core.Device) operand {
	count, err := core.CheckedCount(shape, dtype)
	c.check(err)
	storage, err := c.pooled(count, dtype, device)
	c.check(err)
	return c.operandOn(storage, shape, dtype)
}

// operandOn takes over a count on a storage, and lays a checked shape out in it.
func (c *call) operandOn(storage *core.Storage, shape []int, dtype core.DType) (x operand) {
	c.held = append(c.held, storage)
	x.Addr, x.DType, x.device = storage.Addr, dtype, storage.Device
	x.Shape, x.Strides = core.RowMajorAxes(shape, c.heldDims[c.usedDims:])
	c.usedDims = min(c.usedDims+2*len(shape), len(c.heldDims))
	return x
}

// copied gives a temporary that holds x's values.
func (c *call) copied(x operand, dtype core.DType, device core.Device) operand {
	dst := c.temporary(x.Shape, dtype, device)
	c.write(dst, x)
	return dst
}

// compact gives x with no gaps, on the device where it is.
func (c *call) compact(x operand) operand {
	if x.IsCompact() {
		return x
	}
	return c.copied(x, x.DType, x.device)
}

// local gives x on the call's device.
func (c *call) local(x operand) operand {
	if x.device == c.device {
		return x
	}
	return c.copied(x, x.DType, c.device)
}

// packed gives x compact, in the given dtype, on the call's device.
func (c *call) packed(x operand, dtype core.DType) operand {
	if x.device == c.device && x.DType == dtype && x.IsCompact() {
		return x
	}
	return c.copied(x, dtype, c.device)
}

// matrix folds the axes before split into rows and the rest into columns, by a copy if strides cannot.
func (c *call) matrix(x operand, split int) core.Matrix {
	m, ok := x.Matrix(split)
	if !ok {
		m, _ = c.compact(x).Matrix(split)
	}
	return m
}

// elements is matrix for work that is the same on every element, so that any fold will do.
func (c *call) elements(x *operand) core.Matrix {
	for split := range x.Shape {
		if m, ok := x.Matrix(split); ok {
			return m
		}
	}
	return c.matrix(*x, 0)
}

// write copies or casts src to dst, which has its shape. They do not overlap, and may lie on different devices.
func (c *call) write(dst, src operand) {
	switch {
	case dst.device == src.device:
		c.writeBeside(&dst, &src)
	case dst.Size() == 0:
	case dst.DType == src.DType && dst.IsCompact():
		c.transfer(dst.location(), c.compact(src).location(), dst.Bytes())
	default:
		c.write(dst, c.copied(src, src.DType, dst.device))
	}
}

// writeBeside is write within one device.
func (c *call) writeBeside(dst, src *operand) {
	switch count := dst.Size(); {
	case count == 0:
	case dst.device == core.CPU && dst.DType == src.DType && dst.DType != core.String && src.IsCompact() && dst.IsCompact():
		// Planning would take longer than a small copy.
		c.check(hostQueue.Transfer(core.Location{Addr: dst.Addr}, core.Location{Addr: src.Addr}, count*dst.DType.Size()))
	default:
		c.check(c.queueOn(dst.device).Copy(core.PlanCopy(dst.View, src.View, c.planDims[:])))
	}
}

// transfer moves bytes between two places, of which at least one is on the call's device or both on the host.
func (c *call) transfer(dst, src core.Location, size int) {
	queue := c.queue
	if dst.Device == core.CPU && src.Device == core.CPU {
		queue = hostQueue
	}
	c.check(queue.Transfer(dst, src, size))
}

func (x operand) location() core.Location { return core.Location{Device: x.device, Addr: x.Addr} }

// hostValues gives a 1-D temporary that holds the values.
func hostValues[T Element](c *call, values ...T) operand {
	x := c.temporary([]int{len(values)}, elementType[T](), core.CPU)
	copy(core.SliceAt[T](x.Addr, len(values)), values)
	return x
}
