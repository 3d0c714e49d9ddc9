package core

import (
	"errors"
	"maps"
	"math"
	"testing"
)

// offsets lists where each element lies, in row-major order.
func offsets(shape, strides []int) []int {
	all := []int{0}
	for axis, length := range shape {
		var longer []int
		for _, offset := range all {
			for i := range length {
				longer = append(longer, offset+i*strides[axis])
			}
		}
		all = longer
	}
	return all
}

func FuzzLayout(f *testing.F) {
	f.Add([]byte{2, 3, 4}, []byte{12, 4, 1}, []byte{1, 2, 6})
	f.Add([]byte{2, 1, 3}, []byte{253, 9, 255}, []byte{0, 0, 1})
	f.Add([]byte{3, 3}, []byte{1, 1}, []byte{3, 1})
	f.Add([]byte{}, []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, lengths, dstStrides, srcStrides []byte) {
		rank := min(len(lengths), len(dstStrides), len(srcStrides), 4)
		dst, src := View{DType: Int8, Layout: NewLayout(rank, nil)}, View{DType: Int8, Layout: NewLayout(rank, nil)}
		for axis := range rank {
			dst.Shape[axis], src.Shape[axis] = max(int(lengths[axis]%5), 1), max(int(lengths[axis]%5), 1)
			dst.Strides[axis], src.Strides[axis] = int(int8(dstStrides[axis])), int(int8(srcStrides[axis]))
		}
		from, want, compact := offsets(src.Shape, src.Strides), map[int]int{}, true
		lowest, highest := 0, 0
		for i, offset := range offsets(dst.Shape, dst.Strides) {
			want[offset], compact = from[i], compact && offset == i
			lowest, highest = min(lowest, offset), max(highest, offset)
		}
		if low, high, ok := dst.Span(1); !ok || low != lowest || high != highest+1 || dst.IsCompact() != compact {
			t.Fatalf("%v spans [%d, %d), and compact is %v", dst, low, high, dst.IsCompact())
		}
		if dst.MayOverlapItself() {
			return
		}
		if len(want) != len(from) {
			t.Fatalf("%v overlaps itself", dst)
		}
		plan, got := PlanCopy(dst, src, nil), map[int]int{}
		from = offsets(plan.Shape, plan.SrcStrides)
		for i, offset := range offsets(plan.Shape, plan.DstStrides) {
			got[int(plan.Dst)+offset] = int(plan.Src) + from[i]
		}
		if !maps.Equal(got, want) {
			t.Fatalf("%v from %v is planned as %+v", dst, src, plan)
		}
	})
}

// Between every two neighbours the midpoint goes to the even one, and anything off it to the nearer.
func TestSixteenBitRounding(t *testing.T) {
	for name, format := range map[string]struct {
		widen    func(bits int) float64
		narrow   func(x float64) int
		infinity int
		beyond   float64 // the next number after the highest, if exponents went on
	}{
		"float16": {
			func(bits int) float64 { return float64(Float16Bits(bits).Float32()) },
			func(x float64) int { return int(ToFloat16(x)) }, 0x7c00, 0x1p16,
		},
		"bfloat16": {
			func(bits int) float64 { return float64(BFloat16Bits(bits).Float32()) },
			func(x float64) int { return int(ToBFloat16(x)) }, 0x7f80, 0x1p128,
		},
	} {
		for bits := range format.infinity {
			below := format.widen(bits)
			middle := (below + min(format.widen(bits+1), format.beyond)) / 2
			for x, want := range map[float64]int{
				below: bits, middle: bits + bits%2, -middle: 0x8000 | (bits + bits%2),
				math.Nextafter(middle, 0): bits, math.Nextafter(middle, math.Inf(1)): bits + 1,
			} {
				if got := format.narrow(x); got != want {
					t.Fatalf("%s of %g is %#x, want %#x", name, x, got, want)
				}
			}
		}
		if !math.IsNaN(format.widen(format.narrow(math.NaN()))) || format.narrow(math.MaxFloat64) != format.infinity {
			t.Errorf("%s loses NaN or overflow", name)
		}
	}
}

func TestCheckedCountAtItsLimits(t *testing.T) {
	for _, c := range []struct {
		shape []int
		count int
		err   error
	}{
		{nil, 1, nil},
		{[]int{3, 0, 5}, 0, nil},
		{[]int{1 << 30, 1<<31 - 1}, 1<<61 - 1<<30, nil},
		{[]int{1 << 30, 1 << 31}, 0, ErrMemory},
		{[]int{1 << 31, 0, 1 << 31}, 0, ErrMemory}, // wraps round to 0 bytes
		{[]int{-1, -1}, 0, ErrSize},
		{[]int{1 << 62, 1 << 62, -1}, 0, ErrSize},
		{make([]int, MaxRank), 0, nil},
		{make([]int, MaxRank+1), 0, ErrSize},
	} {
		if count, err := CheckedCount(c.shape, Float32); count != c.count || !errors.Is(err, c.err) {
			t.Errorf("%v gives %d and %v, want %d and %v", c.shape, count, err, c.count, c.err)
		}
	}
}
