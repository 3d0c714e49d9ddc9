package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gotensor/internal/core"
)

// input gives scores with the given strides, and their size in bytes.
func (b bench) input(dtype core.DType, shape []int, strides ...int) (core.MapInput, int) {
	layout := core.Layout{Shape: shape, Strides: strides}
	_, size, _ := layout.Span(dtype.Size())
	x := b.scores(core.Float32, 1, size/dtype.Size())
	converted := b.alloc(dtype, 1, x.Cols)
	if err := copyMatrix(converted, x); err != nil {
		b.Fatal(err)
	}
	input := core.MapInput{Addr: converted.Addr}
	copy(input.Strides[:], strides)
	return input, size
}

func (b bench) program(p *core.Program, numbers []float64, shape []int, strides ...[]int) {
	dst := b.alloc(p.Result(), 1, core.Count(shape))
	plan, bytes := core.MapPlan{Program: p, Dst: dst.Addr, Shape: shape}, sizeOf(dst)
	for i, dtype := range p.Inputs {
		input, size := b.input(dtype, shape, strides[i]...)
		plan.Inputs, bytes = append(plan.Inputs, input), bytes+size
	}
	for i, dtype := range p.Numbers {
		plan.Numbers = append(plan.Numbers, cast(dtype, core.Float64, encode(core.Float64, numbers[i])))
	}
	b.race(bytes, func() error { return q.Map(plan) })
}

func floatStepOf(f core.Function, operands ...core.Value) core.Step {
	step := stepOf(f, core.Float32, core.Float32)
	step.Operands = operands
	return step
}

// gated is where(a > 0, a * b + c, c * 0.5).
func gated() *core.Program {
	return &core.Program{
		Inputs: []core.DType{core.Float32, core.Float32, core.Float32}, Numbers: []core.DType{core.Float32, core.Float32},
		Steps: []core.Step{
			floatStepOf(core.Less, 3, 0), floatStepOf(core.Multiply, 0, 1), floatStepOf(core.Add, 6, 2),
			floatStepOf(core.Multiply, 2, 4), floatStepOf(core.Where, 5, 7, 8),
		},
	}
}

func BenchmarkPrograms(b *testing.B) {
	const n = 12_000_000
	for _, shape := range [][]int{{n / 10, 10}, {n / 384, 384}, {4001, 3001}} {
		rows, columns, row, column := []int{shape[1], 1}, []int{1, shape[0]}, []int{0, 1}, []int{1, 0}
		for _, c := range []struct {
			name    string
			program *core.Program
			strides [][]int
		}{
			{"timesRow", oneStep(core.Multiply, core.Float32, 2), [][]int{rows, row}},
			{"timesColumn", oneStep(core.Multiply, core.Float32, 2), [][]int{rows, column}},
			{"turnedScale", oneStep(core.Multiply, core.Float32, 1), [][]int{columns}},
			{"turnedLess", oneStep(core.Less, core.Float32, 1), [][]int{columns}},
			{"turnedAdd", oneStep(core.Add, core.Float32, 2), [][]int{columns, columns}},
			{"turnedOne", oneStep(core.Add, core.Float32, 2), [][]int{rows, columns}},
			{"turnedGated", gated(), [][]int{columns, columns, columns}},
		} {
			run(b, fmt.Sprintf("%s/%dx%d", c.name, shape[0], shape[1]), func(b bench) {
				b.program(c.program, []float64{0, 0.5}, shape, c.strides...)
			})
		}
	}
	dense := []int{1}
	run(b, "dense/scale", func(b bench) { b.program(oneStep(core.Multiply, core.Float32, 1), []float64{2}, []int{n}, dense) })
	run(b, "dense/less", func(b bench) { b.program(oneStep(core.Less, core.Float32, 1), []float64{2}, []int{n}, dense) })
	run(b, "dense/add", func(b bench) { b.program(oneStep(core.Add, core.Float32, 2), nil, []int{n}, dense, dense) })
	run(b, "dense/gated", func(b bench) { b.program(gated(), []float64{0, 0.5}, []int{n}, dense, dense, dense) })
	run(b, "images", func(b bench) {
		const pixels = 224 * 224
		p := &core.Program{
			Inputs: []core.DType{core.Uint8, core.Float32, core.Float32}, Numbers: []core.DType{core.Float32},
			Steps: []core.Step{
				stepOf(core.Cast, core.Uint8, core.Float32), floatStepOf(core.Divide, 4, 3),
				floatStepOf(core.Subtract, 5, 1), floatStepOf(core.Divide, 6, 2),
			},
		}
		b.program(p, []float64{255}, []int{64, 3, pixels}, []int{3 * pixels, 1, 3}, []int{0, 1, 0}, []int{0, 1, 0})
	})
}

// widened is oneStep for a 16-bit float, as internal/expr spells it.
func widened(f core.Function, dtype core.DType, inputs int) *core.Program {
	p := oneStep(f, core.Float32, inputs)
	step, next := p.Steps[0], p.FirstStep()
	step.Operands, p.Steps = slices.Clone(step.Operands), nil
	for i := range inputs {
		p.Steps = append(p.Steps, core.Step{DType: dtype, Result: core.Float32, Operands: []core.Value{core.Value(i)}})
		p.Inputs[i], step.Operands[i], next = dtype, next, next+1
	}
	if p.Steps = append(p.Steps, step); step.Result != core.Bool {
		p.Steps = append(p.Steps, core.Step{DType: core.Float32, Result: dtype, Operands: []core.Value{next}})
	}
	return p
}

func BenchmarkOperators(b *testing.B) {
	for _, dtype := range core.NumericTypes {
		for _, op := range []struct {
			name   string
			f      core.Function
			inputs int
		}{{"scale", core.Multiply, 1}, {"add", core.Add, 2}, {"less", core.Less, 1}, {"and", core.And, 2}} {
			p := oneStep(op.f, dtype, op.inputs)
			if dtype.IsFloat() && dtype.Size() == 2 && takes(op.f, core.Float32) {
				p = widened(op.f, dtype, op.inputs)
			} else if !takes(op.f, dtype) || op.f == core.And && dtype != core.Bool {
				continue
			}
			const cols = 384
			rows, name := 48_000_000/dtype.Size()/cols, fmt.Sprint(op.name, "/", dtype)
			run(b, name+"/rows", func(b bench) { b.program(p, []float64{2}, []int{rows * cols}, []int{1}, []int{1}) })
			run(b, name+"/columns", func(b bench) { b.program(p, []float64{2}, []int{rows, cols}, []int{1, rows}, []int{1, rows}) })
		}
	}
}

func BenchmarkFunctions(b *testing.B) {
	for name, f := range map[string]core.Function{
		"divide": core.Divide, "floorDivide": core.FloorDivide, "remainder": core.Remainder, "power": core.Power,
		"exp": core.Exp, "log": core.Log, "log1p": core.Log1p, "tanh": core.Tanh, "sigmoid": core.Sigmoid,
	} {
		for _, dtype := range []core.DType{core.Float32, core.Float64, core.Int32, core.Int64} {
			if takes(f, dtype) {
				run(b, fmt.Sprint(name, "/", dtype), func(b bench) {
					b.program(oneStep(f, dtype, 1), []float64{2.5}, []int{40 << 20 / dtype.Size()}, []int{1})
				})
			}
		}
	}
}

func BenchmarkProgramOverhead(b *testing.B) {
	setup := bench{b, rand.New(rand.NewPCG(1, 2))}
	x, _ := setup.input(core.Float32, []int{24}, 1)
	plan := core.MapPlan{
		Program: oneStep(core.Multiply, core.Float32, 1), Dst: setup.alloc(core.Float32, 1, 24).Addr, Shape: []int{24},
		Inputs: []core.MapInput{x}, Numbers: []uint64{encode(core.Float32, 2)},
	}
	start := clock()
	for b.Loop() {
		if err := q.Map(plan); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(clock()-start)/float64(b.N), "ns/op")
}
