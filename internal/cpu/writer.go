package cpu

import (
	"math"
	"sort"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A writer reduces one panel of columns on one thread.
type writer struct {
	reduction
	comparer comparer
	tileRows int // of the input or the output
	longRows int // the length from which a segment is folded
}

func (r *reduction) newWriter(s *scratch, panel int) writer {
	w := writer{reduction: *r}
	w.x = r.x.tile(0, panel*panelCols, r.x.Rows, panelCols)
	w.dst = r.dst.tile(0, panel*panelCols, r.dst.Rows, panelCols)
	w.tileRows = min(max(tileLen/w.x.Cols, 16), 1024)
	w.longRows = min(w.tileRows/2, 2*leafSteps)
	switch {
	case w.x.Cols <= 16:
		w.tileRows = 1024
	case w.x.isByColumn():
		w.tileRows = max(w.tileRows, 64)
	}
	if w.keep != 0 {
		w.comparer = newRowComparer(s, r.limit, r.x.DType, w.x.Cols)
	}
	return w
}

// reduce writes the output rows [slot, endSlot) from the whole segments in rows [row, stop).
func (w *writer) reduce(s scratch, row, stop, slot, endSlot int) {
	for slot < endSlot {
		// Look a tile ahead, so that the ids are still in cache when they are scanned.
		end := stop
		if row+w.tileRows < stop {
			end = w.segmentStart(row+w.tileRows, row)
		}
		if end == row && row < stop {
			end = w.segmentEnd(row, stop)
		}
		longStart, longStop := w.findLong(row, end, w.longRows)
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
	if p.Rows == slots && w.keepsExtremes() && p.IsOneToOne() {
		w.write(s, x, slot)
		return
	}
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
		kernel, dtype, p.Carry = simd.Active.ScanRoundedSum, core.Float32, s.Take(8*x.Cols)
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
