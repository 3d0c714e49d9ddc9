package main

// #include "runtime.h"
import "C"

import "gotensor/pkg/tensor"

// addIfGiven makes an option of the next argument, unless that is absent.
func (f *frame) addIfGiven(name string, option func(int) tensor.Option) {
	if !f.skipNone() {
		f.options = append(f.options, option(f.int(name)))
	}
}

// addIfTrue adds an option if the next argument says so.
func (f *frame) addIfTrue(name string, option tensor.Option) {
	if f.bool(name) {
		f.options = append(f.options, option)
	}
}

func (f *frame) giveRagged(r tensor.Ragged, err error) { f.giveTwo(r.Values, r.Offsets, err) }

func unpad(f *frame) { f.giveRagged(tensor.Unpad(f.tensor("x"), f.tensor("mask"), f.options...)) }

func pad(f *frame) {
	values, offsets := f.tensor("values"), f.tensor("offsets")
	f.addIfGiven("length", tensor.Length)
	f.addIfGiven("multiple_of", tensor.MultipleOf)
	f.addIfTrue("side", tensor.PadLeft())
	f.giveTwo(tensor.Pad(values, offsets, f.options...))
}

func windows(f *frame) {
	tokens, offsets := f.tensor("tokens"), f.tensor("offsets")
	prefixes := tensor.Ragged{Values: f.optionalTensor("prefix"), Offsets: f.optionalTensor("prefix.offsets")}
	if prefixes != (tensor.Ragged{}) {
		f.options = append(f.options, tensor.Prefixes(prefixes))
	}
	format := tensor.WindowFormat{
		Length: f.int("length"), Overlap: f.int("overlap"), Pad: f.int("pad"),
		Prefix: f.ints("prefix"), Suffix: f.ints("suffix"),
	}
	if !f.bool("return_type_ids") {
		f.giveThree(tensor.Windows(tokens, offsets, format, f.options...))
		return
	}
	ids, mask, seqIDs, typeIDs, err := tensor.TypedWindows(tokens, offsets, format, f.options...)
	f.giveThree(ids, mask, seqIDs, err)
	f.give(typeIDs, nil)
}

func unwindow(f *frame) {
	if values, seqIDs := f.tensor("values"), f.tensor("seq_ids"); f.nextIs(C.GT_KIND_ARRAY) || f.nextIs(C.GT_KIND_DLPACK) {
		f.giveRagged(tensor.Unwindow(values, seqIDs, f.tensor("skip"), tensor.Overlap(f.int("how")), f.options...))
	} else {
		f.giveRagged(tensor.Unwindow(values, seqIDs, f.int("skip"), tensor.Overlap(f.int("how")), f.options...))
	}
}

// batches gives the plan's two tensors, and the mask's width.
func batches(f *frame) {
	mask := f.tensor("mask")
	f.addIfGiven("max_tokens", tensor.MaxTokens)
	f.addIfGiven("max_rows", tensor.MaxRows)
	f.addIfGiven("multiple_of", tensor.MultipleOf)
	plan, err := tensor.Batches(mask, f.options...)
	f.check(err)
	f.giveTwo(plan.Order, plan.Table, nil)
	f.giveInt(plan.MaskWidth)
}

func (f *frame) batch() tensor.Batch {
	return tensor.Batch{
		Rows: f.tensor("rows"), Width: f.int("width"), MaskRows: f.int("mask_rows"), MaskWidth: f.int("mask_width"),
	}
}

func batchTake(f *frame) {
	x := f.tensor("an array")
	f.give(f.batch().Take(x, f.options...))
}

// batchPut gives a result only if it makes one.
func batchPut(f *frame) {
	into, part, batch := f.optionalTensor("the earlier result"), f.tensor("the function's result"), f.batch()
	f.addIfTrue("per_token", tensor.PerToken())
	joined, err := batch.Put(into, part, f.options...)
	if f.check(err); into == nil {
		f.give(joined, nil)
	}
}
