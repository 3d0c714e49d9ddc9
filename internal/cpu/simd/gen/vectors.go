package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// As in package simd.
const dotStreams, dotQueries, leastSquares = 4, 3, 0x1p-400

// vectorKernels need AVX2, whose eight lanes are the chains of a core.SearchPlan.
func (s isa) vectorKernels() {
	l := lanes{s, 4}
	for _, t := range append([]elementType{float32Type, {"Int8", 1, true}}, halfTypes...) {
		dotters := fmt.Sprintf("k.Of[core.%s].Dotters", t.name)
		fmt.Fprintf(&installers, "%s = &Dotters{MinCols: %d}\n", dotters, l.count())
		for queries := 1; queries <= dotQueries; queries++ {
			l.kernel(fmt.Sprint("dots", queries, t.name), "(p Dots)", fmt.Sprintf("%s.Of[%d] = %%s", dotters, queries))
			l.dots(t, queries, false)
		}
		l.kernel("dotsWithSquares"+t.name, "(p Dots)", dotters+".WithSquares = %s")
		l.dots(t, 1, true)
	}
	lanes{s, 8}.normalizeRows()
}

func (l lanes) loadRow(t elementType, source Mem) vector {
	if t == float32Type {
		return l.loadAll(source)
	}
	return l.loadAsFloats(t, source)
}

// lastColumns makes a function that loads the n columns which end a row, as the first lanes of a vector of zeros. Narrow
// types have no masked load, so it reads a whole vector that ends with them. No register is spare for its constants.
func (l lanes) lastColumns(n scalar) func(t elementType, lastVector Mem) vector {
	mask, order, count := AllocLocal(l.bytes), AllocLocal(l.bytes), XMM()
	VMOVUPS(l.firstLanes(n).mask, mask)
	VMOVQ(n, count)
	VMOVUPS(l.apply(VPSUBD, l.loadAll(laneNumbers()), l.broadcast(count)), order) // the shuffle takes it modulo 8
	return func(t elementType, lastVector Mem) vector {
		x := l.loadRow(t, lastVector)
		VPERMPS(x, l.loadAll(order), x)
		VANDPS(mask, x, x)
		return x
	}
}

func (l lanes) dots(t elementType, queries int, withSquares bool) {
	dst, src := argument("Dst"), argument("Src")
	gap, lastGap, queryStride := argument("Gap"), GP64(), argument("QueryStride")
	LEAQ(element(gap, gap, 2), lastGap)
	aheadStep, rest := argument("AheadStep"), argument("Cols")
	ANDQ(U8(7), rest)
	streams := func(first scalar) [dotStreams]Mem {
		return [...]Mem{at(first), element(first, gap, 1), element(first, gap, 2), element(first, lastGap, 1)}
	}
	loadLast := l.lastColumns(rest)
	repeat(parameter("Steps"), func() {
		row, ahead, query := copyOf(src), argument("Ahead"), argument("Queries")
		ADDQ(src, ahead)
		rows := streams(row)
		others := []Mem{at(query), element(query, queryStride, 1), element(query, queryStride, 2)}[:queries]
		sums := make([][dotStreams]vector, queries)
		if withSquares {
			sums = append(sums, [dotStreams]vector{})
		}
		for i := range len(sums) * dotStreams {
			sums[i/dotStreams][i%dotStreams] = l.zero()
		}
		accumulate := func(stream int, x vector, factor func(query int) vector) {
			for i := range queries {
				VFMADD231PS(factor(i), x, sums[i][stream])
			}
			if withSquares {
				VFMADD231PS(x, x, sums[queries][stream])
			}
		}
		multiply := func(count int) {
			for v := range count {
				var factors []vector
				for _, other := range others {
					factors = append(factors, l.loadAll(other.Offset(v*l.bytes)))
				}
				for stream, source := range rows {
					accumulate(stream, l.loadRow(t, source.Offset(v*l.count()*t.size)), func(i int) vector { return factors[i] })
				}
			}
			ADDQ(I32(count*l.count()*t.size), row)
			ADDQ(I32(count*l.bytes), query)
		}
		pairs := argument("Cols") // of vectors, since a prefetch for each one would slow the loads
		SHRQ(U8(4), pairs)
		unless(JEQ, func() {
			repeat(pairs, func() {
				multiply(2)
				for _, line := range streams(ahead) {
					PREFETCHT0(line)
				}
				ADDQ(aheadStep, ahead)
			})
		})
		TESTQ(I32(l.count()), parameter("Cols"))
		unless(JEQ, func() { multiply(1) })
		TESTQ(rest, rest)
		unless(JEQ, func() {
			LEAQ(element(row, rest, t.size).Offset(-l.count()*t.size), row)
			LEAQ(element(query, rest, 4).Offset(-l.bytes), query)
			for stream, source := range rows {
				accumulate(stream, loadLast(t, source), func(i int) vector { return loadLast(float32Type, others[i]) })
			}
		})
		target := copyOf(dst)
		if withSquares {
			SUBQ(parameter("DstStride"), target)
			sums[0], sums[1] = sums[1], sums[0]
		}
		for _, chains := range sums {
			l.storeTotals(chains, target)
			ADDQ(parameter("DstStride"), target)
		}
		ADDQ(parameter("Stride"), src)
		ADDQ(U8(4), dst)
	})
	finish()
}

// storeTotals adds up the lanes of each stream's vector, neighbours first.
func (l lanes) storeTotals(chains [dotStreams]vector, first scalar) {
	totals, target := chains[0], copyOf(first)
	VHADDPS(chains[1], totals, totals)
	VHADDPS(chains[3], chains[2], chains[2])
	VHADDPS(chains[2], totals, totals)
	VADDPS(l.highHalf(totals), totals.AsX(), totals.AsX())
	for stream := range dotStreams {
		VEXTRACTPS(U8(stream), totals.AsX(), at(target))
		ADDQ(parameter("DstGap"), target)
	}
}

func (l lanes) normalizeRows() {
	l.kernel("normalizeRows", "(dst, src addr, rows, cols int)", "k.NormalizeRows = %s")
	dst, src, row := argument("dst"), argument("src"), l.span(argument("cols"))
	lanes{l.isa, 4}.eachRow(row.n, []scalar{dst, src}, func() {
		sums := []vector{l.zero(), l.zero(), l.zero(), l.zero()}
		add := func(sum vector, source Mem, p part) {
			x := l.loadWidened(source, 4, p)
			VFMADD231PD(x, x, sum)
		}
		next, left := copyOf(src), copyOf(row.n)
		for _, chains := range []int{len(sums), 1} {
			countDown(left, chains*l.count(), func() {
				for i, sum := range sums[:chains] {
					add(sum, at(next).Offset(4*i*l.count()), part{})
				}
				ADDQ(I32(4*chains*l.count()), next)
			})
		}
		TESTQ(left, left)
		unless(JEQ, func() { add(sums[1], at(next), row.rest) })
		squares := l.across(VADDPD, l.apply(VADDPD, l.apply(VADDPD, sums[0], sums[1]), l.apply(VADDPD, sums[2], sums[3])))
		squares = l.apply(VMAXPD, l.loadAll(l.float(leastSquares)), squares) // which keeps a NaN
		scale := l.apply(VDIVPD, l.loadAll(l.float(1)), l.convert(VSQRTPD, squares))
		row.each(func(i scalar, p part) {
			PREFETCHT0(element(src, i, 4).Offset(prefetchDistance)) // nothing else fetches while a row is written
			l.storeRounded(l.apply(VMULPD, l.loadWidened(element(src, i, 4), 4, p), scale), element(dst, i, 4), p)
		})
	})
}
