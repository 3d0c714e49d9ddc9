package main

// #include "runtime.h"
import "C"

import (
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/expr"
	"gotensor/pkg/tensor"
)

// frame is one call from C. An operation reads its positional arguments from it in order.
type frame struct {
	call      *C.gt_call
	name      string
	args      []C.gt_value
	options   []tensor.Option
	inputs    []*input // the first used of them belong to this call; the rest are kept for reuse
	used      int
	framework framework // its callbacks are nil unless this is a guest's call
	dims      [2 * core.MaxRank]int
	element   uint64           // the memory of a tensor that is one number
	list      []*tensor.Tensor // of inputs
	operands  []any            // of an expression: inputs, and pointers into numbers
	numbers   []expr.Number

	spareTicket uint64 // or 0
	bySegments  bool   // the options hold segments, so there are no seq_ids
}

// input is a tensor that lasts for one call, on memory that the caller keeps alive.
type input struct {
	array         core.Array
	borrowed      core.Storage
	record        *C.gt_record // nil for memory that is only lent for the call
	fromFramework bool         // it is an array that a framework made during the call
}

// A Tensor is nothing but an Array.
var _ [unsafe.Sizeof(core.Array{})]byte = [unsafe.Sizeof(tensor.Tensor{})]byte{}

func tensorOf(array *core.Array) *tensor.Tensor { return (*tensor.Tensor)(unsafe.Pointer(array)) }
func arrayOf(t *tensor.Tensor) *core.Array      { return (*core.Array)(unsafe.Pointer(t)) }

func (f *frame) reset() {
	for _, in := range f.inputs[:f.used] {
		in.array.Storage, in.fromFramework = nil, false
	}
	if f.spareTicket != 0 {
		tickets.giveBack(f.spareTicket)
		f.spareTicket = 0
	}
	if len(f.options) > 0 {
		clear(f.options)
		f.options = f.options[:0]
		f.framework.callbacks, f.bySegments = nil, false
	}
	f.call, f.name, f.args, f.used = nil, "", nil, 0
}

func (f *frame) nextIs(kind C.gt_kind) bool { return len(f.args) > 0 && f.args[0].kind == kind }

// skipNone steps over an optional argument that is absent.
func (f *frame) skipNone() bool {
	absent := f.nextIs(C.GT_KIND_NONE)
	if absent {
		f.args = f.args[1:]
	}
	return absent
}

var kindNames = [...]string{
	C.GT_KIND_NONE: "None", C.GT_KIND_INT: "an integer", C.GT_KIND_UINT: "an integer", C.GT_KIND_FLOAT: "a float",
	C.GT_KIND_INTS: "a tuple", C.GT_KIND_TEXT: "a string", C.GT_KIND_ARRAY: "a tensor", C.GT_KIND_POINTER: "a pointer",
	C.GT_KIND_DLPACK: "an array", C.GT_KIND_BOOL: "a bool", C.GT_KIND_HUGE: "an integer",
}

func (f *frame) next(name string, kind C.gt_kind) *C.gt_value {
	if !f.nextIs(kind) {
		panic(wrongKind{name, kind})
	}
	value := &f.args[0]
	f.args = f.args[1:]
	return value
}

// wrongKind is the failure of next. With no call to make, that is inlined.
type wrongKind struct {
	name   string
	wanted C.gt_kind
}

// explain takes the arguments that were left.
func (w wrongKind) explain(args []C.gt_value) error {
	switch {
	case len(args) == 0:
		return core.Errorf(core.ErrType, "%s is missing", w.name)
	case args[0].kind == C.GT_KIND_UINT && w.wanted == C.GT_KIND_INT:
		return core.Errorf(core.ErrOverflow, "%s is %d, which does not fit int64", w.name, uint64(args[0].integer))
	case args[0].kind == C.GT_KIND_OTHER:
		return core.Errorf(core.ErrType, "%s is a %s, and must be %s", w.name, textOf(&args[0]), kindNames[w.wanted])
	}
	return core.Errorf(core.ErrType, "%s is %s, and must be %s", w.name, kindNames[args[0].kind], kindNames[w.wanted])
}

func textOf(value *C.gt_value) string { return unsafe.String((*byte)(value.pointer), value.integer) }

func (f *frame) int(name string) int     { return int(f.next(name, C.GT_KIND_INT).integer) }
func (f *frame) uint(name string) uint64 { return uint64(f.next(name, C.GT_KIND_UINT).integer) }
func (f *frame) bool(name string) bool   { return f.int(name) != 0 }
func (f *frame) dtype() tensor.DType     { return tensor.DType(f.int("dtype")) }
func (f *frame) device() tensor.Device   { return tensor.Device(f.int("device")) }
func (f *frame) pointer() unsafe.Pointer { return f.next("an argument", C.GT_KIND_POINTER).pointer }

func (f *frame) float(name string) float64 { return float64(f.next(name, C.GT_KIND_FLOAT).number) }

func (f *frame) stream() tensor.Stream {
	handle := f.int("stream")
	if handle < 0 {
		f.failf(core.ErrValue, "stream is %d, and a handle cannot be negative", handle)
	}
	return tensor.Stream(handle)
}

// ints is valid only during the call. It is not nil even when it is empty.
func (f *frame) ints(name string) []int {
	value := f.next(name, C.GT_KIND_INTS)
	return f.intsAt(name, value.pointer, int(value.integer))
}

func (f *frame) intsAt(name string, first unsafe.Pointer, count int) []int {
	switch {
	case count < 0:
		f.failf(core.ErrSize, "%s has %d entries, and that cannot be negative", name, count)
	case count == 0:
		return []int{}
	case first == nil:
		f.failf(core.ErrValue, "%s is NULL", name)
	}
	return unsafe.Slice((*int)(first), count)
}

func (f *frame) optionalInts(name string) []int {
	if f.skipNone() {
		return nil
	}
	return f.ints(name)
}

func (f *frame) array(name string) *C.gt_array {
	return (*C.gt_array)(f.next(name, C.GT_KIND_ARRAY).pointer)
}

func readView(view *core.View, described *C.gt_array) {
	rank := int(described.ndim)
	dims := unsafe.Slice((*int)(unsafe.Add(unsafe.Pointer(described), C.sizeof_gt_array)), 2*rank)
	view.Addr, view.DType = core.Addr(described.data), core.DType(described.dtype)
	view.Shape, view.Strides = dims[:rank:rank], dims[rank:]
}

// requireInheritable takes an array of the parent process. Its memory is then simply borrowed, so that this runtime
// never pools or counts it.
func (f *frame) requireInheritable(name string, array *core.Array) {
	if array.Device != core.CPU {
		f.failf(core.ErrCUDA, "%s is a CUDA tensor that was inherited from the parent process", name)
	}
	if array.DType == core.String {
		f.refuseInherited(name)
	}
}

func (f *frame) refuseInherited(name string) {
	f.failf(errFork, "%s was inherited through fork, which only numeric CPU tensors survive; "+
		"use the spawn start method", name)
}

func (f *frame) newInput() *input {
	if f.used == len(f.inputs) {
		f.inputs = append(f.inputs, makeInput())
	}
	f.used++
	return f.inputs[f.used-1]
}

func makeInput() *input {
	in := &input{array: core.Array{Lent: true}}
	in.borrowed.Init(core.CPU, 0, 0, nil) // a count that is never dropped
	return in
}

// borrow gives the input a storage for memory that Go does not look after.
func (in *input) borrow(device core.Device, addr core.Addr, size int) {
	in.borrowed.Device, in.borrowed.Addr, in.borrowed.Size = device, addr, size
	in.array.Storage = &in.borrowed
}

// lent makes the input a tensor on memory that has no record.
func (in *input) lent(view *core.View, device core.Device, readOnly bool) *tensor.Tensor {
	array := &in.array
	array.View, array.Device, array.ReadOnly, in.record = *view, device, readOnly, nil
	in.borrow(device, view.Addr, 0)
	return tensorOf(array)
}

// ownerOf gives the record that keeps an input's memory alive after the call.
func (f *frame) ownerOf(in *input) *C.gt_record {
	if in.record == nil {
		f.failf(core.ErrBuffer, "the result would outlive an array that is only lent for the call")
	}
	return in.record
}

func (f *frame) tensor(name string) *tensor.Tensor {
	if f.nextIs(C.GT_KIND_DLPACK) {
		return f.lentDLPack(name)
	}
	described, in := f.array(name), f.newInput()
	array := &in.array
	readView(&array.View, described)
	array.Device, array.ReadOnly, in.record = core.Device(described.device), bool(described.read_only), described.record
	switch {
	case in.record.runtime != &C.gt_runtime_v1:
		f.requireInheritable(name, array)
		fallthrough
	case in.record.ticket == 0:
		in.borrow(array.Device, array.Addr, 0)
	default:
		array.Storage = (*tickets.slot(uint64(in.record.ticket))).(*core.Storage)
	}
	return tensorOf(array)
}

func (f *frame) optionalTensor(name string) *tensor.Tensor {
	if f.skipNone() {
		return nil
	}
	return f.tensor(name)
}

// tensors reads all the arguments but the last few. The slice is valid only during the call.
func (f *frame) tensors(name string, leave int) []*tensor.Tensor {
	f.list = f.list[:0]
	for len(f.args) > leave {
		f.list = append(f.list, f.tensor(name))
	}
	return f.list
}
