package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// From longRun elements, a row is worth a run of its own even if it ends within a block.
	longRun = 1024
	// packedBytes bounds the scratch memory for one tile of all the inputs and the result.
	packedBytes = 512 << 10
)

// tiledJob runs a program over any layout. It sees the plan as a table for each position along the other axes:
// the columns are the axes from colAxis on, and the rows are rowAxis. An input whose tile is neither dense nor
// one element is packed first.
type tiledJob struct {
	code             *code
	plan             core.MapPlan
	rowAxis, colAxis int
	dst              matrix // the first table
	grid             grid
	streams          bool
	byRow            bool // each row of a tile is a run, and not the whole tile
}

func mapInTiles(c *code, p *core.MapPlan) error {
	j := tiledJob{code: c, plan: *p, streams: streams(c, p)}
	j.chooseAxes()
	j.dst = compact(p.Dst, p.Program.Result(), 1, core.Count(p.Shape[j.colAxis:]))
	if j.rowAxis >= 0 {
		j.dst.Rows, j.dst.RowStride = p.Shape[j.rowAxis], core.Count(p.Shape[j.rowAxis+1:])
	}
	j.chooseTiles()
	return workers.Split(j, core.Count(p.Shape)/j.dst.len()*j.grid.count(), j.grid.rows*j.grid.cols*c.cost)
}

// chooseAxes takes for the rows the axis along which a transposed input is densest, or else the last but one.
// If that makes a small table, the last few axes together are the columns.
func (j *tiledJob) chooseAxes() {
	shape := j.plan.Shape
	last := len(shape) - 1
	j.rowAxis, j.colAxis = last-1, last
	for i := range j.plan.Inputs {
		strides := &j.plan.Inputs[i].Strides
		densest := abs(strides[last])
		for axis, stride := range strides[:last] {
			if stride != 0 && abs(stride) < densest {
				j.rowAxis, densest = axis, abs(stride)
			}
		}
	}
	if last > 1 && shape[j.rowAxis]*shape[last] < smallTable {
		for j.colAxis > 1 && core.Count(shape[j.colAxis-1:]) < smallTable {
			j.colAxis--
		}
		j.rowAxis = j.colAxis - 1
	}
}

func (j *tiledJob) chooseTiles() {
	leader, width := j.dst, j.code.resultSize
	for i := range j.plan.Inputs {
		if m, _ := j.table(i); m.isByColumn() {
			leader = m
		}
		width += j.plan.Program.Inputs[i].Size()
	}
	g := gridOver(leader, tileLen)
	if g.across > 1 {
		g.cols &^= simd.StepBlock - 1
	}
	j.grid = gridOf(leader, min(g.rows, packedBytes/width/g.cols), g.cols)
	j.byRow = g.rows == 1 || g.cols >= longRun || g.cols > simd.StepBlock && g.cols%simd.StepBlock == 0
}

// table views an input's first table. If no one stride walks its columns, only its rows are right.
func (j *tiledJob) table(input int) (m matrix, strided bool) {
	in := &j.plan.Inputs[input]
	layout := core.Layout{Shape: j.plan.Shape, Strides: in.Strides[:]}
	m = matrix{Addr: in.Addr, DType: j.plan.Program.Inputs[input], Rows: j.dst.Rows, Cols: j.dst.Cols}
	if j.rowAxis >= 0 {
		m.RowStride = in.Strides[j.rowAxis]
	}
	m.ColStride, strided = layout.FlatStride(j.colAxis, len(layout.Shape))
	return m, strided
}

// A source gives the tiles of one input.
type source struct {
	matrix
	offsets core.Addr // of each column in bytes, if they have no stride
	buffer  core.Addr // 0 if tiles are read where they lie
	held    matrix    // the tile that is in the buffer
}

func (j *tiledJob) newSource(s *scratch, input int) (src source, repeats bool) {
	var strided bool
	src.matrix, strided = j.table(input)
	switch {
	case !strided:
		src.offsets = addrOf(offsetsOf(s, src.Cols, j.plan.Shape, j.plan.Inputs[input].Strides[:], src.DType))
	case src.ColStride == 0 && (j.byRow || src.RowStride == 0):
		return src, true
	case src.ColStride == 1 && (j.byRow || src.RowStride == j.grid.cols && j.grid.across == 1):
		return src, false
	}
	src.buffer = s.Take(j.grid.rows * j.grid.cols * src.DType.Size())
	return src, false
}

// load packs a tile if it must. One that is broadcast is often in the buffer already.
func (src *source) load(s scratch, tile matrix) matrix {
	if src.buffer == 0 {
		return tile
	}
	dense := compact(src.buffer, tile.DType, tile.Rows, tile.Cols)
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
	sources := core.SliceAt[source](s.Take(len(j.plan.Inputs)*simd.SizeOf[source]()), len(j.plan.Inputs))
	tiles := core.SliceAt[matrix](s.Take(len(j.plan.Inputs)*simd.SizeOf[matrix]()), len(j.plan.Inputs))
	var repeating uint
	for i := range sources {
		var repeats bool
		sources[i], repeats = j.newSource(&s, i)
		repeating |= uint(simd.Bit(repeats)) << i
	}
	var e evaluator
	e.init(&s, j.code, j.plan.Numbers, repeating, j.grid.rows*j.grid.cols)
	for index := from; index < to; index++ {
		position, tile := j.positionOf(index/j.grid.count()), index%j.grid.count()
		for i := range sources {
			src := &sources[i]
			m := j.grid.tile(&src.matrix, tile)
			m.Addr = m.Addr.Add(offsetOf(position, j.plan.Shape, j.plan.Inputs[i].Strides[:]) * m.DType.Size())
			tiles[i] = src.load(s, m)
		}
		dst := j.grid.tile(&j.dst, tile)
		dst.Addr = dst.Addr.Add(position * dst.DType.Size())
		j.write(s, &e, dst, tiles)
	}
	if j.streams {
		simd.Fence()
	}
}

// positionOf counts the elements of the result that come before a table's first.
func (j *tiledJob) positionOf(table int) int {
	between := j.dst.RowStride / j.dst.Cols // the tables that start within one step along the rows
	return table/between*j.dst.Rows*j.dst.RowStride + table%between*j.dst.Cols
}

func (j *tiledJob) write(s scratch, e *evaluator, dst matrix, tiles []matrix) {
	out, runs, n := dst, dst.Rows, dst.Cols
	if !j.byRow {
		out, runs, n = workspaceFor(&s, dst, dst.DType), 1, dst.len()
	}
	for row := range runs {
		for i := range tiles {
			e.bind(i, tiles[i].at(row, 0))
		}
		e.run(out.at(row, 0), n, j.streams && out.Addr == dst.Addr)
	}
	store(s, dst, out)
}
