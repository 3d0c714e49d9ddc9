package expr

import (
	"slices"

	"gotensor/internal/core"
)

// Arg is what an expression needs to know of one argument: an array's dtype, or with no dtype, a number.
type Arg struct {
	DType  core.DType
	Number Number
}

// Compiled is an expression's program for arguments of certain dtypes. It never changes.
type Compiled struct {
	Program core.Program
	// Inputs holds, for each of the program's inputs, the position of its argument, counted from 0.
	Inputs []int

	numbers     []value
	arguments   []Arg
	into        core.DType
	assumptions []func([]Arg) bool
}

// mostCompiled bounds the programs that one expression keeps. It is above the number for any function of two.
const mostCompiled = 512

// Compile gives the program for these arguments, which is kept for the next like them. Unless into is 0, the result
// is cast to that dtype, as NumPy does in place.
func (e *Expression) Compile(arguments []Arg, into core.DType) (*Compiled, error) {
	if latest := e.latest.Load(); latest != nil && latest.serves(arguments, into) {
		return latest, nil
	}
	var known []*Compiled
	if kept := e.compiled.Load(); kept != nil {
		known = *kept
	}
	for _, compiled := range known {
		if compiled.serves(arguments, into) {
			e.latest.Store(compiled)
			return compiled, nil
		}
	}
	compiled, err := e.compile(slices.Clone(arguments), into)
	if err == nil { // of two that race, one is dropped and compiled again
		kept := append([]*Compiled{compiled}, known[:min(len(known), mostCompiled-1)]...)
		e.compiled.Store(&kept)
	}
	return compiled, err
}

func (c *Compiled) serves(arguments []Arg, into core.DType) bool {
	if len(arguments) != len(c.arguments) || into != c.into {
		return false
	}
	for i := range arguments {
		if arguments[i].DType != c.arguments[i].DType || arguments[i].Number.kind != c.arguments[i].Number.kind {
			return false
		}
	}
	for _, holds := range c.assumptions {
		if !holds(arguments) {
			return false
		}
	}
	return true
}

// AppendNumbers appends the numbers of a [core.MapPlan]. It fails if one does not fit its dtype.
func (c *Compiled) AppendNumbers(elements []uint64, arguments []Arg) ([]uint64, error) {
	for _, v := range c.numbers {
		number := &v.number
		if v.position != 0 {
			number = &arguments[v.position-1].Number
		}
		element, err := number.element(v.dtype, v.roundedTo)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	return elements, nil
}

func (e *Expression) compile(arguments []Arg, into core.DType) (compiled *Compiled, err error) {
	switch {
	case e.err != nil:
		return nil, e.err
	case len(arguments) != e.arity:
		return nil, core.Errorf(core.ErrType, "it takes %d operands, and got %d", e.arity, len(arguments))
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			compiled, err = nil, cause.err
		default:
			panic(cause)
		}
	}()
	b := &builder{arguments: arguments, nodes: map[recipe]value{}, lowered: map[*Expression]value{}}
	result := b.strong(b.lower(e, e.depth > 1))
	if into != 0 {
		result = b.inPlace(result, into)
	}
	if result.operands[0] == nil { // a program has at least one step
		result = b.cast(result, result.dtype)
	}
	compiled = &Compiled{arguments: arguments, into: into, assumptions: b.assumptions}
	return compiled, compiled.write(result)
}

// write fills in the program with the values that the result depends on.
func (c *Compiled) write(result value) error {
	var inputs, steps []value
	places := map[value]core.Value{}
	var visit func(v value)
	visit = func(v value) {
		if _, seen := places[v]; seen || v == nil {
			return
		}
		places[v] = 0
		for _, operand := range v.operands {
			visit(operand)
		}
		switch {
		case v.operands[0] != nil:
			steps = append(steps, v)
		case v.isNumber:
			c.numbers = append(c.numbers, v)
		default:
			inputs = append(inputs, v)
		}
	}
	visit(result)
	switch {
	case len(steps) > core.MaxSteps:
		return errTooManySteps
	case len(inputs) > core.MaxInputs:
		return core.Errorf(core.ErrValue, "the expression reads %d arrays, and the most is %d; split it in two",
			len(inputs), core.MaxInputs)
	case len(c.numbers) > core.MaxNumbers:
		return core.Errorf(core.ErrValue, "the expression has %d numbers, and the most is %d; split it in two",
			len(c.numbers), core.MaxNumbers)
	}

	slices.SortFunc(inputs, func(a, b value) int { return a.position - b.position })
	for place, v := range slices.Concat(inputs, c.numbers, steps) {
		places[v] = core.Value(place)
	}
	for _, v := range inputs {
		c.Inputs, c.Program.Inputs = append(c.Inputs, v.position-1), append(c.Program.Inputs, v.dtype)
	}
	for _, v := range c.numbers {
		c.Program.Numbers = append(c.Program.Numbers, v.dtype)
	}
	for _, v := range steps {
		step := core.Step{Function: v.function, Result: v.dtype}
		for _, operand := range v.operands {
			if operand != nil {
				step.DType, step.Operands = operand.dtype, append(step.Operands, places[operand])
			}
		}
		c.Program.Steps = append(c.Program.Steps, step)
	}
	return nil
}
