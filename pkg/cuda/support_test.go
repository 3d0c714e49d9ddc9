//go:build cuda

package cuda

import (
	"bytes"
	"cmp"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

const (
	legacy     = core.LegacyStream
	blockBytes = 256
	peer       = simdriver.Device(0) // another library on the first device
)

// rig drives one device as package tensor does, and checks at the end that everything went back.
type rig struct {
	*device
	t testing.TB
}

// onAnyDriver runs on a GPU as well as on the simulator. That holds all work back until the host waits
// for it, so that a missing wait always shows.
func onAnyDriver(t testing.TB, ordinal int) rig {
	t.Helper()
	if count, err := DeviceCount(); count <= ordinal {
		t.Skipf("needs CUDA device %d: %v", ordinal, err)
	}
	d, err := findDevice(ordinal)
	r := rig{d, t}
	r.must(err)
	if simdriver.Active() {
		simdriver.Watch(t)
		simdriver.Hold(true)
	}
	t.Cleanup(func() {
		if simdriver.Active() {
			simdriver.Reset()
		}
		r.must(d.EmptyCache())
		if stats := d.Stats(); stats != (core.MemoryStats{}) {
			t.Errorf("memory is left on %v: %+v", d.id, stats)
		}
	})
	return r
}

func onSimulator(t *testing.T) rig {
	t.Helper()
	simdriver.Require(t)
	return onAnyDriver(t, 0)
}

func (r rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r rig) try(stream core.Stream, work func(core.Queue) error) error {
	q, err := r.Open(stream)
	if err != nil {
		return err
	}
	return cmp.Or(work(q), q.Close())
}

func (r rig) on(stream core.Stream, work func(core.Queue) error) {
	r.t.Helper()
	r.must(r.try(stream, work))
}

// call is any entry to the back end.
func (r rig) call() { r.on(legacy, func(core.Queue) error { return nil }) }

func (r rig) sideStream() core.Stream {
	stream := peer.NewStream(false)
	r.t.Cleanup(func() { peer.DestroyStream(stream) })
	return stream
}

func at(s *core.Storage) core.Location { return core.Location{Device: s.Device, Addr: s.Addr} }

func filled(value byte) []byte { return bytes.Repeat([]byte{value}, blockBytes) }

// transferHost uploads or downloads all of data.
func transferHost(q core.Queue, s *core.Storage, access core.Access, data []byte) error {
	var pinner runtime.Pinner
	pinner.Pin(&data[0])
	defer pinner.Unpin()
	dst, src := at(s), core.Location{Addr: core.AddrOf(unsafe.Pointer(&data[0]))}
	if access == core.Read {
		dst, src = src, dst
	}
	if err := q.Use(s, access); err != nil {
		return err
	}
	return q.Transfer(dst, src, len(data))
}

func (r rig) alloc(stream core.Stream, size int) (s *core.Storage) {
	r.t.Helper()
	r.on(stream, func(q core.Queue) (err error) {
		s, err = q.Alloc(size)
		return err
	})
	return s
}

func (r rig) write(stream core.Stream, s *core.Storage, data []byte) {
	r.t.Helper()
	r.on(stream, func(q core.Queue) error { return transferHost(q, s, core.Write, data) })
}

func (r rig) create(stream core.Stream, value byte) *core.Storage {
	r.t.Helper()
	s := r.alloc(stream, blockBytes)
	r.write(stream, s, filled(value))
	return s
}

func (r rig) read(stream core.Stream, s *core.Storage) []byte {
	r.t.Helper()
	data := make([]byte, s.Size)
	r.on(stream, func(q core.Queue) error { return transferHost(q, s, core.Read, data) })
	return data
}

// copyOf queues a read of s into new storage, and waits for nothing.
func (r rig) copyOf(stream core.Stream, s *core.Storage) (result *core.Storage) {
	r.t.Helper()
	r.on(stream, func(q core.Queue) (err error) {
		if result, err = q.Alloc(s.Size); err != nil {
			return err
		}
		return cmp.Or(q.Use(s, core.Read), q.Transfer(at(result), at(s), s.Size))
	})
	return result
}

func (r rig) use(stream core.Stream, s *core.Storage, access core.Access) {
	r.t.Helper()
	r.on(stream, func(q core.Queue) error { return q.Use(s, access) })
}

// borrow imports memory that the peer is still filling on the stream. The hook frees it at once.
func (r rig) borrow(stream core.Stream, value byte) (s *core.Storage, releases *atomic.Int32) {
	r.t.Helper()
	addr, releases := peer.Malloc(blockBytes, simdriver.DeviceMemory), new(atomic.Int32)
	peer.Write(addr, filled(value), stream)
	freeStream := peer.NewStream(false)
	return r.borrowAt(stream, addr, blockBytes, func() {
		peer.Free(addr, freeStream)
		peer.DestroyStream(freeStream)
		releases.Add(1)
	}), releases
}

func (r rig) borrowAt(stream core.Stream, addr core.Addr, size int, release func()) (s *core.Storage) {
	r.t.Helper()
	r.on(stream, func(q core.Queue) (err error) {
		s, err = q.Borrow(addr, size, release)
		return err
	})
	return s
}

func (r rig) expectBytes(got []byte, value byte) {
	r.t.Helper()
	if !bytes.Equal(got, filled(value)) {
		r.t.Errorf("got %d bytes from %v on, want all to be %d", len(got), got[:min(len(got), 4)], value)
	}
}

// expectAndRelease reads s on a stream, for the last time.
func (r rig) expectAndRelease(stream core.Stream, s *core.Storage, value byte) {
	r.t.Helper()
	r.expectBytes(r.read(stream, s), value)
	s.Release()
}

// expectCount checks how far work moves one of the simulator's counters.
func (r rig) expectCount(counter string, want int, work func()) {
	r.t.Helper()
	before := simdriver.Counter(counter)
	work()
	if got := simdriver.Counter(counter) - before; got != want {
		r.t.Errorf("%s moved by %d, want %d", counter, got, want)
	}
}

func (r rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("timed out waiting until " + what)
		}
	}
}

func (r rig) expectNoContextPushed() {
	r.t.Helper()
	r.eventually("every context is popped", func() bool { return simdriver.Counter("pushed_contexts") == 0 })
}

func (r rig) expectAllHandedBack(releases *atomic.Int32) {
	r.t.Helper()
	r.eventually("all is handed back", func() bool { return releases.Load() == 1 && r.allocated.Load() == 0 })
}

// letWorkerSweep returns once the background worker has looked at the released blocks.
func (r rig) letWorkerSweep() {
	r.t.Helper()
	for range 3 {
		before := simdriver.Counter("background_calls")
		r.inbox.wakeWorker()
		r.eventually("the worker runs", func() bool { return simdriver.Counter("background_calls") > before+2 })
	}
}
