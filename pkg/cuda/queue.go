//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/internal/launch"
)

// queue implements core.Queue and launch.Stream. Its context is current from Open to Close.
type queue struct {
	launch.Operations
	device   *device
	stream   driver.Stream
	touches  []touch
	scratch  []*core.Storage
	caughtUp []*device // those whose legacy stream this queue has waited for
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
	q.device, q.stream = d, driver.Stream(max(stream, core.LegacyStream))
	err := q.checkStream()
	if err == nil {
		err = locked(func() error { return d.collectSome(q.stream) })
	}
	if err != nil {
		return nil, cmp.Or(err, q.Close())
	}
	return q, nil
}

func (q *queue) checkStream() error {
	if core.Stream(q.stream) <= core.PerThreadStream {
		return nil
	}
	if err := core.Stream(q.stream).Check(); err != nil {
		return err
	}
	context, err := q.stream.Context()
	if err == nil && context != q.device.context {
		return core.Errorf(core.ErrValue, "stream %#x does not belong to %v, where the work is",
			q.stream, q.device.id)
	}
	return err
}

func (q *queue) newBlock(addr core.Addr, size int) *block {
	b := &block{device: q.device}
	b.uses = b.firstUses[:0]
	b.Init(q.device.id, addr, size, b)
	q.touches = append(q.touches, touch{block: b, write: true})
	return b
}

func (q *queue) Alloc(size int) (*core.Storage, error) {
	addr, err := q.allocate(size)
	if err != nil {
		return nil, err
	}
	q.device.live.Add(int64(size))
	q.device.allocated.Add(int64(size))
	return &q.newBlock(addr, size).Storage, nil
}

func (q *queue) allocate(size int) (core.Addr, error) {
	d := q.device
	if size == 0 {
		return 0, nil
	}
	if size < 0 || size > d.properties.Bytes {
		return 0, core.Errorf(core.ErrMemory, "cannot allocate %d bytes on %v, which has %d",
			size, d.id, d.properties.Bytes)
	}
	addr, err := d.pool.Alloc(size, q.stream)
	if errors.Is(err, core.ErrMemory) {
		if err = d.drain(); err == nil {
			d.runHooks()
			err = d.trim(0)
		}
		if err == nil {
			addr, err = d.pool.Alloc(size, q.stream)
		}
	}
	if errors.Is(err, core.ErrMemory) {
		return 0, core.Errorf(core.ErrMemory, "cannot allocate %d bytes on %v, where tensors hold %d: %v",
			size, d.id, d.live.Load(), err)
	}
	if err == nil && d.unseenFrees.Load() > 0 {
		d.unseenFrees.Add(-min(int64(size), d.unseenFrees.Load()))
	}
	return addr, err
}

func (q *queue) Borrow(addr core.Addr, size int, release func()) (*core.Storage, error) {
	b := q.newBlock(addr, size)
	b.borrowed, b.release = true, release
	return &b.Storage, nil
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
		if err := b.pollUses(); err != nil {
			return err
		}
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
	err := q.recordTouches()
	for _, s := range q.scratch {
		s.Release()
	}
	clear(q.touches)
	clear(q.scratch)
	q.touches, q.scratch, q.caughtUp = q.touches[:0], q.scratch[:0], q.caughtUp[:0]
	queues.Put(q)
	err = cmp.Or(err, d.context.Leave())
	d.runHooks()
	return err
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

func (q *queue) Launch(name string, blocks, threads int, params []uint64) error {
	if blocks > math.MaxInt32 {
		return core.Errorf(core.ErrInternal, "kernel %s: a grid of %d blocks is too large", name, blocks)
	}
	kernel, err := q.device.kernel(name)
	if err != nil {
		return err
	}
	return kernel.Launch(q.stream, blocks, threads, params)
}

func (q *queue) Scratch(size int) (core.Addr, error) {
	s, err := q.Alloc(size)
	if err != nil {
		return 0, err
	}
	q.scratch = append(q.scratch, s)
	return s.Addr, nil
}

func (q *queue) Multiprocessors() int { return q.device.properties.Multiprocessors }
