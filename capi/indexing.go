package main

// #include "runtime.h"
import "C"

import (
	"math"
	"unsafe"

	"gotensor/internal/core"
)

// Python's t[key] and t[key] = number, which are called in loops and so avoid making tensors.

func (f *frame) selectors() []core.Selector {
	words := f.ints("selectors")
	return unsafe.Slice((*core.Selector)(unsafe.Pointer(unsafe.SliceData(words))), len(words)/4)
}

// narrow applies the next argument, a list of selectors, to a view.
func (f *frame) narrow(view *core.View) {
	var err error
	*view, err = view.Index(f.selectors(), f.dims[:])
	f.checkNamed(err)
}

// index is Tensor.Index. A view needs nothing but its parent's record.
func index(f *frame) {
	parent := f.array("the tensor")
	var view core.View
	readView(&view, parent)
	f.narrow(&view)
	f.describe(&view, core.Device(parent.device), bool(parent.read_only)).shared_record = addressOf(parent.record)
}

func pick(f *frame) {
	t, picks, selectors, position := f.tensor("the tensor"), f.tensor("the index"), f.selectors(), f.int("position")
	if position < 0 || position > len(selectors) {
		f.failf(core.ErrSize, "position is %d, and there are %d selectors", position, len(selectors))
	}
	f.give(t.Pick(selectors[:position], picks, selectors[position:], f.options...))
}

func assignWhere(f *frame) {
	f.check(f.tensor("the tensor").AssignWhere(f.tensor("the index"), f.tensor("the value"), f.options...))
}

// assignNumber writes a float or an int64 to a small part of a CPU tensor, and says whether it did. It leaves to
// the general assignment whatever takes long or has to be refused, since its caller holds the GIL.
func assignNumber(f *frame) {
	t := f.tensor("the tensor")
	dst := arrayOf(t)
	f.narrow(&dst.View)
	var dtype core.DType
	if f.nextIs(C.GT_KIND_FLOAT) {
		f.element, dtype = floatFor(dst.DType, f.float("the value"))
	} else {
		f.element, dtype = integerFor(dst.DType, int64(f.int("the value")))
	}
	size, source := dst.Size(), core.AddrOf(unsafe.Pointer(&f.element))
	done := dtype != 0 && dst.DType != core.String && dst.Device == core.CPU && !dst.ReadOnly && size < C.GT_LARGE_WORK
	switch {
	case !done:
	case dtype == dst.DType && dst.IsCompact():
		repeat(core.SliceAt[byte](dst.Addr, size*dtype.Size()), core.SliceAt[byte](source, dtype.Size()))
	default:
		f.check(t.Assign(f.newInput().lent(&core.View{Addr: source, DType: dtype}, core.CPU, true)))
	}
	f.giveBool(done)
}

func repeat(dst, element []byte) {
	for filled := copy(dst, element); filled < len(dst); {
		filled += copy(dst[filled:], dst[:filled])
	}
}

// floatFor gives a number's bits, in the wanted dtype if that is a float and otherwise in one that Assign will cast.
func floatFor(wanted core.DType, value float64) (bits uint64, dtype core.DType) {
	const leastNormalFloat32 = 0x1p-126 // below it, the caller's floating-point mode could flush the result to 0
	switch {
	case wanted == core.Float32 && (math.Float64bits(value) == 0 || math.Abs(value) >= leastNormalFloat32):
		return uint64(math.Float32bits(float32(value))), wanted
	case wanted == core.Float16:
		return uint64(core.ToFloat16(value)), wanted
	case wanted == core.BFloat16:
		return uint64(core.ToBFloat16(value)), wanted
	}
	return math.Float64bits(value), core.Float64
}

// integerFor is floatFor for an integer. It gives no dtype for one that the wanted integer type cannot hold.
func integerFor(wanted core.DType, value int64) (bits uint64, dtype core.DType) {
	const exactInFloat64 = 1 << 53
	switch {
	case wanted.IsInteger():
		if lowest, highest := core.IntegerRange(wanted); value < lowest || value > 0 && uint64(value) > highest {
			return 0, 0
		}
		return uint64(value), wanted // little-endian, so a narrower type is the first bytes
	case wanted == core.Bool && uint64(value) <= 1:
		return uint64(value), wanted
	case -exactInFloat64 <= value && value <= exactInFloat64:
		return floatFor(wanted, float64(value))
	}
	return uint64(value), core.Int64
}
