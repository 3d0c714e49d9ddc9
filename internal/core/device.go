package core

import "strconv"

// Device is the CPU, which is the zero value, or one CUDA device.
type Device int32

// CPU is host memory.
const CPU Device = 0

// CUDA names the device with the given ordinal, counted from 0.
func CUDA(ordinal int) Device { return Device(ordinal + 1) }

// IsCUDA reports whether d is a GPU.
func (d Device) IsCUDA() bool { return d != CPU }

// Ordinal is the CUDA device number, or -1 for the CPU.
func (d Device) Ordinal() int { return int(d) - 1 }

func (d Device) String() string {
	if d == CPU {
		return "cpu"
	}
	return "cuda:" + strconv.Itoa(d.Ordinal())
}

// Stream is a CUDA stream handle.
type Stream uintptr

const (
	// LegacyStream is CUDA's legacy default stream, where work runs unless another is named.
	LegacyStream Stream = 1
	// PerThreadStream is the default stream of the calling OS thread.
	PerThreadStream Stream = 2
)

// Check refuses a number that cannot be a stream. Other than the two above, a handle is a pointer, which the
// driver would follow, and nothing lies in the first page of memory.
func (s Stream) Check() error {
	const firstPage = 4096
	if s > PerThreadStream && s < firstPage {
		return Errorf(ErrValue, "stream is %d, and must be 0, 1, 2 or the handle of a CUDA stream", s)
	}
	return nil
}

// MemoryStats counts the bytes that the library allocated on one device. Borrowed memory is not counted.
type MemoryStats struct {
	LiveBytes   int // held by tensors and exports
	CachedBytes int // released, and kept for reuse
}
