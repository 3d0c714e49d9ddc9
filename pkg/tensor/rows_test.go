package tensor_test

import (
	"math"
	"testing"

	"gotensor/pkg/tensor"
)

func TestTakeRowsWithFill(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []int16{1, 2, 3, 4}, 2, 2)
		indices := on(t, device, []int64{1, -1, 2, 0, math.MinInt64})
		holds[int16](t, keep(tensor.TakeRows(x, indices, tensor.Fill(-7))), 3, 4, -7, -7, -7, -7, 1, 2, -7, -7)
		holds[int16](t, keep(tensor.TakeRows(x, on(t, device, []uint64{math.MaxUint64}), tensor.Fill(9))), 9, 9)
		none := keep(x.Index(tensor.Range(0, 0)))
		holds[int16](t, keep(tensor.TakeRows(none, on(t, device, []int8{0}), tensor.Fill(9))), 9, 9)

		fails(t, second(tensor.TakeRows(x, indices)), tensor.ErrIndex, "holds -9223372036854775808")
		fails(t, second(tensor.TakeRows(none, on(t, device, []int8{0}))), tensor.ErrIndex, "holds 0")
		fails(t, second(tensor.TakeRows(x, on(t, device, []uint64{math.MaxUint64}))), tensor.ErrIndex, "holds 18446744073709551615")
	})
}

func TestFilterRowsOfAGivenSize(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []float32{1, 2, 3, 4})
		mask := on(t, device, []bool{false, true, true, false})
		for size, want := range [][]float32{{}, {2}, {2, 3}, {2, 3, 0}, {2, 3, 0, 0}, {2, 3, 0, 0, 0}} {
			holds(t, keep(tensor.FilterRows(x, mask, tensor.Rows(size))), want...)
		}
		holds[float32](t, keep(tensor.FilterRows(x, mask, tensor.Rows(3), tensor.Fill(0.5))), 2, 3, 0.5)
		nothing := tensor.Range(0, 0)
		holds[float32](t, keep(tensor.FilterRows(keep(x.Index(nothing)), keep(mask.Index(nothing)), tensor.Rows(1))), 0)
		fails(t, second(tensor.FilterRows(x, mask, tensor.Rows(-1))), tensor.ErrSize, "size is -1")
	})
}

// filled gives what a tensor of T makes of a fill.
func filled[T tensor.Element](t *testing.T, fill tensor.Option) (value T, err error) {
	result, err := tensor.TakeRows(on(t, tensor.CPU, []T{value}), on(t, tensor.CPU, []int{-1}), fill)
	if err != nil {
		return value, err
	}
	values, err := tensor.Values[T](keeper(t)(result, nil))
	return values[0], err
}

func fillGives[T tensor.Element](t *testing.T, fill tensor.Option, want T) {
	t.Helper()
	got, err := filled[T](t, fill)
	succeeds(t, err)
	equal(t, got, want)
}

func TestFillMustFitTheDType(t *testing.T) {
	fillGives(t, tensor.Fill(uint64(math.MaxUint64)), uint64(math.MaxUint64))
	fillGives(t, tensor.Fill(1<<53+1), int64(1<<53+1))
	fillGives(t, tensor.Fill(-128.0), int8(-128))
	fillGives(t, tensor.Fill(true), uint8(1))
	fillGives(t, tensor.Fill(1), true)
	fillGives(t, tensor.Fill(-3), float32(-3))
	fillGives(t, tensor.Fill(math.Inf(-1)), tensor.Float16Bits(0xfc00))
	fillGives(t, tensor.Fill(math.Copysign(0, -1)), tensor.BFloat16Bits(0x8000))
	fillGives(t, tensor.Fill(tensor.Float16Bits(0x3800)), 0.5)
	fillGives(t, tensor.Fill("none"), "none")
	fillGives(t, tensor.Fill(0), "")

	fails(t, second(filled[uint8](t, tensor.Fill(-1))), tensor.ErrOverflow, "fill would be -1")
	fails(t, second(filled[bool](t, tensor.Fill(2))), tensor.ErrOverflow, "fill is 2")
	fails(t, second(filled[int64](t, tensor.Fill(1e30))), tensor.ErrOverflow, "fill is 1e+30")
	fails(t, second(filled[int32](t, tensor.Fill(0.5))), tensor.ErrValue, "fill is 0.5")
	fails(t, second(filled[int32](t, tensor.Fill(math.NaN()))), tensor.ErrValue, "fill is NaN")
	fails(t, second(filled[int32](t, tensor.Fill("0"))), tensor.ErrType, "fill is a string")
	fails(t, second(filled[string](t, tensor.Fill(1))), tensor.ErrType, "x holds strings")
}

func TestMasksOfZerosAndOnes(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []float32{1, 2, 3})
		for _, mask := range []*tensor.Tensor{on(t, device, []int64{1, 0, 1}), on(t, tensor.CPU, []uint8{1, 0, 1}, 3, 1)} {
			holds[float32](t, keep(tensor.FilterRows(x, mask)), 1, 3)
			holds[float32](t, keep(tensor.FilterRows(x, mask, tensor.Rows(3))), 1, 3, 0)
			holds[int64](t, keep(tensor.RowRanges(mask)), 0, 1, 2, 3)
		}
		fails(t, second(tensor.FilterRows(x, on(t, device, []int{2, 0, 1}))), tensor.ErrType, "values from 0 to 2")
		fails(t, second(tensor.RowRanges(on(t, device, []int{-1, 0}))), tensor.ErrType, "values from -1 to 0")
	})
}

// No machine could hold a compact copy of this input.
func TestPickingRowsReadsOnlyThose(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, values := keeper(t), on(t, device, []int32{1, 2, 3, 4})
		succeeds(t, values.Wait())
		wrap := func(shape, strides []int) *tensor.Tensor {
			return keep(tensor.Wrap(tensor.Memory{
				Pointer: values.DataPtr(), Device: device, DType: tensor.Int32, Shape: shape, Strides: strides,
			}))
		}
		tall := wrap([]int{1 << 50, 2, 2}, []int{0, 1, 2})
		holds[int32](t, keep(tensor.TakeRows(tall, on(t, device, []int{-5}))), 1, 3, 2, 4)
		holds[int32](t, keep(tensor.CopyRows(tall, on(t, device, []int{7, 8}, 1, 2))), 1, 3, 2, 4)
		wide := wrap([]int{2, 1 << 50, 2}, []int{2, 0, 1})
		equal(t, keep(tensor.FilterRows(wide, on(t, device, []bool{false, false}))).Shape(), []int{0, 1 << 50, 2})
	})
}

func TestPickingStringsOfSeveralAxes(t *testing.T) {
	keep := keeper(t)
	x := keep(on(t, tensor.CPU, []string{"a", "b", "c", "d", "e", "f", "g", "h"}, 2, 2, 2).Permute(0, 2, 1))
	holds(t, keep(tensor.TakeRows(x, on(t, tensor.CPU, []int{1, 2}), tensor.Fill("-"))), "e", "g", "f", "h", "-", "-", "-", "-")
}

func TestConcatOfEmptyPieces(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, list := keeper(t), on(t, tensor.CPU, []float64{})
		x, noRows := on(t, device, []int32{1, 2}, 1, 2), on(t, device, []float32{}, 0, 2)
		joined := keep(tensor.Concat([]*tensor.Tensor{list, noRows, x, list, x}))
		holds[int32](t, joined, 1, 2, 1, 2)
		equal(t, joined.Device(), device)
		equal(t, keep(tensor.Concat([]*tensor.Tensor{list, noRows})).String(), noRows.String())
		equal(t, keep(tensor.Concat([]*tensor.Tensor{list, list})).String(), list.String())
		fails(t, second(tensor.Concat([]*tensor.Tensor{on(t, device, []int32{}, 0, 3), x})), tensor.ErrSize,
			"tensor 0 has shape (0, 3), and tensor 1 has shape (1, 2)")
	})
}
