// Package tensor does the work on either side of a model, on the CPU or a GPU: transposes, casts, windows,
// segment reductions, sigmoids, thresholds and row filters. It needs no cgo. For GPUs, also import
// gotensor/pkg/cuda and build with the cuda tag.
//
// # Ownership
//
// A function that returns a *Tensor gives the caller one to [Tensor.Release], or to leave to a [Scope]. The exception
// is a call with [Out] or [InPlace], which returns the tensor that it was given. A view keeps the memory alive after
// the tensor that it came from is released.
//
// Go's collector releases a forgotten tensor, some time later, if its memory is the library's own and no tensor on
// that memory was ever passed to [Data], [Tensor.DataPtr] or [Tensor.Share]. It never calls a [Memory.Release] or an
// [Allocator.Free]. [NumReclaimed] counts what it has released.
//
// # Operations
//
// Inputs may have any strides. Results are compact, which means row-major with no gaps, and lie on the device of the
// first argument. Ids, ranges, indices and masks may stay on the host.
//
// GPU work is queued, and a call waits only when it needs a value from
// the device. Each operation takes [OnStream], [WithAllocator] and [In], and each with one result takes [Out].
// A call that fails has changed nothing, and its error matches one of the Err values under [errors.Is].
//
// Tensors may be read from many goroutines at once. Writes need the same care as those to a slice, except
// that rewriting a call's ids, ranges, indices or mask while it runs is safe: the call fails or gives values from
// its input.
package tensor
