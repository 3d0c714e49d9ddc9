package main

// #include "runtime.h"
import "C"

import (
	"slices"
	"strings"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
	"gotensor/pkg/tensor"
)

// Strings live on the Go heap, so they cross to C and Python by copy.

// giveStrings makes a tensor of copies of the texts, in row-major order.
func (f *frame) giveStrings(shape []int, text func(index int) string) {
	result, err := tensor.Empty(shape, tensor.String)
	f.check(err)
	defer result.Release()
	elements, total := dataOf[string](f, result), 0
	for index := range elements {
		total += len(text(index))
	}
	f.checkNamed(cpu.Reserve(total))
	for index := range elements {
		elements[index] = strings.Clone(text(index))
	}
	f.give(result.Index())
}

func dataOf[T tensor.Element](f *frame, t *tensor.Tensor) []T {
	data, err := tensor.Data[T](t)
	f.check(err)
	return data
}

// unpackStrings takes the texts end to end, and where each starts.
func unpackStrings(f *frame) {
	bytes, offsets := dataOf[byte](f, f.tensor("bytes")), dataOf[int64](f, f.tensor("offsets"))
	joined := unsafe.String(unsafe.SliceData(bytes), len(bytes))
	f.giveStrings(f.ints("shape"), func(index int) string { return joined[offsets[index]:offsets[index+1]] })
}

// packStrings is the reverse of unpackStrings.
func packStrings(f *frame) {
	texts, err := tensor.Values[string](f.tensor("the tensor"))
	f.check(err)
	offsets, err := tensor.Zeros([]int{len(texts) + 1}, tensor.Int64)
	f.check(err)
	defer offsets.Release()
	starts := dataOf[int](f, offsets)
	for index, text := range texts {
		starts[index+1] = starts[index] + len(text)
	}
	bytes, err := tensor.Empty(starts[len(texts):], tensor.Uint8)
	f.check(err)
	joined := dataOf[byte](f, bytes)
	for index, text := range texts {
		copy(joined[starts[index]:], text)
	}
	f.give(bytes, nil)
	f.give(offsets.Index())
}

func createStrings(f *frame) {
	texts, lengths := f.pointer(), f.pointer()
	f.giveStrings(f.ints("dims"), func(index int) string {
		if texts == nil {
			f.failf(core.ErrValue, "strings is NULL")
		}
		text := unsafe.Slice((**C.char)(texts), index+1)[index]
		if lengths != nil {
			return f.textAt(unsafe.Pointer(text), unsafe.Slice((*int)(lengths), index+1)[index])
		}
		if text == nil {
			f.failf(core.ErrValue, "string %d is NULL", index)
		}
		return borrowText(text)
	})
}

func (f *frame) textAt(first unsafe.Pointer, length int) string {
	if length < 0 {
		f.failf(core.ErrSize, "a string's length is %d, and cannot be negative", length)
	}
	if first == nil && length > 0 {
		f.failf(core.ErrValue, "a string of %d bytes is NULL", length)
	}
	return unsafe.String((*byte)(first), length)
}

// stringAt gives a 0-D view of the element that the next arguments name.
func (f *frame) stringAt() *tensor.Tensor {
	t, index := f.tensor("the tensor"), f.int("index")
	if t.DType() != tensor.String {
		f.failf(core.ErrType, "the tensor holds %s, not strings", t.DType())
	}
	if index < 0 || index >= t.Size() {
		f.failf(core.ErrIndex, "index %d is out of bounds for %d strings", index, t.Size())
	}
	position := make([]tensor.Selector, t.NDim())
	for axis, length := range slices.Backward(t.Shape()) {
		position[axis], index = tensor.At(index%length), index/length
	}
	element, err := t.Index(position...)
	f.check(err)
	return element
}

func getString(f *frame) {
	element := f.stringAt()
	defer element.Release()
	text := dataOf[string](f, element)[0]
	if buffer, capacity := (*C.char)(f.pointer()), f.int("capacity"); buffer != nil {
		if capacity <= len(text) {
			f.failf(core.ErrSize, "capacity is %d, and the string and its NUL need %d", capacity, len(text)+1)
		}
		setText(unsafe.Slice(buffer, len(text)+1), text)
	}
	f.giveInt(len(text))
}

func setString(f *frame) {
	element := f.stringAt()
	defer element.Release()
	text := f.textAt(f.pointer(), f.int("length"))
	f.checkNamed(cpu.Reserve(len(text)))
	dataOf[string](f, element)[0] = strings.Clone(text)
}
