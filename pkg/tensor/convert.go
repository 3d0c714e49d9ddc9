package tensor

import (
	"math"

	"gotensor/internal/core"
)

// FromBytes copies elements, which lie in row-major order and the machine's byte order, into a new tensor. data must
// hold exactly that many bytes, and need not be aligned. It takes [OnDevice]. [FromBuffers] shares the bytes instead.
func FromBytes(data []byte, shape []int, dtype DType, options ...Option) (*Tensor, error) {
	return one(run("from_bytes", options, deviceOption, func(c *call) {
		c.requireKnown(core.DType(dtype))
		c.requireNumeric("dtype", core.DType(dtype))
		c.check(core.CheckShape(shape, core.DType(dtype)))
		if size := core.Count(shape) * dtype.Size(); size != len(data) {
			c.failf(ErrSize, "shape %s of %s needs %d bytes, and the data has %d", core.FormatShape(shape), dtype, size, len(data))
		}
		dst, storage := c.create(shape, core.DType(dtype)), storageOf(data)
		src := c.operandOn(storage, []int{len(data)}, core.Uint8)
		if dst.Layout = src.Layout; dtype != Bool { // bools are cast, since Go needs each to be 0 or 1
			dst.DType = core.Uint8
		}
		c.write(dst, src)
	}))
}

// Bytes copies the elements of a numeric tensor on any device into a new slice, as [FromBytes] takes them.
func (t *Tensor) Bytes(options ...Option) (data []byte, err error) {
	_, err = run("bytes", options, 0, func(c *call) {
		x := c.input("the tensor", t)
		c.requireNumeric("the tensor", x.DType)
		data = core.SliceAt[byte](copiedToHeap[uint64](c, x), x.Bytes())
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// AnyInteger is every integer type, and every type that is defined as one.
type AnyInteger interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Ints copies a shape, axes or indices of any integer type, such as ONNX's []int64, into the []int that calls take:
//
//	x, err := tensor.FromSlice(data, tensor.Ints(shape)...)
//
// A value that is too large becomes math.MaxInt, and so stays out of range. nil stays nil.
func Ints[I AnyInteger](values []I) []int {
	if values == nil {
		return nil
	}
	ints := make([]int, len(values))
	for i, value := range values {
		if ints[i] = int(value); value > 0 && ints[i] < 0 {
			ints[i] = math.MaxInt
		}
	}
	return ints
}

// ShapeAs is [Tensor.Shape] in another integer type that can hold any length, such as ONNX's int64.
func ShapeAs[I ~int | ~int64 | ~uint | ~uint64](t *Tensor) []I {
	shape := make([]I, t.NDim())
	for axis, length := range t.array.Shape {
		shape[axis] = I(length)
	}
	return shape
}
