package core

import (
	"sync"
	"sync/atomic"
)

// Spares lends out values, each of which must be put back. Its zero value is ready.
type Spares[T any] struct {
	// Python makes its small calls one at a time, and claiming the first takes a third as long as the pool. A Go
	// service makes them on every core, where one shared value would be the slower.
	firstIsOut atomic.Bool
	first      T
	others     sync.Pool
}

// Get gives a value as it was put back, or a zero one.
func (s *Spares[T]) Get() *T {
	if Embedded && s.firstIsOut.CompareAndSwap(false, true) {
		return &s.first
	}
	if spare, ok := s.others.Get().(*T); ok {
		return spare
	}
	return new(T)
}

// Put takes back a value that Get gave.
func (s *Spares[T]) Put(spare *T) {
	if spare == &s.first {
		s.firstIsOut.Store(false)
	} else {
		s.others.Put(spare)
	}
}
