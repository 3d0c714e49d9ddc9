package cpu

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
)

// byOffsets turns the segment of each position into offsets, and perhaps deals the positions out to other rows. It
// gives the segment of each row.
func (t trial) byOffsets(sorted []int, count int) (core.Segments, []int) {
	offsets, ofRow := make([]int, count+1), slices.Clone(sorted)
	for segment := range offsets {
		offsets[segment], _ = slices.BinarySearch(sorted, segment)
	}
	g := core.Segments{Kind: core.ByOffsets, Count: count, Offsets: place(t, offsets)}
	if len(sorted) > 0 && pick(t, "shuffled", true, false) {
		t.random.Shuffle(len(ofRow), func(i, j int) { ofRow[i], ofRow[j] = ofRow[j], ofRow[i] })
		g.Order = place(t, stableOrder(ofRow))
	}
	return g, ofRow
}

func stableOrder[T cmp.Ordered](keys []T) []int {
	order := make([]int, len(keys))
	for row := range order {
		order[row] = row
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	return order
}

func TestReduceByOffsets(t *testing.T) {
	overShapes(t, func(t trial) {
		for _, op := range []core.ReduceOp{core.ReduceSum, pick(t, "op", core.ReduceOps[:]...)} {
			rows, cols := t.shape(10000)
			x := t.reducible(op, rows-t.random.IntN(2), cols)
			if pick(t, "float32", true, false) { // which has kernels of its own
				x = t.table(core.Float32, x.Rows, cols)
			}
			p, segments := t.plan(op, x)
			p.Segments, segments = t.byOffsets(segments, p.Segments.Count)
			t.verifyReduce(p, segments)
		}
	})
}

func TestReduceHugeSegmentsByOffsets(t *testing.T) {
	once(t, func(t trial) {
		for _, op := range []core.ReduceOp{core.ReduceMean, core.ReduceArgmin} {
			const cols, huge = 130, 2100
			segments := slices.Concat([]int{1, 1, 2}, slices.Repeat([]int{4}, huge), slices.Repeat([]int{5}, huge), []int{7})
			p := core.ReducePlan{Op: op, X: core.Matrix(t.table(core.Float32, len(segments), cols))}
			p.Segments, segments = t.byOffsets(segments, 9)
			t.verifyReduce(p, segments)
		}
	})
}

func TestBadOffsetsLeaveNothingUnwritten(t *testing.T) {
	property(t, func(t trial) {
		p, results := t.reductionOfOnes(10000)
		bad := func(n int) core.Addr {
			values := make([]int, n)
			for i := range values {
				values[i] = i * p.X.Rows / n
				if t.random.IntN(8) == 0 {
					values[i] = []int{t.random.IntN(p.X.Rows + 3), -1, math.MaxInt, math.MinInt}[t.random.IntN(4)]
				}
			}
			return place(t, values)
		}
		p.Segments = core.Segments{Kind: core.ByOffsets, Count: p.Segments.Count, Offsets: bad(p.Segments.Count + 1)}
		if pick(t, "ordered", true, false) {
			p.Segments.Order = bad(p.X.Rows)
		}
		t.expectAllWritten(p, results)

		x, best := t.table(core.Float32, p.X.Rows, 1), t.output(core.Float32, p.Segments.Count, 2)
		t.must(q.SegmentSoftmax(t.output(x.DType, x.Rows, 1).Addr, core.Matrix(x), p.Segments))
		t.must(q.SegmentTopK(core.SegmentTopKPlan{
			Values: best.Addr, Rows: t.output(core.Int64, best.Rows, 2).Addr, Segments: p.Segments, K: 2,
			X: core.Vector{Addr: x.Addr, DType: x.DType, Len: x.Rows, Stride: x.RowStride},
		}))
	})
}

func TestGroup(t *testing.T) {
	property(t, func(t trial) {
		rows, width := 1+t.random.IntN(pick(t, "most rows", 10, 3000)), pick(t, "bits in a key", 1, 5, 11, 20, 33, 64)
		kinds := pick(t, "different keys", rows, 1+rows/10)
		if t.random.IntN(8) == 0 { // so that a bucket is nearly full, or overflows
			rows, kinds = 2*bucketRows, 2+t.random.IntN(2)
		}
		keys, ranks := make([]int64, rows), make([]uint64, rows)
		p := core.GroupPlan{Lowest: pick(t, "lowest", 0, t.random.Uint64()), Last: math.MaxUint64 >> (64 - width)}
		for row := range keys {
			keys[row] = int64(p.Lowest + t.random.Uint64()>>(64-width) - t.random.Uint64N(2))
			if row >= kinds {
				keys[row] = keys[t.random.IntN(kinds)]
			}
			ranks[row] = min(uint64(keys[row])-p.Lowest, p.Last)
		}
		order, sorted := stableOrder(ranks), slices.Sorted(slices.Values(ranks))
		isDistinct, wanted := width > 11 || pick(t, "distinct", true, false), slices.Compact(slices.Clone(sorted))
		if !isDistinct {
			wanted = wanted[:0]
			for rank := range p.Last + 1 {
				wanted = append(wanted, rank)
			}
		}
		var starts []uint64
		for _, rank := range wanted {
			start, _ := slices.BinarySearch(sorted, rank)
			starts = append(starts, uint64(start))
		}
		if isDistinct {
			starts = append(starts, uint64(rows))
		}
		gotOrder, gotStarts := t.output(core.Int64, rows, 1), t.output(core.Int64, len(starts), 1)
		if p.Keys, p.Order, p.Offsets = t.vector(core.Int64, keys), gotOrder.Addr, gotStarts.Addr; isDistinct {
			p.Offsets, p.Distinct = 0, t.sized(gotStarts)
		}
		t.verify(func() error { return q.Group(p) }, map[*matrix]judge{
			&gotOrder: func(i int, got uint64) bool { return int(got) == order[i] }, &gotStarts: exactly(starts),
		})
	})
}
