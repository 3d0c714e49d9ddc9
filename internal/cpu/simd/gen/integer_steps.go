package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// integers are lanes that hold integers. Only equal is written for AVX-512 too.
type integers struct{ lanes }

func (l integers) steps() {
	both := twins(l.size)
	l.instruction("Add", both, l.bySize(VPADDB, VPADDW, VPADDD, VPADDQ))
	l.instruction("Subtract", both, l.subtraction())
	l.instruction("And", both, VANDPS)
	l.instruction("Or", both, VORPS)
	l.instruction("Xor", both, VXORPS)
	l.binary("Multiply", both, func(a vector, b Mem) vector { return l.multiply(a, l.loadAll(b)) })
	l.unary("Negative", both, l.negative)
	l.unary("Invert", both, func(a vector) vector { return l.xor(a, l.bits(math.MaxUint64)) })
	l.unary("Abs", both[:1], l.abs)
	isEqual := func(a, b Mem) reg.Register { return l.equal(l.loadAll(a), b) }
	l.comparison("Equal", both, false, isEqual)
	l.comparison("NotEqual", both, true, isEqual)
	for _, t := range both {
		one := []elementType{t}
		l.comparison("Less", one, false, func(a, b Mem) reg.Register { return l.greater(t, l.loadAll(b), l.loadAll(a)) })
		l.comparison("LessEqual", one, true, func(a, b Mem) reg.Register { return l.greater(t, l.loadAll(a), l.loadAll(b)) })
		for _, op := range []string{"Max", "Min"} {
			l.binary(op+"imum", one, func(a vector, b Mem) vector { return reducer{l.lanes, op, t}.combineIntegers(a, l.loadAll(b)) })
		}
		l.binary("Power", one, func(a vector, b Mem) vector { return l.power(t, a, l.loadAll(b)) })
		exact := floats{lanes{l.isa, map[bool]int{true: 4, false: 8}[t.size < 4]}}
		exact.divideIntegers("FloorDivide", t)
		exact.divideIntegers("Remainder", t)
	}
}

func (l integers) subtraction() func(...Op) { return l.bySize(VPSUBB, VPSUBW, VPSUBD, VPSUBQ) }
func (l integers) negative(a vector) vector { return l.apply(l.subtraction(), l.zero(), a) }

func (l integers) equal(a, b Op) reg.Register {
	return l.test(l.bySize(VPCMPEQB, VPCMPEQW, VPCMPEQD, VPCMPEQQ), a, b)
}

func (l integers) greater(t elementType, a, b vector) reg.Register {
	if !t.signed { // AVX2 compares only signed integers
		a, b = l.xor(a, l.bits(l.signBit())), l.xor(b, l.bits(l.signBit()))
	}
	return l.test(l.bySize(VPCMPGTB, VPCMPGTW, VPCMPGTD, VPCMPGTQ), a, b)
}

func (l integers) abs(a vector) vector {
	if l.size == 8 {
		return l.choose(l.greater(int64Type, a, l.zero()), a, l.negative(a))
	}
	return l.convert(l.bySize(VPABSB, VPABSW, VPABSD), a)
}

func (l integers) multiply(a, b vector) vector {
	switch l.size {
	case 1: // the even bytes and the odd ones, as words
		words := lanes{l.isa, 2}
		odd := l.apply(VPMULLW, l.apply(VPSRLW, a, U8(8)), l.and(b, words.bits(0xff00)))
		return l.or(odd, l.and(l.apply(VPMULLW, a, b), words.bits(0xff)))
	case 8:
		highByLow := func(a, b vector) vector { return l.apply(VPMULUDQ, l.apply(VPSRLQ, a, U8(32)), b) }
		crossed := l.apply(VPADDQ, highByLow(a, b), highByLow(b, a))
		return l.apply(VPADDQ, l.apply(VPSLLQ, crossed, U8(32)), l.apply(VPMULUDQ, a, b))
	}
	return l.apply(l.bySize(nil, VPMULLW, VPMULLD), a, b)
}

// power squares and multiplies until no lane has a bit of its exponent left.
func (l integers) power(t elementType, a, b vector) vector {
	one, zero := l.loadAll(l.bits(1)), l.zero()
	result := l.loadAll(one)
	if t.signed {
		isNegative := l.greater(t, zero, b)
		result = l.choose(isNegative, l.choose(l.equal(l.abs(a), one), one, zero), one)
		b = l.choose(isNegative, l.and(b, one), b)
	}
	next, done := newLabel("bit"), newLabel("done")
	Label(next)
	VMOVUPS(l.choose(l.equal(l.and(b, one), zero), result, l.multiply(result, a)), result)
	VMOVUPS(l.apply(VPSRLQ, l.and(b, l.bits(math.MaxUint64-1)), U8(1)), b)
	VPTEST(b, b)
	JEQ(LabelRef(done))
	VMOVUPS(l.multiply(a, a), a)
	JMP(LabelRef(next))
	Label(done)
	return result
}

// divideIntegers works in floats that are wide enough for a quotient never to be rounded up to a whole number.
func (f floats) divideIntegers(function string, t elementType) {
	divide := func(a, b vector) vector {
		result := f.floor(f.div(a, b))
		if function == "Remainder" {
			result = f.subMul(a, result, b)
		}
		return f.toSmallIntegers(f.choose(f.compare(equal, b, f.zero()), f.zero(), result))
	}
	if t.size == 8 {
		f.partial(function, t, func(dst, a, b Mem, require func(reg.Register)) {
			x, y := f.loadAll(a), f.loadAll(b)
			both := f.or(x, y)
			if t.signed {
				both = f.or(f.apply(VPADDQ, x, f.bits(1<<50)), f.apply(VPADDQ, y, f.bits(1<<50)))
			}
			require(integers(f).equal(f.apply(VPSRLQ, both, U8(51)), f.zero()))
			VMOVUPS(divide(f.fromSmallIntegers(x), f.fromSmallIntegers(y)), dst)
		})
		return
	}
	f.startStep(function, []elementType{t})
	eachStride(f.count(), t.size, t.size, func(dst, a, b Mem) {
		result := divide(f.loadIntegers(t, a), f.loadIntegers(t, b))
		if t.size < 4 {
			f.storeNarrow(f.and(result, f.bits(1<<(8*t.size)-1)), t.size, false, dst)
			return
		}
		evens := f.loadAll(laneNumbers())
		VPADDD(evens, evens, evens)
		VMOVUPS(f.lowHalf(f.apply(VPERMD, evens, result)), dst)
	})
	finish()
}
