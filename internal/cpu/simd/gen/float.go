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
	for _, half := range halfTypes {
		single.halfSigmoid(half)
	}
	single.softmaxDown()
	single.subtractMax()
	single.divideBySum()
	double.scaleRows()
}

func (l lanes) floatKernel(name, signature string) {
	l.kernel("run"+name+l.dtype(), signature, fmt.Sprintf("k.Of[core.%s].%s = %%s", l.dtype(), name))
}

// powerSplitter gives the code that splits exp(sign x) into a power of two and exp(sign r), with
// |r| <= ln(2)/2. x is clamped to where the power is 0 or infinity.
func (l lanes) powerSplitter(sign float64) func(x vector) (r, power vector) {
	fractionBits, bias, bound := 23, 127.0, 88.0
	if l.size == 8 {
		fractionBits, bias, bound = 52, 1023, 709
	}
	const ln2High = 0.693145751953125 // short enough for its product with an exponent to be exact
	// Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
	rounder := l.float(math.Ldexp(1.5, fractionBits) + bias)
	low, high := l.loadAll(l.float(min(-sign*bound, sign*(bound+1)))), l.loadAll(l.float(max(-sign*bound, sign*(bound+1))))
	log2e, ln2 := l.float(sign*math.Log2E), []Op{l.float(sign * ln2High), l.float(sign * (math.Ln2 - ln2High))}
	return func(x vector) (vector, vector) {
		x = l.apply(l.pick(VMINPS, VMINPD), high, l.apply(l.pick(VMAXPS, VMAXPD), low, x)) // keeps NaN
		biased := l.loadAll(log2e)
		l.pick(VFMADD213PS, VFMADD213PD)(rounder, x, biased)
		n := l.apply(l.pick(VSUBPS, VSUBPD), biased, rounder)
		for _, piece := range ln2 {
			l.pick(VFNMADD231PS, VFNMADD231PD)(piece, n, x)
		}
		return x, l.apply(l.pick(VPSLLD, VPSLLQ), biased, U8(fractionBits))
	}
}

// polynomial takes the terms from the constant one up.
func (l lanes) polynomial(x vector, terms []Op) vector {
	sum := l.loadAll(terms[len(terms)-1])
	for power := len(terms) - 2; power >= 0; power-- {
		l.pick(VFMADD213PS, VFMADD213PD)(terms[power], x, sum)
	}
	return sum
}

// exponential gives the code for exp(x), by a Taylor series that is exact to well under an ulp.
func (l lanes) exponential() func(x vector) vector {
	split, degree := l.powerSplitter(1), map[int]int{4: 7, 8: 13}[l.size]
	terms, factorial := []Op{l.float(1)}, 1.0
	for power := 1; power <= degree; power++ {
		factorial *= float64(power)
		terms = append(terms, l.float(1/factorial))
	}
	return func(x vector) vector {
		r, power := split(x)
		return l.apply(l.pick(VMULPS, VMULPD), l.polynomial(r, terms), power)
	}
}

// logistic gives the code for the sigmoid. It has to divide anyway, so exp(r) is a Padé approximant,
// p(r) / p(-r), which takes fewer steps than a series.
func (l lanes) logistic() func(x vector) vector {
	split, degree := l.powerSplitter(-1), map[int]int{4: 3, 8: 6}[l.size]
	var evenAndOdd [2][]Op
	for k, term := 0, 1.0; k <= degree; k++ {
		evenAndOdd[k%2] = append(evenAndOdd[k%2], l.float(term))
		term *= float64(degree-k) / float64((2*degree-k)*(k+1))
	}
	return func(x vector) vector {
		r, power := split(x)
		square := l.apply(l.pick(VMULPS, VMULPD), r, r)
		rising, odd := l.polynomial(square, evenAndOdd[0]), l.polynomial(square, evenAndOdd[1])
		falling := l.loadAll(rising)
		l.pick(VFMADD231PS, VFMADD231PD)(r, odd, rising)
		l.pick(VFNMADD231PS, VFNMADD231PD)(r, odd, falling)
		l.pick(VFMADD213PS, VFMADD213PD)(rising, power, falling)
		return l.apply(l.pick(VDIVPS, VDIVPD), rising, falling)
	}
}

func (l lanes) mapElements(f func(x vector) vector) {
	dst, src := argument("dst"), argument("src")
	streaming(func() {
		l.span(argument("n")).each(func(i scalar, p part) {
			prefetchFar(element(src, i, l.size), element(dst, i, l.size))
			l.store(f(l.load(element(src, i, l.size), p)), element(dst, i, l.size), p)
		})
		finish()
	})
}

func (l lanes) exp() {
	l.floatKernel("Exp", mapSignature)
	l.mapElements(l.exponential())
}

func installSigmoid(dtype string) {
	fmt.Fprintf(&installers, "k.Of[core.%s].steps[core.Sigmoid].entry = %s\n", dtype, entryPoint())
}

func (l lanes) sigmoid() {
	l.floatKernel("Sigmoid", mapSignature)
	installSigmoid(l.dtype())
	l.mapElements(l.logistic())
}

// halfSigmoid ends with a vector that overlaps the one before. It reads that vector first, since in place
// the loop overwrites part of it.
func (l lanes) halfSigmoid(t elementType) {
	l.kernel("runSigmoid"+t.name, mapSignature, "k.Of[core."+t.name+"].Sigmoid = %s")
	installSigmoid(t.name)
	dst, src, last, logistic := argument("dst"), argument("src"), argument("n"), l.logistic()
	SUBQ(U8(l.count()), last)
	tail := l.loadAsFloats(t, element(src, last, t.size))
	streaming(func() {
		stepTo(last, l.count(), func(i scalar) {
			prefetch(element(src, i, t.size), element(dst, i, t.size))
			l.storeFloatsAs(t, logistic(l.loadAsFloats(t, element(src, i, t.size))), element(dst, i, t.size))
		})
		l.storeFloatsAs(t, logistic(tail), element(dst, last, t.size))
		finish()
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
			weight := exponential(l.apply(VSUBPS, l.load(from, p), highest))
			VADDPS(weight, sum, sum)
			l.store(weight, to, p)
		})
		scale := l.apply(VDIVPS, one, sum)
		down(func(_, to Mem) { l.store(l.apply(VMULPS, l.load(to, p), scale), to, p) })
	})
	finish()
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
