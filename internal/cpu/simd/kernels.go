// Package simd holds the inner loops of the CPU back end: one table of plain Go kernels, and copies of it
// in which generated AVX2 or AVX-512 code replaces the hot entries.
//
// A kernel checks nothing, needs only element alignment and touches only its operands. Strides are in bytes.
package simd

//go:generate go run -C gen .

import (
	"os"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu/fpmode"
)

type addr = core.Addr

const dtypeCount = core.BFloat16 + 1

// Map writes a function of n elements. dst may equal src if their types are the same.
type Map func(dst, src addr, n int)

// RowMap writes a function of each row of a compact table. dst may equal src.
type RowMap func(dst, src addr, rows, cols int)

// Filler repeats the equal elements in 8 bytes over size bytes.
type Filler func(dst addr, pattern uint64, size int)

// ScanCols is the most columns in a [Scan].
const ScanCols = 512

// Scan reduces each run of rows with one number into that row of Dst.
type Scan struct {
	Dst, Src             addr
	Numbers, Continues   addr // a uint32 for each row: its number, and all ones if the row before has the same, or else 0
	Carry                addr // room for a row of float64s, for a scan that rounds its results
	Rows, Cols           int
	DstStride, SrcStride int
	FirstRow             int       // what argmax calls the first row
	Ahead                Lookahead // visited once for each row
}

// Segments are consecutive runs of dense float32 rows, each of which is folded into a row of Dst.
type Segments struct {
	Dst, Src, Stops      addr // Src is row Start, and Stops holds the int64 row after each segment
	Count, Start         int
	End, Longest         int // the highest stop and the most rows that a segment may have
	Cols                 int
	DstStride, SrcStride int
	// AsRuns is 1 to fill the vectors with the rows of one dense column, which are then not added in sequence.
	AsRuns int
	// Ahead is visited for each row of each strip or, if there is one strip, for each PaddedRows. Runs read on from its Addr.
	Ahead Lookahead
}

// PaddedRows is the number of rows of one strip that [Kernels.FoldSegments] takes at a time.
const PaddedRows = 4

// A Lookahead is memory that a kernel prefetches for later, as streams that take turns. Each visit prefetches at Addr, and
// adds Gap to it, or else Back if Gap would take it as far as End.
type Lookahead struct {
	Addr, End addr
	Gap, Back int
}

// Narrow is a float32 table of more than ShortRow dense rows, and at least two columns.
type Narrow struct {
	Dst, Src           addr
	Rows, Cols, Stride int
	Ahead              Lookahead // visited for each SumLanes rows of each four columns
}

// Streamed is N float32s whose results go past the cache to Dst, which 64 divides, and also to Kept, which may be Src.
type Streamed struct {
	Dst, Kept, Src addr
	N              int       // a multiple of StreamedAtOnce
	Ahead          Lookahead // visited once for each StreamedAtOnce
}

// StreamedAtOnce is two cache lines of float32s.
const StreamedAtOnce = 32

// StripBytes is the part of a wide row that [Kernels.FoldSegments] reads at a time.
const StripBytes = 128

// Combine names a way to make one value of two.
type Combine int

// The ways to combine. Max and Min give NaN if either value is NaN.
const (
	Max Combine = iota
	Min
	Sum
)

// Reducer folds rows into accumulators, which are of the input's type except that float32 sums in float64.
type Reducer struct {
	Fold    Folder
	FoldRun RunFolder
	Scan    func(Scan)
}

// Folder combines each row in turn with the cols accumulators.
type Folder func(acc, src addr, rows, cols, stride int)

// RunFolder sets one accumulator to the combination of n dense elements, at least one.
type RunFolder func(acc, src addr, n int)

// RunChains is the fewest sums that a RunFolder shares the elements between.
const RunChains = 4

// Matcher gives the position of the first of n elements that is NaN or equals their extreme, or 0 if none does.
type Matcher func(src, extreme addr, n, stride int) int

// Typed are the kernels for one element type. Reductions exist for the integers, float32 and float64, and
// the other arithmetic for those two floats.
type Typed struct {
	// CastTo is nil for a pair that goes through float32.
	CastTo [dtypeCount]Map
	// steps has no Cast or Where, and of Sigmoid only the entry point. Those of the casts are in castEntries.
	steps       [core.FunctionCount]Step
	castEntries [dtypeCount]uintptr
	Reducers    [Sum + 1]Reducer
	// Argmax writes the int64 row of each first maximum, or first NaN.
	Argmax func(Scan)
	// KeepHigher replaces each of n values, and its int64 tag, with the later one if that is higher or the first NaN.
	KeepHigher func(values, tags, laterValues, laterTags addr, n int)
	FirstMatch Matcher
	Sweepers   [Sum + 1]Sweeper
	Locators   [Min + 1]Sweeper
	// FirstHighest writes the int64 column of the first maximum, or first NaN, in each short row of a compact table.
	// It is only for elements of 4 bytes or more.
	FirstHighest func(dst, src addr, rows, cols int)

	// Sigmoid of a 16-bit type may be nil, and takes at least 16 elements.
	Sigmoid Map
	// Exp takes no positive number, and may give 0 for a subnormal result.
	Exp         Map
	SubtractMax RowMap
	DivideBySum RowMap
	// Softmax is those three in one, for rows of at least 64 elements. It may be nil.
	Softmax RowMap
	// SoftmaxDown works on each column of a table with few rows. It may be nil.
	SoftmaxDown RowMap
	// Greater writes whether each of at least [StepBlock] float32s is above a limit. It may be nil.
	Greater func(dst, src addr, n int, limit float32)
	// AnyGreater writes whether each row has an entry above the limit for its column.
	AnyGreater func(dst, src, limits addr, rows, cols, stride int)
	// Dotters exist for float32, and in the vector sets for the other types of a corpus.
	Dotters *Dotters

	// Ascending counts leading integers that do not decrease. It may stop early. They lie 1 to 4 elements
	// apart, and it may read those in between. It may be nil.
	Ascending func(src addr, n, step int) int
	// Extremes takes at least 16 integers. It may be nil.
	Extremes func(src addr, n int) (low, high int64)
}

// Transposer moves src[row][col] to dst[col][row], for tables of at least MinRows by MinCols.
type Transposer struct {
	MinRows, MinCols int
	Run              func(dst, src addr, rows, cols, dstStride, srcStride int)
}

// MostInterleaved is the most columns that [Kernels.Interleave] takes.
const MostInterleaved = 15

// Kernels are the loops of one instruction set.
type Kernels struct {
	Name string
	Of   [dtypeCount]Typed
	// Sized is indexed by element size.
	Sized [9]Sized
	// Transposers lists, by element size, the fastest first. There may be none.
	Transposers [17][]Transposer
	Fill        Filler
	// Move copies n bytes that do not overlap.
	Move Map
	// PackBits writes a bit for each of n bools, padded with zeros to whole uint64s.
	PackBits Map
	// ScaleRows multiplies each row of a compact float64 table by the reciprocal of its divisor.
	ScaleRows func(dst, src, divisors addr, rows, cols int)
	// NormalizeRows scales float32s to length 1, working in float64.
	NormalizeRows RowMap
	// Interleave writes at least 32 rows of dense columns as a compact table, by element size and number of columns.
	// It may be nil.
	Interleave [9][MostInterleaved + 1]func(dst, src addr, rows, srcStride int)
	// Deinterleave parts n pairs, at least 32, into two runs, by element size. It may be nil.
	Deinterleave [17]func(first, second, src addr, n int)
	// pick copies every second, third or fourth element, by that step. It takes whole multiples of 32 bytes, and reads
	// up to the element after the last that it copies. It may be nil.
	pick [5]func(dst, src, shuffles addr, size int)
	// Spread repeats one element over each row of a compact table, by element size. It may write 32 bytes more. It
	// may be nil.
	Spread [17]func(dst, src addr, rows, width, srcStride int)
	// Add adds to n integers in place, by element size. It may be nil.
	Add [9]func(dst addr, addend uint64, n int)

	// CommonPrefix counts the leading bytes in which two runs of n, at least 32, agree. It may be nil.
	CommonPrefix func(a, b addr, n int) int
	// NumberRows is [Scan.Number] for a multiple of 8 rows, and gives the union of the bits of each number less the one
	// before, which for the first is -1. It may be nil.
	NumberRows func(numbers, continues, ids addr, n, stride int, base, last uint32) (steps int)
	// StreamSigmoid exists if the kernels can stream. [Fence] must follow.
	StreamSigmoid func(Streamed)
	// ScanRoundedSum is the Scan of a float32 Sum, writing float32s. It may be nil.
	ScanRoundedSum func(Scan)
	// FoldSegments writes float32s or int64 rows, by reduction, and stops before a segment that is beyond its limits.
	// There is at least one. The int64 row for a segment that has none is unspecified. It may be nil.
	FoldSegments [len(core.ReduceOps)]func(Segments) (done int)
	// FoldLeaves is FoldSegments into the accumulators of a [Reducer]. It may be nil.
	FoldLeaves [Sum + 1]func(Segments) (done int)
	// SumNarrow writes the float64 sums of the columns, as a [Sweeper] adds them. It may be nil.
	SumNarrow func(Narrow)
	// SumPicked writes the float64 sums, in order, of the float32 rows whose bit is set in one or more words.
	SumPicked func(dst, src, picks addr, words, cols, stride int)

	// SetBits writes base plus the position of each set bit as int64s, and gives their number. It may write
	// 64 bytes more.
	SetBits func(dst, words addr, n, base int) int
	// Gather copies width bytes from each of n rows, given as int64s. Negative ones count back from rows.
	// It stops at the first that names no row.
	Gather func(dst, src, indices addr, n, rows, width, dstStride, srcStride int) (done int)
	// GatherNear is Gather for rows that lie close together, and are known to be from 0 to rows.
	GatherNear func(dst, src, indices addr, n, rows, width, dstStride, srcStride int) (done int)
	// StreamRows is Gather past the cache, for rows that are whole cache lines of dst. [Fence] must follow. It exists if
	// the kernels can stream.
	StreamRows func(dst, src, indices addr, n, rows, width, dstStride, srcStride int) (done int)
	// StreamLines writes width bytes of each row past the cache, from the first that starts a cache line of dst. The
	// width is whole lines. [Fence] must follow. It exists if the kernels can stream.
	StreamLines func(dst, src addr, rows, width, dstStride, srcStride int)
	// JoinRanges copies n [start, stop) ranges of compact rows, and may read and write past each, up to the
	// ends. It may stop before any range, and does before one that is reversed or beyond rows. It gives the ranges and
	// the bytes that it has done.
	JoinRanges func(dst, dstEnd, src, srcEnd, ranges addr, n, rows, width int) (done, bytes int)

	// OrderKeys maps float32s to int32s above the lowest, in the same order, with every NaN highest.
	OrderKeys Map
	// PopHighest writes the first column of each row's highest key as an int64, and makes that key the lowest.
	PopHighest func(dst, keys addr, rows, cols, dstStride int)
	// Exceeding sets a bit for each float32 that is NaN or above bound, which is not NaN. dst starts as zeros.
	Exceeding func(dst, src addr, n int, bound float32)
}

// PrefetchesStreams makes kernels prefetch memory that they walk in order. That is a gain on Intel's
// processors and on AMD's Zen 5, and a loss on Zen 3, which does it better by itself. Only tests change it.
var PrefetchesStreams bool

// StreamsCopies says that a large copy is best written past the cache. On AMD's processors the string instruction that
// Go copies with reads the destination first. Only tests change it.
var StreamsCopies bool

// Supported lists the instruction sets of this machine, from plain Go to the best.
var Supported = withVectorSets(plainKernels())

// Active is the best set, or the one that GOTENSOR_SIMD caps it to. Only tests change it.
var Active = capped(os.Getenv("GOTENSOR_SIMD"))

func capped(name string) *Kernels {
	for _, set := range Supported {
		if set.Name == name {
			return set
		}
	}
	return Supported[len(Supported)-1]
}

func plainKernels() *Kernels {
	defer fpmode.Standard().Restore() // limits and tables are rounded now
	k := &Kernels{
		Name: "none", Fill: fill, Move: MoveBytes, PackBits: packBits, ScaleRows: scaleRows,
		OrderKeys: orderKeys, PopHighest: popHighest, Exceeding: exceeding,
		SumPicked: sumPicked, SetBits: setBits, Gather: gather, GatherNear: gather,
		JoinRanges: joinRanges, NormalizeRows: normalizeRows,
	}
	fillExpSteps()
	k.addCasts()
	k.addSteps()
	addFloatKernels[float32](&k.Of[core.Float32])
	addFloatKernels[float64](&k.Of[core.Float64])
	addReducers[float32, float64](&k.Of[core.Float32])
	addReducers[float64, float64](&k.Of[core.Float64])
	addReducers[int8, int8](&k.Of[core.Int8])
	addReducers[uint8, uint8](&k.Of[core.Uint8])
	addReducers[int16, int16](&k.Of[core.Int16])
	addReducers[uint16, uint16](&k.Of[core.Uint16])
	addReducers[int32, int32](&k.Of[core.Int32])
	addReducers[uint32, uint32](&k.Of[core.Uint32])
	addReducers[int64, int64](&k.Of[core.Int64])
	addReducers[uint64, uint64](&k.Of[core.Uint64])
	k.Of[core.Float32].Dotters = plainDotters()
	k.addBoolReducers()
	k.addSweepers()
	return k
}

// Integer is any integer element.
type Integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Float is an element that has floating-point arithmetic.
type Float interface{ float32 | float64 }

// Number is an element that has arithmetic.
type Number interface{ Integer | Float }

// At views one element.
func At[T any](a core.Addr) *T { return (*T)(a.Pointer()) }

// SizeOf is the size of an element in bytes.
func SizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// Bit is 1 for true and 0 for false, without a branch.
func Bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
