package main

import (
	"fmt"
	"math"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

type vector = reg.VecVirtual

// isa hides how the instruction sets differ. A condition is a mask register in AVX-512, and a vector in AVX2.
type isa struct {
	name     string
	bytes    int
	hasMasks bool
}

func vectorOf(bytes int) vector {
	switch bytes {
	case 64:
		return ZMM()
	case 32:
		return YMM()
	}
	return XMM()
}

func (s isa) vector() vector { return vectorOf(s.bytes) }

func (s isa) condition() reg.Register {
	if s.hasMasks {
		return K()
	}
	return YMM()
}

func (s isa) zero() vector {
	v := s.vector()
	VXORPS(v, v, v)
	return v
}

func (s isa) loadAll(source Op) vector {
	v := s.vector()
	VMOVUPS(source, v)
	return v
}

// apply gives a op b in a new vector. b may be in memory.
func (s isa) apply(op func(...Op), a, b Op) vector {
	v := s.vector()
	op(b, a, v)
	return v
}

// Predicates of a float comparison.
const (
	equal     = U8(0x00)
	unordered = U8(0x03)
	less      = U8(0x11)
	atMost    = U8(0x12)
	notEqual  = U8(0x04)
	notAtMost = U8(0x16)
	ordered   = U8(0x07)
	atLeast   = U8(0x1d)
	greater   = U8(0x1e)
)

// lanes is a vector seen as elements of one size. Parts and float comparisons need 4 or 8 bytes.
type lanes struct {
	isa
	size int
}

func (l lanes) count() int    { return l.bytes / l.size }
func (l lanes) dtype() string { return fmt.Sprint("Float", 8*l.size) }

func (l lanes) pick(single, double func(...Op)) func(...Op) {
	if l.size == 4 {
		return single
	}
	return double
}

// bySize takes the instructions for 1, 2, 4 and 8 bytes.
func (l lanes) bySize(ops ...func(...Op)) func(...Op) { return ops[bits.TrailingZeros(uint(l.size))] }

var tables = map[string]Mem{}

// table gives read-only memory that holds the words.
func table(name string, words ...uint64) Mem {
	if _, ok := tables[name]; !ok {
		tables[name] = GLOBL(name, RODATA|NOPTR)
		for i, word := range words {
			DATA(8*i, U64(word))
		}
	}
	return tables[name]
}

// bits gives a constant in every lane. It stays in memory under AVX2, which has too few registers.
func (l lanes) bits(value uint64) Op {
	for width := 8 * l.size; width < 64; width *= 2 {
		value = value&(1<<width-1) | value<<width
	}
	constant := table(fmt.Sprintf("repeat%016x", value), value, value, value, value)
	if !l.hasMasks {
		return constant
	}
	return lanes{l.isa, 8}.broadcast(constant)
}

func (l lanes) float(value float64) Op {
	if l.size == 4 {
		return l.bits(uint64(math.Float32bits(float32(value))))
	}
	return l.bits(math.Float64bits(value))
}

// laneNumbers gives 0, 1, 2 and so on as 32-bit integers.
func laneNumbers() Mem {
	var words []uint64
	for i := uint64(0); i < 16; i += 2 {
		words = append(words, i|(i+1)<<32)
	}
	return table("laneNumbers", words...)
}

func (l lanes) broadcast(source Op) vector {
	v := l.vector()
	l.pick(VPBROADCASTD, VPBROADCASTQ)(source, v)
	return v
}

func (l lanes) compare(predicate U8, a, b Op) reg.Register {
	c := l.condition()
	l.pick(VCMPPS, VCMPPD)(predicate, b, a, c)
	return c
}

// compareWhere is false wherever the given condition is.
func (l lanes) compareWhere(condition reg.Register, predicate U8, a, b Op) reg.Register {
	if !l.hasMasks {
		return l.apply(VANDPS, l.compare(predicate, a, b), condition)
	}
	c := K()
	l.pick(VCMPPS, VCMPPD)(predicate, b, a, condition, c)
	return c
}

func (l lanes) test(op func(...Op), a, b Op) reg.Register {
	c := l.condition()
	op(b, a, c)
	return c
}

// choose takes yes, which may be in memory, where the condition holds.
func (l lanes) choose(condition, yes, no Op) vector {
	v := l.vector()
	switch {
	case l.hasMasks:
		l.bySize(VPBLENDMB, VPBLENDMW, VBLENDMPS, VBLENDMPD)(yes, no, condition, v)
	case l.size < 4:
		VPBLENDVB(condition, yes, no, v)
	default:
		VBLENDVPS(condition, yes, no, v)
	}
	return v
}

// either adds a condition to a union.
func (l lanes) either(condition, union reg.Register) {
	if l.hasMasks {
		KORW(condition, union, union)
	} else {
		VORPS(condition, union, union)
	}
}

// testAny sets the zero flag if the condition holds nowhere.
func (l lanes) testAny(condition reg.Register) {
	if l.hasMasks {
		KORTESTW(condition, condition)
	} else {
		VTESTPS(condition, condition)
	}
}

// bitmask gives a bit for each lane.
func (l lanes) bitmask(condition reg.Register) scalar {
	r := GP64()
	switch {
	case l.hasMasks:
		KMOVW(condition, r.As32())
	case l.size == 4:
		VMOVMSKPS(condition, r.As32())
	default:
		VMOVMSKPD(condition, r.As32())
	}
	return r
}

// across leaves the combination of all lanes in the first and, if they have 4 bytes or more, in each of them.
func (l lanes) across(op func(...Op), v vector) vector {
	for distance := l.bytes / 2; distance >= l.size; distance /= 2 {
		swapped := l.vector()
		switch {
		case distance < 4:
			VPSRLD(U8(8*distance), v, swapped)
		case distance < 16:
			VPSHUFD(map[int]U8{8: 0x4e, 4: 0xb1}[distance], v, swapped)
		case l.bytes == 64:
			VSHUFF64X2(map[int]U8{32: 0x4e, 16: 0xb1}[distance], v, v, swapped)
		default:
			VPERM2F128(U8(1), v, v, swapped)
		}
		v = l.apply(op, v, swapped)
	}
	return v
}

// fitted generates a kernel's body for each width of vector, and runs the narrowest that holds n elements:
// even a masked access is slow if the whole vector crosses a cache line. body returns from the kernel.
func (l lanes) fitted(n Op, body func(l lanes)) {
	for bytes := 16; l.hasMasks && bytes < l.bytes; bytes *= 2 {
		narrow := l
		narrow.bytes = bytes
		CMPQ(n, U8(narrow.count()))
		unless(JGT, func() { body(narrow) })
	}
	body(l)
}

// A part is the lanes of a vector that lie within an array. Its zero value is all of them.
type part struct {
	mask    reg.Register
	narrow  reg.Register // the same lanes of a vector of half the size
	exactly int          // if not 0, there is no mask: the part is so many lanes, which fill 4, 8 or 16 bytes
}

// A span is an array of n elements, as whole vectors and a part.
type span struct {
	lanes
	n, whole scalar
	rest     part
}

func (l lanes) span(n scalar) span {
	whole, rest := copyOf(n), copyOf(n)
	ANDQ(I32(-l.count()), whole)
	SUBQ(whole, rest)
	return span{l, n, whole, l.firstLanes(rest)}
}

// firstLanes takes a number that is at most all of them.
func (l lanes) firstLanes(n scalar) part {
	if l.hasMasks {
		ones, mask := number(-1), K()
		BZHIQ(n, ones, ones)
		KMOVW(ones.As32(), mask)
		return part{mask: mask, narrow: mask}
	}
	count, mask, narrow := YMM(), YMM(), YMM()
	VMOVQ(n, count.AsX())
	VPBROADCASTD(count.AsX(), count)
	VPCMPGTD(laneNumbers(), count, narrow)
	if l.size == 4 {
		return part{mask: narrow}
	}
	VPMOVSXDQ(narrow.AsX(), mask)
	return part{mask: mask, narrow: narrow.AsX()}
}

func (s span) each(body func(index scalar, p part)) {
	stepTo(s.whole, s.count(), func(index scalar) { body(index, part{}) })
	CMPQ(s.whole, s.n)
	unless(JEQ, func() { body(s.whole, s.rest) })
}

// repeated fills a vector with the 4, 8 or 16 bytes at source.
func repeated(source Mem, bytes int, v vector) vector {
	if bytes == 16 {
		VBROADCASTF128(source, v)
	} else {
		map[int]func(...Op){4: VPBROADCASTD, 8: VPBROADCASTQ}[bytes](source, v)
	}
	return v
}

// load gives zeros outside a masked part.
func (l lanes) load(source Mem, p part) vector {
	v := l.vector()
	switch {
	case p.exactly > 0:
		repeated(source, p.exactly*l.size, v)
	case p.mask == nil:
		VMOVUPS(source, v)
	case !l.hasMasks:
		VMASKMOVPS(source, p.mask, v)
	case l.size == 4:
		VMOVUPS_Z(source, p.mask, v)
	default:
		VMOVUPD_Z(source, p.mask, v)
	}
	return v
}

func (l lanes) loadOr(source Mem, p part, outside Op) vector {
	if p.mask == nil {
		return l.load(source, p)
	}
	return l.choose(p.mask, l.load(source, p), l.loadAll(outside))
}

// loadWidened reads elements of the given size. If the lanes are wider, they are float32s, and it widens them.
func (l lanes) loadWidened(source Mem, size int, p part) vector {
	if size == l.size {
		return l.load(source, p)
	}
	v := l.vector()
	switch {
	case p.exactly > 0:
		VCVTPS2PD(repeated(source, p.exactly*size, XMM()), v)
	case p.mask == nil:
		VCVTPS2PD(source, v)
	case l.hasMasks:
		VCVTPS2PD_Z(source, p.narrow, v)
	default:
		VMASKMOVPS(source, p.narrow, v.AsX())
		VCVTPS2PD(v.AsX(), v)
	}
	return v
}

// storeRounded writes float64 lanes as float32s.
func (l lanes) storeRounded(v vector, target Mem, p part) {
	half := vectorOf(l.bytes / 2)
	map[int]func(...Op){16: VCVTPD2PSX, 32: VCVTPD2PSY, 64: VCVTPD2PS}[l.bytes](v, half)
	if p.mask == nil && l.bytes == 16 {
		VMOVQ(half, target)
		return
	}
	lanes{l.isa, 4}.store(half, target, part{mask: p.narrow, exactly: p.exactly})
}

func (l lanes) store(v vector, target Mem, p part) {
	switch {
	case p.exactly*l.size == 4:
		VMOVSS(v.AsX(), target)
	case p.exactly*l.size == 8:
		VMOVQ(v.AsX(), target)
	case p.exactly > 0:
		VMOVUPS(v.AsX(), target)
	case p.mask == nil:
		VMOVUPS(v, target)
	case l.hasMasks:
		l.pick(VMOVUPS, VMOVUPD)(v, p.mask, target)
	default:
		storeInPieces(v, target, p.mask, l.size)
	}
}

// storeInPieces stands for AVX2's masked store, which takes about 20 cycles on AMD's processors. The mask holds the
// first lanes, and is the same from row to row, so the branches are predicted.
func storeInPieces(v vector, target Mem, mask reg.Register, size int) {
	left, next, rest := GP64(), GP64(), XMM()
	VMOVMSKPS(mask, left.As32())
	LEAQ(target, next)
	VMOVAPS(v.AsX(), rest)
	piece := func(bytes int, move func()) {
		TESTQ(U32(1<<(bytes/4-1)), left)
		unless(JEQ, func() {
			if move(); bytes > size {
				SHRQ(U8(bytes/4), left)
				ADDQ(U8(bytes), next)
			}
		})
	}
	if v.Size() == 32 {
		piece(16, func() {
			VMOVUPS(rest, at(next))
			VEXTRACTF128(U8(1), v, rest)
		})
	}
	piece(16, func() { VMOVUPS(rest, at(next)) })
	piece(8, func() {
		VMOVQ(rest, at(next))
		VPSRLDQ(U8(8), rest, rest)
	})
	if size == 4 {
		piece(4, func() { VMOVSS(rest, at(next)) })
	}
}
