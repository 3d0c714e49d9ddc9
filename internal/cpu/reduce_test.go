package cpu

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// total is a compensated sum, with the sum of the magnitudes.
type total struct {
	sum, lost, magnitude float64
	count                int
}

func (s *total) add(x float64) {
	next := s.sum + x
	if part := next - s.sum; !math.IsInf(next, 0) && !math.IsNaN(next) {
		s.lost += (s.sum - (next - part)) + (x - part)
	}
	s.sum, s.magnitude, s.count = next, s.magnitude+math.Abs(x), s.count+1
}

// over gives the sum divided by a number, and the error that is allowed in it.
func (s *total) over(divisor float64, dtype core.DType) (want, tolerance float64) {
	want = (s.sum + s.lost) / divisor
	if dtype == core.Float64 {
		return want, 1e-14 * s.magnitude / divisor
	}
	return want, 1e-7*s.magnitude/divisor + ulp(dtype, want)/2
}

// reductionJudge takes the segment of each row of x.
func reductionJudge(op core.ReduceOp, x matrix, segments []int, rows int) judge {
	cols, dtype, values := x.Cols, x.DType, x.all()
	totals, sums := make([]total, rows*cols), make([]uint64, rows*cols)
	best, lowest := slices.Repeat([]int{-1}, rows*cols), op == core.ReduceMin || op == core.ReduceArgmin
	for i, bits := range values {
		at := segments[i/cols]*cols + i%cols
		switch {
		case (op == core.ReduceSum || op == core.ReduceMean) && dtype.IsFloat():
			totals[at].add(decode(dtype, bits))
		case op == core.ReduceSum:
			sums[at] += extend(dtype, bits)
		case best[at] < 0, !lowest && above(dtype, bits, values[best[at]]):
			best[at] = i
		case !lowest || dtype.IsFloat() && math.IsNaN(decode(dtype, values[best[at]])):
		case above(dtype, values[best[at]], bits) || dtype.IsFloat() && math.IsNaN(decode(dtype, bits)):
			best[at] = i
		}
	}
	switch {
	case op == core.ReduceSum && !dtype.IsFloat():
		return exactly(sums)
	case op == core.ReduceSum || op == core.ReduceMean:
		want, tolerance := make([]float64, len(totals)), make([]float64, len(totals))
		for i, s := range totals {
			divisor := 1
			if op == core.ReduceMean {
				divisor = s.count
			}
			want[i], tolerance[i] = s.over(float64(divisor), dtype)
		}
		return within(dtype, want, tolerance)
	}
	empty := cast(dtype, core.Float64, math.Float64bits(math.Inf(2*int(simd.Bit(op == core.ReduceMin))-1)))
	if dtype == core.Bool && op == core.ReduceMax {
		empty = 0
	}
	return func(i int, got uint64) bool {
		want := empty
		switch {
		case op.Locates():
			return best[i] < 0 && int(got) == -1 || best[i] >= 0 && int(got) == best[i]/cols
		case best[i] >= 0:
			want = values[best[i]]
		}
		return !above(dtype, got, want) && !above(dtype, want, got)
	}
}

// plan draws ids for x, with gaps and empty rows at either end, and gives the segment of each row.
func (t trial) plan(op core.ReduceOp, x matrix) (core.ReducePlan, []int) {
	longest, gaps := pick(t, "longest segment", 1, 4, 4, 30, 150, 3000, 1<<30), pick(t, "gap rate", 0, 0, 0.3)
	segments, segment := make([]int, 0, x.Rows), t.random.IntN(3)
	for len(segments) < x.Rows {
		length := 1 + t.random.IntN(longest)>>(4*t.random.IntN(2))
		segments = append(segments, slices.Repeat([]int{segment}, min(length, x.Rows-len(segments)))...)
		if segment++; t.random.Float64() < gaps {
			segment += 1 + int(simd.Bit(t.random.IntN(x.Rows+1) < 4))*3000/max(x.Cols, 1)
		}
	}
	p := core.ReducePlan{Op: op, X: core.Matrix(x)}
	p.Segments.Count = max(segment+pick(t, "spare rows", 1, 0, 50), 1)
	idType := pick(t, "id type", slices.DeleteFunc(slices.Clone(integerTypes), func(d core.DType) bool {
		_, highest := core.IntegerRange(d)
		return highest < uint64(p.Segments.Count)
	})...)
	lowest, highest := core.IntegerRange(idType)
	p.Segments.FirstID = pick(t, "first id", 0, lowest, int64(highest)-int64(p.Segments.Count), int64((highest-uint64(p.Segments.Count))/2))
	ids := make([]int64, x.Rows)
	for row := range ids {
		ids[row] = p.Segments.FirstID + int64(segments[row])
	}
	p.Segments.IDs = t.vector(idType, ids)
	return p, segments
}

func (t trial) reducible(op core.ReduceOp, rows, cols int) matrix {
	if op == core.ReduceMean {
		return t.table(pick(t, "dtype", floatTypes...), rows, cols)
	}
	return t.table(pick(t, "dtype", allTypes...), rows, cols)
}

func (t trial) verifyReduce(p core.ReducePlan, segments []int) {
	t.anyCacheSize()
	dst := t.output(p.Op.ResultType(p.X.DType), p.Segments.Count, p.X.Cols)
	p.Dst = dst.Addr
	t.verify(func() error { return q.Reduce(p) },
		map[*matrix]judge{&dst: reductionJudge(p.Op, matrix(p.X), segments, p.Segments.Count)})
}

func TestReduce(t *testing.T) {
	overShapes(t, func(t trial) {
		for _, op := range core.ReduceOps {
			t.Logf("op: %v", op)
			rows, cols := t.shape(10000)
			t.verifyReduce(t.plan(op, t.reducible(op, rows-t.random.IntN(2), cols)))
		}
	})
}

// Dense float32 rows have the largest tiles, and are the only ones whose sigmoid is streamed.
func TestReduceSeveralTilesInPlace(t *testing.T) {
	for i, cols := range []int{1, 2, 10, 10, wideFold - 1, wideFold, 100, panelCols, panelCols + 70} {
		t.Run(fmt.Sprint(cols, " columns"), func(test *testing.T) {
			t := seeded(test, i)
			x := t.randomized(t.output(core.Float32, 5*min(placedTileLen/cols, tileLen)/2, cols))
			t.verifyReduce(t.plan(core.ReduceOps[i%len(core.ReduceOps)], x))
			t.verifyDetect(x, x.DType)
		})
	}
}

func TestSumOfNegativeZerosIsZeroAtAnyLength(t *testing.T) {
	once(t, func(t trial) {
		ids := t.vector(core.Int32, slices.Concat([]int64{0, 1, 1}, slices.Repeat([]int64{2}, maxShortRows)))
		for _, dtype := range floatTypes {
			for _, cols := range []int{1, 3, wideFold, longRow} {
				x, dst := t.output(dtype, ids.Len, cols), t.output(dtype, 3, cols)
				fill(x, encode(dtype, math.Copysign(0, -1)))
				p := core.ReducePlan{Op: core.ReduceSum, Dst: dst.Addr, X: core.Matrix(x), Segments: core.Segments{Count: 3, IDs: ids}}
				t.verify(func() error { return q.Reduce(p) }, map[*matrix]judge{&dst: exactly(make([]uint64, dst.len()))})
			}
		}
	})
}

func TestReduceHugeSegments(t *testing.T) {
	once(t, func(t trial) {
		for _, op := range core.ReduceOps {
			cols := pick(t, "cols", 1, 10, 130)
			if op == core.ReduceArgmax {
				cols = panelCols + 1
			}
			rows := max(270000/cols, 2100) + 30
			segments, ids := make([]int, rows), make([]int64, rows)
			for row := range rows {
				segments[row] = min(row/3, 3) + max(row+10-rows, 0)*2
				ids[row] = int64(segments[row])
			}
			x := t.table(core.Float32, rows, cols)
			plan := core.ReducePlan{Op: op, X: core.Matrix(x), Segments: core.Segments{Count: 25, IDs: t.vector(core.Int32, ids)}}
			t.verifyReduce(plan, segments)
		}
	})
}

func TestSumOfManyEqualValuesDoesNotDrift(t *testing.T) {
	once(t, func(t trial) {
		const rows = 3_000_001
		for dtype, tolerance := range map[core.DType]float64{core.Float32: 1e-6, core.Float64: 1e-14} {
			x, dst := t.output(dtype, 1, 1), t.output(dtype, 1, 1)
			setBits(x.Addr, dtype, encode(dtype, 0.1))
			x.Rows, x.RowStride = rows, 0
			ids := core.Vector{Addr: place(t, []int32{0}), DType: core.Int32, Len: rows}
			plan := core.ReducePlan{Op: core.ReduceSum, Dst: dst.Addr, X: core.Matrix(x), Segments: core.Segments{Count: 1, IDs: ids}}
			want := rows * x.float(0, 0)
			t.verify(func() error { return q.Reduce(plan) },
				map[*matrix]judge{&dst: within(dtype, []float64{want}, []float64{want * tolerance})})
		}
	})
}

func TestSumIgnoresLayoutAndPosition(t *testing.T) {
	property(t, func(t trial) {
		rows, cols := t.shape(8000)
		x := t.table(core.Float64, rows, cols)
		p, segments := t.plan(core.ReduceSum, x)
		whole, alone := t.output(x.DType, p.Segments.Count, cols), t.output(x.DType, 1, cols)
		p.Dst = whole.Addr
		t.must(q.Reduce(p))

		segment := segments[t.random.IntN(rows)]
		start, _ := slices.BinarySearch(segments, segment)
		stop, _ := slices.BinarySearch(segments, segment+1)
		moved := t.output(x.DType, stop-start, cols)
		t.must(copyMatrix(moved, x.rows(start, stop)))
		ids := t.vector(core.Int64, make([]int64, stop-start))
		t.must(q.Reduce(core.ReducePlan{Op: p.Op, Dst: alone.Addr, X: core.Matrix(moved), Segments: core.Segments{Count: 1, IDs: ids}}))
		for col := range cols {
			if a, b := whole.float(segment, col), alone.float(0, col); a != b && !(math.IsNaN(a) && math.IsNaN(b)) {
				t.Fatalf("column %d sums to %v in place and %v alone", col, a, b)
			}
		}
	})
}

func TestDetectEqualsItsParts(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(10000)
		x := t.table(pick(t, "dtype", floatTypes...), rows, cols)
		t.verifyDetect(x, pick(t, "dtype of probs", x.DType, floatTypes[t.random.IntN(len(floatTypes))]))
	})
}

func (t trial) verifyDetect(x matrix, dtype core.DType) {
	t.anyCacheSize()
	rows, cols := x.Rows, x.Cols
	p, _ := t.plan(core.ReduceMax, x)
	limit, _ := t.limit(dtype, cols, func() float64 { return 1 - t.random.Float64()/float64(cols*cols) })
	maxima := t.output(p.X.DType, p.Segments.Count, cols)
	if p.Dst = maxima.Addr; pick(t, "single rows", false, false, true) {
		p.Segments, maxima = core.Segments{Kind: core.SingleRows, Count: rows}, matrix(p.X)
	}
	output := func() (probs, keep matrix) {
		return t.output(dtype, p.Segments.Count, cols), t.output(core.Bool, p.Segments.Count, 1)
	}
	wantProbs, wantKeep := output()
	probs, keep := output()
	converted, _ := output()
	fused := p
	fused.Dst, fused.Detection = probs.Addr, core.Detection{DType: dtype, Limit: limit, Keep: keep.Addr}
	t.verify(func() error {
		if p.Segments.Kind != core.SingleRows {
			t.must(q.Reduce(p))
		}
		t.must(copyMatrix(converted, maxima))
		t.must(q.Sigmoid(wantProbs.Addr, core.Matrix(converted)))
		t.must(q.Threshold(core.ThresholdPlan{
			Dst: wantKeep.Addr, X: core.Matrix(wantProbs), Limit: limit, ByRow: true,
		}))
		return q.Reduce(fused)
	}, map[*matrix]judge{
		&keep: func(i int, got uint64) bool { return got == wantKeep.bits(i, 0) },
		&probs: func(i int, got uint64) bool {
			want := wantProbs.bits(i/cols, i%cols)
			return got == want || math.IsNaN(decode(probs.DType, got)) && math.IsNaN(decode(probs.DType, want))
		},
	})
}

// reductionOfOnes draws any reduction, or a detection, whose results cannot look like memory that was never written.
func (t trial) reductionOfOnes(size int) (p core.ReducePlan, results []matrix) {
	rows, cols := t.shape(size)
	op, dtype := pick(t, "op", core.ReduceOps[:]...), pick(t, "dtype", floatTypes...)
	if op != core.ReduceMean {
		dtype = pick(t, "dtype", dtype, core.Int32, core.Uint8)
	}
	x := t.output(dtype, rows, cols)
	fill(x, cast(dtype, core.Int64, 1))
	p, _ = t.plan(op, x)
	p.Segments.Count -= pick(t, "missing segments", 0, t.random.IntN(p.Segments.Count))
	results = []matrix{t.output(p.DstType(), p.Segments.Count, cols)}
	if op == core.ReduceMax && dtype.IsFloat() && pick(t, "detects", true, false) {
		results = append(results, t.output(core.Bool, p.Segments.Count, 1))
		p.Detection = core.Detection{DType: dtype, Keep: results[1].Addr}
	}
	p.Dst = results[0].Addr
	return p, results
}

// expectAllWritten leaves accesses out of bounds to the guard pages and sentinels.
func (t trial) expectAllWritten(p core.ReducePlan, results []matrix) {
	t.anyCacheSize()
	everywhere(t, func(int) {
		for _, m := range results {
			scribble(m.Addr, len(m.bytes()))
		}
		t.must(q.Reduce(p))
		for _, m := range results {
			if i := slices.Index(m.all(), 0x0101010101010101*sentinel>>(64-8*m.DType.Size())); i >= 0 {
				t.Fatalf("%v result at (%d, %d) was never written", m.DType, i/m.Cols, i%m.Cols)
			}
		}
	})
}

// spoil overwrites a run of ids with one that is near the others, or is anything at all.
func spoil(random *rand.Rand, g core.Segments) {
	ids, start := asRow(g.IDs), random.IntN(g.IDs.Len)
	bad := uint64(g.FirstID) + []uint64{random.Uint64() >> random.IntN(64), random.Uint64N(uint64(g.Count))}[random.IntN(2)]
	for row := start; row < min(start+1<<random.IntN(9), ids.Cols); row++ {
		setBits(ids.at(0, row), ids.DType, bad)
	}
}

func TestBadIDsLeaveNothingUnwritten(t *testing.T) {
	overShapes(t, func(t trial) {
		p, results := t.reductionOfOnes(10000)
		for range pick(t, "bad runs", 1, 5, p.X.Rows/4) {
			spoil(t.random, p.Segments)
		}
		t.expectAllWritten(p, results)
	})
}

func (t trial) expectVerdict(p core.ReducePlan, want bool) {
	t.Helper()
	everywhere(t, func(int) {
		areGood, err := q.ReduceAndCheck(p)
		if t.must(err); areGood != want {
			t.Fatalf("the ids are called good: %v", areGood)
		}
	})
}

func TestReduceAndCheck(t *testing.T) {
	property(t, func(t trial) {
		rows, cols := t.shape(10000)
		p, segments := t.plan(core.ReduceMax, t.table(core.Float32, rows, cols))
		dst := t.output(core.Float32, p.Segments.Count, cols)
		p.Dst = dst.Addr
		t.verify(func() error {
			areGood, err := q.ReduceAndCheck(p)
			if !areGood {
				t.Fatalf("good ids are refused")
			}
			return err
		}, map[*matrix]judge{&dst: reductionJudge(p.Op, matrix(p.X), segments, dst.Rows)})

		tooFew := p
		tooFew.Segments.Count = segments[rows-1]
		t.expectVerdict(tooFew, false)
	})
}

// The ids are checked in parts, by threads, by tiles and within a kernel, and a decrease may lie between two of those.
func TestReduceAndCheckFindsADecreaseAtAnyRow(t *testing.T) {
	once(t, func(t trial) {
		for _, c := range []struct{ rows, cols, length int }{
			{700, 200, 2}, {700, 200, 100}, {9, panelCols + 1, 2}, {hugePieces*minPieceRows + 9, 130, 1 << 30},
		} {
			ids := make([]int64, c.rows)
			for row := range ids {
				ids[row] = int64(row / c.length)
			}
			x, dst := t.output(core.Float32, c.rows, c.cols), t.output(core.Float32, c.rows, c.cols)
			p := core.ReducePlan{Dst: dst.Addr, X: core.Matrix(x)}
			p.Segments = core.Segments{Count: int(ids[c.rows-1]) + 1, IDs: t.vector(core.Int64, ids)}
			t.expectVerdict(p, true)
			for row, all := 0, asRow(p.Segments.IDs); row < c.rows-1; row += 1 + c.rows/1000*40 {
				setBits(all.at(0, row), all.DType, uint64(ids[row]+1<<32)) // which a scan takes for the same id
				t.expectVerdict(p, false)
				setBits(all.at(0, row), all.DType, uint64(ids[row]))
			}
		}
	})
}

// The race detector does not watch mapped memory, so it lets this race run.
func TestIDsThatChangeLeaveNothingUnwritten(t *testing.T) {
	property(t, func(t trial) {
		p, results := t.reductionOfOnes(10000)
		ids := asRow(p.Segments.IDs)
		original := ids.all()
		var done atomic.Bool
		var rewriter sync.WaitGroup
		random := rand.New(rand.NewPCG(t.random.Uint64(), 0))
		rewriter.Go(func() {
			for !done.Load() {
				spoil(random, p.Segments)
				spoil(random, p.Segments)
				for row, id := range original { // with no kernel, since the test switches between their sets
					setBits(ids.at(0, row), ids.DType, id)
				}
			}
		})
		defer rewriter.Wait()
		defer done.Store(true)
		t.expectAllWritten(p, results)
	})
}
