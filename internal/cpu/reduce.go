package cpu

import (
	"math"
	"sort"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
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
		return workers.Split(detectJob{dst, matrix(p.X), p.Keep, p.Limit}, p.Rows, p.X.Cols*expCost)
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

// detectWide thresholds afterwards, because no one thread sees a whole row.
func (q queue) detectWide(p core.ReducePlan) (err error) {
	probs := core.Matrix(compact(p.Dst, p.X.DType, p.Rows, p.X.Cols))
	source := p.X
	if !p.Identity {
		p.Op, source = core.ReduceMax, probs
		err = q.Reduce(p)
	}
	if err == nil && p.Rows*p.X.Cols > 0 {
		err = q.Sigmoid(p.Dst, source)
	}
	if err != nil {
		return err
	}
	return q.Threshold(core.ThresholdPlan{Dst: p.Keep, X: probs, Limit: p.Limit, ByRow: true})
}

// detectJob is detection with one row for each message.
type detectJob struct {
	dst, x matrix
	keep   core.Addr
	limit  core.Limit
}

func (j detectJob) Run(s scratch, from, to int) {
	step := min(max(tileLen/j.x.Cols, 16), to-from)
	c := newComparer(&s, j.limit, j.x.DType, step, j.x.Cols)
	for row := from; row < to; row += step {
		probs := j.dst.rows(row, min(row+step, to))
		sigmoidTile(s, probs, j.x.rows(row, row+probs.Rows))
		c.anyInRow(s, j.keep.Add(row), probs, 0)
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

// A writer reduces one panel of columns on one thread.
type writer struct {
	reduction
	comparer comparer
	// Rows of the input or the output that make a tile.
	tileRows int
}

func (r *reduction) newWriter(s *scratch, panel int) writer {
	w := writer{reduction: *r}
	w.x = r.x.tile(0, panel*panelCols, r.x.Rows, panelCols)
	w.dst = r.dst.tile(0, panel*panelCols, r.dst.Rows, panelCols)
	w.tileRows = min(max(tileLen/w.x.Cols, 32), 1024)
	if w.keep != 0 {
		w.comparer = newComparer(s, r.limit, r.x.DType, min(w.tileRows, w.dst.Rows), w.x.Cols)
	}
	return w
}

// reduce writes the output rows [slot, endSlot) from the whole segments in rows [row, stop).
func (w *writer) reduce(s scratch, row, stop, slot, endSlot int) {
	long := min(w.tileRows/2, 64)
	for slot < endSlot {
		// Look a tile ahead, so that the ids are still in cache when they are scanned.
		end := stop
		if row+w.tileRows < stop {
			end = w.segmentStart(row+w.tileRows, row)
		}
		if end == row && row < stop {
			end = w.segmentEnd(row, stop)
		}
		longStart, longStop := w.findLong(row, end, long)
		limit := endSlot
		if longStart < stop {
			limit = min(max(w.slotOf(longStart), slot), endSlot)
		}
		w.scan(s, row, min(longStart, row+w.tileRows), slot, limit)
		row, slot = longStop, limit
		if longStart < longStop && slot < endSlot {
			s := s
			result := w.newPartial(&s, w.x.Cols)
			w.fold(s, result, &w.x, longStart, longStop)
			w.writeFolded(s, result, longStart, longStop, slot)
			slot++
		}
	}
}

// scan writes the output rows [slot, endSlot) from at most a tile of short segments.
func (w *writer) scan(s scratch, row, stop, slot, endSlot int) {
	for ; slot < endSlot; slot += w.tileRows {
		slots, end := min(w.tileRows, endSlot-slot), stop
		if slot+slots < endSlot {
			end = row + sort.Search(stop-row, func(i int) bool { return w.slotOf(row+i) >= slot+slots })
		}
		w.scanTile(s, row, end, slot, slots)
		row = end
	}
}

func (w *writer) scanTile(s scratch, row, stop, slot, slots int) {
	dst, x := w.dst.rows(slot, slot+slots), withDenseRows(&s, w.x.rows(row, stop), w.input)
	p := w.scanOf(&s, row, stop, slot, slots)
	if x.Addr == w.x.at(row, 0) { // never past the end: a prefetch of a page that is not mapped is slow
		p.Ahead = min(x.Rows, w.x.Rows-stop) * x.pitch()
	}
	if w.op == core.ReduceArgmax {
		found := staging(&s, dst, core.Int64)
		scanInto(kernelsOf(w.input).Argmax, math.MaxUint64, found, x, p)
		store(s, dst, found)
		return
	}
	kernel, dtype := w.kernels.Scan, w.acc
	if w.op == core.ReduceSum && w.input == core.Float32 && simd.Active.ScanRoundedSum != nil {
		kernel, dtype = simd.Active.ScanRoundedSum, core.Float32
	}
	values := temporary(&s, dtype, slots, dst.Cols)
	if w.op != core.ReduceDetect { // there the sigmoid hides the wait for the destination
		values = staging(&s, dst, dtype)
	}
	scanInto(kernel, w.identity, values, x, p)
	if w.op == core.ReduceMean {
		counts, ones := temporary(&s, core.Float64, slots, 1), temporary(&s, w.input, 1, 1)
		fill(ones, floatBits(w.input, 1))
		ones.RowStride, p.Ahead = 0, 0
		scanInto(w.kernels.Scan, 0, counts, ones, p)
		values = w.divide(&s, values, counts.Addr)
	}
	w.write(s, values, slot)
}

func (w *writer) writeFolded(s scratch, result partial, start, stop, slot int) {
	switch w.op {
	case core.ReduceArgmax:
		w.locate(s, w.dst.at(slot, 0), result, &w.x, stop)
		return
	case core.ReduceMean:
		count := s.Take(8)
		*simd.At[float64](count) = float64(stop - start)
		result.values = w.divide(&s, result.values, count)
	}
	w.write(s, result.values, slot)
}

// write turns accumulators into output rows.
func (w *writer) write(s scratch, values matrix, slot int) {
	dst := w.dst.rows(slot, slot+values.Rows)
	if w.op != core.ReduceDetect {
		storeRounded(s, dst, values)
		return
	}
	sigmoidTile(s, dst, values)
	w.comparer.anyInRow(s, w.keep.Add(slot), dst, 0)
}

// storeRounded is store, through float32 for the 16-bit floats, whose arithmetic that is.
func storeRounded(s scratch, dst, values matrix) {
	if values.DType == core.Float64 && dst.DType.Size() == 2 {
		values = packed(&s, values, core.Float32)
	}
	store(s, dst, values)
}
