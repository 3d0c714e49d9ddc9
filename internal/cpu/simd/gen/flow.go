package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build" //nolint:staticcheck // instructions read best bare
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

type scalar = reg.GPVirtual

var labelCount int

func newLabel(name string) string {
	labelCount++
	return fmt.Sprintf("%s%d", name, labelCount)
}

func copyOf(value Op) scalar {
	r := GP64()
	MOVQ(value, r)
	return r
}

func number(n int) scalar { return copyOf(I32(n)) }

func at(base scalar) Mem { return Mem{Base: base} }

func element(base, index scalar, size int) Mem {
	return Mem{Base: base, Index: index, Scale: uint8(size)}
}

// repeat runs body count times, which is at least once.
func repeat(count Op, body func()) {
	left, loop := copyOf(count), newLabel("repeat")
	Label(loop)
	body()
	DECQ(left)
	JNZ(LabelRef(loop))
}

// unless skips body if the jump is taken.
func unless(jump func(Op), body func()) {
	skip := newLabel("skip")
	jump(LabelRef(skip))
	body()
	Label(skip)
}

// stepTo runs body for index 0, step, and so on, while it is below end.
func stepTo(end scalar, step int, body func(index scalar)) {
	index := number(0)
	TESTQ(end, end)
	unless(JLE, func() { stepFrom(index, end, step, body) })
}

// tightLoop is stepTo for an end above 0. It is aligned, since a loop of a few instructions takes twice as long if it
// lies in two cache lines.
func tightLoop(end scalar, step int, body func(index scalar)) {
	index := number(0)
	alignLoop()
	stepFrom(index, end, step, body)
}

func alignLoop() { Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []Op{U8(32)}}) }

func stepFrom(index, end scalar, step int, body func(index scalar)) {
	loop := newLabel("step")
	Label(loop)
	body(index)
	ADDQ(I32(step), index)
	CMPQ(index, end)
	JL(LabelRef(loop))
}

// countDown takes step from left as often as it goes, and runs body each time.
func countDown(left scalar, step int, body func()) {
	loop := newLabel("count")
	Label(loop)
	CMPQ(left, I32(step))
	unless(JLT, func() {
		body()
		SUBQ(I32(step), left)
		JMP(LabelRef(loop))
	})
}

// stepOverlapping covers [0, n) with steps of a size that n is at least. The last overlaps the one before.
func stepOverlapping(n scalar, step int, body func(index scalar)) {
	index, last, loop := number(0), copyOf(n), newLabel("overlap")
	SUBQ(I32(step), last)
	unless(JLT, func() {
		Label(loop)
		body(index)
		ADDQ(I32(step), index)
		CMPQ(index, last)
		JLE(LabelRef(loop)) // a conditional move would make each step wait three cycles for the one before
		SUBQ(I32(step), index)
		CMPQ(index, last)
		MOVQ(last, index)
		JL(LabelRef(loop))
	})
}

// prefetchDistance is far enough ahead to cover the latency of memory. A prefetch never faults.
const prefetchDistance = 2048

var prefetching bool

// streaming generates the rest of a kernel twice, and runs the copy that prefetches only on processors that
// gain by it. body returns from the kernel.
func streaming(body func()) { streamingIf(NewDataAddr(Symbol{Name: "·PrefetchesStreams"}, 0), body) }

// streamingIf is streaming by another bool.
func streamingIf(prefetches Op, body func()) {
	CMPB(prefetches, U8(0))
	prefetching = true
	unless(JEQ, body)
	prefetching = false
	body()
}

// prefetch looks ahead along streams of memory, within streaming.
func prefetch(streams ...Mem) {
	for _, m := range streams {
		if prefetching {
			PREFETCHT0(m.Offset(prefetchDistance))
		}
	}
}

// prefetchFar is prefetch for a kernel that is too busy to keep its own loads in flight. That gains on every
// processor, though the others want it much further ahead.
func prefetchFar(streams ...Mem) {
	prefetch(streams...)
	for _, m := range streams {
		if !prefetching {
			PREFETCHT1(m.Offset(8 * prefetchDistance))
		}
	}
}

// A lookahead is the next place that a kernel's simd.Lookahead names.
type lookahead struct {
	place          scalar
	gap, back, end Op
}

// newLookahead leaves the fields where they lie, for a kernel that is short of registers.
func newLookahead() lookahead {
	return lookahead{argument("Ahead.Addr"), parameter("Ahead.Gap"), parameter("Ahead.Back"), parameter("Ahead.End")}
}

func (a lookahead) inRegisters() lookahead {
	return lookahead{a.place, copyOf(a.gap), copyOf(a.back), copyOf(a.end)}
}

// visit prefetches twice the bytes that it moves on by at most, so that a line whose prefetch is dropped gets another.
func (a lookahead) visit(bytes int) {
	prefetchLines(at(a.place), 2*bytes)
	a.advance()
}

func (a lookahead) advance() {
	first := copyOf(a.place)
	ADDQ(a.back, first)
	ADDQ(a.gap, a.place)
	CMPQ(a.place, a.end)
	CMOVQCC(first, a.place)
}

// withVisit generates a tight loop. If it is hot, there is a second copy for one stream, which is cheaper to follow.
func (a lookahead) withVisit(bytes int, isHot bool, loop func(visit func())) {
	done := newLabel("done")
	if isHot {
		CMPQ(a.gap, U8(0))
		unless(JNE, func() {
			loop(func() {
				prefetchLines(at(a.place), bytes)
				ADDQ(a.back, a.place)
			})
			JMP(LabelRef(done))
		})
	}
	loop(func() { a.visit(bytes) })
	if isHot {
		Label(done)
	}
}

func prefetchLines(start Mem, bytes int) {
	for _, line := range lines(start, bytes) {
		PREFETCHT1(line)
	}
}

// lines gives each cache line of so many bytes.
func lines(start Mem, bytes int) (all []Mem) {
	for offset := 0; offset < bytes; offset += 64 {
		all = append(all, start.Offset(offset))
	}
	return all
}

// cpuid is for the processor's maker and family, which x/sys/cpu does not report.
func cpuid() {
	const signature = "(leaf uint32) (eax, ebx uint32)"
	TEXT("cpuid", NOSPLIT, "func"+signature)
	declarations.WriteString("func cpuid" + signature + "\n")
	Load(Param("leaf"), reg.EAX)
	CPUID()
	Store(reg.EAX, ReturnIndex(0))
	Store(reg.EBX, ReturnIndex(1))
	RET()
}
