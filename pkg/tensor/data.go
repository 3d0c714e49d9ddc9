package tensor

import (
	"fmt"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

// Data gives the elements of a compact CPU tensor, without copying them. The slice is valid until the tensor
// is released, and must not be written if the tensor is read-only. From then on the collector leaves the memory alone,
// so every tensor on it must be released.
func Data[T Element](t *Tensor) (data []T, err error) {
	if !t.retain() {
		return nil, core.Errorf(ErrReleased, "data: the tensor is nil or released")
	}
	defer t.array.Storage.Release()
	if err := checkElement[T](t); err != nil {
		return nil, fmt.Errorf("data: %w", err)
	}
	if t.array.Device != core.CPU || !t.IsCompact() {
		return nil, core.Errorf(ErrValue, "data: only a compact CPU tensor is a slice; Values copies from any")
	}
	t.array.Storage.Reclaimable.Store(false)
	return core.SliceAt[T](t.array.Addr, t.Size()), nil
}

// Values copies the elements of a tensor on any device, in row-major order, into a new slice.
func Values[T Element](t *Tensor, options ...Option) (values []T, err error) {
	_, err = run("values", options, 0, func(c *call) {
		x := c.input("the tensor", t)
		c.check(checkElement[T](t))
		values = core.SliceAt[T](copiedToHeap[T](c, x), x.Size())
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

// copiedToHeap lays x out compactly in a new []T, which the call keeps alive. T is aligned for x's dtype.
func copiedToHeap[T Element](c *call, x operand) core.Addr {
	c.check(cpu.Reserve(x.Bytes()))
	width := elementType[T]().Size()
	storage := storageOf(make([]T, (x.Bytes()+width-1)/width))
	c.write(c.operandOn(storage, x.Shape, x.DType), x)
	return storage.Addr
}

func checkElement[T Element](t *Tensor) error {
	if dtype := elementType[T](); t.array.DType != dtype {
		return core.Errorf(ErrType, "the tensor holds %s, not %s", t.array.DType, dtype)
	}
	return nil
}
