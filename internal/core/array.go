package core

import "sync/atomic"

// Array is the whole state of a tensor.Tensor. It is declared here so that capi can build tensors from
// descriptors, and take them apart again, without pkg/tensor exporting the means.
type Array struct {
	View
	Storage  *Storage
	Device   Device
	ReadOnly bool
	Released atomic.Bool
	Dims     [6]int // room for the layout of a tensor of up to three axes, which saves an allocation
}
