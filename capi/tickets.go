package main

import (
	"sync"
	"sync/atomic"
)

// releaser is what a record can hold in Go: one count on a storage, or a scattered tensor.
type releaser interface{ Release() }

// ticketTable lets C memory, which may hold no Go pointer, refer to a Go object by a number: its ticket. It does
// cgo.Handle's job without allocating, which matters for small operations. Tickets count from 1.
//
// A slot never moves, and belongs to whoever has its ticket. So only taking a ticket and giving it back need the lock.
type ticketTable struct {
	pages atomic.Pointer[[]*ticketPage]
	mutex sync.Mutex
	last  uint64 // the highest that was ever taken
	free  []uint64
}

const ticketsPerPage = 32

type ticketPage [ticketsPerPage]releaser

var tickets ticketTable

func (t *ticketTable) slot(ticket uint64) *releaser {
	return &(*t.pages.Load())[ticket/ticketsPerPage][ticket%ticketsPerPage]
}

func (t *ticketTable) take() (ticket uint64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if last := len(t.free) - 1; last >= 0 {
		ticket, t.free = t.free[last], t.free[:last]
		return ticket
	}
	if t.last++; t.last == 1 {
		t.pages.Store(&[]*ticketPage{new(ticketPage)})
	} else if t.last%ticketsPerPage == 0 {
		t.pages.Store(new(append(*t.pages.Load(), new(ticketPage))))
	}
	return t.last
}

func (t *ticketTable) giveBack(ticket uint64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.free = append(t.free, ticket)
}

// releaseTicket releases what a ticket stands for. The frame keeps the first such ticket until its call ends, since a
// call in a loop releases one result and gives another.
func (f *frame) releaseTicket(ticket uint64) {
	slot := tickets.slot(ticket)
	object := *slot
	*slot = nil
	if f.spareTicket == 0 {
		f.spareTicket = ticket
	} else {
		tickets.giveBack(ticket)
	}
	object.Release()
}

func (f *frame) newTicket(object releaser) uint64 {
	ticket := f.spareTicket
	if f.spareTicket = 0; ticket == 0 {
		ticket = tickets.take()
	}
	*tickets.slot(ticket) = object
	return ticket
}
