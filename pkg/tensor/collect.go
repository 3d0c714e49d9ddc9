package tensor

import (
	"runtime/metrics"
	"sync"

	"gotensor/internal/core"
)

// Go's collector sees a tensor as some 150 bytes, whatever it holds, so a loop that forgets large results would fill
// the machine before it ran. The library therefore starts it when the live bytes of a device have grown.
const (
	// bytesPerCheck of results come between two looks at the live bytes.
	bytesPerCheck = 1 << 20
	// leastGrowth is the fewest bytes that are worth a collection.
	leastGrowth = 64 << 20
)

// limits holds, for each device, the live bytes at which the next collection starts, less leastGrowth. The lock is held
// during a collection, so that other goroutines cannot outrun it.
var limits = struct {
	sync.Mutex
	of map[core.Backend]int
}{of: map[core.Backend]int{}}

// NumReclaimed counts the tensors that were never released, and that the collector has released in their place. A test
// can call [EmptyCache], which runs the collector, and then expect 0.
func NumReclaimed() int { return core.Reclaimed() }

// lease leaves a new result in the pool's memory to the collector, should it be forgotten.
func (c *call) lease(result *core.Array) {
	result.Storage.Reclaimable.Store(true)
	result.Lease = result.Storage.TakeLease()
	c.leasedBytes += result.Storage.Size
}

func collectIfGrown() {
	limits.Lock()
	defer limits.Unlock()
	for _, backend := range startedBackends() {
		if backend.LiveBytes() > limits.of[backend]+leastGrowth {
			collect()
			return
		}
	}
}

// collect needs the lock of limits. A collection takes time in proportion to the heap that it scans, so a larger heap
// puts the next one off. A program that forgets nothing has one only when its peak has grown by half.
func collect() {
	core.Collect()
	scanned := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(scanned)
	for _, backend := range startedBackends() {
		limits.of[backend] = backend.LiveBytes()*3/2 + int(scanned[0].Value.Uint64())
	}
}
