package launch

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gotensor/internal/core"
)

const aligned core.Addr = 1 << 40

type launched struct {
	kernel string
	blocks int
	params []uint64
}

// recorder is a stream that runs nothing.
type recorder struct {
	launches        []launched
	scratch, waits  int
	uploads         int
	multiprocessors int
}

func (r *recorder) Launch(kernel string, blocks, _ int, params []uint64) error {
	r.launches = append(r.launches, launched{kernel, blocks, slices.Clone(params)})
	return nil
}

func (r *recorder) Scratch(size int) (core.Addr, error) {
	r.scratch += size
	return aligned, nil
}

func (r *recorder) Upload(core.Addr, []uint64) error {
	r.uploads++
	return nil
}

// Download answers as if each block had counted two of something and found nothing wrong.
func (r *recorder) Download(dst []int64, _ core.Addr) error {
	r.waits++
	words := len(dst) / r.launches[len(r.launches)-1].blocks
	for i := range dst {
		if dst[i] = 2; i%words != 0 {
			dst[i] = math.MaxInt64
		}
	}
	return nil
}

func (r *recorder) Multiprocessors() int { return r.multiprocessors }

func record(t *testing.T, multiprocessors int, work func(Operations) error) *recorder {
	t.Helper()
	r := &recorder{multiprocessors: multiprocessors}
	if err := work(Operations{r}); err != nil {
		t.Fatal(err)
	}
	return r
}

func paramsOf[P any](l launched) *P { return (*P)(unsafe.Pointer(&l.params[0])) }

func table(dtype core.DType, rows, cols int) core.Matrix {
	return core.Matrix{Addr: aligned, DType: dtype, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}
}

func vector(length int) core.Vector {
	return core.Vector{Addr: aligned, DType: core.Int32, Len: length, Stride: 1}
}

func reducing(op core.ReduceOp, x core.Matrix, rows int) func(Operations) error {
	p := core.ReducePlan{Op: op, Dst: aligned, X: x, Segments: core.Segments{Count: rows, IDs: vector(x.Rows)}}
	return func(o Operations) error { return o.Reduce(p) }
}

func TestDivisorsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20000 {
		by := max(random.Int()>>random.IntN(63), 1)
		d, multiple := divideBy(by), random.Int()/by*by
		for _, n := range []int{0, by - 1, by, multiple, max(multiple-1, 0), math.MaxInt} {
			if high, _ := bits.Mul64(uint64(n), d.magic); int((high+uint64(n))>>d.shift) != n/by {
				t.Fatalf("%d / %d is wrong", n, by)
			}
		}
	}
	for range 20000 {
		by := max(random.IntN(1<<31)>>random.IntN(31), 1)
		d, multiple := divideBy(by), random.IntN(1<<31)/by*by
		for _, n := range []int{by - 1, multiple, max(multiple-1, 0), math.MaxInt32} {
			if high, _ := bits.Mul32(uint32(n), uint32(d.magic>>32)+1); int((high+uint32(n))>>d.shift) != n/by {
				t.Fatalf("%d / %d is wrong in 32 bits", n, by)
			}
		}
	}
	const limit = 1 << 15
	for by := 1; by < limit; by++ {
		for _, n := range []int{limit - 1, (limit - 1) / by * by, (limit-1)/by*by - 1} {
			if 2*n*int(divideBySmall(by).magic)>>32 != n/by {
				t.Fatalf("%d / %d is wrong", n, by)
			}
		}
	}
}

func TestCopyPicksItsKernel(t *testing.T) {
	for _, c := range []struct {
		name           string
		shape, strides []int
		offset         int
		dtype          core.DType
		kernel         string
	}{
		{"compact", []int{1001}, []int{1}, 0, core.Float32, "copy_4"},
		{"fill", []int{1001}, []int{0}, 4, core.Float32, "copy_4"},
		{"misaligned", []int{1000}, []int{1}, 4, core.Float32, "program_4"},
		{"padded rows", []int{100, 8}, []int{12, 1}, 0, core.Float32, "program_4"},
		{"transpose", []int{1 << 20, 13}, []int{1, 1 << 20}, 0, core.Float32, "transpose_4"},
		{"outer axis transposed", []int{40, 3, 50}, []int{1, 40, 120}, 0, core.Float32, "transpose_4"},
		{"many tiny transposes", []int{1000, 2, 2}, []int{4, 1, 2}, 0, core.Float32, "program_4"},
		{"four axes", []int{2, 3, 4, 5}, []int{1, 2, 6, 24}, 0, core.Float32, "program_4"},
		{"nine axes", slices.Repeat([]int{2}, 9), []int{1, 2, 4, 8, 16, 32, 64, 128, 256}, 0, core.Float32, "copy_any"},
		{"common cast", []int{1001}, []int{1}, 0, core.Float16, "cast_float32_float16"},
		{"rare cast", []int{1001}, []int{1}, 0, core.Uint64, "program_8"},
		{"transposing cast", []int{1 << 20, 13}, []int{1, 1 << 20}, 0, core.Float16, "program_narrow"},
		{"small transposing cast", []int{1 << 15, 13}, []int{1, 1 << 15}, 0, core.Float16, "program_4"},
	} {
		dst := core.View{Addr: aligned, DType: c.dtype, Layout: core.RowMajor(c.shape, nil)}
		src := core.View{Addr: aligned.Add(c.offset), DType: core.Float32}
		src.Shape, src.Strides = c.shape, c.strides
		plan := core.PlanCopy(dst, src, nil)
		got := record(t, 100, func(o Operations) error { return o.Copy(plan) }).launches[0]
		if got.kernel != c.kernel {
			t.Errorf("%s: got %s, want %s", c.name, got.kernel, c.kernel)
		}
	}
}

func TestTransposeTilesFitAndAreHalfFull(t *testing.T) {
	for short := 2; short < 300; short++ {
		for _, shape := range [][2]int{{short, 1 << 20}, {1 << 20, short}} {
			m := planTranspose(core.CopyPlan{
				DstType: core.Float32, SrcType: core.Float32,
				Shape: shape[:], DstStrides: []int{shape[1], 1}, SrcStrides: []int{1, shape[0]},
			})
			height, width := m.tileRows.value, m.tileCols.value
			if height*(width|1) > tileRoom || height*width < tileRoom/2 {
				t.Fatalf("%v gets tiles of %d x %d", shape, height, width)
			}
		}
	}
}

func TestReductionsStaySmall(t *testing.T) {
	for _, dtype := range core.NumericTypes {
		for _, op := range []core.ReduceOp{core.ReduceMax, core.ReduceSum, core.ReduceArgmax} {
			for _, rows := range []int{3, 1024, 131072, 1 << 33} {
				for _, cols := range []int{1, 2, 10, 33, 64, 65, 129, 257, 384, 781, 30522} {
					checkReduction(t, op, table(dtype, rows, cols))
				}
			}
		}
	}
}

func checkReduction(t *testing.T, op core.ReduceOp, x core.Matrix) {
	got := record(t, 100, reducing(op, x, 1<<40))
	r, size := paramsOf[reduceParams](got.launches[0]), x.DType.Size()
	width := r.slabCols.value
	for rule, holds := range map[string]bool{
		"two launches and no wait":  len(got.launches) == 2 && got.waits == 0,
		"a bounded grid":            got.launches[1].blocks <= foldBlocks+fillBlocks,
		"scratch under a tenth":     got.scratch <= max(x.Rows*x.Cols*size/10, 1<<20),
		"blocks for a large GPU":    x.Rows*x.Cols*size < busyBytes || got.launches[0].blocks >= 128,
		"tiles that fit":            r.startsOffset+2*(r.tileRows+1) <= tileBytes && r.tileRows <= mostRowsWithIDs,
		"rows before the runs":      r.tileRows*r.pitch <= r.segmentsOffset,
		"room to carry and join":    width <= mostSlabCols || r.tileRows == x.Rows,
		"slabs that cover the rows": ceilDiv(x.Cols, width) == r.slabs.value,
	} {
		if !holds {
			t.Fatalf("op %d on %+v: want %s, got %+v", op, x, rule, r)
		}
	}
}

func TestSumsAreCutAlikeOnEveryDevice(t *testing.T) {
	x := table(core.Float32, 1<<20, 384)
	pooling := func(o Operations) error { return o.Pool(core.PoolPlan{Hidden: x, Items: 3}) }
	for _, work := range []func(Operations) error{reducing(core.ReduceSum, x, 5), pooling} {
		small, large := record(t, 2, work).launches, record(t, 148, work).launches
		if !slices.EqualFunc(small, large, func(a, b launched) bool { return slices.Equal(a.params, b.params) }) {
			t.Errorf("%s depends on the device", small[0].kernel)
		}
	}
}

// onHost is an element in host memory.
var onHost = core.AddrOf(unsafe.Pointer(&hostElement))

var hostElement uint64

func result(int) (core.Addr, error) { return aligned, nil }

// countedOperations are those that wait for counts, over count rows, ranges or documents.
func countedOperations(x core.Matrix, count int) map[string]func(Operations) error {
	mask := core.Mask{Addr: aligned, Len: count}
	ranges := core.CopyRowsPlan{Result: result, X: core.RowSource{Matrix: x}, Count: count}
	windows := core.WindowsPlan{Tokens: vector(count), Docs: count, Length: 128, Affixes: onHost}
	windows.Tokens.DType = x.DType
	windows.Result = func(int) (tables core.WindowTables, err error) { return }
	return map[string]func(Operations) error{
		"RowRanges":  func(o Operations) error { return o.RowRanges(result, mask) },
		"FilterRows": func(o Operations) error { return o.FilterRows(result, ranges.X, mask) },
		"CopyRows":   func(o Operations) error { return o.CopyRows(ranges) },
		"Windows":    func(o Operations) error { return o.Windows(windows) },
	}
}

func TestLaunchesDoNotGrowWithTheInput(t *testing.T) {
	for _, count := range []int{1, 1000, 1 << 33} {
		for name, work := range countedOperations(table(core.Float32, count, 10), count) {
			got := record(t, 100, work)
			if len(got.launches) != 2+flag(name == "Windows") || got.waits != 1 || got.uploads != 0 || got.launches[0].blocks > maxChunks {
				t.Errorf("%s of %d: %d launches and %d waits", name, count, len(got.launches), got.waits)
			}
		}
	}
}

func joining(dtype core.DType, count int, shape ...int) func(Operations) error {
	piece := &core.Array{View: core.View{Addr: aligned, DType: dtype, Layout: core.RowMajor(shape, nil)}}
	return func(o Operations) error { return o.Concat(aligned, slices.Repeat([]*core.Array{piece}, count)) }
}

func TestConcatLaunchesDoNotGrowWithThePieces(t *testing.T) {
	for count, want := range map[int][2]int{1: {1, 0}, 2: {2, 0}, 3: {2, 0}, 62: {2, 0}, 63: {1, 1}, 10000: {1, 1}} {
		got := record(t, 100, joining(core.Float32, count, 3, 10))
		if len(got.launches) != want[0] || got.uploads != want[1] || got.waits != 0 {
			t.Errorf("%d pieces: %d launches, %d uploads and %d waits", count, len(got.launches), got.uploads, got.waits)
		}
	}
}
