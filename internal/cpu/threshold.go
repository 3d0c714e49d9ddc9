package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// rowBlock rows go to a thread together when they are read a column at a time.
	rowBlock = 512
	// compareCost is what one comparison costs, as bytes copied: a float32 in and a bool out.
	compareCost = 5
)

func (queue) Threshold(p core.ThresholdPlan) error {
	j := thresholdJob{dst: compact(p.Dst, core.Bool, p.X.Rows, p.X.Cols), x: matrix(p.X), limit: p.Limit}
	if p.ByRow && p.X.Cols != 1 {
		j.dst = compact(p.Dst, core.Bool, p.X.Rows, 1)
		if j.x.RowStride == 1 && j.x.Rows >= longRow && j.x.Cols > 0 {
			return workers.Split(columnThresholdJob(j), ceilDiv(j.x.Rows, rowBlock), rowBlock*j.x.rowBytes())
		}
		return workers.Split(rowThresholdJob(j), j.x.Rows, j.x.rowBytes()+4)
	}
	if p.Limit.PerColumn == 0 && j.x.isCompact() && j.x.DType == arithmeticType(j.x.DType) {
		return workers.Split(runThresholdJob{p.Dst, j.x.Addr, j.x.DType, j.x.len(), p.Limit.Value},
			ceilDiv(j.x.len(), cacheLine), compareCost*cacheLine)
	}
	if p.Limit.PerColumn == 0 {
		j.dst, j.x = flattened(j.dst, j.x)
	}
	j.grid = gridOver(j.x, tileLen)
	return workers.Split(j, j.grid.count(), j.grid.rows*j.grid.cols*compareCost)
}

// runThresholdJob needs no tiles. Its items are cache lines of the result.
type runThresholdJob struct {
	dst, x core.Addr
	dtype  core.DType
	n      int
	limit  float64
}

func (j runThresholdJob) Run(s scratch, from, to int) {
	from, to = from*cacheLine, min(to*cacheLine, j.n)
	limits := repeatedLimit(&s, j.limit, j.dtype, vectorLanes).limits
	kernelsOf(j.dtype).Greater(j.dst.Add(from), j.x.Add(from*j.dtype.Size()), limits.Addr, to-from, 0)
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
		out := workspaceFor(&s, dst, core.Bool)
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
	g := gridOver(x, 2*tileLen)
	c := newRowComparer(&s, j.limit, x.DType, g.cols)
	for index := range g.count() {
		row, col := g.corner(index)
		c.anyInRow(s, j.dst.at(from+row, 0), g.tile(&x, index), col)
	}
}

// columnThresholdJob is rowThresholdJob a column at a time, which spares a transpose.
type columnThresholdJob thresholdJob

func (j columnThresholdJob) Run(s scratch, from, to int) {
	for row, stop := from*rowBlock, min(to*rowBlock, j.x.Rows); row < stop; row += tileLen {
		j.anyByColumn(s, j.dst.at(row, 0), j.x.rows(row, min(row+tileLen, stop)))
	}
}

func (j *columnThresholdJob) anyByColumn(s scratch, dst core.Addr, x matrix) {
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

// newComparer is for compare, on tiles of up to rows by cols.
func newComparer(s *scratch, limit core.Limit, input core.DType, rows, cols int) comparer {
	if limit.PerColumn != 0 {
		return comparer{limit.PerColumn, temporary(s, arithmeticType(input), rows, cols), -1}
	}
	return repeatedLimit(s, limit.Value, input, vectorLanes)
}

// newRowComparer is for anyInRow, which reads a limit for each column even if they are all the same.
func newRowComparer(s *scratch, limit core.Limit, input core.DType, cols int) comparer {
	if limit.PerColumn != 0 {
		return newComparer(s, limit, input, 1, cols)
	}
	return repeatedLimit(s, limit.Value, input, max(cols, vectorLanes))
}

func repeatedLimit(s *scratch, value float64, input core.DType, cols int) comparer {
	limits := temporary(s, arithmeticType(input), 1, cols)
	fill(limits, floatBits(limits.DType, value))
	return comparer{limits: limits}
}

func (c *comparer) layOut(s scratch, x *matrix, col int) {
	if c.perColumn != 0 && c.firstCol != col {
		repeated := matrix{c.perColumn.Add(col * x.DType.Size()), x.DType, c.limits.Rows, x.Cols, 0, 1}
		copyTile(s, compact(c.limits.Addr, c.limits.DType, c.limits.Rows, x.Cols), repeated)
		c.firstCol = col
	}
}

// compare writes compact bools for a tile that starts at the given column.
func (c *comparer) compare(s scratch, dst core.Addr, x matrix, col int) {
	c.layOut(s, &x, col)
	in := packed(&s, x, c.limits.DType)
	kernelsOf(in.DType).Greater(dst, in.Addr, c.limits.Addr, in.len(), int(simd.Bit(c.perColumn != 0)))
}

// anyInRow writes whether each row of a tile has a greater entry, or had one in the columns before it.
func (c *comparer) anyInRow(s scratch, dst core.Addr, x matrix, col int) {
	if x.Cols == 1 && col == 0 && c.perColumn == 0 {
		c.compare(s, dst, x, 0)
		return
	}
	c.layOut(s, &x, col)
	in, found := withDenseRows(&s, x, c.limits.DType), dst
	if col > 0 {
		found = s.Take(x.Rows)
	}
	kernelsOf(in.DType).AnyGreater(found, in.Addr, c.limits.Addr, in.Rows, in.Cols, in.pitch())
	if col > 0 {
		for row, b := range core.SliceAt[uint8](found, x.Rows) {
			*simd.At[uint8](dst.Add(row)) |= b
		}
	}
}
