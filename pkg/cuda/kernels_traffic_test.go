//go:build cuda

package cuda_test

import (
	"fmt"
	"testing"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

// traffic is what the simulator counted for one operation. It says nothing of speed on a GPU.
type traffic struct {
	launches, waits int
	// Bytes that kernels read over bytes of input, bytes written over bytes of output, and 32-byte sectors
	// that warps touched over the fewest that could hold those bytes.
	reads, writes, sectors float64
}

func (t trial) measure(work func(*side) error) traffic {
	counters := map[string]int{}
	add := func(sign int, names ...string) {
		for _, name := range names {
			counters[name] += sign * simdriver.Counter(name)
		}
	}
	inKernels := []string{"launches", "bytes_read", "bytes_written", "sectors", "least_sectors"}
	var operandBytes, resultBytes int
	simdriver.CountSectors(true)
	add(-1, inKernels...)
	t.onGPU(func(s *side) error {
		add(-1, "host_waits")
		err := work(s)
		add(1, "host_waits")
		for _, storage := range s.held {
			operandBytes += storage.Size
		}
		for _, out := range s.outputs {
			if out.base != 0 {
				resultBytes += len(out.data)
			}
		}
		return err
	})
	add(1, inKernels...)
	return traffic{
		counters["launches"], counters["host_waits"],
		float64(counters["bytes_read"]) / float64(operandBytes-resultBytes),
		float64(counters["bytes_written"]) / float64(max(resultBytes, 1)),
		float64(counters["sectors"]) / float64(counters["least_sectors"]),
	}
}

func TestKernelTraffic(t *testing.T) {
	simdriver.Require(t)
	single := newTrial(t)
	simulate("one_block", false)
	// Launches and waits must match. The ratios are upper bounds, and 0 leaves one unchecked.
	expect := func(name string, want traffic, work func(*side) error) {
		got := single.measure(work)
		t.Logf("%s: %+v", name, got)
		exceeds := func(ratio, bound float64) bool { return bound != 0 && ratio > bound }
		if got.launches != want.launches || got.waits != want.waits || exceeds(got.reads, want.reads) ||
			exceeds(got.writes, want.writes) || exceeds(got.sectors, want.sectors) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	const f32 = core.Float32
	scores := single.smooth(f32, 1)
	half := func(*side) core.Limit { return core.Limit{Value: 0.5} }
	once := traffic{1, 0, 1, 1, 1.01}
	const (
		offSector = 1.25 // a warp's 128 bytes straddle five sectors
		withFlags = 1.5  // and some lanes set a byte
	)

	for _, shape := range [][2]int{{256, 256}, {13, 4000}, {4000, 13}, {297, 200}, {200, 297}} {
		dst, src := compact(f32, scores, shape[:]...), columnMajor(f32, scores, shape[0], shape[1])
		expect(fmt.Sprint("transpose ", shape), traffic{1, 0, 1, 1, 1.15}, copying(dst, src))
	}
	for _, cols := range []int{1, 2, 10, 384, 781} {
		rows := max(40960/cols, 320)
		x, name := compact(f32, scores, rows, cols), fmt.Sprintf(", %d columns", cols)
		for _, longest := range []int{1, 4, 100 * rows} {
			slots, needed := single.segments(rows, longest, 0)
			r := reduction{core.ReduceMax, x, compact(core.Int32, listed(slots), rows), 0, needed, half, 0}
			name := fmt.Sprintf("%s, segments of up to %d", name, longest)
			// The cache serves an id up to four times, and a joint to every thread that joins. A second pass over x would show
			// in the wide rows. Results of an odd width are written one of a pair at a time.
			reads, sectors := 1.55+3/float64(cols+1), 1.4+0.3*float64(cols%2)
			expect("max"+name, traffic{2, 0, reads, 0, sectors}, r.run)
			if longest == 4 {
				r.probs = f32
				expect("detect"+name, traffic{2 + min(cols/65, 1), 0, reads, 1.25, withFlags}, r.run)
				r.op, r.probs, r.x = core.ReduceSum, 0, columnMajor(f32, scores, rows, cols)
				expect("column-major sum"+name, traffic{2, 0, reads, 1.1, sectors}, r.run)
			}
		}
		expect("threshold by row"+name, traffic{1, 0, 1, 0, withFlags}, func(s *side) error {
			dst := s.result(core.Bool, rows)
			return s.Threshold(core.ThresholdPlan{Dst: dst, X: s.matrix(x), Limit: half(s), ByRow: true})
		})
		expect("one range"+name, traffic{2, 1, 1.02, 1.01, offSector}, copyingRows(x, []int{1, rows}))
	}

	const rows, cols = 8192, 10
	x, all := compact(f32, scores, rows, cols), compact(core.Bool, constant(1), rows)
	ids := compact(core.Int32, func(i int) uint64 { return uint64(i) }, rows)
	pairs := make([]int, rows)
	for i := range pairs {
		pairs[i] = i + i%2
	}
	expect("copy", once, copying(x, x))
	expect("cast", once, copying(compact(core.Float16, scores, rows, cols), x))
	expect("sigmoid", once, sigmoidOf(x))
	expect("misaligned sigmoid", traffic{1, 0, 1, 1, 1.13}, sigmoidOf(layOut(f32, x.Layout, 1, scores)))
	expect("column-major sigmoid", once, sigmoidOf(columnMajor(f32, scores, rows, cols)))
	singleRows := reduction{op: core.ReduceMax, probs: f32, x: x, rows: rows, limit: half}
	expect("detect with no ids", traffic{1, 0, 1, 1.25, withFlags}, singleRows.run)
	expect("survey", traffic{1, 1, 1.01, 0, 1.01}, surveying(ids))
	expect("row ranges", traffic{2, 1, 0, 0, 1.05}, findingRuns(all))
	expect("filter rows", traffic{2, 1, 0, 1.01, 1.05}, filtering(x, all))
	expect("tiny ranges", traffic{2, 1, 0, 1.01, 1.3}, copyingRows(x, pairs))
	expect("take rows", traffic{1, 0, 0, 1, 1.05}, taking(x, ids))
	expect("windows", traffic{3, 1, 0, 1.01, 0}, single.windowing(core.Int32, 300, 100))

	expect("sums of columns", traffic{2, 0, 1.15, 0, offSector}, folding(core.ReduceSum, x, 1<<0))
	expect("sums of rows", once, folding(core.ReduceSum, x, 1<<1))
	expect("running sums of rows", traffic{1, 0, 1, 1, 1.3}, accumulating(x, 1))
	// The input is read twice, and each lane reads the total before its piece.
	expect("running sum", traffic{3, 0, 2.1, 1.01, 1.05}, accumulating(compact(f32, scores, 20000), 0))

	hidden, mask := compact(f32, scores, 4, 128, 384), compact(core.Bool, constant(1), 4*128)
	expect("mean pool", traffic{2, 0, 1.2, 0, offSector}, pooling(hidden, mask, core.PoolMean, true))
	narrow, wide := compact(f32, scores, 32, 384), compact(f32, scores, 1, 30522)
	expect("softmax", once, softmaxOf(narrow))
	expect("wide softmax", traffic{3, 0, 2.6, 1.02, 1.05}, softmaxOf(wide))
	expect("top 5", traffic{1, 0, 1.02, 1, 1.1}, ranking(narrow, 5))
	expect("wide top 5", traffic{2, 0, 1.1, 0, 1.1}, ranking(wide, 5))
}
