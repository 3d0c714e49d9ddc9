package main

/*
#include "runtime.h"

static gt_reply ask(gt_framework *framework, gt_request request) { return framework->ask(framework, request); }
*/
import "C"

import (
	"errors"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/exchange"
	"gotensor/pkg/tensor"
)

// framework adapts a gt_framework to core.Framework. It travels as an Allocator, so that the Go API needs no option
// that only the bindings could use.
type framework struct {
	tensor.Allocator // never called
	frame            *frame
	callbacks        *C.gt_framework
}

var _ core.Framework = (*framework)(nil)

var errFramework = errors.New("the framework refused a request")

func (w *framework) ask(kind C.gt_request_kind, device core.Device, dtype core.DType, address core.Addr, count int) (C.gt_reply, error) {
	reply := C.ask(w.callbacks, C.gt_request{
		kind: kind, device: C.gt_device(device), dtype: C.gt_dtype(dtype),
		address: C.uintptr_t(address), count: C.int64_t(count),
	})
	if !reply.granted {
		return reply, errFramework
	}
	return reply, nil
}

func (w *framework) Stream(device core.Device) (core.Stream, error) {
	reply, err := w.ask(C.GT_ASK_STREAM, device, 0, 0, 0)
	return core.Stream(reply.value), err
}

// NewArray makes the array one of the call's inputs, so that a result in it shares its record.
func (w *framework) NewArray(shape []int, dtype core.DType, device core.Device) (*core.Storage, error) {
	reply, err := w.ask(C.GT_ASK_ARRAY, device, dtype, core.AddrOf(unsafe.Pointer(unsafe.SliceData(shape))), len(shape))
	if err != nil {
		return nil, err
	}
	in := w.frame.newInput()
	in.record, in.fromFramework = reply.record, true
	in.borrow(device, core.Addr(reply.value), core.Count(shape)*dtype.Size())
	in.borrowed.Retain() // the caller's count
	return in.array.Storage, nil
}

func (w *framework) Upload(src core.Addr, size int, device core.Device) (core.Addr, error) {
	reply, err := w.ask(C.GT_ASK_UPLOAD, device, core.Uint8, src, size)
	return core.Addr(reply.value), err
}

// lend gives a tensor on a framework's array, for a guest's call. Nothing tracks the work on it.
func lend(f *frame) {
	f.name = importName
	owner, device := (*C.gt_record)(f.pointer()), f.device()
	foreign, err := exchange.FromInterface(uintptr(f.int("data")), core.DType(f.dtype()), f.ints("shape"), f.ints("strides"), false)
	f.checkNamed(err)
	if !foreign.IsAligned() {
		f.failf(core.ErrValue, "address %#x is not aligned for %s", foreign.Addr, foreign.DType)
	}
	f.describe(&foreign.View, core.Device(device), false).shared_record = addressOf(owner)
}
