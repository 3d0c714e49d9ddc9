//go:build cuda

package simdriver_test

import (
	"bytes"
	"runtime/debug"
	"strings"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/tests/simdriver"
)

const (
	gpu    = simdriver.Device(0)
	legacy = core.LegacyStream
	size   = 64 * 4
)

func malloc() core.Addr { return gpu.Malloc(size, simdriver.DeviceMemory) }

func read(addr core.Addr, stream core.Stream) []byte {
	result := gpu.Read(addr, size, stream)
	gpu.Wait(stream)
	return result()
}

func expectViolation(t *testing.T, want string) {
	t.Helper()
	simdriver.Synchronize()
	found := simdriver.Violations()
	if (want == "") != (len(found) == 0) || !strings.Contains(strings.Join(found, "\n"), want) {
		t.Errorf("got violations %q, want %q", found, want)
	}
}

func TestDeviceMemoryIsPoisonedAndHiddenFromTheHost(t *testing.T) {
	simdriver.Require(t)
	addr := malloc()
	if got := read(addr, legacy); !bytes.Equal(got, bytes.Repeat([]byte{0xa5}, size)) {
		t.Errorf("fresh memory holds %v", got)
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	t.Errorf("the host read %d from device memory", core.SliceAt[byte](addr, 1)[0])
}

func TestStreamOrder(t *testing.T) {
	simdriver.Require(t)
	blocking, side := gpu.NewStream(true), gpu.NewStream(false)
	for _, c := range []struct {
		first, then core.Stream
		ordered     bool
	}{
		{legacy, blocking, true}, {blocking, legacy, true}, {side, side, true},
		{legacy, side, false}, {side, legacy, false}, {blocking, gpu.NewStream(true), false},
	} {
		for _, between := range []string{"nothing", "event", "host wait"} {
			addr, data := malloc(), bytes.Repeat([]byte{1}, size)
			gpu.Write(addr, data, c.first)
			switch between {
			case "event":
				gpu.Order(c.first, c.then)
			case "host wait":
				gpu.Wait(c.first)
			}
			ordered := c.ordered || between != "nothing"
			if fresh := bytes.Equal(read(addr, c.then), data); fresh != ordered {
				t.Errorf("%+v with %s between: the read saw the write: %v", c, between, fresh)
			}
			expectViolation(t, map[bool]string{false: "unordered accesses"}[ordered])
		}
	}
}

func TestAFreeMustFollowAllWork(t *testing.T) {
	simdriver.Require(t)
	side := gpu.NewStream(false)
	addr := malloc()
	gpu.Probe("probe_strided", addr, 1, side)
	gpu.Free(addr, legacy)
	expectViolation(t, "a free writes memory")

	addr = malloc()
	gpu.Probe("probe_strided", addr, 1, side)
	gpu.Free(addr, legacy)
	gpu.Wait(legacy)
	expectViolation(t, "outside every live allocation")
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadKernel(name string) (*driver.Kernel, error) {
	const ptx = ".version 7.0\n.target sm_75\n.address_size 64\n" +
		".visible .entry idle(.param .align 8 .b8 p[16]) .maxntid 64 { ret; }"
	return check(driver.LoadModule([]byte(ptx))).Kernel(name)
}

func TestMisusesOfTheDriverAreCaught(t *testing.T) {
	simdriver.Require(t)
	context := check(check(driver.Describe(check(0, driver.Load()))).Retain())
	launch := func(stream core.Stream, blocks, threads int) error {
		params := []uint64{uint64(malloc()), 1}
		return check(loadKernel("idle")).Launch(driver.Stream(stream), blocks, threads, params)
	}
	launchWords := func(count int) error {
		return check(loadKernel("idle")).Launch(driver.Legacy, 1, 64, make([]uint64, count))
	}
	for want, misuse := range map[string]func() error{
		"8 parameter bytes":  func() error { return launchWords(1) },
		"24 parameter bytes": func() error { return launchWords(3) },
		"launch bound":       func() error { return launch(legacy, 1, 65) },
		"grid size":          func() error { return launch(legacy, 0, 64) },
		"another context":    func() error { return launch(simdriver.Device(1).NewStream(false), 1, 64) },
		"dead stream": func() error {
			stream := gpu.NewStream(false)
			gpu.DestroyStream(stream)
			return launch(stream, 1, 64)
		},
		"dead event": func() error {
			event := check(driver.NewEvent())
			return check(event, event.Destroy()).Record(driver.Legacy)
		},
		"freed twice": func() error {
			pool := check(driver.NewPool(0))
			addr := check(pool.Alloc(size, driver.Legacy))
			return pool.Free(check(addr, pool.Free(addr, driver.Legacy)), driver.Legacy)
		},
		"outside every live allocation": func() error { return driver.Legacy.Copy(malloc(), malloc(), size+1) },
		"no kernel absent": func() error {
			_, err := loadKernel("absent")
			return err
		},
		"neither a cubin": func() error {
			_, err := driver.LoadModule([]byte("an image of nothing"))
			return err
		},
	} {
		if context.Do(misuse) == nil {
			t.Errorf("%s: the call succeeded", want)
		}
		expectViolation(t, want)
	}
	if driver.Legacy.Synchronize() == nil {
		t.Error("a call with no context succeeded")
	}
	expectViolation(t, "no context is current")
}
