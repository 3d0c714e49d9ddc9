package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

func (s isa) floatKernels() {
	single, double := lanes{s, 4}, lanes{s, 8}
	for _, l := range []lanes{single, double} {
		l.exp()
		l.sigmoid()
		l.anyGreater()
	}
	single.greater()
	single.softmaxDown()
	single.subtractMax()
	single.divideBySum()
	double.scaleRows()
}

func (l lanes) floatKernel(name, signature string) {
	l.kernel("run"+name+l.dtype(), signature, fmt.Sprintf("k.Of[core.%s].%s = %%s", l.dtype(), name))
}

// exponential gives the code for exp(x) as a mantissa and a power of two: 2^n exp(r), with |r| <= ln(2)/2 and
// a Taylor series that is exact to well under an ulp. x is clamped to where 2^n is 0 or infinity.
func (l lanes) exponential() func(x vector) (mantissa, power vector) {
	fractionBits, bias, degree, bound := 23, 127.0, 7, 88.0
	if l.size == 8 {
		fractionBits, bias, degree, bound = 52, 1023, 13, 709
	}
	const ln2High = 0.693145751953125 // short enough for its product with n to be exact
	// Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
	rounder := l.float(math.Ldexp(1.5, fractionBits) + bias)
	low, high := l.loadAll(l.float(-bound)), l.loadAll(l.float(bound+1))
	log2e, ln2 := l.float(math.Log2E), []Op{l.float(ln2High), l.float(math.Ln2 - ln2High)}
	terms, factorial := []Op{l.float(1)}, 1.0
	for power := 1; power <= degree; power++ {
		factorial *= float64(power)
		terms = append(terms, l.float(1/factorial))
	}
	multiplyAdd := l.pick(VFMADD213PS, VFMADD213PD)
	return func(x vector) (vector, vector) {
		x = l.apply(l.pick(VMINPS, VMINPD), high, l.apply(l.pick(VMAXPS, VMAXPD), low, x)) // keeps NaN
		biased := l.loadAll(log2e)
		multiplyAdd(rounder, x, biased)
		n := l.apply(l.pick(VSUBPS, VSUBPD), biased, rounder)
		for _, piece := range ln2 {
			l.pick(VFNMADD231PS, VFNMADD231PD)(piece, n, x)
		}
		series := l.loadAll(terms[degree])
		for power := degree - 1; power >= 0; power-- {
			multiplyAdd(terms[power], x, series)
		}
		return series, l.apply(l.pick(VPSLLD, VPSLLQ), biased, U8(fractionBits))
	}
}

func (l lanes) mapElements(f func(x vector) vector) {
	dst, src := argument("dst"), argument("src")
	streaming(func() {
		l.span(argument("n")).each(func(i scalar, p part) {
			prefetch(element(src, i, l.size), element(dst, i, l.size))
			l.store(f(l.load(element(src, i, l.size), p)), element(dst, i, l.size), p)
		})
		finish()
	})
}

func (l lanes) exp() {
	l.floatKernel("Exp", mapSignature)
	exponential := l.exponential()
	l.mapElements(func(x vector) vector {
		mantissa, power := exponential(x)
		return l.apply(l.pick(VMULPS, VMULPD), mantissa, power)
	})
}

func (l lanes) sigmoid() {
	l.floatKernel("Sigmoid", mapSignature)
	exponential, one, signBit := l.exponential(), l.loadAll(l.float(1)), l.float(math.Copysign(0, -1))
	l.mapElements(func(x vector) vector {
		denominator, power := exponential(l.apply(VXORPS, x, signBit))
		l.pick(VFMADD213PS, VFMADD213PD)(one, power, denominator)
		return l.apply(l.pick(VDIVPS, VDIVPD), one, denominator)
	})
}

func (l lanes) softmaxDown() {
	l.floatKernel("SoftmaxDown", rowMapSignature)
	exponential, one := l.exponential(), l.loadAll(l.float(1))
	dst, src, cols := argument("dst"), argument("src"), argument("cols")
	l.span(cols).each(func(col scalar, p part) {
		down := func(body func(from, to Mem)) {
			i := copyOf(col)
			repeat(argument("rows"), func() {
				body(element(src, i, 4), element(dst, i, 4))
				ADDQ(cols, i)
			})
		}
		highest, sum := l.load(element(src, col, 4), p), l.zero()
		down(func(from, _ Mem) { VMAXPS(l.load(from, p), highest, highest) })
		down(func(from, to Mem) {
			mantissa, power := exponential(l.apply(VSUBPS, l.load(from, p), highest))
			VMULPS(power, mantissa, mantissa)
			VADDPS(mantissa, sum, sum)
			l.store(mantissa, to, p)
		})
		scale := l.apply(VDIVPS, one, sum)
		down(func(_, to Mem) { l.store(l.apply(VMULPS, l.load(to, p), scale), to, p) })
	})
	finish()
}

func (l lanes) greater() {
	l.kernel("greater", "(dst, src, limits addr, n, step int)", "wholeComparisons(&k.Of[core.Float32].Greater, %s)")
	dst, src, limits, step := argument("dst"), argument("src"), argument("limits"), argument("step")
	IMUL3Q(U8(l.bytes), step, step)
	n := argument("n")
	streaming(func() {
		for _, unrolled := range []int{4, 1} {
			whole := copyOf(n)
			ANDQ(I32(-unrolled*l.count()), whole)
			stepTo(whole, unrolled*l.count(), func(i scalar) {
				prefetch(lines(element(src, i, l.size), unrolled*l.bytes)...)
				for part := range unrolled {
					source := element(src, i, l.size).Offset(part * l.bytes)
					above := l.compare(greater, l.loadAll(source), at(limits))
					l.storeBools(above, element(dst, i, 1).Offset(part*l.count()))
					ADDQ(step, limits)
				}
			})
			SUBQ(whole, n)
			ADDQ(whole, dst)
			LEAQ(element(src, whole, l.size), src)
		}
		finish()
	})
}

func (l lanes) anyGreater() {
	l.floatKernel("AnyGreater", "(dst, src, limits addr, rows, cols, stride int)")
	dst, src, limits, stride := argument("dst"), argument("src"), argument("limits"), argument("stride")
	eachRow := func(test func()) {
		repeat(argument("rows"), func() {
			test()
			SETNE(at(dst))
			INCQ(dst)
			ADDQ(stride, src)
		})
		finish()
	}
	cols := argument("cols")
	streaming(func() {
		CMPQ(cols, U8(l.count()))
		unless(JGE, func() {
			l.fitted(parameter("cols"), func(l lanes) {
				inRow := l.firstLanes(cols)
				bounds := l.load(at(limits), inRow)
				eachRow(func() {
					prefetch(at(src))
					l.testAny(l.compare(greater, l.load(at(src), inRow), bounds))
				})
			})
		})
		last := copyOf(cols)
		SUBQ(U8(l.count()), last)
		above := func(i scalar) reg.Register {
			prefetch(element(src, i, l.size))
			return l.compare(greater, l.loadAll(element(src, i, l.size)), element(limits, i, l.size))
		}
		eachRow(func() {
			found := above(last)
			stepTo(last, l.count(), func(i scalar) { l.either(above(i), found) })
			l.testAny(found)
		})
	})
}

const rowMapSignature = "(dst, src addr, rows, cols int)"

// eachRow walks compact tables together.
func (l lanes) eachRow(cols scalar, tables []scalar, body func()) {
	repeat(argument("rows"), func() {
		body()
		for _, row := range tables {
			LEAQ(element(row, cols, l.size), row)
		}
	})
	finish()
}

// mapRow writes each element of a row combined with one value.
func (s span) mapRow(dst, src scalar, op func(...Op), value vector) {
	s.each(func(i scalar, p part) {
		s.store(s.apply(op, s.load(element(src, i, s.size), p), value), element(dst, i, s.size), p)
	})
}

// subtractMax may miss a NaN, which spoils the row's sum all the same.
func (l lanes) subtractMax() {
	l.floatKernel("SubtractMax", rowMapSignature)
	dst, src, row, lowest := argument("dst"), argument("src"), l.span(argument("cols")), l.float(math.Inf(-1))
	streaming(func() {
		l.eachRow(row.n, []scalar{dst, src}, func() {
			highest := l.loadAll(lowest)
			row.each(func(i scalar, p part) {
				prefetch(element(src, i, l.size))
				VMAXPS(l.loadOr(element(src, i, l.size), p, lowest), highest, highest)
			})
			row.mapRow(dst, src, VSUBPS, l.across(VMAXPS, highest))
		})
	})
}

func (l lanes) divideBySum() {
	l.floatKernel("DivideBySum", rowMapSignature)
	wide := lanes{l.isa, 8}
	dst, src, row, one := argument("dst"), argument("src"), l.span(argument("cols")), l.loadAll(l.float(1))
	l.eachRow(row.n, []scalar{dst, src}, func() {
		sums := l.zero()
		row.each(func(i scalar, p part) {
			x := l.load(element(src, i, l.size), p)
			pairs := l.highHalf(x)
			VADDPS(l.lowHalf(x), pairs, pairs)
			VADDPD(l.convert(VCVTPS2PD, pairs), sums, sums)
		})
		total := wide.across(VADDPD, sums).AsX()
		VCVTSD2SS(total, total, total)
		VDIVSS(total, one.AsX(), total)
		row.mapRow(dst, src, VMULPS, l.broadcast(total))
	})
}

func (l lanes) scaleRows() {
	l.kernel("scaleRows", "(dst, src, divisors addr, rows, cols int)", "k.ScaleRows = %s")
	dst, src, divisors := argument("dst"), argument("src"), argument("divisors")
	row, one := l.span(argument("cols")), l.loadAll(l.float(1))
	l.eachRow(row.n, []scalar{dst, src}, func() {
		scale := XMM()
		VDIVSD(at(divisors), one.AsX(), scale)
		ADDQ(U8(8), divisors)
		row.mapRow(dst, src, VMULPD, l.broadcast(scale))
	})
}
