//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/tests/simdriver"
)

func (r rig) expectDriverError(err error) {
	r.t.Helper()
	named := err != nil && strings.Contains(err.Error(), "CUDA_ERROR_")
	if err != nil && (!named || !errors.Is(err, core.ErrCUDA) && !errors.Is(err, core.ErrMemory)) {
		r.t.Errorf("a driver failure came out as %q", err)
	}
}

// everyKindOfWork stops at the first error, and releases all that it made.
func everyKindOfWork(first, second rig, side core.Stream, borrows *atomic.Int32) (err error) {
	var own, cast, moved, borrowed *core.Storage
	addr := peer.Malloc(blockBytes, simdriver.DeviceMemory)
	defer func() {
		if borrowed == nil {
			peer.Free(addr, legacy)
		}
		for _, s := range []*core.Storage{own, cast, moved, borrowed} {
			if s != nil {
				s.Release()
			}
		}
	}()
	step := func(r rig, stream core.Stream, work func(core.Queue) error) {
		if err == nil {
			err = r.try(stream, work)
		}
	}
	step(first, legacy, func(q core.Queue) (err error) {
		if own, err = q.Alloc(blockBytes); err != nil {
			return err
		}
		_, err = q.(*queue).Scratch(blockBytes)
		return cmp.Or(err, transferHost(q, own, core.Write, filled(1)))
	})
	step(first, side, func(q core.Queue) (err error) {
		cast, err = castBytes(q, own)
		return err
	})
	step(first, side, func(q core.Queue) (err error) {
		borrows.Add(1)
		borrowed, err = q.Borrow(addr, blockBytes, func() {
			peer.Free(addr, legacy)
			borrows.Add(-1)
		})
		return cmp.Or(err, transferHost(q, borrowed, core.Write, filled(2)))
	})
	step(first, legacy, func(q core.Queue) error { return q.Use(borrowed, core.Export) })
	step(second, legacy, func(q core.Queue) (err error) {
		if moved, err = q.Alloc(blockBytes); err == nil {
			err = q.Use(cast, core.Read)
		}
		if err != nil {
			return err
		}
		return q.Transfer(at(moved), at(cast), blockBytes)
	})
	step(first, legacy, func(core.Queue) error { return first.ExportAndWait(own) })
	step(second, legacy, func(q core.Queue) error {
		data := make([]byte, blockBytes)
		err := transferHost(q, moved, core.Read, data)
		if err == nil {
			second.expectBytes(data, 1)
		}
		return err
	})
	return err
}

func expectNothingLeft(first, second rig, borrows *atomic.Int32) {
	first.t.Helper()
	first.must(cmp.Or(first.EmptyCache(), second.EmptyCache()))
	tracking.Lock()
	spare := len(first.spareEvents) + len(second.spareEvents)
	tracking.Unlock()
	allocations, events := simdriver.Counter("live_allocations"), simdriver.Counter("live_events")-spare
	if allocations != 0 || events != 0 || borrows.Load() != 0 {
		first.t.Fatalf("%d allocations, %d events and %d borrows are left", allocations, events, borrows.Load())
	}
	first.expectNoContextPushed()
}

func TestEveryCallMayFail(t *testing.T) {
	first, second := onSimulator(t), onAnyDriver(t, 1)
	side := first.sideStream()
	var borrows atomic.Int32
	for _, old := range []bool{false, true} {
		simdriver.OldDriver(old)
		failures := 0
		for reached := true; reached; failures++ {
			simdriver.Fail(failures + 1)
			first.expectDriverError(everyKindOfWork(first, second, side, &borrows))
			first.expectDriverError(first.try(side, func(core.Queue) error { return nil }))
			first.expectDriverError(cmp.Or(first.EmptyCache(), second.EmptyCache()))
			reached = simdriver.Fail(0) == 0
			first.must(everyKindOfWork(first, second, side, &borrows))
			expectNothingLeft(first, second, &borrows)
		}
		t.Logf("failed %d calls in turn", failures-1)
	}
}

func TestEveryCallOfTheWorkerMayFail(t *testing.T) {
	r := onSimulator(t)
	simdriver.Hold(false)
	for nth := 1; nth <= 16; nth++ {
		s, releases := r.borrow(legacy, 3)
		copied := r.copyOf(legacy, s)
		simdriver.FailBackground(nth)
		copied.Release()
		s.Release()
		r.expectAllHandedBack(releases)
	}
}

// Each failure needs a process of its own, since a device starts once.
func TestEveryCallOfTheStartMayFail(t *testing.T) {
	simdriver.Require(t)
	const variable, unreached = "GOTENSOR_TEST_FAILING_CALL", "the start needs fewer calls"
	if nth, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		if !startDespiteFailure(t, nth) {
			fmt.Println(unreached)
		}
		return
	}
	for nth, done := 1, false; !done; nth++ {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fmt.Sprint(variable, "=", nth), "GORACE=atexit_sleep_ms=0")
		output, err := child.CombinedOutput()
		if err != nil {
			t.Fatalf("failing call %d: %v\n%s", nth, err, output)
		}
		done = strings.Contains(string(output), unreached)
	}
}

func startDespiteFailure(t *testing.T, nth int) (reached bool) {
	if driver.Loaded() || len(core.RegisteredGPUs.Started()) > 0 {
		t.Error("the driver was loaded before its first use")
	}
	simdriver.Fail(nth)
	d, err := findDevice(0)
	r := rig{d, t}
	if err == nil {
		var s *core.Storage
		err = r.try(legacy, func(q core.Queue) (err error) {
			if s, err = q.Alloc(blockBytes); err != nil {
				return err
			}
			if err := transferHost(q, s, core.Write, filled(4)); err != nil {
				return err
			}
			return q.Copy(castPlan(s.Addr.Add(1), s.Addr, 1))
		})
		if s != nil {
			s.Release()
		}
	}
	r.expectDriverError(err)
	reached = simdriver.Fail(0) == 0

	first, second := onAnyDriver(t, 0), onAnyDriver(t, 1)
	for _, counter := range []string{"context_counts", "live_pools", "live_streams"} {
		if count := simdriver.Counter(counter); count != 2 {
			t.Errorf("%s is %d, want one for each device", counter, count)
		}
	}
	var borrows atomic.Int32
	first.must(everyKindOfWork(first, second, first.sideStream(), &borrows))
	expectNothingLeft(first, second, &borrows)
	if loads := simdriver.Counter("module_loads"); loads != 1 || !driver.Loaded() {
		t.Errorf("the module was loaded %d times, and Loaded is %v", loads, driver.Loaded())
	}
	return reached
}
