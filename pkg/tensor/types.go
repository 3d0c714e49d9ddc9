package tensor

import "gotensor/internal/core"

// These types repeat those of internal/core, because go doc would show no method of an alias. Exported functions
// convert them, and the rest of the package uses core's.

// DType is an element type.
type DType int32

// String gives NumPy's name for the type, such as "float32".
func (d DType) String() string { return core.DType(d).String() }

// Valid reports whether d is one of the element types. Only it and [DType.String] take any other.
func (d DType) Valid() bool { return core.DType(d).Valid() }

// Size is the number of bytes in one element. For [String] it is that of a Go string header.
func (d DType) Size() int { return core.DType(d).Size() }

// IsFloat reports whether d is one of the four floating-point types.
func (d DType) IsFloat() bool { return core.DType(d).IsFloat() }

// IsSigned reports whether d is a signed integer type.
func (d DType) IsSigned() bool { return core.DType(d).IsSigned() }

// IsUnsigned reports whether d is an unsigned integer type. [Bool] is not one.
func (d DType) IsUnsigned() bool { return core.DType(d).IsUnsigned() }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool { return core.DType(d).IsInteger() }

// The element types. Those with no comment hold the Go type of the same name.
const (
	Bool     = DType(core.Bool) // one byte, in which anything but 0 is true
	Int8     = DType(core.Int8)
	Int16    = DType(core.Int16)
	Int32    = DType(core.Int32)
	Int64    = DType(core.Int64) // also Go's int
	Uint8    = DType(core.Uint8)
	Uint16   = DType(core.Uint16)
	Uint32   = DType(core.Uint32)
	Uint64   = DType(core.Uint64)
	Float16  = DType(core.Float16)  // IEEE 754 half precision, held as [Float16Bits]
	BFloat16 = DType(core.BFloat16) // the high half of a float32, held as [BFloat16Bits]
	Float32  = DType(core.Float32)
	Float64  = DType(core.Float64)
	String   = DType(core.String) // on the CPU only, and only for views, copies and picking rows
)

// Float16Bits is an element of a [Float16] tensor.
type Float16Bits uint16

// ToFloat16 rounds to the nearest float16, and to the even one in a tie. [Tensor.AsType] is quicker for many.
func ToFloat16[F float32 | float64](x F) Float16Bits { return Float16Bits(core.ToFloat16(float64(x))) }

// Float32 gives the value, exactly.
func (h Float16Bits) Float32() float32 { return core.Float16Bits(h).Float32() }

// BFloat16Bits is an element of a [BFloat16] tensor.
type BFloat16Bits uint16

// ToBFloat16 rounds to the nearest bfloat16, and to the even one in a tie. [Tensor.AsType] is quicker for many.
func ToBFloat16[F float32 | float64](x F) BFloat16Bits {
	return BFloat16Bits(core.ToBFloat16(float64(x)))
}

// Float32 gives the value, exactly.
func (b BFloat16Bits) Float32() float32 { return core.BFloat16Bits(b).Float32() }

// Element is the Go type of one element. Go's int is [Int64].
type Element interface {
	bool | int8 | int16 | int32 | int64 | int | uint8 | uint16 | uint32 | uint64 |
		Float16Bits | BFloat16Bits | float32 | float64 | string
}

// DTypeOf gives the element type that holds a T.
func DTypeOf[T Element]() DType { return DType(elementType[T]()) }

func elementType[T Element]() core.DType {
	var zero T
	switch any(zero).(type) {
	case bool:
		return core.Bool
	case int8:
		return core.Int8
	case int16:
		return core.Int16
	case int32:
		return core.Int32
	case int64, int:
		return core.Int64
	case uint8:
		return core.Uint8
	case uint16:
		return core.Uint16
	case uint32:
		return core.Uint32
	case uint64:
		return core.Uint64
	case Float16Bits:
		return core.Float16
	case BFloat16Bits:
		return core.BFloat16
	case float32:
		return core.Float32
	case float64:
		return core.Float64
	}
	return core.String
}

// Device is [CPU], the zero value, or a [CUDA] device.
type Device int32

// String gives "cpu" or "cuda:N".
func (d Device) String() string { return core.Device(d).String() }

// IsCUDA reports whether d is a GPU.
func (d Device) IsCUDA() bool { return core.Device(d).IsCUDA() }

// Ordinal is the number of a GPU, counted from 0, or -1 for the CPU.
func (d Device) Ordinal() int { return core.Device(d).Ordinal() }

// CPU is host memory.
const CPU = Device(core.CPU)

// CUDA names the GPU with the given ordinal, counted from 0.
func CUDA(ordinal int) Device {
	// Out-of-range ordinals must not wrap round to the CPU or to a GPU that exists.
	const noSuchDevice = 1 << 30
	if ordinal < 0 || ordinal > noSuchDevice {
		ordinal = noSuchDevice
	}
	return Device(core.CUDA(ordinal))
}

// Stream is a CUDA stream: a cudaStream_t or CUstream as an integer. Zero is read as [LegacyStream]. On a GPU, 3 to
// 4,095 cannot be handles, and give [ErrValue].
type Stream uintptr

const (
	// LegacyStream is CUDA's legacy default stream, where work runs unless [OnStream] names another.
	LegacyStream = Stream(core.LegacyStream)
	// PerThreadStream is the default stream of the calling OS thread; see [runtime.LockOSThread].
	PerThreadStream = Stream(core.PerThreadStream)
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
