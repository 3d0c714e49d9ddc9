package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

const scanSignature = "(p Scan)"

// A reducer reads floats of inputSize bytes into accumulators of the lanes' size.
type reducer struct {
	lanes
	op        string
	inputSize int
}

func (s isa) reducers() {
	for _, size := range []int{4, 8} {
		same := lanes{s, size}
		for _, r := range []reducer{{same, "Max", size}, {same, "Min", size}, {lanes{s, 8}, "Sum", size}} {
			r.fold()
			r.begin("Scan", scanSignature)
			r.scan(r.size)
		}
	}
	widening := reducer{lanes{s, 8}, "Sum", 4}
	s.kernel("scanRoundedSum", scanSignature, "k.ScanRoundedSum = %s")
	widening.scan(4)
	widening.argmax()
	widening.sumPicked()
}

func (r reducer) begin(name, signature string) {
	dtype := fmt.Sprint("Float", 8*r.inputSize)
	r.kernel("run"+name+r.op+dtype, signature, fmt.Sprintf("k.Of[core.%s].Reducers[%s].%s = %%s", dtype, r.op, name))
}

// combine gives acc op x, or just x where a condition is given and is false.
func (r reducer) combine(acc, x vector, when reg.Register) vector {
	op := map[string]func(...Op){
		"Max": r.pick(VMAXPS, VMAXPD), "Min": r.pick(VMINPS, VMINPD), "Sum": VADDPD,
	}[r.op]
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
	r.begin("Fold", "(acc, src addr, rows, cols, stride int)")
	acc, src, stride, row := argument("acc"), argument("src"), argument("stride"), r.span(argument("cols"))
	streaming(func() {
		repeat(argument("rows"), func() {
			row.each(func(i scalar, p part) {
				source, target := element(src, i, r.inputSize), element(acc, i, r.size)
				if r.inputSize < r.size {
					prefetchFar(source)
				} else {
					prefetch(source)
				}
				r.store(r.combine(r.load(target, p), r.loadFloats(source, r.inputSize, p), nil), target, p)
			})
			ADDQ(stride, src)
		})
		finish()
	})
}

// scanning walks a strip of columns at a time, with no branch on the ids: it stores the running result after
// every row, and the last row of a segment leaves the final one.
func (r reducer) scanning(outputSize int, strip func(reducer) rowStep) {
	r.fitted(parameter("Cols"), func(l lanes) { reducer{l, r.op, r.inputSize}.scanStrips(outputSize, strip) })
}

// A rowStep takes a row of a strip, and gives the running result.
type rowStep func(x vector, sameID reg.Register) vector

func (r reducer) scanStrips(outputSize int, strip func(reducer) rowStep) {
	ahead := argument("Ahead")
	r.span(argument("Cols")).each(func(col scalar, p part) {
		dst, src, step := argument("Dst"), argument("Src"), strip(r)
		LEAQ(element(dst, col, outputSize), dst)
		LEAQ(element(src, col, r.inputSize), src)
		r.scanRows(src, func(offset scalar, sameID reg.Register) {
			PREFETCHT1(element(src, ahead, 1))
			r.storeAs(outputSize, step(r.loadFloats(at(src), r.inputSize, p), sameID), element(dst, offset, 1), p)
		})
	})
	finish()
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
			source, running := element(src, i, r.inputSize), element(carry, i, r.size)
			prefetchFar(source)
			result := r.combine(r.load(running, p), r.loadFloats(source, r.inputSize, p), sameID)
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

// argmax widens float32, which leaves room to rank NaN above infinity and makes lanes as wide as an index.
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
			fitted, col, row := reducer{l, r.op, r.inputSize}, number(0), l.span(argument("cols"))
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
	LEAQ(element(src, col, r.inputSize), src)
	repeat(argument("words"), func() {
		picks, offset, loop := copyOf(at(words)), GP64(), newLabel("pick")
		TESTQ(picks, picks)
		unless(JEQ, func() {
			Label(loop)
			TZCNTQ(picks, offset)
			IMULQ(stride, offset)
			prefetchFar(element(src, offset, 1))
			for i, p := range parts {
				source := element(src, offset, 1).Offset(i * r.count() * r.inputSize)
				VADDPD(r.loadFloats(source, r.inputSize, p), sums[i], sums[i])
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
