package tensor

import "gotensor/internal/core"

// DType is an element type. Its String method gives NumPy's name for it, and its Size method the bytes in
// one element.
type DType = core.DType

// The element types. Those with no comment hold the Go type of the same name.
const (
	Bool     = core.Bool // one byte, in which anything but 0 is true
	Int8     = core.Int8
	Int16    = core.Int16
	Int32    = core.Int32
	Int64    = core.Int64 // also Go's int
	Uint8    = core.Uint8
	Uint16   = core.Uint16
	Uint32   = core.Uint32
	Uint64   = core.Uint64
	Float16  = core.Float16  // IEEE 754 half precision, held as [Float16Bits]
	BFloat16 = core.BFloat16 // the high half of a float32, held as [BFloat16Bits]
	Float32  = core.Float32
	Float64  = core.Float64
	String   = core.String // on the CPU only, and only for views, copies and picking rows
)

// Float16Bits is an element of a [Float16] tensor. Its Float32 method gives its value.
type Float16Bits = core.Float16Bits

// BFloat16Bits is an element of a [BFloat16] tensor. Its Float32 method gives its value.
type BFloat16Bits = core.BFloat16Bits

// Element is the Go type of one element. Go's int is [Int64].
type Element interface {
	bool | int8 | int16 | int32 | int64 | int | uint8 | uint16 | uint32 | uint64 |
		Float16Bits | BFloat16Bits | float32 | float64 | string
}

// DTypeOf gives the element type that holds a T.
func DTypeOf[T Element]() DType {
	var zero T
	switch any(zero).(type) {
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64, int:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case Float16Bits:
		return Float16
	case BFloat16Bits:
		return BFloat16
	case float32:
		return Float32
	case float64:
		return Float64
	}
	return String
}

// Device is [CPU], the zero value, or a [CUDA] device. It prints as "cpu" or "cuda:N". Its IsCUDA method reports
// whether it is a GPU, and its Ordinal method gives N, or -1 for the CPU.
type Device = core.Device

// CPU is host memory.
const CPU = core.CPU

// CUDA names the GPU with the given ordinal, counted from 0.
func CUDA(ordinal int) Device {
	// Out-of-range ordinals must not wrap round to the CPU or to a GPU that exists.
	const noSuchDevice = 1 << 30
	if ordinal < 0 || ordinal > noSuchDevice {
		ordinal = noSuchDevice
	}
	return core.CUDA(ordinal)
}

// Stream is a CUDA stream: a cudaStream_t or CUstream as an integer. Zero is read as [LegacyStream]. On a GPU, 3 to
// 4,095 cannot be handles, and give [ErrValue].
type Stream = core.Stream

const (
	// LegacyStream is CUDA's legacy default stream, where work runs unless [OnStream] names another.
	LegacyStream = core.LegacyStream
	// PerThreadStream is the default stream of the calling OS thread; see [runtime.LockOSThread].
	PerThreadStream = core.PerThreadStream
)

// The kinds of error, for [errors.Is].
var (
	// ErrType is a dtype that the call does not take.
	ErrType = core.ErrType
	// ErrValue is a bad device, option or id order, or a write to a read-only tensor.
	ErrValue = core.ErrValue
	// ErrSize is a shape, number of axes or byte count that does not fit. It matches [ErrValue] too.
	ErrSize = core.ErrSize
	// ErrAxis is an axis that the tensor does not have. It matches [ErrSize] and [ErrValue] too.
	ErrAxis = core.ErrAxis
	// ErrIndex is an index, range or id that is out of bounds.
	ErrIndex = core.ErrIndex
	// ErrOverflow is an integer that its dtype cannot hold.
	ErrOverflow = core.ErrOverflow
	// ErrMemory is a failed allocation, on the host or a device. The library goes on working.
	ErrMemory = core.ErrMemory
	// ErrCUDA is a missing driver or device, or a failure of the driver.
	ErrCUDA = core.ErrCUDA
	// ErrReleased is the use of a nil or released tensor.
	ErrReleased = core.ErrReleased
	// ErrInternal is a bug in the library, or a panic in an [Allocator]. Its message holds the stack.
	ErrInternal = core.ErrInternal
)
