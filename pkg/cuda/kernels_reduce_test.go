//go:build cuda

package cuda_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

// A reduction holds the operands of core.ReducePlan.
type reduction struct {
	op            core.ReduceOp
	x, ids        array // with no ids, each row is a segment
	firstID, rows int
	limit         func(*side) core.Limit
	probs         core.DType // of a detection, or 0 for none
}

func (r reduction) plan(s *side) core.ReducePlan {
	p := core.ReducePlan{
		Op: r.op, X: s.matrix(r.x), Detection: core.Detection{DType: r.probs},
		Segments: core.Segments{Kind: core.SingleRows, Count: r.rows},
	}
	p.Dst = s.result(p.DstType(), r.rows*p.X.Cols)
	if r.ids.Shape != nil {
		p.Segments = core.Segments{Kind: core.SortedIDs, Count: r.rows, IDs: s.vector(r.ids), FirstID: int64(r.firstID)}
	}
	if p.Detects() {
		p.Detection.Keep, p.Detection.Limit = s.result(core.Bool, r.rows), r.limit(s)
	}
	return p
}

func (r reduction) run(s *side) error { return s.Reduce(r.plan(s)) }

// segments gives sorted slots, in runs of up to longest rows, and the number of output rows that they need.
func (t trial) segments(rows, longest, widestGap int) (slots []int, needed int) {
	for len(slots) < rows {
		if t.IntN(4) == 0 {
			needed += t.IntN(widestGap + 1)
		}
		length := 1 + t.IntN(longest)
		if longest == 50 && t.IntN(20) == 0 { // a mixture of short and long
			length = t.IntN(rows) + 1
		}
		for range min(length, rows-len(slots)) {
			slots = append(slots, needed)
		}
		needed++
	}
	return slots, needed
}

func (t trial) reduction(op core.ReduceOp, dtype core.DType, next values) reduction {
	rows, cols := t.shape(pick(t, "size", 8000, 50000))
	if t.IntN(30) == 0 {
		rows = 0
	}
	longest := pick(t, "longest segment", 1, 4, 50, 50, rows/3+1, 100*rows+1)
	wideGap := min(24000/cols*longest/(rows+1), 3000)
	slots, needed := t.segments(rows, longest, pick(t, "widest gap", 0, 0, 3, wideGap))
	needed += pick(t, "spare rows", 0, 0, 70)
	r := reduction{op: op, x: t.input(dtype, next, rows, cols), rows: max(needed, 1)}
	idType := pick(t, "id type", integerTypes...)
	lowest, highest := core.IntegerRange(idType)
	if uint64(r.rows) > highest {
		idType = core.Int32
	}
	r.firstID = pick(t, "first id", 0, int(max(lowest, -1000)))
	r.ids = t.strided(idType, func(i int) uint64 { return uint64(slots[i] + r.firstID) }, rows)
	return r
}

func TestKernelReduce(t *testing.T) {
	property(t, 250, func(t trial) {
		op := pick(t, "op", core.ReduceOps[:]...)
		dtype, same := pick(t, "dtype", core.NumericTypes...), judge(upToZeros)
		if op == core.ReduceMean {
			dtype = pick(t, "float type", floatTypes...)
			same = within(dtype, 0, 1)
		}
		next := t.coarse(dtype)
		if adds := op == core.ReduceSum || op == core.ReduceMean; (!adds || !dtype.IsFloat()) && t.IntN(2) == 0 {
			next = t.anyBits
		}
		t.matchesCPU(same, t.reduction(op, dtype, t.spiked(dtype, next)).run)
	})
}

func TestKernelDetectEqualsItsParts(t *testing.T) {
	property(t, 80, func(t trial) {
		dtype := pick(t, "dtype", floatTypes...)
		detect := t.reduction(core.ReduceMax, dtype, t.spiked(dtype, t.smooth(dtype, 1)))
		rows, cols := detect.x.Shape[0], detect.x.Shape[1]
		maximum := detect
		detect.probs = pick(t, "dtype of probs", dtype, floatTypes[t.IntN(len(floatTypes))])
		detect.limit = t.limit(detect.probs, cols, 0.5, 0.9, 0.97, -0.25)
		if rows > 0 && pick(t, "no ids", true, false, false) {
			detect.ids, detect.firstID, detect.rows = array{}, 0, rows
			maximum.ids = compact(core.Int32, func(i int) uint64 { return uint64(i) }, rows)
			maximum.firstID, maximum.rows = 0, rows
		}
		parts := t.onGPU(func(s *side) error {
			p := maximum.plan(s)
			t.must(s.Reduce(p))
			layout := core.RowMajor([]int{maximum.rows, cols}, nil)
			converted := core.View{Addr: s.result(detect.probs, maximum.rows*cols), DType: detect.probs, Layout: layout}
			maxima := core.View{Addr: p.Dst, DType: dtype, Layout: layout}
			t.must(s.Copy(core.PlanCopy(converted, maxima, make([]int, 3*core.MaxRank))))
			table := matrixOf(converted.Addr, detect.probs, layout)
			probs := s.result(detect.probs, maximum.rows*cols)
			t.must(s.Sigmoid(probs, table))
			table.Addr = probs
			keep := s.result(core.Bool, maximum.rows)
			return s.Threshold(core.ThresholdPlan{Dst: keep, X: table, Limit: detect.limit(s), ByRow: true})
		})
		t.expectSame(t.onGPU(detect.run), parts[2:], exactly)
	})
}

// The simulator, or compute-sanitizer, fails any access outside the operands.
func TestKernelReduceSurvivesBadIDs(t *testing.T) {
	property(t, 50, func(t trial) {
		op := pick(t, "op", core.ReduceMean, core.ReduceArgmax, core.ReduceMax)
		r := t.reduction(op, core.Float32, t.coarse(core.Float32))
		if op == core.ReduceMax {
			r.probs, r.limit = core.Float32, t.limit(core.Float32, r.x.Shape[1], 0.5)
		}
		run, salt := pick(t, "run of equal ids", 1, 40, 900), t.Uint64()
		near := func(i int) uint64 { return uint64(i/run+1)*salt>>32%uint64(r.rows+4) - 2 }
		r.firstID = pick(t, "first id", 0, 0, 0, math.MinInt64)
		ids := []values{near, near, t.anyBits}[t.IntN(3)]
		r.ids = t.input(pick(t, "id type", integerTypes...), ids, r.x.Shape[0])
		for _, out := range t.runOn(core.CUDA(0), variant{lead: 1}, r.run) {
			if out.data[out.DType.Size()-1] != sentinel {
				t.Fatalf("the element before the result was overwritten")
			}
		}
		if !simdriver.Active() {
			return
		}
		for _, violation := range simdriver.Violations() {
			// Unsorted ids send several threads to one row of the result, whose value is then unspecified.
			if !strings.Contains(violation, "race on global memory: it writes") {
				t.Fatalf("%s", violation)
			}
		}
	})
}

func TestKernelSumsDoNotDependOnLayout(t *testing.T) {
	property(t, 25, func(t trial) {
		dtype := pick(t, "dtype", core.Float32, core.Float64)
		// Huge terms that cancel make the order of the additions show.
		terms := func(i int) uint64 { return encode(dtype, math.Ldexp(float64(i%7-3), i*i%5*30)+float64(i%11)/3) }
		r := t.reduction(core.ReduceSum, dtype, terms)
		r.x = t.strided(dtype, terms, r.x.Shape...)
		got := t.onGPU(r.run)
		r.x = compact(dtype, terms, r.x.Shape...)
		t.expectSame(got, t.onGPU(r.run), exactly)
	})
}

func constant(bits uint64) values { return func(int) uint64 { return bits } }

func TestKernelSumOfAMillionRows(t *testing.T) {
	single := largeTrial(t)
	const rows = 1_000_000
	for dtype, tolerance := range map[core.DType]float64{core.Float16: 5e-4, core.Float32: 1e-6, core.Float64: 1e-14} {
		term := core.RoundTo(dtype, 0.01)
		x, ids := compact(dtype, constant(encode(dtype, term)), rows, 1), compact(core.Int8, constant(0), rows)
		got := decode(dtype, single.onGPU(reduction{op: core.ReduceSum, x: x, ids: ids, rows: 1}.run)[0].bits(0))
		if want := term * rows; !within(dtype, tolerance, 0)(got, want) {
			t.Errorf("the %v sum is %v, want %v", dtype, got, want)
		}
	}
}

func TestKernelReduceWideRowsAndHugeGaps(t *testing.T) {
	single := largeTrial(t)
	for _, c := range []struct{ rows, cols, longest, gap int }{{9, 30522, 4, 2}, {20, 1, 1, 200_000}} {
		slots, needed := single.segments(c.rows, c.longest, c.gap)
		x := compact(core.Float32, single.anyBits, c.rows, c.cols)
		ids := compact(core.Int64, listed(slots), c.rows)
		single.matchesCPU(upToZeros, reduction{op: core.ReduceMax, x: x, ids: ids, rows: needed + c.gap}.run)
	}
}

func TestKernelSumsOfBFloat16SpanItsRange(t *testing.T) {
	single := newTrial(t)
	for _, term := range []float64{0x1.fep127, 0x1p-133} {
		x, ids := compact(core.BFloat16, constant(encode(core.BFloat16, term)), 3000, 1), compact(core.Int8, constant(0), 3000)
		if got := decode(core.BFloat16, single.onGPU(reduction{op: core.ReduceMean, x: x, ids: ids, rows: 1}.run)[0].bits(0)); got != term {
			t.Errorf("the mean of many %v is %v", term, got)
		}
	}
}

// These are cut for the sake of more blocks, or into slabs as wide as a tile can hold.
func TestKernelReduceInputsThatFillADevice(t *testing.T) {
	single := largeTrial(t)
	for _, shape := range [][2]int{{14000, 10}, {450, 297}, {5, 27000}, {5, 9000}} {
		x := single.strided(core.Float32, single.coarse(core.Float32), shape[:]...)
		slots, needed := single.segments(shape[0], 50, 1)
		ids := compact(core.Int32, listed(slots), shape[0])
		single.matchesCPU(upToZeros, reduction{op: core.ReduceSum, x: x, ids: ids, rows: needed}.run)
		single.matchesCPU(exactly, folding(core.ReduceArgmin, x, 1<<1))
	}
}

// Wide rows that are not whole packs are read with their neighbours' bytes, which the first and the last do not have.
func TestKernelReduceSkewedRows(t *testing.T) {
	property(t, 20, func(t trial) {
		dtype := pick(t, "dtype", core.Uint8, core.Float16, core.Float32, core.Int64)
		rows, cols := pick(t, "rows", 1, 3, 200), pick(t, "cols", 129, 257, 129+t.IntN(200))
		layout := core.Layout{Shape: []int{rows, cols}, Strides: []int{cols + t.IntN(3), 1}}
		slots, needed := t.segments(rows, 4, 0)
		x, ids := layOut(dtype, layout, t.IntN(16), t.coarse(dtype)), compact(core.Int32, listed(slots), rows)
		t.matchesCPU(upToZeros, reduction{op: core.ReduceSum, x: x, ids: ids, rows: needed}.run)
	})
}

func TestKernelReduceFindsBadIDs(t *testing.T) {
	property(t, 40, func(t trial) {
		defer simulate("races", false)() // bad ids send several threads to one row of the result
		rows, cols := t.shape(30000)
		slots, needed := t.segments(rows, pick(t, "longest segment", 1, 50, 5000), 3)
		at := pick(t, "place", 0, rows-1, t.IntN(rows), min(1024, rows-1))
		slots[at] = pick(t, "id", slots[at], slots[at]-1, slots[at]+1, -1, needed)
		want := slices.IsSorted(slots) && slots[0] >= 0 && slots[rows-1] < needed
		r := reduction{op: core.ReduceMax, x: compact(core.Float32, t.coarse(core.Float32), rows, cols), rows: needed}
		r.ids = t.strided(pick(t, "id type", core.Int32, core.Int64, core.Uint64), listed(slots), rows)
		t.onGPU(func(s *side) error {
			got, err := s.Queue.(core.IDChecker).ReduceAndCheck(r.plan(s))
			if got != want {
				t.Fatalf("the ids are good: got %v, want %v", got, want)
			}
			return err
		})
	})
}
