package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

const (
	// Rows of up to narrowSoftmax columns would leave most lanes idle, so they are transposed.
	narrowSoftmax = 16
	// In place, the masked store of a row of up to shortSoftmax columns would stall the next row's load.
	shortSoftmax = 128
)

func (queue) Softmax(dst core.Addr, x core.Matrix) error {
	j := softmaxJob{dst: compact(dst, x.DType, x.Rows, x.Cols), x: matrix(x)}
	extra := 0
	if x.DType.Size() == 2 {
		extra = 4 * x.Cols // a row as float32
	}
	return workers.SplitWith(j, x.Rows, (x.Cols+4)*2*expCost, extra)
}

type softmaxJob struct{ dst, x matrix }

func (j softmaxJob) Run(s scratch, from, to int) {
	dtype := arithmeticType(j.x.DType)
	kernels, step := kernelsOf(dtype), max(tileLen/j.x.Cols, 1)
	if j.x.isByColumn() && j.x.Cols <= tileLen {
		step = max(step, vectorLanes) // so that the transposes are whole vectors
	}
	isWide := kernels.Softmax != nil && j.x.Cols > shortSoftmax
	if isWide && j.x.DType == dtype && j.x.isCompact() {
		step = to - from
	}
	for row := from; row < to; row += step {
		s := s
		x, dst := j.x.rows(row, min(row+step, to)), j.dst.rows(row, min(row+step, to))
		if kernels.SoftmaxDown != nil && x.Cols <= narrowSoftmax {
			in := packed(&s, x.transposed(), dtype)
			out := workspaceFor(&s, dst.transposed(), dtype)
			kernels.SoftmaxDown(out.Addr, in.Addr, in.Rows, in.Cols)
			store(s, dst, out.transposed())
			continue
		}
		work := workspaceFor(&s, dst, dtype)
		other := work
		if x.Cols <= shortSoftmax {
			other = temporary(&s, dtype, x.Rows, x.Cols)
		}
		if x.DType != dtype || !x.isCompact() {
			copyInTiles(s, other, x)
			x = other
		}
		if isWide {
			kernels.Softmax(work.Addr, x.Addr, x.Rows, x.Cols)
		} else {
			kernels.SubtractMax(work.Addr, x.Addr, x.Rows, x.Cols)
			kernels.Exp(other.Addr, work.Addr, x.len())
			kernels.DivideBySum(work.Addr, other.Addr, x.Rows, x.Cols)
		}
		store(s, dst, work)
	}
}
