package tensor

import "gotensor/internal/core"

// assign writes src to dst, broadcasting and casting it. They may overlap, and lie on different devices.
func (c *call) assign(dst, src operand) {
	c.requireCastable(src.DType, dst.DType)
	if _, ok := src.Broadcast(dst.Shape); !ok {
		c.failf(ErrSize, "the value has shape %s, which does not broadcast to %s",
			core.FormatShape(src.Shape), core.FormatShape(dst.Shape))
	}
	// Move and cast a small value before it is stretched, so that the large step is a plain fill.
	// One that overlaps the destination is set aside in the same way.
	if src.Size() < dst.Size() || src.device == dst.device && dst.MayOverlap(&src.View) {
		src = c.copied(src, dst.DType, dst.device)
	}
	src.Layout, _ = src.Broadcast(dst.Shape)
	c.write(dst, src)
}
