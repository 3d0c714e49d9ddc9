package tensor

import (
	"slices"

	"gotensor/internal/core"
)

// Tensor is a typed, strided array on one device. It keeps its memory alive until it is released; see
// Ownership in the package's overview.
// Its shape and other attributes never change, and can still be read after that.
type Tensor struct {
	array core.Array
}

// Release ends the tensor's use. Its memory is freed once every view of it is released too, and the work that is
// already queued has finished. Releasing a nil or released tensor does nothing.
func (t *Tensor) Release() {
	if t == nil || t.array.Storage == nil || t.array.Released.Swap(true) {
		return
	}
	if lease := t.array.Lease; lease != nil {
		t.array.Lease = nil
		lease.End()
	}
	t.array.Storage.Release()
}

// retain adds a count on the tensor's memory, unless the tensor is nil or released.
func (t *Tensor) retain() bool {
	if !t.alive() || !t.array.Storage.Retain() {
		return false
	}
	// Had another goroutine released it meanwhile, the storage might be another tensor's by now.
	if t.array.Released.Load() {
		t.array.Storage.Release()
		return false
	}
	return true
}

func (t *Tensor) alive() bool {
	return t != nil && t.array.Storage != nil && !t.array.Released.Load()
}

// Shape gives a copy of the length of each axis.
func (t *Tensor) Shape() []int { return slices.Clone(t.array.Shape) }

// Strides gives a copy of the distance between neighbours along each axis, in elements.
func (t *Tensor) Strides() []int { return slices.Clone(t.array.Strides) }

// NDim is the number of axes.
func (t *Tensor) NDim() int { return len(t.array.Shape) }

// Size is the number of elements.
func (t *Tensor) Size() int { return t.array.Size() }

// NBytes is the size of the elements laid end to end. For strings it counts only their headers.
func (t *Tensor) NBytes() int { return t.array.Bytes() }

// DType is the element type.
func (t *Tensor) DType() DType { return DType(t.array.DType) }

// Device is where the elements are.
func (t *Tensor) Device() Device { return Device(t.array.Device) }

// DataPtr is the address of the first element. From then on the collector leaves the memory alone, so every tensor on
// it must be released. Before other code touches device memory, call [Tensor.Share] or [Tensor.Wait].
func (t *Tensor) DataPtr() uintptr {
	if t.retain() {
		t.array.Storage.Reclaimable.Store(false)
		t.array.Storage.Release()
	}
	return uintptr(t.array.Addr)
}

// IsCompact reports whether the tensor is row-major with no gaps. Axes of length 1 do not count against it.
func (t *Tensor) IsCompact() bool { return t.array.IsCompact() }

// ReadOnly reports whether the memory's owner forbids writes.
func (t *Tensor) ReadOnly() bool { return t.array.ReadOnly }

// Stream is the stream of the last write to the memory: that of the operation that wrote it, or the one that was given
// to [Wrap]. It is 0 on the CPU.
func (t *Tensor) Stream() Stream {
	if !t.retain() {
		return 0
	}
	defer t.array.Storage.Release()
	backend, err := backendOf(t.array.Device)
	if err != nil || t.array.Device == core.CPU {
		return 0
	}
	return Stream(backend.LastStream(t.array.Storage))
}

// Wait blocks until our work on the tensor has finished, so that other code can use its memory on any stream. As
// [Tensor.Share] does, it keeps the memory from being reused until the device is done with it.
func (t *Tensor) Wait() error {
	if !t.retain() {
		return core.Errorf(ErrReleased, "wait: the tensor is nil or released")
	}
	defer t.array.Storage.Release()
	backend, err := backendOf(t.array.Device)
	if err != nil {
		return err
	}
	return backend.ExportAndWait(t.array.Storage)
}
