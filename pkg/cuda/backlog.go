//go:build cuda

package cuda

import (
	"cmp"
	"slices"

	"gotensor/internal/core"
)

// maxKeptAlive bounds the borrowed and exported bytes that only wait for the device. A host that runs ahead would
// otherwise fill another library's pool with arrays that its user has dropped.
const maxKeptAlive = 64 << 20

// A span is a block's memory. Each import of one array makes a block with the same span.
type span struct {
	addr core.Addr
	size int
}

// A loan counts the shared blocks of one span.
type loan struct{ live, released int }

// waits is false while a tensor holds the memory, as a call's arguments do: waiting would not free it.
func (l loan) waits() bool { return l.live == 0 && l.released > 0 }

func (b *block) span() span { return span{b.Addr, b.Size} }

func (d *device) changeLoan(b *block, live, released int) {
	before := d.loans[b.span()]
	after := loan{before.live + live, before.released + released}
	if before.waits() {
		d.keptAlive -= b.Size
	}
	if after.waits() {
		d.keptAlive += b.Size
	}
	if d.loans[b.span()] = after; after == (loan{}) {
		delete(d.loans, b.span())
	}
}

func (d *device) countRelease(b *block) {
	if b.borrowed {
		d.changeLoan(b, -1, 1)
	} else if b.exported {
		d.changeLoan(b, 0, 1)
	}
}

func (d *device) countRetirement(b *block) {
	if b.shared() {
		d.changeLoan(b, 0, -1)
	}
}

// shrinkBacklog waits for the oldest of the chosen blocks, and hands it back, until no more than maxKeptAlive is
// left. It is called with the tracking lock, and lets go of it meanwhile.
func (q *queue) shrinkBacklog(chosen func(*block) bool) error {
	d := q.device
	for d.keptAlive > maxKeptAlive {
		i := slices.IndexFunc(d.pending, func(b *block) bool { return chosen(b) && d.loans[b.span()].waits() })
		if i < 0 {
			return nil
		}
		oldest := d.pending[i]
		marks := oldest.holdMarks()
		tracking.Unlock()
		err := awaitAndDrop(marks)
		if err != nil {
			err = d.drain()
		}
		tracking.Lock()
		retire := d.retireOldest
		if i > 0 {
			retire = d.retireAll
		}
		if err = cmp.Or(err, retire()); err != nil {
			return err
		}
		q.handsBack = true
	}
	return nil
}

// awaitBacklog is the first step of an operation or an export, when its arguments have all been imported.
func (q *queue) awaitBacklog() error {
	if q.backlogChecked {
		return nil
	}
	q.backlogChecked = true
	return q.shrinkBacklog((*block).shared)
}

// awaitIdleImports is the first step of an import. It leaves out what operations have used, since the next import
// may be of that very array.
func (q *queue) awaitIdleImports() error {
	return q.shrinkBacklog(func(b *block) bool { return b.borrowed && !b.used })
}
