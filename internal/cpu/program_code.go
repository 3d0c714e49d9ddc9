package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

const (
	// A strip is the elements that go through all the steps together. It has at most stripLen of them, and fewer
	// if their temporaries would take more than stripBytes.
	stripLen, stripBytes = 512, 16 << 10
	// slotSize holds a block of any type.
	slotSize = 8 * simd.StepBlock
)

// code is a program with its kernels chosen and its temporaries placed. Its values are numbered as the program's
// are, but a step may have become several instructions.
type code struct {
	kernels      *simd.Kernels
	instructions []instruction
	sizes        []int // of an element of each value
	inputs       int
	resultSize   int
	strip        int
	temporaries  int // in bytes
	cost         int // of an element, as bytes copied
}

type instruction struct {
	kernel   simd.Step
	operands [3]core.Value // the first again, in place of any that it lacks
	offset   int           // of its result, among the temporaries
}

// first is the value that the first instruction gives.
func (c *code) first() int { return len(c.sizes) - len(c.instructions) }

func codeOf(p *core.Program) (*code, error) {
	if c, ok := p.ForCPU.Load().(*code); ok && c.kernels == simd.Active {
		return c, nil
	}
	c := &code{kernels: simd.Active, inputs: len(p.Inputs), resultSize: p.Result().Size()}
	var renumbered []core.Value
	for _, dtypes := range [][]core.DType{p.Inputs, p.Numbers} {
		for _, dtype := range dtypes {
			renumbered, c.sizes = append(renumbered, core.Value(len(c.sizes))), append(c.sizes, dtype.Size())
		}
	}
	c.cost = c.resultSize
	for _, size := range c.sizes[:c.inputs] {
		c.cost += size
	}
	for _, step := range p.Steps {
		var operands [3]core.Value
		for i := range operands {
			operands[i] = renumbered[step.Operands[i%len(step.Operands)]]
		}
		result := c.addStep(step.Function, step.DType, step.Result, operands)
		if c.instructions[len(c.instructions)-1].kernel == nil {
			return nil, core.Errorf(core.ErrInternal, "the cpu has no function %d of %s", step.Function, step.DType)
		}
		renumbered = append(renumbered, result)
	}
	c.placeTemporaries()
	p.ForCPU.Store(c)
	return c, nil
}

// addStep goes through float32 wherever the table of kernels does.
func (c *code) addStep(f core.Function, dtype, result core.DType, operands [3]core.Value) core.Value {
	typed := &c.kernels.Of[dtype]
	then := func(f core.Function, dtype, result core.DType, a core.Value) core.Value {
		return c.addStep(f, dtype, result, [3]core.Value{a, a, a})
	}
	kernel, size := typed.Steps[f], dtype.Size()
	switch {
	case f == core.Where:
		kernel = c.kernels.Where[size]
	case f == core.Cast && dtype == result:
		kernel = func(dst, a, _, _ core.Addr, n int, _ simd.Repeats) { simd.MoveBytes(dst, a, n*size) }
	case f == core.Cast && typed.CastTo[result] != nil:
		kernel = simd.AsStep(typed.CastTo[result])
	case f == core.Cast:
		return then(core.Cast, core.Float32, result, then(core.Cast, dtype, core.Float32, operands[0]))
	case f == core.Sigmoid && typed.Sigmoid != nil:
		kernel = simd.AsStep(typed.Sigmoid)
	case f == core.Sigmoid:
		wide := then(core.Cast, dtype, core.Float32, operands[0])
		return then(core.Cast, core.Float32, result, then(core.Sigmoid, core.Float32, core.Float32, wide))
	}
	c.instructions, c.sizes = append(c.instructions, instruction{kernel: kernel, operands: operands}), append(c.sizes, result.Size())
	c.cost += max(stepCosts[f], size/4)
	return core.Value(len(c.sizes) - 1)
}

// stepCosts has the functions that take much longer than an addition, as bytes copied.
var stepCosts = [core.FunctionCount]int{
	core.FloorDivide: expCost, core.Remainder: expCost, core.Power: 4 * expCost,
	core.Exp: expCost, core.Log: expCost, core.Log1p: expCost, core.Tanh: expCost, core.Sigmoid: expCost,
}

// placeTemporaries lets a result take the place of one of its size that is no longer needed.
func (c *code) placeTemporaries() {
	lastUse := make([]int, len(c.sizes))
	for i, in := range c.instructions {
		for _, operand := range in.operands {
			lastUse[operand] = i
		}
	}
	var free [9][]int // offsets within an element's temporaries, by size
	width, first := 0, c.first()
	for i := range c.instructions {
		in, size := &c.instructions[i], c.sizes[first+i]
		if last := len(free[size]) - 1; last >= 0 {
			in.offset, free[size] = free[size][last], free[size][:last]
		} else {
			in.offset, width = width, width+size
		}
		for _, operand := range in.operands {
			if int(operand) >= first && lastUse[operand] == i {
				free[c.sizes[operand]] = append(free[c.sizes[operand]], c.instructions[int(operand)-first].offset)
				lastUse[operand] = -1
			}
		}
	}
	c.strip = min(max(stripBytes/width&^(simd.StepBlock-1), simd.StepBlock), stripLen)
	c.temporaries = width * c.strip
	for i := range c.instructions {
		c.instructions[i].offset *= c.strip
	}
}
