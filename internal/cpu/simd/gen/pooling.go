package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// sumNarrow keeps all the lanes of a few columns in registers.
func (s isa) sumNarrow() {
	s.kernel("sumNarrow", "(p Narrow)", "k.SumNarrow = %s")
	l, cols, stride, ahead := lanes{s, 8}, argument("Cols"), pitchOf("Stride"), newLookahead()
	inUnitsOf := func(unit int) {
		stepOverlapping(cols, unit, func(col scalar) { l.sumInLanes(col, stride, ahead, part{exactly: unit % l.count()}) })
		finish()
	}
	CMPQ(cols, U8(l.count()))
	unless(JGE, func() { inUnitsOf(2) })
	inUnitsOf(l.count())
}

func (l lanes) sumInLanes(col scalar, stride pitch, ahead lookahead, p part) {
	sums, src, left := make([]vector, sumLanes), argument("Src"), argument("Rows")
	for i := range sums {
		sums[i] = l.zero()
	}
	LEAQ(element(src, col, 4), src)
	countDown(left, sumLanes, func() {
		ahead.visit(sumLanes * 4 * l.count())
		row := stride.walk(src)
		for _, sum := range sums {
			VADDPD(l.loadWidened(row(), 4, p), sum, sum)
		}
		LEAQ(element(src, stride.once, 4), src)
	})
	zeros := GP64()
	LEAQ(table("zeros", 0, 0), zeros)
	for lane := 1; lane < sumLanes; lane++ { // the remainder goes to the last lanes
		row := copyOf(src)
		CMPQ(left, U8(sumLanes-lane))
		CMOVQLT(zeros, row)
		VADDPD(l.loadWidened(at(row), 4, p), sums[lane], sums[lane])
		LEAQ(element(src, stride.once, 1), row)
		CMOVQGE(row, src)
	}
	for half := sumLanes / 2; half > 0; half /= 2 {
		for i := range half {
			VADDPD(sums[i+half], sums[i], sums[i])
		}
	}
	l.store(sums[0], element(argument("Dst"), col, 8), p)
}
