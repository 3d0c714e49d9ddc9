package cpu

import (
	"reflect"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// mapsOf lists a type's kernels that may run in place. It finds them by their types, so a new one is tested too.
func mapsOf(dtype core.DType) map[string]simd.RowMap {
	found := map[string]simd.RowMap{}
	add := func(name string, kernel simd.Map) {
		found[name] = func(dst, src core.Addr, rows, cols int) { kernel(dst, src, rows*cols) }
	}
	if cast := kernelsOf(dtype).CastTo[dtype]; cast != nil {
		add("CastTo", cast)
	}
	for field, value := range reflect.ValueOf(*kernelsOf(dtype)).Fields() {
		if !field.IsExported() || value.IsZero() {
			continue
		}
		switch kernel := value.Interface().(type) {
		case simd.Map:
			add(field.Name, kernel)
		case simd.RowMap:
			found[field.Name] = kernel
		}
	}
	if dtype == core.Float64 {
		found["ScaleRows"] = func(dst, src core.Addr, rows, cols int) {
			simd.Active.ScaleRows(dst, src, addrOf(divisors), rows, cols)
		}
	}
	return found
}

var divisors = []float64{3, 5, 7}

func TestKernelsGiveTheSameInPlace(t *testing.T) {
	once(t, func(t trial) {
		const widest = 2*cacheLine + 1 // every tail of the widest vector
		for _, dtype := range core.NumericTypes {
			source := t.randomized(t.output(dtype, len(divisors), widest))
			apart, inPlace := t.output(dtype, source.Rows, widest), t.output(dtype, source.Rows, widest)
			everywhere(t, func(int) {
				for name, kernel := range mapsOf(dtype) {
					for cols := 1; cols <= widest; cols++ {
						for _, rows := range []int{1, source.Rows} {
							if name == "Sigmoid" && sigmoidOf(dtype, rows*cols) == nil || name == "Softmax" && cols < longRow {
								continue
							}
							copy(apart.bytes(), source.bytes())
							copy(inPlace.bytes(), source.bytes())
							kernel(apart.Addr, source.Addr, rows, cols)
							kernel(inPlace.Addr, inPlace.Addr, rows, cols)
							if !slices.Equal(inPlace.bytes(), apart.bytes()) {
								t.Fatalf("%s of %d x %d %v differs in place", name, rows, cols, dtype)
							}
						}
					}
				}
			})
		}
	})
}

func TestDetectOfRowsWiderThanAPanel(t *testing.T) {
	once(t, func(t trial) {
		for _, dtype := range floatTypes {
			x, probs := t.output(dtype, 1, panelCols+1), t.output(dtype, 1, panelCols+1)
			keep := t.output(core.Bool, 1, 1)
			fill(x, encode(dtype, -9))
			plan := core.ReducePlan{
				Op: core.ReduceMax, Dst: probs.Addr, X: core.Matrix(x),
				Segments:  core.Segments{Count: 1, IDs: t.vector(core.Int32, []int64{0})},
				Detection: core.Detection{DType: dtype, Limit: core.Limit{Value: 0.375}, Keep: keep.Addr},
			}
			t.verify(func() error { return q.Reduce(plan) }, map[*matrix]judge{
				&keep:  exactly([]uint64{0}),
				&probs: func(_ int, got uint64) bool { return decode(dtype, got) < 0.0002 && decode(dtype, got) > 0.0001 },
			})
		}
	})
}
