package simd

import "gotensor/internal/core"

func addReducers[T, Sum Number](t *Typed) {
	t.Max, t.Min, t.Sum = reducer[T, T](core.ReduceMax), reducer[T, T](core.ReduceMin), reducer[T, Sum](core.ReduceSum)
}

// combine relies on Go's max and min, which keep NaN.
func combine[T Number](op core.ReduceOp, a, b T) T {
	switch op {
	case core.ReduceMax:
		return max(a, b)
	case core.ReduceMin:
		return min(a, b)
	}
	return a + b
}

func reducer[T, Acc Number](op core.ReduceOp) Reducer {
	fold := func(acc, src addr, rows, cols, stride int) {
		out := core.SliceAt[Acc](acc, cols)
		for row := range rows {
			for col, x := range core.SliceAt[T](src.Add(row*stride), cols)[:len(out)] {
				out[col] = combine(op, out[col], Acc(x))
			}
		}
	}
	scan := func(dst, src, ids addr, rows, cols, dstStride, srcStride, idStride int, base, last uint32) {
		previous := ^*At[uint32](ids)
		for row := range rows {
			id := *At[uint32](ids.Add(row * idStride))
			out := core.SliceAt[Acc](dst.Add(int(min(id-base, last))*dstStride), cols)
			for col, x := range core.SliceAt[T](src.Add(row*srcStride), cols)[:len(out)] {
				value := Acc(x)
				if id == previous {
					value = combine(op, out[col], value)
				}
				out[col] = value
			}
			previous = id
		}
	}
	return Reducer{fold, scan}
}

func ascending[T Integer](src addr, n int) int {
	values := core.SliceAt[T](src, n)
	for i := 1; i < len(values); i++ {
		if values[i] < values[i-1] {
			return i
		}
	}
	return n
}
