package main

// #include "runtime.h"
import "C"

import "gotensor/pkg/tensor"

// segmenting gives the offsets, the order, the number of rows, and the keys if there are any.
func segmenting(run func(*tensor.Tensor, ...tensor.Option) (tensor.Segments, error), name string) operation {
	return operation{1, func(f *frame) {
		segments, err := run(f.tensor(name), f.options...)
		f.giveTwo(segments.Offsets, segments.Order, err)
		if f.giveInt(segments.Rows); segments.Keys != nil {
			f.give(segments.Keys, nil)
		}
	}}
}

// takeSegments reads the option "segments", which is their number of rows. Their offsets and order come before all of
// the operation's own arguments, which it gives back.
func (f *frame) takeSegments(args []C.gt_value) []C.gt_value {
	rows := f.int("segments")
	f.args, f.bySegments = args, true
	f.options = append(f.options, tensor.By(tensor.Segments{Offsets: f.tensor("offsets"), Order: f.tensor("order"), Rows: rows}))
	return f.args
}

// seqIDs gives nil if segments take their place.
func (f *frame) seqIDs() *tensor.Tensor {
	if f.bySegments {
		return f.optionalTensor("seq_ids")
	}
	return f.tensor("seq_ids")
}

func bySegment(run func(_, _ *tensor.Tensor, _ ...tensor.Option) (*tensor.Tensor, error)) operation {
	return operation{2, func(f *frame) { f.give(run(f.tensor("x"), f.seqIDs(), f.options...)) }}
}

func segmentTopK(f *frame) {
	f.giveTwo(tensor.SegmentTopK(f.tensor("x"), f.seqIDs(), f.int("k"), f.options...))
}
