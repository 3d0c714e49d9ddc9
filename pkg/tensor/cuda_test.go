//go:build cuda

package tensor_test

import (
	"testing"

	"gotensor/internal/core"
	"gotensor/pkg/tensor"
	"gotensor/tests/simdriver"
)

func TestAllocatorWaitsForQueuedWork(t *testing.T) {
	simdriver.Require(t)
	device := tensor.CUDA(0)
	allocator, x := newCountingAllocator(t, device), on(t, device, []float32{1})
	simdriver.Hold(true)
	result, err := tensor.Sigmoid(x, tensor.WithAllocator(allocator))
	succeeds(t, err)
	result.Release()
	keeper(t)(x.Copy()) // any call hands back what is done with
	_, live := allocator.liveSize(0)
	equal(t, live, 1)

	simdriver.Hold(false)
	succeeds(t, tensor.Synchronize())
	_, live = allocator.liveSize(0)
	equal(t, live, 0)
}

func TestWrapWaitsForItsStream(t *testing.T) {
	simdriver.Require(t)
	var peer simdriver.Device
	pointer, stream := peer.Malloc(2, simdriver.DeviceMemory), peer.NewStream(false)
	peer.Write(pointer, []byte{7, 8}, stream)
	wrapped, err := tensor.Wrap(tensor.Memory{
		Pointer: uintptr(pointer), Device: tensor.CUDA(0), DType: tensor.Uint8, Shape: []int{2}, Stream: tensor.Stream(stream),
	})
	succeeds(t, err)
	peer.DestroyStream(stream)
	holds[uint8](t, wrapped, 7, 8)
	wrapped.Release()
	succeeds(t, tensor.Synchronize())
	peer.Free(pointer, core.LegacyStream)
}

func TestWrapRefusesHostMemoryLabelledAsDevice(t *testing.T) {
	simdriver.Require(t)
	host := on(t, tensor.CPU, []uint8{1})
	memory := tensor.Memory{Pointer: host.DataPtr(), Device: tensor.CUDA(0), DType: tensor.Uint8}
	fails(t, second(tensor.Wrap(memory)), tensor.ErrValue, "no GPU can reach")
}

func TestWrapRefusesAnotherDevicesOwnMemory(t *testing.T) {
	simdriver.Require(t)
	wrap := func(kind simdriver.Memory) (*tensor.Tensor, error) {
		pointer := uintptr(simdriver.Device(1).Malloc(1, kind))
		return tensor.Wrap(tensor.Memory{Pointer: pointer, Device: tensor.CUDA(0), DType: tensor.Uint8})
	}
	fails(t, second(wrap(simdriver.DeviceMemory)), tensor.ErrValue, "memory of cuda:1, and was given as cuda:0")
	for _, kind := range []simdriver.Memory{simdriver.ManagedMemory, simdriver.PinnedMemory} {
		shared := keeper(t)(wrap(kind))
		succeeds(t, shared.Assign(on[uint8](t, tensor.CPU, []uint8{7}, []int{}...)))
		holds[uint8](t, shared, 7)
	}
}

// A CUDA graph can hold neither a wait nor a copy from the host.
func TestFillsNeitherWaitNorUpload(t *testing.T) {
	simdriver.Require(t)
	keep, device := keeper(t), tensor.CUDA(0)
	x, indices := on(t, device, []float32{1, 2, 3}), on(t, device, []int{1, 0, 1})
	number, mask := on(t, tensor.CPU, []float64{7}, []int{}...), keep(indices.AsType(tensor.Bool))
	counters := func() [2]int { return [2]int{simdriver.Counter("host_waits"), simdriver.Counter("copies")} }
	before := counters()
	keep(tensor.TakeRows(x, indices, tensor.Fill(-1)))
	keep(tensor.FilterRows(x, mask, tensor.Rows(5), tensor.Fill(-1)))
	keep(tensor.FilterRows(x, indices, tensor.Rows(5)))
	keep(tensor.Zeros([]int{5}, tensor.Int8, tensor.OnDevice(device)))
	keep(tensor.Full([]int{5}, 2.5, tensor.OnDevice(device)))
	keep(tensor.Concat([]*tensor.Tensor{x, x, x, x}))
	succeeds(t, keep(x.Index(tensor.Stepped(0, 3, 2))).Assign(number))
	equal(t, counters(), before)
	holds[float32](t, x, 7, 2, 7)
}

func TestTheCollectorWaitsForQueuedKernels(t *testing.T) {
	simdriver.Require(t)
	device, stream := tensor.CUDA(0), simdriver.Device(0).NewStream(false)
	before := tensor.NumReclaimed()
	simdriver.Hold(true)
	doubled := keeper(t)(tensor.Multiply(sevens(t, device), 2, tensor.OnStream(tensor.Stream(stream))))
	core.Collect()
	forgottenOnPurpose++
	equal(t, tensor.NumReclaimed()-before, 1)
	keeper(t)(tensor.Zeros([]int{4}, tensor.Int32, tensor.OnDevice(device))) // it would like the same memory
	simdriver.Hold(false)
	holds[int32](t, doubled, 14, 14, 14, 14)
}

func TestAFullDeviceRunsTheCollector(t *testing.T) {
	simdriver.Require(t)
	expectReclaimed(t, 20, func() {
		var peer simdriver.Device
		peer.SetMemoryLimit(peer.MemoryUsed() + 16*mebibyte)
		for range 20 {
			succeeds(t, second(tensor.Empty([]int{4 * mebibyte}, tensor.Uint8, tensor.OnDevice(tensor.CUDA(0)))))
		}
	})
}

func TestPrintingNeverWaits(t *testing.T) {
	simdriver.Require(t)
	simdriver.Hold(true)
	x, waits := keeper(t)(sevens(t, tensor.CUDA(0)), nil), simdriver.Counter("host_waits")
	equal(t, x.String(), "Tensor(shape=(4,), dtype=int32, device=cuda:0)")
	equal(t, simdriver.Counter("host_waits"), waits)
}
