package cpu

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
)

func TestPoolPicks(t *testing.T) {
	property(t, func(t trial) {
		items := pick(t, "items", 1, 2, 5, 40)
		tokens, cols := t.shape(10000 / items)
		all := t.table(pick(t, "dtype", floatTypes...), items*tokens, cols)
		mask, dst := t.mask(items*tokens), t.output(all.DType, items, cols)
		plan := core.PoolPlan{
			Mode: pick(t, "mode", core.PoolMax, core.PoolMax, core.PoolFirst, core.PoolLast), Dst: dst.Addr,
			Hidden: core.Matrix(all.rows(0, tokens)), Items: items, ItemStride: tokens * all.RowStride, Mask: place(t, mask),
		}
		want := make([]float64, dst.len())
		for i := range want {
			found := false
			for row := i / cols * tokens; row < (i/cols+1)*tokens; row++ {
				switch x := all.float(row, i%cols); {
				case mask[row] == 0:
				case !found || plan.Mode == core.PoolLast:
					want[i], found = x, true
				case plan.Mode == core.PoolMax:
					want[i] = max(want[i], x)
				}
			}
		}
		t.verify(func() error { return q.Pool(plan) }, map[*matrix]judge{&dst: within(all.DType, want, make([]float64, len(want)))})
	})
}

func TestNormalize(t *testing.T) {
	property(t, func(t trial) {
		rows, cols := t.shape(10000)
		x := t.table(pick(t, "dtype", floatTypes...), rows, cols)
		dst := t.output(x.DType, rows, cols)
		var want, tolerance []float64
		for row := range rows {
			var squares total
			for col := range cols {
				squares.add(x.float(row, col) * x.float(row, col))
			}
			length := math.Sqrt(squares.sum)
			if length == 0 {
				length = 1
			}
			for col := range cols {
				unit := x.float(row, col) / length
				want, tolerance = append(want, unit), append(tolerance, ulp(x.DType, unit)+1e-13*math.Abs(unit))
			}
		}
		t.verify(func() error { return q.Normalize(dst.Addr, core.Matrix(x)) }, map[*matrix]judge{&dst: within(x.DType, want, tolerance)})
	})
}

// Small whole numbers add up exactly, so the order is known. tests/test_embeddings.py holds other scores to their tolerance.
func TestSearch(t *testing.T) {
	property(t, func(t trial) {
		count := pick(t, "queries", 1, 1, 2, 3, 4, 8, batchQueries+1)
		rows, cols := t.shape(60000 / (3 + count))
		corpus, _ := t.view(pick(t, "dtype", core.Float32, core.Float32, core.Float16, core.BFloat16, core.Int8), rows, cols).Matrix(1)
		x, queries := matrix(corpus), t.output(core.Float32, count, cols)
		whole := func(m matrix) (values []float64) {
			for i := range m.len() {
				value := t.random.IntN(7) - 3
				bits := uint64(value)
				if m.DType.IsFloat() {
					bits = encode(m.DType, float64(value))
				}
				setBits(m.at(i/cols, i%cols), m.DType, bits)
				values = append(values, float64(value))
			}
			return values
		}
		values, factors := whole(x), whole(queries)
		k, cosine := pick(t, "k", 1, min(10, rows), 1+t.random.IntN(rows)), pick(t, "cosine", false, true)
		var wantScores []float64
		var wantRows []uint64
		for query := range slices.Chunk(factors, cols) {
			scores, order := make([]float32, rows), make([]uint64, rows)
			for row := range rows {
				var squares float64
				for col, value := range values[row*cols:][:cols] {
					scores[row], squares = scores[row]+float32(value*query[col]), squares+value*value
				}
				if order[row] = uint64(row); cosine && squares > 0 {
					scores[row] *= 1 / float32(math.Sqrt(squares))
				}
			}
			slices.SortStableFunc(order, func(a, b uint64) int { return cmp.Compare(scores[b], scores[a]) })
			for _, row := range order[:k] {
				wantScores, wantRows = append(wantScores, float64(scores[row])), append(wantRows, row)
			}
		}
		scores, best := t.output(core.Float32, count, k), t.output(core.Int64, count, k)
		plan := core.SearchPlan{Scores: scores.Addr, Rows: best.Addr, Queries: core.Matrix(queries), Corpus: corpus, K: k, Cosine: cosine}
		t.verify(func() error { return q.Search(plan) },
			map[*matrix]judge{&scores: within(core.Float32, wantScores, make([]float64, count*k)), &best: exactly(wantRows)})
	})
}
