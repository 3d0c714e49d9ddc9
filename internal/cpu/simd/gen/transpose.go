package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

func (s isa) transposers() {
	for _, size := range []int{1, 2, 4, 8} {
		for width := 16; width <= s.bytes; width *= 2 {
			if size > 1 || !s.hasMasks || width == 16 {
				s.transposer(size, width)
			}
		}
		if size >= 4 && s.hasMasks {
			lanes{s, size}.squareTransposer()
		}
		s.deinterleave(size)
		s.spread(size)
	}
	for step := 2; step <= 4; step++ {
		s.pickEvery(step)
	}
}

const transposeSignature = "(dst, src addr, rows, cols, dstStride, srcStride int)"

var unpackers = map[int][2]func(...Op){
	1: {VPUNPCKLBW, VPUNPCKHBW}, 2: {VPUNPCKLWD, VPUNPCKHWD},
	4: {VPUNPCKLDQ, VPUNPCKHDQ}, 8: {VPUNPCKLQDQ, VPUNPCKHQDQ},
}

// transposer turns blocks of 16 bytes by width/size rows. Each 16-byte lane holds a square of its own, so
// the loads do the work that would cross lanes, and perfect shuffles do the rest.
func (s isa) transposer(size, width int) {
	side, pairsRows := 16/size, size == 1 && !s.hasMasks
	unit := size
	if pairsRows { // AVX2 has too few registers for 16 rows, so it turns the bytes of two rows as words
		side, unit = 8, 2
	}
	s.kernel(fmt.Sprintf("transpose%dRowsOf%d", width/size, 8*size), transposeSignature,
		fmt.Sprintf("k.preferTransposer(%d, Transposer{%d, %d, %%s})", size, width/size, side))
	dstPitch, srcPitch, cols := pitchOf("dstStride"), pitchOf("srcStride"), argument("cols")
	stepOverlapping(argument("rows"), width/size, func(row scalar) {
		ahead := bandAhead(row, width/size, srcPitch.once, cols, size)
		band := copyOf(row)
		IMULQ(srcPitch.once, band)
		ADDQ(parameter("src"), band)
		dstBand := argument("dst")
		LEAQ(element(dstBand, row, size), dstBand)
		stepOverlapping(cols, side, func(col scalar) {
			block, src := make([]vector, side), GP64()
			LEAQ(element(band, col, size), src)
			TESTQ(U32(64/size-1), col)
			unless(JNE, func() { // once for each cache line
				later := GP64()
				LEAQ(element(src, ahead, 1), later)
				next := srcPitch.walk(later)
				for range width / size {
					PREFETCHT1(next())
				}
			})
			next := srcPitch.walk(src)
			for i := range width / unit {
				switch v := block[i%side]; {
				case pairsRows:
					pair := repeated(next(), 8, vectorOf(width))
					if VPUNPCKLBW(repeated(next(), 8, vectorOf(width)), pair, pair); i < side {
						block[i] = pair
					} else {
						VPBLENDD(U8(0xf0), pair, v, v)
					}
				case i < side:
					block[i] = loadLane(next(), width)
				case s.hasMasks:
					VINSERTF32X4(U8(i/side), next(), v, v)
				default:
					VINSERTF128(U8(1), next(), v, v)
				}
			}
			first := copyOf(col)
			IMULQ(dstPitch.once, first)
			ADDQ(dstBand, first)
			next = dstPitch.walk(first)
			for i, v := range turnLanes(block, unit, width) {
				dst := next()
				if i == 0 || width == 64 {
					PREFETCHT0(dst.Offset(128))
				}
				VMOVUPS(v, dst)
			}
		})
	})
	finish()
}

// A pitch is the distance between rows, held so that one pointer reaches four of them.
type pitch struct{ once, thrice scalar }

func pitchOf(name string) pitch {
	p := pitch{argument(name), GP64()}
	LEAQ(element(p.once, p.once, 2), p.thrice)
	return p
}

// walk gives a function that gives each row in turn, and moves the pointer as it must.
func (p pitch) walk(pointer scalar) func() Mem {
	row := -1
	return func() Mem {
		if row++; row > 0 && row%4 == 0 {
			LEAQ(element(pointer, p.once, 4), pointer)
		}
		return []Mem{at(pointer), element(pointer, p.once, 1), element(pointer, p.once, 2), element(pointer, p.thrice, 1)}[row%4]
	}
}

func corner(base string, major, stride, minor scalar, size int) scalar {
	p := copyOf(major)
	IMULQ(stride, p)
	ADDQ(parameter(base), p)
	LEAQ(element(p, minor, size), p)
	return p
}

// turnLanes reads each 16-byte lane of the vectors as a table with a column for each vector, and transposes it.
func turnLanes(block []vector, size, width int) []vector {
	cols := len(block)
	for step := size; step < 16; step *= 2 {
		shuffled := make([]vector, cols)
		for i := range shuffled {
			shuffled[i] = vectorOf(width)
			unpackers[size][i%2](block[i/2+cols/2], block[i/2], shuffled[i])
		}
		block = shuffled
	}
	return block
}

// squareTransposer loads and stores whole cache lines, so rows that compete for a cache set cannot evict
// one another half read. A table with too few rows repeats its last, and masks the stores.
func (l lanes) squareTransposer() {
	n := l.count()
	l.kernel(fmt.Sprint("transposeSquare", n), transposeSignature,
		fmt.Sprintf("k.preferTransposer(%d, Transposer{%d, %d, %%s})", l.size, n/2+1, n))
	dstStride, srcStride, rows := argument("dstStride"), argument("srcStride"), argument("rows")
	band := func(row, ahead scalar, p part) {
		stepOverlapping(argument("cols"), n, func(col scalar) {
			block, src := make([]vector, n), corner("src", row, srcStride, col, l.size)
			for i := range block {
				block[i] = l.loadAll(at(src))
				PREFETCHT1(element(src, ahead, 1))
				if p.mask == nil || i < n/2 {
					ADDQ(srcStride, src)
				} else {
					next := GP64()
					LEAQ(element(src, srcStride, 1), next)
					CMPQ(rows, U8(i+1))
					CMOVQGT(next, src)
				}
			}
			dst := corner("dst", col, dstStride, row, l.size)
			for _, v := range l.turnSquare(block) {
				l.store(v, at(dst), p)
				ADDQ(dstStride, dst)
			}
		})
	}
	// Long rows are prefetched along themselves, and short ones a band ahead.
	const alongRows, shortRow = 512, 4096
	ahead := GP64()
	IMUL3Q(U8(n), srcStride, ahead)
	CMPQ(srcStride, I32(shortRow))
	CMOVQCC(number(alongRows), ahead)
	CMPQ(rows, U8(n))
	unless(JGE, func() {
		band(number(0), ahead, l.firstLanes(rows))
		finish()
	})
	stepOverlapping(rows, n, func(row scalar) { band(row, ahead, part{}) })
	finish()
}

// turnSquare turns each lane, and then the four by four squares of lanes.
func (l lanes) turnSquare(block []vector) []vector {
	side := len(block) / 4
	for first := 0; first < len(block); first += side {
		copy(block[first:], turnLanes(block[first:first+side], l.size, l.bytes))
	}
	for range 2 {
		shuffled := make([]vector, len(block))
		for i := range side {
			for pair := range 2 {
				low, high := block[2*pair*side+i], block[(2*pair+1)*side+i]
				for half, evenOrOdd := range []U8{0x88, 0xdd} {
					v := l.vector()
					VSHUFF32X4(evenOrOdd, high, low, v)
					shuffled[(2*half+pair)*side+i] = v
				}
			}
		}
		block = shuffled
	}
	return block
}

// bandAhead gives the distance to prefetch: to the next band of rows or, from the last whole one, along the
// rows to the next table. That is to its first band, unless there are too few for the last to stand out.
func bandAhead(row scalar, band int, stride, cols scalar, size int) scalar {
	ahead, along, reach := GP64(), copyOf(row), GP64()
	CMPQ(parameter("rows"), I32(2*band))
	CMOVQLT(number(0), along)
	IMULQ(stride, along)
	NEGQ(along)
	LEAQ(element(along, cols, size), along)
	IMUL3Q(U8(band), stride, ahead)
	LEAQ(at(row).Offset(2*band), reach)
	CMPQ(reach, parameter("rows"))
	CMOVQGT(along, ahead)
	return ahead
}

// loadLane fills the whole vector, or avo would keep its other lanes alive round the loop.
func loadLane(source Mem, width int) vector {
	v := vectorOf(width)
	switch width {
	case 64:
		VBROADCASTF32X4(source, v)
	case 32:
		VBROADCASTF128(source, v)
	default:
		VMOVUPS(source, v)
	}
	return v
}

func (s isa) deinterleave(size int) {
	const width = 32 // so that 32 pairs of bytes are enough for a step
	s.kernel(fmt.Sprint("deinterleave", 8*size), "(first, second, src addr, n int)",
		fmt.Sprintf("k.Deinterleave[%d] = %%s", size))
	runs, src := []scalar{argument("first"), argument("second")}, argument("src")
	streaming(func() {
		stepOverlapping(argument("n"), width/size, func(i scalar) {
			pairs := GP64()
			LEAQ(element(src, i, size), pairs)
			start, block := element(pairs, i, size), make([]vector, 2)
			prefetch(start)
			for half := range block {
				block[half] = loadLane(start.Offset(16*half), width)
				VINSERTF128(U8(1), start.Offset(32+16*half), block[half], block[half])
			}
			for run, v := range turnLanes(block, size, width) {
				VMOVUPS(v, element(runs[run], i, size))
			}
		})
		finish()
	})
}

// pickEvery makes each 16 bytes of the result from step times as many, with one shuffle for each 16 of those.
func (s isa) pickEvery(step int) {
	const width = 32
	s.kernel(fmt.Sprint("pickEvery", step), "(dst, src, shuffles addr, size int)", fmt.Sprintf("k.pick[%d] = %%s", step))
	dst, src, table := argument("dst"), argument("src"), argument("shuffles")
	shuffles := make([]vector, step)
	for part := range shuffles {
		shuffles[part] = loadLane(at(table).Offset(16*part), width)
	}
	stepTo(argument("size"), width, func(i scalar) {
		var picked vector
		for part, shuffle := range shuffles {
			v := loadLane(at(src).Offset(16*part), width)
			VINSERTF128(U8(1), at(src).Offset(16*(step+part)), v, v)
			if VPSHUFB(shuffle, v, v); part > 0 {
				VPOR(picked, v, v)
			}
			picked = v
		}
		VMOVUPS(picked, element(dst, i, 1))
		ADDQ(I32(width*step), src)
	})
	finish()
}

// spread writes past the end of each row, where the next row then overwrites it.
func (s isa) spread(size int) {
	s.kernel(fmt.Sprint("spread", 8*size), "(dst, src addr, rows, width, srcStride int)", fmt.Sprintf("k.Spread[%d] = %%s", size))
	dst, src, width, srcStride := argument("dst"), argument("src"), argument("width"), argument("srcStride")
	eachRow := func(write func(v vector)) {
		repeat(argument("rows"), func() {
			v := YMM()
			lanes{s, size}.bySize(VPBROADCASTB, VPBROADCASTW, VPBROADCASTD, VPBROADCASTQ)(at(src), v)
			write(v)
			ADDQ(srcStride, src)
			ADDQ(width, dst)
		})
		finish()
	}
	for _, reach := range []int{16, 32, 48, 64} {
		CMPQ(width, U8(reach))
		unless(JGT, func() {
			eachRow(func(v vector) {
				for offset := 0; offset < reach; offset += 32 {
					VMOVUPS(map[bool]Op{true: v.AsX(), false: v}[reach-offset == 16], at(dst).Offset(offset))
				}
			})
		})
	}
	eachRow(func(v vector) { stepTo(width, 32, func(i scalar) { VMOVUPS(v, element(dst, i, 1)) }) })
}
