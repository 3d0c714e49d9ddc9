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
		w.reduceByOffsets(s, &j.bounds, j.op, first, last)
	})
}

// reduceByOffsets writes the segments [next, last).
func (w *writer) reduceByOffsets(s scratch, b *bounds, op core.ReduceOp, next, last int) {
	folded, kernel := w.newPartial(&s, w.x.Cols), simd.Active.FoldSegments[op]
	if arithmeticType(w.x.DType) != core.Float32 {
		kernel = nil
	}
	if kernel != nil {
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
		case kernel != nil:
			done = w.foldInRegisters(s, kernel, stops, start, next)
		}
		if done == 0 {
			done = w.scanByOffsets(s, stops, start, next)
		}
		next += done
	}
}

const (
	// A float32 segment of fewer than registerLen elements is folded in registers, a strip of columns at a time.
	registerLen = 4 * tileLen
	// It prefetches at least prefetchedBytes ahead.
	prefetchedBytes = 16 << 10
)

// segmentsOf describes dense float32 rows to a kernel, which prefetches what follows them if that is wanted.
func segmentsOf(x matrix, prefetches bool) simd.Segments {
	p := simd.Segments{Src: x.Addr, Cols: x.Cols, SrcStride: x.pitch()}
	switch {
	case !prefetches:
	case x.isCompact() && x.rowBytes() > simd.StripBytes: // memory is fastest in order, and the cache holds a segment
		p.Ahead, p.AheadStride, p.InOrder = 4*registerLen, simd.StripBytes, 1
	default:
		p.Ahead, p.AheadStride = ceilDiv(prefetchedBytes, max(abs(x.pitch()), 1))*x.pitch(), x.pitch()
	}
	return p
}

// foldInRegisters writes segments from first on, which starts at start, and gives their number.
func (w *writer) foldInRegisters(s scratch, kernel func(simd.Segments) int, stops []int, start, first int) (done int) {
	x, count, end, longest := w.x, len(stops), w.x.Rows, w.longRows-1
	x.flips = false // the kernels find minima themselves
	rows := x.rows(start, end)
	if !x.liesAsFloat32() {
		limit := min(max(start+w.tileRows, min(stops[0], start+longest)), end)
		count = max(sort.SearchInts(stops, limit+1), 1)
		end = min(max(stops[count-1], start), limit)
		rows = x.load(&s, start, end)
		rows = packed(&s, rows, core.Float32)
	}
	p := segmentsOf(rows, x.liesAsFloat32() && x.isFollowed(start))
	p.Stops, p.Count, p.Start, p.End, p.Longest = addrOf(stops), count, start, end, longest
	out, dtype := w.out.part(first, first+p.Count), core.Float32
	if w.locates {
		dtype = core.Int64
	}
	results := out.workspace(&s, dtype)
	p.Dst, p.DstStride = results.Addr, results.pitch()
	if done = kernel(p); done == 0 {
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
	w.scanTile(s, simd.Scan{IDs: addrOf(ids), IDStride: 4, Rows: rows, FirstRow: start, Last: uint32(done - 1)}, first)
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
