package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// expCost is what an exponential costs, as bytes copied.
const expCost = 16

func (queue) Sigmoid(dst core.Addr, x core.Matrix) error {
	n := x.Rows * x.Cols
	if kernel := sigmoidOf(x.DType, n); kernel != nil && isSmall(n, expCost) && x.IsCompact() {
		kernel(dst, x.Addr, n)
		return nil
	}
	return mapTables(sigmoids[x.DType](), dst, 0, matrix(x))
}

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
