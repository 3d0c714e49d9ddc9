package tensor

import (
	"gotensor/internal/core"
	"gotensor/internal/expr"
)

// Expr is a chain of element-wise steps that runs as one operation: it reads each input once, makes no temporaries,
// and gives the bits that the separate steps would. Start from [Arg], and add steps with its methods, whose other
// operands are Exprs or numbers. A mistake in building one is reported by [Expr.Evaluate].
//
// An Expr never changes, and may be used from many goroutines. Keep it, since it holds what it has compiled.
type Expr struct{ expression *expr.Expression }

// Arg stands for the argument of [Expr.Evaluate] at a position, counted from 0.
func Arg(position int) Expr { return Expr{expr.Argument(position)} }

// Const stands for a number, for a step that has one as its first operand.
func Const(number any) Expr { return Expr{term(number)} }

// ParseExpr reads an expression in the form that C programs write, such as "y = multiply(x0, 2); add(y, exp(y))".
// The name of a function alone stands for that function of x0, x1 and so on.
func ParseExpr(text string) Expr { return Expr{expr.Parse(text)} }

// Evaluate computes the expression. Each argument is a *Tensor or a number, as an [Operand] is, and the last is the
// highest that the expression names. It takes [Out] or [InPlace].
func (x Expr) Evaluate(arguments []any, options ...Option) (*Tensor, error) {
	return evaluate(x.orInvalid(), arguments, options)
}

var unsetExpr = expr.Invalid(core.Errorf(ErrValue, "an Expr is the zero value; start from Arg"))

func (x Expr) orInvalid() *expr.Expression {
	if x.expression == nil {
		return unsetExpr
	}
	return x.expression
}

func (x Expr) call(name string, others ...any) Expr {
	operands := []*expr.Expression{x.orInvalid()}
	for _, other := range others {
		operands = append(operands, term(other))
	}
	return Expr{expr.Call(name, operands...)}
}

func term(given any) *expr.Expression {
	switch given := given.(type) {
	case Expr:
		return given.orInvalid()
	case *Tensor:
		return expr.Invalid(core.Errorf(ErrType, "a tensor cannot be part of an Expr; pass it as an Arg"))
	}
	number, err := weakNumber(given)
	if err != nil {
		return expr.Invalid(err)
	}
	return expr.Constant(number)
}
