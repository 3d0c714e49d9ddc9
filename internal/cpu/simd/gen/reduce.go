package main

import (
	"fmt"
	"math"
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

// combine gives acc op x, or just x where a condition is given and is false.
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
	case r.op == "Sum":
	case when == nil:
		when = r.compare(ordered, x, x)
	default:
		when = r.compareWhere(when, ordered, x, x)
	}
	switch {
	case when == nil:
		op(acc, x, x)
	case r.hasMasks:
		op(acc, x, when, x)
	default:
		return r.choose(when, r.apply(op, x, acc), x)
	}
	return x
}

func (r reducer) fold() {
	r.begin("Fold", foldSignature)
	acc, src, stride, row := argument("acc"), argument("src"), argument("stride"), r.span(argument("cols"))
	streaming(func() {
		repeat(argument("rows"), func() {
			row.each(func(i scalar, p part) {
				source, target := element(src, i, r.input.size), element(acc, i, r.size)
				if r.input.size < r.size {
					prefetchFar(source)
				} else {
					prefetch(source)
				}
				r.store(r.combine(r.load(target, p), r.loadWidened(source, r.input.size, p), nil), target, p)
			})
			ADDQ(stride, src)
		})
		finish()
	})
}

// scanning walks a strip of columns at a time, with no branch on the ids: it stores the running result after
// every row, and the last row of a segment leaves the final one.
func (r reducer) scanning(outputSize int, strip func(reducer) rowStep) {
	for cols := 1; !r.hasMasks && cols < r.count(); cols *= 2 { // AVX2's masked stores are slow on AMD's processors
		CMPQ(parameter("Cols"), U8(cols))
		unless(JNE, func() {
			r.scanStrip(outputSize, strip, argument("Ahead"), number(0), part{exactly: cols})
			finish()
		})
	}
	r.fitted(parameter("Cols"), func(l lanes) {
		ahead := argument("Ahead")
		l.span(argument("Cols")).each(func(col scalar, p part) {
			reducer{l, r.op, r.input}.scanStrip(outputSize, strip, ahead, col, p)
		})
		finish()
	})
}

// A rowStep takes a row of a strip, and gives the running result.
type rowStep func(x vector, sameID reg.Register) vector

func (r reducer) scanStrip(outputSize int, strip func(reducer) rowStep, ahead, col scalar, p part) {
	dst, src, step := argument("Dst"), argument("Src"), strip(r)
	LEAQ(element(dst, col, outputSize), dst)
	LEAQ(element(src, col, r.input.size), src)
	r.scanRows(src, func(offset scalar, sameID reg.Register) {
		PREFETCHT1(element(src, ahead, 1))
		r.storeAs(outputSize, step(r.loadWidened(at(src), r.input.size, p), sameID), element(dst, offset, 1), p)
	})
}

// scanRows advances src, and gives each row's offset in the output and whether it continues a segment.
func (r reducer) scanRows(src scalar, body func(offset scalar, sameID reg.Register)) {
	words, ids, srcStride := lanes{r.isa, 4}, argument("IDs"), argument("SrcStride")
	previous := r.apply(VXORPS, words.broadcast(at(ids)), words.bits(1))
	repeat(argument("Rows"), func() {
		segment, id := GP64(), words.broadcast(at(ids))
		MOVL(at(ids), segment.As32())
		SUBL(parameter("Base"), segment.As32())
		CMPL(segment.As32(), parameter("Last"))
		CMOVLCC(parameter("Last"), segment.As32())
		IMULQ(parameter("DstStride"), segment)
		same := r.test(VPCMPEQD, id, previous)
		VMOVAPS(id, previous)
		body(segment, same)
		ADDQ(srcStride, src)
		ADDQ(parameter("IDStride"), ids)
	})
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
	src, row := argument("Src"), r.span(argument("Cols"))
	r.scanRows(src, func(dst scalar, sameID reg.Register) {
		ADDQ(parameter("Dst"), dst)
		carry := dst
		if outputSize < r.size {
			carry = argument("Carry")
		}
		row.each(func(i scalar, p part) {
			source, running := element(src, i, r.input.size), element(carry, i, r.size)
			prefetchFar(source)
			result := r.combine(r.load(running, p), r.loadWidened(source, r.input.size, p), sameID)
			r.store(result, running, p)
			if carry != dst {
				r.storeRounded(result, element(dst, i, outputSize), p)
			}
		})
	})
	finish()
}

func (r reducer) scan(outputSize int) {
	const wide = 64
	CMPQ(parameter("Cols"), U8(wide))
	unless(JLT, func() { streaming(func() { r.scanAlongRows(outputSize) }) })
	r.scanning(outputSize, func(r reducer) rowStep {
		acc := r.zero()
		return func(x vector, sameID reg.Register) vector {
			VMOVAPS(r.combine(acc, x, sameID), acc)
			return acc
		}
	})
}

// argmax widens float32, which leaves room to put NaN above infinity and makes lanes as wide as an index.
func (r reducer) argmax() {
	r.kernel("scanArgmax", scanSignature, "k.Of[core.Float32].Argmax = %s")
	r.scanning(8, func(r reducer) rowStep {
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
