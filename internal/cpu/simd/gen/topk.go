package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

func (s isa) topKKernels() {
	l := lanes{s, 4}
	l.orderKeys()
	l.popHighest()
	l.exceeding()
}

func (l lanes) orderKeys() {
	l.kernel("orderKeys", mapSignature, "k.OrderKeys = %s")
	highest, zero := l.loadAll(l.bits(math.MaxInt32)), l.zero()
	key := func(x vector) vector {
		magnitude := l.apply(VANDPS, x, highest)
		signed := l.choose(l.test(VPCMPGTD, zero, x), l.apply(VPSUBD, zero, magnitude), magnitude)
		return l.choose(l.compare(ordered, x, x), signed, highest)
	}
	l.mapElements(func(xs ...vector) []vector { return forEach(xs, key) })
}

func (l lanes) popHighest() {
	l.kernel("popHighest", "(dst, keys addr, rows, cols, dstStride int)", "k.PopHighest = %s")
	l.fitted(parameter("cols"), lanes.popFromRows)
}

func (l lanes) popFromRows() {
	dst, keys, dstStride, row := argument("dst"), argument("keys"), argument("dstStride"), l.span(argument("cols"))
	lowest, step, first := l.loadAll(l.bits(1<<31)), l.bits(uint64(l.count())), l.loadAll(laneNumbers())
	repeat(argument("rows"), func() {
		best, bestCols, cols := l.loadAll(lowest), l.loadAll(first), l.loadAll(first)
		row.each(func(i scalar, p part) {
			x := l.loadOr(element(keys, i, 4), p, lowest)
			VMOVAPS(l.choose(l.test(VPCMPGTD, x, best), cols, bestCols), bestCols)
			VPMAXSD(x, best, best)
			VPADDD(step, cols, cols)
		})
		winners := l.choose(l.test(VPCMPEQD, best, l.across(VPMAXSD, best)), bestCols, lowest)
		col := GP64()
		VMOVD(l.across(VPMINUD, winners).AsX(), col.As32())
		MOVQ(col, at(dst))
		ADDQ(dstStride, dst)
		LEAQ(element(keys, row.n, 4), keys)
	})
	// Striking them out in a second pass keeps the rows of the first independent.
	dst, keys = argument("dst"), argument("keys")
	l.eachRow(row.n, []scalar{keys}, func() {
		MOVL(U32(1<<31), element(keys, copyOf(at(dst)), 4))
		ADDQ(dstStride, dst)
	})
}

func (l lanes) exceeding() {
	l.kernel("exceeding", "(dst, src addr, n int, bound float32)", "k.Exceeding = %s")
	dst, src, bound := argument("dst"), argument("src"), l.broadcast(Load(Param("bound"), XMM()))
	streaming(func() {
		l.span(argument("n")).each(func(i scalar, p part) {
			prefetch(element(src, i, 4))
			x := l.loadOr(element(src, i, 4), p, bound)
			storeBits(l.bitmask(l.compare(notAtMost, x, bound)), l.count()/8, dst)
		})
		finish()
	})
}
