//go:build cuda

package cuda

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/driver"
)

// A lane is one stream of one device: what both kinds of queue launch on.
type lane struct {
	device *device
	stream driver.Stream
}

func (d *device) lane(stream core.Stream) lane {
	return lane{d, driver.Stream(max(stream, core.LegacyStream))}
}

func (l lane) checkStream() error {
	if core.Stream(l.stream) <= core.PerThreadStream {
		return nil
	}
	if err := core.Stream(l.stream).Check(); err != nil {
		return err
	}
	context, err := l.stream.Context()
	if err == nil && context != l.device.context {
		return core.Errorf(core.ErrValue, "stream %#x does not belong to %v, where the work is",
			l.stream, l.device.id)
	}
	return err
}

func (l lane) Launch(name string, blocks, threads int, params []uint64) error {
	if blocks > math.MaxInt32 {
		return core.Errorf(core.ErrInternal, "kernel %s: a grid of %d blocks is too large", name, blocks)
	}
	kernel, err := l.device.kernel(name)
	if err != nil {
		return err
	}
	return kernel.Launch(l.stream, blocks, threads, params)
}

func (l lane) Multiprocessors() int { return l.device.properties.Multiprocessors }
