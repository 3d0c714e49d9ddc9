package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// twins gives the signed and the unsigned integer of a size.
func twins(size int) (both []elementType) {
	for _, t := range integerTypes {
		if t.size == size {
			both = append(both, t)
		}
	}
	return both
}

func (s isa) integerCasts() {
	for size := 1; size <= 8; size *= 2 {
		to, l := twins(size), lanes{s, size}
		l.bytes = min(s.bytes, 16*size) // a cast's steps are at most 16 elements
		for _, from := range integerTypes {
			switch {
			case from.size < size:
				l.cast(from, to[0], func(dst, src Mem) { VMOVUPS(l.loadExtended(from, src), dst) })
				installCast(from, to[1])
			case from.size > size && from.signed:
				narrow := lanes{isa{s.name, 16, false}, size}
				narrow.cast(from, to[0], func(dst, src Mem) { VMOVUPS(narrow.loadTruncated(from.size, src), dst) })
				installCast(from, to[1])
				installCast(twins(from.size)[1], to[0])
				installCast(twins(from.size)[1], to[1])
			}
		}
		l.cast(boolType, to[0], func(dst, src Mem) { VMOVUPS(l.apply(VPMINUB, l.loadExtended(boolType, src), l.bits(1)), dst) })
		if installCast(boolType, to[1]); size == 1 {
			installCast(uint8Type, boolType)
		}
	}
	wide := lanes{s, 8}
	for _, from := range integerTypes {
		wide.cast(from, float64Type, func(dst, src Mem) { VMOVUPS(floats{wide}.loadIntegers(from, src), dst) })
	}
}

// loadExtended reads integers that are no wider than the lanes.
func (l lanes) loadExtended(t elementType, src Mem) vector {
	if t.size == l.size {
		return l.loadAll(src)
	}
	signedOrNot := map[[2]int][2]func(...Op){
		{1, 2}: {VPMOVSXBW, VPMOVZXBW}, {1, 4}: {VPMOVSXBD, VPMOVZXBD}, {1, 8}: {VPMOVSXBQ, VPMOVZXBQ},
		{2, 4}: {VPMOVSXWD, VPMOVZXWD}, {2, 8}: {VPMOVSXWQ, VPMOVZXWQ}, {4, 8}: {VPMOVSXDQ, VPMOVZXDQ},
	}[[2]int{t.size, l.size}]
	if t.signed {
		return l.convert(signedOrNot[0], src)
	}
	return l.convert(signedOrNot[1], src)
}

// loadTruncated fills 16 bytes with the low parts of integers of the given size.
func (l lanes) loadTruncated(size int, src Mem) vector {
	if size == l.size {
		return l.loadAll(src)
	}
	wider := lanes{l.isa, 2 * l.size}
	first, second := wider.loadTruncated(size, src), wider.loadTruncated(size, src.Offset(wider.count()*size))
	if l.size == 4 {
		VSHUFPS(U8(0x88), second, first, first)
		return first
	}
	low := wider.bits(1<<(8*l.size) - 1)
	return l.apply(l.bySize(VPACKUSWB, VPACKUSDW), l.apply(VANDPS, first, low), l.apply(VANDPS, second, low))
}

// loadIntegers rounds integers that are no wider than the lanes. Only float64 lanes take those of their own size.
func (f floats) loadIntegers(t elementType, src Mem) vector {
	x := f.loadExtended(t, src)
	if t.size < 8 {
		return f.fromSmallIntegers(x)
	}
	high := f.apply(VPSRLQ, x, U8(32))
	if t.signed {
		high = f.apply(VPSUBQ, f.xor(high, f.bits(1<<31)), f.bits(1<<31))
	}
	return f.mulAdd(f.fromSmallIntegers(high), f.float(1<<32), f.fromSmallIntegers(f.and(x, f.bits(1<<32-1))))
}
