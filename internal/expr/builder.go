package expr

import (
	"slices"

	"gotensor/internal/core"
)

// value is what an expression gives, once the arguments' dtypes are known.
type value = *node

// node is an input, a number or a step of the program that is being built.
type node struct {
	recipe
	number Number // as it was when the program was built; only its kind holds for later calls
}

// recipe says how to get a value. Two values with one recipe are one node.
type recipe struct {
	dtype core.DType // 0 for a number that is still weak

	// An input or a number comes from an argument, whose position is counted from 1, or is a constant.
	isNumber  bool
	position  int
	constant  constantKey
	roundedTo core.DType

	function core.Function
	operands [3]value
}

func (n *node) isWeak() bool { return n.dtype == 0 }

// builder lowers one expression for one list of arguments.
type builder struct {
	arguments   []Arg
	nodes       map[recipe]value
	lowered     map[*Expression]value
	assumptions []func([]Arg) bool
	within      *function // the one that is being lowered, if errors are to name it
}

// refusal carries an error from a lowering up to Compile.
type refusal struct{ err error }

func (b *builder) refuse(kind error, format string, args ...any) {
	if b.within != nil {
		format = b.within.name + ": " + format
	}
	panic(refusal{core.Errorf(kind, format, args...)})
}

func (b *builder) add(r recipe, number Number) value {
	if b.nodes[r] == nil {
		b.nodes[r] = &node{r, number}
	}
	return b.nodes[r]
}

func (b *builder) weak(number Number) value {
	return b.add(recipe{isNumber: true, constant: number.key()}, number)
}

func (b *builder) lower(e *Expression, nameErrors bool) value {
	if v := b.lowered[e]; v != nil {
		return v
	}
	var v value
	switch {
	case e.function != nil:
		operands := make([]value, len(e.operands))
		for i, operand := range e.operands {
			operands[i] = b.lower(operand, nameErrors)
		}
		if nameErrors {
			b.within = e.function
		}
		v, b.within = e.function.lower(b, operands), nil
	case e.position != 0:
		argument := b.arguments[e.position-1]
		if argument.DType == core.String {
			b.refuse(core.ErrType, "operand %d is string, and a numeric dtype is needed", e.position)
		}
		v = b.add(recipe{dtype: argument.DType, isNumber: argument.DType == 0, position: e.position}, argument.Number)
	case e.dtype != 0:
		v = b.constant(Bool(false), e.dtype)
	default:
		v = b.weak(e.number)
	}
	b.lowered[e] = v
	return v
}

// ask gives a fact about a weak number. The program then serves only calls whose number gives the same answer.
func ask[T comparable](b *builder, v value, question func(Number) T) T {
	answer := question(v.number)
	if position := v.position; position != 0 {
		b.assumptions = append(b.assumptions, func(arguments []Arg) bool {
			return question(arguments[position-1].Number) == answer
		})
	}
	return answer
}

func (b *builder) side(v value, dtype core.DType) int {
	return ask(b, v, func(n Number) int { return n.side(dtype) })
}

// choose gives the dtype in which a function works on x.
func (b *builder) choose(rule rule, x []value) core.DType {
	promoted := promote(x)
	dtype := rule(promoted)
	switch {
	case dtype != 0:
	case promoted == core.Bool && rule(core.Int8) != 0:
		b.refuse(core.ErrType, "it takes no bools; use ~, ^ or a logical function, or cast them with astype")
	case promoted.IsFloat() && !slices.ContainsFunc(x, func(v value) bool { return v.dtype == promoted }):
		b.refuse(core.ErrType, "the operands promote to %s, and it takes integers or bools", promoted)
	case promoted.IsFloat():
		b.refuse(core.ErrType, "an operand is %s, and it takes integers or bools", promoted)
	default:
		b.refuse(core.ErrType, "x is %s, and float16, bfloat16, float32 or float64 is needed", promoted)
	}
	return dtype
}

// workIn does arithmetic in a dtype to which the operands cast safely, or else in bool.
func (b *builder) workIn(dtype core.DType, arithmetic lowering, x []value) value {
	working, operands := workingType(dtype), make([]value, len(x))
	for i, v := range x {
		if v.isWeak() {
			operands[i] = b.typed(v, working, dtype)
		} else {
			operands[i] = b.convert(v, working)
		}
	}
	result := arithmetic(b, operands)
	if result.dtype == working {
		return b.convert(result, dtype)
	}
	return result
}

// typed gives a weak number in a dtype, after rounding it to another.
func (b *builder) typed(v value, dtype, roundedTo core.DType) value {
	r := v.recipe
	r.dtype, r.roundedTo = dtype, roundedTo
	return b.add(r, v.number)
}

func (b *builder) constant(number Number, dtype core.DType) value {
	return b.convert(b.weak(number), dtype)
}

// strong gives a weak number the dtype that it would have as an array.
func (b *builder) strong(v value) value {
	switch {
	case !v.isWeak():
		return v
	case v.number.kind == integerKind && b.side(v, core.Int64) > 0:
		return b.convert(v, core.Uint64)
	}
	return b.convert(v, defaultTypes[v.number.kind])
}

func (b *builder) convert(v value, dtype core.DType) value {
	switch {
	case v.isWeak():
		return b.typed(v, dtype, dtype)
	case v.dtype == dtype:
		return v
	}
	return b.cast(v, dtype)
}

// inPlace casts a result to the dtype of the array that it replaces, if NumPy's += would.
func (b *builder) inPlace(v value, dtype core.DType) value {
	if !castsInKind(v.dtype, dtype) {
		b.refuse(core.ErrType, "the result is %s, which cannot be written in place to %s; make a new tensor",
			v.dtype, dtype)
	}
	return b.convert(v, dtype)
}

func (b *builder) cast(v value, dtype core.DType) value {
	return b.add(recipe{dtype: dtype, function: core.Cast, operands: [3]value{v}}, Number{})
}

// step applies a function to operands that have the dtype that it needs.
func (b *builder) step(f core.Function, operands ...value) value {
	r := recipe{function: f, dtype: operands[len(operands)-1].dtype}
	if f == core.Equal || f == core.NotEqual || f == core.Less || f == core.LessEqual {
		r.dtype = core.Bool
	}
	copy(r.operands[:], operands)
	return b.add(r, Number{})
}

// always gives one bool throughout, in the shape of some integers.
func (b *builder) always(truth bool, integers value) value {
	if truth {
		return b.step(core.Equal, integers, integers)
	}
	return b.step(core.NotEqual, integers, integers)
}
