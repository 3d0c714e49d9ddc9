package core

import (
	"sync/atomic"
	"unsafe"
)

// Addr is an address in host or device memory. It is an integer because most are not Go pointers;
// the Storage that it points into keeps Go memory alive, and Go's heap does not move.
type Addr uintptr

// AddrOf gives the address of memory that is on the heap, or outside Go, and is kept alive by other means.
func AddrOf(p unsafe.Pointer) Addr { return Addr(uintptr(p)) }

// Add moves the address by a number of bytes of either sign.
func (a Addr) Add(bytes int) Addr { return a + Addr(bytes) }

// Pointer turns a host address back into a pointer.
func (a Addr) Pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

// SliceAt views n elements of host memory.
func SliceAt[T any](a Addr, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(a.Pointer()), n)
}

// Block is a back end's record of one piece of memory.
type Block interface {
	// Free is called once, on any goroutine, when the last count is dropped. It does not wait for a device.
	Free()
}

// Storage is a counted piece of memory on one device. A back end may embed it in its Block.
type Storage struct {
	refs atomic.Int64
	// Reclaimable is set while the memory is a Go result from a pool, and no user has had its address.
	Reclaimable atomic.Bool
	Device      Device
	Addr        Addr
	Size        int
	Block       Block
}

// Init fills in s, gives it its first count and returns it.
func (s *Storage) Init(device Device, addr Addr, size int, block Block) *Storage {
	s.Device, s.Addr, s.Size, s.Block = device, addr, size, block
	s.refs.Store(1)
	return s
}

// Retain adds a count, unless the last one is gone already.
func (s *Storage) Retain() bool {
	for {
		refs := s.refs.Load()
		if refs <= 0 {
			return false
		}
		if s.refs.CompareAndSwap(refs, refs+1) {
			return true
		}
	}
}

// Release drops a count, and frees the block with the last.
func (s *Storage) Release() {
	if s.refs.Add(-1) == 0 && s.Block != nil {
		s.Block.Free()
	}
}
