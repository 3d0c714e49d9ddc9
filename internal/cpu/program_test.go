package cpu

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// stepOf gives a step whose operands are the first values. Only a cast heeds result.
func stepOf(f core.Function, dtype, result core.DType) core.Step {
	if f != core.Cast {
		result = map[bool]core.DType{true: core.Bool, false: dtype}[isComparison(f)]
	}
	return core.Step{Function: f, DType: dtype, Result: result, Operands: []core.Value{0, 1, 2}[:arity(f)]}
}

func operandTypes(step core.Step) []core.DType {
	dtypes := slices.Repeat([]core.DType{step.DType}, len(step.Operands))
	if step.Function == core.Where {
		dtypes[0] = core.Bool
	}
	return dtypes
}

// oneStep takes numbers for the operands after the inputs.
func oneStep(f core.Function, dtype core.DType, inputs int) *core.Program {
	step := stepOf(f, dtype, dtype)
	dtypes := operandTypes(step)
	return &core.Program{Inputs: dtypes[:inputs], Numbers: dtypes[inputs:], Steps: []core.Step{step}}
}

// alone plans one step over compact operands.
func alone(step core.Step, dst matrix, operands []matrix) core.MapPlan {
	step = stepOf(step.Function, step.DType, step.Result)
	plan := core.MapPlan{
		Program: &core.Program{Inputs: operandTypes(step), Steps: []core.Step{step}}, Dst: dst.Addr, Shape: []int{dst.len()},
	}
	for _, m := range operands {
		plan.Inputs = append(plan.Inputs, core.MapInput{Addr: m.Addr, Strides: [core.MaxMapAxes]int{1}})
	}
	return plan
}

func (t trial) rowOf(dtype core.DType, bits []uint64) matrix {
	m := t.output(dtype, 1, len(bits))
	for i, element := range bits {
		setBits(m.at(0, i), dtype, element)
	}
	return m
}

// edgeValues are the bits of the values at which some function changes its ways.
func edgeValues(dtype core.DType) (all []uint64) {
	sign := uint64(1) << (8*dtype.Size() - 1)
	if !dtype.IsFloat() {
		for _, x := range []uint64{0, 1, 2, 3, 7, 64, 255, 1<<24 + 1, 1 << 31, 1<<51 - 1, 1 << 51, 1<<53 + 1, sign - 1, sign} {
			all = append(all, x, -x)
		}
		return all
	}
	infinity, normal := encode(dtype, math.Inf(1)), uint64(1)<<formats[dtype].fractionBits
	all = []uint64{1, normal - 1, normal, infinity - 1, infinity, infinity + 1, sign - 1, encode(dtype, 1) - 1, encode(dtype, 1) + 1}
	for _, x := range []float64{0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 88.7, 103, 709.7, 744, 1<<23 + 1, 1 << 31, 1<<52 + 1, 1 << 63} {
		all = append(all, encode(dtype, x))
	}
	for _, x := range all {
		all = append(all, x|sign)
	}
	return all
}

// anyBits draws from ranges that between them reach every path of every function.
func (t trial) anyBits(dtype core.DType) uint64 {
	if !dtype.IsFloat() {
		return uint64(int64(t.random.Uint64()) >> t.random.IntN(64))
	}
	x := t.random.NormFloat64()
	return []uint64{
		t.random.Uint64(), encode(dtype, x), encode(dtype, 40*x), encode(dtype, 400*x), encode(dtype, math.Round(9*x)),
		encode(dtype, 1+math.Ldexp(x, -t.random.IntN(30))), encode(dtype, math.Ldexp(x, t.random.IntN(120)-60)),
	}[t.random.IntN(7)]
}

func (t trial) verifyStep(step core.Step, columns [3][]uint64) {
	var operands []matrix
	for i, dtype := range operandTypes(step) {
		operands = append(operands, t.rowOf(dtype, columns[i]))
	}
	dst := t.output(step.Result, 1, len(columns[0]))
	plan, approved := alone(step, dst, operands), map[int]uint64{}
	t.verify(func() error { return q.Map(plan) }, map[*matrix]judge{&dst: func(i int, got uint64) bool {
		if before, ok := approved[i]; ok && before == got {
			return true
		}
		var x [3]uint64
		for position := range operands {
			x[position] = operands[position].bits(0, i)
		}
		if approved[i] = got; !isRight(step, x, got) {
			t.Logf("operands: %#x", x)
			return false
		}
		return true
	}})
}

func eachStep(t *testing.T, check func(trial, core.Step)) {
	for f := range core.FunctionCount {
		for _, dtype := range core.NumericTypes {
			for _, result := range core.NumericTypes {
				if takes(f, dtype) && (f == core.Cast || result == dtype) {
					t.Run(fmt.Sprint(f, " ", dtype, " ", result), func(t *testing.T) {
						check(seeded(t, int(f)), stepOf(f, dtype, result))
					})
				}
			}
		}
	}
}

// checks is -rapid.checks.
func checks() int { return flag.Lookup("rapid.checks").Value.(flag.Getter).Get().(int) }

func TestEachStepAgainstItsDefinition(t *testing.T) {
	eachStep(t, func(t trial, step core.Step) {
		var columns [3][]uint64
		add := func(a, b uint64) {
			columns = [3][]uint64{append(columns[0], a), append(columns[1], b), append(columns[2], t.random.Uint64())}
		}
		edges := edgeValues(step.DType)
		for _, a := range edges {
			for _, b := range edges[:map[bool]int{true: 1, false: len(edges)}[len(step.Operands) == 1]] {
				add(a, b)
			}
		}
		for range map[bool]int{true: 10, false: 2}[step.Function != core.Cast && step.DType.IsFloat()] * checks() {
			add(t.anyBits(step.DType), t.anyBits(step.DType))
		}
		t.verifyStep(step, columns)
	})
}

// The error of a logarithm is multiplied by the exponent, so it shows most where the power nearly overflows.
func TestPowersOverTheWholeRange(t *testing.T) {
	once(t, func(t trial) {
		for dtype, reach := range map[core.DType]float64{core.Float32: 104, core.Float64: 746} {
			var columns [3][]uint64
			for range 10 * checks() {
				a := core.RoundTo(dtype, math.Exp(math.Ldexp(t.random.NormFloat64(), 2-t.random.IntN(2+t.random.IntN(20)))))
				columns[0] = append(columns[0], encode(dtype, a))
				columns[1] = append(columns[1], encode(dtype, reach*(2*t.random.Float64()-1)/math.Log(a)))
			}
			t.verifyStep(stepOf(core.Power, dtype, dtype), columns)
		}
	})
}

func TestPowersThatFitAreExact(t *testing.T) {
	once(t, func(t trial) {
		for _, dtype := range []core.DType{core.Float32, core.Float64} {
			var bases, exponents, want []uint64
			for base := -99.5; base < 100; base += 0.5 {
				for n, power := 0.0, 1.0; n < 24 && math.Abs(math.Ldexp(power, int(n))) < 1/ulp(dtype, 1); n, power = n+1, power*base {
					bases, exponents = append(bases, encode(dtype, base)), append(exponents, encode(dtype, n))
					want = append(want, encode(dtype, power))
				}
			}
			dst := t.output(dtype, 1, len(want))
			plan := alone(stepOf(core.Power, dtype, dtype), dst, []matrix{t.rowOf(dtype, bases), t.rowOf(dtype, exponents)})
			t.verify(func() error { return q.Map(plan) }, map[*matrix]judge{&dst: exactly(want)})
		}
	})
}

// program draws steps over the inputs and numbers, with a cast wherever types differ.
func (t trial) program(inputs, numbers, steps int) *core.Program {
	p, usual := &core.Program{}, pick(t, "dtype", allTypes...)
	var dtypes []core.DType
	for range inputs + numbers {
		dtypes = append(dtypes, []core.DType{usual, usual, allTypes[t.random.IntN(len(allTypes))]}[t.random.IntN(3)])
	}
	p.Inputs, p.Numbers = slices.Clone(dtypes[:inputs]), slices.Clone(dtypes[inputs:])
	add := func(step core.Step) core.Value {
		p.Steps, dtypes = append(p.Steps, step), append(dtypes, step.Result)
		return core.Value(len(dtypes) - 1)
	}
	unused := t.random.Perm(len(dtypes))
	for len(p.Steps) < steps || len(unused) > 1 {
		f, dtype := core.Function(t.random.IntN(int(core.FunctionCount))), dtypes[unused[t.random.IntN(len(unused))]]
		if t.random.IntN(8) == 0 {
			dtype = allTypes[t.random.IntN(len(allTypes))]
		}
		if !takes(f, dtype) || t.random.IntN(3) > 0 && (f == core.Cast || f > core.Multiply) {
			continue
		}
		step := stepOf(f, dtype, allTypes[t.random.IntN(len(allTypes))])
		for i, wanted := range operandTypes(step) {
			operand := core.Value(t.random.IntN(len(dtypes)))
			if len(unused) > 0 {
				operand, unused = core.Value(unused[0]), unused[1:]
			}
			if dtypes[operand] != wanted {
				operand = add(core.Step{Function: core.Cast, DType: dtypes[operand], Result: wanted, Operands: []core.Value{operand}})
			}
			step.Operands[i] = operand
		}
		unused = append(unused, int(add(step)))
	}
	t.Logf("%v, %v: %v", p.Inputs, p.Numbers, p.Steps)
	return p
}

// verifyProgram checks that any layout, in one pass, gives the bits that compact operands give step by step.
func (t trial) verifyProgram(p *core.Program, shape []int) {
	if shape = slices.DeleteFunc(shape, func(length int) bool { return length == 1 }); len(shape) == 0 {
		shape = []int{1}
	}
	n := core.Count(shape)
	dst := t.output(p.Result(), 1, n)
	plan := core.MapPlan{Program: p, Dst: dst.Addr, Shape: shape}
	var values []matrix
	var shared core.Layout
	inPlace := -1
	for i, dtype := range p.Inputs {
		v, next := t.view(dtype, shape...), t.values(dtype)
		switch style := t.random.IntN(6); {
		case style == 0 && inPlace < 0 && dtype.Size() == dst.DType.Size():
			v.Addr, v.Layout, inPlace = dst.Addr, core.RowMajor(shape, nil), i
		case style < 3 && i > 0:
			low, high, _ := shared.Span(dtype.Size())
			v.Addr, v.Layout = t.guarded(high-low).Add(-low), shared
		case style == 3:
			for axis := range shape {
				v.Strides[axis] *= t.random.IntN(2)
			}
		}
		shared = v.Layout
		elements, bits := addresses(v), make([]uint64, n)
		for _, addr := range elements {
			setBits(addr, dtype, next())
		}
		for i, addr := range elements {
			bits[i] = getBits(addr, dtype)
		}
		input := core.MapInput{Addr: v.Addr}
		copy(input.Strides[:], v.Strides)
		plan.Inputs, values = append(plan.Inputs, input), append(values, t.rowOf(dtype, bits))
	}
	for _, dtype := range p.Numbers {
		number := t.output(dtype, 1, n)
		fill(number, []uint64{t.values(dtype)(), cast(dtype, core.Int8, 2), cast(dtype, core.Float64, math.Float64bits(0.5))}[t.random.IntN(3)])
		plan.Numbers, values = append(plan.Numbers, number.bits(0, 0)), append(values, number)
	}
	var steps []core.MapPlan
	for _, step := range p.Steps {
		var operands []matrix
		for _, operand := range step.Operands {
			operands = append(operands, values[operand])
		}
		values = append(values, t.output(step.Result, 1, n))
		steps = append(steps, alone(step, values[len(values)-1], operands))
	}
	t.Logf("%v, in place: %d, inputs: %v", shape, inPlace, plan.Inputs)
	want := values[len(values)-1]
	defer func(size int) { streamSize = size }(streamSize)
	everywhere(t, func(threads int) {
		for i := 0; threads == 1 && i < len(steps); i++ {
			t.must(q.Map(steps[i]))
		}
		if scribble(dst.Addr, len(dst.bytes())); inPlace >= 0 {
			copy(dst.bytes(), values[inPlace].bytes())
		}
		streamSize = t.random.IntN(2) << 30
		if t.must(q.Map(plan)); string(dst.bytes()) != string(want.bytes()) {
			for i := range n {
				// Go orders the operands of + and * as it likes, and the order picks between two NaNs.
				eitherNaN := simd.Active.Name == "none" && dst.DType.IsFloat() && math.IsNaN(dst.float(0, i)) && math.IsNaN(want.float(0, i))
				if dst.bits(0, i) != want.bits(0, i) && !eitherNaN {
					t.Fatalf("element %d is %#x in one pass, and %#x step by step", i, dst.bits(0, i), want.bits(0, i))
				}
			}
		}
	})
}

func TestProgramsEqualTheirSteps(t *testing.T) {
	overShapes(t, func(t trial) {
		rows, cols := t.shape(12000)
		inputs := pick(t, "inputs", 0, 1, 1, 1, 2, 2, 2, 2, 3, 3)
		t.verifyProgram(t.program(inputs, max(t.random.IntN(3), 1-inputs), pick(t, "steps", 1, 1, 2, 6)),
			pick(t, "shape", []int{rows, cols}, []int{rows, cols}, []int{cols, rows}, []int{rows * cols},
				[]int{rows/6 + 1, 3, cols, 2}, []int{3, rows/3 + 1, cols}, []int{rows*cols/12 + 1, 3, 4}))
	})
}

// Large column-major inputs have tiles of their own, whose rows are shifted to whole cache lines.
func TestProgramsOfTransposedInputs(t *testing.T) {
	sizes := []core.DType{core.Int8, core.Int16, core.Float32, core.Float64}
	for i, shape := range [][]int{
		{fewestTurnedRows + 65, 2}, {minTurnedRows, 3}, {fewestTurnedRows + 7, 15}, {minTurnedRows + 1, 17}, {2, minTurnedRows + 3, 70},
		{fewestTurnedRows + 1, 33}, {minTurnedRows, wideTile + 3}, {minTurnedRows - 1, wideTile + 64}, {35, 2*wideTile + 5},
	} {
		for _, dtype := range sizes {
			t.Run(fmt.Sprint(shape, dtype), func(t *testing.T) {
				at := seeded(t, i+dtype.Size())
				rows, cols := shape[len(shape)-2], shape[len(shape)-1]
				layout := func(strides ...int) []int { return append([]int{rows * cols}, strides...)[3-len(shape):] }
				byColumn := layout(1, rows)
				others := [][]int{byColumn, layout(cols, 1), layout(0, 1), layout(1, 0)}
				at.verifyLayouts(oneStep(core.Less, dtype, 2), shape, byColumn, others[[]int{0, 2, 3}[at.random.IntN(3)]])
				at.verifyLayouts(oneStep(core.Subtract, dtype, 2), shape, byColumn, others[at.random.IntN(4)])
			})
		}
	}
}

// Each row of this result starts on a cache line, but the rows of its second table do not.
func TestTurnedTablesThatLieBetweenCacheLines(t *testing.T) {
	once(t, func(t trial) {
		const rows, tables, cols = minTurnedRows, 2, turnedBytes + cacheLine/2
		strides := []int{1, rows * cols, rows}
		t.verifyLayouts(oneStep(core.Subtract, core.Int8, 2), []int{rows, tables, cols}, strides, strides)
	})
}

// On one thread, the tiles of this comparison outgrow the scratch memory that every job has.
func TestTallTurnedTiles(t *testing.T) {
	defer SetThreads(Threads())
	SetThreads(1)
	once(t, func(t trial) {
		const rows, cols = 4*fewestTurnedRows + 1, turnedBytes + 77
		x, dst := t.output(core.Float64, cols, rows), t.output(core.Bool, rows, cols)
		values := core.SliceAt[float64](x.Addr, x.len())
		for i := range values {
			values[i] = t.random.Float64()
		}
		defer func(size int) { streamSize = size }(streamSize)
		streamSize = 0
		t.must(q.Threshold(core.ThresholdPlan{Dst: dst.Addr, X: core.Matrix(x.transposed()), Limit: core.Limit{Value: 0.5}}))
		for i, got := range dst.bytes() {
			if got != simd.Bit(values[i%cols*rows+i/cols] > 0.5) {
				t.Fatalf("element %d is %d", i, got)
			}
		}
	})
}

// verifyLayouts checks that a result, streamed or not, is that of compact copies of the inputs.
func (t trial) verifyLayouts(p *core.Program, shape []int, strides ...[]int) {
	n := core.Count(shape)
	dst, want := t.output(p.Result(), 1, n), t.output(p.Result(), 1, n)
	plan := core.MapPlan{Program: p, Dst: dst.Addr, Shape: shape}
	var copies []matrix
	for i, dtype := range p.Inputs {
		view := core.View{DType: dtype, Layout: core.Layout{Shape: shape, Strides: strides[i]}}
		_, size, _ := view.Span(dtype.Size())
		view.Addr = t.guarded(size)
		for i := range size {
			*simd.At[byte](view.Addr.Add(i)) = byte(t.random.Uint32())
		}
		copies = append(copies, t.output(dtype, 1, n))
		t.must(q.Copy(core.PlanCopy(core.View{Addr: copies[i].Addr, DType: dtype, Layout: core.RowMajor(shape, nil)}, view, nil)))
		plan.Inputs = append(plan.Inputs, core.MapInput{Addr: view.Addr})
		copy(plan.Inputs[i].Strides[:], strides[i])
	}
	defer func(size int) { streamSize = size }(streamSize)
	everywhere(t, func(int) {
		t.must(q.Map(alone(p.Steps[0], want, copies)))
		for _, streamSize = range []int{0, 1 << 30} {
			scribble(dst.Addr, len(dst.bytes()))
			if t.must(q.Map(plan)); string(dst.bytes()) != string(want.bytes()) {
				t.Fatalf("strides %v give another result than compact inputs", strides)
			}
		}
	})
}

func TestEachStepWithOperandsThatRepeat(t *testing.T) {
	eachStep(t, func(t trial, step core.Step) {
		if step.Function == core.Cast {
			return
		}
		dtypes := operandTypes(step)
		for inputs := range len(dtypes) + 1 {
			t.verifyProgram(&core.Program{Inputs: dtypes[:inputs], Numbers: dtypes[inputs:], Steps: []core.Step{step}},
				[]int{1 + t.random.IntN(3*simd.StepBlock)})
		}
		if len(dtypes) == 2 {
			step.Operands = []core.Value{1, 0}
			t.verifyProgram(&core.Program{Inputs: dtypes[:1], Numbers: dtypes[1:], Steps: []core.Step{step}}, []int{100})
		}
	})
}

// Every value of this program is wide and stays live, so it needs the most scratch memory that any can.
func TestTheLargestProgram(t *testing.T) {
	p := &core.Program{
		Inputs:  slices.Repeat([]core.DType{core.Int64}, core.MaxInputs),
		Numbers: slices.Repeat([]core.DType{core.Int64}, core.MaxNumbers),
	}
	add := func(f core.Function, a, b int) {
		operands := []core.Value{core.Value(a), core.Value(b)}
		p.Steps = append(p.Steps, core.Step{Function: f, DType: core.Int64, Result: core.Int64, Operands: operands})
	}
	first, half := int(p.FirstStep()), core.MaxSteps/2
	for i := range half {
		add(core.Multiply, i%core.MaxInputs, i%first)
	}
	for i := range half {
		add(core.Add, first+i, first+half+i-1)
	}
	for i, shape := range [][]int{{66, wideTile}, {tileLen + 1}, {2, 3, 2, 3, 2, 3, 2, 3}} {
		seeded(t, i).verifyProgram(p, shape)
	}
}

func TestSmallProgramsDoNotAllocate(t *testing.T) {
	once(t, func(t trial) {
		x, dst := t.randomized(t.output(core.Float32, 6, 4)), t.output(core.Float32, 6, 4)
		dense := alone(stepOf(core.Multiply, x.DType, x.DType), dst, []matrix{x, x})
		tiled := dense
		tiled.Shape = []int{6, 4}
		tiled.Inputs = []core.MapInput{{Addr: x.Addr, Strides: [core.MaxMapAxes]int{1, 6}}, dense.Inputs[1]}
		for _, plan := range []core.MapPlan{dense, tiled} {
			if allocations := fewestAllocations(func() { t.must(q.Map(plan)) }); allocations != 0 {
				t.Errorf("made %v Go allocations for shape %v", allocations, plan.Shape)
			}
		}
	})
}
