package main

import "sync"

// releaser is what a record can hold in Go: one count on a storage, or a scattered tensor.
type releaser interface{ Release() }

// slotTable lets C memory refer to Go objects. It does cgo.Handle's job without allocating, which matters
// for small operations. Slots count from 1.
type slotTable struct {
	mutex sync.Mutex
	held  []releaser
	free  []uint64
}

var slots slotTable

func (t *slotTable) add(object releaser) uint64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.free) == 0 {
		t.held = append(t.held, object)
		return uint64(len(t.held))
	}
	slot := t.free[len(t.free)-1]
	t.free, t.held[slot-1] = t.free[:len(t.free)-1], object
	return slot
}

func (t *slotTable) get(slot uint64) releaser {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.held[slot-1]
}

func (t *slotTable) remove(slot uint64) releaser {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	object := t.held[slot-1]
	t.free, t.held[slot-1] = append(t.free, slot), nil
	return object
}
