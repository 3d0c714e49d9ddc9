//go:build cuda

package cuda_test

import (
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

// A grouping holds segments that are given by offsets.
type grouping struct{ offsets, order []int }

// grouping leaves some rows out at either end.
func (t trial) grouping(rows int) (g grouping) {
	longest := pick(t, "longest segment", 1, 4, 50, 50, rows/3+1, 100*rows+1)
	first := pick(t, "rows before", 0, 0, t.IntN(rows/2+1))
	slots, needed := t.segments(rows-first-pick(t, "rows after", 0, 0, t.IntN(rows/4+1)), longest, pick(t, "widest gap", 0, 2))
	for segment := range needed + 2 {
		start, _ := slices.BinarySearch(slots, segment)
		g.offsets = append(g.offsets, first+start)
	}
	if rows > 0 && pick(t, "shuffled", true, false) {
		g.order = t.Perm(rows)
		for segment, stop := range g.offsets[1:] {
			slices.Sort(g.order[g.offsets[segment]:stop])
		}
	}
	return g
}

func (g grouping) on(s *side) core.Segments {
	upload := func(list []int) core.Addr { return s.view(compact(core.Int64, listed(list), len(list))).Addr }
	segments := core.Segments{Kind: core.ByOffsets, Count: len(g.offsets) - 1, Offsets: upload(g.offsets)}
	if g.order != nil {
		segments.Order = upload(g.order)
	}
	return segments
}

func (g grouping) reducing(r reduction) func(*side) error {
	return func(s *side) error {
		r.rows = len(g.offsets) - 1
		p := r.plan(s)
		p.Segments = g.on(s)
		return s.Reduce(p)
	}
}

func (g grouping) softmax(x array) func(*side) error {
	return func(s *side) error { return s.SegmentSoftmax(s.result(x.DType, x.Size()), s.matrix(x), g.on(s)) }
}

func (g grouping) topK(x array, k int) func(*side) error {
	return func(s *side) error {
		p := core.SegmentTopKPlan{X: s.vector(x), Segments: g.on(s), K: k}
		p.Values, p.Rows = s.result(x.DType, p.Segments.Count*k), s.result(core.Int64, p.Segments.Count*k)
		return s.SegmentTopK(p)
	}
}

func TestKernelReduceByOffsets(t *testing.T) {
	property(t, 100, func(t trial) {
		op, dtype, same := pick(t, "op", core.ReduceOps[:]...), pick(t, "dtype", core.NumericTypes...), judge(upToZeros)
		if op == core.ReduceMean {
			dtype = pick(t, "float type", floatTypes...)
			same = within(dtype, 0, 1)
		}
		next := t.coarse(dtype)
		if !op.Rounds(dtype) && t.IntN(2) == 0 {
			next = t.anyBits
		}
		rows, cols := t.shape(pick(t, "size", 3000, 12000))
		rows *= min(t.IntN(30), 1)
		t.matchesCPU(same, t.grouping(rows).reducing(reduction{op: op, x: t.input(dtype, t.spiked(dtype, next), rows, cols)}))
	})
}

func TestKernelDetectByOffsets(t *testing.T) {
	property(t, 25, func(t trial) {
		dtype, probs := pick(t, "dtype", floatTypes...), pick(t, "dtype of probs", floatTypes...)
		rows, cols := t.shape(3000)
		x := t.input(dtype, t.spiked(dtype, t.coarse(dtype)), rows, cols)
		r := reduction{op: core.ReduceMax, x: x, probs: probs, limit: t.limit(probs, cols, 0.6, 0.9, -0.25)}
		t.matchesCPU(within(probs, 0, 8), t.grouping(rows).reducing(r))
	})
}

// Among very short segments a team is one thread, so a segment of thousands of rows has pieces of pieces.
func TestKernelLongSegmentsAmongShortOnes(t *testing.T) {
	single := newTrial(t)
	g := grouping{offsets: []int{3, 34000, 34000, 50500}}
	for len(g.offsets) < 1500 {
		g.offsets = append(g.offsets, g.offsets[len(g.offsets)-1]+len(g.offsets)%2)
	}
	x := compact(core.Float32, single.coarse(core.Float32), g.offsets[len(g.offsets)-1], 2)
	single.matchesCPU(upToZeros, g.reducing(reduction{op: core.ReduceSum, x: x}))
	single.matchesCPU(within(core.Float32, 1e-5, 0), g.softmax(x))
}

func TestKernelSegmentSoftmax(t *testing.T) {
	property(t, 30, func(t trial) {
		dtype := pick(t, "dtype", floatTypes...)
		rows, cols := t.shape(5000)
		x, relative := t.input(dtype, t.spiked(dtype, t.smooth(dtype, 3)), rows, cols), 1e-5
		if dtype == core.Float64 {
			relative = 1e-13
		}
		t.matchesCPU(within(dtype, relative, 1), t.grouping(rows).softmax(x))
	})
}

func TestKernelSegmentTopK(t *testing.T) {
	property(t, 20, func(t trial) {
		dtype, rows := pick(t, "dtype", core.NumericTypes...), 1+t.IntN(pick(t, "most rows", 50, 3000))
		x := t.input(dtype, t.spiked(dtype, pick(t, "values", t.coarse(dtype), t.anyBits)), rows)
		t.matchesCPU(exactly, t.grouping(rows).topK(x, pick(t, "k", 1, 3, 40)))
	})
}

func TestKernelGroup(t *testing.T) {
	property(t, 30, func(t trial) {
		dtype, rows := pick(t, "dtype", integerTypes...), 1+t.IntN(pick(t, "most rows", 50, 5000))
		width := min(pick(t, "bits in a rank", 1, 7, 11, 17, 64), 8*dtype.Size()-1)
		p := core.GroupPlan{Lowest: pick[uint64](t, "lowest", 0, 1), Last: 1<<width - 1}
		isSorted, isDistinct := pick(t, "sorted", true, false, false), width > 11 || pick(t, "distinct", true, false)
		keys := make([]uint64, rows)
		for row := range keys {
			if keys[row] = t.Uint64N(p.Last) + 1; !isSorted {
				keys[row] -= t.Uint64N(3) // so some are below the lowest
			}
		}
		if isSorted {
			slices.Sort(keys)
		}
		column := t.strided(dtype, listed(keys), rows)
		t.matchesCPU(exactly, func(s *side) error {
			if p.Keys = s.vector(column); !isSorted {
				p.Order = s.result(core.Int64, rows)
			}
			if isDistinct {
				p.Distinct = s.rows(core.Int64, 1)
			} else {
				p.Offsets = s.result(core.Int64, int(p.Last)+1)
			}
			return s.Group(p)
		})
	})
}

// The simulator, or compute-sanitizer, fails any access outside the operands.
func TestKernelsSurviveBadOffsets(t *testing.T) {
	property(t, 10, func(t trial) {
		defer simulate("races", false)() // segments that overlap share their rows and their pieces
		rows := 1 + t.IntN(3000)
		g, x := t.grouping(rows), compact(core.Float32, t.coarse(core.Float32), rows, 1)
		for _, list := range [][]int{g.offsets, g.order} {
			for range min(len(list), 9) {
				list[t.IntN(len(list))] = pick(t, "bad value", t.IntN(rows+2), -1, math.MaxInt, math.MinInt)
			}
		}
		t.onGPU(g.reducing(reduction{op: core.ReduceArgmax, x: x}))
		t.onGPU(g.softmax(x))
		t.onGPU(g.topK(x, 3))
		if simdriver.Active() {
			if violations := simdriver.Violations(); len(violations) > 0 {
				t.Fatalf("%s", violations[0])
			}
		}
	})
}
