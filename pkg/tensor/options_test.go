package tensor_test

import (
	"testing"

	"gotensor/pkg/tensor"
)

func TestOutIsWrittenWhenThereIsNothingToMove(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []int32{1, 2, 3, 4}, 2, 2)
		for _, write := range []func(out tensor.Option) (*tensor.Tensor, error){
			func(out tensor.Option) (*tensor.Tensor, error) { return x.To(device, out) },
			func(out tensor.Option) (*tensor.Tensor, error) {
				return x.Reshape([]int{2, -1}, tensor.CopyIfNeeded, out)
			},
			func(out tensor.Option) (*tensor.Tensor, error) { return x.AsType(tensor.Int32, out) },
			func(out tensor.Option) (*tensor.Tensor, error) { return tensor.Concat([]*tensor.Tensor{x}, out) },
		} {
			compact := keep(tensor.Zeros([]int{2, 2}, tensor.Int32, tensor.OnDevice(device)))
			for _, out := range []*tensor.Tensor{compact, keep(keep(compact.Copy()).T())} {
				equal(t, keep(write(tensor.Out(out))) == out, true)
				holds[int32](t, out, 1, 2, 3, 4)
			}
		}
		fails(t, second(x.Reshape([]int{2, 2}, tensor.CopyNever, tensor.Out(x))), tensor.ErrValue, "a copy was ruled out")
		equal(t, keep(x.To(device, tensor.OnStream(0))).DataPtr(), x.DataPtr())
	})
}

func TestToWritesOutOnAnotherDevice(t *testing.T) {
	onEachDevice(t, func(t *testing.T, from tensor.Device) {
		for _, to := range devices() {
			out := keeper(t)(on(t, to, []int8{0, 0, 0, 0}, 2, 2).T())
			keeper(t)(on(t, from, []int8{1, 2, 3, 4}, 2, 2).To(to, tensor.Out(out)))
			holds[int8](t, out, 1, 2, 3, 4)
		}
	})
}

func TestSmallNumbersAreNoStreams(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		x := on(t, device, []float32{0})
		for _, stream := range []tensor.Stream{3, 7, 4095} {
			result, err := tensor.Sigmoid(x, tensor.OnStream(stream))
			if device == tensor.CPU {
				holds[float32](t, keeper(t)(result, err), 0.5)
			} else {
				fails(t, err, tensor.ErrValue, "the handle of a CUDA stream")
			}
		}
	})
}

type panickingAllocator struct{ tensor.Allocator }

func (panickingAllocator) Allocate(int, tensor.Device, tensor.Stream) (uintptr, error) {
	panic("broken")
}

func TestPanicKeepsItsStack(t *testing.T) {
	_, err := tensor.Empty([]int{1}, tensor.Int8, tensor.WithAllocator(panickingAllocator{}))
	fails(t, err, tensor.ErrInternal, "broken")
	fails(t, err, tensor.ErrInternal, "panickingAllocator.Allocate")
}

func TestCacheLimit(t *testing.T) {
	const size = 1 << 20
	cachedAfterRelease := func(limit int) int {
		succeeds(t, tensor.SetCacheLimit(limit, tensor.CPU))
		keeper(t)(tensor.Empty([]int{size}, tensor.Int8)).Release()
		stats, err := tensor.Stats(tensor.CPU)
		succeeds(t, err)
		return stats.CachedBytes
	}
	equal(t, cachedAfterRelease(0), 0)
	equal(t, cachedAfterRelease(256*size), size)
	fails(t, tensor.SetCacheLimit(-1, tensor.CPU), tensor.ErrValue, "cannot be negative")
}
