//go:build cuda

package cuda

import (
	"cmp"
	"slices"
	"sync"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/internal/launch"
)

// queue implements core.Queue and launch.Stream, and tracks the work on every block that it touches.
// Its context is current from Open to Close.
type queue struct {
	launch.Operations
	lane
	touches  []touch
	scratch  []*core.Storage
	spares   []*block  // just released, and free for this queue's results with no call to the driver
	caughtUp []*device // those whose legacy stream this queue has waited for

	backlogChecked bool
	waited         bool // for its stream, so that any block may be done with
	handsBack      bool // the caller may count on having its memory back at once
}

// A touch is a use in the making, which Close adds to its block.
type touch struct {
	block   *block
	time    uint64
	write   bool
	crowded bool
}

var queues = sync.Pool{New: func() any {
	q := new(queue)
	q.Stream = q
	return q
}}

func (d *device) Open(stream core.Stream) (core.Queue, error) {
	if err := d.context.Enter(); err != nil {
		return nil, err
	}
	q := queues.Get().(*queue)
	q.lane = d.lane(stream)
	err := q.checkStream()
	if err == nil {
		err = refuseCapture(q.stream)
	}
	if err == nil {
		err = locked(func() error { return d.collectSome(q) })
	}
	if err != nil {
		return nil, cmp.Or(err, q.Close())
	}
	return q, nil
}

// refuseCapture keeps tracked work out of a graph: its events would never pass, and nothing would keep its memory
// alive for the replays.
func refuseCapture(stream driver.Stream) error {
	captured, err := stream.Captured()
	if captured {
		return core.Errorf(core.ErrCUDA, "a CUDA graph is being captured, and this call cannot be part of one. "+
			"Make it outside the capture, or use gotensor.cupy or gotensor.torch")
	}
	return err
}

func (q *queue) Use(s *core.Storage, access core.Access) error {
	if !s.Device.IsCUDA() {
		return nil
	}
	b, err := blockOf(s)
	if err != nil {
		return err
	}
	if b.device != q.device && access != core.Read {
		return core.Errorf(core.ErrInternal, "a queue on %v can only read storage on %v", q.device.id, s.Device)
	}
	tracking.Lock()
	defer tracking.Unlock()
	if err := q.awaitBacklog(); err != nil {
		return err
	}
	b.used = true
	if access != core.ExportUnordered {
		t := touch{block: b, time: clock, write: access != core.Read}
		if err := q.order(&t); err != nil {
			return err
		}
		if access == core.Read || access == core.Write {
			q.touches = append(q.touches, t)
		}
	}
	b.exported = b.exported || access == core.Export || access == core.ExportUnordered
	return nil
}

// follows reports whether a touch is ordered after an earlier use. It follows a read with the same handle
// because that is nearly free, and lets it take the read's place.
func (q *queue) follows(t touch, u use) bool {
	sameHandle := u.mark.device == q.device && u.mark.stream == q.stream
	return u.time <= t.time && (t.write || u.write || t.crowded || sameHandle)
}

func (q *queue) order(t *touch) error {
	b := t.block
	if len(b.uses) >= maxUses {
		b.pollUses()
		t.crowded = len(b.uses) >= maxUses
	}
	// Our marks do not show what other libraries queued. The legacy stream follows all their blocking streams.
	if b.shared() && !slices.Contains(q.caughtUp, b.device) {
		if err := b.device.latestLegacy().precede(q.device, q.stream); err != nil {
			return err
		}
		q.caughtUp = append(q.caughtUp, b.device)
	}
	for _, u := range b.uses {
		if q.follows(*t, u) {
			if err := u.mark.precede(q.device, q.stream); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *queue) Close() error {
	d := q.device
	err := cmp.Or(q.recordTouches(), q.collectAtClose())
	handsBack := q.handsBack || q.waited
	q.backlogChecked, q.waited, q.handsBack = false, false, false
	for _, s := range q.scratch {
		s.Release()
	}
	clear(q.touches)
	clear(q.scratch)
	q.touches, q.scratch, q.caughtUp = q.touches[:0], q.scratch[:0], q.caughtUp[:0]
	queues.Put(q)
	err = cmp.Or(err, d.context.Leave())
	if handsBack {
		d.finishHooks()
	} else {
		d.runHooks()
	}
	return err
}

func (q *queue) collectAtClose() error {
	if len(q.spares) == 0 && !q.waited {
		return nil
	}
	return locked(func() error {
		err := q.freeSpares()
		if q.waited {
			err = cmp.Or(err, q.device.retireAll())
		}
		return err
	})
}

func (q *queue) recordTouches() error {
	if len(q.touches) == 0 {
		return nil
	}
	err := locked(func() error {
		m, err := q.closingMark()
		if err != nil {
			return err
		}
		for _, t := range q.touches {
			t.block.dropUses(func(u use) bool { return q.follows(t, u) && (t.write || !u.write) })
			t.block.addUse(m, t.write)
			if t.write {
				t.block.lastStream = q.storableStream()
			}
		}
		m.drop()
		return nil
	})
	if err != nil {
		q.finishUntracked()
	}
	return err
}

// closingMark is recorded now if the stream's handle may die, or if the background worker or another
// device will be waiting for it.
func (q *queue) closingMark() (*mark, error) {
	watched := func(t touch) bool { return t.block.borrowed || t.block.device != q.device }
	if q.stream == driver.Legacy && !slices.ContainsFunc(q.touches, watched) {
		return q.device.latestLegacy().hold(), nil
	}
	return q.device.newMark(q.stream)
}

// storableStream leaves out the per-thread handle, which means something else on every thread.
func (q *queue) storableStream() core.Stream {
	if core.Stream(q.stream) == core.PerThreadStream {
		return core.LegacyStream
	}
	return core.Stream(q.stream)
}

// finishUntracked waits for work that a failure has left with no mark. If this fails too, the context is
// broken and runs nothing more.
func (q *queue) finishUntracked() { _ = q.stream.Synchronize() }
