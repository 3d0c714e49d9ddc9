package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type segmentSoftmaxJob struct {
	dst    matrix
	x      orderedRows
	shares shares
}

func (queue) SegmentSoftmax(dst core.Addr, x core.Matrix, segments core.Segments) error {
	b := boundsOf(segments, x.Rows)
	j := segmentSoftmaxJob{compact(dst, x.DType, x.Rows, x.Cols), orderedRows{matrix: matrix(x), order: segments.Order}, b.share(0, b.count())}
	cost := min(x.Cols, panelCols) * 4 * expCost * j.shares.work / j.shares.parts
	return workers.Split(j, ceilDiv(x.Cols, panelCols)*j.shares.parts, cost)
}

func (j segmentSoftmaxJob) Run(s scratch, from, to int) {
	j.shares.eachPanel(from, to, func(panel, first, last int) {
		s, x := s, j.x.columns(panel*panelCols, panelCols)
		p := softmaxPanel{dst: j.dst.tile(0, panel*panelCols, j.dst.Rows, panelCols), x: x}
		p.tile = withSpareBlock(&s, arithmeticType(x.DType), tileRowsOf(x.Cols), x.Cols)
		p.run(s, &j.shares.bounds, first, last)
	})
}

// withSpareBlock is temporary for a [simd.Step], which may go past the end.
func withSpareBlock(s *scratch, dtype core.DType, rows, cols int) matrix {
	return compact(s.Take((rows*cols+simd.StepBlock)*dtype.Size()), dtype, rows, cols)
}

// A softmaxPanel takes a tile of short segments through every step at once, and reads a longer one three times.
// Each segment's peaks and sums are spread over its rows, so that the arithmetic runs over whole tiles.
type softmaxPanel struct {
	dst  matrix
	x    orderedRows
	tile matrix
}

func (p *softmaxPanel) run(s scratch, b *bounds, next, last int) {
	room := takeSlice[int](&s, p.tile.Rows)
	for next < last {
		start, stops := b.start(next), room[:0]
		stop := start
		for ; next < last && len(stops) < len(room); next++ {
			end := b.stop(next, stop)
			if end-start > p.tile.Rows && stop > start {
				break
			}
			stops, stop = append(stops, end), end
		}
		if stop-start > p.tile.Rows {
			p.long(s, start, stop)
		} else if stop > start {
			p.short(s, start, stop, stops)
		}
	}
}

func (p *softmaxPanel) short(s scratch, start, stop int, stops []int) {
	ids := takeSlice[uint32](&s, stop-start+numberedAtOnce)
	numberRows(ids, stops, start, stop-start, math.MaxInt)
	segments := newScan(&s, start, stop, addrOf(ids), 4, 0, len(stops))
	segments.Ahead = simd.Lookahead{Addr: p.tile.Addr}
	owners := packed(&s, compact(segments.Numbers, core.Uint32, 1, segments.Rows), core.Int64).Addr
	values, spread := p.load(s, start, stop), withSpareBlock(&s, p.tile.DType, segments.Rows, p.x.Cols)
	foldAndSpread := func(s scratch, combine simd.Combine, acc core.DType) {
		folded := temporary(&s, acc, len(stops), values.Cols)
		segments.run(kernelsOf(values.DType).Reducers[combine].Scan, 0, &folded, &values)
		folded = packed(&s, folded, values.DType)
		simd.Active.GatherNear(spread.Addr, folded.Addr, owners, spread.Rows, folded.Rows, spread.rowBytes(), spread.pitch(), folded.pitch())
	}
	foldAndSpread(s, simd.Max, values.DType)
	exponentiate(values, spread)
	foldAndSpread(s, simd.Sum, core.Float64)
	applyStep(core.Divide, values, spread)
	p.store(s, start, stop)
}

func (p *softmaxPanel) long(s scratch, start, stop int) {
	eachTile := func(s scratch, visit func(values matrix, from int)) {
		for from := start; from < stop; from += p.tile.Rows {
			visit(p.load(s, from, min(from+p.tile.Rows, stop)), from)
		}
	}
	// The tiles are folded element by element, which fills the vectors however narrow the rows, and then the rows of that.
	foldAndSpread := func(s scratch, spread matrix, combine simd.Combine, acc core.DType, identity float64, prepare func(matrix)) {
		folded := temporary(&s, acc, spread.Rows, spread.Cols)
		fill(folded, floatBits(acc, identity))
		eachTile(s, func(values matrix, _ int) {
			prepare(values)
			kernelsOf(values.DType).Reducers[combine].Fold(folded.Addr, values.Addr, 1, values.len(), 0)
		})
		for rows := folded.Rows; rows > 1; rows -= rows / 2 {
			kernelsOf(acc).Reducers[combine].Fold(folded.Addr, folded.at(rows-rows/2, 0), 1, rows/2*folded.Cols, 0)
		}
		row := packed(&s, folded.rows(0, 1), spread.DType)
		row.Rows, row.RowStride = spread.Rows, 0
		copyTile(s, spread, row)
	}
	peaks, sums := withSpareBlock(&s, p.tile.DType, p.tile.Rows, p.x.Cols), withSpareBlock(&s, p.tile.DType, p.tile.Rows, p.x.Cols)
	foldAndSpread(s, peaks, simd.Max, peaks.DType, math.Inf(-1), func(matrix) {})
	foldAndSpread(s, sums, simd.Sum, core.Float64, 0, func(values matrix) { exponentiate(values, peaks) })
	eachTile(s, func(values matrix, from int) {
		exponentiate(values, peaks)
		applyStep(core.Divide, values, sums)
		p.store(s, from, from+values.Rows)
	})
}

func (p *softmaxPanel) load(s scratch, start, stop int) matrix {
	values, rows := p.tile.rows(0, stop-start), p.x.load(&s, start, stop)
	copyTile(s, values, rows)
	return values
}

func (p *softmaxPanel) store(s scratch, start, stop int) {
	results := p.tile.rows(0, stop-start)
	if p.x.order == 0 {
		copyTile(s, p.dst.rows(start, stop), results)
		return
	}
	results = packed(&s, results, p.dst.DType)
	for i, row := range p.x.rowsAt(&s, start, stop) {
		simd.MoveBytes(p.dst.at(row, 0), results.at(i, 0), results.rowBytes())
	}
}

// exponentiate replaces values by exp(values - peaks).
func exponentiate(values, peaks matrix) {
	applyStep(core.Subtract, values, peaks)
	kernelsOf(values.DType).Exp(values.Addr, values.Addr, values.len())
}

// applyStep replaces a by f(a, b). Both are compact, and have a spare block.
func applyStep(f core.Function, a, b matrix) {
	simd.Active.Step(f, a.DType, a.DType).Apply(a.Addr, a.Addr, b.Addr, a.len())
}
