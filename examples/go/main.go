// The main job in Go: fold windows into messages, and keep the messages that score over 0.5.
// It runs on the GPU if it was built with the cuda tag and there is one. See docs/go.md.
package main

import (
	"fmt"
	"log"
	"slices"

	"gotensor/pkg/cuda"
	"gotensor/pkg/tensor"
)

func main() {
	device := tensor.CPU
	if cuda.Available() {
		device = tensor.CUDA(0)
	}
	fmt.Println("device:", device)

	var scope tensor.Scope
	defer scope.Release()
	must := func(t *tensor.Tensor, err error) *tensor.Tensor {
		if err != nil {
			log.Fatal(err)
		}
		scope.Add(t)
		return t
	}

	// Six windows of four messages, with a score for each of two classes.
	scores := must(tensor.FromSlice([]float32{-3, -2, 2, -1, -4, -5, -1, -2, -2, 3, 1, -6}, 6, 2))
	seqIDs := must(tensor.FromSlice([]int32{0, 0, 1, 2, 2, 3}))
	logits := must(scores.To(device))

	probs := must(tensor.Sigmoid(must(tensor.ReduceMax(logits, seqIDs))))
	keep := must(tensor.Threshold(probs, 0.5, tensor.ByRow()))
	hits := must(tensor.CopyRows(probs, must(tensor.RowRanges(keep))))

	values, err := tensor.Values[float32](hits)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("flagged:", hits.Shape()[0])
	for row := range slices.Chunk(values, 2) {
		fmt.Printf("%.3f %.3f\n", row[0], row[1])
	}
}
