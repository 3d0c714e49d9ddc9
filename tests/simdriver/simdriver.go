//go:build cuda

// Package simdriver lets Go tests control the simulated CUDA driver, and act as another library on it.
// See docs/simulated-driver.md.
package simdriver

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

static void *find_control(void) {
	void *library = dlopen("libcuda.so.1", RTLD_NOW);
	return library ? dlsym(library, "gtsim_control") : 0;
}

static int64_t control(void *entry, const char *command, int device, const int64_t *arguments) {
	return ((int64_t (*)(const char *, int, const int64_t *))entry)(command, device, arguments);
}
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"gotensor/internal/core"
)

var entry = sync.OnceValue(func() unsafe.Pointer { return C.find_control() })

// Active reports whether the process's libcuda.so.1 is the simulator.
func Active() bool { return entry() != nil }

// Require skips a test that is not on the simulator, and otherwise calls Watch.
func Require(t testing.TB) {
	t.Helper()
	if !Active() {
		t.Skip("needs the simulated driver: make -C tests/simdriver, and put build/sim on LD_LIBRARY_PATH")
	}
	Watch(t)
}

// Watch ends a test by undoing its settings, running all queued work and failing on any violation.
// It does nothing on a real driver.
func Watch(t testing.TB) {
	if !Active() {
		return
	}
	t.Cleanup(func() {
		Reset()
		Synchronize()
		for _, violation := range Violations() {
			t.Error("simulated driver:", violation)
		}
	})
}

// call passes numbers as they are, and strings and byte slices by address.
func call(command string, device Device, arguments ...any) int {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	address := func(bytes []byte) C.int64_t {
		pinner.Pin(unsafe.SliceData(bytes))
		return C.int64_t(uintptr(unsafe.Pointer(unsafe.SliceData(bytes))))
	}
	var words [4]C.int64_t
	for i, argument := range arguments {
		switch value := argument.(type) {
		case string:
			words[i] = address([]byte(value + "\x00"))
		case []byte:
			words[i] = address(value)
		case bool:
			if value {
				words[i] = 1
			}
		case core.Addr:
			words[i] = C.int64_t(value)
		case core.Stream:
			words[i] = C.int64_t(value)
		default:
			words[i] = C.int64_t(value.(int))
		}
	}
	name := []byte(command + "\x00")
	result := int(C.control(entry(), (*C.char)(unsafe.Pointer(&name[0])), C.int(device), &words[0]))
	if result < 0 {
		panic(fmt.Sprintf("simulated driver: %s failed with error %d: %q", command, -result, Violations()))
	}
	return result
}

// Violations takes the misuses recorded so far.
func Violations() (found []string) {
	buffer := make([]byte, 512)
	for {
		length := call("take_violation", 0, buffer, len(buffer))
		if length == 0 {
			return found
		}
		found = append(found, string(buffer[:length]))
	}
}

// Counter reads one of the counters that the docs list. Kernels count their accesses when they run.
func Counter(name string) int { return call("counter", 0, name) }

// Set changes one of the settings that the docs list, and returns its old value.
func Set[T int | bool](name string, value T) int { return call("set", 0, name, value) }

// Fail makes the n-th driver call from now fail, or none for 0. It returns what was left of the last
// countdown, which is 0 if that call was reached. Calls made in relaxed capture mode do not count.
func Fail(n int) int { return Set("fail", n) }

// FailBackground is Fail for the calls made in relaxed capture mode.
func FailBackground(n int) int { return Set("fail_background", n) }

// Hold keeps queued work pending however often it is polled. A host wait still runs it.
func Hold(on bool) { Set("hold", on) }

// CountSectors switches on the slow counters "sectors" and "least_sectors".
func CountSectors(on bool) { Set("count_sectors", on) }

// OldDriver takes cuCtxRecordEvent away.
func OldDriver(on bool) { Set("old_driver", on) }

// Reset undoes every setting, and drops every capture.
func Reset() { call("reset", 0) }

// Synchronize runs all queued work on every device.
func Synchronize() { call("synchronize", 0) }

// Device acts as another library on the device with that ordinal. Its calls are neither counted nor failed.
type Device int

// Memory is a kind of allocation.
type Memory int

// The host can read managed and pinned memory.
const (
	DeviceMemory Memory = iota
	ManagedMemory
	PinnedMemory
)

// SetMemoryLimit bounds the bytes that all libraries together hold on the device.
func (d Device) SetMemoryLimit(bytes int) { call("memory_limit", d, int(d), bytes) }

// MemoryUsed counts those bytes, including what pools have cached.
func (d Device) MemoryUsed() int { return call("memory_used", d, int(d)) }

// Malloc allocates memory that is ready on every stream.
func (d Device) Malloc(size int, kind Memory) core.Addr {
	return core.Addr(call("malloc", d, 0, size, int(kind)))
}

// Free frees in the order of one stream and waits for no other, as CuPy's pool does.
func (d Device) Free(addr core.Addr, stream core.Stream) { call("free", d, stream, addr) }

// NewStream reuses the handle of a destroyed stream if there is one.
func (d Device) NewStream(blocking bool) core.Stream {
	return core.Stream(call("create_stream", d, 0, blocking))
}

// DestroyStream leaves the stream's work queued.
func (d Device) DestroyStream(stream core.Stream) { call("destroy_stream", d, stream) }

// Write queues a write of device memory.
func (d Device) Write(addr core.Addr, data []byte, stream core.Stream) {
	call("write", d, stream, addr, data, len(data))
}

// Read queues a read of device memory. The result, called once, gives its bytes, or nil if it has not run.
func (d Device) Read(addr core.Addr, size int, stream core.Stream) (result func() []byte) {
	ticket := call("read", d, stream, addr, size)
	return func() []byte {
		data := make([]byte, size)
		if call("collect", d, 0, ticket, data) == 0 {
			return nil
		}
		return data
	}
}

// Order makes one stream wait for the work now queued on another.
func (d Device) Order(first, then core.Stream) {
	call("wait_event", d, then, call("record_event", d, first))
}

// Wait runs the work of one stream and what that depends on.
func (d Device) Wait(stream core.Stream) { call("synchronize_stream", d, stream) }

// Capture begins to capture a graph on a stream, in global mode. The result ends the capture, and gives the
// number of operations in the graph.
func (d Device) Capture(stream core.Stream) (end func() int) {
	call("begin_capture", d, stream)
	return func() int { return call("end_capture", d, stream) }
}

// Probe queues a kernel of src/probes.cu.
func (d Device) Probe(kernel string, data core.Addr, count int, stream core.Stream) {
	call("probe", d, stream, kernel, data, count)
}
