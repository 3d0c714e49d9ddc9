package cpu

import (
	"bytes"
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

const (
	// If the queries take several passes, a tile of about dotTileBytes stays in cache for them, while the next is fetched.
	dotTileBytes = 12 << 10
	// A single pass prefetches dotAhead bytes ahead.
	dotAhead = 512
)

// A scorer scores strips of the corpus against a batch of queries.
type scorer struct {
	queries matrix
	cosine  bool
	// sums has a column for each row of the strip. Row 0 is for their sums of squares, and then each query has one.
	sums matrix
}

func newScorer(s *scratch, queries matrix, cosine bool) scorer {
	return scorer{queries, cosine, temporary(s, core.Float32, 1+queries.Rows, stripRows)}
}

// score gives a row of scores for each query.
func (c *scorer) score(s scratch, strip matrix) matrix {
	sums := c.sums.tile(0, 0, c.sums.Rows, strip.Rows)
	if strip.Cols <= core.SearchPanel {
		c.sumPanel(s, sums, strip, 0)
	} else {
		c.sumPanels(s, sums, strip)
	}
	if c.cosine {
		c.divideByLengths(s, sums, strip)
	}
	return sums.rows(1, sums.Rows)
}

func (c *scorer) sumPanels(s scratch, dst, strip matrix) {
	totals := takeSlice[float64](&s, dst.len())
	clear(totals)
	each := func(visit func(total *float64, sum *float32)) {
		for row := 1 - int(simd.Bit(c.cosine)); row < dst.Rows; row++ {
			sums := core.SliceAt[float32](dst.at(row, 0), dst.Cols)
			for col := range sums {
				visit(&totals[row*dst.Cols+col], &sums[col])
			}
		}
	}
	for col := 0; col < strip.Cols; col += core.SearchPanel {
		c.sumPanel(s, dst, strip, col)
		each(func(total *float64, sum *float32) { *total += float64(*sum) })
	}
	each(func(total *float64, sum *float32) { *sum = float32(*total) })
}

// sumPanel takes the panel of a strip that starts at a column. It packs what the kernels cannot read where it lies.
func (c *scorer) sumPanel(s scratch, dst, strip matrix, col int) {
	panel := strip.tile(0, col, strip.Rows, core.SearchPanel)
	dtype, dotters := panel.DType, kernelsOf(panel.DType).Dotters
	if dotters == nil || panel.Cols < dotters.MinCols {
		dtype, dotters = core.Float32, simd.Supported[0].Of[core.Float32].Dotters
	}
	step := panel.Rows
	if dtype != panel.DType || !panel.hasDenseRows() {
		step = max(4*tileLen/panel.Cols&^(lineRows-1), 2*lineRows)
	}
	for row := 0; row < panel.Rows; row += step {
		s := s
		c.sumRows(dotters, dst.tile(0, row, dst.Rows, step), withDenseRows(&s, panel.rows(row, row+step), dtype), col)
	}
}

// sumRows reads x as streams that lie far apart, since one core cannot fetch a single stream as fast.
func (c *scorer) sumRows(dotters *simd.Dotters, dst, x matrix, col int) {
	first := int(simd.Bit(c.cosine)) // the query that goes with the squares
	passes, steps := first+ceilDiv(c.queries.Rows-first, simd.DotQueries), x.Rows/simd.DotStreams
	p := simd.Dots{
		Cols: x.Cols, Stride: x.pitch(), Gap: steps * x.pitch(), DstGap: 4 * steps,
		QueryStride: c.queries.pitch(), DstStride: dst.pitch(), AheadStep: ceilDiv(2*core.SearchChains*x.DType.Size(), passes),
	}
	tileSteps := max(dotTileBytes/simd.DotStreams/x.rowBytes(), 1)
	ahead := tileSteps * p.Stride
	if passes == 1 {
		if tileSteps, ahead = steps, dotAhead; !x.isCompact() {
			ahead = ceilDiv(dotAhead, x.rowBytes()) * p.Stride
		}
	}
	everyPass := func(row int) {
		p.Src, p.Ahead = x.at(row, 0), ahead
		for query, left := 0, passes; left > 0; left-- {
			count, kernel := 1, dotters.WithSquares
			if query >= first {
				count = ceilDiv(c.queries.Rows-query, left)
				kernel = dotters.Of[count]
			}
			p.Dst, p.Queries = dst.at(1+query, row), c.queries.at(query, col)
			kernel(p)
			query, p.Ahead = query+count, p.Ahead+x.rowBytes()/passes
		}
	}
	for row := 0; row < steps; row += tileSteps {
		p.Steps = min(tileSteps, steps-row)
		everyPass(row)
	}
	if done := steps * simd.DotStreams; done < x.Rows { // every stream takes the same row
		p.Steps, p.Gap, p.DstGap = x.Rows-done, 0, 0
		everyPass(done)
	}
}

func (c *scorer) divideByLengths(s scratch, dst, strip matrix) {
	const highest = 1 << core.SafeSquaresExponent
	scales := core.SliceAt[float32](dst.Addr, dst.Cols)
	for row, squares := range scales {
		if squares >= 1.0/highest && squares <= highest {
			scales[row] = 1 / float32(math.Sqrt(float64(squares)))
		} else {
			scales[row] = 1
			c.wideCosines(s, dst.tile(1, row, dst.Rows, 1), strip.rows(row, row+1))
		}
	}
	for query := range c.queries.Rows {
		scores := core.SliceAt[float32](dst.at(1+query, 0), len(scales))
		for row, scale := range scales {
			scores[row] *= scale
		}
	}
}

// wideCosines is for a row whose squares float32 cannot hold. A row of zeros keeps its scores.
func (c *scorer) wideCosines(s scratch, dst, row matrix) {
	if size := row.rowBytes(); row.hasDenseRows() && bytes.Count(core.SliceAt[byte](row.Addr, size), []byte{0}) == size {
		return // much sooner, for a corpus that has room to grow
	}
	squares := wideDot(s, row, row)
	for query := 0; squares != 0 && query < c.queries.Rows; query++ {
		*simd.At[float32](dst.at(query, 0)) = float32(wideDot(s, row, c.queries.rows(query, query+1)) / math.Sqrt(squares))
	}
}

func wideDot(s scratch, a, b matrix) (sum float64) {
	for first := 0; first < a.Cols; first += tileLen {
		s := s
		x, y := packed(&s, a.tile(0, first, 1, tileLen), core.Float32), packed(&s, b.tile(0, first, 1, tileLen), core.Float32)
		factors := core.SliceAt[float32](y.Addr, y.Cols)
		for col, value := range core.SliceAt[float32](x.Addr, len(factors)) {
			sum += float64(value) * float64(factors[col])
		}
	}
	return sum
}
