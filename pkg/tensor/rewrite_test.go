package tensor_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"gotensor/internal/core"
	"gotensor/pkg/tensor"
)

// These tests rewrite the indices, ranges, offsets, ids or mask of a call that is under way. It must fail or give
// values from its input.

const (
	rewrittenRows = 300
	stale         = 0x5a5a5a5a5a5a5a5a // what a result's memory holds before the call
)

// staleAllocator gives memory that shows what an operation left unwritten.
type staleAllocator struct {
	before func() // runs between an operation's check or count and its writes
	live   sync.Map
}

func (a *staleAllocator) Allocate(size int, device tensor.Device, _ tensor.Stream) (uintptr, error) {
	if size > 1<<20 {
		return 0, errors.New("too large for this test")
	}
	if a.before != nil {
		a.before()
	}
	memory, err := tensor.Full([]int{size/8 + 1}, int64(stale), tensor.OnDevice(device))
	if err != nil {
		return 0, err
	}
	a.live.Store(memory.DataPtr(), memory)
	return memory.DataPtr(), nil
}

func (a *staleAllocator) Free(pointer uintptr, _ int, _ tensor.Device) {
	memory, _ := a.live.LoadAndDelete(pointer)
	memory.(*tensor.Tensor).Release()
}

// A steered operation takes a control tensor, which starts with valid values.
type steered struct {
	dtype tensor.DType
	shape []int
	valid func(i int) int
	call  func(control *tensor.Tensor, options ...tensor.Option) ([]*tensor.Tensor, error)
}

// steeredOperations work on data that is all ones.
func steeredOperations(t *testing.T, device tensor.Device) map[string]steered {
	const n = rewrittenRows
	keep := keeper(t)
	x := keep(tensor.Full([]int{n, 2}, 1.0, tensor.OnDevice(device)))
	deep := keep(keep(tensor.Full([]int{n, 2, 2}, 1.0, tensor.OnDevice(device))).Permute(0, 2, 1))
	hidden := keep(x.Reshape([]int{3, n / 3, 2}, tensor.CopyNever))
	tokens := keep(tensor.Full([]int{n}, 1, tensor.OnDevice(device)))

	type results = []*tensor.Tensor
	type binary = func(_, _ *tensor.Tensor, _ ...tensor.Option) (*tensor.Tensor, error)
	of := func(operation binary, data *tensor.Tensor, fixed ...tensor.Option) func(*tensor.Tensor, ...tensor.Option) (results, error) {
		return func(control *tensor.Tensor, options ...tensor.Option) (results, error) {
			result, err := operation(data, control, append(options, fixed...)...)
			return results{result}, err
		}
	}
	rowRanges := func(_, mask *tensor.Tensor, options ...tensor.Option) (*tensor.Tensor, error) {
		return tensor.RowRanges(mask, options...)
	}
	pooling := func(mode tensor.PoolMode) binary {
		return func(hidden, mask *tensor.Tensor, options ...tensor.Option) (*tensor.Tensor, error) {
			return tensor.Pool(hidden, mask, mode, options...)
		}
	}
	offset := func(ids *tensor.Tensor, _ ...tensor.Option) (results, error) { return nil, tensor.OffsetSeqIDs(ids, 0) }
	windows := func(offsets *tensor.Tensor, options ...tensor.Option) (results, error) {
		ids, mask, seqIDs, err := tensor.Windows(tokens, offsets, tensor.WindowFormat{Length: 4, Prefix: []int{1}}, options...)
		return results{ids, mask, seqIDs}, err
	}
	prefixed := func(offsets *tensor.Tensor, options ...tensor.Option) (results, error) {
		options = append(options, tensor.Prefixes(tensor.Ragged{Values: tokens, Offsets: offsets}))
		ids, mask, seqIDs, typeIDs, err := tensor.TypedWindows(tokens, offsets, tensor.WindowFormat{Length: 14}, options...)
		return results{ids, mask, seqIDs, typeIDs}, err
	}
	pad := func(offsets *tensor.Tensor, options ...tensor.Option) (results, error) {
		padded, mask, err := tensor.Pad(x, offsets, options...)
		return results{padded, mask}, err
	}
	unpad := func(mask *tensor.Tensor, options ...tensor.Option) (results, error) {
		items, err := tensor.Unpad(hidden, mask, options...)
		return results{items.Values, items.Offsets}, err
	}
	unwindow := func(seqIDs *tensor.Tensor, options ...tensor.Option) (results, error) {
		items, err := tensor.Unwindow(hidden, seqIDs, 0, tensor.OverlapMean, options...)
		return results{items.Values, items.Offsets}, err
	}
	detect := func(ids *tensor.Tensor, options ...tensor.Option) (results, error) {
		probs, flags, err := tensor.Detect(x, ids, 0.5, options...)
		flags.Release()
		return results{probs}, err
	}
	grouped := func(group func(*tensor.Tensor, ...tensor.Option) (tensor.Segments, error)) binary {
		return func(data, control *tensor.Tensor, options ...tensor.Option) (*tensor.Tensor, error) {
			segments, err := group(control, options...)
			if err != nil {
				return nil, err
			}
			defer segments.Release()
			return tensor.ReduceSum(data, nil, append(options, tensor.By(segments))...)
		}
	}
	scattered := func(i int) int { return i * 7 % 50 }
	each, alternate, thirds := func(i int) int { return i }, func(i int) int { return i % 2 }, func(i int) int { return i / 3 }
	column, pairs := []int{n}, []int{n / 2, 2}
	return map[string]steered{
		"take_rows":          {tensor.Int64, column, each, of(tensor.TakeRows, x)},
		"take_rows, fill":    {tensor.Int64, column, each, of(tensor.TakeRows, x, tensor.Fill(1))},
		"take_rows, strided": {tensor.Int32, column, each, of(tensor.TakeRows, deep)},
		"copy_rows":          {tensor.Int64, pairs, each, of(tensor.CopyRows, x)},
		"copy_rows, strided": {tensor.Int64, pairs, each, of(tensor.CopyRows, deep)},
		"filter_rows":        {tensor.Bool, column, alternate, of(tensor.FilterRows, x)},
		"filter_rows, size":  {tensor.Bool, column, alternate, of(tensor.FilterRows, x, tensor.Rows(n/2))},
		"row_ranges":         {tensor.Bool, column, alternate, of(rowRanges, nil)},
		"windows":            {tensor.Int64, []int{31}, func(i int) int { return 10 * i }, windows},
		"windows, prefixes":  {tensor.Int64, []int{31}, func(i int) int { return 10 * i }, prefixed},
		"pad":                {tensor.Int64, []int{31}, func(i int) int { return 10 * i }, pad},
		"ragged":             {tensor.Bool, []int{3, n / 3}, func(i int) int { return i / 50 % 2 }, unpad},
		"unwindow":           {tensor.Int64, []int{3, 3}, func(i int) int { return i % 3 * (i/3*20 + i%3/2*30) }, unwindow},
		"offset_seq_ids":     {tensor.Int64, column, thirds, offset},
		"reduce_max":         {tensor.Int64, column, thirds, of(tensor.ReduceMax, x)},
		"reduce_min":         {tensor.Int32, column, thirds, of(tensor.ReduceMin, x)},
		"reduce_sum":         {tensor.Int64, column, thirds, of(tensor.ReduceSum, x)},
		"reduce_mean":        {tensor.Int64, column, thirds, of(tensor.ReduceMean, x)},
		"reduce_argmax":      {tensor.Int64, column, thirds, of(tensor.ReduceArgmax, x)},
		"segments by id":     {tensor.Int64, column, scattered, of(grouped(tensor.SegmentsByID), x)},
		"segments by key":    {tensor.Int32, column, scattered, of(grouped(tensor.SegmentsByKey), x)},
		"segment_softmax":    {tensor.Int64, column, thirds, of(tensor.SegmentSoftmax, x)},
		"detect":             {tensor.Int64, column, thirds, detect},
		"mean_pool":          {tensor.Bool, []int{3, n / 3}, alternate, of(tensor.MeanPool, hidden)},
		"pool, max":          {tensor.Bool, []int{3, n / 3}, alternate, of(pooling(tensor.PoolMax), hidden)},
		"pool, last":         {tensor.Bool, []int{3, n / 3}, alternate, of(pooling(tensor.PoolLast), hidden)},
	}
}

// versions gives the valid control, then others: those that pick less, more, and what does not exist.
func (s steered) versions(t *testing.T) (versions []*tensor.Tensor) {
	for _, value := range []func(i int) int{
		s.valid,
		func(int) int { return 0 },
		func(i int) int { return max(i%2*rewrittenRows, 1) },
		func(i int) int { return []int{s.valid(i), math.MaxInt32 << 8, s.valid(i), -1 << 30, 1 << 30}[i%5] },
	} {
		values := make([]int, core.Count(s.shape))
		for i := range values {
			values[i] = value(i)
		}
		versions = append(versions, keeper(t)(on(t, tensor.CPU, values, s.shape...).AsType(s.dtype)))
	}
	return versions
}

// check makes one call. Whatever the control held, every value must be one that the data could give.
func (s steered) check(t *testing.T, control *tensor.Tensor, allocator tensor.Allocator) {
	made, err := s.call(control, tensor.WithAllocator(allocator))
	if errors.Is(err, tensor.ErrInternal) || errors.Is(err, tensor.ErrCUDA) {
		t.Fatal(err)
	}
	for _, result := range made {
		if err != nil {
			break
		}
		wide, err := result.AsType(tensor.Float64)
		succeeds(t, err)
		values, err := tensor.Values[float64](wide)
		wide.Release()
		result.Release()
		succeeds(t, err)
		for i, value := range values {
			if math.Abs(value) > rewrittenRows && !math.IsInf(value, 0) { // which is an empty segment's
				t.Fatalf("element %d is %v", i, value)
			}
		}
	}
}

func TestRewritingBetweenTheCheckAndTheWork(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		for name, operation := range steeredOperations(t, device) {
			t.Run(name, func(t *testing.T) {
				versions := operation.versions(t)
				for _, home := range slices.Compact([]tensor.Device{tensor.CPU, device}) {
					control := keeper(t)(tensor.Empty(operation.shape, operation.dtype, tensor.OnDevice(home)))
					for _, version := range versions[1:] {
						succeeds(t, control.Assign(versions[0]))
						operation.check(t, control, &staleAllocator{before: func() { succeeds(t, control.Assign(version)) }})
					}
				}
			})
		}
		for range 2 { // the first hands memory back to the allocators, which release it
			succeeds(t, tensor.Synchronize())
		}
	})
}
