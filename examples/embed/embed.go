package main

import (
	"errors"
	"fmt"
	"math"
	"os"

	"gotensor/pkg/tensor"
)

const (
	windowLength = 256
	overlap      = 32
	batchSize    = 16
	dimensions   = 384
)

// embed gives each document the mean of its windows' embeddings, scaled to length 1.
func embed(encoder *model, words vocabulary, documents []document) error {
	ids, mask, seqIDs, err := cutWindows(words, documents)
	if err != nil {
		return err
	}
	defer release(ids, mask, seqIDs)

	count := ids.Shape()[0]
	pooled, err := tensor.Empty([]int{count, dimensions}, tensor.Float32)
	if err != nil {
		return err
	}
	defer pooled.Release()
	for start := 0; start < count; start += batchSize {
		if err := embedBatch(encoder, ids, mask, pooled, tensor.Range(start, start+batchSize)); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "\rEmbedded %d of %d windows", min(start+batchSize, count), count)
	}
	fmt.Fprintln(os.Stderr)

	means, err := tensor.ReduceMean(pooled, seqIDs)
	if err != nil {
		return err
	}
	defer means.Release()
	values, err := tensor.Values[float32](means)
	if err != nil {
		return err
	}
	for i := range documents {
		documents[i].Embedding = normalized(values[i*dimensions : (i+1)*dimensions])
	}
	return nil
}

func cutWindows(words vocabulary, documents []document) (ids, mask, seqIDs *tensor.Tensor, err error) {
	joined, ends := []int64{}, []int{0}
	for _, d := range documents {
		joined = append(joined, d.Tokens...)
		ends = append(ends, len(joined))
	}
	tokens, tokensErr := tensor.FromSlice(joined)
	offsets, offsetsErr := tensor.FromSlice(ends)
	defer release(tokens, offsets)
	if err := errors.Join(tokensErr, offsetsErr); err != nil {
		return nil, nil, nil, err
	}
	return tensor.Windows(tokens, offsets, tensor.WindowFormat{
		Length:  windowLength,
		Overlap: overlap,
		Pad:     words["[PAD]"],
		Prefix:  []int{words["[CLS]"]},
		Suffix:  []int{words["[SEP]"]},
	})
}

// embedBatch runs the model on some of the windows, and pools its output into the same rows of pooled.
func embedBatch(encoder *model, ids, mask, pooled *tensor.Tensor, rows tensor.Selector) error {
	batchIDs, idsErr := ids.Index(rows)
	batchMask, maskErr := mask.Index(rows)
	out, outErr := pooled.Index(rows)
	defer release(batchIDs, batchMask, out)
	if err := errors.Join(idsErr, maskErr, outErr); err != nil {
		return err
	}
	hidden, err := encoder.run(batchIDs, batchMask)
	if err != nil {
		return err
	}
	defer hidden.Release()
	_, err = tensor.MeanPool(hidden, batchMask, tensor.Normalize(), tensor.Out(out))
	return err
}

func normalized(vector []float32) []float32 {
	var squares float64
	for _, value := range vector {
		squares += float64(value * value)
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

func release(tensors ...*tensor.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}
