package main

// #include "runtime.h"
import "C"

import (
	"slices"
	"strings"

	"gotensor/internal/expr"
	"gotensor/pkg/tensor"
)

// evaluate is every element-wise operation. It takes an expression, or only a function's name, and then the operands.
func evaluate(f *frame) {
	text := textOf(f.next("the expression", C.GT_KIND_TEXT))
	if strings.IndexByte(text, '(') < 0 {
		f.name = text
	}
	f.operands = f.operands[:0]
	f.numbers = slices.Grow(f.numbers[:0], len(f.args)) // so that the pointers into it stay valid
	for len(f.args) > 0 {
		if number, ok := numberIn(&f.args[0]); ok {
			f.args, f.numbers = f.args[1:], append(f.numbers, number)
			f.operands = append(f.operands, &f.numbers[len(f.numbers)-1])
		} else {
			f.operands = append(f.operands, f.tensor("an operand"))
		}
	}
	f.give(tensor.ParseExpr(text).Evaluate(f.operands, f.options...))
}

func numberIn(value *C.gt_value) (number expr.Number, ok bool) {
	switch value.kind {
	case C.GT_KIND_BOOL:
		return expr.Bool(value.integer != 0), true
	case C.GT_KIND_INT:
		return expr.Int(int64(value.integer)), true
	case C.GT_KIND_UINT:
		return expr.Int(uint64(value.integer)), true
	case C.GT_KIND_HUGE:
		return expr.Huge(float64(value.number)), true
	case C.GT_KIND_FLOAT:
		return expr.Float(float64(value.number)), true
	}
	return number, false
}
