package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// floats are lanes that hold float32s or float64s. Each of its operations gives a new vector, and its last operand
// may be in memory.
type floats struct{ lanes }

func (f floats) steps() {
	t := []elementType{{f.dtype(), f.size, true}}
	f.instruction("Add", t, f.pick(VADDPS, VADDPD))
	f.instruction("Subtract", t, f.pick(VSUBPS, VSUBPD))
	f.instruction("Multiply", t, f.pick(VMULPS, VMULPD))
	f.instruction("Divide", t, f.pick(VDIVPS, VDIVPD))
	f.binary("Maximum", t, func(a vector, b Mem) vector { return f.choose(f.compare(unordered, a, a), a, f.max(a, b)) })
	f.binary("Minimum", t, func(a vector, b Mem) vector { return f.choose(f.compare(unordered, a, a), a, f.min(a, b)) })
	f.unary("Negative", t, func(a vector) vector { return f.xor(a, f.bits(f.signBit())) })
	f.unary("Abs", t, f.abs)
	f.unary("Sqrt", t, f.sqrt)
	f.unary("Round", t, f.round)
	f.unary("Floor", t, f.floor)
	f.unary("Ceil", t, func(a vector) vector { return f.roundToward(2, a) })
	f.unary("Exp", t, f.exp)
	f.unary("Log", t, func(a vector) vector { return f.withLogLimits(a, f.log(a)) })
	f.unary("Log1p", t, f.log1p)
	f.unary("Tanh", t, f.tanh)
	for i, function := range []string{"Equal", "NotEqual", "Less", "LessEqual"} {
		f.comparison(function, t, false, func(a, b Mem) reg.Register {
			return f.compare([]U8{equal, notEqual, less, atMost}[i], f.loadAll(a), b)
		})
	}
	f.divideFloats("FloorDivide", t[0])
	f.divideFloats("Remainder", t[0])
	f.power(t)
}

func (f floats) add(a, b Op) vector        { return f.apply(f.pick(VADDPS, VADDPD), a, b) }
func (f floats) sub(a, b Op) vector        { return f.apply(f.pick(VSUBPS, VSUBPD), a, b) }
func (f floats) mul(a, b Op) vector        { return f.apply(f.pick(VMULPS, VMULPD), a, b) }
func (f floats) div(a, b Op) vector        { return f.apply(f.pick(VDIVPS, VDIVPD), a, b) }
func (f floats) sqrt(a vector) vector      { return f.convert(f.pick(VSQRTPS, VSQRTPD), a) }
func (f floats) abs(a vector) vector       { return f.and(a, f.bits(f.signBit()-1)) }
func (f floats) signOf(a vector) vector    { return f.and(a, f.bits(f.signBit())) }
func (f floats) round(a vector) vector     { return f.roundToward(0, a) }
func (f floats) floor(a vector) vector     { return f.roundToward(1, a) }
func (f floats) constant(x float64) vector { return f.inRegister(f.float(x)) }

// max and min give b if either is NaN.
func (f floats) max(a, b Op) vector { return f.apply(f.pick(VMAXPS, VMAXPD), a, b) }
func (f floats) min(a, b Op) vector { return f.apply(f.pick(VMINPS, VMINPD), a, b) }

func (f floats) inRegister(a Op) vector {
	if v, ok := a.(vector); ok {
		return v
	}
	return f.loadAll(a)
}

func (f floats) fused(op func(...Op), a vector, b, c Op) vector {
	v := f.loadAll(c)
	op(b, a, v)
	return v
}

// mulAdd is a b + c, mulSub is a b - c, and subMul is a - b c. Each is rounded once.
func (f floats) mulAdd(a vector, b, c Op) vector {
	return f.fused(f.pick(VFMADD231PS, VFMADD231PD), a, b, c)
}
func (f floats) mulSub(a vector, b, c Op) vector {
	return f.fused(f.pick(VFMSUB231PS, VFMSUB231PD), a, b, c)
}
func (f floats) subMul(a, b vector, c Op) vector {
	return f.fused(f.pick(VFNMADD231PS, VFNMADD231PD), b, c, a)
}

// roundToward takes 0 for the nearest whole number, 1 for the one below and 2 for the one above.
func (f floats) roundToward(direction int, a vector) vector {
	if f.hasMasks {
		return f.apply(f.pick(VRNDSCALEPS, VRNDSCALEPD), a, U8(8|direction))
	}
	v := f.vector()
	map[int]func(mode, a, v Op){4: VROUNDPS, 8: VROUNDPD}[f.size](U8(8|direction), a, v)
	return v
}

// bySingle gives the first for float32 lanes, and else the second.
func (f floats) bySingle(single, double int) int { return map[int]int{4: single, 8: double}[f.size] }
func (f floats) fractionBits() int               { return f.bySingle(23, 52) }
func (f floats) bias() int                       { return f.bySingle(127, 1023) }

// rounder is a float whose last bit is worth 1, so that adding a small integer to it adds as much to its bits.
func (f floats) rounder() float64 { return math.Ldexp(1.5, f.fractionBits()) }

func (f floats) fromSmallIntegers(a vector) vector {
	return f.sub(f.apply(f.pick(VPADDD, VPADDQ), a, f.float(f.rounder())), f.float(f.rounder()))
}

func (f floats) toSmallIntegers(a vector) vector {
	return f.apply(f.pick(VPSUBD, VPSUBQ), f.add(a, f.float(f.rounder())), f.float(f.rounder()))
}

// divideFloats takes quotients that are small enough for NumPy's roundings to leave them exact.
func (f floats) divideFloats(function string, t elementType) {
	f.partial(function, t, func(dst, first, second Mem, require func(reg.Register)) {
		a, b, zero := f.loadAll(first), f.loadAll(second), f.zero()
		x, y := f.abs(a), f.abs(b)
		quotient := f.floor(f.div(x, y))
		isSmall := f.compare(less, quotient, f.float(math.Ldexp(1, f.fractionBits()-2)))
		require(f.compareWhere(isSmall, less, y, f.float(math.Inf(1))))
		rest := f.subMul(x, quotient, y) // exact, and negative if the division rounded up to a whole number
		roundedUp := f.compare(less, rest, zero)
		rest = f.choose(roundedUp, f.add(rest, y), rest)
		sign := f.signOf(f.xor(a, b))
		crossesZero := f.compare(less, f.or(rest, sign), zero)
		if function == "Remainder" {
			VMOVUPS(f.or(f.choose(crossesZero, f.sub(y, rest), rest), f.signOf(b)), dst)
			return
		}
		quotient = f.choose(roundedUp, f.sub(quotient, f.float(1)), quotient)
		VMOVUPS(f.or(f.choose(crossesZero, f.add(quotient, f.float(1)), quotient), sign), dst)
	})
}
