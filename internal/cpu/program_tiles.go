package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

const (
	// From longRun elements, a row is worth a run of its own even if it ends within a block.
	longRun = 1024
	// packedBytes bounds the scratch memory for one tile of all the inputs and the result, before it is widened.
	packedBytes = 640 << 10
	// A large input that is transposed is read in runs of about columnBytes.
	columnBytes = 8 * cacheLine
	// Rows of a multiple of crowdedPitch bytes would share a few sets of the cache.
	crowdedPitch = 8 * cacheLine
)

// tiledJob computes tiles along their rows. An input whose tile is neither dense nor one element is packed first.
type tiledJob struct {
	tiling
	byRow bool // each row of a tile is a run, and not the whole tile
}

func newTiledJob(t *tiling) tiledJob {
	leader, size, width, isFlat := t.dst, tileLen, t.code.resultSize, true
	for i := range t.plan.Inputs {
		m, _ := t.table(i)
		if width += m.DType.Size(); m.isByColumn() {
			leader = m
		}
		isFlat = isFlat && (m.isCompact() || m.RowStride == 0 || m.ColStride == 0)
	}
	if t.large || leader.isByColumn() {
		size = copyTileLen
	}
	g := gridOver(leader, size)
	if t.large && g.byColumn && g.cols > prefetchedColumns {
		g.rows = max(g.rows, columnBytes/leader.DType.Size())
	}
	if g.across > 1 {
		g.cols &^= simd.StepBlock - 1
	}
	if most := packedBytes / width / g.cols; min(g.rows, leader.Rows) > most {
		if g.rows = most; most > lineRows {
			g.rows &^= lineRows - 1
		}
	}
	t.cut(leader, max(g.rows, 1), g.cols)
	// Rows of whole blocks spare packing what is already dense, and can be padded.
	wholeBlocks := g.cols > simd.StepBlock && g.cols%simd.StepBlock == 0
	// A large flat table runs a tile at a time even if its rows are long, since a row is too short to cut into tracks.
	longRows := g.cols >= longRun && (!t.large || !isFlat || leader.isByColumn())
	return tiledJob{*t, t.grid.rows == 1 || t.grid.across > 1 || longRows || wholeBlocks && !isFlat}
}

// A source gives the tiles of one input.
type source struct {
	matrix
	tile    matrix    // the current one, as the kernels read it
	offsets core.Addr // of each column in bytes, if they have no stride
	buffer  core.Addr // 0 if tiles are read where they lie
	held    matrix    // the tile that is in the buffer
	padding int       // the elements after each row in the buffer
	ahead   int       // as in a cursor
}

func (j *tiledJob) newSource(s *scratch, input int) (src source, repeats bool) {
	var strided bool
	src.matrix, strided = j.table(input)
	size, cols := src.DType.Size(), j.grid.cols+j.shift
	switch {
	case !strided:
		src.offsets = addrOf(offsetsOf(s, src.Cols, j.plan.Shape, j.plan.Inputs[input].Strides[:], src.DType))
	case src.ColStride == 0 && (j.byRow || src.RowStride == 0):
		return src, true
	case src.ColStride == 1 && (j.byRow || src.RowStride == cols && j.grid.across == 1):
		if src.ahead = prefetchDistance; j.skipsAlongRows() {
			src.ahead = ceilDiv(prefetchDistance, cols*size) * src.pitch()
		}
		return src, false
	case j.byRow && src.isByColumn() && cols*size%crowdedPitch == 0:
		src.padding = cacheLine / size
	}
	src.buffer = s.Take(j.grid.rows * (cols + src.padding) * size)
	return src, false
}

// skipsAlongRows reports whether a row-major input is read in short pieces, which no processor prefetches by itself.
func (j *tiledJob) skipsAlongRows() bool { return j.grid.byColumn && j.grid.across > 1 }

// load packs a tile if it must. One that is broadcast is often in the buffer already.
func (src *source) load(s scratch, tile matrix) matrix {
	if src.buffer == 0 {
		return tile
	}
	dense := compact(src.buffer, tile.DType, tile.Rows, tile.Cols)
	dense.RowStride += src.padding
	switch spread := simd.Active.Spread[tile.DType.Size()]; {
	case tile == src.held:
	case src.offsets != 0:
		from := blocks{tile.Addr, tile.pitch(), core.SliceAt[int](src.offsets, tile.Cols)}
		blockMovers[tile.DType.Size()](compactBlocks(&s, dense.Addr, dense.Cols, dense.DType), from, tile.Rows)
	case tile.ColStride == 0 && spread != nil:
		spread(dense.Addr, tile.Addr, tile.Rows, dense.pitch(), tile.pitch())
	default:
		copyTile(s, dense, tile)
	}
	src.held = tile
	return dense
}

func (j tiledJob) Run(s scratch, from, to int) {
	sources := takeSlice[source](&s, len(j.plan.Inputs))
	var repeating, buffered inputSet
	var e evaluator
	fromMemory := 0 // inputs that are neither packed nor broadcast
	for i := range sources {
		var repeats bool
		sources[i], repeats = j.newSource(&s, i)
		repeating.addIf(repeats, i)
		buffered.addIf(sources[i].buffer != 0, i)
		if sources[i].ahead != 0 && sources[i].RowStride != 0 {
			fromMemory++
		}
		e.prefetches = e.prefetches || j.large && sources[i].ahead != 0 && (simd.PrefetchesStreams || j.skipsAlongRows())
	}
	if j.large && !j.byRow {
		e.tracks = j.code.tracksFor(fromMemory)
	}
	longest := j.grid.cols + j.shift
	if !j.byRow {
		longest *= j.grid.rows
	}
	e.init(&s, j.code, j.plan.Numbers, repeating, buffered, longest)
	for item := from; item < to; item++ {
		at := j.spotOf(item)
		for i := range sources {
			sources[i].tile = sources[i].load(s, j.inputTile(i, &sources[i].matrix, at))
		}
		j.write(s, &e, sources, at)
	}
	if j.streams {
		simd.Fence()
	}
}

func (j *tiledJob) write(s scratch, e *evaluator, sources []source, at spot) {
	dst := j.resultTile(at)
	out, runs, from, to := dst, dst.Rows, 0, dst.Cols
	if !j.byRow {
		out, runs, to = workspaceFor(&s, dst, dst.DType), 1, dst.len()
	}
	for row := range runs {
		if j.shift > 0 {
			from, to = j.grid.shifted(&dst, row, at.col)
		}
		for i := range sources {
			e.bind(i, sources[i].tile.at(row, from), sources[i].ahead)
		}
		e.run(out.at(row, from), to-from, j.streams && out.Addr == dst.Addr)
	}
	store(s, dst, out)
}
