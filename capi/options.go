package main

// #include "runtime.h"
import "C"

import (
	"gotensor/internal/core"
	"gotensor/pkg/tensor"
)

func hasOptions(args []C.gt_value) bool { return len(args) > 0 && args[len(args)-1].name != nil }

// takeOptions reads the options, which come last, and leaves the rest for the operation.
func (f *frame) takeOptions() {
	args := f.args
	for hasOptions(args) {
		last := len(args) - 1
		args, f.args = args[:last], args[last:]
		if name := borrowText(f.args[0].name); name == "segments" {
			args = f.takeSegments(args)
		} else {
			f.takeOption(name)
		}
	}
	f.args = args
}

func (f *frame) takeOption(name string) {
	add := func(wanted bool, option tensor.Option) {
		if wanted {
			f.options = append(f.options, option)
		}
	}
	switch name {
	case "stream":
		add(true, tensor.OnStream(f.stream()))
	case "out":
		add(true, tensor.Out(f.tensor(name)))
	case "allocator":
		add(true, tensor.WithAllocator(allocator{*(*C.gt_allocator)(f.pointer())}))
	case "framework":
		f.framework = framework{frame: f, callbacks: (*C.gt_framework)(f.pointer())}
		add(true, tensor.WithAllocator(&f.framework))
	case "device":
		add(true, tensor.OnDevice(f.device()))
	case "rows", "size", "count":
		add(true, tensor.Rows(f.int(name)))
	case "first_id":
		if f.nextIs(C.GT_KIND_UINT) {
			add(true, tensor.FirstID(f.uint(name)))
		} else {
			add(true, tensor.FirstID(f.int(name)))
		}
	case "fill":
		add(true, f.fill())
	case "dtype":
		add(true, tensor.ResultType(f.dtype()))
	case "in_place":
		add(f.bool(name), tensor.InPlace())
	case "axis":
		add(true, f.axis())
	case "keepdims":
		add(f.bool(name), tensor.KeepDims())
	case "flattened":
		add(f.bool(name), tensor.Flattened())
	case "descending":
		add(f.bool(name), tensor.Descending())
	case "include_initial":
		add(f.bool(name), tensor.IncludeInitial())
	case "check":
		add(!f.bool(name), tensor.Unchecked())
	case "by_row":
		add(f.bool(name), tensor.ByRow())
	case "normalize":
		add(f.bool(name), tensor.Normalize())
	default:
		f.failf(core.ErrInternal, "there is no option %s", name)
	}
}

// fill takes a number, or a tensor of one element.
func (f *frame) fill() tensor.Option {
	const name = "fill"
	switch {
	case f.nextIs(C.GT_KIND_INT):
		return tensor.Fill(f.int(name))
	case f.nextIs(C.GT_KIND_UINT):
		return tensor.Fill(f.uint(name))
	case !f.nextIs(C.GT_KIND_ARRAY):
		return tensor.Fill(f.float(name))
	}
	switch t := f.tensor(name); {
	case t.Size() != 1:
		f.failf(core.ErrSize, "fill has shape %s, and must be one value", core.FormatShape(t.Shape()))
		return tensor.Option{}
	case t.DType() == tensor.String:
		return fillFrom[string](f, t, tensor.String)
	case t.DType() == tensor.Uint64:
		return fillFrom[uint64](f, t, tensor.Uint64)
	case t.DType().IsFloat():
		return fillFrom[float64](f, t, tensor.Float64)
	default:
		return fillFrom[int64](f, t, tensor.Int64)
	}
}

func fillFrom[T tensor.Element](f *frame, t *tensor.Tensor, widest tensor.DType) tensor.Option {
	widened, err := t.AsType(widest)
	f.check(err)
	defer widened.Release()
	values, err := tensor.Values[T](widened)
	f.check(err)
	return tensor.Fill(values[0])
}

// allocator adapts a gt_allocator.
type allocator struct{ callbacks C.gt_allocator }

func (a allocator) Allocate(size int, device tensor.Device, stream tensor.Stream) (uintptr, error) {
	return uintptr(C.gt_call_allocate(a.callbacks, C.size_t(size), C.gt_device(device), C.uintptr_t(stream))), nil
}

func (a allocator) Free(pointer uintptr, size int, device tensor.Device) {
	C.gt_call_deallocate(a.callbacks, C.uintptr_t(pointer), C.size_t(size), C.gt_device(device))
}
