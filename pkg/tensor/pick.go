package tensor

import (
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/expr"
)

// Pick gives a compact copy of what NumPy's t[before..., picks, after...] selects. picks is a bool mask, which has the
// shape of the axes that it covers, or integer indices of any shape, of which negative ones count from the end. It may
// be on the host while t is on a GPU. A key that does not suit t gives [ErrIndex]. It takes [Out].
func (t *Tensor) Pick(before []Selector, picks *Tensor, after []Selector, options ...Option) (*Tensor, error) {
	return one(run("index", options, outOption, func(c *call) {
		x, key := c.input("the tensor", t), c.input("the index", picks)
		covered := 1
		switch {
		case key.DType == core.Bool:
			covered = len(key.Shape)
		case key.DType.IsInteger():
		case key.Size() == 0 && len(key.Shape) > 0 && key.DType == core.Float64: // which is what an empty list becomes
			key.DType = core.Int64
		default:
			c.failf(ErrIndex, "an array in an index must hold bools or integers, and this holds %s", key.DType)
		}
		var err error
		x.View, err = x.Index(slices.Concat(before, slices.Repeat([]Selector{All()}, covered), after), nil)
		c.check(err)
		first := firstCovered(len(x.Shape), covered, before, after)
		x.Layout = x.Moved(first, first+covered, 0)
		p := picking{call: c, rest: x.Shape[covered:], dtype: x.DType}
		if staysInPlace(before, after) {
			p.place = first
		}
		if key.DType == core.Bool {
			p.filter(x, key)
		} else {
			p.take(x, key)
		}
		if p.buffer.DType != 0 {
			c.write(p.dst, p.buffer)
		}
	}))
}

// firstCovered finds the first axis that the array covers, in the view that the rest of the key gives.
func firstCovered(rank, covered int, before, after []Selector) int {
	axesOf := func(selectors []Selector) (count int) {
		for _, s := range selectors {
			if s.Kind == core.SelectRange || s.Kind == core.SelectNewAxis {
				count++
			}
		}
		return count
	}
	if slices.ContainsFunc(before, func(s Selector) bool { return s.Kind == core.SelectEllipsis }) {
		return rank - axesOf(after) - covered
	}
	return axesOf(before)
}

// staysInPlace is NumPy's rule. The picked axes go first if anything parts an integer in the key from the array.
func staysInPlace(before, after []Selector) bool {
	isInteger := func(s Selector) bool { return s.Kind == core.SelectOne }
	for len(before) > 0 && isInteger(before[len(before)-1]) {
		before = before[:len(before)-1]
	}
	for len(after) > 0 && isInteger(after[0]) {
		after = after[1:]
	}
	return !slices.ContainsFunc(before, isInteger) && !slices.ContainsFunc(after, isInteger)
}

// picking picks rows of a view whose covered axes come first, for a result that has the picked axes anywhere.
type picking struct {
	*call
	rest        []int // the shape of a row
	place       int   // of the picked axes in the result
	dtype       core.DType
	dst, buffer operand // the result with the picked axes first and, unless that is compact, a stand-in for it
}

// rowsFor makes the result, and gives the compact memory that its rows are to be written to.
func (p *picking) rowsFor(picked []int) operand {
	if rank := len(picked) + len(p.rest); rank > core.MaxRank {
		p.failf(ErrIndex, "the index would give %d axes, and the most is %d", rank, core.MaxRank)
	}
	p.dst = p.result(slices.Concat(p.rest[:p.place], picked, p.rest[p.place:]), p.dtype)
	if p.dst.Layout = p.dst.Moved(p.place, p.place+len(picked), 0); p.dst.IsCompact() {
		return p.dst
	}
	p.buffer = p.temporary(p.dst.Shape, p.dtype, p.device)
	return p.buffer
}

func (p *picking) take(x, indices operand) {
	p.takeRows(&x, &indices, func() core.Addr { return p.rowsFor(indices.Shape).Addr })
}

func (p *picking) filter(x, mask operand) {
	covered := len(mask.Shape)
	p.requireMaskShape(mask.Shape, x.Shape[:covered])
	stride, isFlat := x.FlatStride(0, covered)
	if !isFlat {
		x = p.compact(x)
		stride, _ = x.FlatStride(0, covered)
	}
	x.Layout = core.Layout{Shape: withRows(mask.Size(), p.rest), Strides: withRows(stride, x.Strides[covered:])}
	p.check(p.queue.FilterRows(func(rows int) (addr core.Addr, err error) {
		err = catch(func() { addr = p.rowsFor([]int{rows}).Addr })
		return addr, err
	}, x.RowSource(), p.flatMask(mask)))
}

// AssignWhere is NumPy's t[mask] = value, for a value that has no axes. It is cast as by [Tensor.AsType]. The mask holds
// bools, and has the shape of t or of its first axes. Any other mask or value gives [ErrIndex]. It never waits for a GPU.
func (t *Tensor) AssignWhere(mask, value *Tensor, options ...Option) error {
	_, err := run("assign", options, 0, func(c *call) {
		c.deviceOf("the tensor", t)
		c.deviceOf("the mask", mask)
		c.deviceOf("the value", value)
		switch {
		case mask.array.DType != core.Bool:
			c.failf(ErrIndex, "the index holds %s, and only a mask of bools can be assigned through", mask.array.DType)
		case value.NDim() > 0 || t.array.DType == core.String && value.array.DType == core.String:
			c.failf(ErrIndex, "only one number can be assigned through a mask, and the value is %s of shape %s; where "+
				"chooses between arrays", value.array.DType, core.FormatShape(value.array.Shape))
		}
		c.requireCastable(value.array.DType, t.array.DType)
		c.requireMaskShape(mask.array.Shape, t.array.Shape[:min(mask.NDim(), t.NDim())])
		aligned, err := mask.Index(append([]Selector{Ellipsis()}, slices.Repeat([]Selector{NewAxis()}, t.NDim()-mask.NDim())...)...)
		c.check(err)
		defer aligned.Release()
		c.given |= inPlaceOption
		c.evaluate(maskedAssignments[t.array.DType], []any{t, aligned, value})
	})
	return err
}

var maskedAssignments = func() map[core.DType]*expr.Expression {
	all := make(map[core.DType]*expr.Expression)
	for _, dtype := range core.NumericTypes {
		all[dtype] = Arg(1).Where(Arg(2).AsType(DType(dtype)), Arg(0)).expression
	}
	return all
}()

func (c *call) requireMaskShape(mask, covered []int) {
	if !slices.Equal(mask, covered) {
		c.failf(ErrIndex, "the mask has shape %s, and the axes that it covers have shape %s",
			core.FormatShape(mask), core.FormatShape(covered))
	}
}

// flatMask gives whether each element is not 0, in row-major order.
func (c *call) flatMask(x operand) core.Mask {
	return core.Mask{Addr: c.packed(x, core.Bool).Addr, Len: x.Size()}
}

// Nonzero gives where the elements of x that are not 0 lie, in row-major order: an int64 table with a column for each,
// and a row for each axis of x. It waits for a GPU to count them.
func Nonzero(x *Tensor, options ...Option) (*Tensor, error) {
	return one(run("nonzero", options, outOption, func(c *call) {
		values := c.input("x", x)
		c.requireNumeric("x", values.DType)
		c.requireAxis("x", values.Shape)
		var dst, places operand
		c.check(c.queue.Nonzero(func(count int) (core.Addr, error) {
			err := catch(func() {
				dst = c.result([]int{len(values.Shape), count}, core.Int64)
				places = dst.part(0, len(values.Shape)-1, 1)
			})
			return places.Addr, err
		}, c.flatMask(values)))
		if len(values.Shape) == 1 || dst.Size() == 0 {
			return
		}
		// The last row holds the row-major places until its own turn comes.
		for axis, length := range values.Shape {
			c.check(c.queue.Map(core.MapPlan{
				Program: coordinate, Dst: dst.part(0, axis, 1).Addr, Shape: dst.Shape[1:],
				Inputs:  []core.MapInput{{Addr: places.Addr, Strides: [core.MaxMapAxes]int{1}}},
				Numbers: []uint64{uint64(core.Count(values.Shape[axis+1:])), uint64(length)},
			}))
		}
	}))
}

// coordinate is place // stride % length.
var coordinate = &core.Program{
	Inputs: []core.DType{core.Int64}, Numbers: []core.DType{core.Int64, core.Int64},
	Steps: []core.Step{
		{Function: core.FloorDivide, DType: core.Int64, Result: core.Int64, Operands: []core.Value{0, 1}},
		{Function: core.Remainder, DType: core.Int64, Result: core.Int64, Operands: []core.Value{3, 2}},
	},
}
