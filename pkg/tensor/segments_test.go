package tensor_test

import (
	"math"
	"testing"

	"gotensor/pkg/tensor"
)

func TestSegments(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []float32{1, 2, 4, 8, 16}, 5)
		made := func(segments tensor.Segments, err error) tensor.Segments {
			succeeds(t, err)
			t.Cleanup(segments.Release)
			return segments
		}
		byID := made(tensor.SegmentsByID(on(t, device, []int8{2, 0, -1, 2, 0}, 5), tensor.Rows(4)))
		equal(t, []int{byID.Len(), byID.Rows}, []int{4, 5})
		holds[int64](t, byID.Offsets, 0, 2, 2, 4, 4)
		holds[int64](t, byID.Order, 1, 4, 0, 3, 2)
		holds[float32](t, keep(tensor.ReduceMean(x, nil, tensor.By(byID), tensor.Fill(-1))), 9, -1, 4.5, -1)
		holds[int64](t, keep(tensor.ReduceArgmin(x, nil, tensor.By(byID))), 1, -1, 0, -1)

		byKey := made(tensor.SegmentsByKey(on(t, device, []uint64{math.MaxUint64, 7, 7, 0, 7}, 5)))
		holds[uint64](t, byKey.Keys, 0, 7, math.MaxUint64)
		values, rows, err := tensor.SegmentTopK(x, nil, 1, tensor.By(byKey))
		holds[float32](t, keep(values, err), 8, 16, 1)
		holds[int64](t, keep(rows, err), 3, 4, 0)

		byOffsets := made(tensor.SegmentsByOffsets(on(t, device, []int32{3, 4, 5}, 3)))
		holds[float32](t, keep(tensor.SegmentSoftmax(x, nil, tensor.By(byOffsets))), 0, 0, 0, 1, 1)
		byLength := made(tensor.SegmentsByLength(on(t, device, []uint8{3, 2}, 2)))
		holds[float32](t, keep(tensor.ReduceSum(x, nil, tensor.By(byLength))), 7, 24)

		fails(t, second(tensor.ReduceSum(x, byID.Order, tensor.By(byID))), tensor.ErrValue, "seq_ids, rows")
		fails(t, second(tensor.ReduceSum(x, nil, tensor.By(tensor.Segments{Rows: 5}))), tensor.ErrReleased, "offsets is nil")
		byID.Order = byLength.Offsets
		fails(t, second(tensor.ReduceSum(x, nil, tensor.By(byID))), tensor.ErrSize, "an order of 3 for 5 rows")
	})
}
