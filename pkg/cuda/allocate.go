//go:build cuda

package cuda

import (
	"cmp"
	"errors"
	"slices"

	"gotensor/internal/core"
)

// maxSpares is how many released blocks a queue looks through for one of the size that it needs.
const maxSpares = 4

func (q *queue) newBlock(addr core.Addr, size int) *block {
	b := &block{device: q.device}
	b.uses = b.firstUses[:0]
	b.Init(q.device.id, addr, size, b)
	q.touches = append(q.touches, touch{block: b, write: true})
	return b
}

func (q *queue) Alloc(size int) (*core.Storage, error) {
	var addr core.Addr
	err := locked(func() error {
		if err := q.awaitBacklog(); err != nil {
			return err
		}
		if addr = q.takeSpare(size); addr != 0 {
			return nil
		}
		return q.freeSpares()
	})
	if err == nil && addr == 0 {
		addr, err = q.allocate(size)
	}
	if err != nil {
		return nil, err
	}
	q.device.live.Add(int64(size))
	return &q.newBlock(addr, size).Storage, nil
}

// takeSpare gives the memory of a spare block of that size, or 0. Its work is ahead of ours on the same stream.
func (q *queue) takeSpare(size int) core.Addr {
	i := slices.IndexFunc(q.spares, func(b *block) bool { return b.Size == size })
	if i < 0 {
		return 0
	}
	b := q.spares[i]
	q.spares = slices.Delete(q.spares, i, i+1)
	b.dropUses(func(use) bool { return true })
	return b.Addr
}

func (q *queue) freeSpares() (err error) {
	for _, b := range q.spares {
		err = cmp.Or(err, q.device.freeInOrder(q.stream, b))
	}
	clear(q.spares)
	q.spares = q.spares[:0]
	return err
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
		core.Collect()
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
	if err == nil {
		d.allocated.Add(int64(size))
		d.unseenFrees.Add(-min(int64(size), d.unseenFrees.Load()))
	}
	return addr, err
}

func (q *queue) Borrow(addr core.Addr, size int, release func()) (*core.Storage, error) {
	b := q.newBlock(addr, size)
	b.borrowed, b.release = true, release
	tracking.Lock()
	defer tracking.Unlock()
	q.device.changeLoan(b, 1, 0)
	if err := q.awaitIdleImports(); err != nil {
		q.device.changeLoan(b, -1, 0)
		q.touches = q.touches[:len(q.touches)-1]
		return nil, err
	}
	return &b.Storage, nil
}

func (q *queue) Scratch(size int) (core.Addr, error) {
	s, err := q.Alloc(size)
	if err != nil {
		return 0, err
	}
	q.scratch = append(q.scratch, s)
	return s.Addr, nil
}
