package cpu

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// A line is cut into pieces of between so many elements: the fewer lines there are, the longer.
	shortestPiece, longestPiece = 1024, 4 * tileLen
	// Few lines are cut into at least fewPieces, for the threads to share.
	fewPieces = 8
	// widePanel is the most lines that are folded side by side.
	widePanel = 4096
	// sweptBytes is the least that a kernel should read from each of its streams, for them to be prefetched.
	sweptBytes = 32 << 10
	// Rows of distantRows bytes are streams of their own. Narrower ones are taken from several pieces at once.
	distantRows = 5 << 10
)

// ReduceAxes folds the lines along the last long axis, or else the longest, a piece at a time. If that leaves several
// partial results for each result, those are the lines of the next pass.
func (queue) ReduceAxes(p core.AxesPlan) error {
	rank, folded := len(p.X.Shape), p.X.Shape[p.From:p.To]
	kept, longest, results := rank-len(folded), 0, p.X.Size()/p.Length()
	for axis, length := range folded {
		if length >= min(folded[longest], shortestPiece) {
			longest = axis
		}
	}
	x := p.X
	x.Layout = x.Moved(p.From, p.To, kept)
	x.Layout = x.Moved(kept+longest, kept+longest+1, rank-1)
	for first := true; ; first = false {
		j := newAxisJob(&p, x, first)
		partials := x.Size() / j.Len * j.pieces / results
		if partials == 1 {
			j.dst, j.dstType, j.finishes = p.Dst, p.Op.ResultType(p.X.DType), true
			return j.start()
		}
		if err := core.CheckShape([]int{2, results, partials}, core.Int64); err != nil {
			return err
		}
		size := 8 * results * partials
		memory, err := pool.Alloc(size + size*int(simd.Bit(j.locates)))
		if err != nil {
			return err
		}
		defer memory.Release()
		j.dst, j.dstType, j.found = memory.Addr, j.acc, memory.Addr.Add(size)
		if j.locates {
			j.dstType = arithmeticType(p.X.DType)
		}
		if j.tests && results == 1 {
			j.answered = new(atomic.Bool)
		}
		if err := j.start(); err != nil {
			return err
		}
		if j.answered != nil {
			*simd.At[bool](p.Dst) = j.answered.Load() == (p.Op == core.ReduceAny)
			return nil
		}
		if j.locates {
			positions := core.RowMajor(folded, nil)
			choice := choiceJob{j, p.Dst, partials, positions.Moved(longest, longest+1, len(folded)-1)}
			return workers.Split(choice, results, partials*indexCost)
		}
		x = core.View{Addr: j.dst, DType: j.dstType, Layout: core.RowMajor([]int{results, partials}, nil)}
	}
}

// axisJob is one pass over the lines along the last axis of an array. An item is a batch of pieces of a panel of a
// table. A short last piece is a batch of its own.
type axisJob struct {
	lineFold
	tables
	pieceLen, pieces  int
	batchLen, batches int
	panelCols, panels int
	// dst has an element for each piece of each line. If the fold locates, found has the place of each in its piece.
	dst, found core.Addr
	dstType    core.DType
	finishes   bool // each line is one piece, and makes a result alone
	length     int  // of all that makes a result
	// If not nil, one element settles the only result: a true one for any, or a false one for all.
	answered *atomic.Bool
}

func newAxisJob(p *core.AxesPlan, x core.View, first bool) axisJob {
	last := len(x.Shape) - 1
	numbered := core.View{DType: core.Int64, Layout: core.RowMajor(append(slices.Clone(x.Shape[:last]), 1), nil)}
	j := axisJob{tables: tablesOf(core.PlanLines(numbered, x, last)), length: p.Length()}
	j.lineFold = newLineFold(p.Op, x.DType, j.Len, j.liesAlongLines(), first)
	j.prefetches = isPrefetched(x.Size() * x.DType.Size())
	j.cutIntoPieces(numbered.Size())
	j.cutIntoItems()
	j.batches = ceilDiv(j.Len/j.pieceLen, j.batchLen) + j.pieces - j.Len/j.pieceLen
	j.panels = ceilDiv(j.cols(), j.panelCols)
	if j.combine == simd.Sum && !j.along && j.batchLen == 1 { // whose bits are the same in any panel
		j.panels = max(j.panels, min(workers.Threads()/(j.count*j.batches), j.cols()/panelCols))
		j.panelCols = ceilDiv(j.cols(), j.panels*vectorLanes) * vectorLanes
		j.panels = ceilDiv(j.cols(), j.panelCols)
	}
	return j
}

// cutIntoPieces looks at the strides only where they cannot change how a sum rounds.
func (j *axisJob) cutIntoPieces(lines int) {
	j.pieceLen = min(max(pieceLen*8>>bits.Len(uint(lines)), shortestPiece), longestPiece)
	switch {
	case j.leafLen > 0 && lines >= widePanel/2 && j.Len <= longestPiece/2, j.leafLen == 0 && j.along:
		j.pieceLen = longestPiece
	case j.leafLen == 0 && lines < fewPieces*widePanel:
		j.pieceLen = min(j.pieceLen, max(ceilDiv(j.Len, fewPieces), groupedRows))
	}
	if j.Starts.SrcType != j.input {
		j.pieceLen = min(j.pieceLen, tileLen)
	}
	j.pieceLen = min(j.pieceLen, j.Len)
	j.pieces = ceilDiv(j.Len, j.pieceLen)
}

// cutIntoItems makes items large enough to hold several streams or, if they are to be packed, small enough to cache.
func (j *axisJob) cutIntoItems() {
	table, _ := j.at(0)
	isCast, whole := table.DType != j.input, j.Len/j.pieceLen
	j.batchLen, j.panelCols = 1, widePanel
	if !j.along {
		switch {
		case !table.hasDenseRows():
			j.panelCols = panelCols
		case isCast:
			j.panelCols = 2 * panelCols
		case table.isCompact() && j.groupFor(&table)*table.rowBytes() < distantRows && whole >= 2*simd.Streams:
			j.batchLen, j.panelCols = simd.Streams, table.Cols
		}
		return
	}
	runs := min(ceilDiv(sweptBytes, j.pieceLen*j.input.Size()), widePanel/4)
	switch {
	case isCast || table.RowStride != 1:
		runs = max(tileLen/2/j.pieceLen, 1)
	case j.leafLen > 0 && j.leafLen < j.pieceLen: // so that each leaf follows the last in memory
		runs = 1
	}
	if j.panelCols = runs * simd.Streams; whole >= j.panelCols || whole > j.cols() {
		j.batchLen, j.panelCols = j.panelCols, 1
	}
}

func (j axisJob) start() error {
	cost := j.pieceLen * j.batchLen * min(j.panelCols, j.cols()) * j.input.Size()
	return workers.Split(j, j.count*j.panels*j.batches, cost)
}

func (j axisJob) Run(s scratch, from, to int) {
	for item := from; item < to && (j.answered == nil || !j.answered.Load()); item++ {
		// Items follow the order of memory.
		inTable, whole := item%(j.panels*j.batches), j.Len/j.pieceLen
		index, panel := inTable/j.panels, inTable%j.panels
		if j.along {
			index, panel = inTable%j.batches, inTable/j.batches
		}
		table, line := j.at(item / (j.panels * j.batches))
		piece, line := min(index*j.batchLen, whole), line+panel*j.panelCols*j.dstColStride()
		count, step := max(min(j.batchLen, whole-piece), 1), 1
		if j.along || count == simd.Streams {
			step = count
		}
		for end := piece + count; piece < end; piece += step {
			x := table.tile(piece*j.pieceLen, panel*j.panelCols, j.pieceLen, j.panelCols)
			j.fold(s, line*j.pieces+piece, batch{x, step, j.pieceLen * x.RowStride})
		}
	}
}

// fold writes the results of a batch, given the place of its first.
func (j *axisJob) fold(s scratch, slot int, x batch) {
	slots := func(all core.Addr, dtype core.DType) matrix {
		return matrix{all.Add(slot * dtype.Size()), dtype, x.count, x.Cols, 1, j.dstColStride() * j.pieces}
	}
	dst, found := slots(j.dst, j.dstType), slots(j.found, core.Int64)
	var out folded
	if j.locates && j.finishes {
		found, out.values = dst, temporary(&s, j.acc, x.count, x.Cols)
	} else {
		out.values = workspaceFor(&s, dst, j.acc)
	}
	if j.locates {
		out.rows = workspaceFor(&s, found, core.Int64)
	}
	j.reduce(s, out, x)
	if j.locates {
		store(s, found, out.rows)
	}
	switch {
	case j.answered != nil:
		truths := packed(&s, out.values, core.Bool)
		if slices.Contains(core.SliceAt[bool](truths.Addr, truths.len()), j.combine == simd.Max) {
			j.answered.Store(true)
		}
	case !j.finishes:
		store(s, dst, out.values)
	case !j.locates:
		j.finisher.finish(s, output{matrix: dst}, partial{values: out.values}, orderedRows{matrix: x.matrix}, 0, j.length)
	}
}

// choiceJob picks, for each result, the best of the extremes that a pass has located. Of equal ones it takes the first.
type choiceJob struct {
	axisJob
	results   core.Addr
	partials  int
	positions core.Layout // the position of each element in its segment, with the axis of the lines last
}

func (j choiceJob) Run(_ scratch, from, to int) {
	last := len(j.positions.Shape) - 1
	for result := from; result < to; result++ {
		best := noCandidate
		for i := range j.partials {
			slot := result*j.partials + i
			if key := rankAt(j.dst, j.dstType, slot, j.combine); key <= best.key {
				inLine := i%j.pieces*j.pieceLen + *simd.At[int](j.found.Add(8 * slot))
				position := offsetOf(i/j.pieces, j.positions.Shape[:last], j.positions.Strides) + inLine*j.positions.Strides[last]
				best = best.or(candidate{key, position})
			}
		}
		*simd.At[int](j.results.Add(8 * result)) = best.col
	}
}

var noCandidate = candidate{math.MaxUint64, math.MaxInt}

// or gives the one with the lower key, or else the earlier.
func (c candidate) or(other candidate) candidate {
	if other.key < c.key || other.key == c.key && other.col < c.col {
		return other
	}
	return c
}
