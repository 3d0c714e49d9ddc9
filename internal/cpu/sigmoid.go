package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

// expCost is what an exponential costs, as bytes copied.
const expCost = 16

func (queue) Sigmoid(dst core.Addr, x core.Matrix) error {
	if kernel := kernelsOf(x.DType).Sigmoid; kernel != nil && x.IsCompact() && x.Rows*x.Cols <= tileLen {
		kernel(dst, x.Addr, x.Rows*x.Cols) // planning would take longer
		return nil
	}
	var j sigmoidJob
	j.dst, j.x = flattened(compact(dst, x.DType, x.Rows, x.Cols), matrix(x))
	j.grid = gridOver(j.x, tileLen)
	return workers.Split(j, j.grid.count(), j.grid.rows*j.grid.cols*expCost)
}

type sigmoidJob struct {
	dst, x matrix
	grid   grid
}

func (j sigmoidJob) Run(s scratch, from, to int) {
	for index := from; index < to; index++ {
		sigmoidTile(s, j.grid.tile(&j.dst, index), j.grid.tile(&j.x, index))
	}
}

func sigmoidTile(s scratch, dst, x matrix) {
	dtype := arithmeticType(x.DType)
	in, out := packed(&s, x, dtype), staging(&s, dst, dtype)
	kernelsOf(dtype).Sigmoid(out.Addr, in.Addr, in.len())
	store(s, dst, out)
}
