package main

// #include "runtime.h"
import "C"

import (
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/exchange"
	"gotensor/pkg/tensor"
)

// fromBuffers takes its pieces as tensors. Those last only for the call, so each is borrowed anew.
func fromBuffers(f *frame) {
	pieces := f.tensors("a buffer", 2)
	for position, in := range f.inputs[:f.used] {
		if in.array.Storage == &in.borrowed {
			terms := loan{owner: f.ownerOf(in), readOnly: in.array.ReadOnly}
			lasting, err := borrow(exchange.Foreign{View: in.array.View}, terms)
			f.check(err)
			defer lasting.Release()
			pieces[position] = lasting
		}
	}
	f.giveScattered(pieces)
}

func fromCBuffers(f *frame) {
	first, count := (*C.gt_buffer)(f.pointer()), f.int("count")
	var pieces []*tensor.Tensor
	for _, buffer := range unsafe.Slice(first, count) {
		piece, err := tensor.Wrap(tensor.Memory{
			Pointer: uintptr(buffer.data), DType: tensor.Uint8, Shape: []int{int(buffer.size)}, ReadOnly: bool(buffer.read_only),
		})
		f.checkNamed(err)
		defer piece.Release()
		pieces = append(pieces, piece)
	}
	f.giveScattered(pieces)
}

// giveScattered describes it as an empty array, whose record holds it.
func (f *frame) giveScattered(pieces []*tensor.Tensor) {
	scattered, err := tensor.FromPieces(pieces, f.ints("shape"), f.dtype())
	f.check(err)
	nothing := core.View{DType: core.Uint8, Layout: core.RowMajor([]int{0}, nil)}
	result := f.describe(&nothing, core.CPU, true)
	result.new_ticket, result.holds_buffers = C.uint64_t(f.newTicket(scattered)), true
}

func gather(f *frame) {
	f.give(f.scattered().Gather(f.bool("sync"), f.options...))
	f.call.results[0].holds_buffers = true // it may be the one buffer itself
}

func (f *frame) scattered() *tensor.Scattered {
	const name = "the scattered tensor"
	record := f.array(name).record
	if record.runtime != &C.gt_runtime_v1 {
		f.refuseInherited(name)
	}
	return (*tickets.slot(uint64(record.ticket))).(*tensor.Scattered)
}

func flush(f *frame) {
	flushed, err := f.scattered().Flush()
	f.check(err)
	f.giveBool(flushed)
}

func scatteredSize(f *frame) {
	scattered := f.scattered()
	f.giveInt(scattered.NBytes())
	f.giveInt(scattered.NumBuffers())
}
