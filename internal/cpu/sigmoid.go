package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// expCost is what an exponential costs, as bytes copied.
const expCost = 16

func (queue) Sigmoid(dst core.Addr, x core.Matrix) error {
	if kernel := sigmoidOf(x.DType, x.Rows*x.Cols); kernel != nil && x.IsCompact() {
		return mapJob{kernel, dst, x.Addr, x.DType.Size(), x.DType.Size(), x.Rows * x.Cols}.start(expCost)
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

// sigmoidOf gives the kernel for n elements, if there is one.
func sigmoidOf(dtype core.DType, n int) simd.Map {
	if dtype.Size() == 2 && n < vectorLanes {
		return nil
	}
	return kernelsOf(dtype).Sigmoid
}

func sigmoidTile(s scratch, dst, x matrix) {
	dtype := x.DType
	if sigmoidOf(dtype, x.len()) == nil {
		dtype = core.Float32
	}
	if dst.DType == dtype && dst.Cols >= longRow && !dst.isCompact() {
		in := withDenseRows(&s, x, dtype)
		for row := range dst.Rows {
			kernelsOf(dtype).Sigmoid(dst.at(row, 0), in.at(row, 0), dst.Cols)
		}
		return
	}
	in, out := packed(&s, x, dtype), workspaceFor(&s, dst, dtype)
	kernelsOf(dtype).Sigmoid(out.Addr, in.Addr, in.len())
	store(s, dst, out)
}
