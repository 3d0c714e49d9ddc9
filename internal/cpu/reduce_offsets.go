package cpu

import (
	"cmp"
	"math"
	"sort"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// offsetsJob reduces segments of which none is huge.
type offsetsJob struct {
	reduction
	shares shares
}

func (r *reduction) reduceByOffsets(huge int) error {
	b := &r.bounds
	for first := 0; first < b.count(); {
		last := b.findLong(first, huge)
		if first < last {
			j := offsetsJob{*r, b.share(first, last)}
			cost := (min(r.x.Cols, panelCols)*scanCost + scanRowCost) * j.shares.work / j.shares.parts
			if err := workers.Split(j, r.panels*j.shares.parts, cost); err != nil || last == b.count() {
				return err
			}
		}
		start := min(b.start(last), b.rows-1) // it has a row even if the offsets have just been rewritten
		if err := r.reduceHuge(start, max(b.stop(last, start), start+1), last); err != nil {
			return err
		}
		first = last + 1
	}
	return nil
}

func (j offsetsJob) Run(s scratch, from, to int) {
	j.shares.eachPanel(from, to, func(panel, first, last int) {
		s := s
		w := j.newWriter(&s, panel)
		w.reduceByOffsets(s, &j.bounds, first, last)
	})
}

// reduceByOffsets writes the segments [next, last).
func (w *writer) reduceByOffsets(s scratch, b *bounds, next, last int) {
	folded := w.newPartial(&s, w.x.Cols)
	if w.kernel != nil {
		w.longRows = registerLen / w.x.Cols
		if w.locates && w.x.liesAsFloat32() { // the tree would search each column again, and no order of steps matters
			w.longRows = math.MaxInt32
		}
	}
	for next < last {
		start := b.start(next)
		stops := b.offsets[next+1 : min(next+w.tileRows, last)+1]
		done := 0
		switch stop := b.stop(next, start); {
		case stop-start >= w.longRows:
			w.tree.reduce(s, folded, &w.x, start, stop)
			w.finish(s, folded, start, stop, next)
			done = 1
		case w.kernel != nil:
			done = w.foldTile(s, stops, start, next)
		}
		if done == 0 {
			done = w.scanByOffsets(s, stops, start, next)
		}
		next += done
	}
}

// A float32 segment of fewer than registerLen elements is folded in registers, a strip of columns at a time.
const registerLen = 4 * tileLen

// segmentsOf describes dense float32 rows that make so many segments.
func segmentsOf(x *matrix, count int, next *preview) simd.Segments {
	visits := x.Rows * ceilDiv(x.rowBytes(), simd.StripBytes)
	if x.rowBytes() <= simd.StripBytes { // a segment's last rows leave about half of their number to the padding
		visits = (x.Rows + count*(simd.PaddedRows-1)/2) / simd.PaddedRows
	}
	return simd.Segments{
		Src: x.Addr, Count: count, End: x.Rows, Longest: x.Rows, Cols: x.Cols, SrcStride: x.pitch(), Ahead: next.over(visits),
	}
}

// foldTile writes up to a tile of segments from first on, which starts at start, and gives their number.
func (w *writer) foldTile(s scratch, stops []int, start, first int) (done int) {
	limit := min(max(start+w.tileRows, min(stops[0], start+w.longRows-1)), w.x.Rows)
	count := max(sort.SearchInts(stops, limit+1), 1)
	return w.foldInRegisters(s, stops[:count], start, min(max(stops[count-1], start), limit), first, w.longRows-1, w.x.Cols == 1)
}

// foldInRegisters writes segments from first on, whose rows are [start, end). It stops before one that is too long or
// lies outside those, and gives the number that it has done.
func (w *writer) foldInRegisters(s scratch, stops []int, start, end, first, longest int, asRuns bool) (done int) {
	x := w.x
	x.flips = false // the kernels find minima themselves
	rows := x.load(&s, start, end)
	if !x.liesAsFloat32() {
		rows = packed(&s, rows, core.Float32)
	}
	out, dtype, next := w.out.part(first, first+len(stops)), core.Float32, x.preview(start, end, simd.PaddedRows)
	out.share(&next)
	p := segmentsOf(&rows, len(stops), &next)
	p.Stops, p.Start, p.End, p.AsRuns = addrOf(stops), start, end, int(simd.Bit(asRuns))
	p.Longest = longest
	if asRuns && (next.length == 0 || rows.Addr != x.at(start, 0)) {
		p.Ahead.Addr = rows.Addr
	}
	if w.locates {
		dtype = core.Int64
	}
	results := out.workspace(&s, dtype)
	p.Dst, p.DstStride = results.Addr, results.pitch()
	if done = w.kernel(p); done == 0 {
		return 0
	}
	out = out.part(0, done)
	out.write(s, results.rows(0, done))
	if w.locates {
		x.toRows(out.matrix)
	}
	if w.fill != 0 || w.locates {
		for i, stop := range stops[:done] {
			if stop == start {
				fillWith(out.at(i, 0), out.Cols, out.DType, cmp.Or(w.fill, addrOf(minusOne[:])))
			}
			start = stop
		}
	}
	return done
}

var minusOne = [1]int{-1}

// scanByOffsets is foldInRegisters for any type. It writes at least one segment, whatever the offsets hold.
func (w *writer) scanByOffsets(s scratch, stops []int, start, first int) (done int) {
	ids := takeSlice[uint32](&s, w.tileRows+numberedAtOnce)
	done, rows := numberRows(ids, stops, start, min(w.tileRows, w.x.Rows-start), w.longRows)
	done = max(done, 1)
	p := newScan(&s, start, start+rows, addrOf(ids), 4, 0, done)
	w.scanTile(s, p, first)
	return done
}

// numberRows writes so many ids at once, since a branch on the length of a short segment would be mispredicted.
const numberedAtOnce = 8

// numberRows gives each row from start on the number of its segment, for a scan. It stops before a segment that is long,
// or that would take it past so many rows.
func numberRows(ids []uint32, stops []int, start, most, long int) (segments, rows int) {
	const pair = 1<<32 + 1
	first := addrOf(ids)
	for segment, stop := range stops {
		end := stop - start
		if uint(end-rows) >= uint(long) || end > most {
			return segment, rows
		}
		for row, both := rows, uint64(segment)*pair; row < end; row += numberedAtOnce {
			words := simd.At[[numberedAtOnce / 2]uint64](first.Add(4 * row))
			words[0], words[1], words[2], words[3] = both, both, both, both
		}
		rows = end
	}
	return len(stops), rows
}
