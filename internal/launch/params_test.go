//go:build cuda

package launch

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"gotensor/internal/core"
	"gotensor/kernels"
)

// everyOperation gives work that reaches each kernel that takes the dtype.
func everyOperation(dtype core.DType) (works []func(Operations) error) {
	add := func(work func(Operations) error) { works = append(works, work) }
	for _, cols := range []int{1, 16, 30522} {
		x := table(dtype, 5000, cols)
		add(reducing(core.ReduceMax, x, 5))
		add(func(o Operations) error {
			return o.TakeRows(core.TakePlan{Dst: aligned, X: core.RowSource{Matrix: x}, Indices: vector(5)})
		})
		add(joining(dtype, 3, cols))
		for _, work := range segmentOperations(x, 7) {
			add(work)
		}
		add(func(o Operations) error { return o.TopK(core.TopKPlan{X: x, K: 1}) })
		add(func(o Operations) error { return o.TopK(core.TopKPlan{X: x, K: cols}) })
		add(func(o Operations) error { return o.Pad(core.PadPlan{X: x, Items: 1, Length: 1, Fill: onHost}) })
		add(func(o Operations) error { return o.Unpad(core.UnpadPlan{X: x, Items: 1}) })
		add(func(o Operations) error { return o.MaskRuns(core.MaskRunsPlan{Mask: x}) })
		for _, work := range countedOperations(x, x.Rows) {
			add(work)
		}
		if dtype.IsFloat() {
			add(func(o Operations) error { return o.Sigmoid(aligned, x) })
			add(func(o Operations) error { return o.Threshold(core.ThresholdPlan{X: x, ByRow: true}) })
			add(func(o Operations) error { return o.Threshold(core.ThresholdPlan{X: x}) })
			add(func(o Operations) error { return o.Softmax(aligned, x) })
			add(func(o Operations) error { return o.Pool(core.PoolPlan{Hidden: x, Items: 1}) })
			add(func(o Operations) error {
				return o.Pool(core.PoolPlan{Mode: core.PoolLast, Hidden: x, Items: 1, Normalize: true})
			})
			add(func(o Operations) error {
				return o.Search(core.SearchPlan{Queries: table(core.Float32, 2, cols), Corpus: x, K: 1})
			})
		}
		for _, to := range core.NumericTypes {
			for _, shape := range [][]int{{cols}, {20, cols}, slices.Repeat([]int{2}, core.MaxMapAxes+1)} {
				p := core.CopyPlan{SrcType: dtype, DstType: to, Shape: shape, DstStrides: core.RowMajor(shape, nil).Strides}
				p.SrcStrides = []int{1, 20, 1, 1, 1, 1, 1, 1, 1}[:len(shape)]
				add(func(o Operations) error { return o.Copy(p) })
			}
		}
	}
	add(func(o Operations) error { return o.SeqIDs(core.SeqIDsPlan{DType: core.Int32, Rows: 1}) })
	add(func(o Operations) error {
		return o.Fill(core.CopyPlan{Src: onHost, DstType: dtype, Shape: []int{5}, DstStrides: []int{1}, SrcStrides: []int{0}})
	})
	add(func(o Operations) error { return o.Add(vector(5), 1) })
	add(func(o Operations) error { return o.Range(core.RangePlan{DType: dtype, Len: 5}) })
	add(func(o Operations) error {
		line := core.View{Addr: aligned, DType: dtype, Layout: core.RowMajor([]int{5}, nil)}
		return o.CumulativeSum(core.PlanLines(line, line, 0))
	})
	add(func(o Operations) error {
		step := core.Step{Function: core.Cast, DType: dtype, Result: dtype, Operands: []core.Value{0}}
		program := &core.Program{Numbers: []core.DType{dtype}, Steps: []core.Step{step}}
		return o.Map(core.MapPlan{Program: program, Shape: []int{5}, Numbers: []uint64{1}})
	})
	add(func(o Operations) error {
		_, err := o.Survey(core.Vector{DType: dtype, Len: 5})
		return err
	})
	return works
}

func TestParametersMatchThePTX(t *testing.T) {
	ptx, err := kernels.Image(99, 0)
	if err != nil {
		t.Fatal(err)
	}
	sizes := map[string]int{}
	for _, dtype := range core.NumericTypes {
		for _, work := range everyOperation(dtype) {
			for _, l := range record(t, 100, work).launches {
				sizes[l.kernel] = 8 * len(l.params)
			}
		}
	}
	for _, entry := range regexp.MustCompile(`\.entry (\w+)\(\s+\.param .*\[(\d+)\]`).FindAllSubmatch(ptx, -1) {
		if name, size := string(entry[1]), string(entry[2]); strconv.Itoa(sizes[name]) != size {
			t.Errorf("%s takes %s bytes, and is launched with %d", name, size, sizes[name])
		}
		delete(sizes, string(entry[1]))
	}
	for name := range sizes {
		t.Errorf("%q is launched, but is not a kernel", name)
	}
}
