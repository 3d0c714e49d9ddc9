//go:build cuda

package cuda

import (
	"cmp"

	"gotensor/internal/driver"
)

// maxSpareEvents bounds the events that a device keeps for reuse.
const maxSpareEvents = 64

// A mark is a point in one stream's work, shared by every block that the work touched.
//
// Its event is recorded at once, except on the legacy stream. That handle is always valid and always the same
// stream, so the event can wait until someone needs it, and work that stays there records none.
//
// All but awaitAndDrop need the tracking lock, and a current context.
type mark struct {
	device   *device
	stream   driver.Stream // only ever compared, since a handle may be dead or name another stream by now
	event    driver.Event
	recorded bool
	passed   bool
	holders  int
}

func (m *mark) hold() *mark {
	m.holders++
	return m
}

func (m *mark) drop() {
	if m.holders--; m.holders == 0 && m.recorded {
		m.device.spareEvents = append(m.device.spareEvents, m.event)
	}
}

// latestLegacy gives a mark that will cover all that has been queued on the legacy stream.
func (d *device) latestLegacy() *mark {
	if d.legacyMark == nil {
		d.legacyMark = (&mark{device: d, stream: driver.Legacy}).hold()
	}
	return d.legacyMark
}

// newMark gives a held mark of the work now queued on a stream of the current context.
func (d *device) newMark(stream driver.Stream) (*mark, error) {
	m := &mark{device: d, stream: stream}
	return m.hold(), m.recordWith(func(event driver.Event) error { return event.Record(stream) })
}

func (m *mark) recordWith(record func(driver.Event) error) error {
	d := m.device
	if len(d.spareEvents) == 0 {
		event, err := driver.NewEvent()
		if err != nil {
			return err
		}
		d.spareEvents = append(d.spareEvents, event)
	}
	last := len(d.spareEvents) - 1
	if err := record(d.spareEvents[last]); err != nil {
		return err
	}
	m.event, m.recorded, d.spareEvents = d.spareEvents[last], true, d.spareEvents[:last]
	return nil
}

// seal records a legacy mark that has not been recorded yet. Its device's context is current.
func (m *mark) seal() error {
	if m.recorded {
		return nil
	}
	if err := refuseCapture(driver.Legacy); err != nil {
		return err
	}
	if err := m.recordWith(func(event driver.Event) error { return event.Record(driver.Legacy) }); err != nil {
		return err
	}
	m.device.legacyMark = nil
	m.drop()
	return nil
}

// poll reports whether the work has finished, as far as that shows without recording anything. A poll that
// fails counts as a no: it may be about an unrelated call's block, and a wait for the device settles it.
func (m *mark) poll() bool {
	if m.recorded && !m.passed {
		m.passed, _ = m.event.Passed()
	}
	return m.passed
}

// precede orders a stream of device d, whose context is current, after the mark.
func (m *mark) precede(d *device, stream driver.Stream) (err error) {
	if m.passed || (m.device == d && m.stream == driver.Legacy && stream == driver.Legacy) {
		return nil
	}
	if m.device == d {
		err = m.seal()
	} else if !m.recorded {
		err = m.device.context.Do(m.seal)
	}
	if err != nil {
		return err
	}
	return stream.Wait(m.event)
}

// awaitAndDrop blocks until a held mark has passed. If it is unrecorded, its device's context is current.
func (m *mark) awaitAndDrop() error {
	var passed bool
	err := locked(func() (err error) {
		err = m.seal()
		passed = m.poll()
		return err
	})
	if err == nil && !passed {
		err = m.event.Synchronize()
	}
	tracking.Lock()
	defer tracking.Unlock()
	m.passed = m.passed || err == nil
	m.drop()
	return err
}

func awaitAndDrop(marks []*mark) (err error) {
	for _, m := range marks {
		err = cmp.Or(err, m.awaitAndDrop())
	}
	return err
}

func (d *device) trimSpareEvents() error {
	for last := len(d.spareEvents) - 1; last >= maxSpareEvents; last-- {
		if err := d.spareEvents[last].Destroy(); err != nil {
			return err
		}
		d.spareEvents = d.spareEvents[:last]
	}
	return nil
}
