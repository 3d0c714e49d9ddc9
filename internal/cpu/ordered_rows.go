package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// orderedRows is the input of a segment operation, with its rows at the positions that the segments give them.
type orderedRows struct {
	matrix
	order core.Addr // the row at each position, or 0 if they are the same
	flips bool      // it reverses the order of the values, except NaN, so that an argmax finds the minimum
}

func (x *orderedRows) columns(first, count int) orderedRows {
	return orderedRows{x.tile(0, first, x.Rows, count), x.order, x.flips}
}

func (x *orderedRows) isInPlace() bool { return x.order == 0 && !x.flips }

// liesAsFloat32 reports whether a kernel for dense float32 rows can read x where it lies.
func (x *orderedRows) liesAsFloat32() bool {
	return x.order == 0 && x.DType == core.Float32 && (x.isCompact() || x.ColStride == 1 && x.Cols > 1)
}

// load gives the positions [start, stop).
func (x *orderedRows) load(s *scratch, start, stop int) matrix {
	if x.isInPlace() || start == stop {
		return x.rows(start, stop)
	}
	rows := temporary(s, x.DType, stop-start, x.Cols)
	if x.order == 0 {
		copyTile(*s, rows, x.rows(start, stop))
	} else {
		rest := *s
		gatherRows(rest, rows.Addr, x.matrix, x.rowsAt(&rest, start, stop))
	}
	if x.flips {
		flip(rows)
	}
	return rows
}

func (x *orderedRows) rowAt(position int) int {
	if x.order == 0 {
		return position
	}
	return int(min(*simd.At[uint](x.order.Add(8 * position)), uint(x.Rows-1)))
}

// rowsAt copies part of the order, and keeps it in bounds.
func (x *orderedRows) rowsAt(s *scratch, start, stop int) []int {
	rows, last := takeSlice[int](s, stop-start), uint(x.Rows-1)
	for i, row := range core.SliceAt[uint](x.order.Add(8*start), len(rows)) {
		rows[i] = int(min(row, last))
	}
	return rows
}

// toRows turns a table of int64 positions into rows. It leaves -1 alone.
func (x *orderedRows) toRows(found matrix) {
	if x.order == 0 {
		return
	}
	order := core.SliceAt[int](x.order, x.Rows)
	for row := range found.Rows {
		positions := core.SliceAt[int](found.at(row, 0), found.Cols)
		for col, position := range positions {
			if uint(position) < uint(len(order)) {
				positions[col] = order[position]
			}
		}
	}
}

// flip takes a temporary, which has room for a whole last word.
func flip(m matrix) {
	if m.DType == core.Bool {
		flags := core.SliceAt[uint8](m.Addr, m.len())
		for i, flag := range flags {
			flags[i] = simd.Bit(flag == 0)
		}
		return
	}
	mask, size := uint64(math.MaxUint64), m.DType.Size()
	if m.DType.IsFloat() {
		mask = [...]uint64{2: 0x8000_8000_8000_8000, 4: 0x8000_0000_8000_0000, 8: 1 << 63}[size]
	}
	words := core.SliceAt[uint64](m.Addr, ceilDiv(m.len()*size, 8))
	for i := range words {
		words[i] ^= mask
	}
}
