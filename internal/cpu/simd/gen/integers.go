package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

var (
	uint8Type    = elementType{"Uint8", 1, false}
	uint64Type   = elementType{"Uint64", 8, false}
	integerTypes = []elementType{
		{"Int8", 1, true}, uint8Type, {"Int16", 2, true}, {"Uint16", 2, false},
		int32Type, {"Uint32", 4, false}, int64Type, uint64Type,
	}
)

func (s isa) integerKernels() {
	lanes{s, 1}.firstMatch(boolType)
	for _, t := range integerTypes {
		ops := []string{"Max", "Min"}
		if t.size == 8 {
			ops = append(ops, "Sum")
		}
		for _, op := range ops {
			r := reducer{lanes{s, t.size}, op, t}
			r.foldRun()
			if t.size < 4 {
				r.foldUnmasked()
				continue
			}
			r.fold()
			r.begin("Scan", scanSignature)
			r.scan(r.size)
		}
		lanes{s, t.size}.firstMatch(t)
	}
}

// combineIntegers gives a op b in a new vector.
func (r reducer) combineIntegers(a, b vector) vector {
	switch {
	case r.op == "Sum":
		return r.apply(VPADDQ, a, b)
	case r.size < 8:
		return r.apply(map[string]func(...Op){
			"MaxInt8": VPMAXSB, "MaxUint8": VPMAXUB, "MaxInt16": VPMAXSW, "MaxUint16": VPMAXUW,
			"MinInt8": VPMINSB, "MinUint8": VPMINUB, "MinInt16": VPMINSW, "MinUint16": VPMINUW,
			"MaxInt32": VPMAXSD, "MaxUint32": VPMAXUD, "MinInt32": VPMINSD, "MinUint32": VPMINUD,
		}[r.op+r.input.name], a, b)
	}
	left, right := a, b
	if !r.input.signed { // the only comparison is signed
		left, right = r.apply(VXORPS, a, r.bits(1<<63)), r.apply(VXORPS, b, r.bits(1<<63))
	}
	if r.op == "Min" {
		left, right = right, left
	}
	return r.choose(r.test(VPCMPGTQ, left, right), a, b)
}

// foldUnmasked is fold for elements too small to mask. A row's last vector overlaps the one before, which
// changes no maximum or minimum. It takes rows two at a time, since the overlap stalls the next row's load.
func (r reducer) foldUnmasked() {
	r.kernel(r.name("Fold"), foldSignature, fmt.Sprintf("wholeRows(&%s, %%s, %d)", r.entry("Fold"), r.count()))
	acc, src, stride, cols, rows := argument("acc"), argument("src"), argument("stride"), argument("cols"), argument("rows")
	streaming(func() {
		stepTo(rows, 2, func(row scalar) {
			second, next := GP64(), copyOf(row)
			LEAQ(element(src, stride, 1), second)
			INCQ(next)
			CMPQ(next, rows)
			CMOVQEQ(src, second)
			stepOverlapping(cols, r.count(), func(i scalar) {
				prefetch(element(src, i, r.size), element(second, i, r.size))
				pair := r.combineIntegers(r.loadAll(element(src, i, r.size)), r.loadAll(element(second, i, r.size)))
				VMOVUPS(r.combineIntegers(r.loadAll(element(acc, i, r.size)), pair), element(acc, i, r.size))
			})
			LEAQ(element(second, stride, 1), src)
		})
		finish()
	})
}
