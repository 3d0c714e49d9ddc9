package simd

import (
	"iter"
	"unsafe"

	"gotensor/internal/core"
)

// Go neither unrolls nor vectorises, so the plain kernels are built from these parts, which it inlines. It does so
// reliably only in a function that is declared at the top level, and for a short loop body. BenchmarkPlainLoops in
// pkg/tensor shows when it has stopped.

// unrolled counts from 0 to n, with four copies of the loop's body. The body must not leave the loop.
func unrolled(n int) iter.Seq[int] {
	return func(body func(int) bool) {
		i := 0
		for whole := n &^ 3; i < whole; i += 4 {
			body(i)
			body(i + 1)
			body(i + 2)
			body(i + 3)
		}
		for ; i < n; i++ {
			body(i)
		}
	}
}

// A dense is a run of elements whose indices are not checked.
type dense[T any] struct{ first unsafe.Pointer }

func denseAt[T any](a addr) dense[T] { return dense[T]{a.Pointer()} }

func (d dense[T]) at(i int) *T {
	return (*T)(unsafe.Add(d.first, uintptr(i)*unsafe.Sizeof(*new(T))))
}

// each calls f for every element, which suits only a function that costs more than the call.
func each[S, D any](f func(S) D) Map {
	return func(dst, src addr, n int) {
		out := core.SliceAt[D](dst, n)
		for i, x := range core.SliceAt[S](src, n)[:len(out)] {
			out[i] = f(x)
		}
	}
}

// pairwise is each for two operands.
func pairwise[T any](f func(a, b T) T) func(dst, a addr, n int, b, _ addr) {
	return func(dst, a addr, n int, b, _ addr) {
		out := core.SliceAt[T](dst, n)
		left, right := core.SliceAt[T](a, n)[:len(out)], core.SliceAt[T](b, n)[:len(out)]
		for i := range out {
			out[i] = f(left[i], right[i])
		}
	}
}

// An operator is a [Combine] as a type, so that each gets its own copy of a loop.
type operator interface {
	[Max]byte | [Min]byte | [Sum]byte
}

func isSum[Op operator]() bool { return len(*new(Op)) == int(Sum) }

// combined relies on Go's max and min, which keep NaN.
func combined[Op operator, T Number](a, b T) T {
	var op Op
	if len(op) == int(Max) {
		return max(a, b)
	}
	if len(op) == int(Min) {
		return min(a, b)
	}
	return a + b
}
