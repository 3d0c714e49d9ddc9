//go:build cuda

package simdriver_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime/debug"
	"slices"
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

func TestBarriersAndShufflesWork(t *testing.T) {
	simdriver.Require(t)
	var values []byte
	for i := range uint32(64) {
		values = binary.LittleEndian.AppendUint32(values, i)
	}
	addr := malloc()
	gpu.Write(addr, values, legacy)
	gpu.Probe("probe_block_sum", addr, 0, legacy)
	want := bytes.Repeat(binary.LittleEndian.AppendUint32(nil, 63*64/2), 64)
	if got := read(addr, legacy); !bytes.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestPlantedKernelBugsAreCaught(t *testing.T) {
	simdriver.Require(t)
	for kernel, want := range map[string]string{
		"probe_strided":           "outside every live allocation",
		"probe_misaligned":        "misaligned",
		"probe_divergent_barrier": "divergent barrier",
		"probe_missing_lane":      "missing lane",
		"probe_missing_barrier":   "race on shared memory",
		"probe_shared_overrun":    "outside its array",
	} {
		gpu.Probe(kernel, malloc(), 2, legacy)
		expectViolation(t, want)
	}
	gpu.Probe("probe_strided", gpu.Malloc(size-1, simdriver.DeviceMemory), 1, legacy)
	expectViolation(t, "thread 63: a read outside")
	simdriver.Device(1).Probe("probe_strided", malloc(), 1, legacy)
	expectViolation(t, "another device")
}

func TestAccessesAreCounted(t *testing.T) {
	simdriver.Require(t)
	simdriver.CountSectors(true)
	counts := func() (values []int) {
		simdriver.Synchronize()
		for _, name := range []string{"launches", "bytes_read", "bytes_written", "least_sectors", "sectors"} {
			values = append(values, simdriver.Counter(name))
		}
		return values
	}
	for stride, sectors := range map[int]int{1: 16, 8: 128} {
		want := counts()
		for i, change := range []int{1, size, size, 16, sectors} {
			want[i] += change
		}
		gpu.Probe("probe_strided", gpu.Malloc(stride*size, simdriver.DeviceMemory), stride, legacy)
		if got := counts(); !slices.Equal(got, want) {
			t.Errorf("stride %d: got %v, want %v", stride, got, want)
		}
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

func probeKernel(name string, paramBytes int) (*driver.Kernel, error) {
	text := fmt.Sprintf(".entry probe_strided(\n.param .align 8 .b8 p[%d]\n)", paramBytes)
	return check(driver.LoadModule([]byte(text))).Kernel(name)
}

func TestMisusesOfTheDriverAreCaught(t *testing.T) {
	simdriver.Require(t)
	context := check(check(driver.Describe(check(0, driver.Load()))).Retain())
	launch := func(stream core.Stream, blocks, threads int) error {
		params := []uint64{uint64(malloc()), 1}
		return check(probeKernel("probe_strided", 16)).Launch(driver.Stream(stream), blocks, threads, params)
	}
	launchWords := func(count int) error {
		return check(probeKernel("probe_strided", 16)).Launch(driver.Legacy, 1, 64, make([]uint64, count))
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
			addr := check(check(driver.NewPool(0)).Alloc(size, driver.Legacy))
			return driver.Legacy.Free(check(addr, driver.Legacy.Free(addr)))
		},
		"outside every live allocation": func() error { return driver.Legacy.Copy(malloc(), malloc(), size+1) },
		"not in both": func() error {
			_, err := probeKernel("probe_misaligned", 16)
			return err
		},
		"size differs": func() error {
			_, err := probeKernel("probe_strided", 24)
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
