package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (q queue) Concat(dst core.Addr, pieces []*core.Array) error {
	var dims []int // room for a layout and a plan, made for the first piece that needs it
	for _, piece := range pieces {
		size := piece.Bytes()
		switch {
		case size == 0:
		case size < workers.TaskCost && piece.DType != core.String && piece.IsCompact():
			simd.Active.Move(dst, piece.Addr, size) // planning would take longer
		default:
			if len(dims) < 5*len(piece.Shape) {
				dims = make([]int, 5*len(piece.Shape))
			}
			place := core.View{Addr: dst, DType: piece.DType, Layout: core.RowMajor(piece.Shape, dims)}
			if err := q.Copy(core.PlanCopy(place, piece.View, dims[2*len(piece.Shape):])); err != nil {
				return err
			}
		}
		dst = dst.Add(size)
	}
	return nil
}
