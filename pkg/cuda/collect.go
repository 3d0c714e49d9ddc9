//go:build cuda

package cuda

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"gotensor/internal/driver"
)

const (
	cacheShare = 8 // the cache may hold one part in this many of a device's memory

	// A fence breaks any graph capture, so exported memory waits for one until there is this much of it.
	fenceBlocks = 64
	fenceBytes  = 32 << 20
)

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

	// An estimate of the bytes freed on callers' streams and not yet reused, which a trim may not reach.
	unseenFrees atomic.Int64
}

// sortInbox empties the inbox. Memory last used on the caller's stream (0 for none) is freed in that
// stream's order, so that the call's own result can take its place.
func (d *device) sortInbox(stream driver.Stream) (err error) {
	if !d.inbox.filled.Load() {
		return nil
	}
	blocks := d.inbox.exchange(d.spareInbox)
	for _, b := range blocks {
		if b.exported {
			b.releasedAt = tick()
			d.unfenced = append(d.unfenced, b)
			d.fenceSize += b.Size
			d.fenceDue = d.fenceDue || b.borrowed || len(d.unfenced) >= fenceBlocks || d.fenceSize >= fenceBytes
			continue
		}
		if err == nil && d.canFreeOn(stream, b) {
			if err = d.freeOn(stream, b); err == nil {
				d.unseenFrees.Add(int64(b.Size))
				continue
			}
		}
		d.pending = append(d.pending, b)
	}
	clear(blocks)
	d.spareInbox = blocks[:0]
	return err
}

func (d *device) canFreeOn(stream driver.Stream, b *block) bool {
	elsewhere := func(u use) bool { return !u.mark.passed && (u.mark.device != d || u.mark.stream != stream) }
	return stream != 0 && !b.borrowed && d.unseenFrees.Load()+int64(b.Size) <= d.cacheLimit.Load() &&
		!slices.ContainsFunc(b.uses, elsewhere)
}

func (d *device) freeOn(stream driver.Stream, b *block) error {
	for _, u := range b.uses {
		if err := u.mark.precede(d, stream); err != nil {
			return err
		}
	}
	if b.Size > 0 {
		if err := stream.Free(b.Addr); err != nil {
			return err
		}
	}
	b.dropUses(func(use) bool { return true })
	d.allocated.Add(-int64(b.Size))
	return nil
}

// retire gives a pending block to the pool or to its owner, if its work has finished.
func (d *device) retire(b *block) (retired bool, err error) {
	if err := b.pollUses(); err != nil || len(b.uses) > 0 {
		return false, err
	}
	if !b.borrowed {
		err = d.freeOn(d.freeStream, b)
	} else if b.release != nil {
		d.dueHooks = append(d.dueHooks, b.release)
		d.hooksDue.Store(true)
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

// collectSome is the share of the work that every call does. It stops at the first unfinished block.
func (d *device) collectSome(stream driver.Stream) error {
	d.calledLately = true
	if err := d.sortInbox(stream); err != nil {
		return err
	}
	if d.fenceDue {
		if err := d.fence(); err != nil {
			return err
		}
	}
	for ; len(d.pending) > 0; d.pending = d.pending[1:] {
		if retired, err := d.retire(d.pending[0]); !retired {
			return err
		}
		d.pending[0] = nil
	}
	return nil
}

// fence makes the exported blocks wait for all work in the context, which includes their consumers'.
func (d *device) fence() error {
	supported := true
	m := (&mark{device: d}).hold()
	err := m.recordWith(func(event driver.Event) (err error) {
		supported, err = event.RecordAll(d.context)
		return err
	})
	defer m.drop()
	if err != nil {
		return err
	}
	if !supported {
		return d.fenceOnHost()
	}
	for _, b := range d.unfenced {
		b.dropUses(func(u use) bool { return u.mark.device == d })
		b.addUse(m, true)
	}
	d.passFence(clock)
	return nil
}

// fenceOnHost waits for all work in the context, and lets go of the tracking lock meanwhile.
func (d *device) fenceOnHost() error {
	issued := clock
	tracking.Unlock()
	err := d.context.Synchronize()
	tracking.Lock()
	if err == nil {
		d.passFence(issued)
	}
	return err
}

// passFence moves on the blocks that were released before a fence was issued.
func (d *device) passFence(issued uint64) {
	for len(d.unfenced) > 0 && d.unfenced[0].releasedAt <= issued {
		d.pending = append(d.pending, d.unfenced[0])
		d.fenceSize -= d.unfenced[0].Size
		d.unfenced[0], d.unfenced = nil, d.unfenced[1:]
		d.inbox.wakeWorker()
	}
	d.fenceDue = d.fenceDue && len(d.unfenced) > 0
}

// drain waits for all work, and retires every block that was released before the call.
func (d *device) drain() error {
	tracking.Lock()
	defer tracking.Unlock()
	if err := d.sortInbox(0); err != nil {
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
func (d *device) awaitPeers() (err error) {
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
	for _, m := range copies {
		err = cmp.Or(err, m.awaitAndDrop())
	}
	return err
}

// trim leaves at most spare unused bytes in the pool.
func (d *device) trim(spare int) error {
	if err := d.freeStream.Synchronize(); err != nil {
		return err
	}
	d.unseenFrees.Store(0)
	return d.pool.Trim(int(d.allocated.Load()) + spare)
}
