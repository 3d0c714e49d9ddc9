package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (queue) TopK(p core.TopKPlan) error {
	j := topKJob{
		values:  compact(p.Values, p.X.DType, p.X.Rows, p.K),
		indices: compact(p.Indices, core.Int64, p.X.Rows, p.K),
		x:       matrix(p.X),
	}
	cost := 4*p.X.Cols + 128*p.K
	fewOfShortRows := p.K <= 64 && p.X.Cols <= tileLen && p.K*p.X.Cols <= 8*tileLen
	switch {
	case p.X.Cols == 1:
		fill(j.indices, 0)
		return copyMatrix(j.values, j.x)
	case arithmeticType(p.X.DType) == core.Float32 && fewOfShortRows:
		return workers.Split(popJob(j), p.X.Rows, cost)
	}
	return workers.SplitWith(j, p.X.Rows, cost, 2*j.room()*simd.SizeOf[candidate]())
}

type topKJob struct{ values, indices, x matrix }

// popJob finds a few of each short row by taking out the highest, again and again, which needs no branches.
type popJob topKJob

func (j popJob) Run(s scratch, from, to int) {
	step, k := max(tileLen/j.x.Cols, 4), j.indices.Cols
	for row := from; row < to; row += step {
		s := s
		x := j.x.rows(row, min(row+step, to))
		x = packed(&s, x, x.DType)
		floats, keys := packed(&s, x, core.Float32), s.Take(4*x.len())
		simd.Active.RankKeys(keys, floats.Addr, x.len())
		for rank := range k {
			simd.Active.PopHighest(j.indices.at(row, rank), keys, x.Rows, x.Cols, j.indices.pitch())
		}
		cols := core.SliceAt[int](j.indices.at(row, 0), x.Rows*k)
		positions := core.SliceAt[int](s.Take(8*len(cols)), len(cols))
		for rank := range k {
			for i, start := rank, 0; i < len(cols); i, start = i+k, start+x.Cols {
				positions[i] = start + cols[i]
			}
		}
		gatherRows(s, j.values.at(row, 0), compact(x.Addr, x.DType, x.len(), 1), positions)
	}
}

// A candidate's key falls as its value rises, so the best sort first.
type candidate struct {
	key uint64
	col int
}

// room is the number of candidates that a row keeps at once.
func (j *topKJob) room() int { return min(j.x.Cols, 3*j.indices.Cols+8) }

func (j topKJob) Run(s scratch, from, to int) {
	room := j.room()
	buffer := core.SliceAt[candidate](s.Take(2*room*simd.SizeOf[candidate]()), 2*room)
	for row := from; row < to; row++ {
		cols := core.SliceAt[int](j.indices.at(row, 0), j.indices.Cols)
		best := shortlist{k: len(cols), kept: buffer[:0:room], spare: buffer[room:], bound: math.MaxUint64}
		// The bound tightens quickly at first, so the tiles start small.
		for first, width := 0, room+1; first < j.x.Cols; first, width = first+width, 2*width {
			width = min(width, tileLen)
			best.consider(s, j.x.tile(row, first, 1, width), first)
		}
		best.prune(s)
		for i := range cols {
			cols[i] = best.kept[i].col
		}
		line := j.x.rows(row, row+1)
		gatherRows(s, j.values.at(row, 0), line.transposed(), cols)
	}
}

// A shortlist collects what beats the worst of the best k so far, and drops the rest when it is full.
type shortlist struct {
	k           int
	kept, spare []candidate
	pruned      bool
	bound       uint64 // the key to beat, once pruned
}

func (l *shortlist) consider(s scratch, x matrix, firstCol int) {
	x = packed(&s, x, arithmeticType(x.DType))
	if x.DType != core.Float32 || !l.pruned {
		for col := range x.Cols {
			l.offer(s, keyAt(x.Addr, x.DType, col), firstCol+col)
		}
		return
	}
	if l.bound == 0 { // nothing beats NaN
		return
	}
	words := core.SliceAt[uint64](s.Take(tileLen/8), ceilDiv(x.Cols, 64))
	clear(words)
	simd.Active.Exceeding(addrOf(words), x.Addr, x.Cols, float32(floatOfKey(l.bound)))
	for _, col := range positionsOf(&s, words, 0) {
		l.offer(s, keyAt(x.Addr, core.Float32, col), firstCol+col)
	}
}

func (l *shortlist) offer(s scratch, key uint64, col int) {
	if key >= l.bound && l.pruned {
		return
	}
	if len(l.kept) == cap(l.kept) {
		l.prune(s)
	}
	l.kept = append(l.kept, candidate{key, col})
}

func (l *shortlist) prune(s scratch) {
	sortCandidates(s, l.kept, l.spare[:len(l.kept)])
	l.kept, l.pruned, l.bound = l.kept[:l.k], true, l.kept[l.k-1].key
}

func keyAt(values core.Addr, dtype core.DType, index int) uint64 {
	var x float64
	switch dtype {
	case core.Uint64:
		return ^*simd.At[uint64](values.Add(8 * index))
	case core.Int64:
		return *simd.At[uint64](values.Add(8 * index)) ^ math.MaxInt64
	case core.Float32:
		x = float64(*simd.At[float32](values.Add(4 * index)))
	default:
		x = *simd.At[float64](values.Add(8 * index))
	}
	if math.IsNaN(x) {
		return 0
	}
	raw := int64(math.Float64bits(x))
	negative := raw >> 63
	return 1<<63 - uint64((raw&math.MaxInt64^negative)-negative)
}

func floatOfKey(key uint64) float64 {
	signed := int(1<<63 - key)
	return math.Copysign(math.Float64frombits(uint64(abs(signed))), float64(signed))
}
