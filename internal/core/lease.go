package core

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"
)

// Embedded says that the callers are C and Python, and not Go. They count their own references, so no tensor needs a
// lease. It is set before the first call.
var Embedded bool

// A Lease lets Go's collector drop the count of a tensor that was never released. Only that tensor points to it, so
// the two become unreachable together.
//
// A cleanup on each tensor would cost as much as a small operation. So the cleanup is on the lease, which a released
// tensor passes on to the next.
type Lease struct{ claim *claim }

// A claim outlives its lease, and says which count that stood for: none if the lease was spare.
type claim struct{ storage atomic.Pointer[Storage] }

var (
	spareLeases = sync.Pool{New: newLease}

	claimsMutex sync.Mutex
	claims      = map[weak.Pointer[Lease]]*claim{}
	reclaimed   atomic.Int64
)

func newLease() any {
	lease := &Lease{new(claim)}
	key := weak.Make(lease)
	claimsMutex.Lock()
	defer claimsMutex.Unlock()
	claims[key] = lease.claim
	runtime.AddCleanup(lease, func(key weak.Pointer[Lease]) {
		claimsMutex.Lock()
		defer claimsMutex.Unlock()
		reclaim(key)
	}, key)
	return lease
}

// TakeLease gives a lease on the caller's count, or nil if the storage is not reclaimable.
func (s *Storage) TakeLease() *Lease {
	if !s.Reclaimable.Load() {
		return nil
	}
	lease := spareLeases.Get().(*Lease)
	lease.claim.storage.Store(s)
	return lease
}

// End leaves the count with the caller, which must keep no pointer to the lease.
func (l *Lease) End() {
	l.claim.storage.Store(nil)
	spareLeases.Put(l)
}

// reclaim drops the count of an unreachable lease, unless that was done already. It needs claimsMutex.
func reclaim(key weak.Pointer[Lease]) {
	c := claims[key]
	if c == nil {
		return
	}
	delete(claims, key)
	if s := c.storage.Load(); s != nil && s.Reclaimable.Load() {
		reclaimed.Add(1)
		s.Release()
	}
}

// Collect runs Go's collector, if any tensor may have a lease, and has released the forgotten ones when it returns. It
// does not wait for their cleanups, which may be queued behind a slow one of the program's, or behind its own caller.
func Collect() {
	claimsMutex.Lock()
	none := len(claims) == 0
	claimsMutex.Unlock()
	if none {
		return
	}
	runtime.GC()
	claimsMutex.Lock()
	defer claimsMutex.Unlock()
	for key := range claims {
		if key.Value() == nil {
			reclaim(key)
		}
	}
}

// Reclaimed counts the tensors that the collector has released.
func Reclaimed() int { return int(reclaimed.Load()) }
