package cpu

import (
	"sort"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

const (
	// A tile has about tileLen elements, within these numbers of rows.
	minTileRows, maxTileRows = 16, 1024
	// Float32s that are read in place need little scratch memory, so their tiles are larger.
	placedTileLen = 8 * tileLen
	// Rows of up to narrowTile columns always get the tallest tile.
	narrowTile = 16
	// A column-major tile has at least transposedTileRows, so that it reads whole cache lines.
	transposedTileRows = 64
	// From wideFold columns, a mispredicted end of a segment costs less than a scan's store for each row.
	wideFold = 32
	// For up to locatedRows rows of at least locatedCols, noting where each maximum lies costs less than searching for it.
	locatedRows, locatedCols = 1024, 8
	// No segment of maxShortRows rows or more is scanned, since a scan adds in sequence.
	maxShortRows = 2 * leafSteps
)

// A writer reduces one panel of columns on one thread.
type writer struct {
	tree
	segments
	x           orderedRows
	out         output
	fill        core.Addr
	kernel      func(simd.Segments) int // folds segments in registers; nil if there is none for the type
	avoidsScans bool                    // short segments by ids go to that kernel too
	tileRows    int                     // of the input or the output
	longRows    int                     // the length from which a segment is folded as a tree
}

func (r *reduction) newWriter(s *scratch, panel int) writer {
	w := writer{tree: r.tree, segments: r.segments, x: r.x.columns(panel*panelCols, panelCols), fill: r.fill}
	w.out = newOutput(s, r.dst.tile(0, panel*panelCols, r.dst.Rows, panelCols), r.x.DType, r.detection)
	if w.locates && w.x.order != 0 { // the results are read again
		w.out.streams = false
	}
	if arithmeticType(w.x.DType) == core.Float32 {
		w.kernel = simd.Active.FoldSegments[r.op]
		w.avoidsScans = w.kernel != nil && (r.op == core.ReduceMean || w.x.Cols >= wideFold)
	}
	w.tileRows, w.longRows = tileRowsOf(w.x.Cols), longRowsOf(w.x.Cols)
	switch {
	case w.x.liesAsFloat32():
		w.tileRows = min(placedTileLen/w.x.Cols, tileLen)
	case w.x.Cols <= narrowTile:
		w.tileRows = maxTileRows
	case w.x.isByColumn():
		w.tileRows = max(w.tileRows, transposedTileRows)
	}
	return w
}

func tileRowsOf(cols int) int { return min(max(tileLen/cols, minTileRows), maxTileRows) }
func longRowsOf(cols int) int { return min(tileRowsOf(cols)/2, maxShortRows) }

// reduce writes the segments [next, last), whose rows are [row, stop).
func (w *writer) reduce(s scratch, row, stop, next, last int) {
	folded := w.newPartial(&s, w.x.Cols)
	for next < last {
		if w.unchecked.start < row+w.tileRows {
			w.checkUpTo(row + w.tileRows + 2*tileLen)
		}
		longStart, longStop := w.findLongNearby(row, stop)
		limit := last
		if longStart < stop {
			limit = min(max(w.segmentOf(longStart), next), last)
		}
		w.scan(s, row, min(longStart, row+w.tileRows), next, limit)
		row, next = longStop, limit
		if longStart < longStop && next < last {
			w.reduceLong(s, folded, longStart, longStop, next)
			next++
		}
	}
}

// reduceLong writes one segment.
func (w *writer) reduceLong(s scratch, folded partial, start, stop, segment int) {
	if w.locates && w.kernel != nil && stop-start <= locatedRows && w.x.Cols >= locatedCols && w.x.liesAsFloat32() {
		stops := takeSlice[int](&s, 1)
		stops[0] = stop
		w.foldInRegisters(s, stops, start, stop, segment, stop-start, false)
		return
	}
	w.tree.reduce(s, folded, &w.x, start, stop)
	w.finish(s, folded, start, stop, segment)
}

// findLongNearby is findLong within the whole segments of a tile, so that their ids are still in cache when they
// are scanned. If there is no long one, it gives their end twice.
func (w *writer) findLongNearby(row, stop int) (longStart, longStop int) {
	if probe := row + w.longRows - 1; probe < stop && w.id(row) == w.id(probe) {
		return row, w.segmentEnd(probe, stop)
	}
	end := min(row+w.tileRows, stop)
	longStart, longStop = w.findLong(row, end, w.longRows)
	switch {
	case longStop < end || end == stop:
		return longStart, longStop
	case longStart < longStop:
		return longStart, w.segmentEnd(end-1, stop)
	}
	end = max(w.segmentStart(end, row), row+1) // it advances even if the ids are out of order
	return end, end
}

// scan writes the segments [next, last), which are short or empty, and have at most a tile of rows.
func (w *writer) scan(s scratch, row, stop, next, last int) {
	for ; next < last; next += w.tileRows {
		s, count, end := s, min(w.tileRows, last-next), stop
		if next+count < last {
			end = row + sort.Search(stop-row, func(i int) bool { return w.segmentOf(row+i) >= next+count })
		}
		if p := w.scanOf(&s, row, end, next, count); w.avoidsScans && !w.copies(&p) {
			stops := p.stops(&s)
			w.foldInRegisters(s, stops, row, end, next, p.Rows, false)
		} else {
			w.scanTile(s, p, next)
		}
		row = end
	}
}

// copies reports whether a scan would only copy its rows.
func (w *writer) copies(p *scan) bool { return p.isOneToOne() && w.combine != simd.Sum && !w.locates }

// scanTile writes the segments of one scan, from first on.
func (w *writer) scanTile(s scratch, p scan, first int) {
	end, out := p.FirstRow+p.Rows, w.out.part(first, first+p.count)
	next := w.x.preview(p.FirstRow, end, 1)
	out.share(&next)
	p.Ahead = next.over(p.Rows)
	rows := w.x.load(&s, p.FirstRow, end)
	w.fold.scan(s, out, rows, p)
	if w.locates {
		w.x.toRows(out.matrix)
	}
	if w.fill != 0 && !p.skipsNone {
		w.fillEmpty(s, out.matrix, &p)
	}
}

func (w *writer) fillEmpty(s scratch, out matrix, p *scan) {
	hasRows := takeSlice[bool](&s, out.Rows)
	clear(hasRows)
	for _, number := range core.SliceAt[uint32](p.Numbers, p.Rows) {
		hasRows[number] = true
	}
	for row, has := range hasRows {
		if !has {
			fillWith(out.at(row, 0), out.Cols, out.DType, w.fill)
		}
	}
}

// finish writes a segment whose rows, [start, stop), have been folded.
func (w *writer) finish(s scratch, folded partial, start, stop, segment int) {
	out := w.out.part(segment, segment+1)
	w.fold.finish(s, out, folded, w.x, start, stop)
	if w.locates {
		w.x.toRows(out.matrix)
	}
}
