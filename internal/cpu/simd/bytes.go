package simd

import (
	"encoding/binary"
	"math/bits"

	"gotensor/internal/core"
)

func fill(dst addr, pattern uint64, size int) {
	out := core.SliceAt[byte](dst, size)
	for ; len(out) >= 8; out = out[8:] {
		binary.LittleEndian.PutUint64(out, pattern)
	}
	for i := range out {
		out[i] = byte(pattern >> (8 * i))
	}
}

func packBits(dst, src addr, n int) {
	bools, words := core.SliceAt[byte](src, n), core.SliceAt[uint64](dst, (n+63)/64)
	for i := range words {
		var word uint64
		for bit, b := range bools[64*i : min(64*i+64, n)] {
			word |= uint64(Bit(b != 0)) << (bit & 63)
		}
		words[i] = word
	}
}

func anyInRow(dst, src addr, rows, cols int) {
	out := core.SliceAt[bool](dst, rows)
	for row := range out {
		var union byte
		for _, b := range core.SliceAt[byte](src.Add(row*cols), cols) {
			union |= b
		}
		out[row] = union != 0
	}
}

// SetBits writes base plus the position of each set bit, and gives their number.
func SetBits(dst []int, words []uint64, base int) (count int) {
	for i, word := range words {
		for ; word != 0; word &= word - 1 {
			dst[count] = base + 64*i + bits.TrailingZeros64(word)
			count++
		}
	}
	return count
}
