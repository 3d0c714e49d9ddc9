package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// numberRows reads each id once, so that its results agree even if another thread rewrites the ids.
func (s isa) numberRows() {
	s.kernel("numberRows", "(numbers, continues, ids addr, n, stride int, base, last uint32) (steps int)", "k.NumberRows = %s")
	words, numbers, continues := lanes{s, 4}, argument("numbers"), argument("continues")
	ids, stride := argument("ids"), argument("stride")
	inEachLane := func(name string) vector {
		v := XMM()
		VMOVQ(argument(name), v)
		return words.broadcast(v)
	}
	base, last, before, steps := inEachLane("base"), inEachLane("last"), s.loadAll(words.bits(1<<32-1)), s.zero()
	walk := func(load func(first Mem) vector) {
		stepTo(argument("n"), words.count(), func(row scalar) {
			number, previous := s.apply(VPMINUD, s.apply(VPSUBD, load(at(ids)), base), last), s.vector()
			VPERM2I128(U8(0x21), number, before, previous)
			VPALIGNR(U8(12), previous, number, previous)
			VMOVUPS(number, element(numbers, row, 4))
			VMOVUPS(s.apply(VPCMPEQD, number, previous), element(continues, row, 4))
			VORPS(s.apply(VPSUBD, number, previous), steps, steps)
			VMOVAPS(number, before)
			PREFETCHT0(at(ids).Offset(prefetchDistance / 2))
			LEAQ(element(ids, stride, 8), ids)
		})
		all := GP64()
		VMOVD(words.across(VORPS, steps).AsX(), all.As32())
		finishWith(all)
	}
	CMPQ(stride, U8(4))
	unless(JNE, func() { walk(func(first Mem) vector { return s.loadAll(first) }) })
	CMPQ(stride, U8(8))
	unless(JNE, func() {
		walk(func(first Mem) vector { // the last load ends with the last id, which may be an int32 of a table
			v := s.loadAll(first)
			VSHUFPS(U8(0xd8), first.Offset(28), v, v)
			VPERMQ(U8(0xd8), v, v)
			return v
		})
	})
	rows := pitchOf("stride")
	walk(func(first Mem) vector {
		row := GP64()
		LEAQ(first, row)
		next := rows.walk(row)
		v := words.broadcast(next())
		for lane := 1; lane < words.count(); lane++ {
			VPBLENDD(U8(1<<lane), words.broadcast(next()), v, v)
		}
		return v
	})
}

// ascending compares whole vectors, one from each quarter at a time, and heeds only the lanes that are a whole number
// of steps along.
func (l lanes) ascending() {
	dtype := fmt.Sprint("Int", 8*l.size)
	l.kernel("ascending"+dtype, "(src addr, n, step int) int", "k.Of[core."+dtype+"].Ascending = %s")
	step, heeded, advance, rows := argument("step"), number(0), number(0), number(0)
	Label("lane")
	BTSQ(advance, heeded)
	ADDQ(step, advance)
	INCQ(rows)
	CMPQ(advance, U8(l.count()))
	JLT(LabelRef("lane"))

	quarter, checked := argument("n"), number(0)
	SUBQ(U8(l.count()+1), quarter)
	SARQ(U8(2), quarter)
	unless(JGT, func() { finishWith(checked) })
	gap := GP64()
	IMUL3Q(U8(l.size), quarter, gap)
	IMULQ(step, gap)
	places := spacedBy(argument("src"), gap, streams)
	streaming(func() {
		compare := newLabel("compare")
		Label(compare)
		var falls reg.Register
		for _, place := range places {
			prefetch(at(place))
			found := l.test(l.pick(VPCMPGTD, VPCMPGTQ), l.loadAll(at(place)), element(place, step, l.size))
			if falls != nil {
				l.either(falls, found)
			}
			falls = found
			LEAQ(element(place, advance, l.size), place)
		}
		TESTQ(heeded, l.bitmask(falls))
		unless(JEQ, func() { finishWith(checked) })
		ADDQ(rows, checked)
		CMPQ(checked, quarter)
		JLT(LabelRef(compare))
		SHLQ(U8(2), quarter)
		finishWith(quarter)
	})
}
