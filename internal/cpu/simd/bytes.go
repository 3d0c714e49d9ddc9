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

func or(dst, src addr, n int) {
	out := core.SliceAt[uint64](dst, n)
	for i, word := range core.SliceAt[uint64](src, n) {
		out[i] |= word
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

func setBits(dst, words addr, n, base int) (count int) {
	for i, word := range core.SliceAt[uint64](words, n) {
		for ; word != 0; word &= word - 1 {
			*At[int](dst.Add(8 * count)) = base + 64*i + bits.TrailingZeros64(word)
			count++
		}
	}
	return count
}

// MoveBytes copies memory that holds no Go pointers.
func MoveBytes(dst, src core.Addr, size int) {
	copy(core.SliceAt[byte](dst, size), core.SliceAt[byte](src, size))
}

func gather(dst, src, indices addr, n, rows, width, dstStride, srcStride int) {
	for i, index := range core.SliceAt[int](indices, n) {
		MoveBytes(dst.Add(i*dstStride), src.Add((index+index>>63&rows)*srcStride), width)
	}
}

func joinRanges(dst, dstEnd, src, _, ranges addr, n, width int) (done, bytes int) {
	for _, r := range core.SliceAt[[2]int](ranges, n) {
		size := (r[1] - r[0]) * width
		if dst.Add(bytes+size) > dstEnd {
			break
		}
		MoveBytes(dst.Add(bytes), src.Add(r[0]*width), size)
		done, bytes = done+1, bytes+size
	}
	return done, bytes
}
