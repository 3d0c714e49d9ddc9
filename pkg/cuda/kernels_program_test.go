//go:build cuda

package cuda_test

import (
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/tests/simdriver"
)

var narrowTypes = slices.DeleteFunc(slices.Clone(core.NumericTypes), func(d core.DType) bool { return d.Size() == 8 })

// widened gives the same values from the kernel for 64-bit programs.
func widened(x *term) *term {
	return applied(core.Where, numberTerm(core.Int64, 1).cast(core.Bool), x, x)
}

// checkBothKernels compares an expression with the CPU's result, and the two kernels with each other.
func (t trial) checkBothKernels(same judge, x *term, shape ...int) {
	t.Helper()
	got := t.onGPU(mapping(x, shape...))
	t.expectSame(got, t.runOn(core.CPU, variant{}, mapping(x, shape...)), same)
	t.expectSame(t.onGPU(mapping(widened(x), shape...)), got, exactly)
}

func TestKernelFunctionsAtExtremes(t *testing.T) {
	single := newTrial(t)
	for _, dtype := range core.NumericTypes {
		edges, others := extremes(dtype), single.varied(dtype)
		pairs := len(edges) * len(edges)
		side := func(period int) *term {
			return arrayTerm(compact(dtype, func(i int) uint64 {
				if i < pairs {
					return edges[i/period%len(edges)]
				}
				return others(i)
			}, pairs+501))
		}
		operands := []*term{arrayTerm(compact(core.Bool, single.coarse(core.Int8), pairs+501)), side(1), side(len(edges))}
		for f := range core.FunctionCount {
			if !takes(f, dtype) {
				continue
			}
			t.Logf("function %d of %v", f, dtype)
			x, same := applied(f, operands[3-arity(f):]...), judge(upToNaN)
			if !isExact(f, dtype) {
				same = within(dtype, 0, 2*sigmoidUlps(dtype))
			} else if f <= core.Where || f >= core.Negative && f <= core.Minimum {
				same = exactly
			}
			single.checkBothKernels(same, x, pairs+501)
			if !x.dtype.IsFloat() { // a later step sees a result that has wrapped
				single.checkBothKernels(exactly, x.cast(core.Float32), pairs+501)
			}
		}
	}
}

func TestKernelProgramCasts(t *testing.T) {
	single := newTrial(t)
	for _, from := range core.NumericTypes {
		edges := slices.Compact(castEdges(from))
		if from.Size() == 1 {
			edges = extremes(from)
		}
		x := arrayTerm(compact(from, listed(edges), len(edges)))
		for _, to := range core.NumericTypes {
			t.Logf("%v to %v", from, to)
			single.checkBothKernels(upToNaN, x.cast(to), len(edges))
			if to.IsInteger() {
				single.matchesCPU(exactly, mapping(x.cast(to).cast(core.Float32), len(edges)))
			}
		}
	}
}

// ulpsFrom measures in units of the last place of a type, which stop shrinking among its subnormal numbers.
func ulpsFrom(dtype core.DType, got, want float64) float64 {
	if rounded := decode(dtype, encode(dtype, want)); upToNaN(got, want) || math.Float64bits(got) == math.Float64bits(rounded) {
		return 0
	}
	_, exponent := math.Frexp(want)
	if want == 0 || got == want {
		return math.Inf(1)
	}
	return math.Abs(got-want) / max(math.Ldexp(decode(dtype, encode(dtype, 1)+1)-1, exponent-1), decode(dtype, 1))
}

func TestKernelFloat32FunctionsAreWithinTheirBound(t *testing.T) {
	const f32, count = core.Float32, 1 << 14
	single := newTrial(t)
	unary := func(f func(float64) float64) func(_, b float64) float64 {
		return func(_, b float64) float64 { return f(b) }
	}
	a := output{array: compact(f32, single.varied(f32), count)}
	for f, reference := range map[core.Function]func(a, b float64) float64{
		core.Exp: unary(math.Exp), core.Log: unary(math.Log), core.Log1p: unary(math.Log1p), core.Tanh: unary(math.Tanh),
		core.Power: math.Pow,
	} {
		for _, next := range []values{single.varied(f32), single.smooth(f32, 60)} {
			b := output{array: compact(f32, next, count)}
			operands := []*term{arrayTerm(a.array), arrayTerm(b.array)}
			got := single.onGPU(mapping(applied(f, operands[2-arity(f):]...), count))[0]
			for i := range count {
				x, y, result := decode(f32, a.bits(i)), decode(f32, b.bits(i)), decode(f32, got.bits(i))
				if want := reference(x, y); !(ulpsFrom(f32, result, want) <= 4) {
					t.Fatalf("function %d of %v and %v is %v, want %v", f, x, y, result, want)
				}
			}
		}
	}
}

func TestKernelProgramSigmoidIsTheOperations(t *testing.T) {
	single := newTrial(t)
	for _, dtype := range floatTypes {
		x := compact(dtype, single.varied(dtype), 3000, 1)
		fused := single.onGPU(mapping(applied(core.Sigmoid, arrayTerm(x)), 3000))
		single.expectSame(fused, single.onGPU(sigmoidOf(x)), exactly)
	}
}

// Division by one number has its own code, for the threads whose elements are all of a moderate size.
func TestKernelDivisionByOneNumber(t *testing.T) {
	const f32, count = core.Float32, 2048
	property(t, 150, func(t trial) {
		near := func(exponent int) uint64 {
			fraction := []uint64{t.Uint64(), t.Uint64(), t.Uint64N(4), ^t.Uint64N(4)}[t.IntN(4)] % (1 << 23)
			return uint64(exponent+127)<<23 | fraction
		}
		exponents := []int{-127, -126, -100, -51, -50, -49, 0, 0, 7, 44, 45, 49, 50, 100, 127, 128}
		by, scale := near(pick(t, "divisor's exponent", exponents...)), pick(t, "exponent", exponents...)
		by |= pick[uint64](t, "sign", 0, 0, 0, 1<<31)
		x := arrayTerm(compact(f32, func(int) uint64 {
			if t.IntN(200) == 0 {
				return t.Uint64()
			}
			return near(scale)*min(t.Uint64N(10), 1) | t.Uint64N(2)<<31
		}, count))
		single := t.onGPU(mapping(applied(core.Divide, x, numberTerm(f32, by)), count))
		each := mapping(applied(core.Divide, x, arrayTerm(compact(f32, constant(by), count))), count)
		t.expectSame(single, t.onGPU(each), exactly)
		t.expectSame(single, t.runOn(core.CPU, variant{}, each), upToNaN)
	})
}

// programShape has up to eight axes, on either side of the widths of packs and tiles.
func (t trial) programShape(size int) []int {
	rows, cols := t.shape(size)
	small := make([]int, 3+t.IntN(core.MaxMapAxes-2))
	for axis := range small {
		small[axis] = 2 + t.IntN(max(int(math.Pow(float64(size), 1/float64(len(small)))*1.5)-1, 1))
	}
	return pick(t, "shape", []int{rows * cols}, []int{rows, cols}, []int{rows, cols}, []int{cols, rows},
		[]int{3, rows/3 + 1, cols}, []int{rows/6 + 1, 2, 3, cols}, small)
}

func TestKernelProgramLayouts(t *testing.T) {
	property(t, 300, func(t trial) {
		shape := t.programShape(12000)
		dtype := pick(t, "dtype", core.Uint8, core.Int16, core.Float32, core.Float32, core.Int64)
		other := t.operand(pick(t, "other", dtype, dtype, core.Int8, core.Uint32), shape).cast(dtype)
		t.matchesCPU(upToNaN, mapping(applied(core.Subtract, t.operand(dtype, shape), other), shape...))
	})
}

func TestKernelProgramsMatchTheCPU(t *testing.T) {
	property(t, 200, func(t trial) {
		shape, types := t.programShape(2000), pick(t, "types", narrowTypes, core.NumericTypes, floatTypes[:1], integerTypes)
		x := t.expression(types, t.IntN(core.MaxInputs+1), 1+t.IntN(20), true, shape)
		t.matchesCPU(upToNaN, mapping(x, shape...))
	})
}

// narrowCount is a few more elements than a narrow result needs for its own kernel.
func narrowCount() int {
	if simdriver.Active() {
		return 16500
	}
	return 1 << 21
}

func TestKernelFunctionsOfLargeNarrowResults(t *testing.T) {
	single, count := largeTrial(t), narrowCount()
	simulate("races", false)
	for _, dtype := range []core.DType{core.Bool, core.Int8, core.Uint16, core.Float32, core.BFloat16} {
		input := func(dtype core.DType) *term { return arrayTerm(compact(dtype, single.varied(dtype), count)) }
		operands := []*term{input(core.Bool), input(dtype), input(dtype)}
		for f := range core.FunctionCount {
			if !takes(f, dtype) {
				continue
			}
			t.Logf("function %d of %v", f, dtype)
			x := applied(f, operands[3-arity(f):]...)
			if x.dtype == core.Float32 {
				x = x.cast(core.Float16)
			}
			single.expectSame(single.onGPU(mapping(x, count)), single.onGPU(mapping(widened(x), count)), exactly)
		}
	}
}

func TestKernelProgramsOfLargeNarrowResults(t *testing.T) {
	property(t, 40, func(t trial) {
		shape := t.programShape(4000)
		shape[t.IntN(len(shape))] *= max(narrowCount()/core.Count(shape), 1) + t.IntN(3)
		result := pick(t, "result", core.Bool, core.Uint8, core.Int16, core.Float16, core.BFloat16)
		x := t.expression(narrowTypes, 3, 1+t.IntN(2), true, shape).cast(result)
		if t.IntN(3) == 0 {
			x = t.operand(pick(t, "source", narrowTypes...), shape).cast(result)
		}
		t.matchesCPU(upToNaN, mapping(x, shape...))
	})
}

func TestKernelProgramsEqualTheirSteps(t *testing.T) {
	property(t, 100, func(t trial) {
		shape, types := t.programShape(300), pick(t, "types", narrowTypes, core.NumericTypes, floatTypes, floatTypes[:1])
		x := t.expression(types, 1+t.IntN(4), 2+t.IntN(15), false, shape)
		t.expectSame(t.onGPU(mapping(x, shape...)), t.onGPU(stepping(x, shape...)), exactly)
	})
}

func TestKernelProgramInPlace(t *testing.T) {
	property(t, 30, func(t trial) {
		dtype, shape := pick(t, "dtype", core.Int8, core.Float32, core.Float64), t.programShape(12000)
		own := arrayTerm(layOut(dtype, core.RowMajor(shape, nil), pick(t, "lead", 0, 1), t.varied(dtype)))
		x := applied(core.Add, applied(core.Multiply, own, t.operand(dtype, shape)), own)
		t.matchesCPU(upToNaN, func(s *side) error {
			dst := s.written(*own.array)
			return s.Map(x.plan(dst.Addr, shape, func(a *term) core.View {
				if a == own {
					return dst
				}
				return s.view(*a.array)
			}))
		})
	})
}

// crowded has the most inputs, numbers and steps. All but its last steps' results wait to be used again.
func (t trial) crowded(dtype core.DType, waiting int, shape []int) *term {
	var chain []*term
	for range core.MaxInputs {
		chain = append(chain, t.operand(dtype, shape))
	}
	x := chain[0]
	for i := 1; i < waiting; i++ {
		with := chain[i%core.MaxInputs]
		if i >= core.MaxInputs && i < core.MaxInputs+core.MaxNumbers {
			with = numberTerm(dtype, t.Uint64())
		}
		x = applied(core.Xor, x, with)
		chain = append(chain, x)
	}
	for len(chain) > 2 && dtype == core.Bool {
		x, chain = applied(core.Where, x, chain[0], chain[1]), chain[2:]
	}
	for _, earlier := range chain[:len(chain)-1] {
		x = applied(map[bool]core.Function{true: core.Xor, false: core.Add}[dtype == core.Bool], x, earlier)
	}
	return x
}

func TestKernelLargestPrograms(t *testing.T) {
	single := newTrial(t)
	for dtype, waiting := range map[core.DType]int{core.Bool: 166, core.Int8: 121, core.Int32: 20, core.Int64: 121} {
		for _, shape := range [][]int{{12, 20}, {2, 2, 2, 2, 2, 2, 2, 3}} {
			x := single.crowded(dtype, waiting, shape)
			if _, _, steps := x.flatten(); len(steps) > core.MaxSteps {
				t.Fatalf("%v has %d steps", dtype, len(steps))
			}
			single.matchesCPU(exactly, mapping(x, shape...))
		}
	}
}
