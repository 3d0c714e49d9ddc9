package tensor

import (
	"math"
	"slices"

	"gotensor/internal/core"
)

// Concat joins tensors of one dtype, device and row shape along axis 0. A tensor with no rows may have any dtype
// and device, and a CPU tensor of shape (0,), which is what an empty list becomes, joins anything.
func Concat(tensors []*Tensor, options ...Option) (*Tensor, error) {
	return one(run("concat", options, outOption, func(c *call) {
		if len(tensors) == 0 {
			c.failf(ErrValue, "tensors is empty, and at least one is needed")
		}
		leader := c.leaderOf(tensors)
		model, total := &tensors[leader].array, 0
		c.open(model.Device)
		for position, t := range tensors {
			c.deviceOf("a tensor", t)
			if isEmptyList(&t.array) {
				continue
			}
			c.requireJoinable(position, leader, &t.array, model)
			if t.array.Device != model.Device { // so it has no rows
				continue
			}
			rows := c.input("a tensor", t).Shape[0]
			if rows > math.MaxInt-total {
				c.failf(ErrMemory, "the result would have more than 2^63 rows")
			}
			total += rows
		}
		if dst := c.result(withRows(total, model.Shape[1:]), model.DType); dst.Size() > 0 {
			c.check(c.queue.Concat(dst.Addr, c.inputs))
		}
	}))
}

func isEmptyList(a *core.Array) bool { return len(a.Shape) == 1 && a.Shape[0] == 0 && a.Device == CPU }

// leaderOf finds the tensor that the others must match: the first that has rows, or else the first that is more
// than an empty list.
func (c *call) leaderOf(tensors []*Tensor) int {
	for position, t := range tensors {
		c.deviceOf("a tensor", t)
		if c.requireAxis("a tensor", t.array.Shape); t.array.Shape[0] > 0 {
			return position
		}
	}
	return max(slices.IndexFunc(tensors, func(t *Tensor) bool { return !isEmptyList(&t.array) }), 0)
}

func (c *call) requireJoinable(position, leader int, piece, model *core.Array) {
	c.requireAxis("a tensor", piece.Shape)
	switch {
	case piece.DType != model.DType && piece.Shape[0] > 0:
		c.failf(ErrType, "tensor %d is %s, and tensor %d is %s; cast one of them first",
			position, piece.DType, leader, model.DType)
	case piece.Device != model.Device && piece.Shape[0] > 0:
		c.failf(ErrValue, "tensor %d is on %s, and tensor %d is on %s; move one of them first",
			position, piece.Device, leader, model.Device)
	case !slices.Equal(piece.Shape[1:], model.Shape[1:]):
		c.failf(ErrSize, "tensor %d has shape %s, and tensor %d has shape %s; only axis 0 may differ",
			position, core.FormatShape(piece.Shape), leader, core.FormatShape(model.Shape))
	}
}
