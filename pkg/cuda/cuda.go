// Package cuda is gotensor's CUDA back end. Importing it lets package tensor use GPUs:
//
//	import _ "gotensor/pkg/cuda"
//
// Build with cgo and the tag "cuda". Without the tag the package compiles and finds no device. The driver is
// loaded at first use, so one binary serves machines with and without a GPU.
package cuda

import (
	"gotensor/internal/core"
	"gotensor/pkg/tensor"
)

func init() { core.RegisteredGPUs = gpus{} }

// Available reports whether there is a driver and a device that can run the kernels. DeviceCount says why not.
func Available() bool {
	count, err := DeviceCount()
	return err == nil && count > 0
}

// DeviceCount loads the driver and gives the number of devices. It fails if all are too old for the kernels.
func DeviceCount() (int, error) { return deviceCount() }

// DeviceName gives the product name of a device, counted from 0.
func DeviceName(ordinal int) (string, error) { return deviceName(ordinal) }

// DeviceOf gives the device that can reach a pointer to device, managed or mapped pinned memory.
// For any other pointer the error matches [tensor.ErrValue].
func DeviceOf(pointer uintptr) (tensor.Device, error) {
	device, err := gpus{}.DeviceOf(core.Addr(pointer))
	return tensor.Device(device), err
}

// DeviceOfStream gives the device that a stream belongs to. For a default stream that is the device of the
// calling thread's current context, or cuda:0 if it has none.
func DeviceOfStream(stream tensor.Stream) (tensor.Device, error) {
	device, err := deviceOfStream(core.Stream(stream))
	return tensor.Device(device), err
}

// Archs lists the GPU architectures that the kernels in this binary were compiled for.
func Archs() []string { return archs() }
