package tensor

import (
	"cmp"
	"reflect"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/expr"
)

// Every element-wise operation, of one step or of many, runs through this file.

// mapScratch is the part of a call that a [core.MapPlan] points into, so that making one allocates nothing.
type mapScratch struct {
	arguments []expr.Arg
	tensors   []*Tensor // beside the arguments, and nil for a number
	arrays    [core.MaxInputs]operand
	inputs    [core.MaxInputs]core.MapInput
	numbers   [core.MaxNumbers]uint64
	shape     [core.MaxRank]int
	axes      [core.MaxRank]int
	merged    [core.MaxMapAxes]int
}

func evaluate(e *expr.Expression, operands []any, options []Option) (*Tensor, error) {
	return one(run(e.Name(), options, outOption|inPlaceOption, func(c *call) { c.evaluate(e, operands) }))
}

func (c *call) evaluate(e *expr.Expression, operands []any) {
	s := &c.mapScratch
	c.takeOperands(operands)
	var into core.DType
	if c.has(inPlaceOption) {
		if c.has(outOption) || len(s.tensors) == 0 || s.tensors[0] == nil {
			c.failf(ErrValue, "to work in place it needs a tensor as its first operand, and no out")
		}
		c.out, into = s.tensors[0], s.tensors[0].array.DType
	}
	compiled, err := e.Compile(s.arguments, into)
	c.check(err)
	numbers, err := compiled.AppendNumbers(s.numbers[:0], s.arguments)
	c.check(err)

	c.open(c.computingDevice(compiled.Inputs))
	arrays, shape := s.arrays[:0], s.shape[:0]
	for _, position := range compiled.Inputs {
		t := s.tensors[position]
		shape = c.broadcast(shape, t.array.Shape)
		arrays = append(arrays, c.hold("an operand", t, core.Read))
	}
	dst, axes := c.mapDestination(shape, compiled.Program.Result(), arrays)
	if dst.Size() == 0 {
		return
	}
	for i := range arrays {
		if arrays[i].device != c.device {
			arrays[i] = c.local(arrays[i])
		}
	}
	plan := core.MapPlan{Program: &compiled.Program, Dst: dst.Addr, Inputs: s.inputs[:len(arrays)], Numbers: numbers}
	if !s.mergeAxes(&plan, shape, axes, arrays) {
		for i := range arrays {
			arrays[i] = c.expanded(arrays[i], shape, axes)
		}
		s.mergeAxes(&plan, []int{dst.Size()}, []int{0}, arrays)
	}
	c.check(c.queue.Map(plan))
}

func (c *call) takeOperands(operands []any) {
	s := &c.mapScratch
	s.arguments = s.arguments[:0]
	for _, given := range operands {
		var argument expr.Arg
		t, isTensor := given.(*Tensor)
		if isTensor {
			c.deviceOf("an operand", t)
			argument.DType = t.array.DType
		} else {
			var err error
			argument.Number, err = weakNumber(given)
			c.check(err)
		}
		s.arguments, s.tensors = append(s.arguments, argument), append(s.tensors, t)
	}
}

func weakNumber(given any) (expr.Number, error) {
	switch given := given.(type) {
	case *expr.Number: // from capi, which allocates nothing this way
		return *given, nil
	case interface{ Float32() float32 }:
		return expr.Float(float64(given.Float32())), nil
	}
	switch v := reflect.ValueOf(given); {
	case v.Kind() == reflect.Bool:
		return expr.Bool(v.Bool()), nil
	case v.CanInt():
		return expr.Int(v.Int()), nil
	case v.CanUint():
		return expr.Int(v.Uint()), nil
	case v.CanFloat():
		return expr.Float(v.Float()), nil
	}
	return expr.Number{}, core.Errorf(ErrType, "a %T cannot be an operand here", given)
}

// computingDevice gives the GPU that any of the inputs is on. With no inputs, it is wherever the result is wanted.
func (c *call) computingDevice(positions []int) core.Device {
	if len(positions) == 0 && c.out.alive() {
		return c.out.array.Device
	}
	device := core.CPU
	for _, position := range positions {
		other := c.tensors[position].array.Device
		if other != core.CPU && device != core.CPU && other != device {
			c.failf(ErrValue, "the operands are on %s and %s; move one of them first", device, other)
		}
		device = max(device, other)
	}
	return device
}

// broadcast stretches shape, in its own memory, so that it covers another too.
func (c *call) broadcast(shape, other []int) []int {
	for back := 1; back <= min(len(shape), len(other)); back++ {
		if a, b := shape[len(shape)-back], other[len(other)-back]; a != b && a != 1 && b != 1 {
			c.failf(ErrSize, "shapes %s and %s do not broadcast: axis -%d has lengths %d and %d",
				core.FormatShape(shape), core.FormatShape(other), back, a, b)
		}
	}
	shape = slices.Insert(shape, 0, other[:max(len(other)-len(shape), 0)]...)
	for axis, length := range other {
		if length != 1 {
			shape[len(shape)-len(other)+axis] = length
		}
	}
	return shape
}

// mapDestination gives the memory that the result is written to. It is compact if its axes are taken in the order
// given, which leaves out those of length 1.
func (c *call) mapDestination(shape []int, dtype core.DType, arrays []operand) (dst operand, axes []int) {
	if c.has(inPlaceOption) && !slices.Equal(shape, c.out.array.Shape) {
		c.failf(ErrSize, "the result has shape %s, which cannot be written in place to shape %s; make a new tensor",
			core.FormatShape(shape), core.FormatShape(c.out.array.Shape))
	}
	switch {
	case c.has(inPlaceOption):
		dst = c.checkedOut("the tensor", shape, dtype, c.device)
	case c.has(outOption):
		dst = c.checkedOut("out", shape, dtype, c.device)
	default:
		dst = c.result(shape, dtype)
	}
	if dst.Size() == 0 {
		return dst, nil
	}
	axes = c.axes[:0]
	for axis, length := range shape {
		if length != 1 {
			axes = append(axes, axis)
		}
	}
	if c.out == nil {
		return dst, axes
	}
	slices.SortFunc(axes, func(a, b int) int { return cmp.Compare(dst.Strides[b], dst.Strides[a]) })
	if fillsItsMemory(&dst, axes) && !slices.ContainsFunc(arrays, func(x operand) bool { return clashes(&dst, &x) }) {
		return dst, axes
	}
	slices.Sort(axes)
	c.outBuffer = c.temporary(shape, dtype, c.device)
	return c.outBuffer, axes
}

func fillsItsMemory(x *operand, axes []int) bool {
	stride := 1
	for _, axis := range slices.Backward(axes) {
		if x.Strides[axis] != stride {
			return false
		}
		stride *= x.Shape[axis]
	}
	return true
}

// clashes reports whether writing an element of dst may change any element of an input but the same one.
func clashes(dst, x *operand) bool {
	if x.device != dst.device || !dst.MayOverlap(&x.View) {
		return false
	}
	for axis, length := range dst.Shape {
		if length != 1 && x.strideAlong(axis, len(dst.Shape)) != dst.Strides[axis] {
			return true
		}
	}
	return x.Addr != dst.Addr || x.DType.Size() != dst.DType.Size()
}

// strideAlong gives x's stride along an axis of a result that it is broadcast to.
func (x *operand) strideAlong(axis, rank int) int {
	if own := axis - rank + len(x.Shape); own >= 0 && x.Shape[own] != 1 {
		return x.Strides[own]
	}
	return 0
}

// mergeAxes fills in a plan's shape and inputs, unless they need more axes than it has room for.
func (s *mapScratch) mergeAxes(plan *core.MapPlan, shape, axes []int, arrays []operand) bool {
	for i := range arrays {
		plan.Inputs[i] = core.MapInput{Addr: arrays[i].Addr}
	}
	plan.Shape = s.merged[:0]
	for _, axis := range axes {
		last := len(plan.Shape) - 1
		continues := last >= 0
		for i := 0; continues && i < len(arrays); i++ {
			continues = plan.Inputs[i].Strides[last] == arrays[i].strideAlong(axis, len(shape))*shape[axis]
		}
		if !continues {
			if last++; last == core.MaxMapAxes {
				return false
			}
			plan.Shape = append(plan.Shape, 1)
		}
		plan.Shape[last] *= shape[axis]
		for i := range arrays {
			plan.Inputs[i].Strides[last] = arrays[i].strideAlong(axis, len(shape))
		}
	}
	if len(axes) == 0 {
		plan.Shape = append(plan.Shape, 1)
		for i := range arrays {
			plan.Inputs[i].Strides[0] = 1
		}
	}
	return true
}

// expanded gives x broadcast to a shape, and flattened with its axes in the order given.
func (c *call) expanded(x operand, shape, axes []int) operand {
	layout := core.NewLayout(len(axes), nil)
	for i, axis := range axes {
		layout.Shape[i], layout.Strides[i] = shape[axis], x.strideAlong(axis, len(shape))
	}
	x.Layout = layout
	x = c.compact(x)
	x.Layout = core.RowMajor([]int{x.Size()}, nil)
	return x
}
