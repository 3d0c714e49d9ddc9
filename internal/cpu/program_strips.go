package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// An evaluator runs code over dense runs of elements on one thread.
type evaluator struct {
	*code
	places    []simd.Value // of each value
	starts    []core.Addr  // of each input, in the next run
	memory    core.Addr    // the slots
	repeating uint         // a bit for each input of which one element stands for a whole run
	filled    int          // the elements that such an input, or a number, is repeated for
}

// init is for runs of up to longest elements.
func (e *evaluator) init(s *scratch, c *code, numbers []uint64, repeating uint, longest int) {
	count := len(c.values) + 1
	e.code, e.repeating, e.filled = c, repeating, min(c.strip, (longest+simd.StepBlock-1)&^(simd.StepBlock-1))
	e.memory = s.Take(c.slots*stripBytes + count*simd.SizeOf[simd.Value]() + 8*c.inputs)
	e.places = core.SliceAt[simd.Value](e.memory.Add(c.slots*stripBytes), count)
	e.starts = core.SliceAt[core.Addr](e.memory.Add(c.slots*stripBytes+count*simd.SizeOf[simd.Value]()), c.inputs)
	for i := range c.values {
		e.places[i] = simd.Value{Addr: e.slotOf(i)}
	}
	for i, number := range numbers {
		e.repeat(c.inputs+i, number)
	}
	if len(c.setup) > 0 {
		simd.Run(c.setup, e.places, min(longest, c.strip), c.strip)
	}
}

func (e *evaluator) slotOf(value int) core.Addr {
	return e.memory.Add(e.values[value].slot * stripBytes)
}

// strideOf is the distance in bytes between the elements of an input's run.
func (e *evaluator) strideOf(input int) int { return e.values[input].size * int(^e.repeating>>input&1) }

func (e *evaluator) repeat(value int, bits uint64) {
	size := e.values[value].size
	simd.Active.Fill(e.slotOf(value), repeatedBits(bits, size), e.filled*size)
}

// bind says where an input starts, for the runs that follow.
func (e *evaluator) bind(input int, addr core.Addr) {
	if e.starts[input] = addr; e.strideOf(input) == 0 {
		e.repeat(input, uint64(integerAt(addr, unsignedOfSize[e.values[input].size])))
	}
}

var unsignedOfSize = [...]core.DType{1: core.Uint8, 2: core.Uint16, 4: core.Uint32, 8: core.Uint64}

// run writes n results. If it streams, a fence must follow.
func (e *evaluator) run(dst core.Addr, n int, streams bool) {
	done := 0
	if streams && dst%cacheLine != 0 {
		done = min(int(-dst%cacheLine)/e.resultSize, n)
		e.runPart(dst, 0, done)
	}
	if whole := (n - done) &^ (simd.StepBlock - 1); whole > 0 {
		e.runBlocks(dst, done, whole, streams)
		done += whole
	}
	if done < n {
		e.runPart(dst, done, n-done)
	}
}

func (e *evaluator) runBlocks(dst core.Addr, from, n int, streams bool) {
	for i, start := range e.starts {
		if stride := e.strideOf(i); stride != 0 {
			e.places[i] = simd.Value{Addr: start.Add(from * stride), Stride: stride}
		}
	}
	result, target := len(e.values)-1, simd.Value{Addr: dst.Add(from * e.resultSize), Stride: e.resultSize}
	instructions, strip := e.body, e.strip
	switch {
	case streams:
		e.places[result], e.places[result+1] = simd.Value{Addr: e.slotOf(result)}, target
		if instructions = e.forMemory; !simd.PrefetchesStreams {
			instructions = instructions[e.inputs:]
		}
	case len(e.values) == e.inputs+1 && e.repeating == 0: // nothing lies in a slot
		e.places[result], strip = target, n
	default:
		e.places[result] = target
	}
	simd.Run(instructions, e.places, n, strip)
}

// runPart computes less than a block in the slots, where the kernels may go past its end.
func (e *evaluator) runPart(dst core.Addr, from, n int) {
	for i, start := range e.starts {
		if stride := e.strideOf(i); stride != 0 {
			e.places[i] = simd.Value{Addr: e.slotOf(i)}
			simd.MoveBytes(e.slotOf(i), start.Add(from*stride), n*stride)
		}
	}
	result := len(e.values) - 1
	e.places[result] = simd.Value{Addr: e.slotOf(result)}
	simd.Run(e.body, e.places, n, e.strip)
	simd.MoveBytes(dst.Add(from*e.resultSize), e.slotOf(result), n*e.resultSize)
}
