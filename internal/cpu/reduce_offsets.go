package cpu

import (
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
	folded, ids := w.newPartial(&s, w.x.Cols), takeSlice[uint32](&s, w.tileRows+numberedAtOnce)
	for next < last {
		start := b.start(next)
		if stop := b.stop(next, start); stop-start >= w.longRows {
			w.tree.reduce(s, folded, &w.x, start, stop)
			w.finish(s, folded, start, stop, next)
			next++
			continue
		}
		count, rows := numberRows(ids, b.offsets[next+1:min(next+w.tileRows, last)+1], start, min(w.tileRows, b.rows-start), w.longRows)
		count = max(count, 1) // only bad offsets give none
		w.scanTile(s, simd.Scan{IDs: addrOf(ids), IDStride: 4, Rows: rows, FirstRow: start, Last: uint32(count - 1)}, next)
		next += count
	}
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
