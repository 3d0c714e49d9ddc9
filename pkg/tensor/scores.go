package tensor

import (
	"slices"

	"gotensor/internal/core"
)

// Sigmoid gives 1 / (1 + exp(-x)) for floats, within 4 ulp, or 1 ulp in the 16-bit types.
func Sigmoid(x *Tensor, options ...Option) (*Tensor, error) {
	return one(run("sigmoid", options, outOption, func(c *call) {
		logits := c.addInput("x", x)
		c.requireFloat("x", logits.DType)
		if dst := c.resultOn(logits.Shape, logits.DType, c.device); dst.Size() > 0 {
			c.check(c.queue.Sigmoid(dst.Addr, c.elements(logits)))
		}
	}))
}

// Limit is a threshold: a number, or a tensor with one value for each entry of the last axis.
type Limit interface {
	float64 | float32 | int | *Tensor
}

// Threshold gives the bools x > value, for floats, with value first rounded to x's dtype. NaN is never
// greater. It takes [ByRow].
func Threshold[L Limit](x *Tensor, value L, options ...Option) (*Tensor, error) {
	return one(run("threshold", options, outOption|byRowOption, func(c *call) {
		scores := c.input("x", x)
		c.requireFloat("x", scores.DType)
		plan := core.ThresholdPlan{ByRow: c.has(byRowOption)}
		shape := scores.Shape
		if plan.ByRow {
			c.requireRank("x", scores.Shape, 2)
			shape = shape[:1]
		}
		plan.Limit = limitFor(c, scores, value)
		dst := c.result(shape, core.Bool)
		if dst.Size() == 0 {
			return
		}
		if plan.ByRow || plan.Limit.PerColumn != 0 {
			plan.X = c.lastAxis(scores)
		} else {
			plan.X = c.elements(&scores)
		}
		plan.Dst = dst.Addr
		c.check(c.queue.Threshold(plan))
	}))
}

func limitFor[L Limit](c *call, x operand, value L) core.Limit {
	var number float64
	switch value := any(&value).(type) { // the value itself would be boxed on the heap
	case *float64:
		number = *value
	case *float32:
		number = float64(*value)
	case *int:
		number = float64(*value)
	case **Tensor:
		return c.limitIn(c.input("value", *value), x)
	}
	return core.Limit{Value: core.RoundTo(x.DType, number)}
}

func (c *call) limitIn(values, x operand) core.Limit {
	c.requireNumeric("value", values.DType)
	columns := x.Shape[max(len(x.Shape)-1, 0):]
	switch {
	case len(values.Shape) == 0 && values.device == core.CPU:
		rounded := c.copied(c.copied(values, x.DType, core.CPU), core.Float64, core.CPU)
		return core.Limit{Value: core.SliceAt[float64](rounded.Addr, 1)[0]}
	case len(values.Shape) == 0: // stretched, since reading it would wait for the GPU
		values.Layout, _ = values.Broadcast(columns)
	case !slices.Equal(values.Shape, columns):
		c.failf(ErrSize, "value has shape %s, and must be a number or have shape %s, one for each entry of the last axis",
			core.FormatShape(values.Shape), core.FormatShape(columns))
	}
	if values.Size() == 0 {
		return core.Limit{}
	}
	return core.Limit{PerColumn: c.packed(values, x.DType).Addr}
}

// lastAxis folds x into a matrix whose columns are its last axis.
func (c *call) lastAxis(x operand) core.Matrix { return c.matrix(x, max(len(x.Shape)-1, 0)) }

// Softmax gives the softmax of floats along the last axis. It is stable for large values.
func Softmax(x *Tensor, options ...Option) (*Tensor, error) {
	return alongLastAxis("softmax", x, options, core.Queue.Softmax)
}

// alongLastAxis runs an operation that maps each row of floats to another.
func alongLastAxis(name string, x *Tensor, options []Option, kernel func(core.Queue, core.Addr, core.Matrix) error) (*Tensor, error) {
	return one(run(name, options, outOption, func(c *call) {
		rows := c.input("x", x)
		c.requireFloat("x", rows.DType)
		c.requireAxis("x", rows.Shape)
		if dst := c.result(rows.Shape, rows.DType); dst.Size() > 0 {
			c.check(kernel(c.queue, dst.Addr, c.lastAxis(rows)))
		}
	}))
}

// TopK gives the k largest values along the last axis, largest first, and their int64 indices.
// Ties go to the lower index, and NaN counts as the largest.
func TopK(x *Tensor, k int, options ...Option) (values, indices *Tensor, err error) {
	made, err := run("topk", options, 0, func(c *call) {
		scores := c.input("x", x)
		c.requireNumeric("x", scores.DType)
		c.requireAxis("x", scores.Shape)
		shape := append(c.dims[:0], scores.Shape...)
		last := len(shape) - 1
		if k < 0 || k > shape[last] {
			c.failf(ErrSize, "k is %d, and must be from 0 to %d, the length of x's last axis", k, shape[last])
		}
		shape[last] = k
		plan := core.TopKPlan{Values: c.result(shape, scores.DType).Addr, Indices: c.result(shape, core.Int64).Addr, K: k}
		if core.Count(shape) > 0 {
			plan.X = c.lastAxis(scores)
			c.check(c.queue.TopK(plan))
		}
	})
	return made[0], made[1], err
}
