// Package kernels holds the CUDA kernels and, under the build tag cuda, their compiled images.
// go generate compiles them with NVRTC, which needs no GPU. docs/kernels.md gives their plans.
package kernels

//go:generate go run -tags cuda ./generate
