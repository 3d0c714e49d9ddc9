package cpu

import (
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

// A call that is too small to share takes paths of its own, which the low task cost of other tests leaves little room for.
func TestSmallCallsEqualSharedOnes(t *testing.T) {
	property(t, func(t trial) {
		rows, cols := t.shape(4000)
		x := t.table(pick(t, "dtype", core.Float32, core.Float32, core.Float16, core.Float64), rows, cols)
		view := core.View{Addr: x.Addr, DType: x.DType, Layout: core.Layout{Shape: []int{rows, cols}, Strides: []int{x.RowStride, x.ColStride}}}
		dst := t.output(x.DType, 2*rows, cols)
		copyAs := func(dtype core.DType) error {
			return q.Copy(core.PlanCopy(core.View{Addr: dst.Addr, DType: dtype, Layout: core.RowMajor(view.Shape, nil)}, view, nil))
		}
		picks := make([]int64, rows)
		for i := range picks {
			picks[i] = int64(t.random.IntN(rows))
		}
		picks[t.random.IntN(rows)] = -1
		indices := t.vector(core.Int64, picks)
		calls := []func() error{
			func() error { return copyAs(x.DType) },
			func() error { return copyAs(core.BFloat16) },
			func() error { return q.Concat(dst.Addr, []*core.Array{{View: view}, {View: view}}) },
			func() error {
				return q.TakeRows(core.TakePlan{Dst: dst.Addr, X: core.RowSource{Matrix: core.Matrix(x)}, Indices: indices})
			},
			func() error { return q.Sigmoid(dst.Addr, core.Matrix(x)) },
			func() error {
				return q.Threshold(core.ThresholdPlan{Dst: dst.Addr, X: core.Matrix(x), Limit: core.Limit{Value: 1}, ByRow: cols == 1})
			},
		}
		everywhere(t, func(int) {
			for i, call := range calls {
				var results []string
				for _, workers.TaskCost = range []int{1 << 20, 16} {
					scribble(dst.Addr, len(dst.bytes()))
					t.must(call())
					results = append(results, string(dst.bytes()))
				}
				if results[0] != results[1] {
					t.Fatalf("call %d gives another result when it is small", i)
				}
			}
		})
	})
}
