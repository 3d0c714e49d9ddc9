package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// expCost is what an exponential costs, as bytes copied.
const expCost = 16

func (queue) Sigmoid(dst core.Addr, x core.Matrix) error {
	n := x.Rows * x.Cols
	switch kernel := sigmoidOf(x.DType, n); {
	case kernel == nil || !isSmall(n, expCost):
		return mapTables(sigmoids[x.DType](), dst, 0, matrix(x))
	case !x.IsCompact():
		return workers.Split(smallSigmoidJob{compact(dst, x.DType, x.Rows, x.Cols), matrix(x)}, min(n, 1), 0)
	default:
		kernel(dst, x.Addr, n)
		return nil
	}
}

// smallSigmoidJob is one tile, which would take less time than setting up a program.
type smallSigmoidJob struct{ dst, x matrix }

func (j smallSigmoidJob) Run(s scratch, _, _ int) { sigmoidTile(s, j.dst, j.x) }

// sigmoidOf gives the kernel for n elements, if there is one.
func sigmoidOf(dtype core.DType, n int) simd.Map {
	if dtype.Size() == 2 && n < vectorLanes {
		return nil
	}
	return kernelsOf(dtype).Sigmoid
}

// sigmoidTile finishes a tile of a detection on the calling thread.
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
