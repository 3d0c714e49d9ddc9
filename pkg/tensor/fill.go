package tensor

import (
	"math"
	"reflect"

	"gotensor/internal/core"
)

// assign writes src to dst, broadcasting and casting it. They may overlap, and lie on different devices.
func (c *call) assign(dst, src operand) {
	c.requireCastable(src.DType, dst.DType)
	if _, ok := src.Broadcast(dst.Shape); !ok {
		c.failf(ErrSize, "the value has shape %s, which does not broadcast to %s",
			core.FormatShape(src.Shape), core.FormatShape(dst.Shape))
	}
	if src.device == core.CPU && dst.device != core.CPU && src.Size() == 1 && dst.Size() > 0 {
		value := c.copied(src, dst.DType, core.CPU)
		value.Layout, _ = value.Broadcast(dst.Shape)
		c.check(c.queue.Fill(core.PlanCopy(dst.View, value.View, c.planDims[:])))
		return
	}
	// Move and cast a small value before it is stretched, so that the large step is a plain fill.
	// One that overlaps the destination is set aside in the same way.
	if src.Size() < dst.Size() || src.device == dst.device && dst.MayOverlap(&src.View) {
		src = c.copied(src, dst.DType, dst.device)
	}
	src.Layout, _ = src.Broadcast(dst.Shape)
	c.write(dst, src)
}

// fillValue gives the address, in host memory, of the call's [Fill] as an element of the dtype. The default is 0.
func (c *call) fillValue(dtype core.DType) core.Addr {
	text, isText := c.fill.(string)
	if isText && dtype == core.String {
		return hostValues(c, text).Addr
	}
	if isText {
		c.failf(ErrType, "fill is a string, and x is %s", dtype)
	}
	whole, nearest, isWhole := numberOf(c.fill)
	switch {
	case dtype == core.String && isWhole && whole == integer{}:
		return hostValues(c, "").Addr
	case dtype == core.String:
		c.failf(ErrType, "fill is %v, and x holds strings", c.fill)
	case dtype.IsFloat() && (!isWhole || whole == integer{}): // which keeps the sign of -0.0
		return c.copied(hostValues(c, nearest), dtype, core.CPU).Addr
	case dtype.IsFloat():
	case !isWhole && (nearest != math.Trunc(nearest) || math.IsInf(nearest, 0)):
		c.failf(ErrValue, "fill is %v, which %s cannot hold", nearest, dtype)
	case !isWhole || dtype == core.Bool && whole.bits > 1:
		c.failf(ErrOverflow, "fill is %v, which %s cannot hold", c.fill, dtype)
	case dtype != core.Bool:
		c.requireFits("fill", whole, integer{}, dtype)
	}
	value := hostValues(c, whole.bits)
	if whole.negative {
		value.DType = core.Int64
	}
	return c.copied(value, dtype, core.CPU).Addr
}

// numberOf reads any numeric [Element], or nil as 0. whole is exact if isWhole, and nearest is the nearest float64.
func numberOf(value any) (whole integer, nearest float64, isWhole bool) {
	if half, ok := value.(interface{ Float32() float32 }); ok {
		value = half.Float32()
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return integerOf(v.Int()), float64(v.Int()), true
	case v.CanUint():
		return integerOf(v.Uint()), float64(v.Uint()), true
	case v.CanFloat():
		nearest = v.Float()
	case value == true:
		nearest = 1
	}
	switch {
	case nearest != math.Trunc(nearest) || nearest < math.MinInt64 || nearest >= 1<<64:
		return integer{}, nearest, false
	case nearest < 0:
		return integerOf(int64(nearest)), nearest, true
	}
	return integerOf(uint64(nearest)), nearest, true
}
