package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// A table of fewer than minTurnedRows would make short runs.
	minTurnedRows = 256
	// Within the cache, a turned tile has rows of up to cachedTurnedBytes, and enough of them to fill a band.
	cachedTurnedBytes = 12 * cacheLine
	// Beyond it, they have up to turnedBytes. The more rows, the longer its runs through memory: it has as many as keep
	// the tiles of all the threads to a tenth of the inputs' size, from fewestTurnedRows up to columns of turnedRun bytes.
	turnedBytes, fewestTurnedRows, turnedRun = 4 * cacheLine, 1024, 16 << 10
)

// turnedJob computes tiles along their columns, where the inputs lie, and transposes the result.
type turnedJob struct {
	tiling
	tracks int // the columns that advance together
}

// turned gives the job if the inputs can all be read along their columns, and cost more to transpose than the result,
// as in a comparison.
func (t *tiling) turned() (j turnedJob, gains bool) {
	if t.dst.Rows < minTurnedRows {
		return j, false
	}
	inputs, width, size, repeats := 0, 0, t.code.resultSize, false
	for i := range t.plan.Inputs {
		m, strided := t.table(i)
		if !strided || uint(m.RowStride) > 1 {
			return j, false
		}
		if m.isByColumn() {
			inputs, width = inputs+1, width+m.DType.Size()
		}
		repeats = repeats || m.RowStride == 0 && m.ColStride != 0
	}
	var rows, cols int
	switch {
	case !t.streams && width > size && !repeats:
		cols = ceilDiv(t.dst.Cols, ceilDiv(t.dst.rowBytes(), cachedTurnedBytes))
		rows, j.tracks = max(bandBytes/(cols*size), minTurnedRows), cols
	case !t.streams || t.dst.Cols <= simd.MostInterleaved: // interleaving reads memory faster than the steps would
		return j, false
	case width > size || width == size && size <= 2: // narrow elements are quicker to transpose from the cache
		cols = min(turnedBytes/size, t.dst.Cols)
		rows = core.Count(t.plan.Shape) * width / 10 / workers.Threads() / (cols * size)
		rows, j.tracks = min(max(rows, fewestTurnedRows), turnedRun/size), 1
		if inputs == 1 && !repeats { // a slot holds one column's repeated element at a time
			j.tracks = t.code.tracksFor(inputs)
		}
	default:
		return j, false
	}
	evenRows := ceilDiv(t.dst.Rows, ceilDiv(t.dst.Rows, rows))
	t.cut(t.dst, ceilDiv(evenRows, simd.StepBlock)*simd.StepBlock, cols)
	t.grid.byColumn = t.streams
	j.tiling = *t
	return j, true
}

// workspace is where a tile is computed. A block before each column is for a tile of fewer rows than that, and an
// odd number of cache lines keeps the columns out of one set of the cache.
func (j *turnedJob) workspace() matrix {
	size := j.code.resultSize
	lines := ceilDiv((simd.StepBlock+j.grid.rows)*size, cacheLine) | 1
	m := compact(0, j.dst.DType, j.grid.cols+j.shift, lines*cacheLine/size)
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
	var e evaluator
	cached := ^inputSet(0)
	if j.streams {
		e.prefetches, e.tracks, cached = simd.PrefetchesStreams, j.tracks, 0
	}
	e.init(&s, j.code, j.plan.Numbers, repeating, cached, j.grid.rows)
	computed := j.workspace()
	computed.Addr = s.Take(computed.Rows * computed.rowBytes()).Add(simd.StepBlock * j.code.resultSize)
	for item := from; item < to; item++ {
		at := j.spotOf(item)
		for i := range tiles {
			tiles[i] = j.inputTile(i, &tables[i], at)
		}
		dst := j.resultTile(at)
		tile := computed.tile(0, 0, dst.Rows, dst.Cols)
		if j.compute(&e, &tile, tiles); j.streams {
			j.grid.streamInBands(s, dst, tile, at.col)
		} else {
			move(dst, tile)
		}
	}
	if j.streams {
		simd.Fence()
	}
}

// compute ends each column with a block that overlaps the one before, which may belong to the tile above.
func (j *turnedJob) compute(e *evaluator, computed *matrix, tiles []matrix) {
	apart := ceilDiv(computed.Cols, j.tracks)
	whole, gap := computed.Rows&^(simd.StepBlock-1), apart*computed.ColStride*e.resultSize
	for col := range apart {
		tracks := ceilDiv(computed.Cols-col, apart)
		for i := range tiles {
			e.cursors[i].gap = apart * tiles[i].ColStride * tiles[i].DType.Size()
			e.bind(i, tiles[i].at(0, col), prefetchDistance)
		}
		if whole > 0 {
			e.runBlocks(computed.at(0, col), gap, 0, whole, tracks, false)
		}
		if whole < computed.Rows {
			e.runBlocks(computed.at(0, col), gap, computed.Rows-simd.StepBlock, simd.StepBlock, tracks, false)
		}
	}
}
