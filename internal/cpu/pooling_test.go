package cpu

import (
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// attention draws a mask with holes, or with padding at either end of each item.
func (t trial) attention(items, tokens int) []byte {
	mask := t.mask(items * tokens)
	if tokens == 0 || pick(t, "holes", false, true) {
		return mask
	}
	for item := range slices.Chunk(mask, tokens) {
		start := t.random.IntN(2) * t.random.IntN(tokens) / 2
		clear(item)
		for token, stop := start, tokens-t.random.IntN(2)*t.random.IntN(tokens)/2; token < stop; token++ {
			item[token] = byte(1 + token%255)
		}
	}
	return mask
}

// The values cancel, so that any other order of the additions would show.
func TestMeanPoolIgnoresLayout(t *testing.T) {
	property(t, func(t trial) {
		tokens := pick(t, "tokens", simd.ShortRow, simd.ShortRow+1, 1+t.random.IntN(200), narrowLeaf, narrowLeaf+9)
		cols, dtype := pick(t, "cols", 1, 2, 3, 4, 10, narrowCols, narrowCols+1), pick(t, "dtype", core.Float32, core.BFloat16, core.Float64)
		byRow, turned := t.output(dtype, tokens, cols), t.output(dtype, cols, tokens)
		mask := t.attention(1, tokens)
		for col := range cols {
			large := 0x1p60
			for token := range tokens {
				value := t.random.Float64()
				if mask[token] != 0 && t.random.IntN(4) == 0 {
					value, large = large, -large
				}
				setBits(byRow.at(token, col), dtype, encode(dtype, value))
			}
		}
		strided := t.table(dtype, tokens, cols)
		layouts := []matrix{byRow, turned.transposed(), strided}[:2+simd.Bit(strided.RowStride != 0)]
		everywhere(t, func(int) {
			var want []uint64
			for i, x := range layouts {
				if i > 0 {
					t.must(copyMatrix(x, byRow))
				}
				dst := t.output(dtype, 1, cols)
				t.must(q.Pool(core.PoolPlan{Dst: dst.Addr, Hidden: core.Matrix(x), Items: 1, Mask: place(t, mask)}))
				if i == 0 {
					want = dst.all()
				} else if !slices.Equal(dst.all(), want) {
					t.Fatalf("layout %d gives %#x, and rows give %#x", i, dst.all(), want)
				}
			}
		})
	})
}

func TestMeanPool(t *testing.T) {
	overShapes(t, func(t trial) {
		items := pick(t, "items", 1, 2, 5, 40)
		tokens, cols := t.shape(10000 / items)
		tokens -= t.random.IntN(2)
		all := t.table(pick(t, "dtype", floatTypes...), items*tokens, cols)
		mask, dst := t.attention(items, tokens), t.output(all.DType, items, cols)
		t.anyCacheSize()
		plan := core.PoolPlan{
			Dst: dst.Addr, Hidden: core.Matrix(all.rows(0, tokens)), Items: items, ItemStride: tokens * all.RowStride,
			Mask: place(t, mask), Normalize: pick(t, "normalize", false, true),
		}
		var want, tolerance []float64
		for item := range items {
			totals, length, magnitude := make([]total, cols), 0.0, 0.0
			for col := range totals {
				for row := item * tokens; row < (item+1)*tokens; row++ {
					if mask[row] != 0 {
						totals[col].add(all.float(row, col))
					}
				}
				sum := totals[col].sum + totals[col].lost
				length, magnitude = length+sum*sum, math.Hypot(magnitude, totals[col].magnitude)
			}
			divisor, fromLength := float64(max(totals[0].count, 1)), 0.0
			if plan.Normalize && length != 0 {
				divisor = math.Sqrt(length)
				fromLength = 1e-14 * magnitude / divisor // what one column's sum loses changes them all
			}
			for _, s := range totals {
				mean, allowed := s.over(divisor, all.DType)
				if allowed += fromLength; math.IsNaN(allowed) {
					allowed = 0
				}
				want, tolerance = append(want, mean), append(tolerance, allowed)
			}
		}
		t.verify(func() error { return q.Pool(plan) },
			map[*matrix]judge{&dst: within(all.DType, want, tolerance)})
	})
}
