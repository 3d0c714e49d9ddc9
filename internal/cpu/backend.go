// Package cpu is the host back end. Operations cut their operands into tiles that fit the cache, share the
// tiles between threads, and pack those of an awkward type or layout so that one kernel serves them all.
package cpu

import (
	"runtime/debug"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// Backend is the CPU.
var Backend core.Backend = backend{}

// MaxThreads is the most that SetThreads takes.
const MaxThreads = workers.MaxThreads

// Threads is the most threads that one operation uses. It starts as GOMAXPROCS.
func Threads() int { return workers.Threads() }

// SetThreads takes a number from 1 to MaxThreads.
func SetThreads(n int) { workers.SetThreads(n) }

// SIMD names the instruction set in use: "avx512", "avx2" or "none".
func SIMD() string { return simd.Active.Name }

// Reserve fails with ErrMemory if a Go allocation of this size, which would abort the process, could not
// be made now.
func Reserve(size int) error { return pool.ReserveHeap(size) }

// ZeroLazily makes a large storage of the pool's read as zeros, without touching its pages, and reports whether
// it did. It leaves any other storage alone.
func ZeroLazily(s *core.Storage) bool { return pool.ZeroLazily(s) }

type backend struct{}

func (backend) Open(core.Stream) (core.Queue, error) { return queue{}, nil }
func (backend) ExportAndWait(*core.Storage) error    { return nil }
func (backend) LastStream(*core.Storage) core.Stream { return 0 }
func (backend) ReleaseFinished() error               { return nil }
func (backend) Synchronize() error                   { return nil }
func (backend) Stats() core.MemoryStats              { return pool.Stats() }
func (backend) LiveBytes() int                       { return pool.Stats().LiveBytes }

func (backend) EmptyCache() error {
	pool.EmptyCache()
	debug.FreeOSMemory() // strings live on the Go heap
	return nil
}

func (backend) SetCacheLimit(bytes int) error {
	pool.SetCacheLimit(bytes)
	return nil
}

// queue has no state, because every operation has finished when it returns.
type queue struct{}

func (queue) Alloc(size int) (*core.Storage, error) { return pool.Alloc(size) }
func (queue) Use(*core.Storage, core.Access) error  { return nil }
func (queue) Close() error                          { return nil }

func (queue) Borrow(addr core.Addr, size int, release func()) (*core.Storage, error) {
	b := &borrowed{release: release}
	return b.Init(core.CPU, addr, size, b), nil
}

func (queue) Transfer(dst, src core.Location, size int) error {
	return copyBytes(dst.Addr, src.Addr, size)
}

type borrowed struct {
	core.Storage
	release func()
}

func (b *borrowed) Free() {
	if b.release != nil {
		b.release()
	}
}
