package cpu

import (
	"math"
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type meanPoolJob struct {
	core.MeanPoolPlan
	folder
}

func (queue) MeanPool(p core.MeanPoolPlan) error {
	hidden := matrix(p.Hidden)
	j := meanPoolJob{p, newFolder(core.ReduceMean, hidden.DType)}
	return workers.SplitWith(j, p.Items, (hidden.Rows+4)*(hidden.rowBytes()+16), 8*hidden.Cols)
}

func (j meanPoolJob) Run(s scratch, from, to int) {
	hidden := matrix(j.Hidden)
	dst := compact(j.Dst, hidden.DType, j.Items, hidden.Cols)
	sums, count := temporary(&s, core.Float64, 1, hidden.Cols), s.Take(8)
	for item := from; item < to; item++ {
		hidden.Addr = j.Hidden.Addr.Add(item * j.ItemStride * hidden.DType.Size())
		tokens := 0
		for col := 0; col < hidden.Cols; col += meanPoolCols {
			x := hidden.tile(0, col, hidden.Rows, meanPoolCols)
			tokens = j.sum(s, sums.tile(0, col, 1, meanPoolCols), x, j.Mask.Add(item*hidden.Rows))
		}
		*simd.At[float64](count) = float64(max(tokens, 1))
		sums = j.divide(&s, sums, count)
		if j.Normalize {
			normalize(core.SliceAt[float64](sums.Addr, sums.Cols))
		}
		for col := 0; col < hidden.Cols; col += tileLen {
			storeRounded(s, dst.tile(item, col, 1, tileLen), sums.tile(0, col, 1, tileLen))
		}
	}
}

const (
	meanPoolCols = 1024
	leafTokens   = 64 // the bits of one word
)

// sum adds up the unmasked rows of x as a tree, and counts them.
func (j *meanPoolJob) sum(s scratch, sums, x matrix, mask core.Addr) int {
	if x.Rows > leafTokens {
		middle := ceilDiv(x.Rows, 2*leafTokens) * leafTokens
		count := j.sum(s, sums, x.rows(0, middle), mask)
		later := temporary(&s, core.Float64, 1, x.Cols)
		count += j.sum(s, later, x.rows(middle, x.Rows), mask.Add(middle))
		j.merger.Fold(sums.Addr, later.Addr, 1, x.Cols, 0)
		return count
	}
	fill(sums, 0)
	word := s.Take(8)
	*simd.At[uint64](word) = 0
	simd.Active.PackBits(word, mask, x.Rows)
	kept := *simd.At[uint64](word)
	if kept == 0 {
		return 0
	}
	x = withDenseRows(&s, x.rows(0, bits.Len64(kept)), j.input)
	if x.DType == core.Float32 && x.Cols <= 64 { // the sums fit in registers
		simd.Active.SumPicked(sums.Addr, x.Addr, kept, x.Cols, x.pitch())
		return bits.OnesCount64(kept)
	}
	for rest := kept; rest != 0; {
		start := bits.TrailingZeros64(rest)
		length := bits.TrailingZeros64(^(rest >> start))
		j.kernels.Fold(sums.Addr, x.at(start, 0), length, x.Cols, x.pitch())
		rest &= rest + rest&-rest
	}
	return bits.OnesCount64(kept)
}

// normalize scales to length 1. It measures in units of the largest value, whose square may not be finite.
func normalize(values []float64) {
	var largestBits uint64
	for _, x := range values {
		largestBits = max(largestBits, math.Float64bits(math.Abs(x)))
	}
	if largestBits == 0 {
		return
	}
	unit := 1.0
	switch largest := math.Float64frombits(largestBits); {
	case largest > 0x1p400:
		unit = 0x1p-600
	case largest < 0x1p-400:
		unit = 0x1p600
	}
	length := math.Sqrt(sumOfSquares(values, unit))
	for i, x := range values {
		values[i] = x * unit / length
	}
}

func sumOfSquares(values []float64, unit float64) (sum float64) {
	if half := len(values) / 2; half > leafSteps {
		return sumOfSquares(values[:half], unit) + sumOfSquares(values[half:], unit)
	}
	for _, x := range values {
		sum += (x * unit) * (x * unit)
	}
	return sum
}
