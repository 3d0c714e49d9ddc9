package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A candidate's key falls as its value rises, so the best sort first.
type candidate struct {
	key uint64
	col int
}

// A shortlist collects what beats the worst of the best k so far, and drops the rest when it is full.
type shortlist struct {
	k           int
	kept, spare []candidate
	prunes      int
	bound       uint64 // the key to beat, after the first prune
}

func newShortlist(k int, buffer []candidate) shortlist {
	room := len(buffer) / 2
	return shortlist{k: k, kept: buffer[:0:room], spare: buffer[room:], bound: math.MaxUint64}
}

// Values in random order seldom need floodPrunes prunes, but values that keep rising need one after another.
const floodPrunes = 16

// sampledBound gives a key that k values of an even sample of a row beat, and so the row's own best k do too.
func sampledBound(s scratch, x matrix, k int, buffer []candidate) uint64 {
	step := int(math.Sqrt(float64(x.Cols / k))) // as many in the sample as will beat its bound
	if step < 2 {
		return math.MaxUint64
	}
	x.Cols, x.ColStride = x.Cols/step, x.ColStride*step
	sample := newShortlist(k, buffer)
	for first := 0; first < x.Cols; first += tileLen {
		sample.consider(s, x.tile(0, first, 1, tileLen), first)
	}
	sample.prune(s)
	return max(sample.bound+1, sample.bound)
}

// A block of skipLen values is skipped if its maximum does not beat the bound.
const skipLen = 64

func (l *shortlist) consider(s scratch, x matrix, firstCol int) {
	x = packed(&s, x, arithmeticType(x.DType))
	if x.DType != core.Float32 || l.prunes == 0 {
		highest, maximum := s.Take(8), kernelsOf(x.DType).Reducers[simd.Max].FoldRun
		for start := 0; start < x.Cols; start += skipLen {
			stop := min(start+skipLen, x.Cols)
			if l.prunes > 0 {
				if maximum(highest, x.at(0, start), stop-start); keyAt(highest, x.DType, 0) >= l.bound {
					continue
				}
			}
			for col := start; col < stop; col++ {
				l.offer(s, keyAt(x.Addr, x.DType, col), firstCol+col)
			}
		}
		return
	}
	if l.bound == 0 { // nothing beats NaN
		return
	}
	words := core.SliceAt[uint64](s.Take(tileLen/8), ceilDiv(x.Cols, 64))
	clear(words)
	simd.Active.Exceeding(addrOf(words), x.Addr, x.Cols, float32AtMost(floatOfKey(l.bound)))
	for _, col := range positionsOf(&s, words, 0) {
		l.offer(s, keyAt(x.Addr, core.Float32, col), firstCol+col)
	}
}

func (l *shortlist) offer(s scratch, key uint64, col int) {
	if key >= l.bound && l.prunes > 0 {
		return
	}
	if len(l.kept) == cap(l.kept) {
		l.prune(s)
	}
	l.kept = append(l.kept, candidate{key, col})
}

func (l *shortlist) prune(s scratch) {
	sortCandidates(s, l.kept, l.spare[:len(l.kept)])
	l.kept, l.prunes, l.bound = l.kept[:l.k], l.prunes+1, min(l.bound, l.kept[l.k-1].key)
}

func keyAt(values core.Addr, dtype core.DType, index int) uint64 {
	var x float64
	switch dtype { //nolint:exhaustive // narrower types are widened to these first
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

// rankAt is keyAt if the highest is best. If the lowest is, its keys rise with the values. NaN is best in both.
func rankAt(values core.Addr, dtype core.DType, index int, best simd.Combine) uint64 {
	switch key := keyAt(values, dtype, index); {
	case best == simd.Max:
		return key
	case dtype.IsFloat():
		return -key
	default:
		return ^key
	}
}

func float32AtMost(x float64) float32 {
	if rounded := float32(x); float64(rounded) > x {
		return math.Nextafter32(rounded, float32(math.Inf(-1)))
	}
	return float32(x)
}

func floatOfKey(key uint64) float64 {
	if key == 0 {
		return math.NaN()
	}
	signed := int(1<<63 - key)
	return math.Copysign(math.Float64frombits(uint64(abs(signed))), float64(signed))
}
