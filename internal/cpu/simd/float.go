package simd

import "gotensor/internal/core"

func addFloatKernels[T Float](t *Typed) {
	t.Sigmoid, t.Exp = sigmoids[T], exponentials[T]
	t.SubtractMax, t.DivideBySum, t.AnyGreater = subtractMax[T], divideBySum[T], anyGreater[T]
}

func subtractMax[T Float](dst, src addr, rows, cols int) {
	in, out := core.SliceAt[T](src, rows*cols), core.SliceAt[T](dst, rows*cols)
	for ; len(in) > 0; in, out = in[cols:], out[cols:] {
		highest := in[0]
		for _, x := range in[:cols] {
			highest = max(highest, x)
		}
		for col, x := range in[:cols] {
			out[col] = x - highest
		}
	}
}

func divideBySum[T Float](dst, src addr, rows, cols int) {
	in, out := core.SliceAt[T](src, rows*cols), core.SliceAt[T](dst, rows*cols)
	for ; len(in) > 0; in, out = in[cols:], out[cols:] {
		scale := T(1 / pairwiseSum(in[:cols]))
		for col, x := range in[:cols] {
			out[col] = x * scale
		}
	}
}

func pairwiseSum[T Float](values []T) (sum float64) {
	if half := len(values) / 2; half > 64 {
		return pairwiseSum(values[:half]) + pairwiseSum(values[half:])
	}
	for _, x := range values {
		sum += float64(x)
	}
	return sum
}

func anyGreater[T Float](dst, src, limits addr, rows, cols, stride int) {
	bounds := core.SliceAt[T](limits, cols)
	for row := range rows {
		var found uint8
		for col, x := range core.SliceAt[T](src.Add(row*stride), cols)[:len(bounds)] {
			found |= Bit(x > bounds[col])
		}
		*At[uint8](dst.Add(row)) = found
	}
}

func scaleRows(dst, src, divisors addr, rows, cols int) {
	for row, divisor := range core.SliceAt[float64](divisors, rows) {
		scale, out, in := 1/divisor, denseAt[float64](dst.Add(8*row*cols)), denseAt[float64](src.Add(8*row*cols))
		for col := range unrolled(cols) {
			*out.at(col) = *in.at(col) * scale
		}
	}
}
