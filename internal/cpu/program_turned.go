package cpu

import "gotensor/internal/cpu/simd"

const (
	// A turned tile has up to turnedRows rows, of up to turnedBytes. Fewer than minTurnedRows would make short runs.
	minTurnedRows, turnedRows, turnedBytes = 256, 1024, 8 * cacheLine
	// It prefetches turnedAhead columns ahead, and is transposed in bands of about bandBytes.
	turnedAhead, bandBytes = 2, 16 << 10
)

// turnedJob computes tiles along their columns, where the inputs lie, and transposes the result.
type turnedJob struct{ tiling }

// gainsByTurning reports whether the inputs are large, can all be read along their columns, and cost much more to
// transpose than the result, as in a comparison. Turning takes one more pass through the cache.
func (t *tiling) gainsByTurning() bool {
	if !t.streams || t.dst.Rows < minTurnedRows {
		return false
	}
	width := 0
	for i := range t.plan.Inputs {
		m, strided := t.table(i)
		if !strided || uint(m.RowStride) > 1 {
			return false
		}
		if m.isByColumn() {
			width += m.DType.Size()
		}
	}
	return width > 2*t.code.resultSize || width >= t.code.resultSize && t.code.resultSize <= 2
}

func newTurnedJob(t *tiling) turnedJob {
	t.cut(t.dst, turnedRows, turnedBytes/t.code.resultSize)
	t.grid.byColumn = true
	return turnedJob{*t}
}

func (j turnedJob) Run(s scratch, from, to int) {
	tables, tiles := takeSlice[matrix](&s, len(j.plan.Inputs)), takeSlice[matrix](&s, len(j.plan.Inputs))
	var repeating inputSet
	for i := range tables {
		tables[i], _ = j.table(i)
		repeating.addIf(tables[i].RowStride == 0, i)
	}
	e := evaluator{prefetches: true}
	e.init(&s, j.code, j.plan.Numbers, repeating, 0, j.grid.rows)
	// It has room for the columns that turnBand may read, and a line after each keeps them out of one cache set.
	computed := temporary(&s, j.dst.DType, max(j.grid.cols+j.shift, vectorLanes), j.grid.rows+cacheLine/j.code.resultSize)
	computed = computed.transposed()
	for item := from; item < to; item++ {
		at := j.spotOf(item)
		for i := range tiles {
			tiles[i] = j.inputTile(i, &tables[i], at)
		}
		dst := j.resultTile(at)
		for col := range dst.Cols {
			later := col + turnedAhead // beyond the last column, the next tile down follows
			for i := range tiles {
				start := tiles[i].at(0, col)
				e.bind(i, start, int(tiles[i].at(later/dst.Cols*dst.Rows, later%dst.Cols)-start))
			}
			e.run(computed.at(0, col), dst.Rows, false)
		}
		band := max(bandBytes/dst.rowBytes()&^(lineRows-1), lineRows)
		for row := 0; row < dst.Rows; row += band {
			s, part := s, dst.rows(row, row+band)
			j.grid.streamTile(part, turnBand(&s, computed.tile(row, 0, part.Rows, part.Cols)), at.col)
		}
	}
	simd.Fence()
}

// turnBand makes a column-major table compact. If it is too narrow for any kernel, the narrowest takes more columns
// than there are, and each row overwrites the excess of the one before.
func turnBand(s *scratch, m matrix) matrix {
	kernels := simd.Active.Transposers[m.DType.Size()]
	narrowest := kernels[len(kernels)-1]
	if m.Cols <= 2 || m.Cols >= narrowest.MinRows || m.Rows < narrowest.MinCols {
		return packed(s, m, m.DType)
	}
	turned := temporary(s, m.DType, m.Rows, m.Cols)
	narrowest.Run(turned.Addr, m.Addr, narrowest.MinRows, m.Rows, turned.pitch(), m.ColStride*m.DType.Size())
	return turned
}
