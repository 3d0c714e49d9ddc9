package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gotensor/pkg/tensor"
)

// BenchmarkPlainLoops races each operation, on one thread, with the loop that a Go programmer would write instead. The
// loop gets its result's memory for nothing, checks no argument and ignores NaN. With GOTENSOR_SIMD=none the
// kernels are those that run on Arm.
func BenchmarkPlainLoops(b *testing.B) {
	threads := tensor.NumThreads()
	succeeds(b, tensor.SetNumThreads(1))
	defer func() { succeeds(b, tensor.SetNumThreads(threads)) }()
	for _, set := range []struct {
		races func(*loopInputs) []loopRace
		cols  []int
	}{
		{elementRaces, []int{10}}, {scoreRaces, []int{2, 10}}, {segmentRaces, []int{2, 10}}, {axisRaces, []int{2, 10}},
		{rowRaces, []int{2, 10}}, {columnRaces, []int{1}}, {embeddingRaces, []int{384}},
	} {
		for _, cols := range set.cols {
			for _, race := range set.races(newLoopInputs(b, cols)) {
				b.Run(fmt.Sprintf("%s/%d", race.name, cols), race.run)
			}
		}
	}
}

const loopRows = 16384

// loopInputs holds each input as a slice and as a tensor.
type loopInputs struct {
	tester
	cols, segments                int
	xs, ys                        []float32
	ids                           []int32 // sorted, with 1 to 4 rows for each
	shuffled, order, offsets      []int64 // the ids in any order; every row once; where each segment starts
	flags                         []bool
	x, y, id, picks, starts, mask *tensor.Tensor
}

func newLoopInputs(t tester, cols int) *loopInputs {
	in, random := &loopInputs{tester: t, cols: cols}, rand.New(rand.NewPCG(1, 2))
	for range loopRows * cols {
		in.xs, in.ys = append(in.xs, float32(random.NormFloat64())), append(in.ys, 0.01+4*random.Float32())
	}
	for ; len(in.ids) < loopRows; in.segments++ {
		in.offsets = append(in.offsets, int64(len(in.ids)))
		in.ids = append(in.ids, slices.Repeat([]int32{int32(in.segments)}, min(1+random.IntN(4), loopRows-len(in.ids)))...)
	}
	in.offsets = append(in.offsets, loopRows)
	for _, row := range random.Perm(loopRows) {
		in.order, in.shuffled = append(in.order, int64(row)), append(in.shuffled, int64(in.ids[row]))
		in.flags = append(in.flags, random.IntN(2) == 0)
	}
	in.x, in.y = viewOf(t, in.xs, loopRows, cols), viewOf(t, in.ys, loopRows, cols)
	in.id, in.picks, in.starts, in.mask = viewOf(t, in.ids), viewOf(t, in.order), viewOf(t, in.offsets), viewOf(t, in.flags)
	return in
}

func viewOf[T tensor.Element](t tester, values []T, shape ...int) *tensor.Tensor {
	return keeper(t)(tensor.FromSlice(values, shape...))
}

type loopRace struct {
	name string
	run  func(*testing.B)
}

type outcome = *tensor.Tensor

// raceOf checks that both sides give the same result. It reports the best time of each, which other work on the
// machine disturbs least.
func raceOf[T tensor.Element](name string, ours func() (outcome, error), loop func(out []T)) loopRace {
	return loopRace{name, func(b *testing.B) {
		result := keeper(b)(ours())
		out := make([]T, result.Size())
		loop(out)
		wanted := asFloats(b, viewOf(b, out))
		for i, got := range asFloats(b, result) {
			if !(math.Abs(got-wanted[i]) <= 1e-3*max(1, math.Abs(got))) {
				b.Fatalf("element %d is %v, and the loop gives %v", i, got, wanted[i])
			}
		}
		best := [2]time.Duration{time.Hour, time.Hour}
		sides := [2]func(){func() { result, _ := ours(); result.Release() }, func() { loop(out) }}
		for b.Loop() {
			for _, side := range []int{0, 0, 1, 1} {
				start := time.Now()
				sides[side]()
				best[side] = min(best[side], time.Since(start))
			}
		}
		b.ReportMetric(float64(best[0]), "ns/op")
		b.ReportMetric(float64(best[1])/float64(best[0]), "x-loop")
	}}
}

func asFloats(t tester, x *tensor.Tensor) []float64 {
	values, err := tensor.Values[float64](keeper(t)(x.AsType(tensor.Float64)))
	succeeds(t, err)
	return values
}

func firstOfTwo(first, second outcome, err error) (outcome, error) {
	second.Release()
	return first, err
}
