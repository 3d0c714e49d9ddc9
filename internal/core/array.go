package core

import (
	"sync"
	"sync/atomic"
)

// Array is the whole state of a tensor.Tensor. It is declared here so that capi can build tensors from
// descriptors, and take them apart again, without pkg/tensor exporting the means.
type Array struct {
	View
	Device   Device
	ReadOnly bool
	Lent     bool // its maker holds a count until any call on it has returned, so the call needs none of its own
	Storage  *Storage
	Lease    *Lease // on the count of Storage, if the collector may drop it
	Released atomic.Bool
	Dims     [6]int // room for the layout of a tensor of up to three axes, which saves an allocation
}

// SpareArrays holds the *Arrays of results that have gone to C or Python, which keep only a descriptor.
// Reusing them spares a program of small calls most of its garbage collection.
var SpareArrays = sync.Pool{New: func() any { return new(Array) }}

// NewArray gives an Array for the caller to fill in.
func NewArray() *Array {
	if Embedded {
		return SpareArrays.Get().(*Array)
	}
	return new(Array) // Go's results never come back, and searching an empty pool is slow
}
