package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

func (s isa) rowMovers() {
	s.setBits()
	s.gather("Gather", true, false)
	s.gather("GatherNear", false, false)
	s.gather("StreamRows", true, true)
	s.joinRanges()
}

// setBits looks up the positions in each byte, stores eight, and advances by the number that count.
func (s isa) setBits() {
	s.kernel("setBits", "(dst, words addr, n, base int) int", "k.SetBits = %s")
	positions := make([]uint64, 256)
	for b := range positions {
		for bit := 7; bit >= 0; bit-- {
			if b>>bit&1 == 1 {
				positions[b] = positions[b]<<8 | uint64(bit)
			}
		}
	}
	l, lookup := lanes{s, 8}, GP64()
	LEAQ(table("bitPositions", positions...), lookup)
	dst, words, count := argument("dst"), argument("words"), number(0)
	base, eight, sixtyFour := l.broadcast(parameter("base")), l.bits(8), l.bits(64)
	stepTo(argument("n"), 1, func(i scalar) {
		CMPQ(element(words, i, 8), U8(0))
		unless(JEQ, func() {
			first := l.loadAll(base)
			for offset := range 8 {
				b := GP64()
				MOVBQZX(element(words, i, 8).Offset(offset), b)
				for lane := 0; lane < 8; lane += l.count() {
					found := l.convert(VPMOVZXBQ, element(lookup, b, 8).Offset(lane))
					VMOVUPS(l.apply(VPADDQ, found, first), element(dst, count, 8).Offset(8*lane))
				}
				POPCNTQ(b, b)
				ADDQ(b, count)
				VPADDQ(eight, first, first)
			}
		})
		VPADDQ(sixtyFour, base, base)
	})
	finishWith(count)
}

// move copies a power of two bytes.
func move(size int, dst, src Mem) {
	r := GP64()
	op, via := MOVQ, Op(r)
	switch size {
	case 1:
		MOVBQZX(src, r)
		MOVB(r.As8(), dst)
		return
	case 2:
		MOVWQZX(src, r)
		MOVW(r.As16(), dst)
		return
	case 4:
		op, via = MOVL, r.As32()
	case 16, 32, 64:
		op, via = func(from, to Op) { VMOVUPS(from, to) }, vectorOf(size)
	}
	op(src, via)
	op(via, dst)
}

// gather has a loop for each class of widths, in which two moves that overlap make a row.
func (s isa) gather(name string, scattered, streams bool) {
	s.kernel("run"+name, "(dst, src, indices addr, n, rows, width, dstStride, srcStride int) (done int)", "k."+name+" = %s")
	dst, src, indices, n := argument("dst"), argument("src"), argument("indices"), argument("n")
	width, srcStride, dstStride := argument("width"), argument("srcStride"), argument("dstStride")
	rows := argument("rows")
	rowAt := func(i scalar) scalar {
		row := copyOf(element(indices, i, 8))
		if scattered {
			fromEnd := copyOf(rows)
			ADDQ(row, fromEnd)
			CMOVQCS(fromEnd, row) // only a negative index carries
		}
		return row
	}
	// inFours is for rows so short that the loop would take most of the time. It stops at an index that is negative
	// or too large, and gives its position.
	inFours := func(body func(i, row scalar)) scalar {
		i, last, stop := number(0), copyOf(n), newLabel("stop")
		SUBQ(U8(3), last)
		unless(JLE, func() {
			stepFrom(i, last, 1, func(scalar) {
				for turn := range 4 {
					if turn > 0 {
						INCQ(i)
					}
					row := copyOf(element(indices, i, 8))
					if scattered {
						CMPQ(row, rows)
						JCC(LabelRef(stop))
					}
					IMULQ(srcStride, row)
					body(i, row)
					ADDQ(dstStride, dst)
				}
			})
		})
		if scattered {
			Label(stop)
		}
		return i
	}
	eachRowFrom := func(done scalar, body func(i, row scalar)) {
		outside := newLabel("outside")
		CMPQ(done, n)
		JGE(LabelRef(outside))
		stepFrom(done, n, 1, func(i scalar) {
			row := rowAt(i)
			if scattered {
				CMPQ(row, rows)
				JCC(LabelRef(outside))
			}
			IMULQ(srcStride, row)
			body(i, row)
			ADDQ(dstStride, dst)
		})
		Label(outside)
		finishWith(done)
	}
	eachRow := func(body func(i, row scalar)) { eachRowFrom(number(0), body) }
	// withLater also gives the address of a later row, to prefetch.
	withLater := func(ahead int, body func(row, later scalar)) {
		eachRow(func(i, row scalar) {
			later := GP64()
			LEAQ(at(i).Offset(ahead), later)
			CMPQ(later, n)
			CMOVQGE(i, later)
			later = rowAt(later)
			IMULQ(srcStride, later)
			ADDQ(src, row)
			ADDQ(src, later)
			body(row, later)
		})
	}
	if streams {
		withLater(4, func(row, later scalar) {
			stepTo(width, 64, func(i scalar) {
				PREFETCHT1(element(later, i, 1))
				for offset := 0; offset < 64; offset += s.bytes {
					VMOVNTPS(s.loadAll(element(row, i, 1).Offset(offset)), element(dst, i, 1).Offset(offset))
				}
			})
		})
		return
	}
	for size := 1; size <= 16; size *= 2 {
		CMPQ(width, I32(size))
		unless(JNE, func() {
			moveRow := func(_, row scalar) { move(size, at(dst), element(src, row, 1)) }
			eachRowFrom(inFours(moveRow), moveRow)
		})
	}
	streaming(func() {
		for size := 2; size <= s.bytes; size *= 2 {
			moveRow := func(row scalar) {
				if size >= 16 {
					prefetchFar(at(dst))
				}
				move(size, at(dst), at(row))
				move(size, element(dst, width, 1).Offset(-size), element(row, width, 1).Offset(-size))
			}
			CMPQ(width, I32(2*size))
			unless(JGE, func() {
				if !scattered {
					eachRow(func(_, row scalar) {
						ADDQ(src, row)
						if size >= 16 {
							PREFETCHT0(at(row).Offset(prefetchDistance / 2))
						}
						moveRow(row)
					})
					return
				}
				withLater(24, func(row, later scalar) {
					PREFETCHT0(at(later))
					if size >= 16 {
						PREFETCHT0(element(later, width, 1).Offset(-1))
					}
					moveRow(row)
				})
			})
		}
		withLater(8, func(row, later scalar) {
			PREFETCHT1(element(later, width, 1).Offset(-1)) // the last move may reach into one more line
			stepOverlapping(width, s.bytes, func(i scalar) {
				PREFETCHT1(element(later, i, 1))
				prefetch(element(dst, i, 1))
				move(s.bytes, element(dst, i, 1), element(row, i, 1))
			})
		})
	})
}

// joinRanges moves whole blocks, since a branch on the length of a short range would be mispredicted.
// The next range overwrites the excess.
func (s isa) joinRanges() {
	s.kernel("joinRanges", "(dst, dstEnd, src, srcEnd, ranges addr, n, rows, width int) (done, bytes int)",
		"k.JoinRanges = %s")
	streaming(func() {
		CMPQ(parameter("width"), U8(8))
		unless(JGT, func() { joinInBlocks(32, 32) })
		joinInBlocks(128, s.bytes)
	})
}

func joinInBlocks(block, vectorSize int) {
	stop := newLabel("stop")
	dst, ranges, width, done := argument("dst"), argument("ranges"), argument("width"), number(0)
	repeat(argument("n"), func() {
		src, size := copyOf(at(ranges)), copyOf(at(ranges).Offset(8))
		CMPQ(size, parameter("rows"))
		JHI(LabelRef(stop))
		SUBQ(src, size)
		JCS(LabelRef(stop))
		IMULQ(width, size)
		IMULQ(width, src)
		ADDQ(parameter("src"), src)
		for i, start := range []scalar{dst, src} {
			reach := GP64()
			LEAQ(element(start, size, 1).Offset(block), reach)
			CMPQ(reach, parameter([]string{"dstEnd", "srcEnd"}[i]))
			JHI(LabelRef(stop))
		}
		stepTo(size, block, func(i scalar) {
			prefetch(append(lines(element(src, i, 1), block), lines(element(dst, i, 1), block)...)...)
			for offset := 0; offset < block; offset += vectorSize {
				move(vectorSize, element(dst, i, 1).Offset(offset), element(src, i, 1).Offset(offset))
			}
		})
		ADDQ(size, dst)
		ADDQ(U8(16), ranges)
		INCQ(done)
	})
	Label(stop)
	SUBQ(parameter("dst"), dst)
	Store(dst, ReturnIndex(1))
	finishWith(done)
}
