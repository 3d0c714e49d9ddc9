package tensor

import (
	"gotensor/internal/core"
	"gotensor/internal/expr"
)

// Operand is an argument of an element-wise function, such as [Add].
//
// Tensors are broadcast against each other, and their dtypes are promoted, as in NumPy 2. A number is like Python's,
// whatever its Go type: it takes the dtype of the tensors beside it, unless it is a float beside integers, which
// gives float64, or an integer beside bools, which gives int64. An integer that does not fit gives [ErrOverflow].
//
// The result is on the GPU that any operand is on. Each function takes [Out] or [InPlace].
type Operand interface {
	*Tensor | bool | int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func apply(name string, options []Option, operands ...any) (*Tensor, error) {
	return evaluate(expr.Named(name), operands, options)
}

// Add gives a + b.
func Add[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("add", options, a, b)
}

// Add is [Add] in an expression.
func (x Expr) Add(b any) Expr { return x.call("add", b) }

// Subtract gives a - b.
func Subtract[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("subtract", options, a, b)
}

// Subtract is [Subtract] in an expression.
func (x Expr) Subtract(b any) Expr { return x.call("subtract", b) }

// Multiply gives a * b.
func Multiply[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("multiply", options, a, b)
}

// Multiply is [Multiply] in an expression.
func (x Expr) Multiply(b any) Expr { return x.call("multiply", b) }

// Divide gives a / b, in float64 if both are integers.
func Divide[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("divide", options, a, b)
}

// Divide is [Divide] in an expression.
func (x Expr) Divide(b any) Expr { return x.call("divide", b) }

// FloorDivide gives a / b rounded down. An integer divided by 0 gives 0.
func FloorDivide[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("floor_divide", options, a, b)
}

// FloorDivide is [FloorDivide] in an expression.
func (x Expr) FloorDivide(b any) Expr { return x.call("floor_divide", b) }

// Remainder gives what [FloorDivide] leaves, which has b's sign.
func Remainder[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("remainder", options, a, b)
}

// Remainder is [Remainder] in an expression.
func (x Expr) Remainder(b any) Expr { return x.call("remainder", b) }

// Pow gives a to the power b. A negative power of an integer other than 1 and -1 gives 0.
func Pow[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("pow", options, a, b)
}

// Pow is [Pow] in an expression.
func (x Expr) Pow(b any) Expr { return x.call("pow", b) }

// Negative gives -x.
func Negative(x *Tensor, options ...Option) (*Tensor, error) { return apply("negative", options, x) }

// Negative is [Negative] in an expression.
func (x Expr) Negative() Expr { return x.call("negative") }

// Positive gives x unchanged.
func Positive(x *Tensor, options ...Option) (*Tensor, error) { return apply("positive", options, x) }

// Positive is [Positive] in an expression.
func (x Expr) Positive() Expr { return x.call("positive") }

// Abs gives the absolute value.
func Abs(x *Tensor, options ...Option) (*Tensor, error) { return apply("abs", options, x) }

// Abs is [Abs] in an expression.
func (x Expr) Abs() Expr { return x.call("abs") }

// Maximum gives the larger of a and b, or NaN if either is NaN.
func Maximum[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("maximum", options, a, b)
}

// Maximum is [Maximum] in an expression.
func (x Expr) Maximum(b any) Expr { return x.call("maximum", b) }

// Minimum gives the smaller of a and b, or NaN if either is NaN.
func Minimum[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("minimum", options, a, b)
}

// Minimum is [Minimum] in an expression.
func (x Expr) Minimum(b any) Expr { return x.call("minimum", b) }

// Equal gives the bools a == b.
func Equal[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("equal", options, a, b)
}

// Equal is [Equal] in an expression.
func (x Expr) Equal(b any) Expr { return x.call("equal", b) }

// NotEqual gives the bools a != b.
func NotEqual[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("not_equal", options, a, b)
}

// NotEqual is [NotEqual] in an expression.
func (x Expr) NotEqual(b any) Expr { return x.call("not_equal", b) }

// Less gives the bools a < b.
func Less[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("less", options, a, b)
}

// Less is [Less] in an expression.
func (x Expr) Less(b any) Expr { return x.call("less", b) }

// LessEqual gives the bools a <= b.
func LessEqual[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("less_equal", options, a, b)
}

// LessEqual is [LessEqual] in an expression.
func (x Expr) LessEqual(b any) Expr { return x.call("less_equal", b) }

// Greater gives the bools a > b.
func Greater[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("greater", options, a, b)
}

// Greater is [Greater] in an expression.
func (x Expr) Greater(b any) Expr { return x.call("greater", b) }

// GreaterEqual gives the bools a >= b.
func GreaterEqual[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("greater_equal", options, a, b)
}

// GreaterEqual is [GreaterEqual] in an expression.
func (x Expr) GreaterEqual(b any) Expr { return x.call("greater_equal", b) }

// IsNaN gives true where x is NaN.
func IsNaN(x *Tensor, options ...Option) (*Tensor, error) { return apply("isnan", options, x) }

// IsNaN is [IsNaN] in an expression.
func (x Expr) IsNaN() Expr { return x.call("isnan") }

// IsFinite gives true where x is neither NaN nor infinite.
func IsFinite(x *Tensor, options ...Option) (*Tensor, error) { return apply("isfinite", options, x) }

// IsFinite is [IsFinite] in an expression.
func (x Expr) IsFinite() Expr { return x.call("isfinite") }

// BitwiseAnd gives a & b, for integers and bools.
func BitwiseAnd[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("bitwise_and", options, a, b)
}

// BitwiseAnd is [BitwiseAnd] in an expression.
func (x Expr) BitwiseAnd(b any) Expr { return x.call("bitwise_and", b) }

// BitwiseOr gives a | b, for integers and bools.
func BitwiseOr[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("bitwise_or", options, a, b)
}

// BitwiseOr is [BitwiseOr] in an expression.
func (x Expr) BitwiseOr(b any) Expr { return x.call("bitwise_or", b) }

// BitwiseXor gives a ^ b, for integers and bools.
func BitwiseXor[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("bitwise_xor", options, a, b)
}

// BitwiseXor is [BitwiseXor] in an expression.
func (x Expr) BitwiseXor(b any) Expr { return x.call("bitwise_xor", b) }

// BitwiseInvert gives x with every bit of an integer, or the truth of a bool, inverted.
func BitwiseInvert(x *Tensor, options ...Option) (*Tensor, error) {
	return apply("bitwise_invert", options, x)
}

// BitwiseInvert is [BitwiseInvert] in an expression.
func (x Expr) BitwiseInvert() Expr { return x.call("bitwise_invert") }

// LogicalAnd gives true where neither a nor b is 0.
func LogicalAnd[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("logical_and", options, a, b)
}

// LogicalAnd is [LogicalAnd] in an expression.
func (x Expr) LogicalAnd(b any) Expr { return x.call("logical_and", b) }

// LogicalOr gives true where a or b is not 0.
func LogicalOr[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("logical_or", options, a, b)
}

// LogicalOr is [LogicalOr] in an expression.
func (x Expr) LogicalOr(b any) Expr { return x.call("logical_or", b) }

// LogicalXor gives true where just one of a and b is 0.
func LogicalXor[A, B Operand](a A, b B, options ...Option) (*Tensor, error) {
	return apply("logical_xor", options, a, b)
}

// LogicalXor is [LogicalXor] in an expression.
func (x Expr) LogicalXor(b any) Expr { return x.call("logical_xor", b) }

// LogicalNot gives true where x is 0.
func LogicalNot(x *Tensor, options ...Option) (*Tensor, error) {
	return apply("logical_not", options, x)
}

// LogicalNot is [LogicalNot] in an expression.
func (x Expr) LogicalNot() Expr { return x.call("logical_not") }

// Exp gives e to the power x.
func Exp(x *Tensor, options ...Option) (*Tensor, error) { return apply("exp", options, x) }

// Exp is [Exp] in an expression.
func (x Expr) Exp() Expr { return x.call("exp") }

// Log gives the natural logarithm.
func Log(x *Tensor, options ...Option) (*Tensor, error) { return apply("log", options, x) }

// Log is [Log] in an expression.
func (x Expr) Log() Expr { return x.call("log") }

// Log1p gives log(1 + x), accurately for small x too.
func Log1p(x *Tensor, options ...Option) (*Tensor, error) { return apply("log1p", options, x) }

// Log1p is [Log1p] in an expression.
func (x Expr) Log1p() Expr { return x.call("log1p") }

// Sqrt gives the square root.
func Sqrt(x *Tensor, options ...Option) (*Tensor, error) { return apply("sqrt", options, x) }

// Sqrt is [Sqrt] in an expression.
func (x Expr) Sqrt() Expr { return x.call("sqrt") }

// Tanh gives the hyperbolic tangent.
func Tanh(x *Tensor, options ...Option) (*Tensor, error) { return apply("tanh", options, x) }

// Tanh is [Tanh] in an expression.
func (x Expr) Tanh() Expr { return x.call("tanh") }

// Round gives the nearest whole number, and the even one of two.
func Round(x *Tensor, options ...Option) (*Tensor, error) { return apply("round", options, x) }

// Round is [Round] in an expression.
func (x Expr) Round() Expr { return x.call("round") }

// Floor gives the largest whole number that is not above x.
func Floor(x *Tensor, options ...Option) (*Tensor, error) { return apply("floor", options, x) }

// Floor is [Floor] in an expression.
func (x Expr) Floor() Expr { return x.call("floor") }

// Ceil gives the smallest whole number that is not below x.
func Ceil(x *Tensor, options ...Option) (*Tensor, error) { return apply("ceil", options, x) }

// Ceil is [Ceil] in an expression.
func (x Expr) Ceil() Expr { return x.call("ceil") }

// Where gives a where the condition is not 0, and b elsewhere.
func Where[A, B Operand](condition *Tensor, a A, b B, options ...Option) (*Tensor, error) {
	return apply("where", options, condition, a, b)
}

// Where is [Where] in an expression, with x as the condition.
func (x Expr) Where(a, b any) Expr { return x.call("where", a, b) }

// Clip gives x, raised to low and then lowered to high. It is NaN where any of the three is.
func Clip[L, H Operand](x *Tensor, low L, high H, options ...Option) (*Tensor, error) {
	return apply("clip", options, x, low, high)
}

// Clip is [Clip] in an expression.
func (x Expr) Clip(low, high any) Expr { return x.call("clip", low, high) }

// Sigmoid is [Sigmoid] in an expression.
func (x Expr) Sigmoid() Expr { return x.call("sigmoid") }

// AsType is [Tensor.AsType] in an expression.
func (x Expr) AsType(dtype DType) Expr { return x.call("astype", Expr{expr.Type(core.DType(dtype))}) }
