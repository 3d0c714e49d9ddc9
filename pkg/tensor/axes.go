package tensor

import (
	"math"
	"slices"

	"gotensor/internal/core"
)

// Sum adds up x along the axes that [Axis] or [Axes] names, or along all of them. Its types and tolerance are those of
// [ReduceSum], and the sum of nothing is 0. It reads x where it lies, and never waits for a GPU.
// It also takes [KeepDims] and [Out].
func Sum(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("sum", core.ReduceSum, x, options)
}

// Mean averages x along axes, with the options of [Sum]. Integers and bools give float64, and nothing gives NaN.
func Mean(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("mean", core.ReduceMean, x, options)
}

// Max gives the maximum along axes, or NaN if there is one, with the options of [Sum]. Nothing gives [ErrValue].
func Max(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("max", core.ReduceMax, x, options)
}

// Min gives the minimum along axes, or NaN if there is one, with the options of [Sum]. Nothing gives [ErrValue].
func Min(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("min", core.ReduceMin, x, options)
}

// Argmax gives the int64 position of the first maximum, or the first NaN, along one [Axis] or else in row-major order.
// Nothing gives [ErrValue]. It also takes [KeepDims] and [Out].
func Argmax(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("argmax", core.ReduceArgmax, x, options)
}

// Argmin is [Argmax] for the first minimum, or the first NaN.
func Argmin(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("argmin", core.ReduceArgmin, x, options)
}

// AnyTrue says whether any element along axes is not 0, with the options of [Sum]. Nothing gives false.
func AnyTrue(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("any", core.ReduceAny, x, options)
}

// AllTrue says whether no element along axes is 0, with the options of [Sum]. Nothing gives true.
func AllTrue(x *Tensor, options ...Option) (*Tensor, error) {
	return reduceAxes("all", core.ReduceAll, x, options)
}

func reduceAxes(name string, op core.ReduceOp, x *Tensor, options []Option) (*Tensor, error) {
	accepted := outOption | axisOption | keepDimsOption
	if !op.Locates() {
		accepted |= axesOption
	}
	return one(run(name, options, accepted, func(c *call) {
		values := c.input("x", x)
		c.requireNumeric("x", values.DType)
		axes, shape, isEmpty := c.foldedAxes(op, len(values.Shape)), make([]int, 0, core.MaxRank), false
		for axis, length := range values.Shape {
			if axes>>axis&1 == 0 {
				shape = append(shape, length)
			} else if isEmpty = isEmpty || length == 0; c.has(keepDimsOption) {
				shape = append(shape, 1)
			}
		}
		if isEmpty {
			ofNothing := c.foldOfNothing(op, values.Shape)
			c.assign(c.result(shape, op.ResultType(values.DType)), hostValues(c, ofNothing))
		} else if dst := c.result(shape, op.ResultType(values.DType)); dst.Size() > 0 {
			c.check(c.queue.ReduceAxes(core.PlanAxes(op, dst.Addr, values.View, axes)))
		}
	}))
}

// foldedAxes gives a bit for each axis that the call names.
func (c *call) foldedAxes(op core.ReduceOp, rank int) (axes uint64) {
	switch {
	case c.has(axisOption | axesOption):
		c.failf(ErrValue, "it takes Axis or Axes, and not both")
	case c.has(axisOption) && op == core.ReduceMean:
		return 1 << c.checkedAxis(c.axis, rank)
	case c.has(axisOption): // NumPy lets these take a single value for a vector
		return 1 << c.checkedAxis(c.axis, max(rank, 1))
	case !c.has(axesOption):
		return math.MaxUint64
	}
	for _, axis := range c.namedAxes {
		bit := uint64(1) << c.checkedAxis(axis, rank)
		if axes&bit != 0 {
			c.failf(ErrValue, "axis is %s, which names axis %d twice", core.FormatShape(c.namedAxes), c.checkedAxis(axis, rank))
		}
		axes |= bit
	}
	return axes
}

// checkedAxis counts a negative axis from the end.
func (c *call) checkedAxis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		c.failf(ErrAxis, "axis %d is out of bounds for %d axes", axis, rank)
	}
	if axis < 0 {
		return axis + rank
	}
	return axis
}

func (c *call) foldOfNothing(op core.ReduceOp, shape []int) float64 {
	switch op {
	case core.ReduceMean:
		return math.NaN()
	case core.ReduceAll:
		return 1
	case core.ReduceMax, core.ReduceMin, core.ReduceArgmax, core.ReduceArgmin:
		c.failf(ErrValue, "x has shape %s, and an empty axis has no maximum or minimum", core.FormatShape(shape))
	case core.ReduceSum, core.ReduceAny:
	}
	return 0
}

// CumulativeSum gives the running sums of x along an [Axis], which only a tensor of one axis can do without. Its types
// and tolerance are those of [ReduceSum]. With [ResultType], x is first cast to that type, in which integers wrap.
// It also takes [IncludeInitial] and [Out].
func CumulativeSum(x *Tensor, options ...Option) (*Tensor, error) {
	return one(run("cumulative_sum", options, outOption|axisOption|resultTypeOption|includeInitialOption, func(c *call) {
		values := c.input("x", x)
		c.requireNumeric("x", values.DType)
		if len(values.Shape) == 0 {
			values = c.flattened(values)
		}
		if len(values.Shape) > 1 && !c.has(axisOption) {
			c.failf(ErrValue, "x has shape %s, so an axis is needed", core.FormatShape(values.Shape))
		}
		axis, shape, dtype := c.checkedAxis(c.axis, len(values.Shape)), slices.Clone(values.Shape), values.DType
		if dtype = core.ReduceSum.ResultType(dtype); c.has(resultTypeOption) {
			c.requireKnown(c.resultType)
			c.requireNumeric("dtype", c.resultType)
			dtype = c.resultType
		}
		if c.has(includeInitialOption) {
			shape[axis] = saturatedSum(shape[axis], 1)
		}
		dst := c.result(shape, dtype)
		if c.has(resultTypeOption) && dtype != values.DType {
			values = c.copied(values, dtype, c.device)
		}
		running := dst.part(axis, shape[axis]-values.Shape[axis], values.Shape[axis])
		sums := running
		if wide := core.ReduceSum.ResultType(dtype); wide != dtype {
			sums = c.temporary(values.Shape, wide, c.device)
		}
		if values.Size() > 0 {
			c.check(c.queue.CumulativeSum(core.PlanLines(sums.View, values.View, axis)))
		}
		if sums.DType != dtype {
			c.write(running, sums)
		}
		if c.has(includeInitialOption) {
			c.assign(dst.part(axis, 0, 1), hostValues(c, false))
		}
	}))
}

// saturatedSum takes two lengths.
func saturatedSum(a, b int) int { return int(min(uint(a)+uint(b), math.MaxInt)) }

// part views so many positions of one axis.
func (x operand) part(axis, start, length int) operand {
	x.Addr = x.Addr.Add(start * x.Strides[axis] * x.DType.Size())
	x.Shape = slices.Clone(x.Shape)
	x.Shape[axis] = length
	return x
}

// Sort orders x along an [Axis], by default the last. Equal values keep their order, 0.0 equals -0.0, and NaNs come
// last, also with [Descending]. It takes [Flattened] and [Out] too.
func Sort(x *Tensor, options ...Option) (*Tensor, error) { return sorted("sort", false, x, options) }

// Argsort gives the int64 positions along the axis from which [Sort], with the same options, takes its values.
func Argsort(x *Tensor, options ...Option) (*Tensor, error) {
	return sorted("argsort", true, x, options)
}

func sorted(name string, givesIndices bool, x *Tensor, options []Option) (*Tensor, error) {
	return one(run(name, options, outOption|axisOption|descendingOption|flattenedOption, func(c *call) {
		values, axis := c.input("x", x), -1
		c.requireNumeric("x", values.DType)
		if c.has(flattenedOption) || givesIndices && len(values.Shape) == 0 { // as NumPy has it
			values = c.flattened(values)
		}
		if c.has(axisOption) {
			axis = c.axis
		}
		last, dtype := len(values.Shape)-1, values.DType
		if axis = c.checkedAxis(axis, last+1); givesIndices {
			dtype = core.Int64
		}
		dst := c.result(values.Shape, dtype)
		if dst.Size() == 0 {
			return
		}
		values.Layout, dst.Layout = values.Moved(axis, axis+1, last), dst.Moved(axis, axis+1, last)
		c.writeCompact(dst, func(addr core.Addr) {
			plan := core.SortPlan{Values: addr, X: c.lastAxis(values), Descending: c.has(descendingOption)}
			if givesIndices {
				plan.Values, plan.Indices = 0, addr
			}
			c.check(c.queue.Sort(plan))
		})
	}))
}

// writeCompact has a kernel that needs a compact destination fill one that may not be.
func (c *call) writeCompact(dst operand, kernel func(addr core.Addr)) {
	if dst.IsCompact() {
		kernel(dst.Addr)
		return
	}
	buffer := c.temporary(dst.Shape, dst.DType, dst.device)
	kernel(buffer.Addr)
	c.write(dst, buffer)
}
