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
	*meanFold
}

func (queue) MeanPool(p core.MeanPoolPlan) error {
	hidden := matrix(p.Hidden)
	j := meanPoolJob{p, folds[core.ReduceMean][hidden.DType].(*meanFold)}
	return workers.SplitWith(j, p.Items, (hidden.Rows+4)*(hidden.rowBytes()+16), 8*hidden.Cols+j.maskCopyBytes())
}

// maskCopyBytes is the room for a copy of an item's mask. An item that is summed in several passes needs one, or
// they would count different tokens while another thread rewrites the mask.
func (j *meanPoolJob) maskCopyBytes() int {
	if j.Hidden.Cols > meanPoolCols {
		return j.Hidden.Rows
	}
	return 0
}

func (j meanPoolJob) Run(s scratch, from, to int) {
	hidden := matrix(j.Hidden)
	all, step := compact(j.Dst, hidden.DType, j.Items, hidden.Cols), max(meanPoolCols/hidden.Cols, 1)
	for first := from; first < to; first += step {
		s, dst := s, all.rows(first, min(first+step, to))
		sums, counts := temporary(&s, core.Float64, dst.Rows, dst.Cols), s.Take(8*dst.Rows)
		for row := range dst.Rows {
			hidden.Addr = j.Hidden.Addr.Add((first + row) * j.ItemStride * hidden.DType.Size())
			mask, tokens := j.Mask.Add((first+row)*hidden.Rows), 0
			if size := j.maskCopyBytes(); size > 0 {
				copied := s.Take(size)
				simd.MoveBytes(copied, mask, size)
				mask = copied
			}
			for col := 0; col < hidden.Cols; col += meanPoolCols {
				x := hidden.tile(0, col, hidden.Rows, meanPoolCols)
				tokens = j.sum(s, sums.at(row, col), &x, mask, 0, x.Rows)
			}
			*simd.At[float64](counts.Add(8 * row)) = float64(max(tokens, 1))
		}
		means := j.divide(&s, sums, counts)
		for row := 0; j.Normalize && row < means.Rows; row++ {
			normalize(core.SliceAt[float64](means.at(row, 0), means.Cols))
		}
		for col := 0; col < dst.Cols; col += tileLen {
			storeSums(s, dst.tile(0, col, dst.Rows, tileLen), means.tile(0, col, dst.Rows, tileLen))
		}
	}
}

const (
	// meanPoolCols is the most columns that are summed in one pass.
	meanPoolCols = 1024
	// A leaf has wideLeaf tokens, whose mask is one word.
	wideLeaf = 64
	// Sums this narrow stay in registers, and float64 is exact enough for longer leaves of float32s.
	narrowCols, narrowLeaf = 64, 512
)

// sum adds up the unmasked rows in [start, stop) of x as a tree, and counts them.
func (j *meanPoolJob) sum(s scratch, sums core.Addr, x *matrix, mask core.Addr, start, stop int) int {
	narrow, leaf := j.input == core.Float32 && x.Cols <= narrowCols, wideLeaf
	if narrow {
		leaf = narrowLeaf
	}
	if stop-start > leaf {
		middle, later := start+ceilDiv(stop-start, 2*leaf)*leaf, s.Take(8*x.Cols)
		count := j.sum(s, sums, x, mask, start, middle) + j.sum(s, later, x, mask, middle, stop)
		j.merger().Fold(sums, later, 1, x.Cols, 0)
		return count
	}
	picks := s.Take(narrowLeaf / 8)
	words, count, end := core.SliceAt[uint64](picks, ceilDiv(stop-start, 64)), 0, 0
	simd.Active.PackBits(picks, mask.Add(start), stop-start)
	for i, word := range words {
		if count += bits.OnesCount64(word); word != 0 {
			end = 64*i + bits.Len64(word)
		}
	}
	if count == 0 {
		clear(core.SliceAt[float64](sums, x.Cols))
		return 0
	}
	// This is withDenseRows, whose views would slow narrow items by a tenth or more.
	first, pitch := x.at(start, 0), x.pitch()
	if x.DType != j.input || !x.hasDenseRows() {
		rows := packed(&s, x.rows(start, start+end), j.input)
		first, pitch = rows.Addr, rows.pitch()
	}
	if narrow {
		simd.Active.SumPicked(sums, first, picks, len(words), x.Cols, pitch)
		return count
	}
	clear(core.SliceAt[float64](sums, x.Cols))
	for rest := words[0]; rest != 0; rest &= rest + rest&-rest { // a run of ones at a time
		row := bits.TrailingZeros64(rest)
		j.lifter().Fold(sums, first.Add(row*pitch), bits.TrailingZeros64(^(rest >> row)), x.Cols, pitch)
	}
	return count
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
