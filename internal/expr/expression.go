// Package expr turns the element-wise functions that users name into the programs that back ends run. It decides every
// result's dtype, by NumPy 2's rules, so that Go, C and Python agree.
package expr

import (
	"sync/atomic"

	"gotensor/internal/core"
)

// Expression is an argument, a number, a dtype, or a function of other expressions. It has no dtypes until it is
// compiled. It never changes, and may be shared between goroutines.
type Expression struct {
	function *function // nil for the three kinds of leaf
	operands []*Expression

	position int // of an argument, counted from 1
	number   Number
	dtype    core.DType

	arity, depth int
	err          error
	compiled     atomic.Pointer[[]*Compiled]
	latest       atomic.Pointer[Compiled] // so that a loop does not search them all each time
}

// maxDepth bounds the recursion over an expression. Almost every level is a step, so a deeper one has too many.
const maxDepth = 2 * core.MaxSteps

// maxArity leaves room for arguments that an expression does not use.
const maxArity = 1024

var errTooManySteps = core.Errorf(core.ErrValue,
	"the expression has more than %d steps, casts included; split it in two", core.MaxSteps)

// Argument stands for the argument at a position, counted from 0.
func Argument(position int) *Expression {
	if position < 0 || position >= maxArity {
		return Invalid(core.Errorf(core.ErrValue, "argument %d is not one of 0 to %d", position, maxArity-1))
	}
	return &Expression{position: position + 1, arity: position + 1}
}

// Constant stands for a number.
func Constant(number Number) *Expression { return &Expression{number: number} }

// Type stands for a dtype, as the second operand of astype.
func Type(dtype core.DType) *Expression {
	if !dtype.Valid() || dtype == core.String {
		return Invalid(core.Errorf(core.ErrType, "%s is not a numeric dtype", dtype))
	}
	return &Expression{dtype: dtype}
}

// Invalid gives an expression that fails to compile, as does any that is built on it.
func Invalid(err error) *Expression { return &Expression{err: err} }

// Call applies the function of that name.
func Call(name string, operands ...*Expression) *Expression {
	f := functionsByName[name]
	switch {
	case f == nil:
		return Invalid(core.Errorf(core.ErrValue, "there is no element-wise function %q", name))
	case len(operands) != f.arity:
		return Invalid(core.Errorf(core.ErrType, "%s takes %d operands, and got %d", name, f.arity, len(operands)))
	}
	e := &Expression{function: f, operands: operands}
	for position, operand := range operands {
		if operand.err != nil {
			return operand
		}
		if operand.dtype != 0 && (name != "astype" || position == 0) {
			return Invalid(core.Errorf(core.ErrType, "%s got the dtype %s in place of a value", name, operand.dtype))
		}
		e.arity, e.depth = max(e.arity, operand.arity), max(e.depth, operand.depth+1)
	}
	if e.depth > maxDepth {
		return Invalid(errTooManySteps)
	}
	return e
}

// Named gives the function of that name, applied to its arguments in order, or nil if there is none.
func Named(name string) *Expression { return plainCalls[name] }

var plainCalls = func() map[string]*Expression {
	calls := map[string]*Expression{}
	for _, f := range functions {
		arguments := make([]*Expression, f.arity)
		for position := range arguments {
			arguments[position] = Argument(position)
		}
		calls[f.name] = Call(f.name, arguments...)
	}
	return calls
}()

// Name is what errors call the expression: by its function's name, if that is all there is to it.
func (e *Expression) Name() string {
	if e.depth == 1 {
		return e.function.name
	}
	return "expression"
}
