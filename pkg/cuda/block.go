//go:build cuda

package cuda

import (
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/driver"
)

// maxUses bounds a block's unfinished uses: at that many, its next reader follows and replaces the others.
const maxUses = 8

// clock orders uses and releases. It is guarded by tracking.
var clock uint64

func tick() uint64 {
	clock++
	return clock
}

// A use is queued work that touches a block.
type use struct {
	mark  *mark
	time  uint64
	write bool
}

// block implements core.Block.
type block struct {
	core.Storage
	device   *device
	borrowed bool
	release  func()

	// Guarded by tracking.
	uses       []use
	firstUses  [2]use
	lastStream core.Stream
	exported   bool // it may have work that we know nothing of
	used       bool // by an operation, and not only imported
	releasedAt uint64
}

func blockOf(s *core.Storage) (*block, error) {
	b, ok := s.Block.(*block)
	if !ok {
		return nil, core.Errorf(core.ErrInternal, "storage on %v is not from the CUDA back end", s.Device)
	}
	return b, nil
}

// shared reports whether another library may be using the memory.
func (b *block) shared() bool { return b.borrowed || b.exported }

// Free only leaves the block in the inbox: it may be called from a deleter, on any thread.
func (b *block) Free() {
	if !b.borrowed {
		b.device.live.Add(-int64(b.Size))
	}
	b.device.inbox.put(b)
}

// onlyUsedOn reports whether all unfinished work on the block was queued with one stream handle.
func (b *block) onlyUsedOn(d *device, stream driver.Stream) bool {
	return !slices.ContainsFunc(b.uses, func(u use) bool {
		return !u.mark.passed && (u.mark.device != d || u.mark.stream != stream)
	})
}

func (b *block) addUse(m *mark, write bool) { b.uses = append(b.uses, use{m.hold(), tick(), write}) }

func (b *block) dropUses(finished func(use) bool) {
	b.uses = slices.DeleteFunc(b.uses, func(u use) bool {
		if !finished(u) {
			return false
		}
		u.mark.drop()
		return true
	})
}

// pollUses forgets the uses that have finished.
func (b *block) pollUses() { b.dropUses(func(u use) bool { return u.mark.poll() }) }

func (b *block) holdMarks() (marks []*mark) {
	for _, u := range b.uses {
		marks = append(marks, u.mark.hold())
	}
	return marks
}
