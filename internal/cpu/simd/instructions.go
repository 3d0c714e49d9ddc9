package simd

import "gotensor/internal/core"

// A Step applies one [core.Function] to n elements, at least one, of up to three operands. dst may equal an operand of its own
// element size.
//
// Unlike other kernels it has no code for a tail, so an element's bits cannot depend on where it lies. Instead it
// may read and write as far as the next multiple of [StepBlock] elements.
type Step struct {
	// n comes third, so that assembly can call a Map as a step.
	run   func(dst, a addr, n int, b, c addr)
	entry uintptr // of the assembly, if that is all there is to run
}

const (
	// StepBlock is the most elements that a [Step] takes at once.
	StepBlock = 64
	// With fewer than leastElements, some casts take another path, and some sigmoids have none.
	leastElements = 16
)

// Exists tells a step from the zero value.
func (s Step) Exists() bool { return s.run != nil }

// Apply runs a step of two operands by itself.
func (s Step) Apply(dst, a, b addr, n int) { s.run(dst, a, padded(n), b, a) }

// Sized are the steps that care only for the size of an element.
type Sized struct {
	where, move Step
	// Stream moves elements past the cache, to an address that 64 divides. [Fence] must follow. It may not exist.
	Stream Step
	// Prefetch brings its first operand into the cache, and never faults. It may not exist.
	Prefetch Step
}

// CanStream reports whether the kernels can write past the cache, and prefetch.
func (k *Kernels) CanStream() bool { return k.Sized[1].Stream.Exists() }

// Stream is [Sized.Stream] for the bytes of one or more whole cache lines, each of which is a block.
func (k *Kernels) Stream(dst, src addr, size int) { k.Sized[1].Stream.run(dst, src, size, 0, 0) }

// Step finds a function's kernel. A cast or a sigmoid that has none goes through float32.
func (k *Kernels) Step(f core.Function, dtype, result core.DType) Step {
	typed := &k.Of[dtype]
	switch {
	case f == core.Where:
		return k.Sized[dtype.Size()].where
	case f == core.Cast && (dtype == result || dtype.IsInteger() && result.IsInteger() && dtype.Size() == result.Size()):
		return k.Sized[dtype.Size()].move
	case f == core.Cast:
		return asStep(typed.CastTo[result], typed.castEntries[result])
	case f == core.Sigmoid:
		return asStep(typed.Sigmoid, typed.steps[f].entry)
	}
	return typed.steps[f]
}

func asStep(kernel Map, entry uintptr) Step {
	if kernel == nil {
		return Step{}
	}
	return Step{func(dst, a addr, n int, _, _ addr) { kernel(dst, a, padded(n)) }, entry}
}

func padded(n int) int { return (n + leastElements - 1) &^ (leastElements - 1) }

// A Value is where the operand or result of an [Instruction] lies.
type Value struct {
	Addr addr
	// Stride is the size of an element. It is 0 if every strip uses the same memory.
	Stride int
	// Gap is the distance from one track to the next.
	Gap int
}

// An Instruction runs a step. It names values by their positions in a list.
type Instruction struct {
	Step     Step
	Result   int
	Operands [3]int // any value will do for one that the step lacks
}

// Run takes n elements of each of several tracks through all the instructions, a strip of each track in turn. The strip
// is whole blocks.
func Run(instructions []Instruction, values []Value, n, strip, tracks int) {
	assembled := true
	for i := range instructions {
		assembled = assembled && instructions[i].Step.entry != 0
	}
	if assembled {
		drive(&instructions[0], len(instructions), &values[0], padded(n), strip, tracks)
		return
	}
	for done := 0; done < n; done += strip {
		for track := range tracks {
			at := func(value int) addr {
				return values[value].Addr.Add(done*values[value].Stride + track*values[value].Gap)
			}
			for i := range instructions {
				in := &instructions[i]
				in.Step.run(at(in.Result), at(in.Operands[0]), min(strip, n-done), at(in.Operands[1]), at(in.Operands[2]))
			}
		}
	}
}
