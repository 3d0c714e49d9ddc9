package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

// tiling sees a plan of any layout as a table for each position along its other axes: the columns are the axes from
// colAxis on, and the rows are rowAxis. Its items are the tiles of each table in turn.
type tiling struct {
	code             *code
	plan             core.MapPlan
	rowAxis, colAxis int
	dst              matrix // the first table
	grid             grid
	shift            int  // the extra columns of a tile that is streamed
	large, streams   bool // as in trafficOf
}

func mapInTiles(c *code, p *core.MapPlan) error {
	t := tiling{code: c, plan: *p}
	t.large, t.streams = trafficOf(c, p)
	t.chooseAxes()
	t.dst = compact(p.Dst, p.Program.Result(), 1, core.Count(p.Shape[t.colAxis:]))
	if t.rowAxis >= 0 {
		t.dst.Rows, t.dst.RowStride = p.Shape[t.rowAxis], core.Count(p.Shape[t.rowAxis+1:])
	}
	if j, gains := t.turned(); gains {
		return j.start()
	}
	j := newTiledJob(&t)
	return splitTiles(j, &j.tiling, 0)
}

// splitTiles takes the scratch memory that a job needs beyond its slots and packedBytes.
func splitTiles[J workers.Job](job J, t *tiling, extra int) error {
	tiles := core.Count(t.plan.Shape) / t.dst.len() * t.grid.count()
	return workers.SplitWith(job, tiles, t.grid.rows*t.grid.cols*t.code.cost, t.code.slots*t.code.slotBytes+extra)
}

// chooseAxes takes for the rows the axis along which a transposed input is densest, or else the last but one.
// If that makes a small table, the last few axes together are the columns.
func (t *tiling) chooseAxes() {
	shape := t.plan.Shape
	last := len(shape) - 1
	t.rowAxis, t.colAxis = last-1, last
	for i := range t.plan.Inputs {
		strides := &t.plan.Inputs[i].Strides
		densest := abs(strides[last])
		for axis, stride := range strides[:last] {
			if stride != 0 && abs(stride) < densest {
				t.rowAxis, densest = axis, abs(stride)
			}
		}
	}
	if last > 1 && shape[t.rowAxis]*shape[last] < smallTable {
		for t.colAxis > 1 && core.Count(shape[t.colAxis-1:]) < smallTable {
			t.colAxis--
		}
		t.rowAxis = t.colAxis - 1
	}
}

// table views an input's first table. If no one stride walks its columns, only its rows are right.
func (t *tiling) table(input int) (m matrix, strided bool) {
	in := &t.plan.Inputs[input]
	layout := core.Layout{Shape: t.plan.Shape, Strides: in.Strides[:]}
	m = matrix{Addr: in.Addr, DType: t.plan.Program.Inputs[input], Rows: t.dst.Rows, Cols: t.dst.Cols}
	if t.rowAxis >= 0 {
		m.RowStride = in.Strides[t.rowAxis]
	}
	m.ColStride, strided = layout.FlatStride(t.colAxis, len(layout.Shape))
	return m, strided
}

// cut takes the most rows and columns of a tile, which are walked in the order of leader's memory.
func (t *tiling) cut(leader matrix, rows, cols int) {
	if t.grid = gridOf(leader, min(rows, leader.Rows), min(cols, leader.Cols)); t.streams && t.grid.across > 1 {
		t.shift = longestHead(int(t.dst.Addr)|t.dst.rowBytes()) / t.code.resultSize // of any table, not only the first
	}
}

// A spot is where a tile lies.
type spot struct {
	position int // the elements of the result that come before its table's first
	row, col int
}

func (t *tiling) spotOf(item int) spot {
	table, between := item/t.grid.count(), t.dst.RowStride/t.dst.Cols // the tables that start within one row's stride
	row, col := t.grid.corner(item % t.grid.count())
	return spot{table/between*t.dst.Rows*t.dst.RowStride + table%between*t.dst.Cols, row, col}
}

// inputTile takes the input's first table too.
func (t *tiling) inputTile(input int, first *matrix, at spot) matrix {
	return t.tile(first, offsetOf(at.position, t.plan.Shape, t.plan.Inputs[input].Strides[:]), at)
}

func (t *tiling) resultTile(at spot) matrix { return t.tile(&t.dst, at.position, at) }

func (t *tiling) tile(first *matrix, offset int, at spot) matrix {
	m := first.tile(at.row, at.col, t.grid.rows, t.grid.cols+t.shift)
	m.Addr = m.Addr.Add(offset * m.DType.Size())
	return m
}
