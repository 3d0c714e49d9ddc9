package cpu

import (
	"errors"
	"math"
	"testing"

	"gotensor/internal/core"
)

func TestBorrowReleasesWithTheLastCount(t *testing.T) {
	released := 0
	s, err := q.Borrow(64, 8, func() { released++ })
	if err != nil || !s.Retain() {
		t.Fatal(err)
	}
	for want := range 2 {
		if s.Release(); released != want {
			t.Fatalf("released %d times, want %d", released, want)
		}
	}
}

func TestReserve(t *testing.T) {
	for size, want := range map[int]error{
		0: nil, 8 << 20: nil, 1 << 45: core.ErrMemory, math.MaxInt: core.ErrMemory,
	} {
		if err := Reserve(size); !errors.Is(err, want) {
			t.Errorf("%d bytes gave %v, want %v", size, err, want)
		}
	}
}

// fewestAllocations takes the best of many calls, because under the race detector a sync.Pool drops values at random.
func fewestAllocations(call func()) float64 {
	fewest := math.Inf(1)
	for range 200 {
		fewest = min(fewest, testing.AllocsPerRun(1, call))
	}
	return fewest
}

func TestSmallOperationsDoNotAllocate(t *testing.T) {
	once(t, func(t trial) {
		x, dst := t.table(core.Float16, 6, 4), t.output(core.Float64, 6, 8)
		mask := core.Mask{Addr: place(t, t.mask(6)), Len: 6}
		reduce, _ := t.plan(core.ReduceMax, x)
		reduce.Dst = t.guarded(8 * reduce.Segments.Count)
		reduce.Detection = core.Detection{DType: x.DType, Keep: t.guarded(reduce.Segments.Count)}
		result := into(dst)
		allocations := fewestAllocations(func() {
			_, err := q.Survey(reduce.Segments.IDs)
			for _, err := range []error{
				err, q.Reduce(reduce), q.Sigmoid(dst.Addr, reduce.X), q.Softmax(dst.Addr, reduce.X),
				q.Threshold(core.ThresholdPlan{Dst: dst.Addr, X: reduce.X, ByRow: true}),
				q.RowRanges(result, mask), q.FilterRows(result, core.RowSource{Matrix: reduce.X}, mask),
				copyMatrix(compact(dst.Addr, core.Float32, 6, 4), x),
			} {
				if err != nil {
					t.Fatalf("%v", err)
				}
			}
		})
		if allocations != 0 {
			t.Errorf("made %v Go allocations", allocations)
		}
	})
}

// These pass through the widest scratch buffers, and the paths for rows that no tile holds.
func TestWideRows(t *testing.T) {
	once(t, func(t trial) {
		t.verifySoftmax(t.table(core.Float16, 1, 300_000))
		t.verifyTopK(t.table(core.Float32, 1, 30_522), 30_522)
		t.verifyTopK(t.table(core.BFloat16, 2, 30_522), 100)
		for _, dtype := range []core.DType{core.Float64, core.Float16, core.Uint32} {
			x := t.output(dtype, 2*panelCols+1, 70)
			fill(x, 0)
			for _, op := range []core.ReduceOp{core.ReduceSum, core.ReduceArgmax} {
				t.verifyReduce(t.plan(op, x.transposed()))
			}
		}
	})
}
