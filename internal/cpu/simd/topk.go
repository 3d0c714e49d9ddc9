package simd

import (
	"math"

	"gotensor/internal/core"
)

func orderKey(x float32) int32 {
	if x != x {
		return math.MaxInt32
	}
	raw := int32(math.Float32bits(x))
	negative := raw >> 31
	return (raw&math.MaxInt32 ^ negative) - negative
}

func orderKeys(dst, src addr, n int) {
	out, x := denseAt[int32](dst), denseAt[float32](src)
	for i := range unrolled(n) {
		*out.at(i) = orderKey(*x.at(i))
	}
}

// popHighest compares each key together with its column, which needs no branch.
func popHighest(dst, keys addr, rows, cols, dstStride int) {
	for ; rows > 0; rows, dst, keys = rows-1, dst.Add(dstStride), keys.Add(4*cols) {
		row, best := denseAt[int32](keys), int64(math.MinInt64)
		for col := range cols {
			best = max(best, int64(*row.at(col))<<32|int64(^uint32(col)))
		}
		first := int(^uint32(best))
		*At[int](dst), *row.at(first) = first, math.MinInt32
	}
}

func exceeding(dst, src addr, n int, bound float32) {
	words, in := core.SliceAt[uint64](dst, (n+63)/64), denseAt[float32](src)
	for i := range unrolled(n) {
		if !(*in.at(i) <= bound) {
			words[i>>6] |= 1 << (i & 63)
		}
	}
}
