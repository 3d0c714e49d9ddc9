package launch

import "gotensor/internal/core"

// programFamily holds a program for each numeric type, to be indexed by dtype.
type programFamily [core.BFloat16 + 1]*core.Program

var (
	// castPrograms is indexed by the source's type, and then the destination's.
	castPrograms = func() (programs [len(programFamily{})]programFamily) {
		for _, from := range core.NumericTypes {
			programs[from] = forEachType(func(to core.DType) *core.Program { return oneStep(core.Cast, from, to) })
		}
		return programs
	}()
	sigmoidPrograms     = forEachType(func(dtype core.DType) *core.Program { return oneStep(core.Sigmoid, dtype, dtype) })
	aboveNumberPrograms = forEachType(func(dtype core.DType) *core.Program { return above(dtype, false) })
	aboveColumnPrograms = forEachType(func(dtype core.DType) *core.Program { return above(dtype, true) })
)

func forEachType(program func(core.DType) *core.Program) (programs programFamily) {
	for _, dtype := range core.NumericTypes {
		programs[dtype] = program(dtype)
	}
	return programs
}

func oneStep(f core.Function, from, to core.DType) *core.Program {
	step := core.Step{Function: f, DType: from, Result: to, Operands: []core.Value{0}}
	return &core.Program{Inputs: []core.DType{from}, Steps: []core.Step{step}}
}

// above tests whether a float input exceeds a limit: a second input, or else a float32 or float64 number.
func above(dtype core.DType, limitIsInput bool) *core.Program {
	wide := core.Float32
	if dtype == core.Float64 {
		wide = dtype
	}
	p := &core.Program{Inputs: []core.DType{dtype}, Numbers: []core.DType{wide}}
	if limitIsInput {
		p.Inputs, p.Numbers = []core.DType{dtype, dtype}, nil
	}
	operands := []core.Value{1, 0}
	for i, value := range operands {
		if dtype != wide && int(value) < len(p.Inputs) {
			operands[i] = p.FirstStep() + core.Value(len(p.Steps))
			p.Steps = append(p.Steps, core.Step{Function: core.Cast, DType: dtype, Result: wide, Operands: []core.Value{value}})
		}
	}
	p.Steps = append(p.Steps, core.Step{Function: core.Less, DType: wide, Result: core.Bool, Operands: operands})
	return p
}
