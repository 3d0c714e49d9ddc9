package pool

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"gotensor/internal/core"
)

func mustAlloc(t testing.TB, size int) *core.Storage {
	s, err := Alloc(size)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expectStats(t *testing.T, live, cached int) {
	t.Helper()
	if got, want := Stats(), (core.MemoryStats{LiveBytes: live, CachedBytes: cached}); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestClassesHoldTheirSizes(t *testing.T) {
	sizes := map[int]int{}
	for size := 0; size < 1<<50; size += 1 + size/97 {
		class, rounded := classOf(size)
		if rounded < size || rounded > size+size/4+Alignment || rounded%Alignment != 0 {
			t.Fatalf("%d rounds to %d", size, rounded)
		}
		if other, seen := sizes[class]; seen && other != rounded {
			t.Fatalf("class %d is both %d and %d bytes", class, other, rounded)
		}
		sizes[class] = rounded
	}
}

func TestLiveBlocksNeverOverlap(t *testing.T) {
	var group sync.WaitGroup
	for id := range byte(4) {
		group.Go(func() {
			random, held := rand.New(rand.NewPCG(uint64(id), 0)), make([]*core.Storage, 50)
			release := func(slot int) {
				if s := held[slot]; s != nil {
					for _, b := range core.SliceAt[byte](s.Addr, s.Size) {
						if b != 50*id+byte(slot) {
							t.Error("a live block was overwritten")
							break
						}
					}
					s.Release()
				}
			}
			for step := range 1000 {
				slot := random.IntN(len(held))
				release(slot)
				s := mustAlloc(t, random.IntN(1<<random.IntN(18)))
				if held[slot] = s; s.Addr == 0 || s.Addr%Alignment != 0 {
					t.Errorf("got address %#x", s.Addr)
				}
				for i := range s.Size {
					*(*byte)(s.Addr.Add(i).Pointer()) = 50*id + byte(slot)
				}
				if step%100 == 0 {
					EmptyCache()
				}
			}
			for slot := range held {
				release(slot)
			}
		})
	}
	group.Wait()
	EmptyCache()
	expectStats(t, 0, 0)
}

func TestCacheDropsTheOldestAtItsLimit(t *testing.T) {
	const mebibyte = 1 << 20
	defer SetCacheLimit(state.cacheLimit)
	SetCacheLimit(6 * mebibyte)
	EmptyCache()
	blocks := []*core.Storage{mustAlloc(t, mebibyte), mustAlloc(t, 2*mebibyte), mustAlloc(t, 4*mebibyte-5)}
	expectStats(t, 7*mebibyte-5, 0)
	newest := blocks[2].Addr
	for _, s := range blocks {
		s.Release()
	}
	expectStats(t, 0, 6*mebibyte)
	mustAlloc(t, 8*mebibyte).Release()
	expectStats(t, 0, 6*mebibyte)
	again := mustAlloc(t, 4*mebibyte)
	defer again.Release()
	if again.Addr != newest {
		t.Error("the cached block was not reused")
	}
}

// Each release over the limit drops one slab, with no list of them all.
func TestReleaseIntoAFullCacheAllocatesNothing(t *testing.T) {
	const cached, over = 100, 100
	defer SetCacheLimit(state.cacheLimit)
	EmptyCache()
	SetCacheLimit(cached * slabSize)
	var blocks []*core.Storage
	for range cached + over + 1 {
		blocks = append(blocks, mustAlloc(t, slabSize))
	}
	releaseOne := func() { blocks[0].Release(); blocks = blocks[1:] }
	for range cached {
		releaseOne()
	}
	if allocations := testing.AllocsPerRun(over, releaseOne); allocations != 0 {
		t.Errorf("a release made %v Go allocations", allocations)
	}
	expectStats(t, 0, cached*slabSize)
}

func TestAbsurdSizesFail(t *testing.T) {
	for _, size := range []int{-1, 1 << 45, math.MaxInt} {
		if _, err := Alloc(size); !errors.Is(err, core.ErrMemory) || !errors.Is(ReserveHeap(size), core.ErrMemory) {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
	if err := ReserveHeap(1 << 20); err != nil {
		t.Error(err)
	}
}

func TestFailedMappingEmptiesTheCache(t *testing.T) {
	mustAlloc(t, 100).Release()
	if _, err := mapMemory(1 << 60); !errors.Is(err, core.ErrMemory) {
		t.Errorf("got %v", err)
	}
	expectStats(t, 0, 0)
}

func BenchmarkSmallBlock(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		mustAlloc(b, 96).Release()
	}
}
