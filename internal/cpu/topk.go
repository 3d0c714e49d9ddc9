package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// Up to popMaxK of a row are popped, if that looks at no more than popMaxWork elements.
	popMaxK, popMaxWork = 64, 8 * tileLen
	// What it costs to look at an element and to keep one, as bytes copied.
	lookCost, keepCost = 4, 128
)

func (queue) TopK(p core.TopKPlan) error {
	j := topKJob{
		values:  compact(p.Values, p.X.DType, p.X.Rows, p.K),
		indices: compact(p.Indices, core.Int64, p.X.Rows, p.K),
		x:       matrix(p.X),
	}
	cost := lookCost*p.X.Cols + keepCost*p.K
	pops := scannedType(p.X.DType) == core.Float32 && p.K <= popMaxK && p.X.Cols <= tileLen && p.K*p.X.Cols <= popMaxWork
	switch {
	case p.X.Cols == 1:
		fill(j.indices, 0)
		return copyMatrix(j.values, j.x)
	case p.K == 1 && (!pops || p.X.Cols*comparedType(p.X.DType).Size() >= searchedBytes):
		return workers.Split(highestJob(j), p.X.Rows, cost)
	case pops:
		return workers.Split(popJob(j), p.X.Rows, cost)
	}
	return workers.SplitWith(j, p.X.Rows, cost, 4*j.room()*simd.SizeOf[candidate]())
}

type topKJob struct{ values, indices, x matrix }

// popJob finds a few of each short row by taking out the highest, again and again, which needs no branches.
type popJob topKJob

func (j popJob) Run(s scratch, from, to int) {
	step, k := max(tileLen/j.x.Cols, 4), j.indices.Cols
	for row := from; row < to; row += step {
		s := s
		x := j.x.rows(row, min(row+step, to))
		x = packed(&s, x, x.DType)
		floats, keys := packed(&s, x, core.Float32), s.Take(4*x.len())
		simd.Active.OrderKeys(keys, floats.Addr, x.len())
		for place := range k {
			simd.Active.PopHighest(j.indices.at(row, place), keys, x.Rows, x.Cols, j.indices.pitch())
		}
		(*topKJob)(&j).writeValues(s, row, x)
	}
}

// writeValues takes compact rows of x, from the given one on, whose indices have been written.
func (j *topKJob) writeValues(s scratch, row int, x matrix) {
	k := j.indices.Cols
	cols := core.SliceAt[int](j.indices.at(row, 0), x.Rows*k)
	positions := core.SliceAt[int](s.Take(8*len(cols)), len(cols))
	for place := range k {
		for i, start := place, 0; i < len(cols); i, start = i+k, start+x.Cols {
			positions[i] = start + cols[i]
		}
	}
	gatherRows(s, j.values.at(row, 0), compact(x.Addr, x.DType, x.len(), 1), positions)
}

// From searchedBytes, a row is worth two calls of vector kernels: one for its maximum, and one to find that.
const searchedBytes = 128

// highestJob is for k = 1, where the order of the data makes no difference to the time.
type highestJob topKJob

func (j highestJob) Run(s scratch, from, to int) {
	if j.x.Cols > tileLen && (j.x.DType != core.Bool || j.x.ColStride != 1) {
		j.runOnLongRows(s, from, to)
		return
	}
	dtype, step := comparedType(j.x.DType), max(4*tileLen/j.x.rowBytes(), 4)
	if j.x.Cols > tileLen {
		step = 1 // which needs no packing
	}
	kernels, highest := kernelsOf(dtype), s.Take(8)
	for row := from; row < to; row += step {
		s := s
		x := packed(&s, j.x.rows(row, min(row+step, to)), j.x.DType)
		compared, cols := packed(&s, x, dtype), core.SliceAt[int](j.indices.at(row, 0), x.Rows)
		if width := compared.rowBytes(); width < searchedBytes {
			kernels.FirstHighest(addrOf(cols), compared.Addr, x.Rows, x.Cols)
		} else {
			for i := range cols {
				if dtype != core.Bool { // whose search stops at the first true
					kernels.Reducers[simd.Max].FoldRun(highest, compared.Addr.Add(i*width), x.Cols)
				}
				cols[i] = kernels.FirstMatch(compared.Addr.Add(i*width), highest, x.Cols, dtype.Size())
			}
		}
		(*topKJob)(&j).writeValues(s, row, x)
	}
}

// runOnLongRows takes each row as one segment of a column.
func (j *highestJob) runOnLongRows(s scratch, from, to int) {
	argmax := newTree(core.ReduceArgmax, j.x.DType)
	folded := argmax.newPartial(&s, 1)
	for row := from; row < to; row++ {
		line, index := j.x.rows(row, row+1), j.indices.rows(row, row+1)
		column := orderedRows{matrix: line.transposed()}
		argmax.reduce(s, folded, &column, 0, column.Rows)
		argmax.fold.finish(s, output{matrix: index}, folded, column, 0, column.Rows)
		simd.MoveBytes(j.values.at(row, 0), column.at(*simd.At[int](index.Addr), 0), column.DType.Size())
	}
}

// room is the number of candidates that a row keeps at once.
func (j *topKJob) room() int { return min(j.x.Cols, 3*j.indices.Cols+8) }

func (j topKJob) Run(s scratch, from, to int) {
	room := j.room()
	buffer := core.SliceAt[candidate](s.Take(4*room*simd.SizeOf[candidate]()), 4*room)
	for row := from; row < to; row++ {
		cols := core.SliceAt[int](j.indices.at(row, 0), j.indices.Cols)
		best, sampled := newShortlist(len(cols), buffer[:2*room]), false
		// The bound tightens quickly at first, so the tiles start small.
		for first, width := 0, room+1; first < j.x.Cols; first, width = first+width, 2*width {
			width = min(width, tileLen)
			if best.prunes >= floodPrunes && !sampled {
				rest := j.x.tile(row, first, 1, j.x.Cols)
				best.bound, sampled = min(best.bound, sampledBound(s, rest, best.k, buffer[2*room:])), true
			}
			best.consider(s, j.x.tile(row, first, 1, width), first)
		}
		best.prune(s)
		for i := range cols {
			cols[i] = best.kept[i].col
		}
		line := j.x.rows(row, row+1)
		gatherRows(s, j.values.at(row, 0), line.transposed(), cols)
	}
}
