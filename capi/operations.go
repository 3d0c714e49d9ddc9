package main

// #include "runtime.h"
import "C"

import (
	"cmp"
	"strings"

	"gotensor/internal/core"
	"gotensor/pkg/cuda"
	"gotensor/pkg/tensor"
)

// operations are what C and Python can call, by name, with the number of their positional arguments.
// A new one needs a row here, and no C in pybind.
var operations = map[string]operation{
	"empty": {2, func(f *frame) { f.give(tensor.Empty(f.ints("shape"), f.dtype(), f.options...)) }},
	"zeros": {2, func(f *frame) { f.give(tensor.Zeros(f.ints("shape"), f.dtype(), f.options...)) }},
	"full":  {4, full},

	"index":         {2, index},
	"pick":          {4, pick},
	"assign_number": {3, assignNumber},
	"assign_where":  {3, assignWhere},
	"slice":         {3, func(f *frame) { f.give(f.tensor("the tensor").Slice(f.ints("start"), f.ints("stop"))) }},
	"permute":       {2, func(f *frame) { f.give(f.tensor("the tensor").Permute(f.ints("axes")...)) }},
	"reshape": {3, func(f *frame) {
		f.give(f.tensor("the tensor").Reshape(f.ints("shape"), tensor.CopyMode(f.int("copy")), f.options...))
	}},
	"copy":   {1, func(f *frame) { f.give(f.tensor("the tensor").Copy(f.options...)) }},
	"astype": {2, func(f *frame) { f.give(f.tensor("the tensor").AsType(f.dtype(), f.options...)) }},
	"to":     {2, func(f *frame) { f.give(f.tensor("the tensor").To(f.device(), f.options...)) }},
	"assign": {2, func(f *frame) { f.check(f.tensor("the tensor").Assign(f.tensor("the value"), f.options...)) }},

	"is_compact": {1, func(f *frame) { f.giveBool(f.tensor("the tensor").IsCompact()) }},
	"stream":     {1, func(f *frame) { f.giveInt(int(f.tensor("the tensor").Stream())) }},
	"share":      {2, func(f *frame) { f.check(f.tensor("the tensor").Share(f.stream())) }},
	"wait":       {1, func(f *frame) { f.check(f.tensor("the tensor").Wait()) }},

	"evaluate": {1 + orMore, evaluate},

	"sigmoid":     unary(tensor.Sigmoid, "x"),
	"softmax":     unary(tensor.Softmax, "x"),
	"transpose":   unary(tensor.Transpose, "x"),
	"row_ranges":  unary(tensor.RowRanges, "mask"),
	"copy_rows":   binary(tensor.CopyRows, "x", "ranges"),
	"filter_rows": binary(tensor.FilterRows, "x", "mask"),
	"take_rows":   binary(tensor.TakeRows, "x", "indices"),
	"mean_pool":   binary(tensor.MeanPool, "hidden", "mask"),
	"topk":        {2, func(f *frame) { f.giveTwo(tensor.TopK(f.tensor("x"), f.int("k"), f.options...)) }},

	"segments_by_id":      segmenting(tensor.SegmentsByID, "ids"),
	"segments_by_key":     segmenting(tensor.SegmentsByKey, "keys"),
	"segments_by_offsets": segmenting(tensor.SegmentsByOffsets, "offsets"),
	"segments_by_length":  segmenting(tensor.SegmentsByLength, "lengths"),
	"reduce_max":          bySegment(tensor.ReduceMax),
	"reduce_min":          bySegment(tensor.ReduceMin),
	"reduce_sum":          bySegment(tensor.ReduceSum),
	"reduce_mean":         bySegment(tensor.ReduceMean),
	"reduce_argmax":       bySegment(tensor.ReduceArgmax),
	"reduce_argmin":       bySegment(tensor.ReduceArgmin),
	"segment_softmax":     bySegment(tensor.SegmentSoftmax),
	"segment_topk":        {3, segmentTopK},

	"pool":      {3, pool},
	"normalize": unary(tensor.UnitLength, "x"),
	"search":    {4, search},

	"sum":            unary(tensor.Sum, "x"),
	"mean":           unary(tensor.Mean, "x"),
	"max":            unary(tensor.Max, "x"),
	"min":            unary(tensor.Min, "x"),
	"argmax":         unary(tensor.Argmax, "x"),
	"argmin":         unary(tensor.Argmin, "x"),
	"any":            unary(tensor.AnyTrue, "x"),
	"all":            unary(tensor.AllTrue, "x"),
	"cumulative_sum": unary(tensor.CumulativeSum, "x"),
	"sort":           unary(tensor.Sort, "x"),
	"argsort":        unary(tensor.Argsort, "x"),
	"nonzero":        unary(tensor.Nonzero, "x"),
	"concat":         {orMore, func(f *frame) { f.give(tensor.Concat(f.tensors("a tensor", 0), f.options...)) }},
	"stack":          {orMore, func(f *frame) { f.give(tensor.Stack(f.tensors("a tensor", 0), f.options...)) }},
	"arange":         {4, arange},

	"threshold":      {2, threshold},
	"detect":         {3, detect},
	"create_seq_ids": {4, createSeqIDs},
	"offset_seq_ids": {2, offsetSeqIDs},

	"unpad":      {2, unpad},
	"pad":        {5, pad},
	"windows":    {10, windows},
	"unwindow":   {4, unwindow},
	"batches":    {4, batches},
	"batch_take": {5, batchTake},
	"batch_put":  {7, batchPut},

	"from_dlpack":    {6, fromDLPack},
	"from_interface": {9, fromInterface},
	"wrap":           {9, wrap},
	"lend":           {6, lend},
	"hand_over":      {2, func(f *frame) { f.check(f.tensor("the tensor").HandBack(f.stream())) }},
	"to_dlpack":      {6, toDLPack},

	"unpack_strings": {3, unpackStrings},
	"pack_strings":   {1, packStrings},
	"create_strings": {3, createStrings},
	"get_string":     {4, getString},
	"set_string":     {4, setString},

	"from_buffers":   {2 + orMore, fromBuffers},
	"from_c_buffers": {4, fromCBuffers},
	"gather":         {2, gather},
	"flush":          {1, flush},
	"set":            {2, func(f *frame) { f.check(f.scattered().Set(f.tensor("data"), f.options...)) }},
	"scattered_to":   {2, func(f *frame) { f.give(f.scattered().To(f.device(), f.options...)) }},
	"scattered_size": {1, scatteredSize},

	"synchronize":      {0, func(f *frame) { f.check(tensor.Synchronize()) }},
	"release_finished": {0, func(f *frame) { f.check(tensor.ReleaseFinished()) }},
	"empty_cache":      {0, func(f *frame) { f.check(tensor.EmptyCache()) }},
	"set_cache_limit":  {2, func(f *frame) { f.check(tensor.SetCacheLimit(f.int("the limit"), f.device())) }},
	"memory_stats":     {1, memoryStats},
	"get_num_threads":  {0, func(f *frame) { f.giveInt(tensor.NumThreads()) }},
	"set_num_threads":  {1, setNumThreads},
	"simd":             {0, func(f *frame) { f.giveText(tensor.SIMD()) }},
	"cuda_archs":       {0, func(f *frame) { f.giveText(strings.Join(cuda.Archs(), " ")) }},
	"require_cuda":     {0, requireCUDA},
	"device_count":     {0, deviceCount},
	"device_name":      {1, deviceName},
}

func unary(run func(*tensor.Tensor, ...tensor.Option) (*tensor.Tensor, error), name string) operation {
	return operation{1, func(f *frame) { f.give(run(f.tensor(name), f.options...)) }}
}

func binary(run func(_, _ *tensor.Tensor, _ ...tensor.Option) (*tensor.Tensor, error), first, second string) operation {
	return operation{2, func(f *frame) { f.give(run(f.tensor(first), f.tensor(second), f.options...)) }}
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

func memoryStats(f *frame) {
	stats, err := tensor.Stats(f.device())
	f.checkNamed(err)
	f.giveInt(stats.LiveBytes)
	f.giveInt(stats.CachedBytes)
}

// requireCUDA fails, with the reason, unless there is a GPU that gotensor can use.
func requireCUDA(f *frame) {
	if !cuda.Available() {
		_, err := cuda.DeviceCount()
		f.check(cmp.Or(err, core.Errorf(core.ErrCUDA, "the driver has no GPU that gotensor can use")))
	}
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
