package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A ranker has the loops that argmax adds to a maximum, for one arithmetic type. NaN ranks highest.
type ranker interface {
	// matchRows writes the first row of x, counted from firstRow, that holds each of the maxima.
	matchRows(dst, maxima, x matrix, ids labels, firstRow int)
	// firstMatch gives the first row of a column that holds its maximum.
	firstMatch(column matrix, maximum core.Addr) int
	keepHigher(result, later partial)
}

type ranks[T simd.Number] struct{}

var rankerOf = [...]ranker{
	core.Float32: ranks[float32]{}, core.Float64: ranks[float64]{},
	core.Int64: ranks[int64]{}, core.Uint64: ranks[uint64]{},
}

func (ranks[T]) matchRows(dst, maxima, x matrix, ids labels, firstRow int) {
	allRows, allMaxima := core.SliceAt[int](dst.Addr, dst.len()), core.SliceAt[T](maxima.Addr, dst.len())
	cols, pitch := x.Cols, x.pitch()
	for row := x.Rows - 1; row >= 0; row-- {
		first, values := ids.slot(row)*cols, core.SliceAt[T](x.Addr.Add(row*pitch), cols)
		rows, highest := allRows[first:][:len(values)], allMaxima[first:][:len(values)]
		for col, value := range values {
			misses := -int(simd.Bit(value < highest[col]) | simd.Bit(isNaN(highest[col]) && !isNaN(value)))
			rows[col] = rows[col]&misses | (firstRow+row)&^misses
		}
	}
}

func isNaN[T simd.Number](x T) bool { return x != x }

func (ranks[T]) firstMatch(column matrix, maximum core.Addr) int {
	highest, pitch := *simd.At[T](maximum), column.pitch()
	for row := range column.Rows {
		if value := *simd.At[T](column.Addr.Add(row * pitch)); value == highest || isNaN(value) {
			return row
		}
	}
	return 0
}

func (ranks[T]) keepHigher(result, later partial) {
	cols := result.values.Cols
	values, leaves := core.SliceAt[T](result.values.Addr, cols), core.SliceAt[int](result.leaves, cols)
	laterLeaves := core.SliceAt[int](later.leaves, cols)
	for col, value := range core.SliceAt[T](later.values.Addr, cols) {
		if !(value <= values[col]) && !isNaN(values[col]) {
			values[col], leaves[col] = value, laterLeaves[col]
		}
	}
}
