package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// rowBlock rows go to a thread together when they are read a column at a time.
const rowBlock = 512

func (queue) Threshold(p core.ThresholdPlan) error {
	x := matrix(p.X)
	greater, n := kernelsOf(x.DType).Greater, x.len()
	if greater != nil && (!p.ByRow || x.Cols == 1) && p.Limit.PerColumn == 0 && n >= simd.StepBlock && isSmall(n, 5) {
		if x.isCompact() {
			greater(p.Dst, x.Addr, n, float32(p.Limit.Value))
			return nil
		}
		if x.RowStride == 1 && x.ColStride == x.Rows {
			return workers.Split(smallThresholdJob{p.Dst, x.Addr, x.Rows, x.Cols, float32(p.Limit.Value)}, 1, 0)
		}
	}
	j := rowThresholdJob{compact(p.Dst, core.Bool, x.Rows, 1), x, p.Limit}
	switch {
	case p.ByRow && x.Cols > 1 && x.RowStride == 1 && x.Rows >= longRow:
		return workers.Split(columnThresholdJob(j), ceilDiv(x.Rows, rowBlock), rowBlock*x.rowBytes())
	case p.ByRow && x.Cols != 1:
		return workers.Split(j, x.Rows, x.rowBytes()+4)
	case p.Limit.PerColumn != 0:
		return mapTables(aboveInput[x.DType](), p.Dst, 0, x, matrix{p.Limit.PerColumn, x.DType, x.Rows, x.Cols, 0, 1})
	}
	return mapTables(aboveNumber[x.DType](), p.Dst, floatBits(arithmeticType(x.DType), p.Limit.Value), x)
}

// smallThresholdJob compares column-major float32s, in less time than setting up a program would take.
type smallThresholdJob struct {
	dst, x     core.Addr
	rows, cols int
	limit      float32
}

func (j smallThresholdJob) Run(s scratch, _, _ int) {
	columns := temporary(&s, core.Bool, j.cols, j.rows)
	kernelsOf(core.Float32).Greater(columns.Addr, j.x, columns.len(), j.limit)
	move(compact(j.dst, core.Bool, j.rows, j.cols), columns.transposed())
}

// rowThresholdJob writes whether any entry of each row is above the limit.
type rowThresholdJob struct {
	dst, x matrix
	limit  core.Limit
}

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
type columnThresholdJob rowThresholdJob

func (j columnThresholdJob) Run(s scratch, from, to int) {
	limit := temporary(&s, arithmeticType(j.x.DType), 1, 1)
	var e evaluator
	size := j.x.Rows * j.x.rowBytes()
	cached := inputSet(1 << 1) // the second input, the flags found so far, is always in the cache
	cached.addIf(size < 2*streamSize, 0)
	e.init(&s, codeOf(aboveOrFound[j.x.DType]()), []uint64{floatBits(limit.DType, j.limit.Value)}, 0, cached, j.x.Rows)
	// Short columns in the cache are not worth a call each, so they are the tracks of one.
	inOneCall := j.limit.PerColumn == 0 && j.x.Rows <= tileLen && size < streamSize
	e.prefetches = isPrefetched(size) && e.forMemory != nil
	for row, stop := from*rowBlock, min(to*rowBlock, j.x.Rows); row < stop; row += tileLen {
		found := j.dst.rows(row, min(row+tileLen, stop))
		fill(found, 0)
		e.bind(1, found.Addr, 0)
		if inOneCall && found.Rows%simd.StepBlock == 0 {
			e.cursors[0].gap = j.x.ColStride * j.x.DType.Size()
			e.bind(0, j.x.at(row, 0), 0)
			e.runBlocks(found.Addr, 0, 0, found.Rows, j.x.Cols, false)
			continue
		}
		for col := range j.x.Cols {
			if j.limit.PerColumn != 0 {
				copyTile(s, limit, compact(j.limit.PerColumn.Add(col*j.x.DType.Size()), j.x.DType, 1, 1))
				e.repeat(e.inputs, bitsAt(limit.Addr, limit.DType.Size()))
			}
			e.bind(0, j.x.at(row, col), prefetchDistance)
			e.run(found.Addr, found.Rows, false)
		}
	}
}

// A comparer compares the rows of tiles with a limit for each column.
type comparer struct {
	perColumn core.Addr
	limits    matrix
	firstCol  int // of the limits that are laid out, or -1
}

// newRowComparer is for tiles of up to so many columns.
func newRowComparer(s *scratch, limit core.Limit, input core.DType, cols int) comparer {
	c := comparer{limit.PerColumn, temporary(s, arithmeticType(input), 1, cols), -1}
	if limit.PerColumn == 0 {
		fill(c.limits, floatBits(c.limits.DType, limit.Value))
	}
	return c
}

// anyInRow writes whether each row of a tile has a greater entry, or had one in the columns before it.
func (c *comparer) anyInRow(s scratch, dst core.Addr, x matrix, col int) {
	if c.perColumn != 0 && c.firstCol != col {
		copyTile(s, c.limits.tile(0, 0, 1, x.Cols), compact(c.perColumn.Add(col*x.DType.Size()), x.DType, 1, x.Cols))
		c.firstCol = col
	}
	if x.Cols == 1 && col == 0 && x.Rows >= longRow { // one run
		var e evaluator
		e.init(&s, codeOf(aboveNumber[x.DType]()), []uint64{bitsAt(c.limits.Addr, c.limits.DType.Size())}, 0, 1, x.Rows)
		e.bind(0, packed(&s, x, x.DType).Addr, 0)
		e.run(dst, x.Rows, false)
		return
	}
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
