package simd

func withVectorSets(plain *Kernels) []*Kernels { return []*Kernels{plain} }
