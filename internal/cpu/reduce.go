package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/workers"
)

// panelCols is the most columns that are reduced together.
const panelCols = 512

// A reduction treats a segment by its length alone, so that a sum does not depend on where the segment lies
// or on the threads. Short segments are scanned many at a time, a long one is folded as a tree, and a huge
// one is cut into pieces that the threads fold.
type reduction struct {
	folder
	segments
	dst, x matrix
	keep   core.Addr // 0 unless rows are thresholded as they are written
	limit  core.Limit
	panels int
}

func (q queue) Reduce(p core.ReducePlan) error {
	if p.Op == core.ReduceDetect && (p.X.Cols > panelCols || p.X.Cols == 0) {
		return q.detectWide(p)
	}
	dst := compact(p.Dst, p.Op.ResultType(p.X.DType), p.Rows, p.X.Cols)
	if dst.len() == 0 {
		return nil
	}
	if p.Identity {
		return detectJob{dst, matrix(p.X), p.Keep, p.Limit}.start()
	}
	r := reduction{
		folder: newFolder(p.Op, p.X.DType), segments: newSegments(p),
		dst: dst, x: matrix(p.X), limit: p.Limit, panels: ceilDiv(p.X.Cols, panelCols),
	}
	if p.Op == core.ReduceDetect {
		r.keep = p.Keep
	}
	huge := 8 * r.pieceRows()
	for row, slot := 0, 0; ; {
		start, stop := r.findLong(row, r.x.Rows, huge)
		end := r.slotOf(start)
		if err := r.reduceStretch(row, start, slot, end); err != nil || start == stop {
			return err
		}
		if end < r.slots {
			if err := r.reduceHuge(start, stop, end); err != nil {
				return err
			}
		}
		row, slot = stop, min(end+1, r.slots)
	}
}

// stretchJob reduces rows that hold no huge segment into the output rows [firstSlot, endSlot). Its items
// are the rows of each panel, and one more for the empty output rows after them.
type stretchJob struct {
	reduction
	start, stop, firstSlot, endSlot int
}

func (r *reduction) reduceStretch(start, stop, firstSlot, endSlot int) error {
	if firstSlot >= endSlot {
		return nil
	}
	items := stop - start + 1
	cost := (min(r.x.Cols, panelCols)*6 + 24) * (1 + (endSlot-firstSlot)/items)
	return workers.Split(stretchJob{*r, start, stop, firstSlot, endSlot}, r.panels*items, cost)
}

func (j stretchJob) Run(s scratch, from, to int) {
	items := j.stop - j.start + 1
	for panel := from / items; panel*items < to; panel++ {
		start, firstSlot := j.boundary(from - panel*items)
		stop, endSlot := j.boundary(to - panel*items)
		s := s
		w := j.newWriter(&s, panel)
		w.reduce(s, start, max(start, stop), firstSlot, endSlot)
	}
}

// boundary moves an item forward to the start of a segment, and gives its row of the input and the output.
func (j *stretchJob) boundary(item int) (row, slot int) {
	switch {
	case item <= 0:
		return j.start, j.firstSlot
	case item > j.stop-j.start:
		return j.stop, j.endSlot
	}
	last := j.start + item - 1
	return j.segmentEnd(last, j.stop), min(max(j.slotOf(last)+1, j.firstSlot), j.endSlot)
}

// pieceRows is enough rows for a task, and for partial results to be small beside the input.
func (r *reduction) pieceRows() int {
	if r.goesByColumn(&r.x) {
		return max(8*tileLen/r.x.Cols, tileLen)
	}
	return max(8*tileLen/r.x.Cols, 256)
}

// hugeJob folds each piece of each panel of one segment, and then merges and writes each panel.
type hugeJob struct {
	reduction
	start, stop, slot int
	values, leaves    matrix // a row for each piece
	merging           bool
}

func (r *reduction) reduceHuge(start, stop, slot int) error {
	pieces := ceilDiv(stop-start, r.pieceRows())
	memory, err := pool.Alloc(16 * pieces * r.x.Cols)
	if err != nil {
		return err
	}
	defer memory.Release()
	j := hugeJob{
		reduction: *r, start: start, stop: stop, slot: slot,
		values: compact(memory.Addr, r.acc, pieces, r.x.Cols),
		leaves: compact(memory.Addr.Add(memory.Size/2), core.Int64, pieces, r.x.Cols),
	}
	cost := 4 * min(r.x.Cols, panelCols)
	if err := workers.Split(j, pieces*r.panels, r.pieceRows()*cost); err != nil {
		return err
	}
	j.merging = true
	return workers.Split(j, r.panels, pieces*cost)
}

func (j *hugeJob) partial(piece, panel int) partial {
	return partial{j.values.tile(piece, panel*panelCols, 1, panelCols), j.leaves.at(piece, panel*panelCols)}
}

func (j hugeJob) Run(s scratch, from, to int) {
	for item := from; item < to; item++ {
		s, piece, panel := s, item/j.panels, item%j.panels
		if !j.merging {
			x, start := j.x.tile(0, panel*panelCols, j.x.Rows, panelCols), j.start+piece*j.pieceRows()
			j.fold(s, j.partial(piece, panel), &x, start, min(start+j.pieceRows(), j.stop))
			continue
		}
		for gap := 1; gap < j.values.Rows; gap *= 2 {
			for piece := 0; piece+gap < j.values.Rows; piece += 2 * gap {
				j.merge(j.partial(piece, panel), j.partial(piece+gap, panel))
			}
		}
		w := j.newWriter(&s, panel)
		w.writeFolded(s, j.partial(0, panel), j.start, j.stop, j.slot)
	}
}
