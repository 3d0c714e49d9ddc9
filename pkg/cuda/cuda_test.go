//go:build cuda

package cuda

import (
	"errors"
	"strings"
	"testing"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/tests/simdriver"
)

func TestDevicesAreListed(t *testing.T) {
	onAnyDriver(t, 0)
	if name, err := DeviceName(0); name == "" || err != nil || !Available() || !driver.Loaded() || len(Archs()) == 0 {
		t.Errorf("the first device is %q, %v; the kernels are for %v", name, err, Archs())
	}
	count, _ := DeviceCount()
	for _, ordinal := range []int{-1, count, 1 << 32} {
		_, err := core.RegisteredGPUs.Backend(ordinal)
		if !errors.Is(err, core.ErrCUDA) || !strings.Contains(err.Error(), "no device") {
			t.Errorf("device %d gave %v", ordinal, err)
		}
	}
}

func TestDeviceOf(t *testing.T) {
	r := onAnyDriver(t, 0)
	s := r.create(legacy, 1)
	defer s.Release()
	reachable := map[core.Addr]core.Device{s.Addr.Add(blockBytes - 1): r.id, r.uploads.base: r.id}
	if simdriver.Active() {
		for _, kind := range []simdriver.Memory{simdriver.DeviceMemory, simdriver.ManagedMemory} {
			reachable[simdriver.Device(1).Malloc(8, kind)] = core.CUDA(1)
		}
	}
	for addr, want := range reachable {
		if got, err := DeviceOf(uintptr(addr)); core.Device(got) != want || err != nil {
			t.Errorf("%#x lies on %v, %v; want %v", addr, got, err, want)
		}
	}
	for _, pointer := range []uintptr{0, uintptr(unsafe.Pointer(r.device))} {
		if _, err := DeviceOf(pointer); !errors.Is(err, core.ErrValue) {
			t.Errorf("the host pointer %#x gave %v", pointer, err)
		}
	}
}
