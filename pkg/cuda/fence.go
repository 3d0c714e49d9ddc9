//go:build cuda

package cuda

import "gotensor/internal/driver"

// A fence breaks any graph capture, so exported memory waits for one until there is this much of it.
const (
	fenceBlocks = 64
	fenceBytes  = 32 << 20
)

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
	if err != nil {
		return err
	}
	d.passFence(issued)
	for _, b := range d.pending {
		b.dropUses(func(u use) bool { return u.mark.device == d && u.time <= issued })
	}
	return nil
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
