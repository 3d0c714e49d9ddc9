package tensor

import (
	"slices"

	"gotensor/internal/core"
)

// PoolMode is how [Pool] makes one vector of an item's unmasked tokens.
type PoolMode = core.PoolMode

// The modes of [Pool].
const (
	PoolMean  = core.PoolMean  // the average
	PoolMax   = core.PoolMax   // the maximum of each column, which is NaN if any token has one there
	PoolFirst = core.PoolFirst // the first, as BERT's [CLS] is
	PoolLast  = core.PoolLast  // the last, as for a decoder
)

// Pool folds the token embeddings in hidden, (n, tokens, dim), to (n, dim), over the tokens whose entry in mask,
// (n, tokens), is not 0. Masked tokens never reach the result, and no tokens gives zeros. It takes [Normalize].
func Pool(hidden, mask *Tensor, mode PoolMode, options ...Option) (*Tensor, error) {
	return pool("pool", hidden, mask, mode, options)
}

// MeanPool is [Pool] with [PoolMean]: it averages the unmasked tokens of each item.
func MeanPool(hidden, mask *Tensor, options ...Option) (*Tensor, error) {
	return pool("mean_pool", hidden, mask, PoolMean, options)
}

func pool(name string, hidden, mask *Tensor, mode PoolMode, options []Option) (*Tensor, error) {
	return one(run(name, options, outOption|normalizeOption, func(c *call) {
		if mode < PoolMean || mode > PoolLast {
			c.failf(ErrValue, "mode is %d, and must be mean, max, first or last", mode)
		}
		states, kept := c.input("hidden", hidden), c.input("mask", mask)
		c.requireFloat("hidden", states.DType)
		c.requireRank("hidden", states.Shape, 3)
		c.requireNumeric("mask", kept.DType)
		if !slices.Equal(kept.Shape, states.Shape[:2]) {
			c.failf(ErrSize, "mask has shape %s, and must have shape %s, the first two axes of hidden",
				core.FormatShape(kept.Shape), core.FormatShape(states.Shape[:2]))
		}
		dst := c.result([]int{states.Shape[0], states.Shape[2]}, states.DType)
		if dst.Size() == 0 {
			return
		}
		firstItem := states
		firstItem.Layout = core.Layout{Shape: states.Shape[1:], Strides: states.Strides[1:]}
		c.check(c.queue.Pool(core.PoolPlan{
			Mode: mode, Dst: dst.Addr, Hidden: c.matrix(firstItem, 1), Items: states.Shape[0], ItemStride: states.Strides[0],
			Mask: c.packed(kept, core.Bool).Addr, Normalize: c.has(normalizeOption),
		}))
	}))
}

// UnitLength scales floats to length 1 along the last axis, however large or small they are. Zeros stay zeros.
// It is normalize in Python and C.
func UnitLength(x *Tensor, options ...Option) (*Tensor, error) {
	return alongLastAxis("normalize", x, options, core.Queue.Normalize)
}

// Metric is how [Search] scores a row against a query.
type Metric int

// The metrics of [Search].
const (
	Dot    Metric = iota // the sum of the products
	Cosine               // that over both lengths, or 0 if either vector is all zeros
)

// Search finds the k rows of corpus, (rows, dim), that score highest against each query. queries is (n, dim) or (dim,),
// of any numeric dtype, and may be on the host wherever the corpus is. The corpus is float32, float16, bfloat16 or int8.
// The float32 scores and int64 rows are (n, k) or (k,), and ordered as by [TopK]. A score is within 1e-5 of the sum
// of its products' magnitudes.
func Search(queries, corpus *Tensor, k int, metric Metric, options ...Option) (scores, rows *Tensor, err error) {
	made, err := run("search", options, 0, func(c *call) {
		if metric != Dot && metric != Cosine {
			c.failf(ErrValue, "metric is %d, and must be dot or cosine", metric)
		}
		c.open(c.deviceOf("corpus", corpus))
		if device := c.deviceOf("queries", queries); device != c.device && device != core.CPU {
			c.failf(ErrValue, "queries is on %s but corpus is on %s; move one of them first", device, c.device)
		}
		x, asked := c.input("corpus", corpus), c.input("queries", queries)
		c.requireSearchable(asked, x, k)
		shape := slices.Clone(asked.Shape)
		shape[len(shape)-1] = k
		plan := core.SearchPlan{Scores: c.result(shape, core.Float32).Addr, Rows: c.result(shape, core.Int64).Addr, K: k, Cosine: metric == Cosine}
		if core.Count(shape) == 0 {
			return
		}
		if x.Shape[1] == 0 { // every score is 0, as it is for one column of zeros
			zero := c.local(hostValues[float32](c, 0))
			x, asked = zero, zero
			x.Layout, _ = zero.Broadcast([]int{corpus.array.Shape[0], 1})
			asked.Layout, _ = zero.Broadcast([]int{core.Count(shape) / k, 1})
		}
		if plan.Cosine {
			asked = c.unitQueries(asked)
		}
		plan.Queries, plan.Corpus = c.lastAxis(c.packed(asked, core.Float32)), c.lastAxis(x)
		c.check(c.queue.Search(plan))
	})
	return made[0], made[1], err
}

func (c *call) requireSearchable(queries, corpus operand, k int) {
	if !slices.Contains([]core.DType{core.Float32, core.Float16, core.BFloat16, core.Int8}, corpus.DType) {
		c.failf(ErrType, `corpus is %s, and float32, float16, bfloat16 or int8 is needed; astype("float32") makes one`, corpus.DType)
	}
	c.requireRank("corpus", corpus.Shape, 2)
	c.requireNumeric("queries", queries.DType)
	if rank := len(queries.Shape); rank != 1 && rank != 2 || queries.Shape[rank-1] != corpus.Shape[1] {
		c.failf(ErrSize, "queries has shape %s, and must be (n, %d) or (%[2]d,), as wide as corpus",
			core.FormatShape(queries.Shape), corpus.Shape[1])
	}
	if k < 0 || k > corpus.Shape[0] {
		c.failf(ErrSize, "k is %d, and must be from 0 to %d, the number of rows in corpus", k, corpus.Shape[0])
	}
}

// unitQueries gives a copy with length 1. That of float64s is still float64, since float32 may not hold them before.
func (c *call) unitQueries(queries operand) operand {
	dtype := core.Float32
	if queries.DType == core.Float64 {
		dtype = core.Float64
	}
	unit := c.copied(queries, dtype, c.device)
	c.check(c.queue.Normalize(unit.Addr, c.lastAxis(unit)))
	return unit
}
