package tensor_test

import (
	"slices"
	"testing"

	"gotensor/pkg/tensor"
)

func TestDetectComparesInTheResultType(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep := keeper(t)
		logits := keep(on(t, device, []float32{-1, 20, 6}, 3, 1).AsType(tensor.BFloat16))
		ids := on(t, device, []int32{0, 0, 2}, 3)
		detect := func(ids *tensor.Tensor, options ...tensor.Option) (probs, flags *tensor.Tensor) {
			probs, flags, err := tensor.Detect(logits, ids, 0.999, options...)
			return keep(probs, err), keep(flags, err)
		}

		probs, flags := detect(ids)
		equal(t, probs.DType(), tensor.BFloat16)
		holds(t, flags, false, false, false) // 0.999 is 1 in bfloat16

		probs, flags = detect(ids, tensor.ResultType(tensor.Float32))
		want, err := tensor.Values[float32](keep(tensor.Sigmoid(on(t, device, []float32{20, -1000, 6}, 3))))
		succeeds(t, err)
		holds(t, probs, want...)
		holds(t, flags, true, false, false)

		_, flags = detect(nil, tensor.ResultType(tensor.Float64))
		holds(t, flags, false, true, false)

		probs, flags, err = tensor.Detect(logits, ids, on(t, device, []float64{0.997}, 1), tensor.ResultType(tensor.Float32))
		keep(probs, err)
		holds(t, keep(flags, err), true, false, true)

		_, _, err = tensor.Detect(logits, ids, 0.5, tensor.ResultType(tensor.Int32))
		fails(t, err, tensor.ErrType, "dtype is int32")
		_, _, err = tensor.Detect(logits, ids, 0.5, tensor.ResultType(0))
		fails(t, err, tensor.ErrType, "not an element type")
	})
}

// On the CPU, 16,384 ids or more are checked while they are used, and the result is sized by the first and the last.
func TestFewAndManyIDsAreCheckedAlike(t *testing.T) {
	for _, rows := range []int{1<<14 - 1, 1 << 14} {
		keep, last := keeper(t), int64(4+(rows-1)/2)
		x := on(t, tensor.CPU, slices.Repeat([]float32{1}, rows), rows, 1)
		idsWith := func(row int, id int64) *tensor.Tensor {
			ids := make([]int64, rows)
			for i := range ids {
				ids[i] = int64(4 + i/2)
			}
			ids[row] = id
			return on(t, tensor.CPU, ids, rows)
		}
		sums := append(slices.Repeat([]float32{2}, rows/2), slices.Repeat([]float32{1}, rows%2)...)
		good := idsWith(0, 4)
		holds(t, keep(tensor.ReduceSum(x, good)), sums...)
		holds(t, keep(tensor.ReduceSum(x, good, tensor.FirstID(-1))), append(make([]float32, 5), sums...)...)
		holds(t, keep(tensor.ReduceSum(x, good, tensor.Rows(len(sums)+1))), append(sums, 0)...)
		equal(t, keep(tensor.ReduceSum(x, idsWith(rows-1, 99_999))).Shape()[0], 99_996)

		for _, bad := range []struct {
			ids     *tensor.Tensor
			options []tensor.Option
			kind    error
			message string
		}{
			{idsWith(9000, 3), nil, tensor.ErrValue, "row 9000 holds 3"},
			{idsWith(rows-1, 0), nil, tensor.ErrValue, "never decrease"},
			{idsWith(0, last+1), nil, tensor.ErrValue, "row 1 holds 4"},
			{idsWith(9000, 3), []tensor.Option{tensor.Rows(rows), tensor.FirstID(0)}, tensor.ErrValue, "row 9000 holds 3"},
			{good, []tensor.Option{tensor.FirstID(5)}, tensor.ErrIndex, "below first_id"},
			{good, []tensor.Option{tensor.Rows(len(sums) - 1)}, tensor.ErrIndex, "outside"},
		} {
			_, err := tensor.ReduceSum(x, bad.ids, bad.options...)
			fails(t, err, bad.kind, bad.message)
			_, _, err = tensor.Detect(x, bad.ids, 0.5, bad.options...)
			fails(t, err, bad.kind, bad.message)
		}

		out := on(t, tensor.CPU, make([]float32, len(sums)), len(sums), 1)
		_, err := tensor.ReduceSum(x, idsWith(9000, 3), tensor.Out(out))
		fails(t, err, tensor.ErrValue, "never decrease")
		holds(t, out, make([]float32, len(sums))...)
	}
}
