package main

// #include "runtime.h"
import "C"

import (
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/exchange"
	"gotensor/pkg/cuda"
	"gotensor/pkg/tensor"
)

// loan is the terms on which someone else's memory is taken. Every import starts with these arguments.
// The caller gives the record its release function only once the import has succeeded.
type loan struct {
	owner             *C.gt_record
	stream            tensor.Stream
	readOnly, mayCopy bool
}

// importName stands for the operation in an import's errors, since most imports happen inside some other call.
const importName = "import"

func (f *frame) loan() loan {
	f.name = importName
	return loan{(*C.gt_record)(f.pointer()), f.stream(), f.bool("read_only"), f.bool("copy")}
}

func fromDLPack(f *frame) {
	terms, source, versioned := f.loan(), f.pointer(), f.bool("versioned")
	var foreign exchange.Foreign
	readOnly := f.readDLPack(&foreign, source, versioned, f.dims[:])
	if versioned {
		terms.readOnly = readOnly
	}
	f.adopt(&foreign, terms, core.ErrBuffer)
}

// lentDLPack takes an argument that is a DLPack struct, with no record. See GT_KIND_DLPACK in bridge.h.
func (f *frame) lentDLPack(name string) *tensor.Tensor {
	value, operation := f.next(name, C.GT_KIND_DLPACK), f.name
	f.name = importName
	in := f.newInput()
	var foreign exchange.Foreign
	readOnly := f.readDLPack(&foreign, value.pointer, value.integer != 0, in.array.Dims[:])
	if (foreign.Device != core.CPU && f.framework.callbacks == nil) || !foreign.IsAligned() {
		f.failf(core.ErrBuffer, "%s is not aligned host memory, so it cannot be lent", name)
	}
	f.name = operation
	return in.lent(&foreign.View, foreign.Device, readOnly)
}

// readDLPack checks a DLManagedTensorVersioned or a DLManagedTensor. The strides go in buffer if there is room.
func (f *frame) readDLPack(into *exchange.Foreign, source unsafe.Pointer, versioned bool, buffer []int) (readOnly bool) {
	described := &(*C.DLManagedTensor)(source).dl_tensor
	if versioned {
		managed := (*C.DLManagedTensorVersioned)(source)
		if managed.version.major != 1 {
			f.failf(core.ErrBuffer, "the record is DLPack %d.%d, and gotensor reads version 1",
				managed.version.major, managed.version.minor)
		}
		described, readOnly = &managed.dl_tensor, managed.flags&C.DLPACK_FLAG_BITMASK_READ_ONLY != 0
	}
	rank := int(described.ndim)
	if rank < 0 || rank > core.MaxRank {
		f.failf(core.ErrBuffer, "the array has %d axes, and a tensor has from 0 to %d", rank, core.MaxRank)
	}
	if rank > 0 && described.shape == nil {
		f.failf(core.ErrBuffer, "the DLPack record is malformed: it has %d axes and no shape", rank)
	}
	record := exchange.DLPack{
		// Read as an integer, since Go aborts on a pointer that is absurdly small.
		Data:       *(*uintptr)(unsafe.Pointer(&described.data)),
		ByteOffset: uint64(described.byte_offset),
		DeviceType: int32(described.device.device_type),
		DeviceID:   int32(described.device.device_id),
		Type:       exchange.DLPackType{Code: uint8(described.dtype.code), Bits: uint8(described.dtype.bits)},
		Lanes:      uint16(described.dtype.lanes),
	}
	if rank > 0 {
		record.Shape = unsafe.Slice((*int)(unsafe.Pointer(described.shape)), rank)
		if described.strides != nil {
			record.Strides = unsafe.Slice((*int)(unsafe.Pointer(described.strides)), rank)
		}
	}
	var err error
	*into, err = exchange.FromDLPack(&record, buffer)
	f.checkNamed(err)
	return readOnly
}

func fromInterface(f *frame) {
	terms := f.loan()
	foreign, err := exchange.FromInterface(
		uintptr(f.int("data")), core.DType(f.dtype()), f.ints("shape"), f.optionalInts("strides"), f.bool("on_gpu"))
	f.checkNamed(err)
	if foreign.AskDriver && foreign.Size() == 0 { // it has no address to ask about
		device, err := cuda.DeviceOfStream(terms.stream)
		f.checkNamed(err)
		foreign.Device = core.Device(device)
	}
	f.adopt(&foreign, terms, core.ErrValue)
}

func wrap(f *frame) {
	terms := f.loan()
	foreign := exchange.Foreign{View: core.View{
		Addr: core.Addr(f.int("data")), DType: core.DType(f.dtype()),
		Layout: core.Layout{Shape: f.ints("dims"), Strides: f.optionalInts("strides")},
	}, Device: core.Device(f.device())}
	f.checkNamed(foreign.CheckForeign())
	f.adopt(&foreign, terms, core.ErrValue)
}

// adopt gives a tensor on foreign memory, or a copy of memory that is unaligned. refusal is the kind of error
// for an array that cannot be taken.
func (f *frame) adopt(foreign *exchange.Foreign, terms loan, refusal error) {
	if foreign.AskDriver && foreign.Size() > 0 {
		device, err := cuda.DeviceOf(uintptr(foreign.Addr))
		f.checkNamed(err)
		foreign.Device = core.Device(device)
	}
	switch aligned := foreign.IsAligned(); {
	case aligned && foreign.Device == core.CPU: // the record is all that such memory needs
		f.describe(&foreign.View, core.CPU, terms.readOnly).shared_record = addressOf(terms.owner)
	case aligned:
		f.give(borrow(*foreign, terms))
	case terms.mayCopy:
		bytes, err := borrow(foreign.AsBytes(), terms)
		f.check(err)
		defer bytes.Release()
		copied, err := bytes.Copy(tensor.OnStream(terms.stream))
		f.check(err)
		arrayOf(copied).DType, arrayOf(copied).Layout = foreign.DType, core.RowMajor(foreign.Shape, nil)
		f.give(copied, nil)
	default:
		f.failf(refusal, "address %#x is not aligned for %s, so the array cannot be used without a copy",
			foreign.Addr, foreign.DType)
	}
}

// borrow gives a tensor that holds a count on the owner's record until the work on it has finished.
func borrow(foreign exchange.Foreign, terms loan) (*tensor.Tensor, error) {
	owner := terms.owner
	t, err := tensor.Wrap(tensor.Memory{
		Pointer: uintptr(foreign.Addr), Device: tensor.Device(foreign.Device), DType: tensor.DType(foreign.DType),
		Shape: foreign.Shape, Strides: foreign.Strides, Stream: terms.stream, ReadOnly: terms.readOnly,
		Release: func() { C.gt_release(owner, false) },
	})
	if err == nil {
		C.gt_retain(owner)
	}
	return t, err
}
