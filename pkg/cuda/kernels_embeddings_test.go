//go:build cuda

package cuda_test

import (
	"math"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

func pooling(hidden, mask array, mode core.PoolMode, normalize bool) func(*side) error {
	return func(s *side) error {
		v := s.stretched(hidden)
		tokens := matrixOf(v.Addr, v.DType, core.Layout{Shape: v.Shape[1:], Strides: v.Strides[1:]})
		return s.Pool(core.PoolPlan{
			Dst: s.result(v.DType, v.Shape[0]*tokens.Cols), Hidden: tokens, Items: v.Shape[0],
			ItemStride: v.Strides[0], Mask: s.view(mask).Addr, Mode: mode, Normalize: normalize,
		})
	}
}

func TestKernelPool(t *testing.T) {
	property(t, 110, func(t trial) {
		dtype, items := pick(t, "dtype", floatTypes...), pick(t, "items", 1, 3, 20)
		tokens, cols := t.shape(30000 / items)
		tokens = pick(t, "tokens", tokens, tokens, tokens, tokens, 0)
		mask, coarse := t.mask(items*tokens), t.coarse(dtype)
		masked := func(i int) uint64 {
			if mask.data[int(mask.Addr)+i/cols] == 0 {
				return encode(dtype, math.NaN())
			}
			return coarse(i)
		}
		hidden := t.strided(dtype, masked, items, tokens, cols)
		mode := pick(t, "mode", core.PoolMean, core.PoolMean, core.PoolMean, core.PoolMean, core.PoolMax, core.PoolFirst, core.PoolLast)
		t.matchesCPU(within(dtype, 1e-14, 1), pooling(hidden, mask, mode, pick(t, "normalize", true, false)))
	})
}

func TestKernelNormalize(t *testing.T) {
	property(t, 30, func(t trial) {
		dtype := pick(t, "dtype", floatTypes...)
		rows, cols := t.shape(6000)
		x := t.input(dtype, pick(t, "values", t.spiked(dtype, t.smooth(dtype, 3)), t.anyBits), rows, cols)
		t.matchesCPU(within(dtype, 1e-14, 1), func(s *side) error { return s.Normalize(s.result(dtype, rows*cols), s.matrix(x)) })
	})
}

var corpusTypes = []core.DType{core.Float32, core.Float16, core.BFloat16, core.Int8}

func searching(queries, corpus array, k int, cosine bool) func(*side) error {
	return func(s *side) error {
		v, count := s.view(queries), queries.Shape[0]*k
		return s.Search(core.SearchPlan{
			Scores: s.result(core.Float32, count), Rows: s.result(core.Int64, count),
			Queries: matrixOf(v.Addr, v.DType, v.Layout), Corpus: s.matrix(corpus), K: k, Cosine: cosine,
		})
	}
}

func TestKernelSearchGivesTheBitsOfTheCPU(t *testing.T) {
	if simd.Active.Name == "none" {
		t.Skip("plain Go need not fuse its multiply-adds")
	}
	property(t, 50, func(t trial) {
		dtype, count := pick(t, "dtype", corpusTypes...), pick(t, "queries", 1, 1, 2, 8, 11)
		rows, cols := t.shape(24000 / (2 + count))
		rows = min(rows, 400)
		next := pick(t, "values", t.smooth(dtype, 30), t.smooth(dtype, 1e-30), t.spiked(dtype, t.coarse(dtype)))
		queries := compact(core.Float32, pick(t, "queries", t.smooth(core.Float32, 1), t.coarse(core.Float32)), count, cols)
		k := pick(t, "k", 1, min(3, rows), 1+t.IntN(rows))
		t.matchesCPU(upToZeros, searching(queries, t.input(dtype, next, rows, cols), k, pick(t, "cosine", true, false)))
	})
}

func TestKernelSearchInSeveralBatches(t *testing.T) {
	single := largeTrial(t)
	simulate("races", false)
	queries, corpus := compact(core.Float32, single.coarse(core.Float32), 5, 4), compact(core.Int8, single.coarse(core.Int8), 2100, 4)
	single.matchesCPU(upToZeros, searching(queries, corpus, 900, false))
}
