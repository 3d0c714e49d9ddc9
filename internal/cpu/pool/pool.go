// Package pool allocates host memory outside the Go heap and keeps released blocks for reuse, because
// faulting in fresh pages costs more than most operations do.
package pool

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"gotensor/internal/core"
)

const (
	// Alignment divides the address of every block.
	Alignment = 64
	// Blocks smaller than this share a mapping.
	slabSize = 64 << 10
)

var (
	machineBytes = totalMemory()
	// cacheLimit bounds the bytes of idle slabs.
	cacheLimit = min(machineBytes/8, 4<<30)
)

// A slab is one mapping, cut into blocks of one size class. It is idle when all of them are free.
type slab struct {
	memory    []byte
	class     int
	free      []*block // its capacity is the number of blocks
	position  int      // in state.open[class], while it has a free block
	idleSince int
}

func (s *slab) idle() bool { return len(s.free) == cap(s.free) }

type block struct {
	core.Storage
	slab *slab
}

var state struct {
	sync.Mutex
	core.MemoryStats
	open  [4 * 64][]*slab // by class, the slabs that have a free block
	clock int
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
		state.CachedBytes += len(fresh.memory)
	}
	s := state.open[class][len(state.open[class])-1]
	if s.idle() {
		state.CachedBytes -= len(s.memory)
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
		state.CachedBytes += len(s.memory)
		state.clock++
		s.idleSince = state.clock
		if len(s.memory) > cacheLimit {
			s.idleSince = 0 // it goes first, and the rest can stay
		}
	}
	full := state.CachedBytes > cacheLimit
	state.Unlock()
	if full {
		trim(cacheLimit)
	}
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
	memory, err := mapMemory(max(blockSize, slabSize))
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
		memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err == nil {
			return memory, nil
		}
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

// Probe reports whether the system would grant size bytes now.
func Probe(size int) error {
	if size < 0 || size > machineBytes {
		return tooLarge(size)
	}
	memory, err := mapMemory(max(size, 1))
	if err == nil {
		_ = unix.Munmap(memory) // a whole mapping always unmaps
	}
	return err
}

// Stats gives the bytes that were asked for and not yet released, and the bytes of idle slabs.
func Stats() core.MemoryStats {
	state.Lock()
	defer state.Unlock()
	return state.MemoryStats
}

// EmptyCache unmaps every idle slab.
func EmptyCache() { trim(0) }

// trim unmaps the slabs that have been idle longest, until at most limit bytes are cached.
func trim(limit int) {
	var idle []*slab
	state.Lock()
	for _, open := range &state.open {
		for _, s := range open {
			if s.idle() {
				idle = append(idle, s)
			}
		}
	}
	slices.SortFunc(idle, func(a, b *slab) int { return a.idleSince - b.idleSince })
	evicted := 0
	for ; state.CachedBytes > limit; evicted++ {
		idle[evicted].unlist()
		state.CachedBytes -= len(idle[evicted].memory)
	}
	state.Unlock()
	for _, s := range idle[:evicted] {
		_ = unix.Munmap(s.memory) // a whole mapping always unmaps
	}
}
