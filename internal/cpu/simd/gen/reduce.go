package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// A reducer reads floats of inputSize bytes into accumulators of the lanes' size.
type reducer struct {
	lanes
	op        string
	inputSize int
}

func (s isa) reducers() {
	for _, size := range []int{4, 8} {
		for _, r := range []reducer{{lanes{s, size}, "Max", size}, {lanes{s, size}, "Min", size}, {lanes{s, 8}, "Sum", size}} {
			r.fold()
			r.scan()
		}
	}
}

func (r reducer) begin(name, signature string) {
	dtype := fmt.Sprint("Float", 8*r.inputSize)
	r.kernel("run"+name+r.op+dtype, signature, fmt.Sprintf("k.Of[core.%s].%s.%s = %%s", dtype, r.op, name))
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
	case r.is512():
		r.pick(VCMPPS, VCMPPD)(ordered, x, x, when, when)
	default:
		VANDPS(r.compare(ordered, x, x), when, when)
	}
	switch {
	case when == nil:
		op(acc, x, x)
	case r.is512():
		op(acc, x, when, x)
	default:
		return r.choose(when, r.apply(op, x, acc), x)
	}
	return x
}

func (r reducer) fold() {
	r.begin("Fold", "(acc, src addr, rows, cols, stride int)")
	acc, src, stride, row := argument("acc"), argument("src"), argument("stride"), r.span(argument("cols"))
	repeat(argument("rows"), func() {
		row.each(func(i scalar, p part) {
			source, target := element(src, i, r.inputSize), element(acc, i, r.size)
			prefetch(source)
			r.store(r.combine(r.load(target, p), r.loadFloats(source, r.inputSize, p), nil), target, p)
		})
		ADDQ(stride, src)
	})
	finish()
}

// scan takes a strip of columns at a time, and has no branch on the ids: it stores the running value after
// every row, and the last row of a segment leaves the result.
func (r reducer) scan() {
	r.begin("Scan", "(dst, src, ids addr, rows, cols, dstStride, srcStride, idStride int, base, last uint32)")
	words := lanes{r.isa, 4}
	srcStride, nextTile := argument("srcStride"), argument("rows")
	IMULQ(srcStride, nextTile)
	r.span(argument("cols")).each(func(col scalar, p part) {
		dst, src, ids := argument("dst"), argument("src"), argument("ids")
		LEAQ(element(dst, col, r.size), dst)
		LEAQ(element(src, col, r.inputSize), src)
		acc, previous := r.zero(), r.apply(VXORPS, words.broadcast(at(ids)), words.bits(1))
		repeat(argument("rows"), func() {
			PREFETCHT1(element(src, nextTile, 1))
			slot, id := GP64(), words.broadcast(at(ids))
			MOVL(at(ids), slot.As32())
			SUBL(parameter("base"), slot.As32())
			CMPL(slot.As32(), parameter("last"))
			CMOVLCC(parameter("last"), slot.As32())
			IMULQ(parameter("dstStride"), slot)
			same := r.test(VPCMPEQD, id, previous)
			VMOVAPS(id, previous)
			VMOVAPS(r.combine(acc, r.loadFloats(at(src), r.inputSize, p), same), acc)
			r.store(acc, element(dst, slot, 1), p)
			ADDQ(srcStride, src)
			ADDQ(parameter("idStride"), ids)
		})
	})
	finish()
}
