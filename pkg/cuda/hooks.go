//go:build cuda

package cuda

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// A hookRun is one thread calling release hooks.
type hookRun struct {
	thread int
	time   uint64
}

var (
	hookRuns     []hookRun // guarded by tracking
	hookRunEnded = sync.NewCond(&tracking)
	hookRunsDone atomic.Int64
)

// runHooks calls the release hooks that are due. They may take other locks, or call back into this package.
func (d *device) runHooks() {
	if !d.hooksDue.Load() {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tracking.Lock()
	hooks, run := d.dueHooks, hookRun{syscall.Gettid(), tick()}
	d.dueHooks = nil
	d.hooksDue.Store(false)
	hookRuns = append(hookRuns, run)
	tracking.Unlock()

	for _, hook := range hooks {
		callHook(hook)
	}

	tracking.Lock()
	defer tracking.Unlock()
	hookRuns = slices.DeleteFunc(hookRuns, func(other hookRun) bool { return other == run })
	hookRunsDone.Add(1)
	hookRunEnded.Broadcast()
}

// callHook survives a panic, which has nobody to go to: the call that happens to run a hook is not its owner.
func callHook(hook func()) {
	defer func() { _ = recover() }()
	hook()
}

// finishHooks runs the due hooks and waits for those that other threads have begun. From within a hook it
// does not wait, since two hooks could then wait for each other.
func (d *device) finishHooks() {
	d.runHooks()
	thread := syscall.Gettid()
	tracking.Lock()
	defer tracking.Unlock()
	if slices.ContainsFunc(hookRuns, func(run hookRun) bool { return run.thread == thread }) {
		return
	}
	for now := clock; len(hookRuns) > 0 && hookRuns[0].time <= now; {
		hookRunEnded.Wait()
	}
}
