package launch

import (
	"math"

	"gotensor/internal/core"
)

var (
	maximaKernels     = bySize("find_maxima")
	tournamentKernels = bySize("play_rows")
)

// suitsTournament leaves to the sorting network the rows that would leave a warp idle, or are mostly kept.
func suitsTournament(cols, k int) bool { return k <= mostWinners && cols >= max(section, 2*k) }

func rankingOf(dtype core.DType) ranking {
	top := uint64(1) << (8*dtype.Size() - 1)
	r := ranking{cap: math.MaxUint64, lineEnd: math.MinInt32}
	if dtype.Size() == 8 {
		r.lineEnd = math.MinInt64
	}
	switch {
	case dtype.IsFloat():
		r.cap, r.lowest = infinityBits(dtype)+1, int(-top|infinityBits(dtype))
		r.lineEnd, r.slope, r.intercept = r.lowest+1, -1, int(-top)
	case dtype.IsSigned():
		r.lowest = int(-top)
	case dtype == core.Bool:
		r.cap = 1
	case dtype.Size() < 4:
		r.lineEnd, r.slope, r.intercept = 0, 1, int(2*top)
	default:
		r.flip = top
	}
	return r
}

// tournament takes one launch for rows of up to 2,048 columns, or many of up to 3,840, and
// one more for each further factor of 1,024.
func (o Operations) tournament(p core.TopKPlan) error {
	t := &tournamentParams{values: p.Values, indices: p.Indices, x: matrixOf(p.X), k: p.K, ranking: rankingOf(p.X.DType)}
	keyType := core.Int32
	if p.X.DType.Size() == 8 {
		keyType = core.Int64
	}
	// Levels share a row between warps, so a few rows take them even where a second game would do.
	if beyond := p.X.Cols - players; beyond > 0 && beyond <= mostLatecomers && p.K <= warp && p.X.Rows >= o.fewestBlocks() {
		t.latecomers = int32(beyond)
	}
	for below, dtype := t.x, p.X.DType; below.cols-int(t.latecomers) > players; below, dtype = t.level[t.levels-1], keyType {
		pieces := ceilDiv(below.cols, fan*fan)
		if err := core.CheckShape([]int{below.rows, pieces, 2 * fan}, keyType); err != nil {
			return err
		}
		m := &maximaParams{x: below, ranking: rankingOf(dtype), pieces: divideBy(pieces)}
		size := below.rows * pieces * keyType.Size()
		if err := o.scratch(part{&m.ofGroups, size * fan}, part{&m.ofPieces, size}); err != nil {
			return err
		}
		if err := runOn(o, maximaKernels[dtype.Size()], o.grid(below.rows*pieces, maximaThreads/warp), maximaThreads, m); err != nil {
			return err
		}
		t.addLevel(m.ofGroups, ceilDiv(below.cols, fan), pieces*fan)
		if t.level[t.levels-1].cols > players {
			t.addLevel(m.ofPieces, pieces, pieces)
		}
	}
	return runOn(o, tournamentKernels[p.X.DType.Size()], o.grid(p.X.Rows, 1), warp, t)
}

func (t *tournamentParams) addLevel(keys core.Addr, cols, pitch int) {
	t.level[t.levels] = matrix{data: keys, rows: t.x.rows, cols: cols, rowStride: pitch, colStride: 1}
	t.levels++
}
