package expr

import (
	"math"

	"gotensor/internal/core"
)

// function is an element-wise function that users name.
type function struct {
	name  string
	arity int
	lower lowering
}

// A lowering adds the steps of a function of x to a program, and gives their result.
type lowering func(b *builder, x []value) value

// functions is the one list of them. The names are the array API standard's.
var functions = []*function{
	{"add", 2, in(anyType, orForBools(core.Add, core.Or))},
	{"subtract", 2, in(noBools, one(core.Subtract))},
	{"multiply", 2, in(anyType, orForBools(core.Multiply, core.And))},
	{"divide", 2, in(floatOrFloat64, one(core.Divide))},
	{"floor_divide", 2, in(boolsAsInt8, one(core.FloorDivide))},
	{"remainder", 2, in(boolsAsInt8, one(core.Remainder))},
	{"pow", 2, power},
	{"negative", 1, in(noBools, one(core.Negative))},
	{"positive", 1, in(noBools, func(_ *builder, x []value) value { return x[0] })},
	{"abs", 1, in(anyType, absolute)},
	{"maximum", 2, in(anyType, maximum)},
	{"minimum", 2, in(anyType, minimum)},

	{"equal", 2, comparison(core.Equal)},
	{"not_equal", 2, comparison(core.NotEqual)},
	{"less", 2, comparison(core.Less)},
	{"less_equal", 2, comparison(core.LessEqual)},
	{"greater", 2, swapped(comparison(core.Less))},
	{"greater_equal", 2, swapped(comparison(core.LessEqual))},
	{"isnan", 1, isNaN},
	{"isfinite", 1, isFinite},

	{"bitwise_and", 2, in(noFloats, one(core.And))},
	{"bitwise_or", 2, in(noFloats, one(core.Or))},
	{"bitwise_xor", 2, in(noFloats, one(core.Xor))},
	{"bitwise_invert", 1, in(noFloats, one(core.Invert))},
	{"logical_and", 2, in(truthValues, one(core.And))},
	{"logical_or", 2, in(truthValues, one(core.Or))},
	{"logical_xor", 2, in(truthValues, one(core.Xor))},
	{"logical_not", 1, in(truthValues, one(core.Invert))},

	{"exp", 1, in(narrowestFloat, one(core.Exp))},
	{"log", 1, in(narrowestFloat, one(core.Log))},
	{"log1p", 1, in(narrowestFloat, one(core.Log1p))},
	{"sqrt", 1, in(narrowestFloat, one(core.Sqrt))},
	{"tanh", 1, in(narrowestFloat, one(core.Tanh))},
	{"sigmoid", 1, sigmoid},
	{"round", 1, in(boolsAs(core.Float16), onFloats(core.Round))},
	{"floor", 1, in(anyType, onFloats(core.Floor))},
	{"ceil", 1, in(anyType, onFloats(core.Ceil))},

	{"where", 3, where},
	{"clip", 3, clip(-1, 1)},
	{"clip_min", 2, clip(-1)},
	{"clip_max", 2, clip(1)},
	{"astype", 2, asType},
	{"in_place", 2, inPlace},
}

var functionsByName = func() map[string]*function {
	byName := map[string]*function{}
	for _, f := range functions {
		byName[f.name] = f
	}
	return byName
}()

// in gives the usual kind of function. The rule picks a dtype, and the arithmetic gets its operands in that, or in
// float32 if that has 16 bits. A float result is rounded back.
func in(rule rule, arithmetic lowering) lowering {
	return func(b *builder, x []value) value { return b.workIn(b.choose(rule, x), arithmetic, x) }
}

// one is arithmetic of a single step.
func one(f core.Function) lowering {
	return func(b *builder, x []value) value { return b.step(f, x...) }
}

func orForBools(f, forBools core.Function) lowering {
	return func(b *builder, x []value) value {
		if x[0].dtype == core.Bool {
			return b.step(forBools, x...)
		}
		return b.step(f, x...)
	}
}

func maximum(b *builder, x []value) value { return orForBools(core.Maximum, core.Or)(b, x) }
func minimum(b *builder, x []value) value { return orForBools(core.Minimum, core.And)(b, x) }

// onFloats is arithmetic that leaves whole numbers as they are.
func onFloats(f core.Function) lowering {
	return func(b *builder, x []value) value {
		if x[0].dtype.IsFloat() {
			return b.step(f, x...)
		}
		return x[0]
	}
}

func absolute(b *builder, x []value) value {
	if x[0].dtype.IsFloat() || x[0].dtype.IsSigned() {
		return b.step(core.Abs, x...)
	}
	return x[0]
}

// cheapPowers spare the usual exponents a logarithm and an exponential. NumPy too takes 0.5 for a square root, which
// differs from C's pow at -0 and -inf.
var cheapPowers = map[float64]lowering{
	0.5: one(core.Sqrt),
	2:   func(b *builder, x []value) value { return b.step(core.Multiply, x[0], x[0]) },
	3: func(b *builder, x []value) value {
		return b.step(core.Multiply, b.step(core.Multiply, x[0], x[0]), x[0])
	},
}

func power(b *builder, x []value) value {
	dtype := b.choose(boolsAsInt8, x)
	if x[1].isWeak() {
		cheapExponent := func(n Number) float64 {
			if cheapPowers[n.nearest] == nil {
				return 0
			}
			return n.nearest
		}
		if exponent := ask(b, x[1], cheapExponent); exponent != 0 {
			return b.workIn(dtype, cheapPowers[exponent], x[:1])
		}
	}
	return b.workIn(dtype, one(core.Power), x)
}

func swapped(f lowering) lowering {
	return func(b *builder, x []value) value { return f(b, []value{x[1], x[0]}) }
}

// comparison is exact for any two integers, though no dtype may hold both.
func comparison(f core.Function) lowering {
	// outcome is the result if the first operand is known to be the lower, or else the higher.
	outcome := func(firstIsLower bool) bool { return f == core.NotEqual || f != core.Equal && firstIsLower }
	return func(b *builder, x []value) value {
		if x[0].isWeak() && x[1].isWeak() {
			x = []value{b.strong(x[0]), x[1]}
		}
		for i, other := range []value{x[1], x[0]} {
			if other.isWeak() || other.dtype.IsFloat() {
				continue
			}
			if x[i].isWeak() && x[i].number.kind == integerKind {
				if other.dtype == core.Bool {
					other = b.convert(other, core.Uint8)
				}
				if side := b.side(x[i], other.dtype); side != 0 {
					return b.always(outcome(side < 0 == (i == 0)), other)
				}
				return b.step(f, b.convert(x[0], other.dtype), b.convert(x[1], other.dtype))
			}
			if !x[i].isWeak() && x[i].dtype.IsSigned() && other.dtype == core.Uint64 {
				isNegative := b.step(core.Less, x[i], b.constant(Int[int64](0), x[i].dtype))
				otherwise := b.workIn(core.Uint64, one(f), x)
				return b.step(core.Where, isNegative, b.constant(Bool(outcome(i == 0)), core.Bool), otherwise)
			}
		}
		return in(boolsAsInt8, one(f))(b, x)
	}
}

func isNaN(b *builder, x []value) value { return comparison(core.NotEqual)(b, []value{x[0], x[0]}) }

func isFinite(b *builder, x []value) value {
	return in(boolsAsInt8, func(b *builder, x []value) value {
		if !x[0].dtype.IsFloat() {
			return b.always(true, x[0])
		}
		return b.step(core.Less, b.step(core.Abs, x[0]), b.constant(Float(math.Inf(1)), x[0].dtype))
	})(b, x)
}

func sigmoid(b *builder, x []value) value {
	return b.step(core.Sigmoid, b.convert(x[0], b.choose(floatsOnly, x)))
}

func where(b *builder, x []value) value {
	dtype := promote(x[1:])
	return b.step(core.Where, b.convert(x[0], core.Bool), b.convert(x[1], dtype), b.convert(x[2], dtype))
}

// clip takes a bound for each of the sides, -1 for below and 1 for above. An integer that lies beyond the dtype's
// range on its own side is no bound at all.
func clip(sides ...int) lowering {
	return func(b *builder, x []value) value {
		x = append([]value{b.strong(x[0])}, x[1:]...)
		dtype, result := promote(x), x[0]
		for i, bound := range x[1:] {
			switch {
			case bound.isWeak() && dtype.IsInteger() && b.side(bound, dtype) == sides[i]:
			case sides[i] < 0:
				result = b.workIn(dtype, maximum, []value{bound, result})
			default:
				result = b.workIn(dtype, minimum, []value{bound, result})
			}
		}
		return b.convert(result, dtype)
	}
}

// asType casts to the dtype of its second operand, which it does not read.
func asType(b *builder, x []value) value {
	v, dtype := x[0], b.strong(x[1]).dtype
	// A number that needs only rounding, or nothing, is converted once and not for each element.
	if v.isWeak() && (v.number.kind != kindOf(dtype) || dtype.IsInteger() && b.side(v, dtype) != 0) {
		v = b.strong(v)
	}
	return b.convert(v, dtype)
}

// inPlace gives what its second operand holds once Python's += has stored the first there. A number is only replaced.
func inPlace(b *builder, x []value) value {
	if x[1].isWeak() {
		return x[0]
	}
	return b.inPlace(b.strong(x[0]), x[1].dtype)
}
