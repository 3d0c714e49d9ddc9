package main

import "sync"

// releaser is what a record can hold in Go: one count on a storage, or a scattered tensor.
type releaser interface{ Release() }

// ticketTable lets C memory, which may hold no Go pointer, refer to a Go object by a number: its ticket. It does
// cgo.Handle's job without allocating, which matters for small operations. Tickets count from 1.
type ticketTable struct {
	mutex sync.Mutex
	held  []releaser
	free  []uint64
}

var tickets ticketTable

func (t *ticketTable) add(object releaser) uint64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(t.free) == 0 {
		t.held = append(t.held, object)
		return uint64(len(t.held))
	}
	ticket := t.free[len(t.free)-1]
	t.free, t.held[ticket-1] = t.free[:len(t.free)-1], object
	return ticket
}

func (t *ticketTable) get(ticket uint64) releaser {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.held[ticket-1]
}

func (t *ticketTable) remove(ticket uint64) releaser {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	object := t.held[ticket-1]
	t.free, t.held[ticket-1] = append(t.free, ticket), nil
	return object
}
