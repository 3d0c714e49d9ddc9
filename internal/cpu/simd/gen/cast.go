package main

import (
	"fmt"
	"math"
	"strings"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

const mapSignature = "(dst, src addr, n int)"

// An elementType is cast to and from float32 a vector at a time.
type elementType struct {
	name   string
	size   int
	signed bool
}

func (t elementType) isFloat() bool { return strings.Contains(t.name, "Float") }

var (
	boolType    = elementType{"Bool", 1, false}
	float32Type = elementType{"Float32", 4, true}
	float64Type = elementType{"Float64", 8, true}
	int32Type   = elementType{"Int32", 4, true}
	int64Type   = elementType{"Int64", 8, true}
	halfTypes   = []elementType{{"Float16", 2, true}, {"BFloat16", 2, true}}
)

func (s isa) casts() {
	l := lanes{s, 4}
	others := []elementType{
		boolType, {"Int8", 1, true}, {"Uint8", 1, false}, {"Int16", 2, true}, {"Uint16", 2, false}, int32Type,
		{"Float16", 2, true}, {"BFloat16", 2, true}, float64Type,
	}
	for _, other := range others {
		widen := func(dst, src Mem) { VMOVUPS(l.loadAsFloats(other, src), dst) }
		narrow := func(dst, src Mem) { l.storeFloatsAs(other, l.loadAll(src), dst) }
		if other.size != 2 || !other.isFloat() || s.hasMasks {
			l.cast(other, float32Type, widen)
			l.cast(float32Type, other, narrow)
			continue
		}
		// These surround each step on 16-bit floats, so they take two vectors at once.
		pair := lanes{s, 2}
		pair.cast(other, float32Type, func(dst, src Mem) {
			widen(dst, src)
			widen(dst.Offset(s.bytes), src.Offset(s.bytes/2))
		})
		pair.cast(float32Type, other, func(dst, src Mem) {
			inTurn := func() {
				narrow(dst, src)
				narrow(dst.Offset(s.bytes/2), src.Offset(s.bytes))
			}
			if other.name == "BFloat16" {
				l.storeBFloat16Pair(src, dst, inTurn)
			} else {
				inTurn()
			}
		})
	}
	for _, half := range halfTypes {
		l.cast(float64Type, half, func(dst, src Mem) {
			l.storeFloatsAs(half, l.narrowPair(s.roundToOdd(src), s.roundToOdd(src.Offset(s.bytes))), dst)
		})
	}
	wide := lanes{s, 8}
	l.cast(int64Type, boolType, func(dst, src Mem) {
		zero, one := s.zero(), s.loadAll(wide.float(1))
		isSet := func(m Mem) Op { return wide.choose(wide.test(VPCMPEQQ, zero, m), zero, one) }
		l.storeFloatsAs(boolType, l.narrowPair(isSet(src), isSet(src.Offset(s.bytes))), dst)
	})
	installCast(uint64Type, boolType)
	if s.bytes == 64 {
		wide.cast(float32Type, int64Type, func(dst, src Mem) {
			x := s.convert(VCVTPS2PD, src)
			VMOVUPS(wide.saturate(x, s.convert(VCVTTPD2QQ, x)), dst)
		})
		wide.cast(float64Type, int64Type, func(dst, src Mem) {
			VMOVUPS(wide.saturate(s.loadAll(src), s.convert(VCVTTPD2QQ, src)), dst)
		})
		wide.cast(int64Type, float32Type, func(dst, src Mem) {
			narrow := YMM()
			VCVTQQ2PS(src, narrow)
			VMOVUPS(narrow, dst)
		})
	}
}

func (l lanes) cast(from, to elementType, body func(dst, src Mem)) {
	l.kernel("cast"+from.name+"To"+to.name, mapSignature, "")
	installCast(from, to)
	dst, src := argument("dst"), argument("src")
	streaming(func() {
		tightLoop(argument("n"), l.count(), func(i scalar) {
			read, written := element(src, i, from.size), element(dst, i, to.size)
			prefetch(append(lines(read, l.count()*from.size), lines(written, l.count()*to.size)...)...)
			body(written, read)
		})
		finish()
	})
}

// installCast puts the kernel that was started last in the table.
func installCast(from, to elementType) {
	fmt.Fprintf(&installers, "k.installCast(core.%s, core.%s, %s, %s)\n", from.name, to.name, lastKernel, entryPoint())
}

func (s isa) convert(op func(...Op), source Op) vector {
	v := s.vector()
	op(source, v)
	return v
}

func (s isa) lowHalf(v vector) reg.Register {
	if s.bytes == 64 {
		return v.AsY()
	}
	return v.AsX()
}

func (s isa) highHalf(v vector) vector {
	half := vectorOf(s.bytes / 2)
	if s.bytes == 64 {
		VEXTRACTF64X4(U8(1), v, half)
	} else {
		VEXTRACTF128(U8(1), v, half)
	}
	return half
}

// narrowPair rounds two vectors of float64s to one of float32s.
func (l lanes) narrowPair(first, second Op) vector {
	both, high := l.vector(), vectorOf(l.bytes/2)
	if l.bytes == 64 {
		VCVTPD2PS(first, both.AsY())
		VCVTPD2PS(second, high)
		VINSERTF64X4(U8(1), high, both, both)
	} else {
		VCVTPD2PSY(first, both.AsX())
		VCVTPD2PSY(second, high)
		VINSERTF128(U8(1), high, both, both)
	}
	return both
}

// roundToOdd cuts float64s to 13 bits of fraction, and sets the last if any were lost. float32 holds such a
// number exactly, and it then rounds to 16 bits as the original would.
func (s isa) roundToOdd(src Mem) vector {
	const dropped = 1<<(52-13) - 1
	l, x := lanes{s, 8}, s.loadAll(src)
	carry := s.apply(VPADDQ, s.apply(VANDPS, x, l.bits(dropped)), l.bits(dropped))
	return s.apply(VANDPS, s.apply(VORPS, x, carry), l.bits(math.MaxUint64&^dropped))
}

func (l lanes) loadAsFloats(t elementType, src Mem) vector {
	switch t.name {
	case "Float16":
		return l.convert(VCVTPH2PS, src)
	case "BFloat16":
		return l.apply(VPSLLD, l.convert(VPMOVZXWD, src), U8(16))
	case "Float64":
		return l.narrowPair(src, src.Offset(l.bytes))
	case "Bool":
		return l.convert(VCVTDQ2PS, l.apply(VPMINUD, l.convert(VPMOVZXBD, src), l.bits(1)))
	case "Int32":
		return l.convert(VCVTDQ2PS, src)
	}
	widen := map[string]func(...Op){"Int8": VPMOVSXBD, "Uint8": VPMOVZXBD, "Int16": VPMOVSXWD, "Uint16": VPMOVZXWD}
	return l.convert(VCVTDQ2PS, l.convert(widen[t.name], src))
}

func (l lanes) storeFloatsAs(t elementType, x vector, dst Mem) {
	switch t.name {
	case "Float16":
		half := vectorOf(l.bytes / 2)
		VCVTPS2PH(U8(0), x, half)
		VMOVUPS(half, dst)
	case "BFloat16":
		rounded, quiet := l.roundHighHalf(x), l.apply(VORPS, x, l.bits(1<<22))
		l.storeNarrow(l.apply(VPSRLD, l.choose(l.compare(ordered, x, x), rounded, quiet), U8(16)), 2, false, dst)
	case "Float64":
		VMOVUPS(l.convert(VCVTPS2PD, l.lowHalf(x)), dst)
		VMOVUPS(l.convert(VCVTPS2PD, l.highHalf(x)), dst.Offset(l.bytes))
	case "Bool":
		l.storeBools(l.compare(notEqual, x, l.zero()), dst)
	case "Int32":
		VMOVUPS(l.saturate(x, l.convert(VCVTTPS2DQ, x)), dst)
	default:
		values, lowest := math.Ldexp(1, 8*t.size), 0.0
		if t.signed {
			lowest = -values / 2
		}
		x = l.choose(l.compare(ordered, x, x), x, l.zero())
		x = l.apply(VMINPS, l.apply(VMAXPS, x, l.float(lowest)), l.float(lowest+values-1))
		l.storeNarrow(l.convert(VCVTTPS2DQ, x), t.size, t.signed, dst)
	}
}

// roundHighHalf rounds the upper 16 bits of each lane to nearest even.
func (l lanes) roundHighHalf(x vector) vector {
	odd := l.apply(VANDPS, l.apply(VPSRLD, x, U8(16)), l.bits(1))
	return l.apply(VPADDD, l.apply(VPADDD, x, l.bits(0x7fff)), odd)
}

// storeBFloat16Pair narrows two AVX2 vectors at once, which takes half the work unless they hold a NaN.
func (l lanes) storeBFloat16Pair(src, dst Mem, withNaN func()) {
	first, second, done := l.loadAll(src), l.loadAll(src.Offset(l.bytes)), newLabel("done")
	l.testAny(l.compare(unordered, first, second))
	unless(JEQ, func() {
		withNaN()
		JMP(LabelRef(done))
	})
	narrow := func(x vector) vector { return l.apply(VPSRLD, l.roundHighHalf(x), U8(16)) }
	packed := l.apply(VPACKUSDW, narrow(first), narrow(second))
	VPERMQ(U8(0xd8), packed, packed)
	VMOVUPS(packed, dst)
	Label(done)
}

// saturate corrects a truncation, which gives the lowest integer for NaN and for a float that is too high.
func (l lanes) saturate(x, truncated vector) vector {
	limit := uint64(1) << (8*l.size - 1)
	truncated = l.choose(l.compare(atLeast, x, l.float(float64(limit))), l.bits(limit-1), truncated)
	return l.choose(l.compare(ordered, x, x), truncated, l.zero())
}

// storeNarrow writes 32-bit integers that fit one or two bytes.
func (l lanes) storeNarrow(v vector, size int, signed bool, dst Mem) {
	if l.hasMasks {
		map[int]func(...Op){1: VPMOVDB, 2: VPMOVDW}[size](v, dst)
		return
	}
	toWords, toBytes, packed := VPACKUSDW, VPACKUSWB, l.highHalf(v)
	if signed {
		toWords, toBytes = VPACKSSDW, VPACKSSWB
	}
	toWords(packed, v.AsX(), packed)
	if size == 2 {
		VMOVUPS(packed, dst)
		return
	}
	toBytes(packed, packed, packed)
	VMOVQ(packed, dst)
}

func (l lanes) storeBools(condition reg.Register, dst Mem) {
	if !l.hasMasks {
		l.storeNarrow(l.apply(VPSRLD, condition, U8(31)), 1, false, dst)
		return
	}
	const ones = 0x0101010101010101
	bools := XMM()
	VMOVDQU8_Z(table("trues", ones, ones), condition, bools)
	VMOVUPS(bools, dst)
}
