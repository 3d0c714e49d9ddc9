package pool

import (
	"runtime"
	"sync/atomic"

	"gotensor/internal/core"
)

const (
	// heapArena is the step, and the alignment, by which the Go heap takes address space.
	heapArena = 64 << 20
	// headroom is what the heap needs free in order to take one aligned step.
	headroom = 2 * heapArena
	// checkEvery is the bytes of small allocations that one check stands for.
	checkEvery = 1 << 20
	// heapMargin is the free heap that small allocations leave for all else in the runtime.
	heapMargin = 16 << 20
)

// unchecked counts the bytes that were reserved since the last check.
var unchecked atomic.Int64

// ReserveHeap fails with ErrMemory if a Go allocation of this size, which would abort the process, could not be
// made now.
func ReserveHeap(size int) error {
	if size < 0 || size > machineBytes {
		return tooLarge(size)
	}
	if unchecked.Add(int64(size)) < checkEvery {
		return nil
	}
	memory, err := mapMemory(size + headroom)
	switch {
	case err == nil:
		unmapPages(memory)
	case size >= checkEvery || !heapHasRoom():
		return core.Errorf(core.ErrMemory, "cannot allocate %d bytes on the cpu and leave %d MiB of address space free; "+
			"see ulimit -v", size, headroom>>20)
	}
	unchecked.Store(0)
	return nil
}

// heapHasRoom reports whether small allocations fit the heap as it is. Go never gives address space back, so
// without this a program that had once filled it could not go on after releasing everything.
func heapHasRoom() bool {
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapIdle < heapMargin {
		runtime.GC()
		runtime.ReadMemStats(&stats)
	}
	return stats.HeapIdle >= heapMargin
}
