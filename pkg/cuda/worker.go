//go:build cuda

package cuda

import (
	"cmp"
	"slices"
	"time"
)

const (
	shortestPause = time.Millisecond
	longestPause  = 32 * time.Millisecond
)

// collectInBackground retires blocks while no call does. It sleeps unless one is pending, and never fences.
func (d *device) collectInBackground() {
	for range d.inbox.wake {
		for pause, busy := shortestPause, true; busy; pause = min(2*pause, longestPause) {
			time.Sleep(pause)
			select {
			case <-d.inbox.wake:
				pause = shortestPause / 2
			default:
			}
			// A failure is tried again here, and reported by the next call that meets it.
			err := d.context.Unobtrusively(func() (err error) {
				busy, err = d.sweep()
				return err
			})
			busy = busy || err != nil
			d.runHooks()
		}
	}
}

func (d *device) sweep() (busy bool, err error) {
	err = locked(func() (err error) {
		// While calls keep coming, the inbox is theirs: they can reuse its memory without waiting.
		if !d.calledLately {
			err = d.sortInbox(nil)
		}
		d.calledLately = false
		err = cmp.Or(err, d.sealForPending(), d.retireAll())
		busy = len(d.pending) > 0 || d.inbox.filled.Load()
		return err
	})
	if err != nil {
		return busy, err
	}
	reserved, err := d.pool.Reserved()
	if limit := int(d.cacheLimit.Load()); err == nil && reserved-int(d.allocated.Load()) > limit {
		err = d.trim(limit)
	}
	return busy, err
}

// sealForPending records the legacy mark if a released block waits for it.
func (d *device) sealForPending() error {
	unrecorded := func(u use) bool { return u.mark == d.legacyMark }
	waits := func(b *block) bool { return slices.ContainsFunc(b.uses, unrecorded) }
	if !slices.ContainsFunc(d.pending, waits) {
		return nil
	}
	return d.legacyMark.seal()
}
