// Package workers shares loops between the calling goroutine and a set of helpers.
package workers

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"gotensor/internal/core"
	"gotensor/internal/cpu/fpmode"
	"gotensor/internal/cpu/pool"
)

const (
	// MaxThreads is the most that SetThreads takes.
	MaxThreads = 1024

	tasksPerThread = 16
	// Waking a sleeping goroutine takes about as long as a mid-sized operation, so waits spin first.
	spinTime   = 200 * time.Microsecond
	yieldAfter = 3 * time.Microsecond
)

// TaskCost is the least work that is worth handing to another thread. Tests lower it.
var TaskCost = 96 << 10

var threads atomic.Int32

func init() { SetThreads(runtime.GOMAXPROCS(0)) }

// Threads is the most threads that one job uses, the caller's included.
func Threads() int { return int(threads.Load()) }

// SetThreads sets Threads, within 1 and MaxThreads.
func SetThreads(n int) { threads.Store(int32(min(max(n, 1), MaxThreads))) }

// Job is a loop whose result does not depend on how it is cut up.
type Job interface {
	Run(s Scratch, from, to int)
}

// Split runs items [0, n) of a job. An item's cost is the bytes that a copy would move in the same time.
// A small job stays on the calling goroutine and allocates nothing; so does one that finds the helpers busy.
func Split[J Job](job J, n, cost int) error { return SplitWith(job, n, cost, 0) }

// SplitWith is Split with extra bytes of scratch memory for each thread.
func SplitWith[J Job](job J, n, cost, extra int) error {
	if n == 0 {
		return nil
	}
	work := float64(n) * float64(cost) / float64(TaskCost)
	if count := int(min(work, float64(min(n, Threads())))); count > 1 && team.TryLock() {
		defer team.Unlock()
		each := int(min(work/float64(count), tasksPerThread))
		return share(&round{job: job, n: n, tasks: min(each*count, n), extra: extra}, count)
	}
	if extra > spareScratch || !alone.TryLock() {
		return runInPoolMemory(job, n, extra)
	}
	defer alone.Unlock()
	err := alone.scratch.own()
	if err == nil {
		job.Run(alone.scratch, 0, n)
	}
	return err
}

func runInPoolMemory[J Job](job J, n, extra int) error {
	memory, err := pool.Alloc(scratchSize + extra)
	if err != nil {
		return err
	}
	defer memory.Release()
	job.Run(scratchIn(memory), 0, n)
	return nil
}

// alone has scratch memory for one caller at a time whose job is not shared. The pool takes as long as a small job.
var alone struct {
	sync.Mutex
	scratch Scratch
}

// team is locked by the caller whose job the helpers are on.
var team struct {
	sync.Mutex
	scratch Scratch // the caller's
	helpers []*helper
}

type helper struct {
	next atomic.Pointer[round]
	wake chan struct{}
}

// A round is one shared job. Each thread starts on its own lane of tasks, so that consecutive operations
// find their data in the same core's cache, and then takes what is left in the others.
type round struct {
	job      Job
	n, tasks int
	extra    int
	lanes    []lane
	pending  atomic.Int64
	done     chan struct{}
	failure  atomic.Pointer[error]
}

type lane struct {
	taken atomic.Int64
	_     [56]byte // a cache line each
}

func share(r *round, count int) error {
	if err := recruit(count - 1); err != nil {
		return err
	}
	r.lanes, r.done = make([]lane, count), make(chan struct{})
	r.pending.Store(int64(r.tasks))
	for _, h := range team.helpers[:count-1] {
		h.next.Store(r)
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
	r.work(0, team.scratch)
	if !spin(func() bool { return r.pending.Load() == 0 }) {
		<-r.done
	}
	if failure := r.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func recruit(helpers int) error {
	if err := team.scratch.own(); err != nil {
		return err
	}
	for len(team.helpers) < helpers {
		var s Scratch
		if err := s.own(); err != nil {
			return err
		}
		h := &helper{wake: make(chan struct{}, 1)}
		team.helpers = append(team.helpers, h)
		go h.serve(len(team.helpers), s)
	}
	return nil
}

func (h *helper) serve(home int, s Scratch) {
	for {
		if !spin(func() bool { return h.next.Load() != nil }) {
			for h.next.Load() == nil {
				<-h.wake
			}
		}
		mode := fpmode.Standard()
		h.next.Swap(nil).work(home, s)
		mode.Restore()
	}
}

// spin polls for a bounded time, so it needs no preemption. It yields because the system often wakes a helper
// on the caller's own core, where the one that spins would hold up the one that it waits for.
func spin(ready func() bool) bool {
	for start := time.Now(); !ready(); {
		switch waited := time.Since(start); {
		case waited > spinTime:
			return false
		case waited > yieldAfter:
			yieldCore()
		}
	}
	return true
}

// work reports its tasks as done only after it has released its scratch memory, so that the caller never
// returns with bytes still live.
func (r *round) work(home int, s Scratch) {
	var memory *core.Storage
	count, finished := len(r.lanes), 0
	for step := range count {
		index := (home + step) % count
		first, end := index*r.tasks/count, (index+1)*r.tasks/count
		take := func() int { return first + int(r.lanes[index].taken.Add(1)) - 1 }
		for task := take(); task < end; task, finished = take(), finished+1 {
			if err := r.run(task, s, &memory); err != nil {
				r.failure.CompareAndSwap(nil, new(err))
			}
		}
	}
	if memory != nil {
		memory.Release()
	}
	if finished > 0 && r.pending.Add(int64(-finished)) == 0 {
		close(r.done)
	}
}

func (r *round) run(task int, s Scratch, memory **core.Storage) (err error) {
	if r.extra > spareScratch {
		if *memory == nil {
			if *memory, err = pool.Alloc(scratchSize + r.extra); err != nil {
				return err
			}
		}
		s = scratchIn(*memory)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = core.Recovered(cause)
		}
	}()
	start := func(task int) int { return r.n/r.tasks*task + min(task, r.n%r.tasks) }
	r.job.Run(s, start(task), start(task+1))
	return nil
}
