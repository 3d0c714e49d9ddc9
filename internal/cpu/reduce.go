package cpu

import (
	"sync/atomic"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// panelCols is the most columns that are reduced together.
	panelCols = simd.ScanCols
	// A segment of at least hugePieces pieces is shared between threads. A piece has about pieceLen elements,
	// and at least minPieceRows rows, so that the partial results are small beside the input.
	hugePieces, pieceLen, minPieceRows = 8, 8 * tileLen, 256
	// The other segments are cut into sharesPerThread shares for each thread, of which a task takes several.
	sharesPerThread = 64
	// What it costs to scan an element and a row, and to fold an element, as bytes copied.
	scanCost, scanRowCost, foldCost = 6, 24, 4
)

// A reduction treats a segment by its length alone, so that a sum does not depend on where the segment lies
// or on the threads. Short segments are scanned many at a time, a long one is folded as a tree, and a huge
// one is cut into pieces that the threads fold.
type reduction struct {
	tree
	segments         // if they are given by ids
	bounds    bounds // or else by offsets
	dst       matrix
	x         orderedRows
	op        core.ReduceOp
	detection core.Detection
	fill      core.Addr
	panels    int
	decreases *atomic.Bool // if not nil, the ids are checked on the way, and it is set if they fail
}

func (q queue) Reduce(p core.ReducePlan) error {
	dst := compact(p.Dst, p.DstType(), p.Segments.Count, p.X.Cols)
	if p.Detects() && (p.X.Cols > panelCols || p.X.Cols == 0) {
		return q.detectInSteps(p, dst)
	}
	switch p.Segments.Kind {
	case core.SingleRows:
		return singleRowsJob{dst, matrix(p.X), p.Detection}.start()
	case core.SortedIDs, core.ByOffsets:
		return reduceSegments(p, dst, nil)
	}
	panic("a kind of segment has no reduction")
}

// ReduceAndCheck checks each tile's ids as it comes to them, so that they are fetched from memory once.
func (q queue) ReduceAndCheck(p core.ReducePlan) (areGood bool, err error) {
	g, rows := newSegments(p.Segments, p.X.Rows), p.X.Rows
	if g.segmentOf(0) == g.count || g.segmentOf(rows-1) == g.count {
		return false, nil
	}
	// The ids of wide rows are few, and those of huge segments are only searched.
	if start, _ := g.findLong(0, rows, hugePieces*pieceRowsOf(p.X.Cols)); start < rows || p.X.Cols > panelCols {
		if found, err := q.Survey(g.ids); err != nil || found.Decrease >= 0 {
			return false, err
		}
		return true, q.Reduce(p)
	}
	var decreases atomic.Bool
	err = reduceSegments(p, compact(p.Dst, p.DstType(), g.count, p.X.Cols), &decreases)
	return !decreases.Load(), err
}

// reduceSegments takes no huge segment if it is to check the ids.
func reduceSegments(p core.ReducePlan, dst matrix, decreases *atomic.Bool) error {
	if dst.len() == 0 {
		return nil
	}
	r := reduction{
		tree: newTree(p.Op, p.X.DType), dst: dst, x: orderedRows{matrix(p.X), p.Segments.Order, p.Op == core.ReduceArgmin},
		op: p.Op, detection: p.Detection, fill: p.Fill, panels: ceilDiv(p.X.Cols, panelCols), decreases: decreases,
	}
	huge := hugePieces * r.pieceRows()
	if p.Segments.Kind == core.ByOffsets {
		r.bounds = boundsOf(p.Segments, p.X.Rows)
		return r.reduceByOffsets(huge)
	}
	r.segments = newSegments(p.Segments, p.X.Rows)
	if decreases != nil {
		return r.reduceStretch(0, r.x.Rows, 0, r.count)
	}
	for row, next := 0, 0; ; {
		start, stop := r.findLong(row, r.x.Rows, huge)
		segment := r.segmentOf(start)
		if err := r.reduceStretch(row, start, next, segment); err != nil || start == stop {
			return err
		}
		if segment < r.count {
			if err := r.reduceHuge(start, stop, segment); err != nil {
				return err
			}
		}
		row, next = stop, min(segment+1, r.count)
	}
}

// stretchJob reduces the segments [first, last), whose rows are [start, stop) and of which none is huge.
// Its items are the shares of each panel.
type stretchJob struct {
	reduction
	start, stop, first, last int
	shares                   int
	// cuts holds the first segment of each share but the first. Two neighbours must agree on it even while
	// another thread rewrites the ids, or the rows between them would never be written.
	cuts []int
}

func (r *reduction) reduceStretch(start, stop, first, last int) error {
	if first >= last {
		return nil
	}
	j := stretchJob{reduction: *r, start: start, stop: stop, first: first, last: last, shares: 1}
	cost := (min(r.x.Cols, panelCols)*scanCost + scanRowCost) * max(stop-start, last-first)
	if threads := workers.Threads(); threads > 1 && cost*r.panels > workers.TaskCost && stop-start > 1 {
		j.shares = min(sharesPerThread*threads, stop-start)
		memory, err := pool.Alloc(8 * j.shares)
		if err != nil {
			return err
		}
		defer memory.Release()
		j.cuts = core.SliceAt[int](memory.Addr, j.shares)
		for share, cut := 1, first; share < j.shares; share++ {
			cut = min(max(j.segmentOf(j.rowBefore(share))+1, cut), last)
			j.cuts[share] = cut
		}
	}
	return workers.Split(j, r.panels*j.shares, cost/j.shares)
}

func (j stretchJob) Run(s scratch, from, to int) {
	for panel := from / j.shares; panel*j.shares < to; panel++ {
		start, first := j.boundary(from - panel*j.shares)
		stop, last := j.boundary(to - panel*j.shares)
		s := s
		w := j.newWriter(&s, panel)
		if j.decreases != nil { // these parts overlap by one id, and unlike the boundaries cover all whatever they hold
			w.unchecked = rowRange{max(j.rowBefore(from), 0), j.rowBefore(to) + 1}
		}
		w.reduce(s, start, max(start, stop), first, last)
		if w.checkUpTo(j.stop); w.decreases {
			j.decreases.Store(true)
		}
	}
}

// rowBefore gives a row of the last segment before a share.
func (j *stretchJob) rowBefore(share int) int { return j.start + (j.stop-j.start)*share/j.shares - 1 }

// boundary gives the row and the segment at which a share starts.
func (j *stretchJob) boundary(share int) (row, segment int) {
	switch {
	case share <= 0:
		return j.start, j.first
	case share >= j.shares:
		return j.stop, j.last
	}
	return j.segmentEnd(j.rowBefore(share), j.stop), j.cuts[share]
}

func (r *reduction) pieceRows() int {
	if r.goesByColumn(&r.x) {
		return max(pieceLen/r.x.Cols, tileLen)
	}
	return pieceRowsOf(r.x.Cols)
}

func pieceRowsOf(cols int) int { return max(pieceLen/cols, minPieceRows) }

// hugeJob folds each piece of each panel of one segment, and then merges and writes each panel.
type hugeJob struct {
	reduction
	start, stop, segment int
	values, leaves       matrix // a row for each piece
	merging              bool
}

func (r *reduction) reduceHuge(start, stop, segment int) error {
	pieces := ceilDiv(stop-start, r.pieceRows())
	memory, err := pool.Alloc(16 * pieces * r.x.Cols)
	if err != nil {
		return err
	}
	defer memory.Release()
	j := hugeJob{
		reduction: *r, start: start, stop: stop, segment: segment,
		values: compact(memory.Addr, r.acc, pieces, r.x.Cols),
		leaves: compact(memory.Addr.Add(memory.Size/2), core.Int64, pieces, r.x.Cols),
	}
	cost := foldCost * min(r.x.Cols, panelCols)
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
			x, start := j.x.columns(panel*panelCols, panelCols), j.start+piece*j.pieceRows()
			j.reduce(s, j.partial(piece, panel), &x, start, min(start+j.pieceRows(), j.stop))
			continue
		}
		for gap := 1; gap < j.values.Rows; gap *= 2 {
			for piece := 0; piece+gap < j.values.Rows; piece += 2 * gap {
				j.fold.merge(j.partial(piece, panel), j.partial(piece+gap, panel))
			}
		}
		w := j.newWriter(&s, panel)
		w.finish(s, j.partial(0, panel), j.start, j.stop, j.segment)
	}
}
