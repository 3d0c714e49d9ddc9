package cpu

import (
	"fmt"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A strip is the elements that go through all the steps together. A slot of scratch memory holds a strip of one value.
const (
	// A slot is as large as lets them all fit in allSlotBytes, within these bounds.
	minSlotBytes, maxSlotBytes, allSlotBytes = 8 * simd.StepBlock, 32 * simd.StepBlock, 16 << 10
	// A strip reads at most about stripReads bytes from memory, or stepReads for each step. That is so few that the
	// processor overlaps one step's wait for them with the others' arithmetic.
	stripReads, stepReads = 1536, 640
	// One core fetches a single stream far more slowly than a copy moves memory. It does best with about readStreams.
	readStreams = 4
)

// code is a program with its kernels chosen and its temporaries placed. Its values are numbered as the program's
// are, but a step may have become several instructions. After them come the streamed result, and what is prefetched
// of each input.
type code struct {
	kernels *simd.Kernels
	// setup has the steps that depend on numbers alone, and body the rest. forMemory is the body for operands too
	// large for the cache: it prefetches each input first, and streams last. It is nil if the kernels cannot.
	setup, body, forMemory      []simd.Instruction
	values                      []valueCode
	inputs, resultSize          int
	slots, slotBytes            int
	shortestStrip, longestStrip int
	cost, arithmetic            int // of an element, as bytes copied: in all, and of the steps alone
}

type valueCode struct {
	size  int  // of an element
	slot  int  // of scratch memory, which holds a strip
	fixed bool // it is the same in every strip
}

func codeOf(p *core.Program) *code {
	if c, ok := p.ForCPU.Load().(*code); ok && c.kernels == simd.Active {
		return c
	}
	c := &code{kernels: simd.Active, inputs: len(p.Inputs), resultSize: p.Result().Size()}
	var renumbered []int
	for i, dtype := range slices.Concat(p.Inputs, p.Numbers) {
		renumbered = append(renumbered, c.addValue(dtype.Size(), i >= c.inputs))
	}
	for _, step := range p.Steps {
		var operands [3]int
		for i := range operands {
			operands[i] = renumbered[step.Operands[i%len(step.Operands)]]
		}
		renumbered = append(renumbered, c.addStep(step.Function, step.DType, step.Result, operands))
	}
	if len(c.body) == 0 {
		c.body, c.setup = c.setup[len(c.setup)-1:], c.setup[:len(c.setup)-1]
	}
	c.placeValues()
	c.addStreaming()
	p.ForCPU.Store(c)
	return c
}

func (c *code) addValue(size int, fixed bool) int {
	c.values = append(c.values, valueCode{size: size, fixed: fixed})
	return len(c.values) - 1
}

func (c *code) addStep(f core.Function, dtype, result core.DType, operands [3]int) (value int) {
	step := c.kernels.Step(f, dtype, result)
	if !step.Exists() {
		if f != core.Cast && f != core.Sigmoid || dtype == core.Float32 {
			panic(fmt.Sprintf("the cpu has no function %d of %s", f, dtype))
		}
		value = c.addStep(core.Cast, dtype, core.Float32, operands)
		if f != core.Cast {
			value = c.addStep(f, core.Float32, core.Float32, [3]int{value, value, value})
		}
		return c.addStep(core.Cast, core.Float32, result, [3]int{value, value, value})
	}
	fixed := !slices.ContainsFunc(operands[:], func(operand int) bool { return !c.values[operand].fixed })
	instruction := simd.Instruction{Step: step, Result: c.addValue(result.Size(), fixed), Operands: operands}
	if fixed {
		c.setup = append(c.setup, instruction)
	} else {
		c.body, c.arithmetic = append(c.body, instruction), c.arithmetic+max(stepCosts[f], dtype.Size()/4, result.Size()/4)
	}
	return instruction.Result
}

// stepCosts has the functions that take much longer than an addition, as bytes copied.
var stepCosts = [core.FunctionCount]int{
	core.FloorDivide: expCost, core.Remainder: expCost, core.Power: 2 * expCost,
	core.Exp: expCost, core.Log: expCost, core.Log1p: expCost, core.Tanh: expCost, core.Sigmoid: expCost,
}

// placeValues gives each a slot. The result of a step takes over one that is no longer needed, if there is one.
func (c *code) placeValues() {
	widest := 1
	c.cost = c.arithmetic
	for i := range c.values {
		v := &c.values[i]
		if widest = max(widest, v.size); i < c.inputs || v.fixed {
			v.slot, c.slots = c.slots, c.slots+1
		}
		if i < c.inputs || i == len(c.values)-1 {
			c.cost += v.size
		}
	}

	lastUse := make([]int, len(c.values))
	for i, in := range c.body {
		for _, operand := range in.Operands {
			lastUse[operand] = i
		}
	}
	var free []int
	for i, in := range c.body {
		if len(free) == 0 {
			free, c.slots = append(free, c.slots), c.slots+1
		}
		c.values[in.Result].slot, free = free[len(free)-1], free[:len(free)-1]
		for _, operand := range in.Operands {
			if operand >= c.inputs && !c.values[operand].fixed && lastUse[operand] == i {
				free, lastUse[operand] = append(free, c.values[operand].slot), -1
			}
		}
	}
	for c.slotBytes = maxSlotBytes; c.slotBytes > minSlotBytes && c.slots*c.slotBytes > allSlotBytes; {
		c.slotBytes /= 2
	}
	c.shortestStrip, c.longestStrip = minSlotBytes/widest, c.slotBytes/widest
}

// stripFor takes the bytes that the steps read from memory for each element.
func (c *code) stripFor(reads int) int {
	strip := c.longestStrip
	for strip > c.shortestStrip && strip*reads > max(stripReads, stepReads*len(c.body)) {
		strip /= 2
	}
	return strip
}

// tracksFor gives the places at which to read so many inputs that are too large for the cache. Several need short
// strips, which only a program with little arithmetic can afford.
func (c *code) tracksFor(inputs int) int {
	if inputs == 0 || 4*c.arithmetic > c.cost {
		return 1
	}
	return ceilDiv(readStreams, inputs)
}

func (c *code) addStreaming() {
	if !c.kernels.CanStream() {
		return
	}
	for i, input := range c.values[:c.inputs] {
		prefetch := simd.Instruction{Step: c.kernels.Sized[input.size].Prefetch, Operands: [3]int{len(c.values) + 1 + i}}
		c.forMemory = append(c.forMemory, prefetch)
	}
	last := simd.Instruction{Step: c.kernels.Sized[c.resultSize].Stream, Result: len(c.values), Operands: [3]int{len(c.values) - 1}}
	c.forMemory = append(append(c.forMemory, c.body...), last)
}
