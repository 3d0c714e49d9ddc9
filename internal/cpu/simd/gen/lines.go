package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// The kernels that reduce many lines of an array in one call.

const (
	equalTo  = U8(0x00) // a predicate of a float comparison
	sumLanes = 8        // simd.SumLanes
)

func (s isa) lineKernels() {
	for _, t := range []elementType{float32Type, float64Type} {
		lanes{s, 8}.sumRuns(t)
		lanes{s, t.size}.matchDown(t, fmt.Sprintf("k.Of[core.%s].MatchDown = %%s", t.name))
	}
	for _, t := range []elementType{int32Type, int64Type} {
		lanes{s, t.size}.matchDown(t, fmt.Sprintf(
			"k.Of[core.Int%[1]d].MatchDown, k.Of[core.Uint%[1]d].MatchDown = %%[1]s, %%[1]s", 8*t.size))
	}
}

func (l lanes) sumRuns(t elementType) {
	l.kernel("sumRuns"+t.name, "(dst, src addr, runs, n, stride int)", "k.Of[core."+t.name+"].SumRuns = %s")
	dst, src, stride, whole, left := argument("dst"), argument("src"), argument("stride"), argument("n"), argument("n")
	ANDQ(I32(-sumLanes), whole)
	SUBQ(whole, left)
	rest := make([]part, sumLanes/l.count())
	for i := range rest {
		rest[i] = l.firstLanes(left)
		SUBQ(U8(l.count()), left)
	}
	streaming(func() {
		repeat(argument("runs"), func() {
			sums := make([]vector, len(rest))
			for i := range sums {
				sums[i] = l.zero()
			}
			add := func(index scalar, parts []part) {
				for i, sum := range sums {
					VADDPD(l.loadWidened(element(src, index, t.size).Offset(i*l.count()*t.size), t.size, parts[i]), sum, sum)
				}
			}
			stepTo(whole, sumLanes, func(index scalar) {
				prefetchFar(element(src, index, t.size))
				add(index, make([]part, len(sums)))
			})
			CMPQ(whole, parameter("n"))
			unless(JEQ, func() { add(whole, rest) })
			for _, sum := range sums[1:] {
				VADDPD(sum, sums[0], sums[0])
			}
			VMOVSD(l.across(VADDPD, sums[0]).AsX(), at(dst))
			ADDQ(U8(8), dst)
			ADDQ(stride, src)
		})
		finish()
	})
}

// matchDown goes up each strip of columns, so that the last match that it notes is the first.
func (l lanes) matchDown(t elementType, install string) {
	l.kernel("matchDown"+t.name, "(dst, src, extremes addr, rows, cols, stride int)", install)
	dst, extremes, stride, bottom := argument("dst"), argument("extremes"), argument("stride"), argument("rows")
	DECQ(bottom)
	IMULQ(stride, bottom)
	ADDQ(parameter("src"), bottom)
	one := l.bits(1)
	l.span(argument("cols")).each(func(col scalar, p part) {
		src, wanted := copyOf(bottom), l.load(element(extremes, col, t.size), p)
		row, found := l.broadcast(parameter("rows")), l.zero()
		repeat(parameter("rows"), func() {
			l.pick(VPSUBD, VPSUBQ)(one, row, row)
			x := l.load(element(src, col, t.size), p)
			var matches reg.Register
			if t.isFloat() {
				matches = l.compare(equalTo, x, wanted)
				l.either(l.compare(unordered, x, x), matches)
			} else {
				matches = l.test(l.pick(VPCMPEQD, VPCMPEQQ), x, wanted)
			}
			VMOVAPS(l.choose(matches, row, found), found)
			SUBQ(stride, src)
		})
		l.store(found, element(dst, col, t.size), p)
	})
	finish()
}
