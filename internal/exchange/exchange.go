// Package exchange reads other libraries' descriptions of their arrays (DLPack records, and the byte strides of the
// CUDA and NumPy array interfaces) and decides how ours are exported. It needs no cgo, so that it can be fuzzed.
package exchange

import (
	"math/bits"

	"gotensor/internal/core"
)

// Foreign is a checked description of someone else's array. Its address may be unaligned.
type Foreign struct {
	core.View
	Device core.Device
	// AskDriver means that it is on a GPU, and only the driver knows which.
	AskDriver bool
}

// DLPack holds the fields of a DLTensor. Strides is nil where the record's pointer is.
type DLPack struct {
	Data                 uintptr
	ByteOffset           uint64
	DeviceType, DeviceID int32
	Type                 DLPackType
	Lanes                uint16
	Shape, Strides       []int
}

// DLPackType is a DLDataType without its lanes.
type DLPackType struct{ Code, Bits uint8 }

// The values of DLDeviceType and DLDataTypeCode that matter here.
const (
	deviceCPU         = 1
	deviceCUDA        = 2
	deviceCUDAHost    = 3
	deviceCUDAManaged = 13

	codeInt     = 0
	codeUint    = 1
	codeFloat   = 2
	codeBFloat  = 4
	codeComplex = 5
	codeBool    = 6
)

// DLPackTypeOf gives DLPack's name for a numeric dtype.
func DLPackTypeOf(dtype core.DType) DLPackType {
	code := uint8(codeBool)
	switch {
	case dtype == core.BFloat16:
		code = codeBFloat
	case dtype.IsFloat():
		code = codeFloat
	case dtype.IsSigned():
		code = codeInt
	case dtype.IsUnsigned():
		code = codeUint
	}
	return DLPackType{code, uint8(8 * dtype.Size())}
}

var dtypeOfDLPack = func() (table [codeBool + 1][65]core.DType) {
	for _, dtype := range core.NumericTypes {
		named := DLPackTypeOf(dtype)
		table[named.Code][named.Bits] = dtype
	}
	return table
}()

// FromDLPack checks a record. The strides of the result lie in buffer if it has room.
func FromDLPack(record *DLPack, buffer []int) (f Foreign, err error) {
	code, width := int(record.Type.Code), int(record.Type.Bits)
	if code == codeComplex {
		return f, core.Errorf(core.ErrType, "the array is complex%d, and gotensor has no complex types", width)
	}
	if code < len(dtypeOfDLPack) && width < len(dtypeOfDLPack[0]) && record.Lanes == 1 {
		f.DType = dtypeOfDLPack[code][width]
	}
	if f.DType == 0 {
		return f, core.Errorf(core.ErrBuffer, "gotensor has no dtype for DLPack type code %d, of %d bits and %d lanes",
			record.Type.Code, record.Type.Bits, record.Lanes)
	}

	switch onGPU := record.DeviceType == deviceCUDA || record.DeviceType == deviceCUDAManaged; {
	case record.DeviceType == deviceCPU || record.DeviceType == deviceCUDAHost:
	case onGPU && record.DeviceID >= 0 && record.DeviceID < 1<<30:
		f.Device, f.AskDriver = core.CUDA(int(record.DeviceID)), record.DeviceType == deviceCUDAManaged
	default:
		return f, core.Errorf(core.ErrBuffer, "DLPack device (%d, %d) is neither the host nor a CUDA device",
			record.DeviceType, record.DeviceID)
	}

	if first := record.Data + uintptr(record.ByteOffset); record.Data != 0 && first >= record.Data {
		f.Addr = core.Addr(first)
	}
	f.Shape = record.Shape
	if record.Strides != nil {
		f.Strides = buffer[:0]
		// CuPy 13.6 to 14.2 divides negative byte strides as unsigned; going back to bytes undoes that.
		toBytes := bits.TrailingZeros(uint(f.DType.Size()))
		for _, stride := range record.Strides {
			f.Strides = append(f.Strides, stride<<toBytes>>toBytes)
		}
	}
	if err := f.CheckForeign(); err != nil {
		return f, core.Errorf(core.ErrBuffer, "the DLPack record is malformed: %v", err)
	}
	return f, nil
}

// FromInterface checks the entries of an array interface. Nil strides mean row-major.
func FromInterface(pointer uintptr, dtype core.DType, shape, byteStrides []int, onGPU bool) (Foreign, error) {
	f := Foreign{View: core.View{Addr: core.Addr(pointer), DType: dtype, Layout: core.Layout{Shape: shape}}}
	if onGPU {
		f.Device, f.AskDriver = core.CUDA(0), true
	}
	if byteStrides != nil && dtype.Valid() {
		f.Strides = make([]int, len(byteStrides))
		for axis, bytes := range byteStrides {
			f.Strides[axis] = bytes / dtype.Size()
		}
	}
	if err := f.CheckForeign(); err != nil {
		return f, err
	}
	for axis, bytes := range byteStrides {
		if bytes%dtype.Size() != 0 && shape[axis] > 1 && f.Size() > 0 {
			return f, core.Errorf(core.ErrValue, "the stride of axis %d is %d bytes, which is no multiple of %s's %d",
				axis, bytes, dtype, dtype.Size())
		}
	}
	return f, nil
}

// AsBytes describes the same memory with one more axis, over the bytes of each element. It leaves out axes of
// length 1, which keeps the rank in bounds.
func (f Foreign) AsBytes() Foreign {
	size, bytes := f.DType.Size(), core.Layout{}
	for axis, length := range f.Shape {
		if length != 1 {
			bytes.Shape, bytes.Strides = append(bytes.Shape, length), append(bytes.Strides, f.Strides[axis]*size)
		}
	}
	f.DType, f.Layout = core.Uint8, core.Layout{Shape: append(bytes.Shape, size), Strides: append(bytes.Strides, 1)}
	return f
}
