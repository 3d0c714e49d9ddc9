package tensor_test

import (
	"math"
	"testing"

	"gotensor/pkg/tensor"
)

func TestReductionsAlongAxes(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []int8{3, 0, 100, -2, 7, 100}, 2, 3)
		holds(t, keep(tensor.Sum(x)), int64(208))
		holds(t, keep(tensor.Sum(x, tensor.Axes())), []int64{3, 0, 100, -2, 7, 100}...)
		holds(t, keep(tensor.Mean(x, tensor.Axis(0))), 0.5, 3.5, 100)
		holds[int8](t, keep(tensor.Max(x, tensor.Axes(1, 0))), 100)
		holds[int8](t, keep(tensor.Min(x, tensor.Axis(-1))), 0, -2)
		holds[int64](t, keep(tensor.Argmax(x)), 2)
		holds[int64](t, keep(tensor.Argmin(keep(x.T()))), 1)
		holds(t, keep(tensor.AnyTrue(x, tensor.Axis(0))), true, true, true)
		holds(t, keep(tensor.AllTrue(x, tensor.Axis(1))), false, true)
		equal(t, keep(tensor.Sum(x, tensor.Axis(1), tensor.KeepDims())).Shape(), []int{2, 1})

		fails(t, second(tensor.Sum(x, tensor.Axis(2))), tensor.ErrAxis, "axis 2 is out of bounds for 2 axes")
		fails(t, second(tensor.Sum(x, tensor.Axis(math.MinInt))), tensor.ErrSize, "out of bounds")
		fails(t, second(tensor.Sum(x, tensor.Axis(0), tensor.Axes(1))), tensor.ErrValue, "not both")
		fails(t, second(tensor.Argmax(x, tensor.Axes(0))), tensor.ErrValue, "no Axes option")
		fails(t, second(tensor.Max(keep(x.Index(tensor.Range(0, 0))))), tensor.ErrValue, "empty axis has no maximum")
		fails(t, second(tensor.Mean(nil)), tensor.ErrReleased, "x is nil")
	})
}

func TestSequences(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []int32{3, 0, 3, 1}, 2, 2)
		holds[int64](t, keep(tensor.CumulativeSum(x, tensor.Axis(1), tensor.IncludeInitial())), 0, 3, 3, 0, 3, 4)
		holds[float32](t, keep(tensor.CumulativeSum(x, tensor.Axis(0), tensor.ResultType(tensor.Float32))), 3, 0, 6, 1)
		holds[int32](t, keep(tensor.Sort(x)), 0, 3, 1, 3)
		holds[int64](t, keep(tensor.Argsort(x, tensor.Flattened(), tensor.Descending())), 0, 2, 3, 1)
		holds[int64](t, keep(tensor.Nonzero(x)), 0, 1, 1, 0, 0, 1)

		there := tensor.OnDevice(device)
		holds[int8](t, keep(tensor.Arange(5, -3, -3, tensor.Int8, there)), 5, 2, -1)
		holds(t, keep(tensor.Arange(0, 1, 0.25, tensor.Float64, there)), 0, 0.25, 0.5, 0.75)
		holds[uint64](t, keep(tensor.Arange[uint64](math.MaxUint64-1, math.MaxUint64, 9, tensor.Uint64, there)), math.MaxUint64-1)
		holds[int64](t, keep(tensor.Arange(math.MinInt, 1, math.MaxInt, tensor.Int64, there)), math.MinInt, -1)
		fails(t, second(tensor.Arange(0, 300, 1, tensor.Uint8, there)), tensor.ErrOverflow, "would reach 299")
	})
}

func TestJoiningAlongAnAxis(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []uint8{1, 2, 3, 4}, 2, 2)
		column := on(t, device, []uint8{8, 9}, 2, 1)
		holds[uint8](t, keep(tensor.Concat([]*tensor.Tensor{x, column}, tensor.Axis(1))), 1, 2, 8, 3, 4, 9)
		holds[uint8](t, keep(tensor.Concat([]*tensor.Tensor{column, x}, tensor.Flattened())), 8, 9, 1, 2, 3, 4)
		signed := on(t, device, []int8{-1, -2}, 2, 1)
		holds[int16](t, keep(tensor.Stack([]*tensor.Tensor{column, signed}, tensor.Axis(-1))), 8, -1, 9, -2)
		fails(t, second(tensor.Stack([]*tensor.Tensor{x, nil})), tensor.ErrReleased, "nil or released")
	})
}

func TestMasksAndIndicesInAKey(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []float32{1, 2, 3, 4, 5, 6}, 2, 3)
		mask, zero := on(t, tensor.CPU, []bool{false, true}, 2), keep(tensor.Zeros(nil, tensor.Int64))
		holds[float32](t, keep(x.Pick(nil, mask, []tensor.Selector{tensor.Range(1, 3)})), 5, 6)
		holds[float32](t, keep(x.Pick([]tensor.Selector{tensor.Ellipsis()}, on(t, device, []int8{-1, 0}, 2), nil)), 3, 1, 6, 4)

		fails(t, x.AssignWhere(mask, x), tensor.ErrIndex, "only one number")
		fails(t, x.AssignWhere(nil, zero), tensor.ErrReleased, "the mask is nil")
		succeeds(t, x.AssignWhere(mask, zero))
		holds[float32](t, x, 1, 2, 3, 0, 0, 0)
	})
}
