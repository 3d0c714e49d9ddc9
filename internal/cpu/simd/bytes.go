package simd

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"gotensor/internal/core"
)

func fill(dst addr, pattern uint64, size int) {
	words := denseAt[uint64](dst)
	for i := range unrolled(size / 8) {
		*words.at(i) = pattern
	}
	out := core.SliceAt[byte](dst.Add(size&^7), size%8)
	for i := range out {
		out[i] = byte(pattern >> (8 * i))
	}
}

func packBits(dst, src addr, n int) {
	bools, words := core.SliceAt[byte](src, n), core.SliceAt[uint64](dst, (n+63)/64)
	for i := range words {
		word, bit, rest := uint64(0), 0, bools[64*i:min(64*i+64, n)]
		for ; len(rest) >= 8; bit, rest = bit+8, rest[8:] {
			word |= nonzeroBytes(binary.LittleEndian.Uint64(rest)) << bit
		}
		for offset, b := range rest {
			word |= uint64(Bit(b != 0)) << (bit + offset)
		}
		words[i] = word
	}
}

// nonzeroBytes gives a bit for each byte. The product gathers the bytes' top bits.
func nonzeroBytes(x uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	return ((x&low + low) | x) &^ low * 0x0002040810204081 >> 56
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

// Up to shortMove bytes take less time to copy in words than to call for.
const shortMove = 64

type twoWords [2]uint64

func gather(dst, src, indices addr, n, rows, width, dstStride, srcStride int) (done int) {
	list := core.SliceAt[int](indices, n)
	switch {
	case width == 0 || width > shortMove:
	case width >= 16:
		return gatherInPieces[twoWords](dst, src, list, rows, width, dstStride, srcStride)
	case width >= 8:
		return gatherInPieces[uint64](dst, src, list, rows, width, dstStride, srcStride)
	case width >= 4:
		return gatherInPieces[uint32](dst, src, list, rows, width, dstStride, srcStride)
	default:
		return gatherInPieces[uint8](dst, src, list, rows, width, dstStride, srcStride)
	}
	for i, index := range list {
		if index += index >> 63 & rows; uint(index) >= uint(rows) {
			return i
		}
		MoveBytes(dst.Add(i*dstStride), src.Add(index*srcStride), width)
	}
	return n
}

// gatherInPieces takes rows of at least one Piece. A row's last piece may overlap the one before.
func gatherInPieces[Piece any](dst, src addr, indices []int, rows, width, dstStride, srcStride int) (done int) {
	last := width - SizeOf[Piece]()
	for i, index := range indices {
		if index += index >> 63 & rows; uint(index) >= uint(rows) {
			return i
		}
		row := src.Add(index * srcStride)
		for at := 0; at < last; at += SizeOf[Piece]() {
			*At[Piece](dst.Add(at)) = *At[Piece](row.Add(at))
		}
		*At[Piece](dst.Add(last)) = *At[Piece](row.Add(last))
		dst = dst.Add(dstStride)
	}
	return len(indices)
}

// joinRanges copies too much of a short range, since a branch on its length would be mispredicted.
func joinRanges(dst, dstEnd, src, srcEnd, ranges addr, n, rows, width int) (done, bytes int) {
	for _, r := range core.SliceAt[[2]int](ranges, n) {
		to, from, size := dst.Add(bytes), src.Add(r[0]*width), (r[1]-r[0])*width
		if uint(r[1]) > uint(rows) || uint(r[0]) > uint(r[1]) || to.Add(size) > dstEnd {
			break
		}
		if size <= shortMove && to.Add(shortMove) <= dstEnd && from.Add(shortMove) <= srcEnd {
			out, in := At[[shortMove / 16]twoWords](to), At[[shortMove / 16]twoWords](from)
			out[0], out[1] = in[0], in[1]
			out[2], out[3] = in[2], in[3]
		} else {
			MoveBytes(to, from, size)
		}
		done, bytes = done+1, bytes+size
	}
	return done, bytes
}

// pickWidth is the bytes that a pick kernel writes at once.
const pickWidth = 32

// pickShuffles tells, by element size and step, where in each 16 bytes of the source a byte of the result lies.
// The top bit means that it lies elsewhere.
var pickShuffles = func() (shuffles *[9][5][4][16]byte) {
	shuffles = new([9][5][4][16]byte)
	for size := 1; size <= 8; size *= 2 {
		for step := range shuffles[size] {
			for part := range step {
				for i := range 16 {
					from := i/size*size*step + i%size
					shuffles[size][step][part][i] = either(from/16 == part, byte(from%16), 0x80)
				}
			}
		}
	}
	return shuffles
}()

// CanPick reports whether Pick takes n elements of a size that lie step apart.
func CanPick(size, step, n int) bool {
	return uint(step) < uint(len(Active.pick)) && Active.pick[step] != nil && n*size > 2*pickWidth
}

// Pick packs all but the last few of n elements, and gives their number.
func Pick(dst, src addr, size, step, n int) int {
	whole := (n - 1) * size &^ (pickWidth - 1)
	Active.pick[step](dst, src, core.AddrOf(unsafe.Pointer(&pickShuffles[size][step])), whole)
	return whole / size
}
