package tensor_test

import (
	"errors"
	"fmt"
	"math"

	"gotensor/pkg/tensor"
)

// The examples leave out most error checks, for brevity.

// Fold windows into messages, and keep the messages that score over 0.5.
func Example() {
	logits, _ := tensor.FromSlice([]float32{-3, -2, 2, -1, -4, -5, -2, 3}, 4, 2)
	defer logits.Release()
	seqIDs, _ := tensor.FromSlice([]int{0, 0, 1, 2})
	defer seqIDs.Release()

	probs, keep, err := tensor.Detect(logits, seqIDs, 0.5)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer probs.Release()
	defer keep.Release()
	hits, _ := tensor.FilterRows(probs, keep)
	defer hits.Release()

	values, _ := tensor.Data[float32](hits)
	fmt.Printf("%v %.2f\n", hits.Shape(), values)
	// Output: [2 2] [0.88 0.27 0.12 0.95]
}

func ExampleFromSlice() {
	scores := []float32{0, 0}
	t, _ := tensor.FromSlice(scores)
	defer t.Release()
	_, _ = tensor.Sigmoid(t, tensor.Out(t))
	fmt.Println(scores)
	// Output: [0.5 0.5]
}

func ExampleScope() {
	rowSums := func(values []float32) (*tensor.Tensor, error) {
		var scope tensor.Scope
		defer scope.Release()
		table, _ := scope.Own(tensor.FromSlice(values, 2, 2))
		doubled, _ := tensor.Multiply(table, 2, tensor.In(&scope))
		return tensor.Sum(doubled, tensor.Axis(1)) // not in the scope, so the caller's
	}
	sums, _ := rowSums([]float32{1, 2, 3, 4})
	defer sums.Release()
	fmt.Println(sums)
	// Output: Tensor([6 14], shape=(2,), dtype=float32, device=cpu)
}

func ExampleData() {
	t, _ := tensor.Zeros([]int{2}, tensor.Int32)
	defer t.Release()
	_, err := tensor.Data[float32](t)
	fmt.Println(errors.Is(err, tensor.ErrType), err)
	// Output: true data: the tensor holds int32, not float32
}

func ExampleTensor_Index() {
	t, _ := tensor.FromSlice([]string{"a", "b", "c", "d", "e", "f"}, 2, 3)
	defer t.Release()
	// t[-1, ::-1]
	row, _ := t.Index(tensor.At(-1), tensor.Stepped(math.MaxInt, math.MinInt, -1))
	defer row.Release()
	fmt.Println(tensor.Values[string](row))
	// Output: [f e d] <nil>
}

func ExampleReduceSum() {
	x, _ := tensor.FromSlice([]int8{100, 100, 7})
	defer x.Release()
	ids, _ := tensor.FromSlice([]int{11, 11, 13})
	defer ids.Release()
	sums, _ := tensor.ReduceSum(x, ids, tensor.FirstID(10), tensor.Rows(5))
	defer sums.Release()
	fmt.Println(tensor.Data[int64](sums))
	// Output: [0 200 0 7 0] <nil>
}

func ExampleWindows() {
	tokens, _ := tensor.FromSlice([]int32{1, 2, 3, 4, 5})
	defer tokens.Release()
	offsets, _ := tensor.FromSlice([]int{0, 4, 5})
	defer offsets.Release()
	ids, mask, seqIDs, _ := tensor.Windows(tokens, offsets, tensor.WindowFormat{Length: 4, Overlap: 1, Prefix: []int{101}})
	defer ids.Release()
	defer mask.Release()
	defer seqIDs.Release()
	fmt.Println(tensor.Data[int32](ids))
	fmt.Println(tensor.Data[int64](seqIDs))
	// Output:
	// [101 1 2 3 101 3 4 0 101 5 0 0] <nil>
	// [0 0 2 0 2 3 1 0 0] <nil>
}

func ExampleFromBuffers() {
	head, tail := []byte{1, 0, 2}, []byte{0}
	batch, _ := tensor.FromBuffers([][]byte{head, tail}, []int{2}, tensor.Int16)
	defer batch.Release()
	joined, _ := batch.To(tensor.CPU)
	defer joined.Release()
	fmt.Println(tensor.Data[int16](joined))

	_ = tensor.OffsetSeqIDs(joined, 256)
	_ = batch.Set(joined)
	fmt.Printf("%d %d\n", head, tail)
	// Output:
	// [1 2] <nil>
	// [1 1 2] [1]
}
