//go:build cuda

package cuda

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/kernels"
)

// gpus implements core.GPUs.
type gpus struct{}

var (
	starting sync.Mutex
	devices  = map[int]*device{}       // started or half started, guarded by starting
	started  atomic.Pointer[[]*device] // replaced, never changed
)

func startedDevices() []*device {
	if list := started.Load(); list != nil {
		return *list
	}
	return nil
}

func (gpus) Started() (backends []core.Backend) {
	for _, d := range startedDevices() {
		backends = append(backends, d)
	}
	return backends
}

func (gpus) Backend(ordinal int) (core.Backend, error) {
	d, err := findDevice(ordinal)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// findDevice starts a device at first use. A start that failed goes on from where it stopped.
func findDevice(ordinal int) (*device, error) {
	for _, d := range startedDevices() {
		if d.id.Ordinal() == ordinal {
			return d, nil
		}
	}
	d, err := retainDevice(ordinal)
	if err != nil {
		return nil, err
	}
	starting.Lock()
	defer starting.Unlock()
	if !slices.Contains(startedDevices(), d) {
		if err := d.context.Do(d.start); err != nil {
			return nil, err
		}
		go d.collectInBackground()
		started.Store(new(append(slices.Clone(startedDevices()), d)))
	}
	return d, nil
}

// retainDevice gives a device that can launch kernels, but may have no pool or worker yet.
func retainDevice(ordinal int) (*device, error) {
	starting.Lock()
	defer starting.Unlock()
	if d := devices[ordinal]; d != nil {
		return d, nil
	}
	properties, err := describe(ordinal)
	if err != nil {
		return nil, err
	}
	d, err := newDevice(ordinal, properties)
	if err == nil {
		devices[ordinal] = d
	}
	return d, err
}

func describe(ordinal int) (driver.Device, error) {
	count, err := installedDevices()
	if err != nil {
		return driver.Device{}, err
	}
	if ordinal < 0 || ordinal >= count {
		return driver.Device{}, core.Errorf(core.ErrCUDA,
			"there is no device cuda:%d, since the driver finds %d: CUDA_ERROR_INVALID_DEVICE", ordinal, count)
	}
	return driver.Describe(ordinal)
}

// deviceCount fails if no device can run the kernels. Otherwise it counts them all, as their ordinals do.
func deviceCount() (int, error) {
	count, err := installedDevices()
	for ordinal := range count {
		var properties driver.Device
		if properties, err = driver.Describe(ordinal); err == nil {
			err = kernels.CheckCapability(properties.Major, properties.Minor)
		}
		if err == nil {
			return count, nil
		}
	}
	return 0, err
}

func installedDevices() (int, error) {
	if err := driver.Load(); err != nil {
		return 0, err
	}
	return driver.DeviceCount()
}

func deviceName(ordinal int) (string, error) {
	properties, err := describe(ordinal)
	return properties.Name, err
}

func (gpus) DeviceOf(addr core.Addr) (core.Device, error) {
	home, err := reachableHome(addr)
	if err != nil {
		return core.CPU, err
	}
	return core.CUDA(home.Ordinal), nil
}

func deviceOfStream(stream core.Stream) (core.Device, error) {
	if err := cmp.Or(driver.Load(), stream.Check()); err != nil {
		return core.CPU, err
	}
	ordinal, err := driver.Stream(stream).Ordinal()
	return core.CUDA(ordinal), err
}

func inContextOf(device core.Device, work func() error) error {
	d, err := findDevice(device.Ordinal())
	if err != nil {
		return err
	}
	return d.context.Do(work)
}

func newStream(device core.Device) (core.Stream, error) {
	var stream driver.Stream
	err := inContextOf(device, func() (err error) {
		stream, err = driver.NewStream()
		return err
	})
	return core.Stream(stream), err
}

func synchronizeStream(device core.Device, stream core.Stream) error {
	return inContextOf(device, driver.Stream(stream).Synchronize)
}

func destroyStream(device core.Device, stream core.Stream) error {
	return inContextOf(device, driver.Stream(stream).Destroy)
}

func (gpus) CheckReach(device core.Device, addr core.Addr) error {
	home, err := reachableHome(addr)
	if owner := core.CUDA(home.Ordinal); err == nil && owner != device && !home.Managed && !home.Pinned {
		return core.Errorf(core.ErrValue, "the pointer %#x is memory of %v, and was given as %v", addr, owner, device)
	}
	return err
}

// reachableHome fails for an address that no GPU can reach.
func reachableHome(addr core.Addr) (driver.Home, error) {
	if err := driver.Load(); err != nil {
		return driver.Home{}, err
	}
	home, err := driver.FindHome(addr)
	reachable := home.Known
	if err == nil && home.Pinned {
		reachable, err = isMapped(addr, home.Ordinal)
	}
	if err == nil && !reachable {
		err = core.Errorf(core.ErrValue,
			"no GPU can reach the pointer %#x: it must be device, managed or mapped pinned memory", addr)
	}
	return home, err
}

// isMapped reports whether a device sees pinned host memory at the host's own address.
func isMapped(addr core.Addr, ordinal int) (bool, error) {
	var seen core.Addr
	err := inContextOf(core.CUDA(ordinal), func() (err error) {
		seen, err = driver.DeviceAddress(addr)
		return err
	})
	return seen == addr, err
}

func archs() []string { return kernels.Archs() }
