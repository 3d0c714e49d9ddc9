package tensor

import (
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

// FromSlice views data as a row-major tensor, without copying it. With no shape it is 1-D.
func FromSlice[T Element](data []T, shape ...int) (*Tensor, error) {
	if shape == nil {
		shape = []int{len(data)}
	}
	dtype := elementType[T]()
	if err := core.CheckShape(shape, dtype); err != nil {
		return nil, fmt.Errorf("from_slice: %w", err)
	}
	if core.Count(shape) != len(data) {
		return nil, core.Errorf(ErrSize, "from_slice: shape %s has %d elements, and the data has %d",
			core.FormatShape(shape), core.Count(shape), len(data))
	}
	// One allocation and no call, since each request of a service starts here.
	made := new(struct {
		Tensor
		memory goMemory
	})
	array := &made.array
	array.Storage = made.memory.hold(unsafe.Pointer(unsafe.SliceData(data)), len(data)*dtype.Size())
	array.Addr, array.DType, array.Layout = array.Storage.Addr, dtype, core.RowMajor(shape, array.Dims[:])
	return &made.Tensor, nil
}

// Empty makes a tensor whose values are unspecified. It takes [OnDevice].
func Empty(shape []int, dtype DType, options ...Option) (*Tensor, error) {
	return one(run("empty", options, deviceOption, func(c *call) { c.create(shape, core.DType(dtype)) }))
}

// Zeros makes a tensor of zeros, or of empty strings. It takes [OnDevice].
func Zeros(shape []int, dtype DType, options ...Option) (*Tensor, error) {
	return one(run("zeros", options, deviceOption, func(c *call) { c.zeroResult(c.create(shape, core.DType(dtype))) }))
}

// zeroResult clears the call's first result, which is new.
func (c *call) zeroResult(dst operand) {
	if dst.DType != core.String && !cpu.ZeroLazily(c.results[0].array.Storage) {
		zero := hostValues(c, int64(0))
		zero.DType = dst.DType
		c.assign(dst, zero)
	}
}

// Full makes a tensor whose every element is value. It takes [OnDevice].
func Full[T Element](shape []int, value T, options ...Option) (*Tensor, error) {
	return one(run("full", options, deviceOption, func(c *call) {
		c.assign(c.create(shape, elementType[T]()), hostValues(c, value))
	}))
}

func (c *call) create(shape []int, dtype core.DType) operand {
	c.requireKnown(dtype)
	c.requireHostForStrings(dtype, c.target)
	c.open(c.target)
	return c.result(shape, dtype)
}

// Memory describes an array that the caller allocated, on the host or a GPU.
type Memory struct {
	Pointer  uintptr // not Go memory, which goes through [FromSlice]
	Offset   int     // bytes from Pointer to the first element
	Device   Device  // where Pointer points
	DType    DType   // any but [String]
	Shape    []int   // the length of each axis; nil means one element and no axes
	Strides  []int   // in elements; nil means row-major
	Stream   Stream  // where the last write to the memory was queued
	ReadOnly bool    // whether to refuse writes
	// Release, if not nil, is called once, from any goroutine, after the last tensor on the memory is
	// released and all the work on it has finished. It is not called if Wrap fails.
	Release func()
}

// Wrap views the caller's memory as a tensor, without copying it. The memory must stay valid until [Memory.Release]
// is called. A pointer that is not aligned for the dtype, or that the named GPU cannot use, gives [ErrValue].
func Wrap(m Memory) (*Tensor, error) {
	var wrapped atomic.Bool
	t, err := one(run("wrap", []Option{OnStream(m.Stream)}, 0, func(c *call) {
		view := core.View{Addr: core.Addr(m.Pointer).Add(m.Offset), DType: core.DType(m.DType)}
		view.Layout = core.Layout{Shape: slices.Clone(m.Shape), Strides: slices.Clone(m.Strides)}
		if m.Pointer == 0 {
			view.Addr = 0
		}
		c.check(view.CheckForeign())
		if !view.IsAligned() {
			c.failf(ErrValue, "address %#x is not aligned for %s", view.Addr, m.DType)
		}
		c.open(core.Device(m.Device))
		if m.Device != CPU && view.Size() > 0 { // a kernel that faults takes the whole context with it
			c.check(core.RegisteredGPUs.CheckReach(core.Device(m.Device), view.Addr))
		}
		low, high := view.Extent()
		storage, err := c.queue.Borrow(low, int(high-low), func() {
			if m.Release != nil && wrapped.Load() {
				m.Release()
			}
		})
		c.check(err)
		c.results[0] = &Tensor{core.Array{View: view, Storage: storage, Device: core.Device(m.Device), ReadOnly: m.ReadOnly}}
	}))
	wrapped.Store(err == nil)
	return t, err
}
