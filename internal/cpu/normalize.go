package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (queue) Normalize(dst core.Addr, x core.Matrix) error {
	j := normalizeJob{dst: compact(dst, x.DType, x.Rows, x.Cols), x: matrix(x)}
	extra := 0
	if x.DType.Size() == 2 {
		extra = 4 * x.Cols // a row as float32
	}
	return workers.SplitWith(j, x.Rows, (x.Cols+16)*8, extra)
}

type normalizeJob struct{ dst, x matrix }

func (j normalizeJob) Run(s scratch, from, to int) {
	dtype, step := arithmeticType(j.x.DType), max(tileLen/j.x.Cols, 1)
	for row := from; row < to; row += step {
		s := s
		x, dst := j.x.rows(row, min(row+step, to)), j.dst.rows(row, min(row+step, to))
		work := workspaceFor(&s, dst, dtype)
		if x.DType != dtype || !x.isCompact() {
			copyInTiles(s, work, x)
			x = work
		}
		if dtype == core.Float32 {
			simd.Active.NormalizeRows(work.Addr, x.Addr, x.Rows, x.Cols)
		} else {
			store(s, work, x)
			for i := range work.Rows {
				normalize(core.SliceAt[float64](work.at(i, 0), work.Cols))
			}
		}
		store(s, dst, work)
	}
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
	up, down := max(unit, 1), min(unit, 1) // in this order, so that a small element does not vanish on the way
	for i, x := range values {
		values[i] = x * up / length * down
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
