package cpu

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A bench holds the operands of one benchmark.
type bench struct {
	*testing.B
	random *rand.Rand
}

func (b bench) alloc(dtype core.DType, rows, cols int) matrix {
	memory, err := q.Alloc(rows * cols * dtype.Size())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(memory.Release)
	m := compact(memory.Addr, dtype, rows, cols)
	fill(m, 0)
	return m
}

// scores repeats a long random run, which is quicker than drawing gigabytes.
func (b bench) scores(dtype core.DType, rows, cols int) matrix {
	x, run := b.alloc(dtype, rows, cols), min(rows*cols, 100003)
	for i := range run {
		setBits(x.at(0, i), dtype, encode(dtype, b.random.NormFloat64()))
	}
	for done := run * dtype.Size(); done < len(x.bytes()); {
		done += copy(x.bytes()[done:], x.bytes()[:done])
	}
	return x
}

// ids gives column 0 of a table, with segments of 1 to longest rows, and the number of segments.
func (b bench) ids(dtype core.DType, rows, cols, longest int) (core.Vector, int) {
	table, segments := b.alloc(dtype, rows, cols), 0
	for row, left := 0, 0; row < rows; row, left = row+1, left-1 {
		if left == 0 {
			segments, left = segments+1, 1+b.random.IntN(longest)
		}
		setBits(table.at(row, 0), dtype, uint64(segments-1))
	}
	return core.Vector{Addr: table.Addr, DType: dtype, Len: rows, Stride: cols}, segments
}

// mask is true at random, and gives the number of true entries.
func (b bench) mask(n int) (mask core.Mask, count int) {
	bools := b.alloc(core.Bool, n, 1)
	for i := range bools.bytes() {
		bools.bytes()[i] = simd.Bit(b.random.IntN(2) == 0)
		count += int(bools.bytes()[i])
	}
	return core.Mask{Addr: bools.Addr, Len: n}, count
}

// race times an operation in turn with a parallel copy that reads and writes as many bytes. It reports the
// best of each, which other work on the machine disturbs least.
func (b bench) race(bytes int, run func() error) {
	from, to := b.alloc(core.Uint8, 1, bytes/2), b.alloc(core.Uint8, 1, bytes/2)
	peer := func() error { return copyMatrix(to, from) }
	best := [2]time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		for i, f := range []func() error{run, run, peer, peer} {
			start := clock()
			if err := f(); err != nil {
				b.Fatal(err)
			}
			best[i/2] = min(best[i/2], clock()-start)
		}
	}
	b.ReportMetric(float64(best[0]), "ns/op")
	b.ReportMetric(float64(bytes)/float64(best[0]), "GB/s")
	b.ReportMetric(100*float64(best[1])/float64(best[0]), "%copy")
}

// clock is the process's CPU time when there is one thread, since a busy machine preempts long runs.
func clock() time.Duration {
	var now unix.Timespec
	id := map[bool]int32{true: unix.CLOCK_PROCESS_CPUTIME_ID, false: unix.CLOCK_MONOTONIC}[Threads() == 1]
	_ = unix.ClockGettime(id, &now) // both clocks always exist
	return time.Duration(now.Nano())
}

func into(m matrix) core.Result { return func(int) (core.Addr, error) { return m.Addr, nil } }

func sizeOf(m matrix) int { return m.Rows * m.rowBytes() }

func benchCopy(to core.DType) func(bench, matrix) {
	return func(b bench, x matrix) {
		dst := b.alloc(to, x.Rows, x.Cols)
		view := func(m matrix) core.View {
			layout := core.Layout{Shape: []int{m.Rows, m.Cols}, Strides: []int{m.RowStride, m.ColStride}}
			return core.View{Addr: m.Addr, DType: m.DType, Layout: layout}
		}
		plan := core.PlanCopy(view(dst), view(x), nil)
		b.race(sizeOf(x)+sizeOf(dst), func() error { return q.Copy(plan) })
	}
}

func benchMap(run func(core.Addr, core.Matrix) error) func(bench, matrix) {
	return func(b bench, x matrix) {
		dst := b.alloc(x.DType, x.Rows, x.Cols)
		b.race(2*sizeOf(x), func() error { return run(dst.Addr, core.Matrix(x)) })
	}
}

func benchThreshold(byRow bool) func(bench, matrix) {
	return func(b bench, x matrix) {
		dst := b.alloc(core.Bool, x.Rows, map[bool]int{true: 1, false: x.Cols}[byRow])
		plan := core.ThresholdPlan{Dst: dst.Addr, X: core.Matrix(x), ByRow: byRow}
		b.race(sizeOf(x)+sizeOf(dst), func() error { return q.Threshold(plan) })
	}
}

func (b bench) reduce(op core.ReduceOp, x matrix, longest int, detects bool) {
	ids, rows := b.ids(core.Int32, x.Rows, 1, longest)
	dst := b.alloc(op.ResultType(x.DType), rows, x.Cols)
	plan := core.ReducePlan{Op: op, Dst: dst.Addr, X: core.Matrix(x), Segments: core.Segments{Count: rows, IDs: ids}}
	if detects {
		plan.Detection = core.Detection{DType: x.DType, Keep: b.alloc(core.Bool, rows, 1).Addr}
	}
	b.race(sizeOf(x)+sizeOf(dst)+4*x.Rows, func() error { return q.Reduce(plan) })
}

func benchReduce(op core.ReduceOp, longest int) func(bench, matrix) {
	return func(b bench, x matrix) { b.reduce(op, x, longest, false) }
}

func benchDetect(b bench, x matrix) { b.reduce(core.ReduceMax, x, 4, true) }

func benchTopK(k int) func(bench, matrix) {
	return func(b bench, x matrix) {
		k := min(k, x.Cols)
		values, indices := b.alloc(x.DType, x.Rows, k), b.alloc(core.Int64, x.Rows, k)
		plan := core.TopKPlan{Values: values.Addr, Indices: indices.Addr, X: core.Matrix(x), K: k}
		b.race(sizeOf(x)+sizeOf(values)+sizeOf(indices), func() error { return q.TopK(plan) })
	}
}

func benchFilter(b bench, x matrix) {
	mask, rows := b.mask(x.Rows)
	dst := b.alloc(x.DType, rows, x.Cols)
	b.race(2*sizeOf(dst)+x.Rows, func() error { return q.FilterRows(into(dst), x.source(), mask) })
}

func benchCopyRows(b bench, x matrix) {
	mask, rows := b.mask(x.Rows)
	dst, plan := b.alloc(x.DType, rows, x.Cols), core.CopyRowsPlan{X: x.source()}
	plan.Result = into(dst)
	if err := q.RowRanges(func(runs int) (core.Addr, error) {
		plan.Ranges, plan.Count = b.alloc(core.Int64, runs, 2).Addr, runs
		return plan.Ranges, nil
	}, mask); err != nil {
		b.Fatal(err)
	}
	b.race(2*sizeOf(dst)+16*plan.Count, func() error { return q.CopyRows(plan) })
}

func benchTake(b bench, x matrix) {
	dst, indices := b.alloc(x.DType, x.Rows, x.Cols), b.alloc(core.Int64, x.Rows, 1)
	copy(core.SliceAt[int](indices.Addr, x.Rows), b.random.Perm(x.Rows))
	given := core.Vector{Addr: indices.Addr, DType: core.Int64, Len: x.Rows, Stride: 1}
	plan := core.TakePlan{Dst: dst.Addr, X: x.source(), Indices: given}
	b.race(2*sizeOf(x)+sizeOf(indices), func() error { return q.TakeRows(plan) })
}

func benchMeanPool(b bench, x matrix) {
	const tokens = 128
	dst, mask := b.alloc(x.DType, x.Rows/tokens, x.Cols), b.alloc(core.Bool, x.Rows, 1)
	fill(mask, 1)
	plan := core.PoolPlan{
		Dst: dst.Addr, Hidden: core.Matrix(x.rows(0, tokens)), Items: dst.Rows, ItemStride: tokens * x.RowStride,
		Mask: mask.Addr, Normalize: true,
	}
	b.race(sizeOf(x)+sizeOf(dst)+x.Rows, func() error { return q.Pool(plan) })
}

// run gives the benchmark as many threads as -cpu asks for.
func run(b *testing.B, name string, body func(bench)) {
	b.Run(name, func(b *testing.B) {
		defer SetThreads(Threads())
		SetThreads(runtime.GOMAXPROCS(0))
		body(bench{b, rand.New(rand.NewPCG(1, 2))})
	})
}

func BenchmarkTables(b *testing.B) {
	const huge = 1 << 19
	for _, op := range []struct {
		name string
		run  func(bench, matrix)
	}{
		{"toFloat32", benchCopy(core.Float32)}, {"toFloat16", benchCopy(core.Float16)},
		{"sigmoid", benchMap(q.Sigmoid)}, {"softmax", benchMap(q.Softmax)},
		{"threshold", benchThreshold(false)}, {"thresholdByRow", benchThreshold(true)},
		{"max1", benchReduce(core.ReduceMax, 1)}, {"max4", benchReduce(core.ReduceMax, 4)},
		{"max256", benchReduce(core.ReduceMax, 256)},
		{"maxHuge", benchReduce(core.ReduceMax, huge)}, {"detect4", benchDetect},
		{"sum4", benchReduce(core.ReduceSum, 4)}, {"mean4", benchReduce(core.ReduceMean, 4)},
		{"sumHuge", benchReduce(core.ReduceSum, huge)},
		{"argmax4", benchReduce(core.ReduceArgmax, 4)}, {"argmaxHuge", benchReduce(core.ReduceArgmax, huge)},
		{"top1", benchTopK(1)}, {"top5", benchTopK(5)},
		{"filter", benchFilter}, {"copyRows", benchCopyRows}, {"take", benchTake}, {"meanPool", benchMeanPool},
	} {
		for _, shape := range [][2]int{
			{1024, 10}, {131072, 10}, {1300000, 1}, {1300000, 2}, {1300000, 10}, {131072, 384},
		} {
			rows, cols := shape[0], shape[1]
			for _, dtype := range []core.DType{core.Float32, core.Float16} {
				name := fmt.Sprintf("%s/%dx%d/%v/", op.name, rows, cols, dtype)
				run(b, name+"rows", func(b bench) { op.run(b, b.scores(dtype, rows, cols)) })
				run(b, name+"columns", func(b bench) {
					x := b.scores(dtype, cols, rows)
					op.run(b, x.transposed())
				})
			}
		}
	}
}

func BenchmarkTranspose(b *testing.B) {
	for _, shape := range [][2]int{
		{4096, 4096}, {4001, 3001}, {13, 1000000}, {1000000, 13}, {297, 50000}, {50000, 297}, {131072, 384}, {384, 131072},
		{1024, 384}, {384, 1024},
	} {
		for _, dtype := range []core.DType{core.Float32, core.Float16} {
			run(b, fmt.Sprintf("%dx%d/%v", shape[0], shape[1], dtype), func(b bench) {
				x := b.scores(dtype, shape[0], shape[1])
				benchCopy(dtype)(b, x.transposed())
			})
		}
	}
}

func BenchmarkVectors(b *testing.B) {
	const rows = 1300000
	for _, dtype := range []core.DType{core.Int32, core.Int64} {
		for _, cols := range []int{1, 3} {
			run(b, fmt.Sprintf("survey/%vx%d", dtype, cols), func(b bench) {
				ids, _ := b.ids(dtype, rows, cols, 4)
				b.race(rows*vectorCost(ids), func() error {
					_, err := q.Survey(ids)
					return err
				})
			})
		}
	}
	run(b, "rowRanges", func(b bench) {
		mask, _ := b.mask(rows)
		dst := b.alloc(core.Int64, rows, 1)
		b.race(5*rows, func() error { return q.RowRanges(into(dst), mask) })
	})
}

// BenchmarkOverhead is the cost of a call that has almost nothing to do.
func BenchmarkOverhead(b *testing.B) {
	setup := bench{b, rand.New(rand.NewPCG(1, 2))}
	x, dst := core.Matrix(setup.scores(core.Float32, 6, 4)), setup.alloc(core.Float32, 6, 4)
	ids, rows := setup.ids(core.Int32, 6, 1, 4)
	segments := core.Segments{Count: rows, IDs: ids}
	mask, _ := setup.mask(6)
	result := into(dst)
	for name, call := range map[string]func() error{
		"sigmoid":   func() error { return q.Sigmoid(dst.Addr, x) },
		"threshold": func() error { return q.Threshold(core.ThresholdPlan{Dst: dst.Addr, X: x}) },
		"max":       func() error { return q.Reduce(core.ReducePlan{Dst: dst.Addr, X: x, Segments: segments}) },
		"filter":    func() error { return q.FilterRows(result, core.RowSource{Matrix: x}, mask) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReduceAxes(b *testing.B) {
	const size = 24_000_000
	for name, op := range map[string]core.ReduceOp{"sum": core.ReduceSum, "max": core.ReduceMax, "argmax": core.ReduceArgmax} {
		for _, cols := range []int{2, 10, 100, 1000, 32000, size / 10} {
			for axis := range 2 {
				b.Run(fmt.Sprintf("%s/%d/axis%d", name, cols, axis), func(t *testing.B) {
					b, shape := bench{t, rand.New(rand.NewPCG(1, 2))}, []int{size / cols, cols}
					x := core.View{Addr: b.scores(core.Float32, 1, size).Addr, DType: core.Float32, Layout: core.RowMajor(shape, nil)}
					dst := b.alloc(op.ResultType(x.DType), 1, shape[1-axis])
					b.race(x.Bytes()+dst.rowBytes(), func() error { return q.ReduceAxes(core.PlanAxes(op, dst.Addr, x, 1<<axis)) })
				})
			}
		}
	}
}
