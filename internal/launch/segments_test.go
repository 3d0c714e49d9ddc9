package launch

import (
	"testing"

	"gotensor/internal/core"
)

// segmentOperations make so many segments of x's rows, and use them.
func segmentOperations(x core.Matrix, count int) map[string]func(Operations) error {
	g := core.Segments{Kind: core.ByOffsets, Count: count, Offsets: aligned, Order: aligned}
	byID := core.GroupPlan{Keys: vector(x.Rows), Last: uint64(count), Order: aligned, Offsets: aligned}
	byKey := byID
	byKey.Distinct = func(int) (core.Addr, error) { return aligned, nil }
	column := core.Vector{DType: x.DType, Len: x.Rows, Stride: 1}
	works := map[string]func(Operations) error{
		"by id":  func(o Operations) error { return o.Group(byID) },
		"by key": func(o Operations) error { return o.Group(byKey) },
		"argmax": func(o Operations) error { return o.Reduce(core.ReducePlan{Op: core.ReduceArgmax, X: x, Segments: g}) },
		"top k":  func(o Operations) error { return o.SegmentTopK(core.SegmentTopKPlan{X: column, Segments: g, K: 3}) },
	}
	if x.DType.IsFloat() {
		works["softmax"] = func(o Operations) error { return o.SegmentSoftmax(aligned, x, g) }
	}
	return works
}

func TestSegmentsTakeLittleScratch(t *testing.T) {
	for _, shape := range [][2]int{{1 << 21, 1}, {1 << 21, 1024}, {1 << 30, 10}} {
		for _, count := range []int{1, shape[0] / 3} {
			for name, work := range segmentOperations(table(core.Float64, shape[0], shape[1]), count) {
				if perRow := float64(record(t, 132, work).scratch) / float64(shape[0]); perRow > 11 {
					t.Errorf("%s of %v in %d segments takes %.1f bytes a row", name, shape, count, perRow)
				}
			}
		}
	}
}
