package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// A table of fewer than minTurnedRows would make short runs.
	minTurnedRows = 256
	// A turned tile has rows of up to turnedBytes. The more rows, the longer its runs through memory: it has as many,
	// within these bounds, as keep the tiles of all the threads to a tenth of the inputs' size.
	turnedBytes, fewestTurnedRows, mostTurnedRows = 8 * cacheLine, 1024, 4096
	// It is transposed in bands of about bandBytes, and a multiple of bandRows.
	bandBytes, bandRows = 16 << 10, 64
)

// turnedJob computes tiles along their columns, where the inputs lie, and transposes the result.
type turnedJob struct{ tiling }

// turned gives the job if the inputs are large, can all be read along their columns, and cost more to transpose than
// the result, as in a comparison.
func (t *tiling) turned() (j turnedJob, gains bool) {
	if !t.streams || t.dst.Rows < minTurnedRows {
		return j, false
	}
	width, size := 0, t.code.resultSize
	for i := range t.plan.Inputs {
		m, strided := t.table(i)
		if !strided || uint(m.RowStride) > 1 {
			return j, false
		}
		if m.isByColumn() {
			width += m.DType.Size()
		}
	}
	if width < size || width == size && size > 2 { // narrow elements are quicker to transpose from the cache
		return j, false
	}
	cols := min(turnedBytes/size, t.dst.Cols)
	rows := core.Count(t.plan.Shape) * width / 10 / workers.Threads() / (cols * size)
	t.cut(t.dst, min(max(rows&^(simd.StepBlock-1), fewestTurnedRows), mostTurnedRows), cols)
	t.grid.byColumn = true
	return turnedJob{*t}, true
}

// workspace is where a tile is computed. It has the columns that turnBand may read, and a cache line after each keeps
// them out of one set of the cache.
func (j *turnedJob) workspace() matrix {
	m := compact(0, j.dst.DType, max(j.grid.cols+j.shift, vectorLanes), j.grid.rows+cacheLine/j.code.resultSize)
	return m.transposed()
}

func (j *turnedJob) start() error {
	m := j.workspace()
	return splitTiles(*j, &j.tiling, max(m.Rows*m.rowBytes()-packedBytes, 0))
}

func (j turnedJob) Run(s scratch, from, to int) {
	tables, tiles := takeSlice[matrix](&s, len(j.plan.Inputs)), takeSlice[matrix](&s, len(j.plan.Inputs))
	var repeating inputSet
	for i := range tables {
		tables[i], _ = j.table(i)
		repeating.addIf(tables[i].RowStride == 0, i)
	}
	// AMD's processors keep up with several long runs by themselves, but not with one.
	e := evaluator{prefetches: simd.PrefetchesStreams || len(tables) == 1}
	e.init(&s, j.code, j.plan.Numbers, repeating, 0, j.grid.rows)
	computed := j.workspace()
	computed.Addr = s.Take(computed.Rows * computed.rowBytes())
	for item := from; item < to; item++ {
		at := j.spotOf(item)
		for i := range tiles {
			tiles[i] = j.inputTile(i, &tables[i], at)
		}
		dst := j.resultTile(at)
		for col := range dst.Cols {
			for i := range tiles {
				start, next := tiles[i].at(0, col), tiles[i].at(0, col+1)
				if col+1 == dst.Cols {
					next = tiles[i].at(dst.Rows, 0)
				}
				e.bind(i, start, int(next-start))
			}
			e.run(computed.at(0, col), dst.Rows, false)
		}
		band := max(bandBytes/dst.rowBytes()&^(bandRows-1), bandRows)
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
