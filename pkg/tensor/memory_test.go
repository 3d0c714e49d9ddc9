package tensor_test

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"gotensor/pkg/tensor"
)

// countingAllocator hands out pieces of one tensor, and never the same piece twice.
type countingAllocator struct {
	t     *testing.T
	arena *tensor.Tensor
	mutex sync.Mutex
	given int
	live  map[uintptr]int
}

var errArenaFull = errors.New("the arena is full")

const pieceSize = 256

func newCountingAllocator(t *testing.T, device tensor.Device) *countingAllocator {
	arena := keeper(t)(tensor.Empty([]int{64 * pieceSize}, tensor.Uint8, tensor.OnDevice(device)))
	succeeds(t, arena.Wait())
	return &countingAllocator{t: t, arena: arena, live: map[uintptr]int{}}
}

func (a *countingAllocator) Allocate(size int, device tensor.Device, _ tensor.Stream) (uintptr, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if size > pieceSize || device != a.arena.Device() {
		return 0, errArenaFull
	}
	pointer := a.arena.DataPtr() + uintptr(a.given*pieceSize)
	a.given, a.live[pointer] = a.given+1, size
	return pointer, nil
}

func (a *countingAllocator) Free(pointer uintptr, size int, _ tensor.Device) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.live[pointer] != size {
		a.t.Errorf("freed %d bytes at %#x, where %d are live", size, pointer, a.live[pointer])
	}
	delete(a.live, pointer)
}

func (a *countingAllocator) liveSize(pointer uintptr) (size, count int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.live[pointer], len(a.live)
}

func TestEveryResultComesFromTheAllocator(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		allocator := newCountingAllocator(t, device)
		from, here := tensor.WithAllocator(allocator), tensor.OnDevice(device)
		x, ids := on(t, device, []float32{1, 2, 3, 4}, 2, 2), on(t, device, []int{0, 1})
		mask := on(t, device, []bool{true, true})
		scattered, err := tensor.FromBuffers([][]byte{{1}, {2}}, []int{2}, tensor.Int8)
		succeeds(t, err)
		defer scattered.Release()

		var results []*tensor.Tensor
		one := func(result *tensor.Tensor, err error) { succeeds(t, err); results = append(results, result) }
		two := func(first, second *tensor.Tensor, err error) { one(first, err); one(second, nil) }
		three := func(first, second, third *tensor.Tensor, err error) { two(first, second, err); one(third, nil) }
		one(tensor.Empty([]int{2}, tensor.Int8, here, from))
		one(tensor.Zeros([]int{2}, tensor.Int8, here, from))
		one(tensor.Full([]int{2}, 1, here, from))
		one(tensor.CreateSeqIDs(2, 1, tensor.Int8, 0, here, from))
		one(scattered.To(device, from))
		one(x.Copy(from))
		one(x.AsType(tensor.Float16, from))
		one(x.Reshape([]int{4}, tensor.CopyAlways, from))
		one(tensor.Transpose(x, from))
		one(tensor.Sigmoid(x, from))
		one(tensor.Softmax(x, from))
		one(tensor.Threshold(x, 2, from))
		one(tensor.ReduceMean(x, ids, from))
		one(tensor.RowRanges(mask, from))
		one(tensor.CopyRows(x, on(t, device, []int{0, 1}, 1, 2), from))
		one(tensor.FilterRows(x, mask, from))
		one(tensor.TakeRows(x, ids, from))
		one(tensor.Concat([]*tensor.Tensor{x, x}, from))
		one(tensor.MeanPool(keeper(t)(x.Index(tensor.Ellipsis(), tensor.NewAxis())), x, from))
		two(tensor.TopK(x, 1, from))
		two(tensor.Detect(x, ids, 0.5, from))
		three(tensor.Windows(ids, ids, tensor.WindowFormat{Length: 2}, from))

		_, err = tensor.Zeros([]int{999}, tensor.Int8, here, from)
		fails(t, err, tensor.ErrMemory, "allocator")
		fails(t, err, errArenaFull, "full")
		for _, result := range results {
			size, _ := allocator.liveSize(result.DataPtr())
			equal(t, size, result.NBytes())
			result.Release()
		}
		succeeds(t, tensor.Synchronize())
		_, live := allocator.liveSize(0)
		equal(t, [2]int{allocator.given, live}, [2]int{len(results), 0})
	})
}

func TestWrap(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		owner := on(t, device, []int32{0, 1, 2, 3, 4})
		succeeds(t, owner.Share(tensor.LegacyStream))
		var releases atomic.Int32
		memory := tensor.Memory{
			Pointer: owner.DataPtr(), Offset: 17, Device: device, DType: tensor.Int32,
			Shape: []int{3}, Strides: []int{-2}, Release: func() { releases.Add(1) },
		}
		fails(t, second(tensor.Wrap(memory)), tensor.ErrValue, "aligned")
		memory.Offset = 16
		wrapped, err := tensor.Wrap(memory)
		succeeds(t, err)
		holds[int32](t, wrapped, 4, 2, 0)
		view, err := wrapped.Index(tensor.At(0))
		succeeds(t, err)

		for want, last := range []*tensor.Tensor{wrapped, view} {
			last.Release()
			succeeds(t, tensor.Synchronize())
			equal(t, int(releases.Load()), want)
		}
	})
}

func TestScatteredFollowsItsModel(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		rapid.Check(t, func(t *rapid.T) {
			const size = 12
			memory := rapid.SliceOfN(rapid.Byte(), size, size+3).Draw(t, "memory")
			cuts := slices.Sorted(slices.Values(rapid.SliceOfN(rapid.IntRange(0, len(memory)), 1, 5).Draw(t, "cuts")))
			var buffers [][]byte
			start := 0
			for _, stop := range append(cuts, len(memory)) {
				buffers, start = append(buffers, bytes.Clone(memory[start:stop])), stop
			}
			scattered, err := tensor.FromBuffers(buffers, []int{size}, tensor.Uint8)
			succeeds(t, err)
			defer scattered.Release()

			var staging []byte
			t.Repeat(map[string]func(*rapid.T){
				"gather and scribble": func(t *rapid.T) {
					sync := rapid.Bool().Draw(t, "sync")
					if sync || staging == nil {
						staging = bytes.Clone(memory[:size])
					}
					data, err := tensor.Data[byte](keeper(t)(scattered.Gather(sync)))
					succeeds(t, err)
					equal(t, data, staging)
					data[size-1]++
					staging[size-1]++
				},
				"set": func(t *rapid.T) {
					data := rapid.SliceOfN(rapid.Byte(), 0, size).Draw(t, "data")
					succeeds(t, scattered.Set(on(t, device, data)))
					copy(memory, data)
					copy(staging, data)
				},
				"flush": func(t *rapid.T) {
					flushed, err := scattered.Flush()
					succeeds(t, err)
					equal(t, flushed, staging != nil)
					copy(memory, staging)
				},
				"to": func(t *rapid.T) { holds(t, keeper(t)(scattered.To(device)), memory[:size]...) },
				"":   func(t *rapid.T) { equal(t, bytes.Join(buffers, nil), memory) },
			})
		})
	})
}
