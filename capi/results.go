package main

// #include "runtime.h"
import "C"

import (
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/exchange"
	"gotensor/pkg/tensor"
)

func (f *frame) nextResult(kind C.gt_kind) *C.gt_result {
	result := &f.call.results[f.call.result_count]
	f.call.result_count++
	result.kind = kind
	return result
}

func (f *frame) giveInt(value int) { f.nextResult(C.GT_KIND_INT).integer = C.int64_t(value) }

func (f *frame) giveBool(value bool) {
	if value {
		f.giveInt(1)
	} else {
		f.giveInt(0)
	}
}

func (f *frame) giveText(text string) {
	f.nextResult(C.GT_KIND_TEXT)
	setText(f.call.message[:], text)
}

// give hands a tensor, and the count that it holds, to the caller. One that lies in an input's memory shares
// that input's record.
func (f *frame) give(t *tensor.Tensor, err error) {
	f.check(err)
	array := arrayOf(t)
	result := f.describe(&array.View, array.Device, array.ReadOnly)
	for _, in := range f.inputs[:f.used] {
		if in.array.Storage == array.Storage {
			result.shared_record = addressOf(f.ownerOf(in))
			result.array.is_framework_array = C.bool(in.fromFramework)
		}
	}
	switch {
	case array.Lent: // it is the input that out named
		return
	case result.shared_record == 0:
		result.new_ticket = C.uint64_t(f.newTicket(array.Storage))
	case bool(result.array.is_framework_array):
		array.Storage.Release()
	default: // a view, which did not come from the spare arrays
		t.Release()
		return
	}
	array.Storage, array.ReadOnly = nil, false
	core.SpareArrays.Put(array)
}

func (f *frame) giveTwo(first, second *tensor.Tensor, err error) {
	f.give(first, err)
	f.give(second, nil)
}

func (f *frame) giveThree(first, second, third *tensor.Tensor, err error) {
	f.giveTwo(first, second, err)
	f.give(third, nil)
}

// describe starts an array result. The caller says what keeps it alive.
func (f *frame) describe(view *core.View, device core.Device, readOnly bool) *C.gt_result {
	result := f.nextResult(C.GT_KIND_ARRAY)
	result.shared_record, result.new_ticket, result.holds_buffers = 0, 0, false
	array := &result.array
	array.data, array.dtype, array.device = C.uintptr_t(view.Addr), C.gt_dtype(view.DType), C.gt_device(device)
	shape, strides := view.Shape, view.Strides[:len(view.Shape)]
	array.ndim, array.read_only, array.is_framework_array = C.int32_t(len(shape)), C.bool(readOnly), false
	dims := result.dims[:2*len(shape)]
	for axis, length := range shape {
		dims[axis], dims[len(shape)+axis] = C.int64_t(length), C.int64_t(strides[axis])
	}
	array.exports_as_it_is = C.bool(exchange.ExportsAsItIs(view, device))
	return result
}

// addressOf lets Go store a record in memory that C has not initialised, where it may not write a pointer.
func addressOf(record *C.gt_record) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(record))) }
