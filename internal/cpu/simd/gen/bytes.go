package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

func (s isa) byteKernels() {
	s.fill()
	s.move()
	s.packBits()
	for _, size := range []int{4, 8} {
		lanes{s, size}.ascending()
		lanes{s, size}.extremes()
		lanes{s, size}.add()
	}
}

func (s isa) fill() {
	s.kernel("fill", "(dst addr, pattern uint64, size int)", "wholeFills(&k.Fill, %s)")
	dst, pattern := argument("dst"), lanes{s, 8}.broadcast(parameter("pattern"))
	streaming(func() {
		stepOverlapping(argument("size"), s.bytes, func(i scalar) {
			prefetch(element(dst, i, 1))
			VMOVUPS(pattern, element(dst, i, 1))
		})
		finish()
	})
}

func (s isa) move() {
	s.kernel("move", mapSignature, "longMoves(&k.Move, %s)")
	dst, src := argument("dst"), argument("src")
	streaming(func() {
		stepOverlapping(argument("n"), 256, func(i scalar) {
			prefetch(append(lines(element(src, i, 1), 256), lines(element(dst, i, 1), 256)...)...)
			for offset := 0; offset < 256; offset += s.bytes {
				move(s.bytes, element(dst, i, 1).Offset(offset), element(src, i, 1).Offset(offset))
			}
		})
		finish()
	})
}

func (s isa) streamLines() {
	s.kernel("streamLines", "(dst, src addr, rows, width, dstStride, srcStride int)", "k.StreamLines = %s")
	dst, src, width := argument("dst"), argument("src"), argument("width")
	dstStride, srcStride := argument("dstStride"), argument("srcStride")
	repeat(argument("rows"), func() {
		head := copyOf(dst)
		NEGQ(head)
		ANDQ(U8(63), head)
		stepFrom(head, width, 64, func(i scalar) {
			for offset := 0; offset < 64; offset += s.bytes {
				VMOVNTPS(s.loadAll(element(src, i, 1).Offset(offset)), element(dst, i, 1).Offset(offset))
			}
		})
		ADDQ(dstStride, dst)
		ADDQ(srcStride, src)
	})
	finish()
}

// trueBits gives a bit for each byte of a vector that is not 0.
func (s isa) trueBits(v vector) scalar {
	r := GP64()
	if s.hasMasks {
		KMOVQ(lanes{s, 4}.test(VPTESTMB, v, v), r)
	} else {
		VPMOVMSKB(s.apply(VPCMPEQB, v, s.zero()), r.As32())
		NOTL(r.As32())
	}
	return r
}

// storeBits appends the low bytes of a register to an array.
func storeBits(bits scalar, size int, dst scalar) {
	map[int]func(){
		1: func() { MOVB(bits.As8(), at(dst)) }, 2: func() { MOVW(bits.As16(), at(dst)) },
		4: func() { MOVL(bits.As32(), at(dst)) }, 8: func() { MOVQ(bits, at(dst)) },
	}[size]()
	ADDQ(U8(size), dst)
}

func (s isa) packBits() {
	s.kernel("packBits", mapSignature, "wholeWords(&k.PackBits, %s)")
	dst, src := argument("dst"), argument("src")
	stepTo(argument("n"), s.bytes, func(i scalar) {
		storeBits(s.trueBits(s.loadAll(element(src, i, 1))), s.bytes/8, dst)
	})
	finish()
}

func (l lanes) extremes() {
	dtype := fmt.Sprint("Int", 8*l.size)
	l.kernel("extremes"+dtype, "(src addr, n int) (low, high int64)", "k.Of[core."+dtype+"].Extremes = %s")
	ops := []func(...Op){l.pick(VPMINSD, VPMINSQ), l.pick(VPMAXSD, VPMAXSQ)}
	if l.size == 8 && !l.hasMasks {
		for i := range ops {
			ops[i] = func(v ...Op) { VBLENDVPD(l.test(VPCMPGTQ, v[0], v[1]), v[1-i], v[i], v[2]) }
		}
	}
	src := argument("src")
	found := []vector{l.loadAll(at(src)), l.loadAll(at(src))}
	streaming(func() {
		stepOverlapping(argument("n"), l.count(), func(i scalar) {
			prefetch(element(src, i, l.size))
			x := l.loadAll(element(src, i, l.size))
			for i, op := range ops {
				op(x, found[i], found[i])
			}
		})
		for i, op := range ops {
			result := GP64()
			VMOVQ(l.across(op, found[i]).AsX(), result)
			if l.size == 4 {
				SARQ(U8(32), result)
			}
			Store(result, ReturnIndex(i))
		}
		finish()
	})
}

func (l lanes) add() {
	l.kernel(fmt.Sprint("add", 8*l.size), "(dst addr, addend uint64, n int)", fmt.Sprintf("k.Add[%d] = %%s", l.size))
	dst, addend := argument("dst"), XMM()
	VMOVQ(parameter("addend"), addend)
	addends := l.broadcast(addend)
	streaming(func() {
		l.span(argument("n")).each(func(i scalar, p part) {
			here := element(dst, i, l.size)
			prefetch(here)
			l.store(l.apply(l.pick(VPADDD, VPADDQ), l.load(here, p), addends), here, p)
		})
		finish()
	})
}
