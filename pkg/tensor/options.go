package tensor

import (
	"math/big"
	"math/bits"
	"slices"

	"gotensor/internal/core"
)

// Option adjusts one call. A call fails with [ErrValue] if it is given an option that it has no use for.
type Option struct {
	kind   optionSet
	number integer
	out    *Tensor
	value  any // an Allocator, or the value of an option that is not one number
}

type optionSet uint

const (
	streamOption optionSet = 1 << iota
	allocatorOption
	scopeOption
	outOption
	inPlaceOption
	deviceOption
	rowsOption
	firstIDOption
	uncheckedOption
	byRowOption
	normalizeOption
	fillOption
	lengthOption
	multipleOfOption
	padLeftOption
	prefixesOption
	maxTokensOption
	maxRowsOption
	perTokenOption
	resultTypeOption
	axisOption
	axesOption
	keepDimsOption
	flattenedOption
	descendingOption
	includeInitialOption
	byOption
)

// Options that go together.
const (
	commonOptions  = streamOption | allocatorOption | scopeOption
	segmentOptions = rowsOption | firstIDOption | uncheckedOption
)

var optionNames = [...]string{
	"OnStream", "WithAllocator", "In", "Out", "InPlace", "OnDevice", "Rows", "FirstID", "Unchecked", "ByRow",
	"Normalize", "Fill", "Length", "MultipleOf", "PadLeft", "Prefixes", "MaxTokens", "MaxRows", "PerToken",
	"ResultType", "Axis", "Axes", "KeepDims", "Flattened", "Descending", "IncludeInitial",
	"By",
}

func (s optionSet) String() string { return optionNames[bits.TrailingZeros(uint(s))] }

// OnStream queues the call's GPU work on a stream, which need only be alive during the call.
// The CPU ignores it.
func OnStream(stream Stream) Option {
	return Option{kind: streamOption, number: integerOf(uint64(stream))}
}

// WithAllocator takes the call's results from an allocator in place of the library's pool.
func WithAllocator(allocator Allocator) Option {
	return Option{kind: allocatorOption, value: allocator}
}

// Out writes the result into out, which must have the result's shape, dtype and device, and may have any strides and
// overlap an input.
//
// The call returns out itself, and whoever owned out still does: there is no new tensor to release, releasing the
// result releases out, and [In] does not take it.
func Out(out *Tensor) Option { return Option{kind: outOption, out: out} }

// InPlace makes an element-wise operation write its result into its first operand, and return that, as Python's +=
// does. As with [Out], its owner stays the same. The result must have its shape. It is cast to its dtype unless that
// goes down NumPy's order of kinds: float, signed, unsigned, bool.
func InPlace() Option { return Option{kind: inPlaceOption} }

// OnDevice sets where [Empty], [Zeros], [Full], [Arange] and [CreateSeqIDs] make their tensor. The default is the CPU.
func OnDevice(device Device) Option {
	return Option{kind: deviceOption, number: integerOf(int(device))}
}

// Rows sets the number of rows in the result of a segment reduction, such as [ReduceMax] or [Detect], or of
// [FilterRows], or the number of [SegmentsByID]. The default is just enough for the highest id, or for the rows that
// are kept.
func Rows(rows int) Option { return Option{kind: rowsOption, number: integerOf(rows)} }

// FirstID sets the id whose segment is row 0 of the result of a reduction such as [ReduceMax], so that id i goes to
// row i - id. The default is the first id in seqIDs.
func FirstID[I Integer](id I) Option { return Option{kind: firstIDOption, number: integerOf(id)} }

// Unchecked, with [Rows] and [FirstID], makes a reduction trust its ids, so that it never waits for the GPU.
// Bad ids then give unspecified values, but touch no memory outside the tensors.
func Unchecked() Option { return Option{kind: uncheckedOption} }

// ByRow makes [Threshold] give one bool for each row: whether any of its entries is greater.
func ByRow() Option { return Option{kind: byRowOption} }

// Normalize makes [Pool] and [MeanPool] scale each result to length 1, as [UnitLength] does.
func Normalize() Option { return Option{kind: normalizeOption} }

// Fill sets the value of the rows that [TakeRows] and [FilterRows] have no source for, and of a segment with no rows in
// a reduction such as [ReduceMax]. T need not be the result's element type, but that must be able to hold the value:
// a float type may round it, and no other may change it. Strings take a string, or 0 for the empty one.
func Fill[T Element](value T) Option { return Option{kind: fillOption, value: value} }

// hasOut reports whether a call must write its result even though a view would hold it.
func hasOut(options []Option) bool {
	return slices.ContainsFunc(options, func(option Option) bool { return option.kind == outOption })
}

// ResultType sets the float type of the probabilities that [Detect] gives, in which its threshold is compared.
// The default is the type of the logits. It also sets the type in which [CumulativeSum] adds.
func ResultType(dtype DType) Option {
	return Option{kind: resultTypeOption, number: integerOf(int(dtype))}
}

// Axis names the axis that an operation such as [Sum], [Sort] or [Concat] works along. A negative one counts from the
// end, and one that does not exist gives [ErrAxis].
func Axis(axis int) Option { return Option{kind: axisOption, number: integerOf(axis)} }

// Axes is [Axis] for a reduction such as [Sum] along any number of axes, even none.
func Axes(axes ...int) Option { return Option{kind: axesOption, value: axes} }

// KeepDims leaves the axes that a reduction such as [Sum] folds in its result, with length 1.
func KeepDims() Option { return Option{kind: keepDimsOption} }

// Flattened makes [Sort], [Argsort] and [Concat] take each tensor as a vector, in row-major order.
func Flattened() Option { return Option{kind: flattenedOption} }

// Descending makes [Sort] and [Argsort] put the largest value first.
func Descending() Option { return Option{kind: descendingOption} }

// IncludeInitial makes [CumulativeSum] start each line with a 0, so that lengths become offsets.
func IncludeInitial() Option { return Option{kind: includeInitialOption} }

// settings are the options of one call.
type settings struct {
	given     optionSet
	stream    core.Stream
	allocator Allocator
	framework core.Framework // the allocator, if it is one of these too
	scope     *Scope
	out       *Tensor
	target    core.Device
	rows      int
	firstID   integer
	fill      any
	raggedSettings
	resultType core.DType
	axis       int
	namedAxes  []int
	by         Segments
}

func (s *settings) has(options optionSet) bool { return s.given&options == options }

func (s *settings) apply(option *Option) {
	s.given |= option.kind
	switch option.kind {
	case streamOption:
		s.stream = core.Stream(option.number.bits)
	case allocatorOption:
		s.allocator, _ = option.value.(Allocator) // nil stands for the library's pool
		s.framework, _ = option.value.(core.Framework)
	case scopeOption:
		s.scope, _ = option.value.(*Scope)
	case fillOption:
		s.fill = option.value
	case lengthOption:
		s.length = int(option.number.bits)
	case multipleOfOption:
		s.multipleOf = int(option.number.bits)
	case maxTokensOption:
		s.maxTokens = int(option.number.bits)
	case maxRowsOption:
		s.maxRows = int(option.number.bits)
	case prefixesOption:
		s.prefixes, _ = option.value.(Ragged)
	case padLeftOption, perTokenOption: // being given is all that they say
	case outOption:
		s.out = option.out
	case deviceOption:
		s.target = core.Device(option.number.bits)
	case rowsOption:
		s.rows = int(option.number.bits)
	case firstIDOption:
		s.firstID = option.number
	case resultTypeOption:
		s.resultType = core.DType(option.number.bits)
	case axisOption:
		s.axis = int(option.number.bits)
	case byOption:
		s.by, _ = option.value.(Segments)
	case axesOption:
		s.namedAxes, _ = option.value.([]int)
	case inPlaceOption, uncheckedOption, byRowOption, normalizeOption: // likewise
	case keepDimsOption, flattenedOption, descendingOption, includeInitialOption: // likewise
	case commonOptions, segmentOptions: // no one option is a whole group
	}
}

// Integer is the Go type of an id or an offset that is passed as a number. Between them these types hold every value
// of every integer dtype.
type Integer interface{ int | int64 | uint64 }

// integer holds any int64 or uint64.
type integer struct {
	bits     uint64
	negative bool
}

func integerOf[I Integer](value I) integer { return integer{uint64(value), value < 0} }

// integerIn reads a value of the given integer dtype that was widened to 64 bits.
func integerIn(dtype core.DType, value int64) integer {
	return integer{uint64(value), value < 0 && dtype.IsSigned()}
}

func (i integer) less(other integer) bool {
	if i.negative != other.negative {
		return i.negative
	}
	return i.bits < other.bits
}

// plus gives the sum, if it lies within 2^64 of zero. That is enough to compare it with any dtype's limits.
func (i integer) plus(other integer) (sum integer, ok bool) {
	low, carry := bits.Add64(i.bits, other.bits, 0)
	high := int(carry) + i.highWord() + other.highWord()
	return integer{low, high < 0}, high == 0 || high == -1
}

func (i integer) highWord() int {
	if i.negative {
		return -1
	}
	return 0
}

func (i integer) big() *big.Int {
	if i.negative {
		return big.NewInt(int64(i.bits))
	}
	return new(big.Int).SetUint64(i.bits)
}

func (i integer) String() string { return i.big().String() }
