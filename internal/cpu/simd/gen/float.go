package main

import (
	"fmt"
	"math"
	"slices"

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
	single.streamSigmoid()
	single.softmax()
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
func (l lanes) powerSplitter(sign float64) func(xs []vector) (rs, powers []vector) {
	fractionBits, bias, bound := 23, 127.0, 88.0
	if l.size == 8 {
		fractionBits, bias, bound = 52, 1023, 709
	}
	const ln2High = 0.693145751953125 // short enough for its product with an exponent to be exact
	// Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
	rounder := l.float(math.Ldexp(1.5, fractionBits) + bias)
	lowest, highest := l.float(min(-sign*bound, sign*(bound+1))), l.float(max(-sign*bound, sign*(bound+1)))
	log2e, ln2 := l.float(sign*math.Log2E), []Op{l.float(sign * ln2High), l.float(sign * (math.Ln2 - ln2High))}
	return func(xs []vector) (rs, powers []vector) {
		low, high := l.loadAll(lowest), l.loadAll(highest)
		rs = forEach(xs, func(x vector) vector {
			return l.apply(l.pick(VMINPS, VMINPD), high, l.apply(l.pick(VMAXPS, VMAXPD), low, x)) // keeps NaN
		})
		rounder := l.held(rounder)
		powers = forEach(rs, func(x vector) vector {
			biased := l.loadAll(log2e)
			l.pick(VFMADD213PS, VFMADD213PD)(rounder, x, biased)
			return biased
		})
		ns := forEach(powers, func(biased vector) vector { return l.apply(l.pick(VSUBPS, VSUBPD), biased, rounder) })
		for _, piece := range ln2 {
			piece = l.held(piece)
			for i, r := range rs {
				l.pick(VFNMADD231PS, VFNMADD231PD)(piece, ns[i], r)
			}
		}
		return rs, forEach(powers, func(biased vector) vector { return l.apply(l.pick(VPSLLD, VPSLLQ), biased, U8(fractionBits)) })
	}
}

// held loads a constant once for a whole batch, unless it is in a register already.
func (l lanes) held(constant Op) Op {
	if l.hasMasks {
		return constant
	}
	return l.loadAll(constant)
}

// polynomials takes the terms from the constant one up.
func (l lanes) polynomials(terms []Op, xs ...vector) []vector {
	sums := forEach(xs, func(vector) vector { return l.loadAll(terms[len(terms)-1]) })
	for power := len(terms) - 2; power >= 0; power-- {
		for i, x := range xs {
			l.pick(VFMADD213PS, VFMADD213PD)(terms[power], x, sums[i])
		}
	}
	return sums
}

// A batched function takes several vectors through each of its stages in turn. One vector's steps wait for each other,
// and a processor looks too few instructions ahead to fill that time with the next vector's.
type batched func(xs ...vector) []vector

// batch is the number of vectors that a batched function has registers for.
func (l lanes) batch() int { return 16 / l.size }

func forEach(xs []vector, f func(x vector) vector) (results []vector) {
	for _, x := range xs {
		results = append(results, f(x))
	}
	return results
}

// exponential gives the code for exp(x), by a Taylor series that is exact to well under an ulp.
func (l lanes) exponential() batched {
	split, degree := l.powerSplitter(1), map[int]int{4: 7, 8: 13}[l.size]
	terms, factorial := []Op{l.float(1)}, 1.0
	for power := 1; power <= degree; power++ {
		factorial *= float64(power)
		terms = append(terms, l.float(1/factorial))
	}
	return func(xs ...vector) []vector {
		rs, powers := split(xs)
		results := l.polynomials(terms, rs...)
		for i, result := range results {
			l.pick(VMULPS, VMULPD)(powers[i], result, result)
		}
		return results
	}
}

// logistic gives the code for the sigmoid. It has to divide anyway, so exp(r) is a Padé approximant,
// p(r) / p(-r), which takes fewer steps than a series.
func (l lanes) logistic() batched {
	split, degree := l.powerSplitter(-1), map[int]int{4: 3, 8: 6}[l.size]
	var evenAndOdd [2][]Op
	for k, term := 0, 1.0; k <= degree; k++ {
		evenAndOdd[k%2] = append(evenAndOdd[k%2], l.float(term))
		term *= float64(degree-k) / float64((2*degree-k)*(k+1))
	}
	return func(xs ...vector) (results []vector) {
		rs, powers := split(xs)
		evenTerms, oddTerms := slices.Clone(evenAndOdd[0]), slices.Clone(evenAndOdd[1])
		evenTerms[0], oddTerms[0] = l.held(evenTerms[0]), l.held(oddTerms[0])
		for i, r := range rs {
			square := l.apply(l.pick(VMULPS, VMULPD), r, r)
			rising, odd := l.polynomials(evenTerms, square)[0], l.polynomials(oddTerms, square)[0]
			falling := l.loadAll(rising)
			l.pick(VFMADD231PS, VFMADD231PD)(r, odd, rising)
			l.pick(VFNMADD231PS, VFNMADD231PD)(r, odd, falling)
			l.pick(VFMADD213PS, VFMADD213PD)(rising, powers[i], falling)
			results = append(results, l.apply(l.pick(VDIVPS, VDIVPD), rising, falling))
		}
		return results
	}
}

// inBatches is each for a body that takes a batch of whole vectors, or one vector, or the part.
func (s span) inBatches(body func(index scalar, vectors int, p part)) {
	index, end := number(0), copyOf(s.n)
	ANDQ(I32(-s.batch()*s.count()), end)
	unless(JEQ, func() { stepFrom(index, end, s.batch()*s.count(), func(i scalar) { body(i, s.batch(), part{}) }) })
	CMPQ(index, s.whole)
	unless(JEQ, func() { stepFrom(index, s.whole, s.count(), func(i scalar) { body(i, 1, part{}) }) })
	CMPQ(s.whole, s.n)
	unless(JEQ, func() { body(s.whole, 1, s.rest) })
}

// loadBatch also prefetches, for a busy kernel.
func (l lanes) loadBatch(source Mem, vectors int, p part) (xs []vector) {
	prefetchFar(lines(source, vectors*l.bytes)...)
	for v := range vectors {
		xs = append(xs, l.load(source.Offset(v*l.bytes), p))
	}
	return xs
}

func (l lanes) storeBatch(results []vector, target Mem, p part) {
	prefetchFar(lines(target, len(results)*l.bytes)...)
	for v, result := range results {
		l.store(result, target.Offset(v*l.bytes), p)
	}
}

func (l lanes) mapElements(f batched) {
	dst, src := argument("dst"), argument("src")
	streaming(func() {
		l.span(argument("n")).inBatches(func(i scalar, vectors int, p part) {
			l.storeBatch(f(l.loadBatch(element(src, i, l.size), vectors, p)...), element(dst, i, l.size), p)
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

func (l lanes) streamSigmoid() {
	const step = 32 // simd.StreamedAtOnce
	l.kernel("streamSigmoid", "(p Streamed)", "k.StreamSigmoid = %s")
	dst, kept, src, ahead, logistic := argument("Dst"), argument("Kept"), argument("Src"), newLookahead().inRegisters(), l.logistic()
	stepTo(argument("N"), step, func(i scalar) {
		ahead.visit(step * l.size)
		xs := make([]vector, step/l.count())
		for v := range xs {
			xs[v] = l.loadAll(element(src, i, l.size).Offset(v * l.bytes))
		}
		for v, result := range logistic(xs...) {
			VMOVNTPS(result, element(dst, i, l.size).Offset(v*l.bytes))
			VMOVUPS(result, element(kept, i, l.size).Offset(v*l.bytes))
		}
	})
	finish()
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
			l.storeFloatsAs(t, logistic(l.loadAsFloats(t, element(src, i, t.size)))[0], element(dst, i, t.size))
		})
		l.storeFloatsAs(t, logistic(tail)[0], element(dst, last, t.size))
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
			weight := exponential(l.apply(VSUBPS, l.load(from, p), highest))[0]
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
	rows := argument("rows")
	eachRow := func(test func()) {
		repeat(rows, func() {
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
		CMPQ(last, U8(l.count()))
		unless(JGT, func() { // two vectors, which need no loop
			first, second := l.loadAll(at(limits)), l.loadAll(element(limits, last, l.size))
			inRow := func() reg.Register {
				prefetch(at(src))
				found := l.compare(less, first, at(src))
				l.either(l.compare(less, second, element(src, last, l.size)), found)
				return found
			}
			if !l.hasMasks {
				countDown(rows, 4, func() {
					var found [4]reg.Register
					for i := range found {
						found[i] = inRow()
						ADDQ(stride, src)
					}
					VMOVD(l.anyOfEach(found), at(dst))
					ADDQ(U8(4), dst)
				})
				TESTQ(rows, rows)
				unless(JNE, finish)
			}
			eachRow(func() { l.testAny(inRow()) })
		})
		eachRow(func() {
			found := above(last)
			stepTo(last, l.count(), func(i scalar) { l.either(above(i), found) })
			l.testAny(found)
		})
	})
}

// anyOfEach gives a bool for each of four AVX2 conditions, in the first bytes of a vector.
func (l lanes) anyOfEach(conditions [4]reg.Register) vector {
	packed := l.apply(VPACKSSWB, l.apply(VPACKSSDW, conditions[0], conditions[1]), l.apply(VPACKSSDW, conditions[2], conditions[3]))
	found := XMM()
	VEXTRACTI128(U8(1), packed, found)
	VPOR(packed.AsX(), found, found)
	VPMINUD(lanes{l.isa, 4}.bits(1), found, found)
	VPSHUFB(lanes{l.isa, 4}.bits(0x0c080400), found, found)
	return found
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

// addWidened adds float32s in pairs, and those to float64 sums.
func (l lanes) addWidened(x, sums vector) {
	pairs := l.highHalf(x)
	VADDPS(l.lowHalf(x), pairs, pairs)
	VADDPD(l.convert(VCVTPS2PD, pairs), sums, sums)
}

func (l lanes) reciprocalOfTotal(sums vector) vector {
	total := lanes{l.isa, 8}.across(VADDPD, sums).AsX()
	VCVTSD2SS(total, total, total)
	VDIVSS(total, l.loadAll(l.float(1)).AsX(), total)
	return l.broadcast(total)
}

// softmax fetches the next row while it takes the exponentials of this one, since its other passes would only wait.
func (l lanes) softmax() {
	l.floatKernel("Softmax", rowMapSignature)
	dst, src, row, exponential := argument("dst"), argument("src"), l.span(argument("cols")), l.exponential()
	lastRow := argument("rows")
	DECQ(lastRow)
	IMULQ(row.n, lastRow)
	LEAQ(element(src, lastRow, l.size), lastRow)
	l.eachRow(row.n, []scalar{dst, src}, func() {
		maxima := l.loadBatch(at(src), l.batch(), part{})
		stepOverlapping(row.n, len(maxima)*l.count(), func(i scalar) {
			for v, highest := range maxima {
				VMAXPS(element(src, i, l.size).Offset(v*l.bytes), highest, highest)
			}
		})
		highest := l.across(VMAXPS, l.apply(VMAXPS, l.apply(VMAXPS, maxima[0], maxima[1]), l.apply(VMAXPS, maxima[2], maxima[3])))
		sums, next := l.zero(), GP64()
		LEAQ(element(src, row.n, l.size), next)
		CMPQ(next, lastRow)
		CMOVQHI(src, next) // prefetching an unmapped page is slow
		row.inBatches(func(i scalar, vectors int, p part) {
			for _, line := range lines(element(next, i, l.size), vectors*l.bytes) {
				PREFETCHT1(line)
			}
			prefetchFar(lines(element(src, i, l.size), vectors*l.bytes)...)
			xs := make([]vector, vectors)
			for v := range xs {
				xs[v] = l.apply(VSUBPS, l.loadOr(element(src, i, l.size).Offset(v*l.bytes), p, l.float(math.Inf(-1))), highest)
			}
			weights := exponential(xs...)
			l.storeBatch(weights, element(dst, i, l.size), p)
			for ; len(weights) > 1; weights = weights[2:] {
				weights = append(weights, l.apply(VADDPS, weights[0], weights[1]))
			}
			l.addWidened(weights[0], sums)
		})
		scale := l.reciprocalOfTotal(sums)
		row.inBatches(func(i scalar, vectors int, p part) {
			for v := range vectors {
				place := element(dst, i, l.size).Offset(v * l.bytes)
				l.store(l.apply(VMULPS, l.load(place, p), scale), place, p)
			}
		})
	})
}

func (l lanes) divideBySum() {
	l.floatKernel("DivideBySum", rowMapSignature)
	dst, src, row := argument("dst"), argument("src"), l.span(argument("cols"))
	l.eachRow(row.n, []scalar{dst, src}, func() {
		sums := l.zero()
		row.each(func(i scalar, p part) {
			l.addWidened(l.load(element(src, i, l.size), p), sums)
		})
		row.mapRow(dst, src, VMULPS, l.reciprocalOfTotal(sums))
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
