package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (q queue) Concat(dst core.Addr, pieces []*core.Array) error {
	if size := joinedSize(pieces); !isSmall(size, 2) {
		return workers.Split(concatJob{moverFor(size), dst, pieces}, ceilDiv(size, cacheLine), 2*cacheLine)
	}
	var dims []int // room for a layout and a plan, made for the first piece that needs it
	for _, piece := range pieces {
		size := piece.Bytes()
		switch isShort := size < workers.TaskCost && piece.DType != core.String; { // planning would take longer
		case size == 0:
		case isShort && piece.IsCompact():
			simd.Active.Move(dst, piece.Addr, size)
		case isShort && len(piece.Shape) == 2:
			src := matrix{piece.Addr, piece.DType, piece.Shape[0], piece.Shape[1], piece.Strides[0], piece.Strides[1]}
			move(flattened(compact(dst, src.DType, src.Rows, src.Cols), src))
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

// joinedSize gives the bytes of the pieces if they suit a concatJob, and else 0. Each of its tasks walks them all, so
// they must not be short.
func joinedSize(pieces []*core.Array) (size int) {
	for _, piece := range pieces {
		if size += piece.Bytes(); piece.DType == core.String || !piece.IsCompact() {
			return 0
		}
	}
	if size < len(pieces)*(workers.TaskCost/4) {
		return 0
	}
	return size
}

// concatJob copies compact pieces with one hand-over to the other threads, not one each. Its items are cache lines.
type concatJob struct {
	move   simd.Map
	dst    core.Addr
	pieces []*core.Array
}

func (j concatJob) Run(_ scratch, from, to int) {
	from, to = from*cacheLine, to*cacheLine
	for start, i := 0, 0; start < to && i < len(j.pieces); i++ {
		stop := start + j.pieces[i].Bytes()
		if first, end := max(start, from), min(stop, to); first < end {
			j.move(j.dst.Add(first), j.pieces[i].Addr.Add(first-start), end-first)
		}
		start = stop
	}
}
