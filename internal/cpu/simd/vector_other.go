//go:build !amd64

package simd

func withVectorSets(plain *Kernels) []*Kernels { return []*Kernels{plain} }

func drive(*Instruction, int, *Value, int, int, int) { panic("no step has an entry point") }

// Fence has nothing to wait for, since no step streams.
func Fence() {}
