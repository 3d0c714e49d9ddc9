package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A ranker has the loops that argmax adds to a maximum, for one arithmetic type. NaN ranks highest.
type ranker interface {
	// firstMatch gives the first row of a column that holds its maximum.
	firstMatch(column matrix, maximum core.Addr) int
	keepHigher(result, later partial)
}

type ranks[T simd.Number] struct{}

var rankerOf = [...]ranker{
	core.Float32: ranks[float32]{}, core.Float64: ranks[float64]{},
	core.Int64: ranks[int64]{}, core.Uint64: ranks[uint64]{},
}

func (ranks[T]) firstMatch(column matrix, maximum core.Addr) int {
	highest, pitch := *simd.At[T](maximum), column.pitch()
	for row := range column.Rows {
		if !simd.Outranks(highest, *simd.At[T](column.Addr.Add(row * pitch))) {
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
		if simd.Outranks(value, values[col]) {
			values[col], leaves[col] = value, laterLeaves[col]
		}
	}
}
