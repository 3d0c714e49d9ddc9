package cpu

import (
	"math"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// A candidate's key falls as its value rises, so the best sort first.
type candidate struct {
	key uint64
	col int
}

type topKJob struct {
	values, indices, x matrix
	room               int // for candidates
}

func (queue) TopK(p core.TopKPlan) error {
	j := topKJob{
		values: compact(p.Values, p.X.DType, p.X.Rows, p.K), indices: compact(p.Indices, core.Int64, p.X.Rows, p.K),
		x: matrix(p.X), room: min(p.X.Cols, 2*p.K+32),
	}
	return workers.SplitWith(j, p.X.Rows, 8*p.X.Cols+256*p.K, 32*min(j.room, math.MaxInt/64))
}

func (j topKJob) Run(s scratch, from, to int) {
	buffer := core.SliceAt[candidate](s.Take(32*j.room), 2*j.room)
	size, gather := j.x.DType.Size(), moverOf(j.x.DType).gather
	for row := from; row < to; row++ {
		cols := core.SliceAt[int](j.indices.at(row, 0), j.indices.Cols)
		selectTop(s, cols, j.x.rows(row, row+1), buffer[:0:j.room], buffer[j.room:])
		gather(j.values.at(row, 0), j.x.at(row, 0), cols, size, j.x.ColStride*size)
	}
}

// selectTop collects the entries of a row that beat the worst of the best so far, and drops all but the best
// whenever it runs out of room.
func selectTop(s scratch, dst []int, x matrix, kept, spare []candidate) {
	bounded, bound := false, uint64(0)
	for first := 0; first < x.Cols; first += tileLen {
		s := s
		tile := packed(&s, x.tile(0, first, 1, tileLen), arithmeticType(x.DType))
		for col := range tile.Cols {
			key := keyAt(tile.Addr, tile.DType, col)
			if bounded && key >= bound {
				continue
			}
			if len(kept) == cap(kept) {
				sortCandidates(kept, spare)
				kept, bounded, bound = kept[:len(dst)], true, kept[len(dst)-1].key
			}
			kept = append(kept, candidate{key, first + col})
		}
	}
	sortCandidates(kept, spare)
	for i := range dst {
		dst[i] = kept[i].col
	}
}

func keyAt(values core.Addr, dtype core.DType, index int) uint64 {
	switch dtype {
	case core.Uint64:
		return ^*simd.At[uint64](values.Add(8 * index))
	case core.Int64:
		return *simd.At[uint64](values.Add(8 * index)) ^ math.MaxInt64
	case core.Float32:
		return floatKey(float64(*simd.At[float32](values.Add(4 * index))))
	}
	return floatKey(*simd.At[float64](values.Add(8 * index)))
}

func floatKey(x float64) uint64 {
	if isNaN(x) {
		return 0
	}
	raw := int64(math.Float64bits(x))
	negative := raw >> 63
	return uint64(1<<63 - uint64(raw&math.MaxInt64^negative-negative))
}

// sortCandidates is stable, so ties stay in the order of their columns.
func sortCandidates(list, _ []candidate) {
	slices.SortStableFunc(list, func(a, b candidate) int {
		return int(simd.Bit(a.key > b.key)) - int(simd.Bit(a.key < b.key))
	})
}
