package simd

import (
	"math"

	"gotensor/internal/core"
)

const (
	// DotStreams is the number of rows that a step of a Dots takes.
	DotStreams = 4
	// DotQueries is the most queries whose sums fit in the registers with them.
	DotQueries = 3
)

// Dots writes the float32 products of rows with float32 queries, each added up as one panel of a core.SearchPlan.
// A step takes rows that lie Gap apart, and writes their products DstGap apart; the next moves on by one row.
type Dots struct {
	Dst, Src, Queries addr
	Steps, Cols       int
	Stride, Gap       int
	DstGap            int
	// The distances between two queries, and between their products.
	QueryStride, DstStride int
	// A kernel may prefetch from Ahead bytes after the start of each row, and on by AheadStep for every 16 columns.
	Ahead, AheadStep int
}

// Dotters are the kernels for rows of one type.
type Dotters struct {
	MinCols int
	// Of is indexed by the number of queries, from 1.
	Of [DotQueries + 1]func(Dots)
	// WithSquares takes one query, and writes each row's sum of squares DstStride before its product.
	WithSquares func(Dots)
}

func plainDotters() *Dotters {
	d := &Dotters{WithSquares: func(p Dots) { p.run(-1, 1) }}
	for queries := 1; queries <= DotQueries; queries++ {
		d.Of[queries] = func(p Dots) { p.run(0, queries) }
	}
	return d
}

// run takes the queries [from, to), where -1 is the row itself.
func (p *Dots) run(from, to int) {
	for i := range p.Steps * DotStreams {
		step, stream := i/DotStreams, i%DotStreams
		row := p.Src.Add(step*p.Stride + stream*p.Gap)
		for query := from; query < to; query++ {
			other := row
			if query >= 0 {
				other = p.Queries.Add(query * p.QueryStride)
			}
			product := dot(core.SliceAt[float32](row, p.Cols), core.SliceAt[float32](other, p.Cols))
			*At[float32](p.Dst.Add(4*step + stream*p.DstGap + query*p.DstStride)) = product
		}
	}
}

// dot has the bits of the vector kernels wherever Go fuses a multiply and an add, as it does on arm64.
func dot(x, y []float32) float32 {
	var a, b, c, d, e, f, g, h float32
	for ; len(x) >= core.SearchChains && len(y) >= core.SearchChains; x, y = x[core.SearchChains:], y[core.SearchChains:] {
		a, b, c, d = a+x[0]*y[0], b+x[1]*y[1], c+x[2]*y[2], d+x[3]*y[3]
		e, f, g, h = e+x[4]*y[4], f+x[5]*y[5], g+x[6]*y[6], h+x[7]*y[7]
	}
	sums := [core.SearchChains]float32{a, b, c, d, e, f, g, h}
	for i := range x {
		sums[i] += x[i] * y[i]
	}
	return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
}

// leastSquares is below the square of any float32 but 0. Sums of squares are raised to it, so that zeros stay zeros.
const leastSquares = 0x1p-400

func normalizeRows(dst, src addr, rows, cols int) {
	for ; rows > 0; rows, dst, src = rows-1, dst.Add(4*cols), src.Add(4*cols) {
		var even, odd float64
		x := core.SliceAt[float32](src, cols)
		for ; len(x) >= 4; x = x[4:] {
			a, b, c, d := float64(x[0]), float64(x[1]), float64(x[2]), float64(x[3])
			even, odd = even+(a*a+c*c), odd+(b*b+d*d)
		}
		for _, rest := range x {
			even += float64(rest) * float64(rest)
		}
		scale := 1 / math.Sqrt(max(even+odd, leastSquares))
		out, in := denseAt[float32](dst), denseAt[float32](src)
		for col := range unrolled(cols) {
			*out.at(col) = float32(float64(*in.at(col)) * scale)
		}
	}
}
