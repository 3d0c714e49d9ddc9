package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

// Allocator supplies the memory of results, as an RMM memory resource does. Scratch memory and strings still
// come from the library. Its methods may be called from any goroutine.
type Allocator interface {
	// Allocate gives size bytes, which is never 0, aligned to at least 8 and ready for work on the stream.
	Allocate(size int, device Device, stream Stream) (uintptr, error)
	// Free is called once for each allocation, after the last tensor on it is released and all the work
	// on it has finished.
	Free(pointer uintptr, size int, device Device)
}

// result gives the compact memory that the call's next result is to be written to.
func (c *call) result(shape []int, dtype core.DType) operand {
	return *c.resultOn(shape, dtype, c.device)
}

func (c *call) resultOn(shape []int, dtype core.DType, device core.Device) *operand {
	count, err := core.CheckedCount(shape, dtype)
	c.check(err)
	if c.has(outOption) {
		return c.resultInOut(shape, dtype, device)
	}
	var storage *core.Storage
	isPooled := c.allocator == nil && dtype != core.String
	if isPooled {
		storage, err = c.queueOn(device).Alloc(count * dtype.Size())
		c.check(err)
	} else {
		storage = c.allocate(shape, dtype, device)
	}
	array := core.NewArray()
	array.Storage, array.Device, array.Addr, array.DType = storage, device, storage.Addr, dtype
	array.Shape, array.Strides = core.RowMajorAxes(shape, array.Dims[:])
	if isPooled && !core.Embedded {
		c.lease(array)
	}
	c.results[slices.Index(c.results[:], nil)] = (*Tensor)(unsafe.Pointer(array))
	return operandIn(array)
}

// checkedOut takes the tensor that the call is to write its result to.
func (c *call) checkedOut(name string, shape []int, dtype core.DType, device core.Device) operand {
	switch outDevice := c.deviceOf(name, c.out); {
	case c.out.array.DType != dtype:
		c.failf(ErrType, "%s is %s, and the result is %s", name, c.out.array.DType, dtype)
	case !slices.Equal(c.out.array.Shape, shape):
		c.failf(ErrSize, "%s has shape %s, and the result has shape %s",
			name, core.FormatShape(c.out.array.Shape), core.FormatShape(shape))
	case outDevice != device:
		c.failf(ErrValue, "%s is on %s, and the result is on %s", name, outDevice, device)
	}
	c.results[0] = c.out
	return c.destination(name, c.out)
}

func (c *call) resultInOut(shape []int, dtype core.DType, device core.Device) *operand {
	out := c.checkedOut("out", shape, dtype, device)
	overlaps := func(input *core.Array) bool { return input.Device == out.device && out.MayOverlap(&input.View) }
	if out.IsCompact() && !slices.ContainsFunc(c.inputs, overlaps) {
		return operandIn(&c.out.array)
	}
	c.outBuffer = c.temporary(shape, dtype, device)
	return &c.outBuffer
}

// rowsResult is result for a back end to call once it knows the number of rows.
func (c *call) rowsResult(rowShape []int, dtype core.DType) core.Result {
	pending := &c.pendingRows
	if pending.give == nil {
		pending.give = c.resultOfRows
	}
	pending.shape, pending.dtype = append(append(pending.shape[:0], 0), rowShape...), dtype
	return pending.give
}

// pendingRows is a result whose first length is not known yet. A call keeps it, since a closure would be allocated.
type pendingRows struct {
	shape []int
	dtype core.DType
	give  core.Result
}

func (c *call) resultOfRows(rows int) (addr core.Addr, err error) {
	if rows == math.MaxInt {
		return 0, core.Errorf(ErrMemory, "the result would have more than 2^63 rows")
	}
	c.pendingRows.shape[0] = rows
	err = catch(func() { addr = c.result(c.pendingRows.shape, c.pendingRows.dtype).Addr })
	return addr, err
}

func withRows(rows int, rowShape []int) []int {
	return append(append(make([]int, 0, 1+len(rowShape)), rows), rowShape...)
}

// allocate gives the memory of a result that holds strings, or of a call that has an allocator.
func (c *call) allocate(shape []int, dtype core.DType, device core.Device) *core.Storage {
	if c.framework != nil && dtype != core.String {
		storage, err := c.framework.NewArray(append(c.resultDims[:0], shape...), dtype, device)
		c.check(err)
		return storage
	}
	count := core.Count(shape)
	allocator, size := c.allocator, count*dtype.Size()
	if size == 0 || dtype == core.String {
		storage, err := c.pooled(count, dtype, device)
		c.check(err)
		return storage
	}
	pointer, err := allocator.Allocate(size, Device(device), Stream(c.stream))
	if err == nil && pointer == 0 {
		err = errors.New("it returned a null pointer")
	}
	if err != nil {
		c.check(fmt.Errorf("%w: the allocator failed to give %d bytes on %s: %w", ErrMemory, size, device, err))
	}
	free := func() { allocator.Free(pointer, size, Device(device)) }
	if pointer%8 != 0 {
		free()
		c.failf(ErrValue, "the allocator gave address %#x, which is not aligned to 8 bytes", pointer)
	}
	storage, err := c.queueOn(device).Borrow(core.Addr(pointer), size, free)
	if err != nil {
		free()
	}
	c.check(err)
	return storage
}

// tensorOverhead is about what the Go heap holds for a tensor besides its elements.
const tensorOverhead = 512

// pooled takes memory from the library.
func (c *call) pooled(count int, dtype core.DType, device core.Device) (*core.Storage, error) {
	size := count * dtype.Size()
	if dtype != core.String {
		return c.queueOn(device).Alloc(size)
	}
	// Strings must be on the Go heap, where running out of memory is fatal.
	if err := cpu.Reserve(min(size, math.MaxInt-tensorOverhead) + tensorOverhead); err != nil {
		return nil, err
	}
	return storageOf(make([]string, count)), nil
}

// goMemory keeps a slice's array alive for as long as its storage is reachable.
type goMemory struct {
	storage core.Storage
	array   unsafe.Pointer
}

func (*goMemory) Free() {}

func (m *goMemory) hold(array unsafe.Pointer, size int) *core.Storage {
	m.array = array
	return m.storage.Init(core.CPU, core.AddrOf(array), size, m)
}

func storageOf[T Element](values []T) *core.Storage {
	return new(goMemory).hold(unsafe.Pointer(unsafe.SliceData(values)), len(values)*elementType[T]().Size())
}
