package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// series gives the sum of term(k) x^(k - first), for k from first to last.
func (f floats) series(x vector, first, last int, term func(k int) float64) vector {
	sum := f.constant(term(last))
	for k := last - 1; k >= first; k-- {
		f.pick(VFMADD213PS, VFMADD213PD)(f.float(term(k)), x, sum)
	}
	return sum
}

func expTerm(k int) float64 { return 1 / math.Gamma(float64(k+1)) }
func logTerm(k int) float64 { return 2 / float64(2*k+1) }

// ln2 comes in two parts, of which the first is short enough for its product with an exponent to be exact.
func (f floats) ln2() (high, low float64) {
	if f.size == 4 {
		return 0x1.62e4p-1, math.Ln2 - 0x1.62e4p-1
	}
	return 0x1.62e42feep-1, math.Ln2 - 0x1.62e42feep-1
}

// expBound is a size from which an exponential is 0 or infinite.
func (f floats) expBound() float64 { return float64(f.bySingle(105, 746)) }

// clamp keeps NaN.
func (f floats) clamp(x vector, bound float64) vector {
	return f.min(f.constant(bound), f.max(f.constant(-bound), x))
}

// reduce splits x into n ln(2) + r, with |r| <= ln(2)/2.
func (f floats) reduce(x vector) (n, r vector) {
	high, low := f.ln2()
	n = f.round(f.mul(x, f.float(math.Log2E)))
	return n, f.subMul(f.subMul(x, n, f.float(high)), n, f.float(low))
}

// powerOfTwo takes the exponent of a normal number.
func (f floats) powerOfTwo(n vector) vector {
	biased := f.add(n, f.float(f.rounder()+float64(f.bias())))
	return f.apply(f.pick(VPSLLD, VPSLLQ), biased, U8(f.fractionBits()))
}

// scale gives x 2^n, which may be subnormal or infinite.
func (f floats) scale(x, n vector) vector {
	if f.hasMasks {
		return f.apply(f.pick(VSCALEFPS, VSCALEFPD), x, n)
	}
	half := f.floor(f.mul(n, f.float(0.5)))
	return f.mul(f.mul(x, f.powerOfTwo(half)), f.powerOfTwo(f.sub(n, half)))
}

func (f floats) exp(x vector) vector {
	n, r := f.reduce(f.clamp(x, f.expBound()))
	return f.scale(f.series(r, 0, f.bySingle(7, 13), expTerm), n)
}

// tanh is t / (t + 2), where t = exp(2 |x|) - 1 is found without cancellation.
func (f floats) tanh(x vector) vector {
	size := f.min(f.constant(20), f.abs(x))
	n, r := f.reduce(f.add(size, size))
	power := f.powerOfTwo(n)
	t := f.mulAdd(f.mul(r, r), f.series(r, 2, f.bySingle(8, 13), expTerm), r)
	t = f.mulAdd(t, power, f.sub(power, f.float(1)))
	return f.or(f.div(t, f.add(t, f.float(2))), f.signOf(x))
}

// split writes a positive number as (1 + g) 2^n, with 1 + g between √½ and √2.
func (f floats) split(x vector) (n, g vector) {
	digits := float64(f.fractionBits())
	isSubnormal := f.compare(less, x, f.float(math.Ldexp(1, 1-f.bias())))
	x = f.choose(isSubnormal, f.mul(x, f.float(math.Exp2(digits))), x)
	add, subtract := f.pick(VPADDD, VPADDQ), f.pick(VPSUBD, VPSUBQ)
	moved := f.apply(add, f.apply(subtract, x, f.float(math.Sqrt2/2)), f.float(1))
	biased := f.or(f.apply(f.pick(VPSRLD, VPSRLQ), moved, U8(f.fractionBits())), f.float(f.rounder()))
	offset := f.rounder() + float64(f.bias())
	n = f.sub(biased, f.choose(isSubnormal, f.float(offset+digits), f.constant(offset)))
	return n, f.sub(f.apply(add, f.and(moved, f.bits(1<<f.fractionBits()-1)), f.float(math.Sqrt2/2)), f.float(1))
}

// log takes positive, finite numbers. With s = g / (g + 2), log(1 + g) = 2 s + 2/3 s³ + ..., and 2 s = g - s g.
func (f floats) log(x vector) vector {
	n, g := f.split(x)
	s := f.div(g, f.add(g, f.float(2)))
	square := f.mul(s, s)
	fraction := f.subMul(g, s, f.subMul(g, square, f.series(square, 1, f.bySingle(4, 10), logTerm)))
	high, low := f.ln2()
	return f.mulAdd(n, f.float(high), f.mulAdd(n, f.float(low), fraction))
}

// withLogLimits corrects the logarithm of what is not positive and finite.
func (f floats) withLogLimits(x, log vector) vector {
	log = f.choose(f.compare(less, x, f.float(math.Inf(1))), log, x)
	log = f.choose(f.compare(equal, x, f.zero()), f.float(math.Inf(-1)), log)
	return f.choose(f.compare(less, x, f.zero()), f.float(math.NaN()), log)
}

// log1p adds what the rounding of 1 + x has cost.
func (f floats) log1p(x vector) vector {
	sum := f.add(x, f.float(1))
	lost := f.div(f.sub(x, f.sub(sum, f.float(1))), sum)
	return f.or(f.withLogLimits(sum, f.add(f.log(sum), lost)), f.signOf(x))
}

// exactSum takes the larger first, or 0.
func (f floats) exactSum(a, b vector) (sum, lost vector) {
	sum = f.add(a, b)
	return sum, f.add(f.sub(a, sum), b)
}

func (f floats) exactProduct(a, b vector) (product, lost vector) {
	product = f.mul(a, b)
	return product, f.mulSub(a, b, product)
}

// extendedLog is log as a sum that has about 12 more bits.
func (f floats) extendedLog(x vector) (high, low vector) {
	n, g := f.split(x)
	reciprocal := f.div(f.constant(1), f.add(g, f.float(2)))
	s := f.mul(g, reciprocal)
	twice := f.add(s, s)
	sLow := f.mul(f.subMul(f.sub(g, twice), s, g), reciprocal)
	square, squareLow := f.exactProduct(s, s)
	cube, cubeLow := f.exactProduct(square, s)
	cubeLow = f.mulAdd(squareLow, s, cubeLow)
	low = f.mul(sLow, f.series(square, 0, 2, func(int) float64 { return 2 })) // the slope is 2 / (1 - s²)

	twoThirdsLow := map[int]float64{4: 2.0/3 - 0x1.555556p-1, 8: 2.0/3 - 0x1.5555555555555p-1}[f.size]
	factor, factorLow := f.exactSum(f.constant(2.0/3), f.mul(square, f.series(square, 2, f.bySingle(6, 12), logTerm)))
	low = f.mulAdd(cube, f.add(factorLow, f.float(twoThirdsLow)), f.mulAdd(cubeLow, factor, low))
	rest, lost := f.exactProduct(cube, factor)
	low = f.add(low, lost)
	high, lost = f.exactSum(twice, rest)
	low = f.add(low, lost)
	ln2High, ln2Low := f.ln2()
	high, lost = f.exactSum(f.mul(n, f.float(ln2High)), high)
	return f.exactSum(high, f.mulAdd(n, f.float(ln2Low), f.add(low, lost)))
}

// extendedExp gives exp(high + low). It is exact wherever the result can be.
func (f floats) extendedExp(high, low vector) vector {
	low = f.choose(f.compare(less, f.abs(high), f.float(f.expBound())), low, f.zero())
	high = f.clamp(high, f.expBound())
	ln2High, ln2Low := f.ln2()
	n := f.round(f.mul(high, f.float(math.Log2E)))
	r, rLow := f.exactSum(f.subMul(high, n, f.float(ln2High)), f.subMul(low, n, f.float(ln2Low)))
	sum, lost := f.exactSum(f.constant(1), r)
	rest := f.mulAdd(f.mul(r, r), f.series(r, 2, f.bySingle(8, 14), expTerm), f.mulAdd(rLow, sum, lost))
	return f.scale(f.add(sum, rest), n)
}

// anyPower reads its operands again where it needs them, since AVX2 has too few registers to keep them.
func (f floats) anyPower(first, second Mem) vector {
	high, low := f.extendedLog(f.abs(f.loadAll(first)))
	high = f.withLogLimits(f.abs(f.loadAll(first)), high)
	product, lost := f.exactProduct(high, f.loadAll(second))
	result := f.extendedExp(product, f.mulAdd(low, second, lost))

	a, b := f.loadAll(first), f.loadAll(second)
	result = f.choose(f.compare(equal, b, f.zero()), f.float(1), result)
	result = f.choose(f.compare(equal, f.abs(a), f.float(1)), f.float(1), result)
	whole, half := f.floor(b), f.mul(b, f.float(0.5))
	isOdd := f.compareWhere(f.compare(equal, whole, b), notEqual, f.floor(half), half)
	result = f.choose(isOdd, f.or(result, f.signOf(a)), result)
	isNegative := f.compareWhere(f.compare(less, a, f.zero()), greater, a, f.float(math.Inf(-1)))
	return f.choose(f.compareWhere(isNegative, notEqual, whole, b), f.float(math.NaN()), result)
}

// power has short cuts for the commonest exponents. A lane takes them whatever its neighbours are.
func (f floats) power(types []elementType) {
	shortCuts := []struct {
		exponent float64
		of       func(a vector) vector
	}{
		{2, func(a vector) vector { return f.mul(a, a) }},
		{3, func(a vector) vector { return f.mul(f.mul(a, a), a) }},
		{-1, func(a vector) vector { return f.div(f.constant(1), a) }},
		{0.5, func(a vector) vector {
			return f.choose(f.compare(equal, a, f.float(math.Inf(-1))), f.float(math.Inf(1)), f.sqrt(f.add(a, f.zero())))
		}},
	}
	f.startStep("Power", types)
	eachStride(f.count(), f.size, f.size, func(dst, a, b Mem) {
		done := newLabel("done")
		for _, cut := range shortCuts {
			f.testAll(f.compare(equal, f.constant(cut.exponent), b))
			unless(JNE, func() {
				VMOVUPS(cut.of(f.loadAll(a)), dst)
				JMP(LabelRef(done))
			})
		}
		result := f.anyPower(a, b)
		for _, cut := range shortCuts {
			applies := f.compare(equal, f.constant(cut.exponent), b)
			f.testAny(applies)
			unless(JEQ, func() { VMOVUPS(f.choose(applies, cut.of(f.loadAll(a)), result), result) })
		}
		VMOVUPS(result, dst)
		Label(done)
	})
	finish()
}
