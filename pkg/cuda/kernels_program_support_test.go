//go:build cuda

package cuda_test

import (
	"math"
	"slices"

	"gotensor/internal/core"
)

// A term is an expression: an array, a number, or a function of other terms.
type term struct {
	dtype    core.DType
	array    *array
	number   uint64
	function core.Function
	operands []*term
}

func arrayTerm(a array) *term { return &term{dtype: a.DType, array: &a} }

func numberTerm(dtype core.DType, bits uint64) *term {
	return &term{dtype: dtype, number: bits & (math.MaxUint64 >> (64 - 8*dtype.Size()))}
}

func (x *term) cast(to core.DType) *term {
	return &term{dtype: to, function: core.Cast, operands: []*term{x}}
}

func applied(f core.Function, operands ...*term) *term {
	x := &term{dtype: operands[len(operands)-1].dtype, function: f, operands: operands}
	if f >= core.Equal && f <= core.LessEqual {
		x.dtype = core.Bool
	}
	return x
}

func arity(f core.Function) int {
	switch {
	case f == core.Where:
		return 3
	case f == core.Cast || f == core.Negative || f == core.Abs || f == core.Invert || f > core.Divide:
		return 1
	}
	return 2
}

func takes(f core.Function, dtype core.DType) bool {
	isReal := dtype == core.Float32 || dtype == core.Float64
	switch {
	case f <= core.Where:
		return true
	case f == core.Abs:
		return isReal || dtype.IsSigned()
	case f <= core.LessEqual:
		return isReal || dtype.IsInteger()
	case f <= core.Invert:
		return !dtype.IsFloat()
	}
	return isReal || f == core.Sigmoid && dtype.IsFloat()
}

// isExact reports whether every device must give the same numbers.
func isExact(f core.Function, dtype core.DType) bool {
	return !dtype.IsFloat() || f != core.Power && f < core.Exp
}

// flatten lists the distinct terms of an expression, each after its operands.
func (x *term) flatten() (arrays, numbers, steps []*term) {
	seen := map[*term]bool{}
	var visit func(*term)
	visit = func(x *term) {
		if seen[x] {
			return
		}
		seen[x] = true
		for _, operand := range x.operands {
			visit(operand)
		}
		switch {
		case x.array != nil:
			arrays = append(arrays, x)
		case x.operands == nil:
			numbers = append(numbers, x)
		default:
			steps = append(steps, x)
		}
	}
	visit(x)
	return arrays, numbers, steps
}

// plan takes the axes as they are, where pkg/tensor would merge them.
func (x *term) plan(dst core.Addr, shape []int, place func(*term) core.View) core.MapPlan {
	arrays, numbers, steps := x.flatten()
	all := slices.Concat(arrays, numbers, steps)
	p := core.MapPlan{Program: new(core.Program), Dst: dst, Shape: shape}
	for _, a := range arrays {
		view := place(a)
		input := core.MapInput{Addr: view.Addr}
		copy(input.Strides[:], view.Strides)
		p.Program.Inputs, p.Inputs = append(p.Program.Inputs, a.dtype), append(p.Inputs, input)
	}
	for _, n := range numbers {
		p.Program.Numbers, p.Numbers = append(p.Program.Numbers, n.dtype), append(p.Numbers, n.number)
	}
	for _, s := range steps {
		step := core.Step{Function: s.function, DType: s.operands[len(s.operands)-1].dtype, Result: s.dtype}
		for _, operand := range s.operands {
			step.Operands = append(step.Operands, core.Value(slices.Index(all, operand)))
		}
		p.Program.Steps = append(p.Program.Steps, step)
	}
	return p
}

// mapping computes an expression as one program.
func mapping(x *term, shape ...int) func(*side) error {
	return func(s *side) error {
		dst := s.result(x.dtype, core.Count(shape))
		return s.Map(x.plan(dst, shape, func(a *term) core.View { return s.stretched(*a.array) }))
	}
}

// stepping computes it with a program for each step, and keeps only the last one's result.
func stepping(x *term, shape ...int) func(*side) error {
	return func(s *side) error {
		arrays, _, steps := x.flatten()
		views, stored := map[*term]core.View{}, map[*term]*term{}
		for _, a := range arrays {
			views[a] = s.view(*a.array)
		}
		for _, step := range steps {
			alone := *step
			alone.operands = slices.Clone(step.operands)
			for i, operand := range step.operands {
				if operand.operands != nil {
					alone.operands[i] = stored[operand]
				}
			}
			dst := s.result(step.dtype, core.Count(shape))
			s.t.must(s.Map(alone.plan(dst, shape, func(a *term) core.View { return views[a] })))
			stored[step] = &term{dtype: step.dtype, array: new(array)}
			views[stored[step]] = core.View{Addr: dst, Layout: core.RowMajor(shape, nil)}
		}
		s.outputs = s.outputs[len(s.outputs)-1:]
		return nil
	}
}

// extremes gives the values of a type at which functions change their behaviour.
func extremes(dtype core.DType) []uint64 {
	top := uint64(1) << (8*dtype.Size() - 1)
	list := []uint64{0, 1, 2, 3, 7, top - 1, top, top + 1, math.MaxUint64, math.MaxUint64 - 1, math.MaxUint64 - 6}
	if !dtype.IsFloat() {
		return append(list, 8, 31, 32, 63, 64, 100, top/2)
	}
	infinity := encode(dtype, math.Inf(1))
	magnitudes := []uint64{infinity - 1, infinity, infinity + 1, infinity & -infinity}
	for _, x := range []float64{1e-20, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 88.5, 100, 709.5, 740, 1<<23 + 1, 1e20} {
		magnitudes = append(magnitudes, encode(dtype, x))
	}
	for _, bits := range magnitudes {
		list = append(list, bits, bits|top)
	}
	return list
}

// varied mixes ordinary values, extremes and any bits.
func (t trial) varied(dtype core.DType) values {
	edges, ordinary := extremes(dtype), t.smooth(dtype, 3)
	return func(i int) uint64 {
		switch t.IntN(8) {
		case 0:
			return t.Uint64()
		case 1:
			return edges[t.IntN(len(edges))]
		}
		return ordinary(i)
	}
}

// operand is an input, which is often broadcast.
func (t trial) operand(dtype core.DType, shape []int) *term {
	a := t.strided(dtype, t.varied(dtype), shape...)
	if t.IntN(3) == 0 {
		for axis := range shape {
			a.Strides[axis] *= t.IntN(2)
		}
	}
	return arrayTerm(a)
}

// expression grows random steps over up to a number of inputs. Some steps may be left unused.
func (t trial) expression(types []core.DType, inputs, steps int, onlyExact bool, shape []int) *term {
	var terms []*term
	earlier := func() *term { return terms[max(t.IntN(len(terms)), len(terms)-1-t.IntN(2)*len(terms))] }
	find := func(dtype core.DType) *term {
		switch choice := t.IntN(5); {
		case choice < 2 && inputs > 0:
			inputs--
			terms = append(terms, t.operand(dtype, shape))
			return terms[len(terms)-1]
		case choice == 2 || len(terms) == 0:
			return numberTerm(dtype, t.varied(dtype)(0))
		}
		if x := earlier(); x.dtype == dtype && t.IntN(10) > 0 {
			return x
		}
		return earlier().cast(dtype)
	}
	for steps > 0 {
		f, dtype := core.Function(t.IntN(int(core.FunctionCount))), types[t.IntN(len(types))]
		if t.IntN(8) == 0 {
			f = core.Where
		}
		if !takes(f, dtype) || onlyExact && !isExact(f, dtype) {
			continue
		}
		operands := []*term{find(core.Bool), find(dtype), find(dtype)}
		terms = append(terms, applied(f, operands[3-arity(f):]...))
		steps--
	}
	return terms[len(terms)-1]
}
