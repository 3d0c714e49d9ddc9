package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// stepBlock is simd.StepBlock.
const stepBlock = 64

const stepSignature = "(dst, a addr, n int, b, c addr)"

func (s isa) steps() {
	for size := 1; size <= 8; size *= 2 {
		lanes{s, size}.whereStep()
	}
	lanes{s, 4}.greater()
	floats{lanes{s, 4}}.steps()
	floats{lanes{s, 8}}.steps()
}

// sharedSteps are for AVX2 alone.
func (s isa) sharedSteps() {
	for size := 1; size <= 8; size *= 2 {
		lanes{s, size}.memorySteps()
		integers{lanes{s, size}}.steps()
	}
	lanes{s, 1}.boolSteps()
}

// startStep starts the kernel of a core.Function, which serves one or more types.
func (s isa) startStep(function string, types []elementType) {
	s.kernel("step"+function+types[0].name, stepSignature, "")
	for _, t := range types {
		fmt.Fprintf(&installers, "k.Of[core.%s].steps[core.%s] = Step{%s, %s}\n", t.name, function, lastKernel, entryPoint())
	}
}

// eachStride is the loop of a step. body gets where the result and the first two operands lie.
func eachStride(count, resultSize, operandSize int, body func(dst, a, b Mem)) {
	dst, a, b := argument("dst"), argument("a"), argument("b")
	tightLoop(argument("n"), count, func(i scalar) {
		body(element(dst, i, resultSize), element(a, i, operandSize), element(b, i, operandSize))
	})
}

// unrolled is the loop of a step so short that the loop itself would take much of its time. It takes up to 128 bytes
// at once. body gets a function that finds the current vector of an argument.
func (l lanes) unrolled(body func(in func(base scalar, size int) Mem)) {
	vectors := min(128/l.bytes, stepBlock/l.count())
	tightLoop(argument("n"), vectors*l.count(), func(i scalar) {
		for v := range vectors {
			body(func(base scalar, size int) Mem { return element(base, i, size).Offset(v * l.count() * size) })
		}
	})
}

// binary generates a step whose result has the type of its operands.
func (l lanes) binary(function string, types []elementType, f func(a vector, b Mem) vector) {
	l.startStep(function, types)
	eachStride(l.count(), l.size, l.size, func(dst, a, b Mem) { VMOVUPS(f(l.loadAll(a), b), dst) })
	finish()
}

func (l lanes) unary(function string, types []elementType, f func(a vector) vector) {
	l.binary(function, types, func(a vector, _ Mem) vector { return f(a) })
}

// instruction generates a binary step that is one instruction.
func (l lanes) instruction(function string, types []elementType, op func(...Op)) {
	l.startStep(function, types)
	dst, a, b := argument("dst"), argument("a"), argument("b")
	l.unrolled(func(in func(scalar, int) Mem) {
		VMOVUPS(l.apply(op, l.loadAll(in(a, l.size)), in(b, l.size)), in(dst, l.size))
	})
	finish()
}

// partial generates a binary step that leaves a vector to plain Go unless a condition holds in all its lanes.
// body calls require before it writes.
func (l lanes) partial(function string, t elementType, body func(dst, a, b Mem, require func(reg.Register))) {
	l.kernel("step"+function+t.name, stepSignature+" int",
		fmt.Sprintf("withFallback(&k.Of[core.%s].steps[core.%s], %%s, %d)", t.name, function, t.size))
	eachStride(l.count(), t.size, t.size, func(dst, a, b Mem) {
		body(dst, a, b, func(condition reg.Register) {
			l.testAll(condition)
			unless(JEQ, func() { finishWith(dst.Index) })
		})
	})
	finishWith(argument("n"))
}

// testAll sets the zero flag if the condition holds everywhere.
func (l lanes) testAll(condition reg.Register) {
	CMPQ(l.bitmask(condition), I32(1<<l.count()-1))
}

// comparison writes a whole vector of bools at once, so that the next step can load it straight from the store.
func (l lanes) comparison(function string, types []elementType, negated bool, test func(a, b Mem) reg.Register) {
	l.startStep(function, types)
	bools := l.boolsOf(negated, test)
	eachStride(l.bytes, 1, l.size, func(dst, a, b Mem) { VMOVUPS(bools(a, b), dst) })
	finish()
}

// greater spares a small threshold the setting up of a program.
func (l lanes) greater() {
	l.floatKernel("Greater", "(dst, src addr, n int, limit float32)")
	dst, src, limit := argument("dst"), argument("src"), l.vector()
	VBROADCASTSS(parameter("limit"), limit)
	bools := l.boolsOf(false, func(x, _ Mem) reg.Register { return l.compare(less, limit, x) })
	stepOverlapping(argument("n"), l.bytes, func(i scalar) {
		VMOVUPS(bools(element(src, i, l.size), Mem{}), element(dst, i, 1))
	})
	finish()
}

// boolsOf gives the code that tests as many elements as a vector has bytes.
func (l lanes) boolsOf(negated bool, test func(a, b Mem) reg.Register) func(a, b Mem) vector {
	var gather func(a, b Mem, vectors int) reg.Register
	gather = func(a, b Mem, vectors int) reg.Register {
		if vectors == 1 {
			return test(a, b)
		}
		half := vectors / 2
		low, high := gather(a, b, half), gather(a.Offset(half*l.bytes), b.Offset(half*l.bytes), half)
		if l.hasMasks {
			map[int]func(k1, k2, k3 Op){8: KUNPCKBW, 16: KUNPCKWD, 32: KUNPCKDQ}[half*l.count()](low, high, low)
		} else {
			VPACKSSWB(high, low, low)
			switch {
			case l.size != 4:
				VPERMQ(U8(0xd8), low, low)
			case vectors == 4: // one permutation puts both rounds of packing in order
				VPERMD(low, l.loadAll(table("lanesInTurn", 4<<32, 1|5<<32, 2|6<<32, 3|7<<32)), low)
			}
		}
		return low
	}
	bools := lanes{l.isa, 1}
	yes, no := bools.loadAll(bools.bits(1)), bools.zero()
	if negated {
		yes, no = no, yes
	}
	return func(a, b Mem) vector { return bools.choose(gather(a, b, l.size), yes, no) }
}

// sized generates a step that cares only for the size of an element.
func (l lanes) sized(name string, body func()) {
	l.kernel(fmt.Sprint(name, "Step", 8*l.size), stepSignature, "")
	fmt.Fprintf(&installers, "k.Sized[%d].%s = Step{%s, %s}\n", l.size, name, lastKernel, entryPoint())
	body()
	finish()
}

func (l lanes) whereStep() {
	l.sized("where", func() {
		dst, a, b, c, zero := argument("dst"), argument("a"), argument("b"), argument("c"), l.zero()
		l.unrolled(func(in func(scalar, int) Mem) {
			isFalse := integers{l}.equal(l.loadExtended(boolType, in(a, 1)), zero)
			VMOVUPS(l.choose(isFalse, in(c, l.size), l.loadAll(in(b, l.size))), in(dst, l.size))
		})
	})
}

func (l lanes) memorySteps() {
	l.sized("move", func() { eachStride(l.count(), l.size, l.size, func(dst, a, _ Mem) { VMOVUPS(l.loadAll(a), dst) }) })
	l.sized("Stream", func() {
		dst, a := argument("dst"), argument("a")
		l.unrolled(func(in func(scalar, int) Mem) { VMOVNTPS(l.loadAll(in(a, l.size)), in(dst, l.size)) })
	})
	l.sized("Prefetch", func() { eachStride(64/l.size, l.size, l.size, func(_, a, _ Mem) { PREFETCHT0(a) }) })
}

func (l lanes) boolSteps() {
	types := []elementType{boolType}
	truth := func(x Op) vector { return l.apply(VPMINUB, l.loadAll(l.bits(1)), x) }
	l.binary("And", types, func(a vector, b Mem) vector { return truth(l.apply(VPMINUB, a, b)) })
	l.binary("Or", types, func(a vector, b Mem) vector { return truth(l.or(a, b)) })
	l.binary("Xor", types, func(a vector, b Mem) vector { return l.xor(truth(a), truth(b)) })
	l.unary("Invert", types, func(a vector) vector { return l.xor(truth(a), l.bits(1)) })
}

func (l lanes) and(a, b Op) vector { return l.apply(VANDPS, a, b) }
func (l lanes) or(a, b Op) vector  { return l.apply(VORPS, a, b) }
func (l lanes) xor(a, b Op) vector { return l.apply(VXORPS, a, b) }
func (l lanes) signBit() uint64    { return 1 << (8*l.size - 1) }
