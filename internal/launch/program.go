package launch

import "gotensor/internal/core"

var programKernels = bySize("program")

// The kernel's parameter has room for any plan.
var (
	_ [core.MaxMapAxes]int                        = operand{}.strides
	_ [core.MaxInputs + 1]operand                 = programParams{}.operands
	_ [core.MaxNumbers]uint64                     = programParams{}.numbers
	_ [core.MaxSteps + core.MaxInputs]programStep = programParams{}.steps
)

// Map takes one launch, whose parameter holds the whole program.
func (o Operations) Map(plan core.MapPlan) error {
	dst := core.MapInput{Addr: plan.Dst}
	for axis, stride := len(plan.Shape)-1, 1; axis >= 0; axis-- {
		dst.Strides[axis], stride = stride, stride*plan.Shape[axis]
	}
	return o.runProgram(plan.Program, plan.Shape, dst, plan.Inputs, plan.Numbers)
}

// runProgram is Map for any destination whose strides are positive and falling.
func (o Operations) runProgram(
	program *core.Program, shape []int, dst core.MapInput, inputs []core.MapInput, numbers []uint64,
) error {
	code, isCompiled := program.ForGPU.Load().(*programCode)
	if !isCompiled {
		code = compileProgram(program)
		program.ForGPU.Store(code)
	}
	p := &programParams{operandCount: uint8(1 + len(inputs))}
	copy(p.steps[:], code.steps)
	for i, bits := range numbers {
		sign := signBit(program.Numbers[i])
		p.numbers[i] = bits ^ sign - sign
	}
	p.operands[0] = operandOf(dst, len(shape), program.Result(), code.wordSize)
	for i, input := range inputs {
		p.operands[1+i] = operandOf(input, len(shape), program.Inputs[i], code.wordSize)
	}
	kernel, packs := programKernels[code.wordSize], heldPacks
	if o.suitsNarrowKernel(code, program.Result(), core.Count(shape)) {
		kernel, packs = "program_narrow", narrowHeldPacks
	}
	blockSize := p.layOut(shape, code, packs)
	for i := range code.steps {
		if s := &p.steps[i]; s.sources&uint8(inputAsB) != 0 && p.operands[s.b].reach == uint8(justOnce) {
			s.sources ^= uint8(inputAsB | elementAsB)
		}
	}
	return runOn(o, kernel, o.grid(p.tiling.count, 1), blockSize, p)
}

// suitsNarrowKernel reports whether threads should take twice the elements. That must leave a block for about each
// multiprocessor, and slots, which are twice as large too, for a few warps.
func (o Operations) suitsNarrowKernel(code *programCode, result core.DType, count int) bool {
	const mostSlots, perBlock = 2, threads * narrowHeldPacks * packSize / 4
	return code.wordSize == 4 && result.Size() < 4 && code.slots <= mostSlots && count >= o.fewestBlocks()*perBlock
}

// operandOf lists the innermost axis first.
func operandOf(input core.MapInput, axes int, dtype core.DType, wordSize int) operand {
	size := dtype.Size()
	found := operand{data: input.Addr, size: uint8(size), isSigned: uint8(flag(dtype.IsSigned() && size < wordSize))}
	for axis := range axes {
		found.strides[axis] = input.Strides[axes-1-axis] * size
	}
	return found
}
