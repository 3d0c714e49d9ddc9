package main

import (
	"fmt"
	"os"

	"gotensor/pkg/tensor"
)

const (
	windowLength = 256
	overlap      = 32
	dimensions   = 384
)

// embed gives a row for each document: the mean of its windows' embeddings, at length 1.
func embed(encoder *model, words *tokenizer, documents [][]int) (*tensor.Tensor, error) {
	tokens, err := tensor.RaggedOf(documents)
	if err != nil {
		return nil, err
	}
	defer tokens.Release()
	ids, mask, seqIDs, err := tensor.Windows(tokens.Values, tokens.Offsets, tensor.WindowFormat{
		Length:  windowLength,
		Overlap: overlap,
		Pad:     words.ids["[PAD]"],
		Prefix:  []int{words.ids["[CLS]"]},
		Suffix:  []int{words.ids["[SEP]"]},
	})
	if err != nil {
		return nil, err
	}
	defer release(ids, mask, seqIDs)

	vectors, err := embedWindows(encoder, ids, mask)
	if err != nil {
		return nil, err
	}
	defer vectors.Release()
	means, err := tensor.ReduceMean(vectors, seqIDs)
	if err != nil {
		return nil, err
	}
	defer means.Release()
	return tensor.UnitLength(means)
}

// embedWindows runs the model on batches of windows of like length, so that it spends little time on padding.
func embedWindows(encoder *model, ids, mask *tensor.Tensor) (*tensor.Tensor, error) {
	plan, err := tensor.Batches(mask)
	if err != nil {
		return nil, err
	}
	defer plan.Release()
	defer fmt.Fprintln(os.Stderr)
	done, total := 0, ids.Shape()[0]
	return plan.Map(func(batch []*tensor.Tensor) (*tensor.Tensor, error) {
		ids, mask := batch[0], batch[1]
		hidden, err := encoder.run(ids, mask)
		if err != nil {
			return nil, err
		}
		defer hidden.Release()
		done += ids.Shape()[0]
		fmt.Fprintf(os.Stderr, "\rEmbedded %d of %d windows", done, total)
		return tensor.Pool(hidden, mask, tensor.PoolMean, tensor.Normalize())
	}, []*tensor.Tensor{ids, mask})
}

func release(tensors ...*tensor.Tensor) {
	for _, t := range tensors {
		t.Release()
	}
}
