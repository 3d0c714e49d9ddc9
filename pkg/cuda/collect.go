//go:build cuda

package cuda

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"gotensor/internal/driver"
)

// cacheShare: the cache may hold one part in this many of a device's memory.
const cacheShare = 8

// inbox takes released blocks. It has its own lock, which is never held over a driver call.
type inbox struct {
	sync.Mutex
	blocks []*block
	filled atomic.Bool
	total  atomic.Int64 // blocks ever put here
	wake   chan struct{}
}

func (in *inbox) put(b *block) {
	in.Lock()
	in.blocks = append(in.blocks, b)
	in.filled.Store(true)
	in.total.Add(1)
	in.Unlock()
	in.wakeWorker()
}

func (in *inbox) wakeWorker() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

// exchange takes the blocks, and leaves an empty slice to fill next.
func (in *inbox) exchange(empty []*block) (blocks []*block) {
	in.Lock()
	defer in.Unlock()
	blocks, in.blocks = in.blocks, empty
	in.filled.Store(false)
	return blocks
}

// released holds blocks on their way from the inbox to the pool or to their owner.
type released struct {
	calledLately bool // since the worker's last sweep

	spareInbox []*block
	unfenced   []*block // exported, so they need a fence
	fenceDue   bool
	fenceSize  int
	pending    []*block // waiting for their marks
	dueHooks   []func()
	hooksDue   atomic.Bool

	loans     map[span]loan
	keptAlive int // the bytes of the loans that wait

	// An estimate of the bytes freed on callers' streams and not yet reused, which a trim may not reach.
	unseenFrees atomic.Int64
}

// sortInbox empties the inbox. Memory last used on the stream of the caller's queue (nil for none) is freed in
// that stream's order, so that the call's own result can take its place.
func (d *device) sortInbox(caller *queue) (err error) {
	if !d.inbox.filled.Load() {
		return nil
	}
	blocks := d.inbox.exchange(d.spareInbox)
	for _, b := range blocks {
		b.releasedAt = tick()
		d.countRelease(b)
		switch {
		case b.exported:
			d.unfenced = append(d.unfenced, b)
			d.fenceSize += b.Size
			d.fenceDue = d.fenceDue || b.borrowed || len(d.unfenced) >= fenceBlocks || d.fenceSize >= fenceBytes
		case caller == nil || b.borrowed || !b.onlyUsedOn(d, caller.stream):
			d.pending = append(d.pending, b)
		case caller.stream == driver.Legacy && len(caller.spares) < maxSpares:
			caller.spares = append(caller.spares, b)
		default:
			err = cmp.Or(err, d.freeInOrder(caller.stream, b))
		}
	}
	clear(blocks)
	d.spareInbox = blocks[:0]
	return err
}

// freeInOrder frees a block behind its work on the stream, or else leaves it to wait for that work.
func (d *device) freeInOrder(stream driver.Stream, b *block) (err error) {
	if d.properties.HasPools && d.unseenFrees.Load()+int64(b.Size) <= d.cacheLimit.Load() {
		if err = d.freeOn(stream, b); err == nil {
			d.unseenFrees.Add(int64(b.Size))
			return nil
		}
	}
	d.pending = append(d.pending, b)
	d.inbox.wakeWorker()
	return err
}

func (d *device) freeOn(stream driver.Stream, b *block) error {
	for _, u := range b.uses {
		if err := u.mark.precede(d, stream); err != nil {
			return err
		}
	}
	if b.Size > 0 {
		if err := d.pool.Free(b.Addr, stream); err != nil {
			return err
		}
	}
	b.dropUses(func(use) bool { return true })
	d.allocated.Add(-int64(b.Size))
	return nil
}

// retire gives a pending block to the pool or to its owner, if its work has finished.
func (d *device) retire(b *block) (retired bool, err error) {
	if b.pollUses(); len(b.uses) > 0 {
		return false, nil
	}
	if !b.borrowed {
		err = d.freeOn(d.freeStream, b)
	} else if b.release != nil {
		d.dueHooks = append(d.dueHooks, b.release)
		d.hooksDue.Store(true)
	}
	if err == nil {
		d.countRetirement(b)
	}
	return err == nil, err
}

func (d *device) retireAll() (err error) {
	d.pending = slices.DeleteFunc(d.pending, func(b *block) (retired bool) {
		if err == nil {
			retired, err = d.retire(b)
		}
		return retired
	})
	return cmp.Or(err, d.trimSpareEvents())
}

// collectSome is the share of the work that every call does.
func (d *device) collectSome(caller *queue) error {
	d.calledLately = true
	if err := d.sortInbox(caller); err != nil {
		return err
	}
	if d.fenceDue {
		if err := d.fence(); err != nil {
			return err
		}
	}
	return d.retireOldest()
}

// retireOldest stops at the first unfinished block.
func (d *device) retireOldest() error {
	for ; len(d.pending) > 0; d.pending = d.pending[1:] {
		if retired, err := d.retire(d.pending[0]); !retired {
			return err
		}
		d.pending[0] = nil
	}
	return nil
}

// drain waits for all work, and retires every block that was released before the call.
func (d *device) drain() error {
	tracking.Lock()
	defer tracking.Unlock()
	if err := d.sortInbox(nil); err != nil {
		return err
	}
	if d.legacyMark != nil {
		if err := d.legacyMark.seal(); err != nil {
			return err
		}
	}
	if err := d.fenceOnHost(); err != nil {
		return err
	}
	return cmp.Or(d.awaitPeers(), d.retireAll())
}

// awaitPeers waits for the copies that other devices are making from released blocks.
func (d *device) awaitPeers() error {
	var copies []*mark
	for _, b := range d.pending {
		for _, u := range b.uses {
			if u.mark.device != d {
				copies = append(copies, u.mark.hold())
			}
		}
	}
	tracking.Unlock()
	defer tracking.Lock()
	return awaitAndDrop(copies)
}

// trim leaves at most spare unused bytes in the pool.
func (d *device) trim(spare int) error {
	if err := d.freeStream.Synchronize(); err != nil {
		return err
	}
	d.unseenFrees.Store(0)
	return d.pool.Trim(int(d.allocated.Load()) + spare)
}
