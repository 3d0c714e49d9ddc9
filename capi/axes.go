package main

// #include "runtime.h"
import "C"

import (
	"slices"

	"gotensor/internal/core"
	"gotensor/pkg/tensor"
)

// axis takes one integer or several.
func (f *frame) axis() tensor.Option {
	if f.nextIs(C.GT_KIND_INTS) {
		return tensor.Axes(f.ints("axis")...)
	}
	return tensor.Axis(f.int("axis"))
}

// arange takes its start, stop and step as integers, or all three as floats.
func arange(f *frame) {
	switch {
	case f.nextIs(C.GT_KIND_FLOAT):
		arangeOf(f, f.float)
	case !slices.ContainsFunc(f.args, func(arg C.gt_value) bool { return arg.kind == C.GT_KIND_UINT }):
		arangeOf(f, f.int)
	default:
		arangeOf(f, func(name string) uint64 {
			if f.nextIs(C.GT_KIND_UINT) {
				return f.uint(name)
			}
			value := f.int(name)
			if value < 0 {
				f.failf(core.ErrOverflow, "%s is %d, and another argument needs uint64, which cannot hold that", name, value)
			}
			return uint64(value)
		})
	}
}

func arangeOf[N int | uint64 | float64](f *frame, read func(name string) N) {
	f.give(tensor.Arange(read("start"), read("stop"), read("step"), f.dtype(), f.options...))
}
