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
		dst, x := j.dst.tile(0, panel*panelCols, j.dst.Rows, panelCols), j.x.columns(panel*panelCols, panelCols)
		if x.DType == core.Float64 {
			softmaxPanel[float64]{dst: dst, x: x}.run(s, &j.shares.bounds, first, last)
		} else {
			softmaxPanel[float32]{dst: dst, x: x}.run(s, &j.shares.bounds, first, last)
		}
	})
}

// A softmaxPanel takes a tile of short segments through every step at once, and reads a longer one three times.
type softmaxPanel[T simd.Float] struct {
	dst   matrix
	x     orderedRows
	tile  matrix
	peaks []T
	sums  []float64
}

func (p softmaxPanel[T]) run(s scratch, b *bounds, next, last int) {
	cols, tileRows := p.x.Cols, tileRowsOf(p.x.Cols)
	p.tile = temporary(&s, arithmeticType(p.x.DType), tileRows, cols)
	p.peaks, p.sums = takeSlice[T](&s, cols), takeSlice[float64](&s, cols)
	room := takeSlice[int](&s, tileRows)
	for next < last {
		start, lengths := b.start(next), room[:0]
		stop := start
		for ; next < last && len(lengths) < tileRows; next++ {
			end := b.stop(next, stop)
			if end-start > tileRows && stop > start {
				break
			}
			lengths, stop = append(lengths, end-stop), end
		}
		if stop-start > tileRows {
			p.long(s, start, stop)
		} else if stop > start {
			p.short(s, start, stop, lengths)
		}
	}
}

func (p *softmaxPanel[T]) short(s scratch, start, stop int, lengths []int) {
	values := p.load(s, start, stop)
	rest := values
	for _, length := range lengths {
		p.resetPeaks()
		p.raisePeaks(rest[:length*p.x.Cols])
		p.subtractPeaks(rest[:length*p.x.Cols])
		rest = rest[length*p.x.Cols:]
	}
	p.exponentiate(values)
	for _, length := range lengths {
		clear(p.sums)
		p.add(values[:length*p.x.Cols])
		p.divide(values[:length*p.x.Cols])
		values = values[length*p.x.Cols:]
	}
	p.store(s, start, stop)
}

func (p *softmaxPanel[T]) long(s scratch, start, stop int) {
	p.resetPeaks()
	clear(p.sums)
	for pass := range 3 {
		for from := start; from < stop; from += p.tile.Rows {
			to := min(from+p.tile.Rows, stop)
			values := p.load(s, from, to)
			if pass == 0 {
				p.raisePeaks(values)
				continue
			}
			p.subtractPeaks(values)
			if p.exponentiate(values); pass == 1 {
				p.add(values)
				continue
			}
			p.divide(values)
			p.store(s, from, to)
		}
	}
}

func (p *softmaxPanel[T]) load(s scratch, start, stop int) []T {
	rows := p.x.load(&s, start, stop)
	copyTile(s, p.tile.rows(0, rows.Rows), rows)
	return core.SliceAt[T](p.tile.Addr, rows.len())
}

func (p *softmaxPanel[T]) store(s scratch, start, stop int) {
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

func (p *softmaxPanel[T]) resetPeaks() {
	for col := range p.peaks {
		p.peaks[col] = T(math.Inf(-1))
	}
}

func (p *softmaxPanel[T]) raisePeaks(values []T) {
	for col, peak := range p.peaks {
		for i := col; i < len(values); i += len(p.peaks) {
			peak = max(peak, values[i])
		}
		p.peaks[col] = peak
	}
}

func (p *softmaxPanel[T]) subtractPeaks(values []T) {
	for col, peak := range p.peaks {
		for i := col; i < len(values); i += len(p.peaks) {
			values[i] -= peak
		}
	}
}

func (p *softmaxPanel[T]) exponentiate(values []T) {
	kernelsOf(p.tile.DType).Exp(addrOf(values), addrOf(values), len(values))
}

func (p *softmaxPanel[T]) add(values []T) {
	for col := range p.sums {
		sum := 0.0
		for i := col; i < len(values); i += len(p.sums) {
			sum += float64(values[i])
		}
		p.sums[col] += sum
	}
}

func (p *softmaxPanel[T]) divide(values []T) {
	for col, sum := range p.sums {
		for i, scale := col, T(1/sum); i < len(values); i += len(p.sums) {
			values[i] *= scale
		}
	}
}
