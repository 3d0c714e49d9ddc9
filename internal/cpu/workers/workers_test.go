package workers

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
)

type jobFunc func(from, to int)

func (f jobFunc) Run(_ Scratch, from, to int) { f(from, to) }

func useThreads(t *testing.T, n int) {
	before := Threads()
	t.Cleanup(func() { SetThreads(before) })
	SetThreads(n)
}

func TestConcurrentCallersRunEachItemOnce(t *testing.T) {
	useThreads(t, 4)
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			for n := range 200 {
				visits := make([]int, n)
				err := Split(jobFunc(func(from, to int) {
					for i := from; i < to; i++ {
						visits[i]++
					}
				}), n, TaskCost)
				if err != nil || slices.ContainsFunc(visits, func(count int) bool { return count != 1 }) {
					t.Errorf("got %v, %v", visits, err)
				}
			}
		})
	}
	group.Wait()
}

// Each task waits for all the others, so this ends only if every helper takes part.
func TestSleepingHelpersWake(t *testing.T) {
	useThreads(t, 3)
	for range 3 {
		var arrived sync.WaitGroup
		arrived.Add(3)
		if err := Split(jobFunc(func(int, int) { arrived.Done(); arrived.Wait() }), 3, TaskCost); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * spinTime)
	}
}

func TestPanicBecomesAnError(t *testing.T) {
	useThreads(t, 3)
	if err := Split(jobFunc(func(int, int) { panic("broken") }), 9, TaskCost); !errors.Is(err, core.ErrInternal) {
		t.Errorf("got %v", err)
	}
	if err := Split(jobFunc(func(int, int) {}), 9, TaskCost); err != nil || pool.Stats().LiveBytes != 0 {
		t.Errorf("the next job gave %v, with %+v", err, pool.Stats())
	}
}

type scratchJob func(s Scratch, item int)

func (f scratchJob) Run(s Scratch, from, _ int) { f(s, from) }

func TestEachThreadHasItsOwnScratch(t *testing.T) {
	useThreads(t, 3)
	for _, extra := range []int{0, spareScratch, spareScratch + pool.Alignment} {
		var filled sync.WaitGroup
		filled.Add(3)
		err := SplitWith(scratchJob(func(s Scratch, item int) {
			want := bytes.Repeat([]byte{byte(item)}, scratchSize+extra-pool.Alignment)
			memory := core.SliceAt[byte](s.Take(len(want)), len(want))
			copy(memory, want)
			filled.Done()
			filled.Wait()
			if !bytes.Equal(memory, want) {
				t.Errorf("with %d more bytes, item %d's scratch was overwritten", extra, item)
			}
		}), 3, TaskCost, extra)
		if err != nil || pool.Stats().LiveBytes != 0 {
			t.Errorf("with %d more bytes, got %v and %+v", extra, err, pool.Stats())
		}
	}
}

func TestTooMuchScratchIsAnError(t *testing.T) {
	useThreads(t, 2)
	for _, cost := range []int{1, TaskCost} {
		if err := SplitWith(jobFunc(func(int, int) {}), 4, cost, 1<<50); !errors.Is(err, core.ErrMemory) {
			t.Errorf("got %v", err)
		}
	}
}
