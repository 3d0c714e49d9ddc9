package core

import "slices"

// AxesPlan folds the axes [From, To) of X, of which there are some, into a destination that has X's other axes.
// X is not empty. Each result is that of one segment, whose rows are those axes in row-major order; so a position
// counts from the start of its own segment.
type AxesPlan struct {
	Op       ReduceOp
	Dst      Addr
	X        View
	From, To int
}

// PlanAxes brings the axes whose bit is set together, where the last of them is, and merges those that it can.
func PlanAxes(op ReduceOp, dst Addr, x View, axes uint64) AxesPlan {
	var kept Layout
	folded, from := View{Addr: x.Addr, DType: x.DType}, 0
	for axis, length := range x.Shape {
		switch {
		case length == 1:
		case axes>>axis&1 == 0:
			kept.Shape, kept.Strides = append(kept.Shape, length), append(kept.Strides, x.Strides[axis])
		default:
			folded.Shape, folded.Strides = append(folded.Shape, length), append(folded.Strides, x.Strides[axis])
			from = len(kept.Shape)
		}
	}
	// A sum of floats is cut up by its shape alone, so that strides cannot change how it rounds.
	if len(folded.Shape) == 0 || len(folded.Shape) > 1 && !op.Rounds(x.DType) {
		order := folded
		if op.Locates() {
			order.Layout = RowMajor(folded.Shape, nil)
		}
		merged := PlanCopy(order, folded, nil)
		folded.Addr, folded.Layout = merged.Src, Layout{merged.Shape, merged.SrcStrides}
	}
	x.Addr = folded.Addr
	x.Layout = Layout{slices.Insert(kept.Shape, from, folded.Shape...), slices.Insert(kept.Strides, from, folded.Strides...)}
	return AxesPlan{Op: op, Dst: dst, X: x, From: from, To: from + len(folded.Shape)}
}

// Length is the number of elements that make one result.
func (p *AxesPlan) Length() int { return Count(p.X.Shape[p.From:p.To]) }

// Lines pairs each run along one axis of a source with the same run of a destination. Neither is empty.
type Lines struct {
	Starts               CopyPlan // the first element of each line
	Len                  int
	DstStride, SrcStride int // along a line
}

// PlanLines takes two views that agree in every other axis.
func PlanLines(dst, src View, axis int) Lines {
	l := Lines{Len: src.Shape[axis], DstStride: dst.Strides[axis], SrcStride: src.Strides[axis]}
	dst.Shape = slices.Clone(src.Shape)
	dst.Shape[axis] = 1
	src.Shape = dst.Shape
	l.Starts = PlanCopy(dst, src, nil)
	return l
}

// Moved gives the layout with its axes [from, to) taken out, and put back so that the first of them is axis place.
func (l *Layout) Moved(from, to, place int) Layout {
	move := func(all []int) []int {
		return slices.Insert(slices.Delete(slices.Clone(all), from, to), place, all[from:to]...)
	}
	return Layout{move(l.Shape), move(l.Strides)}
}

// SortPlan orders each row of X, and writes its values, their int64 columns, or both: the other address is 0.
// Ties keep their order, 0.0 ties with -0.0, and NaNs come last in either direction.
type SortPlan struct {
	Values, Indices Addr
	X               Matrix
	Descending      bool
}

// RangePlan writes Len numbers that are evenly spaced. Integers are First + i * Step, and are known to fit. For
// floats the fields hold the bits of float64s: the first two are First and Second, and the rest are First + i * Step,
// with each operation rounded to float64 for that type and to float32 for the others.
type RangePlan struct {
	Dst                 Addr
	DType               DType
	Len                 int
	First, Second, Step uint64
}
