package launch

import (
	"cmp"
	"slices"

	"gotensor/internal/core"
)

// programCode is a program as kernels/program.cuh runs it.
type programCode struct {
	steps    []programStep
	slots    int
	wordSize int // of the registers that hold each value: 4, or 8 if any value is that wide
}

// A programCompiler gives each value a place: the registers until the next step, and a slot if it is needed later.
type programCompiler struct {
	*core.Program
	programCode
	uses   []int   // that are still to come, by value
	slotOf []uint8 // by value
	free   []uint8
	last   core.Value // what the registers hold
}

func compileProgram(p *core.Program) *programCode {
	count := int(p.FirstStep()) + len(p.Steps)
	c := &programCompiler{
		Program: p, uses: make([]int, count), slotOf: slices.Repeat([]uint8{noSlot}, count), last: core.Value(count),
	}
	c.wordSize = 4
	for _, step := range p.Steps {
		c.wordSize = max(c.wordSize, step.DType.Size(), step.Result.Size())
		for _, value := range step.Operands {
			c.uses[value]++
		}
	}
	order := c.schedule()
	for i, value := range order {
		var next core.Step
		if i+1 < len(order) {
			next = c.stepOf(order[i+1])
		}
		c.emit(value, next)
	}
	c.steps[len(c.steps)-1].slot = destination
	return &c.programCode
}

// stepOf gives the step that computes a value, or that copies an input.
func (c *programCompiler) stepOf(value core.Value) core.Step {
	if value >= c.FirstStep() {
		return c.Steps[value-c.FirstStep()]
	}
	return core.Step{Function: core.Cast, DType: c.Inputs[value], Result: c.Inputs[value]}
}

func (c *programCompiler) isInput(value core.Value) bool { return int(value) < len(c.Inputs) }

// schedule orders the steps depth first and the longest chain first, so that few values wait at a time. It lists
// the inputs that must wait in a slot too: conditions, and those that would otherwise be read twice.
func (c *programCompiler) schedule() (order []core.Value) {
	depth, isDue := make([]int, len(c.uses)), make([]bool, len(c.uses))
	for i, step := range c.Steps {
		value := int(c.FirstStep()) + i
		isDue[value] = true
		for k, from := range step.Operands {
			depth[value] = max(depth[value], depth[from]+1)
			if c.isInput(from) && (c.uses[from] > 1 || step.Function == core.Where && k == 0) {
				isDue[from] = true
			}
		}
	}
	deepestFirst := func(a, b core.Value) int { return cmp.Compare(depth[b], depth[a]) }
	var visit func(core.Value)
	visit = func(value core.Value) {
		if !isDue[value] {
			return
		}
		isDue[value] = false
		// Of equally deep operands a comes last, so that it can stay in the registers.
		step := c.stepOf(value)
		operands := slices.Clone(step.Operands)
		slices.Reverse(operands[len(operands)-len(arguments(step)):])
		for _, from := range slices.SortedStableFunc(slices.Values(operands), deepestFirst) {
			visit(from)
		}
		order = append(order, value)
	}
	visit(core.Value(len(c.uses) - 1))
	return order
}

// arguments gives a step's a, which it can take from the registers, and its b if it has one.
func arguments(step core.Step) []core.Value {
	if step.Function == core.Where {
		return step.Operands[1:]
	}
	return step.Operands
}

func (c *programCompiler) emit(value core.Value, next core.Step) {
	step := c.stepOf(value)
	s := encodeStep(step, c.wordSize, c.uses[value] == 0)
	if c.isInput(value) {
		s.sources, s.a = uint8(inputAsA), uint8(1+value)
	}
	for i, from := range arguments(step) {
		if kind, index := c.locate(from); i == 1 {
			s.sources, s.b = s.sources|uint8(kind*(slotAsB/slotAsA)), index
		} else if from != c.last {
			s.sources, s.a = uint8(kind), index
		}
	}
	if step.Function == core.Where {
		var kind source
		if kind, s.detail = c.locate(step.Operands[0]); kind == numberAsA {
			s.sources |= uint8(numberAsCondition)
		}
	}
	for _, from := range step.Operands {
		if c.uses[from]--; c.uses[from] == 0 && c.slotOf[from] != noSlot {
			c.free = append(c.free, c.slotOf[from])
		}
	}

	isNextA := len(next.Operands) > 0 && arguments(next)[0] == value
	if c.uses[value] > flag(isNextA) {
		c.slotOf[value] = c.takeSlot()
	}
	s.slot, c.last = c.slotOf[value], value
	if len(c.steps) == 0 || !c.steps[len(c.steps)-1].absorb(s) {
		c.steps = append(c.steps, s)
	}
}

// locate says where a value is if not in the registers, as the source of an a.
func (c *programCompiler) locate(value core.Value) (source, uint8) {
	switch {
	case c.slotOf[value] != noSlot:
		return slotAsA, c.slotOf[value]
	case c.isInput(value):
		return inputAsA, uint8(1 + value)
	}
	return numberAsA, uint8(int(value) - len(c.Inputs))
}

func (c *programCompiler) takeSlot() uint8 {
	if len(c.free) == 0 {
		c.slots++
		return uint8(c.slots - 1)
	}
	slot := c.free[len(c.free)-1]
	c.free = c.free[:len(c.free)-1]
	return slot
}

// absorb makes the next step part of s, if it only applies one op to the result of s.
func (s *programStep) absorb(next programStep) bool {
	if s.slot != noSlot || s.nextOp != 0 || next.sources != 0 || next.nextOp != 0 || next.detail != 0 {
		return false
	}
	if s.nextOp, s.slot = next.op, next.slot; s.op == 0 {
		s.op, s.nextOp = next.op, 0
	}
	return true
}
