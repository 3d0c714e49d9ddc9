//go:build !amd64

package simd

func withVectorSets(plain *Kernels) []*Kernels { return []*Kernels{plain} }
