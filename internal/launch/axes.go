package launch

import "gotensor/internal/core"

// ReduceAxes is Reduce with segments of equal length, and takes one or two launches. The axes before the folded ones
// number the segments, and those after them are the columns.
func (o Operations) ReduceAxes(p core.AxesPlan) error {
	x, folds := p.X.Matrix(p.To)
	r, accumulator := newReduction(&core.ReducePlan{
		Op: p.Op, Dst: p.Dst, X: x, Segments: core.Segments{Count: x.Rows / p.Length()},
	}, p.Length())
	if !folds {
		r.tileLoad, r.pitch = byLayout, r.slabCols.value*x.DType.Size()
		r.layout.set(core.PlanCopy(core.View{DType: x.DType, Layout: core.RowMajor(p.X.Shape, nil)}, p.X, nil))
	}
	crosses := r.chunks > 1 && r.chunkRows%p.Length() != 0
	if crosses {
		if err := o.scratchForJoins(r, accumulator); err != nil {
			return err
		}
	}
	if err := runOn(o, foldKernels[x.DType.Size()], r.chunks*r.slabs.value, foldThreads, r); err != nil || !crosses {
		return err
	}
	return run(o, joinKernels[x.DType.Size()], r.joins, r)
}
