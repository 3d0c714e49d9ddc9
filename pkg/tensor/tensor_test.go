package tensor_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"gotensor/pkg/tensor"
)

func TestFromSliceSharesAndKeepsItsMemory(t *testing.T) {
	values := []int{1, 2, 3, 4}
	whole, err := tensor.FromSlice(values, 2, 2)
	succeeds(t, err)
	column := keeper(t)(whole.Index(tensor.All(), tensor.At(1)))
	whole.Release()
	values[3] = 9
	runtime.GC()
	holds(t, column, 2, 9)
	fails(t, second(tensor.Data[int](column)), tensor.ErrValue, "Values")
	fails(t, second(tensor.FromSlice([]int{1}, 2)), tensor.ErrSize, "the data has 1")
}

func TestShapeIsTheCallersToChange(t *testing.T) {
	shape := []int{2, 3}
	x := keeper(t)(tensor.Zeros(shape, tensor.Int8))
	shape[0], x.Shape()[1], x.Strides()[0] = 7, 7, 7
	equal(t, [][]int{x.Shape(), x.Strides()}, [][]int{{2, 3}, {3, 1}})
}

func TestReleasedTensorsAreRefused(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		released, err := tensor.Full([]int{2}, 1.5, tensor.OnDevice(device))
		succeeds(t, err)
		view := keeper(t)(released.Index())
		released.Release()
		released.Release()
		for _, gone := range []*tensor.Tensor{released, nil, {}} {
			for _, err := range []error{
				second(tensor.Sigmoid(gone)), second(tensor.Sigmoid(view, tensor.Out(gone))), second(gone.Index()),
				second(gone.To(device)), second(tensor.Data[float64](gone)), second(gone.T()), gone.Wait(),
				view.Assign(gone), gone.Assign(view), second(tensor.Threshold(view, gone)), gone.Share(0),
			} {
				fails(t, err, tensor.ErrReleased, "nil or released")
			}
		}
		holds(t, view, 1.5, 1.5)
	})
}

func TestErrorsHaveOneKind(t *testing.T) {
	x, ids := on(t, tensor.CPU, []float32{1, 2}), on(t, tensor.CPU, []int8{127, 0})
	for _, refusal := range []struct {
		err, kind error
		words     string
	}{
		{second(tensor.Sigmoid(ids)), tensor.ErrType, "sigmoid: x is int8"},
		{second(x.AsType(99)), tensor.ErrType, "dtype(99)"},
		{second(tensor.Sigmoid(x, tensor.ByRow())), tensor.ErrValue, "no ByRow option"},
		{second(tensor.ReduceMax(x, ids)), tensor.ErrValue, "row 1 holds 0 after 127"},
		{second(tensor.Transpose(x)), tensor.ErrSize, "2-D"},
		{second(tensor.TakeRows(x, ids)), tensor.ErrIndex, "127"},
		{tensor.OffsetSeqIDs(ids, 1), tensor.ErrOverflow, "128"},
		{second(tensor.Empty([]int{1 << 50}, tensor.Int8)), tensor.ErrMemory, "empty"},
		{second(tensor.Empty([]int{1 << 50}, tensor.String)), tensor.ErrMemory, "empty"},
		{second(x.To(tensor.CUDA(-1))), tensor.ErrCUDA, "to"},
		{tensor.SetNumThreads(0), tensor.ErrValue, "from 1"},
	} {
		fails(t, refusal.err, refusal.kind, refusal.words)
		equal(t, errors.Is(refusal.err, tensor.ErrReleased), false)
	}
}

func TestStringsSurviveCollection(t *testing.T) {
	keep := keeper(t)
	texts := keep(tensor.Zeros([]int{3}, tensor.String))
	source, err := tensor.FromSlice([]string{strings.Repeat("a", 99), "", strings.Repeat("c", 99)})
	succeeds(t, err)
	succeeds(t, texts.Assign(source))
	source.Release()
	runtime.GC()
	kept := keep(tensor.FilterRows(texts, on(t, tensor.CPU, []bool{false, true, true})))
	holds(t, kept, "", strings.Repeat("c", 99))
}

func TestConcurrentUseAndRelease(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		shared, err := tensor.Zeros([]int{64}, tensor.Float32, tensor.OnDevice(device))
		succeeds(t, err)
		var users sync.WaitGroup
		for user := range 8 {
			users.Go(func() {
				for step := range 50 {
					if user == 0 && step == 25 {
						shared.Release()
					}
					result, err := tensor.Sigmoid(shared)
					if errors.Is(err, tensor.ErrReleased) {
						return
					}
					if values, err := tensor.Values[float32](result); err != nil || values[63] != 0.5 {
						t.Errorf("got %v, %v", values, err)
					}
					result.Release()
				}
			})
		}
		users.Wait()
	})
}
