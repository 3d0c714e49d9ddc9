//go:build cuda

package cuda_test

import (
	"math"
	"testing"

	"gotensor/internal/core"
)

func (s *side) integers(values []int) core.Addr {
	return s.view(compact(core.Int64, listed(values), len(values))).Addr
}

func TestKernelMaskRuns(t *testing.T) {
	property(t, 30, func(t trial) {
		dtype := pick(t, "dtype", core.NumericTypes...)
		rows, cols := t.shape(5000)
		var start, stop, flipped int
		mask := t.input(dtype, func(i int) uint64 {
			col := i % cols
			if col == 0 {
				start, stop, flipped = t.IntN(cols)*t.IntN(2), t.IntN(cols+1), t.IntN(4*cols)
			}
			if (start <= col && col < stop) != (col == flipped) {
				return encode(dtype, 3)
			}
			return encode(dtype, math.Copysign(0, -1))
		}, rows, cols)
		t.matchesCPU(exactly, func(s *side) error {
			return s.MaskRuns(core.MaskRunsPlan{
				Starts: s.result(core.Int64, rows), Lengths: s.result(core.Int64, rows), Mask: s.matrix(mask),
			})
		})
	})
}

func TestKernelPad(t *testing.T) {
	property(t, 60, func(t trial) {
		dtype, cols := pick(t, "dtype", core.NumericTypes...), pick(t, "cols", 1, 1, 3, 8, 0)
		p := core.PadPlan{Items: pick(t, "items", 1, 7, 40), Length: 1 + t.IntN(12), Left: t.IntN(2) == 0}
		switch pick(t, "many", "", "", "", "", "items", "tokens") {
		case "items":
			p.Items = 1500
		case "tokens":
			p.Items, p.Length, cols = 3, 9000, min(cols, 3)
		}
		offsets := []int{t.IntN(3)}
		for item := range p.Items {
			offsets = append(offsets, offsets[item]+t.IntN(p.Length*5/4+3))
		}
		x, fill := t.input(dtype, t.anyBits, offsets[p.Items], cols), compact(dtype, t.anyBits, 1)
		t.matchesCPU(exactly, func(s *side) error {
			p.Dst, p.Mask = s.result(dtype, p.Items*p.Length*cols), s.result(core.Bool, p.Items*p.Length)
			p.X, p.Offsets, p.Fill = s.matrix(x), s.integers(offsets), s.onHost(fill)
			return s.Pad(p)
		})
	})
}

func TestKernelUnpad(t *testing.T) {
	property(t, 120, func(t trial) {
		join, dtypes := pick(t, "join", core.JoinNone, core.JoinMean, core.JoinMax), core.NumericTypes
		if join == core.JoinMean {
			dtypes = floatTypes
		}
		dtype := pick(t, "dtype", dtypes...)
		items, length, cols := pick(t, "items", 1, 7, 30), 1+t.IntN(12), pick(t, "cols", 1, 3, 8)
		switch pick(t, "many", "", "", "", "", "items", "words", "tokens", "cols") {
		case "items":
			items = 700
		case "words":
			items, length, cols = 6, 20, 297
		case "tokens":
			items, length, cols = 3, 9000, 1
		case "cols":
			items, length, cols = 3, 2, 9001
		}
		var spans []int
		start, stop := 0, 0
		for range items {
			if start += t.IntN(stop - start + 1); join == core.JoinNone {
				start = stop + t.IntN(2)
			}
			stop = max(stop, start+t.IntN(length+1))
			spans = append(spans, start, stop, t.IntN(length-(stop-start)+1))
		}
		x := t.input(dtype, t.spiked(dtype, []values{t.anyBits, t.varied(dtype)}[t.IntN(2)]), items, length, cols)
		t.matchesCPU(upToNaN, func(s *side) error {
			v, table := s.stretched(x), s.integers(spans)
			return s.Unpad(core.UnpadPlan{
				Dst: s.result(dtype, max(stop, 1)*cols), Items: items, ItemStride: v.Strides[0], Join: join,
				X:     matrixOf(v.Addr, dtype, core.Layout{Shape: v.Shape[1:], Strides: v.Strides[1:]}),
				Spans: core.Spans{Starts: table, Stops: table.Add(8), Skips: table.Add(16), Stride: 3},
			})
		})
	})
}

// Two 16-bit floats are averaged in float32, which must not show at either end of their range.
func TestKernelMeansOfTwoNarrowFloats(t *testing.T) {
	single := newTrial(t)
	for _, dtype := range []core.DType{core.Float16, core.BFloat16} {
		edges := extremes(dtype)
		cols := len(edges) * len(edges)
		x := compact(dtype, func(i int) uint64 { return edges[[]int{i, i / len(edges)}[i/cols]%len(edges)] }, 2, cols)
		single.matchesCPU(upToNaN, func(s *side) error {
			table := s.integers([]int{0, 1, 0, 0, 1, 0})
			return s.Unpad(core.UnpadPlan{
				Dst: s.result(dtype, cols), Items: 2, ItemStride: cols, Join: core.JoinMean,
				X:     core.Matrix{Addr: s.view(x).Addr, DType: dtype, Rows: 1, Cols: cols, ColStride: 1},
				Spans: core.Spans{Starts: table, Stops: table.Add(8), Skips: table.Add(16), Stride: 3},
			})
		})
	}
}
