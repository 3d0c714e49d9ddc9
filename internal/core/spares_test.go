package core

import (
	"sync"
	"testing"
)

func TestASpareIsLentToOneUserAtATime(t *testing.T) {
	defer func(was bool) { Embedded = was }(Embedded)
	for _, Embedded = range []bool{false, true} {
		var spares Spares[int]
		var users sync.WaitGroup
		for range 4 {
			users.Go(func() {
				for range 1000 {
					outer, inner := spares.Get(), spares.Get()
					if *outer, *inner = *outer+1, *inner+1; *outer != 1 || *inner != 1 || outer == inner {
						t.Errorf("embedded %v: a value has two users", Embedded)
					}
					*outer, *inner = 0, 0
					spares.Put(outer)
					spares.Put(inner)
				}
			})
		}
		users.Wait()
		if spares.firstIsOut.Load() {
			t.Errorf("embedded %v: the first value was never taken back", Embedded)
		}
	}
}
