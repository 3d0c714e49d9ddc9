package tensor

import "gotensor/internal/core"

// Share hands the memory to other code that works on the given stream: it orders that stream after all our
// work on the tensor, without blocking, and keeps the memory from being reused until the device is done with
// it. As with [Tensor.DataPtr], the collector then leaves the memory alone. On the CPU that is all that it does.
func (t *Tensor) Share(stream Stream) error { return t.order("share", stream, core.Export) }

// ShareUnordered is [Tensor.Share] for code that orders its own work after ours: it makes no stream wait, and
// only keeps the memory from being reused until the device is done with it.
func (t *Tensor) ShareUnordered() error {
	return t.order("share", LegacyStream, core.ExportUnordered)
}

// HandBack orders a stream after all our work on wrapped memory, without blocking, so that the memory's owner
// can go on using it there. It is cheaper than [Tensor.Share], which is for code that does not own the memory.
// On the CPU there is nothing to order.
func (t *Tensor) HandBack(stream Stream) error { return t.order("hand_back", stream, core.HandOver) }

func (t *Tensor) order(name string, stream Stream, access core.Access) error {
	_, err := run(name, []Option{OnStream(stream)}, 0, func(c *call) {
		c.open(c.deviceOf("the tensor", t))
		c.hold("the tensor", t, access)
		t.array.Storage.Reclaimable.Store(false)
	})
	return err
}
