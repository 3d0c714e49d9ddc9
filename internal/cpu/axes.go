package cpu

import (
	"math"
	"math/bits"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// A line is cut into pieces of between so many elements: the fewer lines there are, the longer.
	shortestPiece, longestPiece = 1024, copyTileLen
	// A piece whose extremes are then searched for has about searchedLen elements, to stay in the second-level cache.
	searchedLen, shortestSearched = 16 * tileLen, 512
	// widePanel is the most lines that are folded side by side. Their accumulators fit the first-level cache.
	widePanel = 2048
)

// ReduceAxes folds the lines along the longest of the axes, a piece at a time. If that leaves several partial results
// for each result, those are the lines of the next pass.
func (queue) ReduceAxes(p core.AxesPlan) error {
	rank, folded := len(p.X.Shape), p.X.Shape[p.From:p.To]
	kept, longest, results := rank-len(folded), 0, p.X.Size()/p.Length()
	for axis, length := range folded {
		if length >= folded[longest] {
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
		if err := j.start(); err != nil {
			return err
		}
		if j.locates {
			positions := core.RowMajor(folded, nil)
			choice := choiceJob{j, p.Dst, partials, positions.Moved(longest, longest+1, len(folded)-1)}
			return workers.Split(choice, results, partials*indexCost)
		}
		x = core.View{Addr: j.dst, DType: j.dstType, Layout: core.RowMajor([]int{results, partials}, nil)}
	}
}

// axisJob is one pass over the lines along the last axis of an array. Its items are the pieces of each panel of
// each table.
type axisJob struct {
	lineFold
	tables
	pieceLen, pieces int
	panelCols        int
	panels           int
	// dst has an element for each piece of each line. If the fold locates, found has the place of each in its piece.
	dst, found core.Addr
	dstType    core.DType
	finishes   bool // each line is one piece, and makes a result alone
	length     int  // of all that makes a result
}

func newAxisJob(p *core.AxesPlan, x core.View, first bool) axisJob {
	last := len(x.Shape) - 1
	numbered := core.View{DType: core.Int64, Layout: core.RowMajor(append(slices.Clone(x.Shape[:last]), 1), nil)}
	j := axisJob{tables: tablesOf(core.PlanLines(numbered, x, last)), length: p.Length()}
	j.lineFold = newLineFold(p.Op, x.DType, j.Len, j.liesAlongLines(), first)
	j.pieceLen = min(max(pieceLen*8>>bits.Len(uint(numbered.Size())), shortestPiece), longestPiece)
	if j.locates && !j.along {
		j.pieceLen = min(j.pieceLen, max(searchedLen/j.cols(), shortestSearched))
	}
	j.pieceLen = min(j.pieceLen, j.Len)
	dense := x.DType == j.input && j.Starts.SrcStrides[j.axis] == 1
	switch {
	case j.along:
		j.panelCols = longestPiece / j.pieceLen
	case j.locates && !dense: // the whole piece is packed
		j.panelCols = min(searchedLen/j.pieceLen, panelCols)
	case dense && (!j.locates || j.pieceLen*widePanel <= searchedLen):
		j.panelCols = widePanel
	default:
		j.panelCols = panelCols
	}
	j.pieces, j.panels = ceilDiv(j.Len, j.pieceLen), ceilDiv(j.cols(), j.panelCols)
	return j
}

func (j axisJob) start() error {
	cost := j.pieceLen * min(j.panelCols, j.cols()) * j.input.Size()
	return workers.Split(j, j.count*j.panels*j.pieces, cost)
}

func (j axisJob) Run(s scratch, from, to int) {
	for item := from; item < to; item++ {
		// Items follow the order of memory.
		s, inTable := s, item%(j.panels*j.pieces)
		piece, panel := inTable/j.panels, inTable%j.panels
		if j.along {
			piece, panel = inTable%j.pieces, inTable/j.pieces
		}
		table, line := j.at(item / (j.panels * j.pieces))
		x := table.tile(piece*j.pieceLen, panel*j.panelCols, j.pieceLen, j.panelCols)
		slot := (line+panel*j.panelCols*j.dstColStride())*j.pieces + piece
		slots := func(all core.Addr, dtype core.DType) matrix {
			return matrix{all.Add(slot * dtype.Size()), dtype, 1, x.Cols, x.Cols, j.dstColStride() * j.pieces}
		}
		dst, values := slots(j.dst, j.dstType), temporary(&s, j.acc, 1, x.Cols)
		switch {
		case j.locates && j.finishes:
			j.locate(s, values, dst, x)
		case j.locates:
			j.locate(s, values, slots(j.found, core.Int64), x)
			store(s, dst, values)
		case j.finishes:
			j.reduce(s, values, x)
			j.finisher.finish(s, output{matrix: dst}, partial{values: values}, x, 0, j.length)
		default:
			j.reduce(s, values, x)
			store(s, dst, values)
		}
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
		best := candidate{math.MaxUint64, math.MaxInt}
		for i := range j.partials {
			slot := result*j.partials + i
			if key := rankAt(j.dst, j.dstType, slot, j.combine); key <= best.key {
				inLine := i%j.pieces*j.pieceLen + *simd.At[int](j.found.Add(8 * slot))
				position := offsetOf(i/j.pieces, j.positions.Shape[:last], j.positions.Strides) + inLine*j.positions.Strides[last]
				if key < best.key || position < best.col {
					best = candidate{key, position}
				}
			}
		}
		*simd.At[int](j.results.Add(8 * result)) = best.col
	}
}
