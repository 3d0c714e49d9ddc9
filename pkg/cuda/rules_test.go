//go:build cuda

package cuda

import (
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

// Besides what they assert, these tests fail on any unordered access or dead handle that the simulator sees.

func TestContextIsCurrentOnlyDuringACall(t *testing.T) {
	r := onSimulator(t)
	s := r.create(legacy, 1)
	for range 50 {
		r.on(legacy, func(q core.Queue) error {
			// A goroutine that is not locked to its thread is likely to wake on another.
			done := make(chan struct{})
			go func() {
				runtime.LockOSThread()
				close(done)
				time.Sleep(200 * time.Microsecond)
			}()
			<-done
			return transferHost(q, s, core.Write, filled(2))
		})
	}
	r.expectAndRelease(legacy, s, 2)
	r.expectNoContextPushed()
}

func TestWorkRunsOnTheStreamNamed(t *testing.T) {
	r := onSimulator(t)
	side := r.sideStream()
	for named, want := range map[core.Stream]core.Stream{0: legacy, legacy: legacy, side: side} {
		s := r.create(named, 3)
		if got := r.LastStream(s); got != want {
			t.Errorf("the last stream after work on %#x is %#x, want %#x", named, got, want)
		}
		result := peer.Read(s.Addr, blockBytes, want)
		peer.Wait(want)
		r.expectBytes(result(), 3)
		s.Release()
	}
	elsewhere := simdriver.Device(1).NewStream(false)
	defer peer.DestroyStream(elsewhere)
	if _, err := r.Open(elsewhere); !errors.Is(err, core.ErrValue) {
		t.Errorf("a stream of another device gave %v", err)
	}
}

func TestReadsWaitForWrites(t *testing.T) {
	r := onSimulator(t)
	first, second := r.sideStream(), r.sideStream()
	for _, streams := range [][2]core.Stream{{first, second}, {legacy, first}, {first, legacy}} {
		r.expectAndRelease(streams[1], r.create(streams[0], 4), 4)
	}
}

func TestWritesWaitForReadsAndWrites(t *testing.T) {
	r := onSimulator(t)
	s := r.create(r.sideStream(), 5)
	copies := []*core.Storage{r.copyOf(r.sideStream(), s), r.copyOf(legacy, s), r.copyOf(r.sideStream(), s)}
	r.write(r.sideStream(), s, filled(6))
	r.write(r.sideStream(), s, filled(7))
	r.expectAndRelease(legacy, s, 7)
	for _, copied := range copies {
		r.expectAndRelease(legacy, copied, 5)
	}
}

func TestReadsDoNotWaitForEachOther(t *testing.T) {
	r := onSimulator(t)
	busy, other := r.sideStream(), r.sideStream()
	s := r.create(legacy, 8)
	copied := r.copyOf(busy, s)
	defer copied.Release()
	before := peer.Read(copied.Addr, blockBytes, busy)
	later := r.copyOf(busy, s)
	defer later.Release()
	r.expectAndRelease(other, s, 8)
	if before() != nil {
		t.Error("a read waited for another stream's read")
	}
	peer.Wait(busy)
}

func TestAReadThatEndsDuringAWriteIsNotForgotten(t *testing.T) {
	r := onSimulator(t)
	s := r.create(legacy, 9)
	var copied *core.Storage
	r.on(legacy, func(q core.Queue) error {
		err := q.Use(s, core.Write)
		copied = r.copyOf(r.sideStream(), s)
		return err
	})
	s.Release()
	r.call()
	r.expectAndRelease(legacy, copied, 9)
}

func TestAnImportCountsAsAWrite(t *testing.T) {
	r := onSimulator(t)
	producer := r.sideStream()
	s, _ := r.borrow(producer, 10)
	if got := r.LastStream(s); got != producer {
		t.Errorf("the last stream is %#x, want the producer's", got)
	}
	r.expectAndRelease(r.sideStream(), s, 10)
}

func TestSharedStorageFollowsOtherLibrariesWork(t *testing.T) {
	r := onSimulator(t)
	blocking := peer.NewStream(true)
	defer peer.DestroyStream(blocking)
	borrowed, _ := r.borrow(legacy, 11)
	exported := r.create(legacy, 11)
	r.use(legacy, exported, core.ExportUnordered)
	for _, s := range []*core.Storage{borrowed, exported} {
		r.must(r.Synchronize())
		peer.Write(s.Addr, filled(12), blocking)
		r.expectBytes(r.read(r.sideStream(), s), 12)

		peer.Write(s.Addr, filled(13), legacy)
		r.must(r.ExportAndWait(s))
		r.expectBytes(r.peerReads(r.sideStream(), s), 13)
		s.Release()
	}
}

func (r rig) peerReads(stream core.Stream, s *core.Storage) []byte {
	result := peer.Read(s.Addr, s.Size, stream)
	peer.Wait(stream)
	return result()
}

func TestHandOverHoldsTheProducerBack(t *testing.T) {
	r := onSimulator(t)
	producer := r.sideStream()
	s, _ := r.borrow(producer, 14)
	copied := r.copyOf(r.sideStream(), s)
	r.use(producer, s, core.HandOver)
	peer.Write(s.Addr, filled(15), producer)
	peer.Wait(producer)
	s.Release()
	r.expectAndRelease(legacy, copied, 14)
}

func TestExportOrdersTheConsumerWithoutBlocking(t *testing.T) {
	r := onSimulator(t)
	consumer := r.sideStream()
	s := r.create(r.sideStream(), 16)
	defer s.Release()
	r.expectCount("host_waits", 0, func() { r.use(consumer, s, core.Export) })
	r.expectBytes(r.peerReads(consumer, s), 16)
}

func TestExportAndWaitWaitsOnlyWhileWorkIsPending(t *testing.T) {
	r := onSimulator(t)
	s := r.create(r.sideStream(), 17)
	defer s.Release()
	r.must(r.ExportAndWait(s))
	r.expectBytes(r.peerReads(r.sideStream(), s), 17)
	r.expectCount("host_waits", 0, func() { r.must(r.ExportAndWait(s)) })
}

func TestAStreamMayBeDestroyedAndItsHandleReused(t *testing.T) {
	r := onSimulator(t)
	first := peer.NewStream(false)
	s, dropped := r.create(first, 18), r.create(first, 18)
	peer.DestroyStream(first)
	if second := r.sideStream(); second != first {
		t.Fatalf("the simulator did not reuse handle %#x", first)
	}
	dropped.Release()
	r.expectAndRelease(first, s, 18)
}

func TestThePerThreadHandleIsNeverKept(t *testing.T) {
	r := onSimulator(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	created := make(chan *core.Storage)
	go func() { created <- r.create(core.PerThreadStream, 19) }()
	s := <-created
	if got := r.LastStream(s); got != legacy {
		t.Errorf("the last stream is %#x, want 1", got)
	}
	r.expectAndRelease(core.PerThreadStream, s, 19)
}

func TestBorrowedMemoryGoesBackAfterOurWork(t *testing.T) {
	r := onSimulator(t)
	for _, stream := range []core.Stream{legacy, r.sideStream()} {
		source, sourceReleases := r.borrow(legacy, 20)
		target, targetReleases := r.borrow(legacy, 0)
		r.must(r.Synchronize())
		copied := r.copyOf(stream, source)
		r.write(stream, target, filled(21))
		source.Release()
		target.Release()
		r.call()
		r.letWorkerSweep()
		if sourceReleases.Load()+targetReleases.Load() != 0 {
			t.Error("memory went back with work queued on it")
		}
		r.must(r.Synchronize())
		if sourceReleases.Load() != 1 || targetReleases.Load() != 1 {
			t.Errorf("%d and %d releases, want 1 each", sourceReleases.Load(), targetReleases.Load())
		}
		r.expectAndRelease(legacy, copied, 20)
	}
}

func TestExportedMemoryWaitsForAFence(t *testing.T) {
	exports := map[string]func(rig, core.Stream, *core.Storage){
		"ordered":   func(r rig, to core.Stream, s *core.Storage) { r.use(to, s, core.Export) },
		"unordered": func(r rig, to core.Stream, s *core.Storage) { r.use(to, s, core.ExportUnordered) },
		"settled":   func(r rig, _ core.Stream, s *core.Storage) { r.must(r.ExportAndWait(s)) },
	}
	for name, export := range exports {
		for driver, old := range map[string]bool{"new driver": false, "old driver": true} {
			t.Run(name+", "+driver, func(t *testing.T) {
				r := onSimulator(t)
				simdriver.OldDriver(old)
				consumer := r.sideStream()
				borrowed, releases := r.borrow(legacy, 22)
				var results []func() []byte
				for _, s := range []*core.Storage{r.create(legacy, 22), borrowed} {
					peer.Wait(legacy)
					export(r, consumer, s)
					results = append(results, peer.Read(s.Addr, blockBytes, consumer))
					s.Release()
				}
				r.expectCount("fences", 1, r.call)
				r.letWorkerSweep()
				peer.Wait(legacy)
				simdriver.Hold(false)
				r.eventually("the memory goes back", func() bool { return releases.Load() == 1 })
				for _, result := range results {
					r.expectBytes(result(), 22)
				}
			})
		}
	}
}

func TestFencesAreBatchedAndOnlyIssuedByCalls(t *testing.T) {
	r := onSimulator(t)
	exportAndRelease := func() {
		s := r.create(legacy, 23)
		r.use(legacy, s, core.Export)
		s.Release()
	}
	r.expectCount("fences", 0, func() {
		for range fenceBlocks {
			exportAndRelease()
		}
		r.letWorkerSweep()
	})
	r.expectCount("fences", 1, r.call)
}

func TestFreeOnlyEnqueues(t *testing.T) {
	r := onSimulator(t)
	borrowed, _ := r.borrow(legacy, 24)
	own := r.create(legacy, 24)
	tracking.Lock() // as another call might hold it
	r.expectCount("calls", 0, func() {
		borrowed.Release()
		own.Release()
	})
	tracking.Unlock()
	if live := r.Stats().LiveBytes; live != 0 {
		t.Errorf("%d bytes are live after the release", live)
	}
}

func TestAnIdleLibraryHandsMemoryBackAndThenSleeps(t *testing.T) {
	r := onSimulator(t)
	simdriver.Hold(false)
	s, releases := r.borrow(legacy, 25)
	r.copyOf(legacy, s).Release()
	s.Release()
	r.expectAllHandedBack(releases)
	r.eventually("the worker sleeps", func() bool {
		before := simdriver.Counter("background_calls")
		time.Sleep(2 * longestPause)
		return simdriver.Counter("background_calls") == before
	})
}

func TestEveryCallHandsMemoryBack(t *testing.T) {
	r := onSimulator(t)
	for range 20 { // the worker may win some
		s, releases := r.borrow(legacy, 26)
		peer.Wait(legacy)
		s.Release()
		r.call()
		r.finishHooks()
		if releases.Load() != 1 {
			t.Fatal("a call left finished memory with us")
		}
	}
}

func TestTheWorkerLeavesAGraphCaptureAlone(t *testing.T) {
	r := onSimulator(t)
	borrowed, releases := r.borrow(legacy, 27)
	own := r.create(legacy, 27)
	simdriver.Hold(false)
	defer peer.Capture(peer.NewStream(true))()
	borrowed.Release()
	own.Release()
	r.eventually("the memory goes back", func() bool { return releases.Load() == 1 })
	r.letWorkerSweep()
}

func TestHooksRunWithNoLockHeld(t *testing.T) {
	r := onSimulator(t)
	inner, innerReleases := r.borrow(legacy, 28)
	r.borrowWith(func() { panic("a careless hook") }).Release()
	r.borrowWith(func() {
		r.copyOf(legacy, inner).Release()
		if err := r.Synchronize(); err != nil {
			t.Error(err)
		}
		inner.Release()
	}).Release()
	r.must(r.Synchronize())
	if innerReleases.Load() != 1 {
		t.Error("Synchronize left the storage that a hook released")
	}
}

func (r rig) borrowWith(release func()) *core.Storage {
	return r.borrowAt(r.sideStream(), 0, 0, release)
}

func TestSynchronizeWaitsForAHookOnTheWorker(t *testing.T) {
	r := onSimulator(t)
	begun := make(chan struct{})
	var ended atomic.Bool
	r.borrowWith(func() {
		close(begun)
		time.Sleep(30 * time.Millisecond)
		ended.Store(true)
	}).Release()
	<-begun
	r.must(r.Synchronize())
	if !ended.Load() {
		t.Error("Synchronize returned while a hook was running")
	}
}

func TestACallUnderCaptureIsRefusedAndLeavesTheCaptureWhole(t *testing.T) {
	r := onSimulator(t)
	borrowed, _ := r.borrow(legacy, 29)
	side, blocking := r.sideStream(), peer.NewStream(true)
	defer peer.DestroyStream(blocking)
	for _, c := range []struct{ captured, used core.Stream }{
		{side, side}, {blocking, blocking}, {blocking, legacy},
		{blocking, side}, // which must follow the legacy stream, since the memory is shared
	} {
		end := peer.Capture(c.captured)
		err := r.try(c.used, func(q core.Queue) error { return q.Use(borrowed, core.Write) })
		if nodes := end(); nodes != 0 || err == nil || !strings.Contains(err.Error(), "being captured") {
			t.Errorf("%+v: the graph has %d nodes, and the call gave %v", c, nodes, err)
		}
	}
	r.expectAndRelease(side, borrowed, 29)
}

func TestAFenceDoesNotStandForAnotherDevicesRead(t *testing.T) {
	first, second := onSimulator(t), onAnyDriver(t, 1)
	s, releases := first.borrow(legacy, 30)
	first.use(legacy, s, core.Export)
	copied := second.copyOf(legacy, s)
	s.Release()
	first.expectCount("fences", 1, first.call)
	peer.Wait(legacy)
	first.must(first.ReleaseFinished())
	if releases.Load() != 0 {
		t.Error("the memory went back under the other device's copy")
	}
	second.expectAndRelease(legacy, copied, 30)
}

func TestAFenceDoesNotPassWhatWasReleasedAfterItsStart(t *testing.T) {
	r := onSimulator(t)
	s, releases := r.borrow(legacy, 31)
	r.use(legacy, s, core.Export)
	r.must(r.Synchronize())
	tracking.Lock()
	// The lock is free only while a fence waits, so the release falls within the last of these.
	released, sorted := false, make(chan error, 1)
	go func() {
		sorted <- locked(func() error {
			s.Release()
			released = true
			return r.sortInbox(nil)
		})
	}()
	var err error
	for !released && err == nil {
		err = r.context.Do(r.fenceOnHost)
	}
	tracking.Unlock()
	r.must(errors.Join(err, <-sorted))
	r.must(r.ReleaseFinished())
	if releases.Load() != 0 {
		t.Error("the memory went back with no fence behind its consumer's work")
	}
}

func TestAnotherDevicesKernelsCanReadResults(t *testing.T) {
	r := onSimulator(t)
	s := r.create(legacy, 32)
	defer s.Release()
	peer.Wait(legacy)
	simdriver.Device(1).Probe("probe_strided", s.Addr, 1, legacy)
	simdriver.Synchronize()
	if found := simdriver.Violations(); len(found) > 0 {
		t.Error(found)
	}
}
