package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// expCost is what an exponential costs, as bytes copied.
const expCost = 16

func (queue) Sigmoid(dst core.Addr, x core.Matrix) error {
	var j sigmoidJob
	j.dst, j.x = flattened(compact(dst, x.DType, x.Rows, x.Cols), matrix(x))
	j.grid = gridOver(j.x, tileLen)
	return workers.Split(j, j.grid.count, j.grid.rows*j.grid.cols*expCost)
}

type sigmoidJob struct {
	dst, x matrix
	grid   grid
}

func (j sigmoidJob) Run(s scratch, from, to int) {
	for index := from; index < to; index++ {
		sigmoidTile(s, j.grid.tile(&j.dst, index), j.grid.tile(&j.x, index))
	}
}

func sigmoidTile(s scratch, dst, x matrix) {
	dtype := arithmeticType(x.DType)
	in, out := packed(&s, x, dtype), staging(&s, dst, dtype)
	kernelsOf(dtype).Sigmoid(out.Addr, in.Addr, in.len())
	store(s, dst, out)
}

func (queue) Threshold(p core.ThresholdPlan) error {
	j := thresholdJob{dst: compact(p.Dst, core.Bool, p.X.Rows, p.X.Cols), x: matrix(p.X), limit: p.Limit}
	if p.ByRow && p.X.Cols != 1 {
		j.dst = compact(p.Dst, core.Bool, p.X.Rows, 1)
		return workers.Split(rowThresholdJob(j), j.x.Rows, j.x.rowBytes()+4)
	}
	if p.Limit.PerColumn == 0 {
		j.dst, j.x = flattened(j.dst, j.x)
	}
	j.grid = gridOver(j.x, tileLen)
	return workers.Split(j, j.grid.count, j.grid.rows*j.grid.cols*5)
}

type thresholdJob struct {
	dst, x matrix
	limit  core.Limit
	grid   grid
}

func (j thresholdJob) Run(s scratch, from, to int) {
	c := newComparer(&s, j.limit, j.x.DType, j.grid.rows, j.grid.cols)
	for index := from; index < to; index++ {
		s := s
		_, col := j.grid.corner(index)
		dst := j.grid.tile(&j.dst, index)
		out := staging(&s, dst, core.Bool)
		c.compare(s, out.Addr, j.grid.tile(&j.x, index), col)
		store(s, dst, out)
	}
}

type rowThresholdJob thresholdJob

func (j rowThresholdJob) Run(s scratch, from, to int) {
	x := j.x.rows(from, to)
	if x.Cols == 0 {
		fill(j.dst.rows(from, to), 0)
		return
	}
	g := gridOver(x, tileLen)
	c := newComparer(&s, j.limit, x.DType, g.rows, g.cols)
	for index := range g.count {
		row, col := g.corner(index)
		c.anyInRow(s, j.dst.at(from+row, 0), g.tile(&x, index), col)
	}
}

// A comparer compares tiles with a limit, which it lays out as the kernel wants.
type comparer struct {
	perColumn core.Addr
	limits    matrix
	firstCol  int // of the limits that are laid out, or -1
}

func newComparer(s *scratch, limit core.Limit, input core.DType, rows, cols int) comparer {
	dtype := arithmeticType(input)
	if limit.PerColumn != 0 {
		return comparer{limit.PerColumn, temporary(s, dtype, rows, cols), -1}
	}
	limits := temporary(s, dtype, 1, 16)
	fill(limits, floatBits(dtype, limit.Value))
	return comparer{limits: limits}
}

// compare writes compact bools for a tile that starts at the given column.
func (c *comparer) compare(s scratch, dst core.Addr, x matrix, col int) {
	step := 0
	if c.perColumn != 0 {
		step = 1
		if c.firstCol != col {
			repeated := matrix{c.perColumn.Add(col * x.DType.Size()), x.DType, c.limits.Rows, x.Cols, 0, 1}
			copyTile(s, compact(c.limits.Addr, c.limits.DType, c.limits.Rows, x.Cols), repeated)
			c.firstCol = col
		}
	}
	in := packed(&s, x, c.limits.DType)
	kernelsOf(in.DType).Greater(dst, in.Addr, c.limits.Addr, in.len(), step)
}

// anyInRow writes whether each row of a tile has a greater entry, or had one in the columns before it.
func (c *comparer) anyInRow(s scratch, dst core.Addr, x matrix, col int) {
	if x.Cols == 1 && col == 0 {
		c.compare(s, dst, x, 0)
		return
	}
	bools, found := s.Take(x.len()), dst
	if col > 0 {
		found = s.Take(x.Rows)
	}
	c.compare(s, bools, x, col)
	simd.Active.AnyInRow(found, bools, x.Rows, x.Cols)
	if col > 0 {
		for row, b := range core.SliceAt[uint8](found, x.Rows) {
			*simd.At[uint8](dst.Add(row)) |= b
		}
	}
}

// floatBits encodes a float32 or a float64.
func floatBits(dtype core.DType, value float64) uint64 {
	if dtype == core.Float32 {
		return uint64(math.Float32bits(float32(value)))
	}
	return math.Float64bits(value)
}

func (queue) Softmax(dst core.Addr, x core.Matrix) error {
	j := softmaxJob{dst: compact(dst, x.DType, x.Rows, x.Cols), x: matrix(x)}
	extra := 0
	if x.DType.Size() == 2 {
		extra = 4 * x.Cols // a row as float32
	}
	return workers.SplitWith(j, x.Rows, (x.Cols+4)*2*expCost, extra)
}

type softmaxJob struct{ dst, x matrix }

func (j softmaxJob) Run(s scratch, from, to int) {
	dtype := arithmeticType(j.x.DType)
	kernels, step := kernelsOf(dtype), max(tileLen/j.x.Cols, 1)
	if abs(j.x.RowStride) < abs(j.x.ColStride) && j.x.Cols <= tileLen {
		step = max(step, 16)
	}
	for row := from; row < to; row += step {
		s := s
		x, dst := j.x.rows(row, min(row+step, to)), j.dst.rows(row, min(row+step, to))
		work := staging(&s, dst, dtype)
		other := work
		if x.Cols <= 128 { // in place, each row's masked store would stall the next row's load
			other = temporary(&s, dtype, x.Rows, x.Cols)
		}
		if x.DType != dtype || !x.isCompact() {
			copyInTiles(s, other, x)
			x = other
		}
		kernels.SubtractMax(work.Addr, x.Addr, x.Rows, x.Cols)
		kernels.Exp(other.Addr, work.Addr, x.len())
		kernels.DivideBySum(work.Addr, other.Addr, x.Rows, x.Cols)
		store(s, dst, work)
	}
}

// copyInTiles is copyTile for tables of any size.
func copyInTiles(s scratch, dst, src matrix) {
	j := copyJob{dst: dst, src: src, grid: gridOver(src, 4*tileLen)}
	j.Run(s, 0, j.grid.count)
}
