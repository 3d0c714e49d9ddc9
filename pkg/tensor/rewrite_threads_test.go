//go:build !race

package tensor_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"gotensor/pkg/tensor"
)

// This races on purpose, and the race detector would only make it eight times slower.
func TestRewritingFromAnotherThread(t *testing.T) {
	for name, operation := range steeredOperations(t, tensor.CPU) {
		t.Run(name, func(t *testing.T) {
			versions := operation.versions(t)
			control := keeper(t)(versions[0].Copy())
			var done atomic.Bool
			var rewriter sync.WaitGroup
			defer rewriter.Wait()
			defer done.Store(true)
			rewriter.Go(func() {
				for turn := 0; !done.Load(); turn++ {
					_ = control.Assign(versions[turn%2*(turn/2%len(versions))]) // valid every other turn
				}
			})
			allocator := new(staleAllocator)
			for range 10_000 {
				operation.check(t, control, allocator)
			}
		})
	}
}
