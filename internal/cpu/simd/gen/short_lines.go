package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// A band is a row for each lane of a vector: some from the first half of a table, and as many from the second.
type band struct {
	lanes
	halves         []scalar // at the next column
	stride, triple scalar
}

func (w sweeper) newBand() band {
	b := band{lanes: lanes{w.isa, w.input.size}, stride: argument("Stride"), triple: GP64()}
	LEAQ(element(b.stride, b.stride, 2), b.triple)
	return b
}

// alongShortRows transposes a band in registers, and folds its columns in turn.
func (w sweeper) alongShortRows() {
	b := w.newBand()
	perHalf, half, second := b.count()/2, argument("Rows"), argument("Rows")
	INCQ(half)
	SHRQ(U8(1), half)
	CMPQ(half, U8(perHalf))
	unless(JGE, func() { MOVQ(I32(perHalf), half) })
	SUBQ(half, second)
	stepOverlapping(half, perHalf, func(row scalar) {
		first, gap := copyOf(row), copyOf(second)
		IMULQ(b.stride, first)
		ADDQ(parameter("Src"), first)
		IMULQ(b.stride, gap)
		b.halves = spacedBy(first, gap, 2)
		for _, half := range b.halves {
			for row := range perHalf {
				prefetch(b.row(half, row))
			}
		}
		results := w.foldColumns(b)
		for i, row := range spacedBy(copyOf(row), second, 2) {
			dst := element(argument("Dst"), row, w.size)
			if len(results) > 1 {
				VMOVUPS(results[i].value, dst)
				continue
			}
			if VMOVUPS(halfOf(results[0].value, i), dst); !w.locates {
				continue
			}
			columns := halfOf(results[0].found, i)
			if w.size == 4 {
				narrow := columns
				columns = YMM()
				VPMOVSXDQ(narrow, columns)
			}
			VMOVUPS(columns, element(argument("Found"), row, 8))
		}
	})
	finish()
}

func halfOf(v vector, which int) Op {
	if which == 0 {
		return v.AsX()
	}
	high := XMM()
	VEXTRACTF128(U8(1), v, high)
	return high
}

// foldColumns gives one vector of results, or one for each half of the band if they are wider than the input.
func (w sweeper) foldColumns(b band) []running {
	results, here := make([]running, w.size/b.size), w.zero()
	for i := range results {
		results[i] = w.begin(w.neutral())
	}
	take := func(columns ...vector) {
		for _, column := range columns {
			if len(results) == 1 {
				w.take(results[0], column, here)
			}
			for i := 0; len(results) > 1 && i < len(results); i++ {
				w.take(results[i], w.widened(halfOf(column, i)), nil)
			}
			if w.locates {
				VPADDD(w.bits(1), here, here)
			}
		}
		advance(b.halves, U8(len(columns)*b.size))
	}
	left := argument("Cols")
	if b.size == 4 {
		countDown(left, 4, func() { take(b.fourColumns()...) })
	}
	countDown(left, 2, func() { take(b.twoColumns(0)...) })
	TESTQ(left, left)
	unless(JEQ, func() { take(b.twoColumns(-b.size)[1]) })
	return results
}

// neutral gives the value that changes no extreme.
func (w sweeper) neutral() Op {
	sign := uint64(1) << (8*w.size - 1)
	lowest, highest := sign, sign-1
	switch {
	case w.input.isFloat():
		highest = map[int]uint64{4: 0xff << 23, 8: 0x7ff << 52}[w.size]
		lowest = sign | highest
	case !w.input.signed:
		lowest, highest = 0, sign|highest
	}
	return w.bits(map[string]uint64{"Max": lowest, "Min": highest}[w.op])
}

// row gives one of the four rows from base.
func (b band) row(base scalar, row int) Mem {
	return []Mem{at(base), element(base, b.stride, 1), element(base, b.stride, 2), element(base, b.triple, 1)}[row]
}

// pair reads 16 bytes of a row of each half.
func (b band) pair(row, offset int) vector {
	v := YMM()
	VMOVUPS(b.row(b.halves[0], row).Offset(offset), v.AsX())
	VINSERTF128(U8(1), b.row(b.halves[1], row).Offset(offset), v, v)
	return v
}

func (b band) unpacked(low, high func(...Op), x, y vector) []vector {
	return []vector{b.apply(low, x, y), b.apply(high, x, y)}
}

func (b band) fourColumns() []vector {
	top := b.unpacked(VUNPCKLPS, VUNPCKHPS, b.pair(0, 0), b.pair(1, 0))
	bottom := b.unpacked(VUNPCKLPS, VUNPCKHPS, b.pair(2, 0), b.pair(3, 0))
	return append(b.unpacked(VUNPCKLPD, VUNPCKHPD, top[0], bottom[0]), b.unpacked(VUNPCKLPD, VUNPCKHPD, top[1], bottom[1])...)
}

func (b band) twoColumns(offset int) []vector {
	if b.size == 8 {
		return b.unpacked(VUNPCKLPD, VUNPCKHPD, b.pair(0, offset), b.pair(1, offset))
	}
	words := lanes{b.isa, 8}
	twoRows := func(row int) vector {
		v := words.broadcast(b.row(b.halves[0], row).Offset(offset))
		for word := 1; word < 4; word++ {
			VBLENDPD(U8(1<<word), words.broadcast(b.row(b.halves[word/2], row+word%2).Offset(offset)), v, v)
		}
		return v
	}
	top, bottom, even, odd := twoRows(0), twoRows(2), YMM(), YMM()
	VSHUFPS(U8(0x88), bottom, top, even)
	VSHUFPS(U8(0xdd), bottom, top, odd)
	return []vector{even, odd}
}
