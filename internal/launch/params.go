package launch

import (
	"math/bits"
	"unsafe"

	"gotensor/internal/core"
)

// maxChunks bounds the blocks that each leave a count for the host: one block can scan those at once.
const maxChunks = threads

// Blocks of smallBlock threads bring a small input to every multiprocessor, and enough of them still fill one.
const smallBlock = 2 * warp

// The kernels read shapes of every rank.
var _ [core.MaxRank]axis = axes{}.axis

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// wordsOf views structs of shared.go, of which there are some, as their 8-byte words.
func wordsOf[Word int64 | uint64, T any](structs []T) []Word {
	return unsafe.Slice((*Word)(unsafe.Pointer(&structs[0])), len(structs)*sizeOf[T]()/8)
}

// run launches a kernel whose parameter is P.
func run[P any](o Operations, kernel string, blocks int, params *P) error {
	return runOn(o, kernel, blocks, threads, params)
}

// runOn is run for a kernel that takes blocks of any size.
func runOn[P any](o Operations, kernel string, blocks, blockSize int, params *P) error {
	return o.Stream.Launch(kernel, blocks, blockSize, wordsOf[uint64](unsafe.Slice(params, 1)))
}

// grid is the number of blocks for a kernel that strides over count items, perBlock at a time.
func (o Operations) grid(count, perBlock int) int {
	const blocksPerMultiprocessor = 256 // far more than run at once, so that the last wave is a small share
	return clamp(ceilDiv(count, perBlock), 1, blocksPerMultiprocessor*o.Stream.Multiprocessors())
}

// fewestBlocks is about one for each multiprocessor. It is a few short, so that a power of two may do.
func (o Operations) fewestBlocks() int {
	blocks := o.Stream.Multiprocessors()
	return blocks - blocks/32
}

// part is a share of one scratch allocation, and the place for its address.
type part struct {
	addr *core.Addr
	size int
}

func (o Operations) scratch(parts ...part) error {
	total := 0
	for _, p := range parts {
		total += roundUp(p.size, packSize)
	}
	next, err := o.Stream.Scratch(total)
	for _, p := range parts {
		*p.addr, next = next, next.Add(roundUp(p.size, packSize))
	}
	return err
}

// runAndRead launches a kernel whose blocks each leave a Found at place, and waits for those.
func runAndRead[Found, P any](o Operations, kernel string, blocks, blockSize int, params *P, place core.Addr) ([]Found, error) {
	if err := runOn(o, kernel, blocks, blockSize, params); err != nil {
		return nil, err
	}
	found := make([]Found, blocks)
	return found, o.Stream.Download(wordsOf[int64](found), place)
}

// family holds the names of a kernel's variants, so that a launch builds no string.
type family [packSize + 1]string

// byType names a variant for each float type, to be indexed by dtype.
func byType(prefix string) (names family) {
	for _, dtype := range core.NumericTypes {
		if dtype.IsFloat() {
			names[dtype] = prefix + "_" + dtype.String()
		}
	}
	return names
}

// bySize names a variant for each word, to be indexed by its size.
func bySize(prefix string) family {
	return family{1: prefix + "_1", 2: prefix + "_2", 4: prefix + "_4", 8: prefix + "_8", 16: prefix + "_16"}
}

// divideBy uses Granlund and Montgomery's method: the multiplier is 2^64 + magic.
func divideBy(value int) divisor {
	shift := bits.Len64(uint64(value - 1))
	magic, _ := bits.Div64(1<<shift-uint64(value), 0, uint64(value))
	return divisor{value: value, magic: magic + 1, shift: uint64(shift)}
}

func divideBySmall(value int) smallDivisor {
	return smallDivisor{value: value, magic: uint64(ceilDiv(1<<31, value))}
}

func matrixOf(m core.Matrix) matrix {
	return matrix{data: m.Addr, rows: m.Rows, cols: m.Cols, rowStride: m.RowStride, colStride: m.ColStride}
}

func limitOf(l core.Limit) limit { return limit{value: l.Value, perColumn: l.PerColumn} }

// isColumnMajor reports whether neighbouring threads should walk down columns to read m.
func isColumnMajor(m core.Matrix) bool {
	return m.Rows > 1 && m.Cols > 1 && m.RowStride != 0 && abs(m.RowStride) < abs(m.ColStride)
}

// hasPackedRows reports whether every row of m is a whole number of aligned 16-byte packs.
func hasPackedRows(m core.Matrix) bool {
	return m.ColStride == 1 && widestWord(int(m.Addr)|(m.Cols|m.RowStride)*m.DType.Size()) == packSize
}

func integersOf(v core.Vector) integers {
	return integers{data: v.Addr, length: v.Len, stride: v.Stride, size: v.DType.Size(), signBit: signBit(v.DType)}
}

// signBit is 0 unless dtype is a signed integer.
func signBit(dtype core.DType) uint64 {
	if dtype.IsSigned() {
		return 1 << (8*dtype.Size() - 1)
	}
	return 0
}

// widestWord is the largest power of two, up to packSize, that divides addresses and byte counts ORed together.
func widestWord(combined int) int { return 1 << bits.TrailingZeros(uint(combined|packSize)) }

func isAligned(addr core.Addr) bool { return addr%packSize == 0 }

func flag(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func abs(n int) int               { return max(n, -n) }
func clamp(n, low, high int) int  { return max(low, min(n, high)) }
func ceilDiv(n, by int) int       { return n/by + flag(n%by != 0) }
func roundUp(n, multiple int) int { return ceilDiv(n, multiple) * multiple }
func ceilPowerOfTwo(n int) int    { return 1 << bits.Len(uint(n-1)) }
