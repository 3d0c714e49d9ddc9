package tensor_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gotensor/pkg/tensor"
)

// counting gives a tensor whose every element is its own offset in memory.
func counting(t tester, shape []int) *tensor.Tensor {
	count := 1
	for _, length := range shape {
		count *= length
	}
	values := make([]int, count)
	for i := range values {
		values[i] = i
	}
	return on(t, tensor.CPU, values, shape...)
}

// pythonRange lists range(length)[start:stop:step], the slow way.
func pythonRange(length, start, stop, step int) (picked []int) {
	lowest, highest := 0, length
	if step < 0 {
		lowest, highest = -1, length-1
	}
	clamp := func(bound int) int {
		if bound < 0 {
			return max(bound+length, lowest)
		}
		return min(bound, highest)
	}
	step = max(min(step, length+1), -length-1)
	for i := clamp(start); step > 0 && i < clamp(stop) || step < 0 && i > clamp(stop); i += step {
		picked = append(picked, i)
	}
	return picked
}

func FuzzRangesMatchPython(f *testing.F) {
	f.Add(uint8(5), math.MaxInt, math.MinInt, math.MinInt)
	f.Add(uint8(5), math.MinInt, math.MaxInt, math.MaxInt)
	f.Add(uint8(9), -2, 1, -3)
	f.Add(uint8(0), -1, -1, -1)
	f.Add(uint8(3), 0, 3, 0)
	f.Fuzz(func(t *testing.T, length uint8, start, stop, step int) {
		view, err := counting(t, []int{int(length)}).Index(tensor.Stepped(start, stop, step))
		if step == 0 {
			fails(t, err, tensor.ErrValue, "step")
			return
		}
		holds(t, keeper(t)(view, err), pythonRange(int(length), start, stop, step)...)
	})
}

func TestReshapeKeepsRowMajorOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keep := keeper(t)
		shape := rapid.SliceOfN(rapid.IntRange(1, 6), 1, 4).Draw(t, "shape")
		var steps []tensor.Selector
		var axes []int
		for axis := range shape {
			steps = append(steps, rapid.SampledFrom([]tensor.Selector{
				tensor.All(), tensor.Stepped(0, 9, 2), tensor.Stepped(9, -9, -1),
			}).Draw(t, "step"))
			axes = append(axes, axis)
		}
		x := keep(keep(counting(t, shape).Index(steps...)).Permute(rapid.Permutation(axes).Draw(t, "axes")...))
		want, err := tensor.Values[int](x)
		succeeds(t, err)

		target := []int{-1}
		for left := x.Size(); left > 1 && len(target) < 5; {
			if factor := rapid.IntRange(1, 6).Draw(t, "factor"); left%factor == 0 {
				target, left = append(target, factor), left/factor
			} else {
				break
			}
		}
		reshaped := keep(x.Reshape(target, tensor.CopyIfNeeded))
		holds(t, reshaped, want...)
		view, err := x.Reshape(target, tensor.CopyNever)
		view.Release()
		equal(t, err == nil, reshaped.DataPtr() == x.DataPtr())
		equal(t, keep(x.Reshape(target, tensor.CopyAlways)).DataPtr() == x.DataPtr(), false)
	})
}

// Ids, ranges and indices come from users' data. Any bytes give the plain answer or a stated error.
func FuzzIDsAndRanges(f *testing.F) {
	f.Add([]byte{0, 0, 1, 3})
	f.Add([]byte{2, 1, 0, 4})
	f.Add([]byte{128, 127, 255, 9})
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, raw []byte) {
		numbers := make([]int8, len(raw)/2*2)
		for i := range numbers {
			numbers[i] = int8(raw[i])
		}
		rows := len(numbers)
		x, ids := counting(t, []int{rows}), on(t, tensor.CPU, numbers)

		if maxima, err := tensor.ReduceMax(x, ids); !slices.IsSorted(numbers) {
			fails(t, err, tensor.ErrValue, "never decrease")
		} else {
			var want []int
			for row, id := range numbers {
				for len(want) <= int(id)-int(numbers[0]) {
					want = append(want, math.MinInt)
				}
				want[len(want)-1] = row
			}
			holds(t, keeper(t)(maxima, err), want...)
		}
		unchecked := keeper(t)(tensor.ReduceArgmax(x, ids, tensor.Rows(3), tensor.FirstID(0), tensor.Unchecked()))
		equal(t, unchecked.Shape(), []int{3})

		var want []int
		valid := true
		for bounds := range slices.Chunk(numbers, 2) {
			valid = valid && 0 <= bounds[0] && bounds[0] <= bounds[1] && int(bounds[1]) <= rows
			want = append(want, pythonRange(rows, int(bounds[0]), int(bounds[1]), 1)...)
		}
		joined, err := tensor.CopyRows(x, on(t, tensor.CPU, numbers, rows/2, 2))
		if equal(t, errors.Is(err, tensor.ErrIndex), !valid); valid {
			holds(t, keeper(t)(joined, err), want...)
		}
	})
}
