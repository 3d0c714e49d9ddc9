package main

import (
	"fmt"
	"math"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// The kernels that reduce or search one dense run of at least a vector of elements.

// runChains accumulators take turns, since each waits for its own last result.
const runChains = 4

func (s isa) floatRunKernels() {
	for _, t := range []elementType{float32Type, float64Type} {
		for _, r := range s.floatReducers(t) {
			r.foldRun()
		}
		lanes{s, t.size}.firstMatch(t)
	}
}

func (r reducer) foldRun() {
	r.kernel(r.name("FoldRun"), mapSignature, fmt.Sprintf("longRuns(&%s, %%s, %d)", r.entry("FoldRun"), r.count()))
	streaming(func() {
		src, left, step := argument("src"), argument("n"), r.count()*r.input.size
		var chains [runChains]vector
		for i := range chains {
			if r.op == "Sum" {
				chains[i] = r.zero()
			} else {
				chains[i] = r.loadAll(at(src))
			}
		}
		// Noting the NaNs apart keeps a maximum's chain one instruction long.
		notesNaNs, nans := r.input.isFloat() && r.op != "Sum", r.zero()
		take := func(chain vector, x vector) {
			if notesNaNs {
				VORPS(r.compare(unordered, x, x), nans, nans)
			}
			VMOVAPS(r.combineNumbers(chain, x), chain)
		}
		load := func(offset int, p part) vector { return r.loadWidened(at(src).Offset(offset), r.input.size, p) }
		countDown(left, runChains*r.count(), func() {
			prefetchFar(lines(at(src), runChains*step)...)
			for i, chain := range chains {
				take(chain, load(i*step, part{}))
			}
			ADDQ(I32(runChains*step), src)
		})
		countDown(left, r.count(), func() {
			take(chains[0], load(0, part{}))
			ADDQ(I32(step), src)
		})
		if r.op == "Sum" {
			take(chains[1], load(0, r.firstLanes(left)))
		} else { // overlapping the elements before
			LEAQ(element(src, left, r.input.size), src)
			take(chains[1], load(-step, part{}))
		}
		all := r.combineNumbers(r.combineNumbers(chains[0], chains[1]), r.combineNumbers(chains[2], chains[3]))
		all = r.across(func(v ...Op) { VMOVAPS(r.combineNumbers(v[0].(vector), v[1].(vector)), v[2]) }, all)
		if notesNaNs {
			r.testAny(nans)
			unless(JEQ, func() { VMOVUPS(r.float(math.NaN()), all) })
		}
		result := GP64()
		VMOVQ(all.AsX(), result)
		storeBits(result, r.size, argument("dst"))
		finish()
	})
}

// combineNumbers gives a op b in a new vector. A maximum or minimum may lose a NaN.
func (r reducer) combineNumbers(a, b vector) vector {
	if r.input.isFloat() {
		return r.apply(r.floatOp(), a, b)
	}
	return r.combineIntegers(a, b)
}

func (l lanes) firstMatch(t elementType) {
	l.kernel("firstMatch"+t.name, "(src, extreme addr, n, stride int) int",
		fmt.Sprintf("denseMatches(&k.Of[core.%s].FirstMatch, %%s, %d, %d)", t.name, t.size, l.count()))
	src, wanted := argument("src"), l.vector()
	map[int]func(...Op){1: VPBROADCASTB, 2: VPBROADCASTW, 4: VPBROADCASTD, 8: VPBROADCASTQ}[t.size](at(argument("extreme")), wanted)
	stepOverlapping(argument("n"), l.count(), func(i scalar) {
		x := l.loadAll(element(src, i, t.size))
		var matches reg.Register
		switch {
		case t.isFloat(): // if any element is NaN, so is the extreme
			matches = l.apply(VORPS, l.compare(equal, x, wanted), l.compare(unordered, x, x))
		case t == boolType:
			matches = l.apply(VPCMPEQB, l.apply(VPCMPEQB, x, l.zero()), l.zero())
		default:
			matches = l.test(map[int]func(...Op){1: VPCMPEQB, 2: VPCMPEQW, 4: VPCMPEQD, 8: VPCMPEQQ}[t.size], x, wanted)
		}
		l.finishAtFirst(matches, i)
	})
	finishWith(number(0))
}

// finishAtFirst returns base plus the first lane in which a condition holds, if there is one.
func (l lanes) finishAtFirst(condition reg.Register, base scalar) {
	bytes := GP64()
	VPMOVMSKB(condition, bytes.As32())
	TESTL(bytes.As32(), bytes.As32())
	unless(JEQ, func() {
		TZCNTL(bytes.As32(), bytes.As32())
		SHRQ(U8(bits.TrailingZeros(uint(l.size))), bytes)
		ADDQ(base, bytes)
		finishWith(bytes)
	})
}

func (s isa) commonPrefix() {
	s.kernel("commonPrefix", "(a, b addr, n int) int", "k.CommonPrefix = %s")
	l, a, b, n := lanes{s, 1}, argument("a"), argument("b"), argument("n")
	stepOverlapping(n, l.count(), func(i scalar) {
		same := l.apply(VPCMPEQB, l.loadAll(element(a, i, 1)), element(b, i, 1))
		l.finishAtFirst(l.apply(VPCMPEQB, same, l.zero()), i)
	})
	finishWith(n)
}
