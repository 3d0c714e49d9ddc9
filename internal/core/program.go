package core

import "sync/atomic"

// The limits of one element-wise program. A longer expression is refused before a back end sees it.
const (
	MaxInputs  = 16  // arrays
	MaxNumbers = 64  // numbers, counted once for each dtype that they are used in
	MaxSteps   = 256 // casts included
	MaxMapAxes = 8   // after merging; pkg/tensor makes the inputs compact if there are more
)

// Function is the arithmetic of one [Step]. These are fewer than the functions that users name, since
// internal/expr spells the rest with them.
//
// "Floats" are float32 and float64 alone: 16-bit floats are cast to float32 and back around each step. Each float
// result is rounded to nearest even, with subnormals kept, and never contracted with another step into an FMA.
// Which NaN a step gives is up to the device, but does not depend on the steps around it, except that a GPU may
// pass on either of two float64 NaNs. Integers wrap. Any bool byte but 0 is true, and a step that computes a bool writes 0 or 1.
type Function uint8

// The functions. a, b and c are the operands.
const (
	// Cast converts between any two numeric types, as a [CopyPlan] does. Equal types are copied bit for bit.
	Cast Function = iota
	// Where is b if the bool a is true, or else c, bit for bit. It takes every numeric type.
	Where

	// Add, Subtract, Multiply and Negative take floats and integers. Negative flips a float's sign bit.
	Add
	Subtract
	Multiply
	Negative
	// Abs takes floats, whose sign bit it clears, and signed integers, of which the lowest stays as it is.
	Abs
	// Maximum is a if a > b or a is NaN, or else b. Minimum is the same with <. They take floats and integers.
	Maximum
	Minimum
	// FloorDivide and Remainder take floats and integers. The quotient is rounded down, and the remainder has b's
	// sign. Integers give 0 if b is 0, and the lowest divided by -1 wraps. Floats follow NumPy, in their own type:
	//
	//	r = fmod(a, b); if b == 0 { return a / b, r }
	//	q = (a - r) / b
	//	if r == 0 { r = copysign(0, b) } else if (b < 0) != (r < 0) { r += b; q -= 1 }
	//	if q == 0 { return copysign(0, a / b), r }
	//	f = floor(q); if q - f > 0.5 { f += 1 }; return f, r
	FloorDivide
	Remainder
	// Power of floats is C's pow, within 4 ulp. Of integers it wraps, and a negative b gives 0 unless a is 1 or -1.
	Power

	// Equal, NotEqual, Less and LessEqual take floats and integers, and give a bool. With a NaN only NotEqual holds.
	Equal
	NotEqual
	Less
	LessEqual

	// And, Or, Xor and Invert work on the bits of integers, and on the truth of bools.
	And
	Or
	Xor
	Invert

	// Divide, Sqrt, Round (half to even), Floor and Ceil take floats, and are correctly rounded. Zeros keep their sign.
	Divide
	Sqrt
	Round
	Floor
	Ceil

	// Exp, Log, Log1p and Tanh take floats, and are within 4 ulp, with C's special values.
	Exp
	Log
	Log1p
	Tanh
	// Sigmoid takes all four float types, and gives the same bits as the device's [Operations.Sigmoid].
	Sigmoid

	// FunctionCount is the number of functions.
	FunctionCount
)

// Value names an operand in a [Program]: first come its inputs, then its numbers, then the result of each step.
type Value uint16

// Step applies one function to earlier values.
type Step struct {
	Function Function
	// DType is the type of every operand but Where's first. Result differs from it only for Cast and comparisons.
	DType, Result DType
	Operands      []Value
}

// Program computes one element of a result from one element of each input. It has at least one step, and the last
// gives the result. Every input, number and step is used. It may have no inputs. It never changes, and is run many
// times, with other numbers, shapes and strides.
type Program struct {
	Inputs, Numbers []DType
	Steps           []Step
	// ForCPU and ForGPU keep whatever a back end derives from the program, for as long as the program lives.
	ForCPU, ForGPU atomic.Value
}

// FirstStep is the value that step 0 gives.
func (p *Program) FirstStep() Value { return Value(len(p.Inputs) + len(p.Numbers)) }

// Result is the type of the result.
func (p *Program) Result() DType { return p.Steps[len(p.Steps)-1].Result }

// MapInput is one strided input of a [MapPlan]. A stride is 0 along an axis that it is broadcast over.
type MapInput struct {
	Addr    Addr
	Strides [MaxMapAxes]int
}

// MapPlan runs a program for each element of a compact destination. It has 1 to [MaxMapAxes] axes, which are merged
// wherever every input allows; none has length 1, unless it is the only one.
//
// Unlike in other plans, an input may be the destination itself: the same address and element size, and compact.
// The slices are valid only during the call.
type MapPlan struct {
	Program *Program
	Dst     Addr
	Shape   []int
	Inputs  []MapInput
	// Numbers hold one element each, of the type that the program names, in their low bytes. The rest are 0.
	Numbers []uint64
}
