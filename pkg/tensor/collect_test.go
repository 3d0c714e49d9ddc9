package tensor_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/pkg/tensor"
)

const mebibyte = 1 << 20

// forgottenOnPurpose is how many tensors the tests have left to the collector.
var forgottenOnPurpose int

// expectReclaimed runs work, and then the collector, which must release so many tensors.
func expectReclaimed(t *testing.T, want int, work func()) {
	t.Helper()
	succeeds(t, tensor.EmptyCache())
	before := tensor.NumReclaimed()
	work()
	succeeds(t, tensor.EmptyCache())
	forgottenOnPurpose += tensor.NumReclaimed() - before
	equal(t, tensor.NumReclaimed()-before, want)
}

func statsOf(t tester, device tensor.Device) tensor.MemoryStats {
	stats, err := tensor.Stats(device)
	succeeds(t, err)
	return stats
}

// sevens gives a result that nothing releases.
func sevens(t tester, device tensor.Device, options ...tensor.Option) *tensor.Tensor {
	x, err := tensor.Full([]int{4}, int32(7), append(options, tensor.OnDevice(device))...)
	succeeds(t, err)
	return x
}

func TestDroppedResultsStayUnderAGibibyte(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		results := 100_000
		if device.IsCUDA() {
			results = 2000 // the simulated driver fills each allocation
		}
		expectReclaimed(t, results, func() {
			for range results {
				succeeds(t, second(tensor.Empty([]int{mebibyte}, tensor.Uint8, tensor.OnDevice(device))))
				if stats := statsOf(t, device); stats.LiveBytes+stats.CachedBytes > 1<<30 {
					t.Fatalf("the library holds %+v", stats)
				}
			}
		})
		equal(t, statsOf(t, device).LiveBytes, 0)
	})
}

func TestReleasedResultsStartNoCollection(t *testing.T) {
	succeeds(t, tensor.EmptyCache())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 1000 {
		x, err := tensor.Empty([]int{100 * mebibyte}, tensor.Uint8)
		succeeds(t, err)
		x.Release()
	}
	runtime.ReadMemStats(&after)
	equal(t, after.NumForcedGC-before.NumForcedGC, 1) // at the first peak
}

func TestAnOrdinaryCollectionReclaims(t *testing.T) {
	expectReclaimed(t, 1, func() {
		sevens(t, tensor.CPU)
		for deadline := time.Now().Add(time.Minute); statsOf(t, tensor.CPU).LiveBytes > 0; runtime.GC() {
			equal(t, time.Now().Before(deadline), true)
		}
	})
}

func TestAViewOutlivesItsForgottenParent(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		var view *tensor.Tensor
		expectReclaimed(t, 1, func() { view, _ = sevens(t, device).Index(tensor.Range(1, 3)) })
		equal(t, statsOf(t, device).LiveBytes, 16)
		holds[int32](t, view, 7, 7)
		expectReclaimed(t, 1, func() { view = nil })
		equal(t, statsOf(t, device).LiveBytes, 0)
	})
}

func TestTheCollectorLeavesExposedMemory(t *testing.T) {
	for name, expose := range map[string]func(*tensor.Tensor) error{
		"Data":           func(x *tensor.Tensor) error { return second(tensor.Data[int32](x)) },
		"DataPtr":        func(x *tensor.Tensor) error { x.DataPtr(); return nil },
		"Share":          func(x *tensor.Tensor) error { return x.Share(tensor.LegacyStream) },
		"ShareUnordered": (*tensor.Tensor).ShareUnordered,
	} {
		t.Run(name, func(t *testing.T) {
			expectReclaimed(t, 0, func() {
				x := sevens(t, tensor.CPU)
				view, _ := x.Index()
				succeeds(t, expose(view))
				view.Release()
				t.Cleanup(storageOf(x).Release)
			})
			equal(t, statsOf(t, tensor.CPU).LiveBytes, 16)
		})
	}
	// The pool gives the same block again, and it is a new memory.
	keeper(t)(sevens(t, tensor.CPU), nil) // so that the block's mapping stays
	expectReclaimed(t, 1, func() {
		x := sevens(t, tensor.CPU)
		x.DataPtr()
		x.Release()
		sevens(t, tensor.CPU)
	})
}

// storageOf lets a test drop the count of a tensor that it has forgotten.
func storageOf(x *tensor.Tensor) *core.Storage { return (*core.Array)(unsafe.Pointer(x)).Storage }

func TestDataStaysValidWhileItsTensorIsForgotten(t *testing.T) {
	var data []int32
	expectReclaimed(t, 0, func() {
		x := sevens(t, tensor.CPU)
		data, _ = tensor.Data[int32](x)
		t.Cleanup(storageOf(x).Release)
	})
	keeper(t)(tensor.Zeros([]int{4}, tensor.Int32))
	equal(t, data, []int32{7, 7, 7, 7})
}

func TestTheCollectorCallsNoUserFunction(t *testing.T) {
	allocator, released := newCountingAllocator(t, tensor.CPU), false
	expectReclaimed(t, 0, func() {
		x := sevens(t, tensor.CPU, tensor.WithAllocator(allocator))
		succeeds(t, second(x.Index()))
		wrapped, err := tensor.Wrap(tensor.Memory{
			Pointer: keeper(t)(sevens(t, tensor.CPU), nil).DataPtr(), DType: tensor.Int32, Release: func() { released = true },
		})
		succeeds(t, err)
		succeeds(t, second(wrapped.Index()))
		for range 2 {
			t.Cleanup(storageOf(x).Release)
		}
	})
	_, live := allocator.liveSize(0)
	equal(t, live, 1)
	equal(t, released, false)
}

// A program may have a finalizer of its own, which uses the tensor before it releases it.
func TestAFinalizerComesBeforeTheCollector(t *testing.T) {
	expectReclaimed(t, 0, func() {
		seen := make(chan []int32)
		runtime.SetFinalizer(sevens(t, tensor.CPU), func(x *tensor.Tensor) {
			_ = tensor.EmptyCache()
			values, _ := tensor.Values[int32](x)
			x.Release()
			seen <- values
		})
		runtime.GC()
		equal(t, <-seen, []int32{7, 7, 7, 7})
	})
}

// Each operand is unreachable while its operation runs, and another goroutine would write to its memory.
func TestOperandsOutliveTheirOperations(t *testing.T) {
	const goroutines, rounds, length = 3, 24, mebibyte / 4
	expectReclaimed(t, goroutines*rounds*3, func() {
		var group sync.WaitGroup
		for g := range int32(goroutines) {
			group.Go(func() {
				for round := range int32(rounds) {
					x, _ := tensor.Full([]int{length}, g+round)
					x, _ = x.Index(tensor.Stepped(-1, -length-1, -1))
					x, _ = tensor.Multiply(x, 2)
					if values, err := tensor.Values[int32](x); err != nil || slices.Min(values) != 2*(g+round) || slices.Max(values) != 2*(g+round) {
						t.Errorf("round %d of goroutine %d is wrong (%v)", round, g, err)
					}
					if round%4 == g {
						_ = tensor.EmptyCache()
					}
				}
			})
		}
		group.Wait()
	})
}

func TestAForgottenPlanIsReclaimed(t *testing.T) {
	mask := on(t, tensor.CPU, []int{1, 0, 1, 1}, 2, 2)
	expectReclaimed(t, 2, func() {
		plan, err := tensor.Batches(mask)
		succeeds(t, err)
		equal(t, len(slices.Collect(plan.All())), 1)
	})
}
