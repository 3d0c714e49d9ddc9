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
		r.loadByLayout(p.X)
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

// loadByLayout serves an input that two strides cannot describe.
func (r *reduceParams) loadByLayout(x core.View) {
	size := x.DType.Size()
	r.layout.set(core.PlanCopy(core.View{DType: x.DType, Layout: core.RowMajor(x.Shape, nil)}, x, nil))
	inner := r.layout.axis[0]
	line := inner.length.value
	if r.slabs.value > 1 && line%r.x.cols == 0 {
		line = r.slabCols.value
	} else if r.slabs.value > 1 {
		for rest := r.slabCols.value; rest > 0; { // to the greatest common divisor
			line, rest = rest, line%rest
		}
	}
	combined := line | inner.length.value | r.x.cols*flag(r.slabs.value > 1)
	for _, outer := range r.layout.axis[1:r.layout.count] {
		combined |= outer.srcStride
	}
	r.tileLoad, r.lead, r.pitch = layoutElements, 0, r.slabCols.value*size
	if inner.srcStride == 1 && widestWord(int(x.Addr)|combined*size) == packSize {
		r.tileLoad, line = layoutPacks, line*size/packSize
	}
	r.line = widthOf(line)
}
