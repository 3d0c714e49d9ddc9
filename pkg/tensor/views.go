package tensor

import (
	"fmt"
	"math"
	"slices"

	"gotensor/internal/core"
)

// Selector is one entry of a NumPy-style basic index, for [Tensor.Index].
type Selector = core.Selector

// At selects one position and drops the axis. A negative position counts from the end.
func At(position int) Selector { return Selector{Kind: core.SelectOne, Start: position} }

// Range selects start:stop. As in Python, negative bounds count from the end, and both are clamped.
func Range(start, stop int) Selector { return Stepped(start, stop, 1) }

// Stepped selects every step-th position from start up to stop, as Python's start:stop:step does. A negative step goes
// backwards. For an open end give math.MaxInt or math.MinInt.
func Stepped(start, stop, step int) Selector {
	return Selector{Kind: core.SelectRange, Start: start, Stop: stop, Step: step}
}

// All selects a whole axis.
func All() Selector { return Range(0, math.MaxInt) }

// NewAxis inserts an axis of length 1.
func NewAxis() Selector { return Selector{Kind: core.SelectNewAxis} }

// Ellipsis stands for as many whole axes as the other selectors leave.
func Ellipsis() Selector { return Selector{Kind: core.SelectEllipsis} }

// view makes another tensor on t's memory, laid out by arrange, which may use the buffer.
func (t *Tensor) view(name string, arrange func(buffer []int) (core.View, error)) (*Tensor, error) {
	if !t.retain() {
		return nil, core.Errorf(ErrReleased, "%s: the tensor is nil or released", name)
	}
	result := &Tensor{core.Array{Storage: t.array.Storage, Device: t.array.Device, ReadOnly: t.array.ReadOnly}}
	var err error
	if result.array.View, err = arrange(result.array.Dims[:]); err != nil {
		result.Release()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	result.array.Lease = result.array.Storage.TakeLease()
	return result, nil
}

// Index gives a view, by NumPy's rules for basic indexing. Build the selectors with [At], [Range], [Stepped], [All],
// [NewAxis] and [Ellipsis]. With none, it gives a view of all of t, which has its own lifetime.
func (t *Tensor) Index(selectors ...Selector) (*Tensor, error) {
	return t.view("index", func(buffer []int) (core.View, error) { return t.array.Index(selectors, buffer) })
}

// Slice gives a view with one pair of bounds for each axis. Unlike [Range] it clamps nothing:
// each needs 0 <= start <= stop <= length.
func (t *Tensor) Slice(start, stop []int) (*Tensor, error) {
	return t.view("slice", func(buffer []int) (core.View, error) {
		if len(start) != t.NDim() || len(stop) != t.NDim() {
			return core.View{}, core.Errorf(ErrSize, "start has %d bounds and stop has %d, and the tensor has %d axes",
				len(start), len(stop), t.NDim())
		}
		selectors := make([]Selector, t.NDim())
		for axis, length := range t.array.Shape {
			if start[axis] < 0 || start[axis] > stop[axis] || stop[axis] > length {
				return core.View{}, core.Errorf(ErrIndex, "axis %d has bounds [%d, %d), and needs 0 <= start <= stop <= %d",
					axis, start[axis], stop[axis], length)
			}
			selectors[axis] = Range(start[axis], stop[axis])
		}
		return t.array.Index(selectors, buffer)
	})
}

// Permute gives a view whose axis i is t's axis axes[i]. Negative axes count from the end.
func (t *Tensor) Permute(axes ...int) (*Tensor, error) {
	return t.view("permute", func(buffer []int) (core.View, error) {
		rank, taken := t.NDim(), 0
		view := core.View{Addr: t.array.Addr, DType: t.array.DType, Layout: core.NewLayout(rank, buffer)}
		for position, axis := range axes {
			if position < rank && -rank <= axis && axis < rank {
				axis = (axis + rank) % rank
				taken |= 1 << axis
				view.Shape[position], view.Strides[position] = t.array.Shape[axis], t.array.Strides[axis]
			}
		}
		if len(axes) != rank || taken != 1<<rank-1 {
			return view, core.Errorf(ErrSize, "axes is %s, and must name each of the %d axes once", core.FormatShape(axes), rank)
		}
		return view, nil
	})
}

// T gives a view with the axes reversed. [Transpose] makes a compact copy instead.
func (t *Tensor) T() (*Tensor, error) {
	return t.view("T", func(buffer []int) (core.View, error) {
		return core.View{Addr: t.array.Addr, DType: t.array.DType, Layout: t.array.Reversed(buffer)}, nil
	})
}

// CopyMode says whether [Tensor.Reshape] may copy.
type CopyMode int

const (
	// CopyIfNeeded gives a view if the strides allow one, and otherwise a copy.
	CopyIfNeeded CopyMode = iota
	// CopyAlways gives a compact copy.
	CopyAlways
	// CopyNever gives a view, or [ErrValue] if the strides allow none.
	CopyNever
)

// Reshape gives the same elements, in row-major order, another shape, in which one length may be -1.
// It is a view if the strides permit and the mode allows. With [Out] it always copies.
func (t *Tensor) Reshape(shape []int, mode CopyMode, options ...Option) (*Tensor, error) {
	var viewed bool
	if mode == CopyNever && hasOut(options) {
		return nil, core.Errorf(ErrValue, "reshape: a copy was ruled out, so there is nothing to write to out")
	}
	result, err := t.view("reshape", func(buffer []int) (view core.View, err error) {
		view = t.array.View
		if shape, err = resolveShape(shape, view); err != nil {
			return view, err
		}
		if view.Layout, viewed = view.Reshape(shape, buffer); !viewed && mode == CopyNever {
			err = core.Errorf(ErrValue, "the strides of shape %s allow no view of shape %s, and a copy was ruled out",
				core.FormatShape(t.array.Shape), core.FormatShape(shape))
		}
		return view, err
	})
	if err != nil || viewed && mode != CopyAlways && !hasOut(options) {
		return ownedAsAsked(result, options), err
	}
	result.Release()
	return one(run("reshape", options, outOption, func(c *call) {
		x := c.input("the tensor", t)
		dst := c.result(shape, x.DType)
		dst.Layout = core.RowMajor(x.Shape, nil)
		c.write(dst, x)
	}))
}

// resolveShape fills in a -1, and checks that the shape holds exactly v's elements.
func resolveShape(asked []int, v core.View) ([]int, error) {
	shape := slices.Clone(asked)
	open := slices.Index(shape, -1)
	if open >= 0 {
		shape[open] = 1
	}
	if slices.Contains(shape, -1) {
		return nil, core.Errorf(ErrSize, "shape %s has more than one -1", core.FormatShape(asked))
	}
	if err := core.CheckShape(shape, v.DType); err != nil {
		return nil, core.Errorf(ErrSize, "%v", err)
	}
	known := core.Count(shape)
	if open >= 0 && known > 0 {
		shape[open] = v.Size() / known
	}
	if core.Count(shape) != v.Size() || open >= 0 && known == 0 {
		return nil, core.Errorf(ErrSize, "shape %s cannot hold the %d elements of shape %s",
			core.FormatShape(asked), v.Size(), core.FormatShape(v.Shape))
	}
	return shape, nil
}
