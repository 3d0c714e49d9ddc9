// Package pool allocates host memory outside the Go heap and keeps released blocks for reuse, because
// faulting in fresh pages costs more than most operations do.
package pool

import (
	"math/bits"
	"sync"
	"unsafe"

	"gotensor/internal/core"
)

const (
	// Alignment divides the address of every block.
	Alignment = 64
	// Blocks smaller than this share a mapping.
	slabSize = 64 << 10
	// heapBytesPerBlock is about what the Go heap holds for a block and the tensor on it.
	heapBytesPerBlock = 256
	// From lazyZeroSize, as in glibc's calloc, zeros are left to the system. Smaller blocks are quicker to write
	// than to fault in again.
	lazyZeroSize = 32 << 20
)

var machineBytes = totalMemory()

// A slab is one mapping, cut into blocks of one size class. It is idle when all of them are free.
type slab struct {
	memory       []byte
	class        int
	free         []*block // its capacity is the number of blocks
	position     int      // in state.open[class], while it has a free block
	older, newer *slab    // in the ring of idle slabs, while it is one
}

func (s *slab) idle() bool { return len(s.free) == cap(s.free) }

type block struct {
	core.Storage
	slab *slab
}

var state struct {
	sync.Mutex
	core.MemoryStats
	open       [4 * 64][]*slab // by class, the slabs that have a free block
	idle       slab            // closes the ring of idle slabs: the oldest is idle.newer
	cacheLimit int             // of the bytes of idle slabs
}

func init() {
	state.idle.older, state.idle.newer = &state.idle, &state.idle
	state.cacheLimit = defaultCacheLimit(usableMemory())
}

func defaultCacheLimit(usableBytes int) int {
	const share, most = 8, 4 << 30
	return min(usableBytes/share, most)
}

// classOf rounds a size up to one of four steps in each doubling.
func classOf(size int) (class, rounded int) {
	last := max(size-1, 0) / Alignment
	shift := max(bits.Len(uint(last))-3, 0)
	return 4*shift + last>>shift, (last>>shift + 1) << shift * Alignment
}

// Alloc gives uninitialised memory. The Storage record is itself reused after its last release.
func Alloc(size int) (*core.Storage, error) {
	if size < 0 || size > machineBytes {
		return nil, tooLarge(size)
	}
	class, rounded := classOf(size)
	state.Lock()
	if len(state.open[class]) == 0 {
		state.Unlock()
		fresh, err := newSlab(class, rounded)
		if err != nil {
			return nil, err
		}
		state.Lock()
		fresh.list()
		fresh.cache()
	}
	s := state.open[class][len(state.open[class])-1]
	if s.idle() {
		s.uncache()
	}
	b := s.free[len(s.free)-1]
	if s.free = s.free[:len(s.free)-1]; len(s.free) == 0 {
		s.unlist()
	}
	state.LiveBytes += size
	state.Unlock()
	return b.Init(core.CPU, b.Addr, size, b), nil
}

// Free implements core.Block.
func (b *block) Free() {
	s := b.slab
	state.Lock()
	state.LiveBytes -= b.Size
	if s.free = append(s.free, b); len(s.free) == 1 {
		s.list()
	}
	if s.idle() {
		s.cache()
	}
	unlockAndTrim(state.cacheLimit)
}

// cache adds an idle slab to the ring as its newest. One that is over the limit by itself counts as the oldest,
// so that the rest can stay.
func (s *slab) cache() {
	s.older = state.idle.older
	if len(s.memory) > state.cacheLimit {
		s.older = &state.idle
	}
	s.newer = s.older.newer
	s.older.newer, s.newer.older = s, s
	state.CachedBytes += len(s.memory)
}

func (s *slab) uncache() {
	s.older.newer, s.newer.older = s.newer, s.older
	s.older, s.newer = nil, nil
	state.CachedBytes -= len(s.memory)
}

func (s *slab) list() {
	s.position = len(state.open[s.class])
	state.open[s.class] = append(state.open[s.class], s)
}

func (s *slab) unlist() {
	open := state.open[s.class]
	last := len(open) - 1
	open[last].position = s.position
	open[s.position], open[last] = open[last], nil
	state.open[s.class] = open[:last]
}

func newSlab(class, blockSize int) (*slab, error) {
	size := max(blockSize, slabSize)
	if err := ReserveHeap(size / blockSize * heapBytesPerBlock); err != nil {
		return nil, err
	}
	memory, err := mapMemory(size)
	if err != nil {
		return nil, err
	}
	adviseHugePages(memory)
	blocks := make([]block, len(memory)/blockSize)
	s := &slab{memory: memory, class: class, free: make([]*block, len(blocks))}
	for i := range blocks {
		blocks[i].Addr, blocks[i].slab = core.AddrOf(unsafe.Pointer(&memory[i*blockSize])), s
		s.free[i] = &blocks[i]
	}
	return s, nil
}

func mapMemory(size int) (memory []byte, err error) {
	for range 2 {
		memory, err = mapPages(size)
		if err == nil {
			return memory, nil
		}
		core.Collect()
		EmptyCache()
	}
	return nil, core.Errorf(core.ErrMemory, "cannot allocate %d bytes on the cpu: %v", size, err)
}

func tooLarge(size int) error {
	return core.Errorf(core.ErrMemory, "cannot allocate %d bytes on the cpu: the machine has %d", size, machineBytes)
}

// Permanent gives memory that is never released, and is not counted.
func Permanent(size int) (core.Addr, error) {
	memory, err := mapMemory(size)
	return core.AddrOf(unsafe.Pointer(unsafe.SliceData(memory))), err
}

// ZeroLazily hands a large block's pages back to the system, which gives zeros in their place when they are next
// touched. It reports whether it did.
func ZeroLazily(s *core.Storage) bool {
	b, ours := s.Block.(*block)
	return ours && s.Size >= lazyZeroSize && discardPages(b.slab.memory)
}

// Stats gives the bytes that were asked for and not yet released, and the bytes of idle slabs.
func Stats() core.MemoryStats {
	state.Lock()
	defer state.Unlock()
	return state.MemoryStats
}

// EmptyCache unmaps every idle slab.
func EmptyCache() {
	state.Lock()
	unlockAndTrim(0)
}

// SetCacheLimit bounds the bytes of idle slabs.
func SetCacheLimit(bytes int) {
	state.Lock()
	state.cacheLimit = bytes
	unlockAndTrim(bytes)
}

// unlockAndTrim drops the slabs that have been idle longest, until at most limit bytes are cached. Unmapping is
// slow, so it comes after the lock is released.
func unlockAndTrim(limit int) {
	var dropped *slab
	for state.CachedBytes > limit {
		oldest := state.idle.newer
		oldest.uncache()
		oldest.unlist()
		oldest.older, dropped = dropped, oldest
	}
	state.Unlock()
	for ; dropped != nil; dropped = dropped.older {
		unmapPages(dropped.memory)
	}
}
