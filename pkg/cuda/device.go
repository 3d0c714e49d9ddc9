//go:build cuda

package cuda

import (
	"cmp"
	"sync"
	"sync/atomic"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/kernels"
)

// tracking guards the marks, the blocks' uses and the lists of released blocks. It is one lock for all
// devices because a peer copy ties two together. It is never held over a host wait, a launch or a release hook.
var tracking sync.Mutex

// device implements core.Backend.
type device struct {
	id         core.Device
	properties driver.Device
	cacheLimit atomic.Int64 // the most released bytes that the pool keeps
	context    driver.Context
	pool       memoryPool
	freeStream driver.Stream // takes the frees of memory whose work has finished, so it is never busy
	uploads    uploadRing
	inbox      inbox

	live      atomic.Int64 // bytes of our blocks that are not released
	allocated atomic.Int64 // the same, and those released but not yet freed

	loading sync.Mutex
	module  *driver.Module
	kernels sync.Map // by name

	// Guarded by tracking.
	legacyMark  *mark // stands for the legacy stream's latest work, and is not yet recorded
	spareEvents []driver.Event
	released
}

func newDevice(ordinal int, properties driver.Device) (*device, error) {
	context, err := properties.Retain()
	if err != nil {
		return nil, err
	}
	d := &device{id: core.CUDA(ordinal), properties: properties, context: context}
	d.cacheLimit.Store(int64(properties.Bytes / cacheShare))
	d.loans = map[span]loan{}
	d.inbox.wake = make(chan struct{}, 1)
	return d, nil
}

// start makes what is still missing.
func (d *device) start() (err error) {
	if d.freeStream == 0 {
		stream, err := driver.NewStream()
		if err != nil {
			return err
		}
		d.freeStream = stream
	}
	if d.pool == nil {
		d.pool, err = newPool(d.id.Ordinal(), d.properties)
	}
	return err
}

// kernel loads the module at the first launch.
func (d *device) kernel(name string) (*driver.Kernel, error) {
	if kernel, ok := d.kernels.Load(name); ok {
		return kernel.(*driver.Kernel), nil
	}
	d.loading.Lock()
	defer d.loading.Unlock()
	if d.module == nil {
		image, err := kernels.Image(d.properties.Major, d.properties.Minor)
		if err != nil {
			return nil, err
		}
		if d.module, err = driver.LoadModule(image); err != nil {
			return nil, err
		}
	}
	kernel, err := d.module.Kernel(name)
	if err == nil {
		d.kernels.Store(name, kernel)
	}
	return kernel, err
}

// locked runs work under the tracking lock.
func locked(work func() error) error {
	tracking.Lock()
	defer tracking.Unlock()
	return work()
}

func (d *device) ExportAndWait(s *core.Storage) error {
	b, err := blockOf(s)
	if err != nil {
		return err
	}
	defer d.finishHooks()
	return d.context.Do(func() error {
		var marks []*mark
		err := locked(func() error {
			marks = b.holdMarks()
			if b.shared() {
				marks = append(marks, d.latestLegacy().hold())
			}
			b.exported = true
			return d.collectSome(nil)
		})
		return cmp.Or(err, awaitAndDrop(marks), locked(d.retireAll))
	})
}

func (d *device) LastStream(s *core.Storage) core.Stream {
	tracking.Lock()
	defer tracking.Unlock()
	if b, ok := s.Block.(*block); ok && b.lastStream != 0 {
		return b.lastStream
	}
	return core.LegacyStream
}

// Synchronize goes round again if a hook may have released further storage, whose own hook is then due.
// The rounds are bounded because other goroutines' releases look the same.
func (d *device) Synchronize() (err error) {
	for range 8 {
		releases, runs := d.inbox.total.Load(), hookRunsDone.Load()
		err = d.context.Do(func() error {
			err := d.drain()
			d.uploads.tidy()
			return cmp.Or(err, locked(d.trimSpareEvents))
		})
		d.finishHooks()
		// The worker may have run a hook from start to end meanwhile, so runs on every thread count.
		if err != nil || hookRunsDone.Load() == runs || d.inbox.total.Load() == releases {
			break
		}
	}
	return err
}

func (d *device) ReleaseFinished() error {
	defer d.finishHooks()
	return d.context.Unobtrusively(func() error {
		return locked(func() error { return cmp.Or(d.sortInbox(nil), d.retireAll()) })
	})
}

func (d *device) EmptyCache() error {
	if err := d.Synchronize(); err != nil {
		return err
	}
	return d.context.Do(func() error { return d.trim(0) })
}

func (d *device) SetCacheLimit(bytes int) error {
	d.cacheLimit.Store(int64(bytes))
	return d.context.Do(func() error { return d.trim(bytes) })
}

func (d *device) LiveBytes() int { return int(d.live.Load()) }

// Stats leaves out the pool's spare bytes if the driver will not tell them.
func (d *device) Stats() core.MemoryStats {
	var reserved int
	_ = d.context.Do(func() (err error) {
		reserved, err = d.pool.Reserved()
		return err
	})
	live := d.LiveBytes()
	held := max(reserved, int(d.allocated.Load()), live)
	return core.MemoryStats{LiveBytes: live, CachedBytes: held - live}
}
