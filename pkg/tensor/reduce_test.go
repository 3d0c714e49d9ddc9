package tensor_test

import (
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
