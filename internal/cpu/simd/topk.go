package simd

import (
	"math"
	"slices"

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

func popHighest(dst, keys addr, rows, cols, dstStride int) {
	for row := range slices.Chunk(core.SliceAt[int32](keys, rows*cols), cols) {
		col := slices.Index(row, slices.Max(row))
		*At[int](dst), row[col] = col, math.MinInt32
		dst = dst.Add(dstStride)
	}
}

func exceeding(dst, src addr, n int, bound float32) {
	words := core.SliceAt[uint64](dst, (n+63)/64)
	for i, x := range core.SliceAt[float32](src, n) {
		if !(x <= bound) {
			words[i/64] |= 1 << (i % 64)
		}
	}
}
