package tensor

import (
	"math"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/expr"
)

// Concat joins tensors of one dtype and device along an [Axis], by default 0, and they must agree in every other.
// With [Flattened] it lays their elements end to end, whatever their shapes. A tensor that adds nothing to the axis may
// have any dtype and device, and a CPU tensor of shape (0,), which is what an empty list becomes, joins anything.
func Concat(tensors []*Tensor, options ...Option) (*Tensor, error) {
	return one(run("concat", options, outOption|axisOption|flattenedOption, func(c *call) {
		c.requireSome(tensors)
		leader := c.leaderOf(tensors)
		model, axis, total := &tensors[leader].array, 0, 0
		if !c.has(flattenedOption) {
			axis = c.checkedAxis(c.axis, len(model.Shape))
		}
		c.open(model.Device)
		for position, t := range tensors {
			c.deviceOf("a tensor", t)
			if isEmptyList(&t.array) {
				continue
			}
			c.requireJoinable(position, leader, axis, &t.array, model)
			length := c.joinedLength(&t.array)
			if length == 0 {
				continue
			}
			if c.input("a tensor", t); length > math.MaxInt-total {
				c.failf(ErrMemory, "the result would have more than 2^63 rows")
			}
			total += length
		}
		shape := append(make([]int, 0, 4), model.Shape...)
		if c.has(flattenedOption) {
			shape = append(shape[:0], 0)
		}
		shape[axis] = total
		c.join(c.result(shape, model.DType), axis)
	}))
}

// Stack joins tensors of one shape and device along a new [Axis] of the result, by default 0. Their dtypes are promoted
// as by [Add].
func Stack(tensors []*Tensor, options ...Option) (*Tensor, error) {
	return one(run("stack", options, outOption|axisOption, func(c *call) {
		c.requireSome(tensors)
		c.open(c.deviceOf("a tensor", tensors[0]))
		model := &tensors[0].array
		axis, dtypes := c.checkedAxis(c.axis, len(model.Shape)+1), make([]core.DType, 0, 4)
		for position, t := range tensors {
			c.deviceOf("a tensor", t)
			if c.requireBeside(position, 0, &t.array, model); !slices.Equal(t.array.Shape, model.Shape) {
				c.failf(ErrSize, "tensor %d has shape %s, and tensor 0 has shape %s; they must be the same",
					position, core.FormatShape(t.array.Shape), core.FormatShape(model.Shape))
			}
			c.requireCastable(t.array.DType, model.DType)
			if c.input("a tensor", t); !slices.Contains(dtypes, t.array.DType) {
				dtypes = append(dtypes, t.array.DType)
			}
		}
		dtype := model.DType
		if len(dtypes) > 1 {
			dtype = expr.Promote(dtypes)
		}
		c.join(c.result(slices.Insert(slices.Clone(model.Shape), axis, len(tensors)), dtype), axis)
	}))
}

// join writes the call's inputs one after another along an axis of dst, which they either have too or all lack.
func (c *call) join(dst operand, axis int) {
	if dst.Size() == 0 {
		return
	}
	needsCast := func(piece *core.Array) bool { return piece.DType != dst.DType }
	if core.Count(dst.Shape[:axis]) == 1 && !slices.ContainsFunc(c.inputs, needsCast) {
		c.check(c.queue.Concat(dst.Addr, c.inputs))
		return
	}
	place, step := dst, dst.Strides[axis]*dst.DType.Size()
	if len(c.inputs[0].Shape) < len(dst.Shape) {
		place.Strides = slices.Delete(slices.Clone(dst.Strides), axis, axis+1)
	}
	for _, piece := range c.inputs {
		place.Shape = piece.Shape
		c.write(place, *operandIn(piece))
		place.Addr = place.Addr.Add(piece.Size() / (dst.Size() / dst.Shape[axis]) * step)
	}
}

func (c *call) requireSome(tensors []*Tensor) {
	if len(tensors) == 0 {
		c.failf(ErrValue, "tensors is empty, and at least one is needed")
	}
}

func isEmptyList(a *core.Array) bool {
	return len(a.Shape) == 1 && a.Shape[0] == 0 && a.Device == core.CPU
}

// joinedLength is what a tensor adds to the result's axis.
func (c *call) joinedLength(a *core.Array) int {
	if c.has(flattenedOption) {
		return a.Size()
	}
	if isEmptyList(a) {
		return 0
	}
	c.requireAxis("a tensor", a.Shape)
	return a.Shape[c.checkedAxis(c.axis, len(a.Shape))]
}

// leaderOf finds the tensor that the others must match: the first that adds to the axis, or else the first that is
// more than an empty list.
func (c *call) leaderOf(tensors []*Tensor) int {
	for position, t := range tensors {
		if c.deviceOf("a tensor", t); c.joinedLength(&t.array) > 0 {
			return position
		}
	}
	return max(slices.IndexFunc(tensors, func(t *Tensor) bool { return !isEmptyList(&t.array) }), 0)
}

func (c *call) requireJoinable(position, leader, axis int, piece, model *core.Array) {
	if !c.has(flattenedOption) {
		c.requireAxis("a tensor", piece.Shape)
		if len(piece.Shape) != len(model.Shape) || !slices.Equal(piece.Shape[:axis], model.Shape[:axis]) ||
			!slices.Equal(piece.Shape[axis+1:], model.Shape[axis+1:]) {
			c.failf(ErrSize, "tensor %d has shape %s, and tensor %d has shape %s; only axis %d may differ",
				position, core.FormatShape(piece.Shape), leader, core.FormatShape(model.Shape), axis)
		}
	}
	if c.joinedLength(piece) == 0 {
		return
	}
	if piece.DType != model.DType {
		c.failf(ErrType, "tensor %d is %s, and tensor %d is %s; cast one of them first",
			position, piece.DType, leader, model.DType)
	}
	c.requireBeside(position, leader, piece, model)
}

func (c *call) requireBeside(position, leader int, piece, model *core.Array) {
	if piece.Device != model.Device {
		c.failf(ErrValue, "tensor %d is on %s, and tensor %d is on %s; move one of them first",
			position, piece.Device, leader, model.Device)
	}
}
