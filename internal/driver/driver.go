//go:build cuda

package driver

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>

int load_driver(const char **reason);
void hold_exit(void);
void allow_exit(void);

static CUresult pop_context(void) {
	CUcontext popped;
	return cuCtxPopCurrent(&popped);
}
*/
import "C"

import (
	"cmp"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"gorgonia.org/cu"

	"gotensor/internal/core"
)

var (
	loading sync.Mutex
	loaded  atomic.Bool
)

// Load opens and initialises the driver. It comes before every other call, and tries again after a failure.
func Load() error {
	if loaded.Load() {
		return nil
	}
	loading.Lock()
	defer loading.Unlock()
	if loaded.Load() {
		return nil
	}
	runtime.LockOSThread() // the reason belongs to the thread
	defer runtime.UnlockOSThread()
	var reason *C.char
	result := C.load_driver(&reason)
	if result < 0 {
		return core.Errorf(core.ErrCUDA, "no CUDA driver is installed: %s", C.GoString(reason))
	}
	loaded.Store(result == C.CUDA_SUCCESS)
	return check("cuInit", C.CUresult(result))
}

// Loaded reports whether Load has succeeded.
func Loaded() bool { return loaded.Load() }

func check(call string, result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	kind := core.ErrCUDA
	if result == C.CUDA_ERROR_OUT_OF_MEMORY {
		kind = core.ErrMemory
	}
	if result == C.CUDA_ERROR_DEINITIALIZED {
		return core.Errorf(kind, "%s failed: the process is exiting, and CUDA has shut down", call)
	}
	var name *C.char
	if C.cuGetErrorName(result, &name) != C.CUDA_SUCCESS {
		return core.Errorf(kind, "%s failed: CUDA error %d", call, result)
	}
	return core.Errorf(kind, "%s failed: %s", call, C.GoString(name))
}

// translate replaces one of gorgonia's errors, an integer with an outdated name, by one of ours.
func translate(call string, err error) error {
	if err == nil {
		return nil
	}
	return check(call, C.CUresult(reflect.ValueOf(err).Int()))
}

// convert moves a handle into or out of one of gorgonia's structs, whose only field is unexported.
func convert[To, From any](handle From) To { return *(*To)(unsafe.Pointer(&handle)) }

// DeviceCount gives the number of devices.
func DeviceCount() (int, error) {
	count, err := cu.NumDevices()
	return count, translate("cuDeviceGetCount", err)
}

// Device describes one GPU.
type Device struct {
	Name            string
	Bytes           int
	Major, Minor    int // the compute capability
	Multiprocessors int
	HasPools        bool // some virtual GPUs have no stream-ordered memory pools
	handle          cu.Device
}

// Describe reads a device's properties, which needs no context.
func Describe(ordinal int) (d Device, err error) {
	if d.handle, err = cu.GetDevice(ordinal); err != nil {
		return d, translate("cuDeviceGet", err)
	}
	if d.Name, err = d.handle.Name(); err != nil {
		return d, translate("cuDeviceGetName", err)
	}
	var pools int
	for attribute, value := range map[cu.DeviceAttribute]*int{
		C.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: &pools,
		cu.ComputeCapabilityMajor:                    &d.Major,
		cu.ComputeCapabilityMinor:                    &d.Minor,
		cu.MultiprocessorCount:                       &d.Multiprocessors,
	} {
		if *value, err = d.handle.Attribute(attribute); err != nil {
			return d, translate("cuDeviceGetAttribute", err)
		}
	}
	bytes, err := d.handle.TotalMem()
	d.Bytes, d.HasPools = int(bytes), pools != 0
	return d, translate("cuDeviceTotalMem", err)
}

// Context is a device's primary context, which every library in the process shares.
type Context struct{ handle cu.CUContext }

// Retain takes a count on the primary context.
func (d Device) Retain() (Context, error) {
	handle, err := d.handle.RetainPrimaryCtx()
	return Context{handle}, translate("cuDevicePrimaryCtxRetain", err)
}

// Enter locks the goroutine to its thread and makes the context current there, until Leave.
func (c Context) Enter() error {
	runtime.LockOSThread()
	err := cu.PushCurrentCtx(c.handle)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return translate("cuCtxPushCurrent", err)
}

// Leave gives the thread its earlier context back.
func (Context) Leave() error {
	result := C.pop_context()
	if result != C.CUDA_SUCCESS {
		C.pop_context() // once more, or the thread's next CUDA call could land on our device
	}
	runtime.UnlockOSThread()
	return check("cuCtxPopCurrent", result)
}

// Do runs work between Enter and Leave.
func (c Context) Do(work func() error) (err error) {
	if err := c.Enter(); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.Leave()) }()
	return work()
}

// Synchronize waits for all work in the context, which is current.
func (Context) Synchronize() error { return translate("cuCtxSynchronize", cu.Synchronize()) }

// Unobtrusively runs work in the context, for a caller that the user knows nothing of. Its polls do not break
// a graph capture, and the process does not shut the driver down under it.
func (c Context) Unobtrusively(work func() error) error {
	runtime.LockOSThread() // the lock and the capture mode are the thread's
	defer runtime.UnlockOSThread()
	C.hold_exit()
	defer C.allow_exit()
	mode := C.CUstreamCaptureMode(C.CU_STREAM_CAPTURE_MODE_RELAXED)
	if err := check("cuThreadExchangeStreamCaptureMode", C.cuThreadExchangeStreamCaptureMode(&mode)); err != nil {
		return err
	}
	defer C.cuThreadExchangeStreamCaptureMode(&mode)
	return c.Do(work)
}
