//go:build cuda

package cuda_test

import (
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

func (a array) width() int { return core.Count(a.Shape[1:]) }

func (s *side) rowSource(a array) core.RowSource { return s.stretched(a).RowSource() }

// onHost gives the address of a copy of a compact array that stays in host memory.
func (s *side) onHost(a array) core.Addr {
	host, err := cpu.Backend.Open(core.LegacyStream)
	s.t.must(err)
	storage, err := host.Alloc(len(a.data))
	s.t.must(err)
	s.held = append(s.held, storage)
	copy(core.SliceAt[byte](storage.Addr, len(a.data)), a.data)
	return storage.Addr
}

func (s *side) planTake(x, indices array) core.TakePlan {
	return core.TakePlan{Dst: s.result(x.DType, indices.Size()*x.width()), X: s.rowSource(x), Indices: s.vector(indices)}
}

// deepTable gives rows that have several axes, and so may have no single stride.
func (t trial) deepTable(rows int) array {
	shape := pick(t, "shape", []int{rows, 3, 16}, []int{rows, 5, 3}, []int{rows, 2, 3, 8}, []int{rows, 2, 2, 1, 2, 3})
	return t.input(pick(t, "dtype", core.NumericTypes...), t.anyBits, shape...)
}

func TestKernelRowsOfSeveralAxes(t *testing.T) {
	property(t, 30, func(t trial) {
		rows := 1 + t.IntN(100)
		x, indices := t.deepTable(rows), compact(core.Int64, func(int) uint64 { return uint64(t.IntN(2*rows) - rows) }, 40)
		t.matchesCPU(exactly, taking(x, indices))
		t.matchesCPU(exactly, filtering(x, t.mask(rows)))
		t.matchesCPU(exactly, copyingRows(x, t.ranges(pick(t, "ranges", 1, 5), rows, rows)))
	})
}

// A block counts only so many words of a row at a time.
func TestKernelVeryWideRows(t *testing.T) {
	property(t, 6, func(t trial) {
		x := t.input(pick(t, "dtype", core.Uint8, core.Float16), t.anyBits, 3, pick(t, "cols", 8191, 8193, 20001))
		t.matchesCPU(exactly, taking(x, compact(core.Int64, listed([]int{2, 0, 1}), 3)))
		t.matchesCPU(exactly, filtering(x, t.mask(3)))
		t.matchesCPU(exactly, copyingRows(x, []int{1, 3, 0, 1}))
	})
}

func TestKernelTakeRowsWithFill(t *testing.T) {
	property(t, 50, func(t trial) {
		x := t.table(4000)
		if x.width() == 0 || t.IntN(4) == 0 {
			x = t.deepTable(t.IntN(20))
		}
		index := func(int) uint64 { return []uint64{t.Uint64(), uint64(t.IntN(x.Shape[0]+3) - 1)}[min(t.IntN(4), 1)] }
		indices := t.input(pick(t, "index type", integerTypes...), index, 1+t.IntN(2*x.Shape[0]+2))
		value := compact(x.DType, t.anyBits, 1)
		t.matchesCPU(exactly, func(s *side) error {
			p := s.planTake(x, indices)
			p.Fill = s.onHost(value)
			return s.TakeRows(p)
		})
	})
}

func keepingFirst(x, mask, fill array, count int) func(*side) error {
	return func(s *side) error {
		dst := s.result(x.DType, count*x.width())
		return s.FirstRows(core.FirstRowsPlan{Dst: dst, Count: count, X: s.rowSource(x), Mask: s.mask(mask), Fill: s.onHost(fill)})
	}
}

func TestKernelFirstRows(t *testing.T) {
	property(t, 50, func(t trial) {
		x := t.table(20000)
		if x.width() == 0 || t.IntN(4) == 0 {
			x = t.deepTable(t.IntN(20))
		}
		rows := x.Shape[0]
		mask, value := t.mask(rows), compact(x.DType, t.anyBits, 1)
		count := pick(t, "count", 1, rows/2+1, 1+t.IntN(rows+1), rows+20000/x.width())
		t.matchesCPU(exactly, keepingFirst(x, mask, value, count))
	})
}

// An empty mask has no chunks, so the only block is one that fills.
func TestKernelFirstRowsOfNone(t *testing.T) {
	property(t, 4, func(t trial) {
		for _, rowBytes := range []int{1, 2, 4, 8, 16} {
			x, value := compact(core.Uint8, t.anyBits, 0, rowBytes), compact(core.Uint8, t.anyBits, 1)
			t.matchesCPU(exactly, keepingFirst(x, t.mask(0), value, 1+t.IntN(300)))
		}
	})
}

func TestKernelFill(t *testing.T) {
	property(t, 60, func(t trial) {
		rows, cols := t.shape(12000)
		dtype := pick(t, "dtype", core.NumericTypes...)
		shape := pick(t, "shape", []int{1}, []int{cols}, []int{rows * cols}, []int{rows, cols}, []int{2, 3, 2, min(cols, 9)})
		dst, value := t.strided(dtype, t.anyBits, shape...), compact(dtype, t.anyBits, 1)
		t.matchesCPU(exactly, func(s *side) error {
			src := core.View{Addr: s.onHost(value), DType: dtype, Layout: core.Layout{Shape: shape, Strides: make([]int, len(shape))}}
			return s.Fill(core.PlanCopy(s.written(dst), src, nil))
		})
	})
}

func TestKernelConcat(t *testing.T) {
	property(t, 60, func(t trial) {
		dtype, count := pick(t, "dtype", core.NumericTypes...), pick(t, "pieces", 1, 3, 20, 62, 63, 1100)
		rowShape := pick(t, "row shape", nil, nil, []int{3}, []int{16}, []int{2, 4})
		mostRows, strided := 1+6000/count/core.Count(rowShape), count < 100 && t.IntN(2) == 0
		pieces, total := make([]array, count), 0
		for i := range pieces {
			shape := append([]int{max(t.IntN(mostRows+1), 1-i)}, rowShape...)
			if pieces[i] = compact(dtype, t.anyBits, shape...); strided {
				pieces[i] = t.input(dtype, t.anyBits, shape...)
			}
			total += pieces[i].Size()
		}
		t.matchesCPU(exactly, func(s *side) error {
			arrays := make([]*core.Array, count)
			for i, piece := range pieces {
				arrays[i] = &core.Array{View: s.stretched(piece)}
			}
			return s.Concat(s.result(dtype, total), arrays)
		})
	})
}
