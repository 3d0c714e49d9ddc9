//go:build cuda

package cuda_test

import (
	"math"
	"testing"

	"gotensor/internal/core"
)

func copying(dst, src array) func(*side) error {
	return func(s *side) error { return s.Copy(core.PlanCopy(s.written(dst), s.stretched(src), nil)) }
}

func TestKernelCopy(t *testing.T) {
	property(t, 300, func(t trial) {
		rows, cols := t.shape(12000)
		shape := pick(t, "shape", []int{rows * cols}, []int{rows, cols}, []int{rows, cols},
			[]int{3, rows/2 + 1, cols}, []int{2, 3, min(rows, 5), 2, min(cols, 9)}, []int{2, 2, 3, 2, 2, 2, 2, 2, 2, 3})
		from := pick(t, "from", append(floatTypes, core.NumericTypes...)...)
		to, same := from, judge(exactly)
		if t.IntN(3) == 0 {
			to, same = pick(t, "to", append(floatTypes, core.Int32, core.Int64, core.Uint8)...), upToNaN
		}
		t.matchesCPU(same, copying(t.strided(to, t.anyBits, shape...), t.input(from, t.anyBits, shape...)))
	})
}

// Random cases are seldom compact, aligned and long enough to give narrow elements a second block.
func TestKernelCopyOfSeveralBlocks(t *testing.T) {
	single := newTrial(t)
	const count = 40_003
	for _, dtype := range integerTypes[:4] {
		work := copying(compact(dtype, single.anyBits, count), compact(dtype, single.anyBits, count))
		single.expectSame(single.onGPU(work), single.runOn(core.CPU, variant{}, work), exactly)
	}
}

// Each shape takes several tiles, square or long, and leaves the last ones part full.
func TestKernelTranspose(t *testing.T) {
	single := newTrial(t)
	for _, dtype := range []core.DType{core.Int32, core.Int64} {
		for _, shape := range [][2]int{{130, 70}, {13, 900}, {900, 13}, {40, 200}} {
			dst, src := compact(dtype, single.anyBits, shape[:]...), columnMajor(dtype, single.anyBits, shape[0], shape[1])
			want := single.runOn(core.CPU, variant{}, copying(dst, src))
			for _, oneBlock := range []bool{false, true} {
				simulate("one_block", oneBlock)
				single.expectSame(single.onGPU(copying(dst, src)), want, exactly)
			}
		}
	}
}

func TestKernelCopyOfNarrowRows(t *testing.T) {
	property(t, 40, func(t trial) {
		dtype, shape := pick(t, "dtype", core.Int8, core.Float16), []int{3, 50, pick(t, "cols", 2, 4, 6, 64)}
		padded := func() array {
			pitch := shape[2] + pick(t, "pad", 0, 1, 2, 4, 8)
			layout := core.Layout{Shape: shape, Strides: []int{52 * pitch, pitch, 1}}
			return layOut(dtype, layout, pick(t, "lead", 0, 0, 0, 1, 2), t.anyBits)
		}
		t.matchesCPU(exactly, copying(padded(), padded()))
	})
}

// castEdges gives the values on and next to each type's limits and rounding ties.
func castEdges(dtype core.DType) (edges []uint64) {
	for exponent := -150; exponent < 130; exponent++ {
		for _, precision := range []int{0, 8, 11, 24} {
			for _, factor := range []float64{1, -1, 3, -3} {
				tie := math.Copysign(1, factor) + math.Ldexp(factor, -precision)
				bits := encode(dtype, math.Ldexp(tie, exponent))
				edges = append(edges, bits-1, bits, bits+1)
			}
		}
	}
	for _, x := range []float64{0, 65520, math.Inf(1), math.Inf(-1), math.NaN()} {
		edges = append(edges, encode(dtype, x)-1, encode(dtype, x))
	}
	return append(edges, 1<<63+1<<55+1, 1<<63+1<<39+1, math.MaxInt64, math.MaxUint64)
}

func TestKernelCastsRoundOnce(t *testing.T) {
	single := newTrial(t)
	for _, from := range core.NumericTypes {
		edges := castEdges(from)
		src := compact(from, listed(edges), len(edges))
		for _, to := range core.NumericTypes {
			t.Logf("%v to %v", from, to)
			work := copying(compact(to, single.anyBits, len(edges)), src)
			single.expectSame(single.onGPU(work), single.runOn(core.CPU, variant{}, work), upToNaN)
		}
	}
}

func sigmoidOf(x array) func(*side) error {
	return func(s *side) error { return s.Sigmoid(s.result(x.DType, x.Size()), s.matrix(x)) }
}

func sigmoidUlps(dtype core.DType) float64 {
	if dtype.Size() == 2 {
		return 1
	}
	return 4
}

func TestKernelSigmoid(t *testing.T) {
	property(t, 60, func(t trial) {
		dtype := pick(t, "dtype", floatTypes...)
		rows, cols := t.shape(12000)
		x := t.input(dtype, t.spiked(dtype, t.smooth(dtype, pick(t, "scale", 1.0, 40))), rows, cols)
		t.matchesCPU(within(dtype, 0, 2*sigmoidUlps(dtype)), sigmoidOf(x))
	})
}

func TestKernelSigmoidIsWithinItsBound(t *testing.T) {
	single := newTrial(t)
	const count = 1 << 16
	for _, dtype := range floatTypes[:3] {
		next := func(i int) uint64 { return uint64(i) }
		if dtype == core.Float32 {
			next = single.smooth(dtype, 30)
		}
		x := output{array: compact(dtype, next, count, 1)}
		got, isClose := single.onGPU(sigmoidOf(x.array))[0], within(dtype, 0, sigmoidUlps(dtype))
		for i := range count {
			input, result := decode(dtype, x.bits(i)), decode(dtype, got.bits(i))
			want := 1 / (1 + math.Exp(-input))
			if !isClose(result, want) || math.IsInf(input, 0) && result != want {
				t.Fatalf("sigmoid(%v) in %v is %v, want %v", input, dtype, result, want)
			}
		}
	}
}

// limit gives one value, or one for each column.
func (t trial) limit(dtype core.DType, cols int, choices ...float64) func(*side) core.Limit {
	value := core.RoundTo(dtype, pick(t, "limit", choices...))
	if cols == 0 || pick(t, "one limit", true, false) {
		return func(*side) core.Limit { return core.Limit{Value: value} }
	}
	each := compact(dtype, func(int) uint64 { return encode(dtype, value+float64(t.IntN(3))/4) }, cols)
	return func(s *side) core.Limit { return core.Limit{PerColumn: s.view(each).Addr} }
}

func TestKernelThreshold(t *testing.T) {
	property(t, 150, func(t trial) {
		dtype, byRow := pick(t, "dtype", floatTypes...), pick(t, "by row", true, true, false)
		rows, cols := t.shape(20000)
		count := rows * cols
		if byRow {
			if t.IntN(6) == 0 {
				rows, cols = 5, pick(t, "unusual cols", 0, 9001)
			}
			count = rows
		}
		x := t.input(dtype, t.spiked(dtype, t.smooth(dtype, 1)), rows, cols)
		limit := t.limit(dtype, cols, 0, 1.5, 3, 3.75, math.NaN())
		t.matchesCPU(exactly, func(s *side) error {
			dst := s.result(core.Bool, count)
			return s.Threshold(core.ThresholdPlan{Dst: dst, X: s.matrix(x), Limit: limit(s), ByRow: byRow})
		})
	})
}

func TestKernelSeqIDsAndAdd(t *testing.T) {
	property(t, 30, func(t trial) {
		dtype := pick(t, "dtype", integerTypes...)
		_, highest := core.IntegerRange(dtype)
		rows, addend := 1+t.IntN(int(min(highest, 3000))), t.Uint64()
		ids := t.strided(dtype, t.anyBits, rows, 3)
		t.matchesCPU(exactly, func(s *side) error {
			t.must(s.Add(s.written(ids).Column(), addend))
			dst, start := s.result(dtype, 3*rows), highest-uint64(rows)+1
			return s.SeqIDs(core.SeqIDsPlan{Dst: dst, DType: dtype, Rows: rows, Start: start, Last: 99})
		})
	})
}

func surveying(ids array) func(*side) error {
	return func(s *side) error {
		found, err := s.Survey(s.vector(ids))
		s.report(int(found.Min), int(found.Max), found.Decrease)
		return err
	}
}

func TestKernelSurvey(t *testing.T) {
	property(t, 80, func(t trial) {
		dtype, length := pick(t, "dtype", integerTypes...), pick(t, "length", 1, 33, 257, 1+t.IntN(7000))
		lowest, highest := core.IntegerRange(dtype)
		dip := pick(t, "dip", -1, t.IntN(length), t.IntN(length)/32*32, t.IntN(length)/256*256)
		rising := func(i int) uint64 {
			if i == dip {
				return uint64(lowest)
			}
			return uint64(lowest) + 1 + (highest-uint64(lowest))/128*uint64(128*i/length)
		}
		t.matchesCPU(exactly, surveying(t.input(dtype, []values{rising, rising, t.anyBits}[t.IntN(3)], length)))
	})
}
