//go:build cuda

package cuda

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

const megabyte = 1 << 20

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestRoundTrips(t *testing.T) {
	r := onAnyDriver(t, 0)
	for _, size := range []int{1, 255, uploadChunk + 1, ringBytes + 3*uploadChunk - 7} {
		data := randomBytes(size)
		s := r.alloc(legacy, size)
		r.write(legacy, s, data)
		if live := r.Stats().LiveBytes; live != size || s.Addr%64 != 0 {
			t.Errorf("%d bytes lie at %#x and count as %d", size, s.Addr, live)
		}
		if !bytes.Equal(r.read(core.PerThreadStream, s), data) {
			t.Errorf("%d bytes came back changed", size)
		}
		s.Release()
	}
	r.alloc(legacy, 0).Release()
}

func TestLoweringTheCacheLimitGivesMemoryBack(t *testing.T) {
	r := onAnyDriver(t, 0)
	r.alloc(legacy, 64*megabyte).Release()
	r.must(r.Synchronize())
	defer r.cacheLimit.Store(r.cacheLimit.Load())
	before := r.Stats().CachedBytes
	r.must(r.SetCacheLimit(0))
	if after := r.Stats().CachedBytes; before < 64*megabyte || after != 0 {
		t.Errorf("the cache went from %d to %d bytes", before, after)
	}
}

func TestPeerCopies(t *testing.T) {
	first, second := onAnyDriver(t, 0), onAnyDriver(t, 1)
	s := first.create(legacy, 1)
	early := second.copyOf(legacy, s)
	first.write(legacy, s, filled(2))
	late := second.copyOf(legacy, s)
	s.Release()
	first.must(first.Synchronize())
	if left := first.allocated.Load(); left != 0 {
		t.Errorf("Synchronize left %d bytes waiting for the other device", left)
	}
	second.expectAndRelease(legacy, early, 1)
	second.expectAndRelease(legacy, late, 2)
}

func TestSmallUploadsNeverWait(t *testing.T) {
	r := onSimulator(t)
	s := r.alloc(legacy, blockBytes)
	var copies []*core.Storage
	r.expectCount("host_waits", 0, func() {
		for i := range 1000 {
			r.write(legacy, s, filled(byte(i)))
			copies = append(copies, r.copyOf(legacy, s))
		}
	})
	s.Release()
	for i, copied := range copies {
		r.expectAndRelease(legacy, copied, byte(i))
	}
	r.must(r.Synchronize())
	if events := simdriver.Counter("live_events"); events > 3*maxSpareEvents {
		t.Errorf("%d events are left", events)
	}
}

func TestUploadsTakeLittleHostMemory(t *testing.T) {
	r := onAnyDriver(t, 0)
	peak := func() int {
		var usage syscall.Rusage
		r.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return int(usage.Maxrss) << 10
	}
	piece := randomBytes(16 * megabyte)
	s := r.alloc(legacy, len(piece))
	defer s.Release()
	r.write(legacy, s, piece)
	before := peak()
	r.on(legacy, func(q core.Queue) (err error) {
		for i := 0; i < 64 && err == nil; i++ {
			err = transferHost(q, s, core.Write, piece)
		}
		return err
	})
	if growth := peak() - before; growth > 64*megabyte-ringBytes {
		t.Errorf("uploading 1 GiB raised the peak of host memory by %d bytes", growth)
	}
}

func TestManyStreamsLeaveFewUses(t *testing.T) {
	r := onSimulator(t)
	s := r.create(legacy, 3)
	var copies []*core.Storage
	for range 200 {
		copies = append(copies, r.copyOf(r.sideStream(), s))
		if uses := len(s.Block.(*block).uses); uses > maxUses {
			t.Fatalf("the storage has %d uses", uses)
		}
	}
	r.write(legacy, s, filled(4))
	r.expectAndRelease(legacy, s, 4)
	for _, copied := range copies {
		r.expectAndRelease(legacy, copied, 3)
	}
}

func TestAStreamReusesItsOwnMemoryWithoutWaiting(t *testing.T) {
	r := onSimulator(t)
	before := peer.MemoryUsed()
	for _, stream := range []core.Stream{legacy, r.sideStream()} {
		r.expectCount("host_waits", 0, func() {
			for range 100 {
				r.alloc(stream, megabyte).Release()
			}
		})
	}
	// The worker may take a few out of the inbox first.
	if used := peer.MemoryUsed() - before; used > 50*megabyte {
		t.Errorf("200 results of 1 MiB, one at a time, took %d bytes", used)
	}
}

func TestAFailedAllocationReclaimsEverythingFirst(t *testing.T) {
	r := onSimulator(t)
	peer.SetMemoryLimit(peer.MemoryUsed() + 4*megabyte)
	exported, busy := r.alloc(legacy, megabyte), r.alloc(r.sideStream(), megabyte)
	r.use(legacy, exported, core.Export)
	addr := peer.Malloc(megabyte, simdriver.DeviceMemory)
	r.borrowAt(r.sideStream(), addr, megabyte, func() { peer.Free(addr, legacy) }).Release()
	exported.Release()
	busy.Release()
	all := r.alloc(legacy, 4*megabyte)
	defer all.Release()
	for _, size := range []int{1, 1 << 62} {
		err := r.try(legacy, func(q core.Queue) error {
			_, err := q.Alloc(size)
			return err
		})
		if !errors.Is(err, core.ErrMemory) {
			t.Errorf("allocating %d bytes of a full device gave %v", size, err)
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	r := onSimulator(t)
	simdriver.Hold(false)
	limit := r.properties.Bytes / cacheShare
	var held []*core.Storage
	for range 12 {
		held = append(held, r.alloc(legacy, limit/3))
	}
	for _, s := range held {
		s.Release()
		r.call()
	}
	r.eventually("the cache shrinks", func() bool { return r.Stats().CachedBytes <= limit })
	if r.Stats().CachedBytes == 0 {
		t.Error("nothing is cached")
	}
}

func TestConcurrentUse(t *testing.T) {
	r := onAnyDriver(t, 0)
	if simdriver.Active() {
		simdriver.Hold(false)
	}
	common := r.create(legacy, 5)
	defer common.Release()
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			stream := []core.Stream{legacy, core.PerThreadStream}[worker%2]
			for i := range 100 {
				copied := r.copyOf(stream, common)
				switch i % 10 {
				case 1:
					r.use(stream, copied, core.Export)
				case 2:
					r.must(r.ExportAndWait(copied))
				case 3:
					r.must(r.Synchronize())
				case 4:
					r.expectAndRelease(legacy, r.create(stream, byte(worker)), byte(worker))
				}
				r.expectBytes(r.read(stream, copied), 5)
				copied.Release()
			}
		})
	}
	group.Wait()
}

// castBytes launches one kernel.
func castBytes(q core.Queue, s *core.Storage) (*core.Storage, error) {
	result, err := q.Alloc(s.Size)
	if err == nil {
		err = q.Use(s, core.Read)
	}
	if err != nil {
		return result, err
	}
	return result, q.Copy(castPlan(result.Addr, s.Addr, s.Size))
}

func castPlan(dst, src core.Addr, count int) core.CopyPlan {
	one := []int{1}
	return core.CopyPlan{
		Dst: dst, Src: src, DstType: core.Int8, SrcType: core.Uint8,
		Shape: []int{count}, DstStrides: one, SrcStrides: one,
	}
}

func TestASmallOperationIsCheap(t *testing.T) {
	r := onSimulator(t)
	s := r.create(legacy, 6)
	defer s.Release()
	operate := func() {
		q, err := r.Open(legacy)
		r.must(err)
		result, err := castBytes(q, s)
		r.must(err)
		r.must(q.Close())
		result.Release()
	}
	operate()
	fewest := math.MaxInt // a pause lets the worker in, which costs later calls a poll
	for range 20 {
		r.must(r.Synchronize())
		operate()
		r.expectCount("module_loads", 0, func() {
			before := simdriver.Counter("calls")
			operate()
			fewest = min(fewest, simdriver.Counter("calls")-before)
		})
	}
	if fewest > 4 {
		t.Errorf("an operation makes %d driver calls, want push, capture status, launch and pop", fewest)
	}
}

func BenchmarkQueueASmallOperation(b *testing.B) {
	r := onAnyDriver(b, 0)
	s := r.create(legacy, 7)
	defer s.Release()
	b.ReportAllocs()
	for b.Loop() {
		q, err := r.Open(legacy)
		if err != nil {
			b.Fatal(err)
		}
		result, err := castBytes(q, s)
		if err = errors.Join(err, q.Close()); err != nil {
			b.Fatal(err)
		}
		result.Release()
	}
}
