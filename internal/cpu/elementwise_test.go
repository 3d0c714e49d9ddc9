package cpu

import (
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

func preciseSigmoid(x float64) float64 {
	power := preciseExp(precise(-x))
	result, _ := power.Quo(precise(1), power.Add(power, precise(1))).Float64()
	return result
}

func (t trial) verifySigmoid(x matrix, reference func(float64) float64) {
	dst, source := t.output(x.DType, x.Rows, x.Cols), x.all()
	ulps := map[int]float64{2: 1, 4: 4, 8: 4}[x.DType.Size()]
	t.verify(func() error { return q.Sigmoid(dst.Addr, core.Matrix(x)) }, map[*matrix]judge{
		&dst: func(i int, bits uint64) bool {
			value, got := decode(x.DType, source[i]), decode(x.DType, bits)
			switch want := reference(value); {
			case math.IsNaN(value):
				return math.IsNaN(got)
			case math.IsInf(value, 0):
				return got == want
			case got == 0:
				return want < math.Ldexp(1, formats[x.DType].minExponent)
			default:
				return math.Abs(got-want) <= ulps*ulp(x.DType, want)
			}
		},
	})
}

func plainSigmoid(x float64) float64 {
	if x < -700 { // where math.Exp(-x) overflows too early on x86-64
		return math.Exp(x)
	}
	return 1 / (1 + math.Exp(-x))
}

func TestSigmoid(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(10000)
		t.verifySigmoid(t.table(pick(t, "dtype", floatTypes...), rows, cols), plainSigmoid)
	})
}

func TestSigmoidAccuracy(t *testing.T) {
	once(t, func(t trial) {
		tableOf := func(dtype core.DType, n int, bits func(i int) uint64) matrix {
			x := t.output(dtype, 1, n)
			for i := range n {
				setBits(x.at(0, i), dtype, bits(i))
			}
			return x
		}
		for _, half := range []core.DType{core.Float16, core.BFloat16} {
			t.verifySigmoid(tableOf(half, 1<<16, func(i int) uint64 { return uint64(i) }), plainSigmoid)
		}
		t.verifySigmoid(tableOf(core.Float32, 1<<17, func(i int) uint64 { return uint64(i) * 32771 }), plainSigmoid)
		t.verifySigmoid(tableOf(core.Float32, 1<<17, func(int) uint64 {
			return encode(core.Float32, 130*t.random.Float64()-110)
		}), plainSigmoid)
		t.verifySigmoid(tableOf(core.Float64, 3000, func(i int) uint64 {
			return encode(core.Float64, []float64{3, 40, 760}[i%3]*(1.5*t.random.Float64()-1))
		}), preciseSigmoid)
	})
}

// limit draws a threshold, and gives its value for each column.
func (t trial) limit(dtype core.DType, cols int, draw func() float64) (core.Limit, []float64) {
	limit := core.Limit{Value: core.RoundTo(dtype, draw())}
	values := slices.Repeat([]float64{limit.Value}, cols)
	if pick(t, "limit for each column", false, true) && cols > 0 {
		limits := t.output(dtype, 1, cols)
		for col := range cols {
			values[col] = core.RoundTo(dtype, draw())
			setBits(limits.at(0, col), dtype, encode(dtype, values[col]))
		}
		limit.PerColumn = limits.Addr
	}
	return limit, values
}

func TestThreshold(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(20000)
		byRow := pick(t, "by row", false, true)
		t.anyCacheSize()
		if byRow && t.random.IntN(20) == 0 {
			cols = 0
		}
		x := t.table(pick(t, "dtype", floatTypes...), rows, cols)
		limit, limits := t.limit(x.DType, cols, func() float64 {
			return math.Round(4*math.Sqrt(2*math.Log(float64(cols+1)))) - float64(t.random.IntN(3))
		})
		dst := t.output(core.Bool, rows, map[bool]int{true: 1, false: cols}[byRow])
		want := make([]uint64, dst.len())
		for i, bits := range x.all() {
			if decode(x.DType, bits) > limits[i%cols] {
				want[i*dst.Cols/cols] = 1
			}
		}
		plan := core.ThresholdPlan{Dst: dst.Addr, X: core.Matrix(x), Limit: limit, ByRow: byRow}
		t.verify(func() error { return q.Threshold(plan) }, map[*matrix]judge{&dst: exactly(want)})
	})
}

func TestSoftmax(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(10000)
		t.verifySoftmax(t.table(pick(t, "dtype", floatTypes...), rows, cols))
	})
}

// softmaxJudge takes groups of row-major positions, each of which is one softmax.
func softmaxJudge(x matrix, groups [][]int) judge {
	want, tolerance := make([]float64, x.len()), make([]float64, x.len())
	relative := map[int]float64{2: 1e-5, 4: 1e-5, 8: 1e-13}[x.DType.Size()]
	flushed := math.Ldexp(1, formats[arithmeticType(x.DType)].minExponent)
	at := func(i int) float64 { return x.float(i/x.Cols, i%x.Cols) }
	for _, group := range groups {
		highest, sum := math.Inf(-1), 0.0
		for _, i := range group {
			highest = max(highest, at(i))
		}
		for _, i := range group {
			sum += math.Exp(at(i) - highest)
		}
		for _, i := range group {
			want[i] = math.Exp(at(i)-highest) / sum
			tolerance[i] = want[i]*relative + ulp(x.DType, want[i])/2 + flushed
		}
	}
	return within(x.DType, want, tolerance)
}

func (t trial) verifySoftmax(x matrix) {
	dst, groups := t.output(x.DType, x.Rows, x.Cols), make([][]int, x.Rows)
	for i := range x.len() {
		groups[i/x.Cols] = append(groups[i/x.Cols], i)
	}
	t.verify(func() error { return q.Softmax(dst.Addr, core.Matrix(x)) }, map[*matrix]judge{&dst: softmaxJudge(x, groups)})
}

func TestSegmentSoftmax(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(20000)
		x := t.table(pick(t, "dtype", floatTypes...), rows, cols)
		tile := tileRowsOf(min(cols, panelCols))
		lengths := pick(t, "lengths", []int{0, 1, 2, 3}, []int{1, 9, 40}, append(around(tile), 0, 1), []int{2*tile + 1, rows})
		var sorted []int
		count := 0
		for ; len(sorted) < rows; count++ {
			sorted = append(sorted, slices.Repeat([]int{count}, lengths[t.random.IntN(len(lengths))])...)
		}
		segments, ofRow := t.byOffsets(sorted[:rows], count)
		dst, groups := t.output(x.DType, rows, cols), make([][]int, count*cols)
		for i := range x.len() {
			group := &groups[ofRow[i/cols]*cols+i%cols]
			*group = append(*group, i)
		}
		t.verify(func() error { return q.SegmentSoftmax(dst.Addr, core.Matrix(x), segments) },
			map[*matrix]judge{&dst: softmaxJudge(x, groups)})
	})
}

func TestTopK(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(6000)
		x := t.table(pick(t, "dtype", allTypes...), rows, cols)
		t.verifyTopK(x, min(pick(t, "k", 1, 2, 5, 40, 1+t.random.IntN(cols), cols), cols))
	})
}

func (t trial) verifyTopK(x matrix, k int) {
	rows, cols := x.Rows, x.Cols
	var wantValues, wantIndices []uint64
	for row := range rows {
		one := x.rows(row, row+1)
		values, order := one.all(), make([]uint64, cols)
		for col := range order {
			order[col] = uint64(col)
		}
		slices.SortStableFunc(order, func(a, b uint64) int {
			a, b = values[a], values[b]
			return int(simd.Bit(above(x.DType, b, a))) - int(simd.Bit(above(x.DType, a, b)))
		})
		for _, col := range order[:k] {
			wantValues, wantIndices = append(wantValues, values[col]), append(wantIndices, col)
		}
	}
	values, indices := t.output(x.DType, rows, k), t.output(core.Int64, rows, k)
	plan := core.TopKPlan{Values: values.Addr, Indices: indices.Addr, X: core.Matrix(x), K: k}
	t.verify(func() error { return q.TopK(plan) },
		map[*matrix]judge{&values: exactly(wantValues), &indices: exactly(wantIndices)})
}
