//go:build cuda

package cuda_test

import (
	"math"
	"testing"

	"gotensor/internal/core"
)

func ranking(x array, k int) func(*side) error {
	return func(s *side) error {
		best, indices := s.result(x.DType, x.Shape[0]*k), s.result(core.Int64, x.Shape[0]*k)
		return s.TopK(core.TopKPlan{Values: best, Indices: indices, X: s.matrix(x), K: k})
	}
}

func TestKernelTopK(t *testing.T) {
	property(t, 70, func(t trial) {
		dtype := pick(t, "dtype", core.NumericTypes...)
		rows, cols := t.shape(4000)
		if t.IntN(6) == 0 {
			rows, cols = 1+t.IntN(2), pick(t, "wide cols", 2048, 2049, 4097, 10000)
		}
		k := min(pick(t, "k", 1, 2, 5, 40, 1+t.IntN(cols), cols), cols)
		next := t.spiked(dtype, []values{t.anyBits, t.coarse(dtype)}[t.IntN(2)])
		t.matchesCPU(exactly, ranking(t.input(dtype, next, rows, cols), k))
	})
}

// These are too narrow for a tournament, or keep too many, and fill several of the sorting network's tiles.
func TestKernelTopKOfSeveralTiles(t *testing.T) {
	single := newTrial(t)
	simulate("one_block", true)
	single.matchesCPU(exactly, ranking(compact(core.Float32, single.anyBits, 200, 20), 15))
	single.matchesCPU(exactly, ranking(compact(core.Int16, single.anyBits, 2, 5000), 100))
}

func TestKernelTopKSortsAVocabulary(t *testing.T) {
	single := largeTrial(t)
	single.matchesCPU(exactly, ranking(compact(core.Float16, single.anyBits, 1, 30522), 30522))
}

// contenders gives values that tie often, rise along the row, or are nearly all the lowest that the type has.
func (t trial) contenders(dtype core.DType) values {
	lowest, rarity := encode(dtype, math.Inf(-1)), pick(t, "one above the lowest in", 20, 3000, math.MaxInt)
	if !dtype.IsFloat() {
		if lowest = 0; dtype.IsSigned() {
			lowest = 1 << (8*dtype.Size() - 1)
		}
	}
	sparse := func(int) uint64 {
		if t.IntN(rarity) == 0 {
			return t.Uint64()
		}
		return lowest
	}
	rising := func(i int) uint64 { return encode(dtype, float64(i/3)) }
	return []values{t.anyBits, t.spiked(dtype, t.coarse(dtype)), rising, sparse, sparse}[pick(t, "values", 0, 1, 2, 3, 4)]
}

func TestKernelTournaments(t *testing.T) {
	for _, dtype := range core.NumericTypes {
		property(t, 18, func(t trial) {
			cols := pick(t, "cols", 128, 1000, 1025+t.IntN(99), 2048, 2049, 2049+t.IntN(1792), 3840, 3841, 2049+t.IntN(9000))
			rows, k := 1+t.IntN(3), pick(t, "k", 1, 5, 10, 32, 33, 64)
			t.matchesCPU(exactly, ranking(t.input(dtype, t.contenders(dtype), rows, cols), k))
		})
	}
}

// These have two levels of maxima, and three.
func TestKernelTournamentsOfLongRows(t *testing.T) {
	single := largeTrial(t)
	simulate("races", false)
	for _, dtype := range []core.DType{core.Float16, core.Int32, core.Float64} {
		single.matchesCPU(exactly, ranking(compact(dtype, single.contenders(dtype), 2, 66000), 64))
	}
	x := compact(core.Int16, single.anyBits, 1, 1<<21+33)
	single.expectSame(single.onGPU(ranking(x, 40)), single.runOn(core.CPU, variant{}, ranking(x, 40)), exactly)
}
