package main

// #include "runtime.h"
import "C"

import (
	"strings"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/pkg/cuda"
	"gotensor/pkg/tensor"
)

// operations are what C and Python can call, by name. A new one needs a row here, and no C in pybind.
var operations = map[string]func(f *frame){
	"empty": func(f *frame) { f.give(tensor.Empty(f.ints("shape"), f.dtype(), f.options...)) },
	"zeros": func(f *frame) { f.give(tensor.Zeros(f.ints("shape"), f.dtype(), f.options...)) },
	"full":  full,

	"index":   index,
	"slice":   func(f *frame) { f.give(f.tensor("the tensor").Slice(f.ints("start"), f.ints("stop"))) },
	"permute": func(f *frame) { f.give(f.tensor("the tensor").Permute(f.ints("axes")...)) },
	"reshape": func(f *frame) {
		f.give(f.tensor("the tensor").Reshape(f.ints("shape"), tensor.CopyMode(f.int("copy")), f.options...))
	},
	"copy":   func(f *frame) { f.give(f.tensor("the tensor").Copy(f.options...)) },
	"astype": func(f *frame) { f.give(f.tensor("the tensor").AsType(f.dtype(), f.options...)) },
	"to":     func(f *frame) { f.give(f.tensor("the tensor").To(f.device(), f.options...)) },
	"assign": func(f *frame) { f.check(f.tensor("the tensor").Assign(f.tensor("the value"), f.options...)) },

	"is_compact": func(f *frame) { f.giveBool(f.tensor("the tensor").IsCompact()) },
	"stream":     func(f *frame) { f.giveInt(int(f.tensor("the tensor").Stream())) },
	"share":      func(f *frame) { f.check(f.tensor("the tensor").Share(f.stream())) },
	"wait":       func(f *frame) { f.check(f.tensor("the tensor").Wait()) },

	"sigmoid":       unary(tensor.Sigmoid, "x"),
	"softmax":       unary(tensor.Softmax, "x"),
	"transpose":     unary(tensor.Transpose, "x"),
	"row_ranges":    unary(tensor.RowRanges, "mask"),
	"reduce_max":    binary(tensor.ReduceMax, "x", "seq_ids"),
	"reduce_min":    binary(tensor.ReduceMin, "x", "seq_ids"),
	"reduce_sum":    binary(tensor.ReduceSum, "x", "seq_ids"),
	"reduce_mean":   binary(tensor.ReduceMean, "x", "seq_ids"),
	"reduce_argmax": binary(tensor.ReduceArgmax, "x", "seq_ids"),
	"copy_rows":     binary(tensor.CopyRows, "x", "ranges"),
	"filter_rows":   binary(tensor.FilterRows, "x", "mask"),
	"take_rows":     binary(tensor.TakeRows, "x", "indices"),
	"mean_pool":     binary(tensor.MeanPool, "hidden", "mask"),
	"concat":        func(f *frame) { f.give(tensor.Concat(f.tensors("a tensor"), f.options...)) },
	"topk":          func(f *frame) { f.giveTwo(tensor.TopK(f.tensor("x"), f.int("k"), f.options...)) },

	"threshold":      threshold,
	"detect":         detect,
	"create_seq_ids": createSeqIDs,
	"offset_seq_ids": offsetSeqIDs,
	"windows":        windows,

	"from_dlpack":    fromDLPack,
	"from_interface": fromInterface,
	"wrap":           wrap,
	"hand_over":      func(f *frame) { f.order(f.tensor("the tensor"), f.stream(), core.HandOver) },
	"mark_exported":  func(f *frame) { f.order(f.tensor("the tensor"), core.LegacyStream, core.ExportUnordered) },

	"unpack_strings": unpackStrings,
	"pack_strings":   packStrings,
	"create_strings": createStrings,
	"get_string":     getString,
	"set_string":     setString,

	"from_buffers":   fromBuffers,
	"from_c_buffers": fromCBuffers,
	"gather":         gather,
	"flush":          flush,
	"set":            func(f *frame) { f.check(f.scattered().Set(f.tensor("data"), f.options...)) },
	"scattered_to":   func(f *frame) { f.give(f.scattered().To(f.device(), f.options...)) },
	"scattered_size": scatteredSize,

	"synchronize":     func(f *frame) { f.check(tensor.Synchronize()) },
	"empty_cache":     func(f *frame) { f.check(tensor.EmptyCache()) },
	"memory_stats":    memoryStats,
	"get_num_threads": func(f *frame) { f.giveInt(tensor.NumThreads()) },
	"set_num_threads": func(f *frame) { f.check(tensor.SetNumThreads(f.int("the number"))) },
	"simd":            func(f *frame) { f.giveText(tensor.SIMD()) },
	"cuda_archs":      func(f *frame) { f.giveText(strings.Join(cuda.Archs(), " ")) },
	"device_count":    deviceCount,
	"device_name":     deviceName,
}

func unary(operation func(*tensor.Tensor, ...tensor.Option) (*tensor.Tensor, error), name string) func(*frame) {
	return func(f *frame) { f.give(operation(f.tensor(name), f.options...)) }
}

func binary(
	operation func(_, _ *tensor.Tensor, _ ...tensor.Option) (*tensor.Tensor, error), first, second string,
) func(*frame) {
	return func(f *frame) { f.give(operation(f.tensor(first), f.tensor(second), f.options...)) }
}

// index is Tensor.Index without the tensors, since a view needs nothing but its parent's record.
func index(f *frame) {
	parent, words := f.array("the tensor"), f.ints("selectors")
	selectors := unsafe.Slice((*core.Selector)(unsafe.Pointer(unsafe.SliceData(words))), len(words)/4)
	var whole core.View
	readView(&whole, parent)
	view, err := whole.Index(selectors, f.dims[:])
	f.checkNamed(err)
	f.describe(&view, core.Device(parent.device), parent.read_only != 0).shared_record = addressOf(parent.record)
}

// full takes its device as an argument, so that the same options suit both of its steps.
func full(f *frame) {
	value, shape, dtype, device := f.tensor("value"), f.ints("shape"), f.dtype(), f.device()
	result, err := tensor.Empty(shape, dtype, append(f.options, tensor.OnDevice(device))...)
	f.check(err)
	if err = result.Assign(value, f.options...); err != nil {
		result.Release()
	}
	f.give(result, err)
}

func threshold(f *frame) {
	if x := f.tensor("x"); f.nextIs(C.GT_KIND_FLOAT) {
		f.give(tensor.Threshold(x, f.float("value"), f.options...))
	} else {
		f.give(tensor.Threshold(x, f.tensor("value"), f.options...))
	}
}

func detect(f *frame) {
	if logits, seqIDs := f.tensor("logits"), f.optionalTensor("seq_ids"); f.nextIs(C.GT_KIND_FLOAT) {
		f.giveTwo(tensor.Detect(logits, seqIDs, f.float("value"), f.options...))
	} else {
		f.giveTwo(tensor.Detect(logits, seqIDs, f.tensor("value"), f.options...))
	}
}

func createSeqIDs(f *frame) {
	if rows, length, dtype := f.int("rows"), f.int("fea_len"), f.dtype(); f.nextIs(C.GT_KIND_UINT) {
		f.give(tensor.CreateSeqIDs(rows, length, dtype, f.uint("start"), f.options...))
	} else {
		f.give(tensor.CreateSeqIDs(rows, length, dtype, f.int("start"), f.options...))
	}
}

func offsetSeqIDs(f *frame) {
	if ids := f.tensor("ids"); f.nextIs(C.GT_KIND_UINT) {
		f.check(tensor.OffsetSeqIDs(ids, f.uint("offset"), f.options...))
	} else {
		f.check(tensor.OffsetSeqIDs(ids, f.int("offset"), f.options...))
	}
}

func windows(f *frame) {
	f.giveThree(tensor.Windows(f.tensor("tokens"), f.tensor("offsets"), tensor.WindowFormat{
		Length: f.int("length"), Overlap: f.int("overlap"), Pad: f.int("pad"),
		Prefix: f.ints("prefix"), Suffix: f.ints("suffix"),
	}, f.options...))
}

func memoryStats(f *frame) {
	stats, err := tensor.Stats(f.device())
	f.checkNamed(err)
	f.giveInt(stats.LiveBytes)
	f.giveInt(stats.CachedBytes)
}

func deviceCount(f *frame) {
	count, err := cuda.DeviceCount()
	f.check(err)
	f.giveInt(count)
}

func deviceName(f *frame) {
	name, err := cuda.DeviceName(f.int("ordinal"))
	f.check(err)
	f.giveText(name)
}
