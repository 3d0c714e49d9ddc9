package tensor_test

import (
	"testing"

	"gotensor/pkg/tensor"
)

// BenchmarkSmallCalls shows the fixed cost of a call, which is most of the time at a thousand rows.
func BenchmarkSmallCalls(b *testing.B) {
	x, ids := on(b, tensor.CPU, make([]float32, 24), 24, 1), on(b, tensor.CPU, make([]int, 24))
	for name, call := range map[string]func() (*tensor.Tensor, error){
		"sigmoid":        func() (*tensor.Tensor, error) { return tensor.Sigmoid(x) },
		"threshold":      func() (*tensor.Tensor, error) { return tensor.Threshold(x, 0.5) },
		"multiply":       func() (*tensor.Tensor, error) { return tensor.Multiply(x, 2) },
		"copy":           func() (*tensor.Tensor, error) { return x.Copy() },
		"astype":         func() (*tensor.Tensor, error) { return x.AsType(tensor.Float16) },
		"transpose":      func() (*tensor.Tensor, error) { return tensor.Transpose(x) },
		"concat":         func() (*tensor.Tensor, error) { return tensor.Concat([]*tensor.Tensor{x, x}) },
		"reduce_max":     func() (*tensor.Tensor, error) { return tensor.ReduceMax(x, ids) },
		"take_rows":      func() (*tensor.Tensor, error) { return tensor.TakeRows(x, ids) },
		"create_seq_ids": func() (*tensor.Tensor, error) { return tensor.CreateSeqIDs(24, 1, tensor.Int32, 0) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				result, err := call()
				if err != nil {
					b.Fatal(err)
				}
				result.Release()
			}
		})
	}
}
