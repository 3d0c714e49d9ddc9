package cpu

import (
	"bytes"
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A tile of the corpus has about dotTileBytes. It stays in cache for all the queries, while the next is fetched.
const dotTileBytes = 96 << 10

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
	step := max(dotTileBytes/strip.rowBytes()/simd.DotStreams, 1) * simd.DotStreams
	if strip.isByColumn() {
		step = max(step, lineRows)
	}
	step = min(step, 16*tileLen/min(strip.Cols, core.SearchPanel)&^3) // so that a packed tile fits in scratch memory
	for row := 0; row < strip.Rows; row += step {
		tile, dst := strip.rows(row, row+step), sums.tile(0, row, sums.Rows, step)
		if tile.Cols <= core.SearchPanel {
			c.sumPanel(s, dst, tile, 0)
		} else {
			c.sumPanels(s, dst, tile)
		}
		if c.cosine {
			c.divideByLengths(s, dst, tile)
		}
	}
	return sums.rows(1, sums.Rows)
}

func (c *scorer) sumPanels(s scratch, dst, tile matrix) {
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
	for col := 0; col < tile.Cols; col += core.SearchPanel {
		c.sumPanel(s, dst, tile, col)
		each(func(total *float64, sum *float32) { *total += float64(*sum) })
	}
	each(func(total *float64, sum *float32) { *sum = float32(*total) })
}

// sumPanel takes the panel of a tile that starts at a column.
func (c *scorer) sumPanel(s scratch, dst, tile matrix, col int) {
	// The kernels prefetch the next tile as one run, each panel its share, unless most of that would be gaps.
	var ahead core.Addr
	if tile.hasDenseRows() && tile.RowStride >= tile.Cols && tile.RowStride <= tile.Cols*5/4 {
		ahead = tile.at(tile.Rows, col*tile.Rows)
	}
	x := tile.tile(0, col, tile.Rows, core.SearchPanel)
	dotters := kernelsOf(x.DType).Dotters
	switch {
	case dotters == nil || x.Cols < dotters.MinCols:
		x, dotters = withDenseRows(&s, x, core.Float32), simd.Supported[0].Of[core.Float32].Dotters
	case !x.hasDenseRows():
		x = packed(&s, x, x.DType)
	}
	first := int(simd.Bit(c.cosine)) // the query that goes with the squares
	passes, steps := first+ceilDiv(c.queries.Rows-first, simd.DotQueries), x.Rows/simd.DotStreams
	p := simd.Dots{Cols: x.Cols, Stride: x.pitch(), QueryStride: c.queries.pitch(), DstStride: dst.pitch(), Ahead: x.Addr}
	if ahead != 0 {
		p.Ahead, p.AheadStep = ahead, ceilDiv(simd.DotStreams*core.SearchChains*tile.DType.Size(), passes)
	}
	for query := 0; passes > 0; passes-- {
		count := ceilDiv(c.queries.Rows-query, passes)
		kernel := dotters.WithSquares
		if query < first {
			count = 1
		} else {
			kernel = dotters.Of[count]
		}
		p.Queries = c.queries.at(query, col)
		if steps > 0 {
			p.Dst, p.Src, p.Steps, p.Gap, p.DstGap = dst.at(1+query, 0), x.Addr, steps, steps*p.Stride, 4*steps
			kernel(p)
		}
		if done := steps * simd.DotStreams; done < x.Rows { // every stream takes the same row
			p.Dst, p.Src, p.Steps, p.Gap, p.DstGap = dst.at(1+query, done), x.at(done, 0), x.Rows-done, 0, 0
			kernel(p)
		}
		query, p.Ahead = query+count, p.Ahead.Add(steps*(x.Cols/core.SearchChains)*p.AheadStep)
	}
}

func (c *scorer) divideByLengths(s scratch, dst, tile matrix) {
	const highest = 1 << core.SafeSquaresExponent
	scales := core.SliceAt[float32](dst.Addr, dst.Cols)
	for row, squares := range scales {
		if squares >= 1.0/highest && squares <= highest {
			scales[row] = 1 / float32(math.Sqrt(float64(squares)))
		} else {
			scales[row] = 1
			c.wideCosines(s, dst.tile(1, row, dst.Rows, 1), tile.rows(row, row+1))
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
