package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (queue) Threshold(p core.ThresholdPlan) error {
	j := thresholdJob{dst: compact(p.Dst, core.Bool, p.X.Rows, p.X.Cols), x: matrix(p.X), limit: p.Limit}
	if p.ByRow && p.X.Cols != 1 {
		j.dst = compact(p.Dst, core.Bool, p.X.Rows, 1)
		return workers.Split(rowThresholdJob(j), j.x.Rows, j.x.rowBytes()+4)
	}
	if p.Limit.PerColumn == 0 {
		j.dst, j.x = flattened(j.dst, j.x)
	}
	size := tileLen
	if j.x.isCompact() && j.x.DType.Size() > 2 && p.Limit.PerColumn == 0 {
		size *= 8 // nothing goes through scratch memory
	}
	j.grid = gridOver(j.x, size)
	return workers.Split(j, j.grid.count(), j.grid.rows*j.grid.cols*5)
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
	if x.RowStride == 1 && x.Rows >= 64 {
		for row := from; row < to; row += tileLen {
			j.anyByColumn(s, j.dst.at(row, 0), j.x.rows(row, min(row+tileLen, to)))
		}
		return
	}
	g := gridOver(x, 2*tileLen)
	c := newComparer(&s, j.limit, x.DType, g.rows, g.cols)
	for index := range g.count() {
		row, col := g.corner(index)
		c.anyInRow(s, j.dst.at(from+row, 0), g.tile(&x, index), col)
	}
}

// anyByColumn compares a column at a time, which spares a transpose.
func (j *rowThresholdJob) anyByColumn(s scratch, dst core.Addr, x matrix) {
	union, found := temporary(&s, core.Uint64, 1, ceilDiv(x.Rows, 8)), s.Take(x.Rows)
	fill(union, 0)
	c := newComparer(&s, core.Limit{Value: j.limit.Value}, x.DType, 0, 0)
	for col := range x.Cols {
		if j.limit.PerColumn != 0 {
			limit := j.limit.PerColumn.Add(col * x.DType.Size())
			copyTile(s, c.limits, matrix{Addr: limit, DType: x.DType, Rows: 1, Cols: c.limits.Cols})
		}
		c.compare(s, found, x.tile(0, col, x.Rows, 1), 0)
		simd.Active.Or(union.Addr, found, union.Cols)
	}
	simd.MoveBytes(dst, union.Addr, x.Rows)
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
