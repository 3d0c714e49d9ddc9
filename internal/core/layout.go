package core

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MaxRank is the most axes that a tensor can have.
const MaxRank = 32

// Layout places the elements of an array relative to its first. Strides count elements.
// Its slices are never written once it is made, so layouts may share them.
type Layout struct {
	Shape, Strides []int
}

// CheckShape refuses a shape that no tensor of the dtype can have.
func CheckShape(shape []int, dtype DType) error {
	_, err := CheckedCount(shape, dtype)
	return err
}

// CheckedCount is [CheckShape] and [Count] in one pass.
func CheckedCount(shape []int, dtype DType) (int, error) {
	count, bytes, excess := 1, uint64(dtype.Size()), uint64(0)
	for _, length := range shape {
		// Empty axes are skipped, as in NumPy, so that no stride of an empty tensor overflows either.
		high, low := bits.Mul64(bytes, uint64(max(length, 1)))
		count, bytes, excess = count*length, low, excess|high|(low|uint64(length))>>63
	}
	if excess != 0 || len(shape) > MaxRank {
		return 0, refuseShape(shape, dtype)
	}
	return count, nil
}

func refuseShape(shape []int, dtype DType) error {
	switch {
	case len(shape) > MaxRank:
		return Errorf(ErrSize, "a tensor has at most %d axes, got %d", MaxRank, len(shape))
	case slices.Min(shape) < 0:
		return Errorf(ErrSize, "shape %s has a negative length", FormatShape(shape))
	}
	return Errorf(ErrMemory, "shape %s of %s needs more than 2^63 bytes", FormatShape(shape), dtype)
}

// multiply takes two numbers that are not negative.
func multiply(a, b int) (product int, fits bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int(low), high == 0 && low <= math.MaxInt64
}

// RowMajor lays a checked shape out compactly, in buffer if that has room for twice the rank.
func RowMajor(shape, buffer []int) Layout {
	lengths, strides := RowMajorAxes(shape, buffer)
	return Layout{lengths, strides}
}

// RowMajorAxes is [RowMajor] as two slices, which unlike a Layout can stay in registers.
func RowMajorAxes(shape, buffer []int) (lengths, strides []int) {
	lengths, strides = halvesOf(len(shape), buffer)
	stride := 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		lengths[axis], strides[axis] = shape[axis], stride
		stride *= max(shape[axis], 1)
	}
	return lengths, strides
}

// NewLayout makes a layout for the caller to fill in, in buffer if that has room for twice the rank.
func NewLayout(rank int, buffer []int) (l Layout) {
	l.Shape, l.Strides = halvesOf(rank, buffer)
	return l
}

func halvesOf(rank int, buffer []int) (shape, strides []int) {
	if len(buffer) < 2*rank {
		buffer = make([]int, 2*rank)
	}
	return buffer[:rank:rank], buffer[rank : 2*rank : 2*rank]
}

// Count is the number of elements in a checked shape.
func Count(shape []int) int {
	count := 1
	for _, length := range shape {
		count *= length
	}
	return count
}

// Size is the number of elements.
func (l *Layout) Size() int { return Count(l.Shape) }

// IsCompact reports whether the layout is row-major with no gaps. An empty one always is.
func (l *Layout) IsCompact() bool {
	strides, count := l.Strides[:len(l.Shape)], 1
	for axis := len(strides) - 1; axis >= 0; axis-- {
		if strides[axis] != count && l.Shape[axis] != 1 {
			return l.Size() == 0
		}
		count *= l.Shape[axis]
	}
	return true
}

// FlatStride gives the one stride that walks axes [from, to) in row-major order, if there is one.
// It is 1 where those axes hold a single element.
func (l *Layout) FlatStride(from, to int) (stride int, ok bool) {
	_, stride, ok = fold(l.Shape[from:to], l.Strides[from:to])
	return stride, ok
}

// fold counts the elements of some axes, and gives their FlatStride.
func fold(shape, strides []int) (count, stride int, ok bool) {
	count, stride, ok = 1, 1, true
	for axis := len(shape) - 1; axis >= 0; axis-- {
		if length := shape[axis]; length != 1 {
			if count == 1 {
				stride = strides[axis]
			}
			count, ok = count*length, ok && strides[axis] == stride*count
		}
	}
	return count, stride, ok
}

// Span gives the byte offsets of the lowest element and of the end of the highest, unless they overflow.
func (l *Layout) Span(itemSize int) (low, high int, ok bool) {
	if l.Size() == 0 {
		return 0, 0, true
	}
	high = itemSize
	for axis, length := range l.Shape {
		stride := l.Strides[axis]
		reach, fits := multiply((length-1)*itemSize, abs(stride))
		if !fits || reach > math.MaxInt64-(high-low) {
			return 0, 0, false
		}
		if stride < 0 {
			low -= reach
		} else {
			high += reach
		}
	}
	return low, high, true
}

// MayOverlapItself reports whether two indices may name one element, as in a broadcast or a sliding
// window. It is never wrong about a view that indexing, permuting and reshaping can make.
func (l *Layout) MayOverlapItself() bool {
	if l.IsCompact() {
		return false
	}
	reach := 0
	for _, axis := range slices.Backward(l.axesByFallingStride(make([]int, 0, MaxRank))) {
		if abs(l.Strides[axis]) <= reach {
			return true
		}
		reach += abs(l.Strides[axis]) * (l.Shape[axis] - 1)
	}
	return false
}

// axesByFallingStride appends the axes that are longer than 1.
func (l *Layout) axesByFallingStride(axes []int) []int {
	for axis, length := range l.Shape {
		if length > 1 {
			axes = append(axes, axis)
		}
	}
	slices.SortStableFunc(axes, func(a, b int) int { return abs(l.Strides[b]) - abs(l.Strides[a]) })
	return axes
}

func abs(n int) int { return max(n, -n) }

// FormatShape writes a shape as Python does.
func FormatShape(shape []int) string {
	lengths := make([]string, len(shape))
	for axis, length := range shape {
		lengths[axis] = strconv.Itoa(length)
	}
	if len(shape) == 1 {
		return "(" + lengths[0] + ",)"
	}
	return "(" + strings.Join(lengths, ", ") + ")"
}
