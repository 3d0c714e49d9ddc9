//go:build cuda

package cuda

import (
	"sync/atomic"
	"testing"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

const batchBytes = maxKeptAlive / 4

// borrowBatch imports new memory of the peer's, and counts it as held until it comes back.
func (r rig) borrowBatch(stream core.Stream, held *atomic.Int64) *core.Storage {
	addr := peer.Malloc(batchBytes, simdriver.DeviceMemory)
	held.Add(batchBytes)
	peer.Write(addr, filled(1), stream)
	return r.borrowAt(stream, addr, batchBytes, func() {
		peer.Free(addr, legacy)
		held.Add(-batchBytes)
	})
}

func TestDroppedMemoryThatWaitsForTheDeviceIsBounded(t *testing.T) {
	steps := map[string]func(rig, core.Stream, *atomic.Int64){
		"imports": func(r rig, stream core.Stream, held *atomic.Int64) { r.borrowBatch(stream, held).Release() },
		"arguments": func(r rig, stream core.Stream, held *atomic.Int64) {
			s := r.borrowBatch(stream, held)
			r.use(stream, s, core.Read)
			s.Release()
		},
		"exports": func(r rig, stream core.Stream, held *atomic.Int64) {
			s := r.alloc(stream, batchBytes)
			r.use(stream, s, core.Export)
			s.Release()
			held.Store(r.allocated.Load())
		},
	}
	for name, step := range steps {
		for _, failing := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				r := onSimulator(t)
				simdriver.Set("fail_queries", failing)
				var held atomic.Int64
				stream := r.sideStream()
				r.expectCount("host_waits", 0, func() {
					for range maxKeptAlive/batchBytes + 1 {
						step(r, stream, &held)
					}
				})
				for range 12 {
					if step(r, stream, &held); held.Load() > maxKeptAlive+batchBytes {
						t.Fatalf("%d bytes are held", held.Load())
					}
				}
				r.must(r.Synchronize())
				if r.keptAlive != 0 || len(r.loans) != 0 {
					t.Errorf("%d bytes in %d loans are still counted", r.keptAlive, len(r.loans))
				}
			})
		}
	}
}

func TestACallDoesNotWaitForItsOwnArguments(t *testing.T) {
	r := onSimulator(t)
	const size = 2 * maxKeptAlive
	first, second := peer.Malloc(size, simdriver.DeviceMemory), peer.Malloc(size, simdriver.DeviceMemory)
	r.expectCount("host_waits", 0, func() {
		for range 3 {
			x, y := r.borrowAt(legacy, first, size, nil), r.borrowAt(legacy, second, size, nil)
			r.on(legacy, func(q core.Queue) error {
				_ = q.Use(x, core.Read)
				_ = q.Use(y, core.Write)
				return q.Transfer(at(y), at(x), blockBytes)
			})
			x.Release()
			y.Release()
		}
	})
	r.expectCount("host_waits", 3, func() { r.alloc(legacy, 1).Release() })
	peer.Free(first, legacy)
	peer.Free(second, legacy)
}

func TestACallThatWaitsHandsBackWhatIsDue(t *testing.T) {
	for name, wait := range map[string]func(rig, *core.Storage){
		"a download":    func(r rig, s *core.Storage) { r.read(legacy, s) },
		"the interface": func(r rig, s *core.Storage) { r.must(r.ExportAndWait(s)) },
		"the peer's wait, then ReleaseFinished": func(r rig, _ *core.Storage) {
			peer.Wait(legacy)
			defer peer.Capture(r.sideStream())()
			r.must(r.ReleaseFinished())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := onSimulator(t)
			stuck, _ := r.borrow(r.sideStream(), 1)
			s, releases := r.borrow(legacy, 2)
			result := r.copyOf(legacy, s)
			defer result.Release()
			stuck.Release()
			s.Release()
			if wait(r, result); releases.Load() != 1 {
				t.Error("the argument is still held")
			}
		})
	}
}
