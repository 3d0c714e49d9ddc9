package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

const scanSignature, foldSignature = "(p Scan)", "(acc, src addr, rows, cols, stride int)"

// A reducer reads elements of one type into accumulators of the lanes' size.
type reducer struct {
	lanes
	op    string
	input elementType
}

func (s isa) reducers() {
	for _, t := range []elementType{float32Type, float64Type} {
		for _, r := range s.floatReducers(t) {
			r.fold()
			r.begin("Scan", scanSignature)
			r.scan(r.size)
		}
	}
	widening := reducer{lanes{s, 8}, "Sum", float32Type}
	s.kernel("scanRoundedSum", scanSignature, "k.ScanRoundedSum = %s")
	widening.scan(4)
	widening.argmax()
	widening.sumPicked()
}

func (s isa) floatReducers(t elementType) []reducer {
	return []reducer{{lanes{s, t.size}, "Max", t}, {lanes{s, t.size}, "Min", t}, {lanes{s, 8}, "Sum", t}}
}

// name and entry take a field of simd.Reducer, and give its kernel's name and its place in the table.
func (r reducer) name(field string) string { return strings.ToLower(r.op) + field + r.input.name }

func (r reducer) entry(field string) string {
	return fmt.Sprintf("k.Of[core.%s].Reducers[%s].%s", r.input.name, r.op, field)
}

func (r reducer) begin(field, signature string) {
	r.kernel(r.name(field), signature, r.entry(field)+" = %s")
}

func (r reducer) floatOp() func(...Op) {
	return map[string]func(...Op){"Max": r.pick(VMAXPS, VMAXPD), "Min": r.pick(VMINPS, VMINPD), "Sum": VADDPD}[r.op]
}

// combine gives acc op x, or just x where an AVX2 condition is given and is false.
func (r reducer) combine(acc, x vector, when reg.Register) vector {
	switch {
	case r.input.isFloat():
	case when == nil:
		return r.combineIntegers(acc, x)
	default:
		return r.choose(when, r.combineIntegers(acc, x), x)
	}
	op := r.floatOp()
	// The instructions keep a NaN in acc. One in x survives by not being combined.
	switch {
	case r.op == "Sum" && when != nil && r.hasMasks: // as below, but one row waits for the last in one instruction
		op(r.bits(0), x, x)
		op(acc, x, when, x)
		return x
	case r.op == "Sum": // which starts from 0 on every path, so that -0 gives the same on each
		op(r.onlyWhere(when, acc), x, x)
		return x
	case when == nil:
		when = r.compare(ordered, x, x)
	default:
		when = r.compareWhere(when, ordered, x, x)
	}
	if !r.hasMasks {
		return r.choose(when, r.apply(op, x, acc), x)
	}
	op(acc, x, when, x)
	return x
}

// update is combine into acc, which spares AVX2 a move.
func (r reducer) update(acc, x vector, when reg.Register) {
	switch {
	case r.hasMasks || !r.input.isFloat():
		VMOVAPS(r.combine(acc, x, when), acc)
	case r.op == "Sum":
		VADDPD(r.onlyWhere(when, acc), x, acc)
	default:
		VBLENDVPS(r.onlyWhere(when, r.compare(ordered, x, x).(vector)), r.apply(r.floatOp(), x, acc), x, acc)
	}
}

// onlyWhere gives zeros where a condition is given and is false.
func (r reducer) onlyWhere(when reg.Register, v vector) vector {
	if when == nil {
		return v
	}
	return r.apply(VANDPS, v, when)
}

func (r reducer) fold() {
	r.begin("Fold", foldSignature)
	acc, src, stride, row := argument("acc"), argument("src"), pitchOf("stride"), r.span(argument("cols"))
	left := argument("rows")
	for _, rows := range []int{4, 1} { // several at once spare the accumulators' trips through memory
		countDown(left, rows, func() {
			row.each(func(i scalar, p part) {
				source, target := GP64(), element(acc, i, r.size)
				LEAQ(element(src, i, r.input.size), source)
				result, next := r.load(target, p), stride.walk(source)
				for range rows {
					place := next()
					prefetchFar(place) // since a nearer place would lie in the same few rows
					result = r.combine(result, r.loadWidened(place, r.input.size, p), nil)
				}
				r.store(result, target, p)
			})
			LEAQ(element(src, stride.once, rows), src)
		})
	}
	finish()
}

// scanning walks a strip of columns at a time, with no branch on the ids: it stores the running result after
// every row, and the last row of a segment leaves the final one. A strip has up to widest vectors.
func (r reducer) scanning(outputSize, widest int, start func(reducer) rowStep) {
	if r.hasMasks {
		r.fitted(parameter("Cols"), func(l lanes) {
			l.span(argument("Cols")).each(func(col scalar, p part) {
				reducer{l, r.op, r.input}.scanStrip(outputSize, start, strip{col, col, 1, p, p})
			})
			finish()
		})
		return
	}
	// Without cheap masks, a row ends with a vector that overlaps the one before.
	col, cols := number(0), argument("Cols")
	endWith := func(vectors, width int, p part) {
		SUBQ(U8(width), cols)
		r.scanStrip(outputSize, start, strip{col, cols, vectors, p, p})
		finish()
	}
	for width := 1; width <= r.count(); width *= 2 {
		p := part{exactly: width % r.count()}
		CMPQ(cols, U8(width))
		unless(JNE, func() { endWith(1, width, p) })
		if 1 < width && width < r.count() {
			CMPQ(cols, U8(2*width))
			unless(JGE, func() { endWith(2, width, p) })
		}
	}
	Label("strips")
	for vectors := 2; vectors <= widest; vectors++ {
		reach := GP64()
		LEAQ(at(col).Offset(vectors*r.count()), reach)
		CMPQ(reach, cols)
		unless(JLT, func() {
			if tail := r.count() / 4; vectors == 2 && r.input == float32Type && tail > 1 { // a narrow store is seldom split
				SUBQ(U8(r.count()-tail), reach)
				CMPQ(reach, cols)
				unless(JLT, func() {
					SUBQ(U8(tail), cols)
					r.scanStrip(outputSize, start, strip{col, cols, vectors, part{}, part{exactly: tail}})
					finish()
				})
			}
			endWith(vectors, r.count(), part{})
		})
	}
	last := GP64()
	LEAQ(at(col).Offset((widest-2)*r.count()), last)
	r.scanStrip(outputSize, start, strip{col, last, widest - 1, part{}, part{}})
	ADDQ(U8((widest-1)*r.count()), col)
	MOVQ(parameter("Cols"), cols) // which frees its register meanwhile
	JMP(LabelRef("strips"))
}

// A strip is vectors that follow one another from a first column, except that the last has a column of its own.
type strip struct {
	first, last    scalar
	vectors        int
	part, lastPart part
}

// A rowStep takes a vector of a row, and gives the running result.
type rowStep func(x vector, sameID reg.Register) vector

func (r reducer) scanStrip(outputSize int, start func(reducer) rowStep, s strip) {
	dst, src, ahead, gap := argument("Dst"), argument("Src"), newLookahead(), copyOf(s.last)
	LEAQ(element(dst, s.first, outputSize), dst)
	LEAQ(element(src, s.first, r.input.size), src)
	LEAQ(element(ahead.place, s.first, r.input.size), ahead.place)
	SUBQ(s.first, gap)
	steps := make([]rowStep, s.vectors)
	for i := range steps {
		steps[i] = start(r)
	}
	place := func(row scalar, i, size int) Mem {
		if i > 0 && i == s.vectors-1 {
			return element(row, gap, size)
		}
		return at(row).Offset(i * r.count() * size)
	}
	ahead.inRegisters().withVisit(s.vectors*r.count()*r.input.size, r.input == float32Type, func(visit func()) {
		r.scanRows(src, func(target scalar, sameID reg.Register) {
			ADDQ(dst, target)
			parts, results := append(slices.Repeat([]part{s.part}, s.vectors-1), s.lastPart), make([]vector, s.vectors)
			for i, step := range steps {
				results[i] = step(r.loadWidened(place(src, i, r.input.size), r.input.size, parts[i]), sameID)
			}
			for i, result := range results {
				r.storeAs(outputSize, result, place(target, i, outputSize), parts[i])
			}
			visit()
		})
	})
}

// scanRows advances src, and gives each row's offset in the output and whether it continues a segment.
func (r reducer) scanRows(src scalar, body func(offset scalar, sameID reg.Register)) {
	words, numbers, continues, row := lanes{r.isa, 4}, argument("Numbers"), argument("Continues"), argument("Rows")
	srcStride, dstStride, loop := argument("SrcStride"), argument("DstStride"), newLabel("row")
	LEAQ(element(numbers, row, 4), numbers)
	LEAQ(element(continues, row, 4), continues)
	NEGQ(row)
	alignLoop()
	Label(loop)
	offset, same := GP64(), r.condition()
	MOVL(element(numbers, row, 4), offset.As32())
	IMULQ(dstStride, offset)
	if r.hasMasks {
		KMOVW(element(continues, row, 4), same)
	} else {
		same = words.broadcast(element(continues, row, 4))
	}
	body(offset, same)
	ADDQ(srcStride, src)
	INCQ(row)
	JNZ(LabelRef(loop))
}

func (r reducer) storeAs(size int, v vector, target Mem, p part) {
	if size < r.size {
		r.storeRounded(v, target, p)
	} else {
		r.store(v, target, p)
	}
}

// scanAlongRows reads wide rows in the order that they lie, which is the only one that memory keeps up with.
// The running results are read back from the output or, if that is rounded, from Carry.
func (r reducer) scanAlongRows(outputSize int) {
	src, ahead, row := argument("Src"), newLookahead(), r.span(argument("Cols"))
	r.scanRows(src, func(dst scalar, sameID reg.Register) {
		ADDQ(parameter("Dst"), dst)
		carry := dst
		if outputSize < r.size {
			carry = argument("Carry")
		}
		row.each(func(i scalar, p part) {
			source, running := element(src, i, r.input.size), element(carry, i, r.size)
			PREFETCHT1(element(ahead.place, i, r.input.size))
			result := r.combine(r.load(running, p), r.loadWidened(source, r.input.size, p), sameID)
			r.store(result, running, p)
			if carry != dst {
				r.storeRounded(result, element(dst, i, outputSize), p)
			}
		})
		ahead.advance()
	})
	finish()
}

func (r reducer) scan(outputSize int) {
	const wide = 64
	CMPQ(parameter("Cols"), U8(wide))
	unless(JLT, func() { r.scanAlongRows(outputSize) })
	r.scanning(outputSize, 3, func(r reducer) rowStep {
		acc := r.zero()
		return func(x vector, sameID reg.Register) vector {
			r.update(acc, x, sameID)
			return acc
		}
	})
}

// argmax widens float32, which leaves room to put NaN above infinity and makes lanes as wide as an index.
func (r reducer) argmax() {
	r.kernel("scanArgmax", scanSignature, "k.Of[core.Float32].Argmax = %s")
	r.scanning(8, 2, func(r reducer) rowStep {
		huge, infinity, one := r.float(math.MaxFloat64), r.loadAll(r.float(math.Inf(1))), r.bits(1)
		best, bestRow, row := r.zero(), r.zero(), r.broadcast(parameter("FirstRow"))
		return func(x vector, sameID reg.Register) vector {
			x = r.choose(r.compare(ordered, x, x), r.apply(VMINPD, x, huge), infinity)
			stays := r.compareWhere(sameID, atLeast, best, x)
			VMOVAPS(r.choose(stays, best, x), best)
			VMOVAPS(r.choose(stays, bestRow, row), bestRow)
			VPADDQ(one, row, row)
			return bestRow
		}
	})
}

// sumPicked takes strips of two vectors where it can, since each sum is a chain that waits for itself.
func (r reducer) sumPicked() {
	r.kernel("sumPicked", "(dst, src, picks addr, words, cols, stride int)", "k.SumPicked = %s")
	streaming(func() {
		r.fitted(parameter("cols"), func(l lanes) {
			fitted, col, row := reducer{l, r.op, r.input}, number(0), l.span(argument("cols"))
			left := copyOf(row.whole)
			countDown(left, 2*l.count(), func() {
				fitted.sumPickedStrip(col, part{}, part{})
				ADDQ(I32(2*l.count()), col)
			})
			TESTQ(left, left)
			unless(JEQ, func() {
				fitted.sumPickedStrip(col, part{}, row.rest)
				finish()
			})
			CMPQ(row.whole, row.n)
			unless(JEQ, func() { fitted.sumPickedStrip(col, row.rest) })
			finish()
		})
	})
}

func (r reducer) sumPickedStrip(col scalar, parts ...part) {
	sums := make([]vector, len(parts))
	for i := range sums {
		sums[i] = r.zero()
	}
	src, words, stride := argument("src"), argument("picks"), argument("stride")
	LEAQ(element(src, col, r.input.size), src)
	repeat(argument("words"), func() {
		picks, offset, loop := copyOf(at(words)), GP64(), newLabel("pick")
		TESTQ(picks, picks)
		unless(JEQ, func() {
			Label(loop)
			TZCNTQ(picks, offset)
			IMULQ(stride, offset)
			prefetchFar(element(src, offset, 1))
			for i, p := range parts {
				source := element(src, offset, 1).Offset(i * r.count() * r.input.size)
				VADDPD(r.loadWidened(source, r.input.size, p), sums[i], sums[i])
			}
			BLSRQ(picks, picks)
			JNZ(LabelRef(loop))
		})
		IMUL3Q(U8(64), stride, offset)
		ADDQ(offset, src)
		ADDQ(U8(8), words)
	})
	dst := argument("dst")
	for i, p := range parts {
		r.store(sums[i], element(dst, col, r.size).Offset(i*r.bytes), p)
	}
}
