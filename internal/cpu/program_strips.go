package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// An evaluator runs code over dense runs of elements on one thread, a strip at a time.
type evaluator struct {
	*code
	values []value
	slots  core.Addr // one for each input
}

// A value is where one input, number or result of the current strip lies.
type value struct {
	addr core.Addr
	// stride is an element's size, or 0 if one element stands for the whole run.
	stride int
	// operands tells which of those of the instruction that gives this value repeat.
	operands simd.Repeats
}

// init takes a bit for each input that repeats. A step whose operands all repeat is computed for one element.
func (e *evaluator) init(s *scratch, c *code, numbers []uint64, repeating uint) {
	e.code = c
	e.slots = s.Take(c.inputs*slotSize + c.temporaries + len(c.sizes)*simd.SizeOf[value]() + 8*len(numbers) + slotSize)
	temporaries := e.slots.Add(c.inputs * slotSize)
	values := core.SliceAt[value](temporaries.Add(c.temporaries), len(c.sizes))
	copies := temporaries.Add(c.temporaries + len(c.sizes)*simd.SizeOf[value]())
	for i := range c.inputs {
		values[i].stride = c.sizes[i] * int(^repeating>>i&1)
	}
	for i, number := range numbers {
		*simd.At[uint64](copies.Add(8 * i)) = number
		values[c.inputs+i] = value{addr: copies.Add(8 * i)}
	}
	for i, first := 0, c.first(); i < len(c.instructions); i++ {
		in := &c.instructions[i]
		v := value{addr: temporaries.Add(in.offset)}
		for position, operand := range in.operands {
			if values[operand].stride == 0 {
				v.operands |= 1 << position
			} else {
				v.stride = c.sizes[first+i]
			}
		}
		values[first+i] = v
	}
	e.values = values
}

// bind says where an input of the next run starts.
func (e *evaluator) bind(input int, addr core.Addr) {
	e.values[input].addr = addr
	if e.values[input].stride == 0 {
		e.moveToSlot(input, 1)
	}
}

// moveToSlot copies elements of an input to where a kernel may read past them.
func (e *evaluator) moveToSlot(input, n int) {
	v, slot := &e.values[input], e.slots.Add(input*slotSize)
	simd.MoveBytes(slot, v.addr, n*e.sizes[input])
	v.addr = slot
}

// run writes n results. Every input must have been bound since the last run.
func (e *evaluator) run(dst core.Addr, n int) {
	result := &e.values[len(e.values)-1]
	if result.stride == 0 {
		e.compute(result.addr, 1)
		simd.Active.Fill(dst, repeatedBits(*simd.At[uint64](result.addr), e.resultSize), n*e.resultSize)
		return
	}
	for n >= simd.StepBlock {
		count := n &^ (simd.StepBlock - 1)
		if len(e.instructions) > 1 {
			count = min(count, e.strip)
		}
		e.compute(dst, count)
		for i := range e.values[:e.inputs] {
			v := &e.values[i]
			v.addr = v.addr.Add(count * v.stride)
		}
		dst, n = dst.Add(count*e.resultSize), n-count
	}
	if n > 0 {
		for i := range e.inputs {
			if e.values[i].stride != 0 {
				e.moveToSlot(i, n)
			}
		}
		e.compute(result.addr, n)
		simd.MoveBytes(dst, result.addr, n*e.resultSize)
	}
}

// compute runs every instruction on one strip.
func (e *evaluator) compute(dst core.Addr, n int) {
	values, instructions := e.values, e.instructions
	results := values[len(values)-len(instructions):]
	for i := range instructions {
		in, result, count := &instructions[i], results[i], n
		if result.stride == 0 {
			count = 1
		}
		if i == len(instructions)-1 {
			result.addr = dst
		}
		in.kernel(result.addr, values[in.operands[0]].addr, values[in.operands[1]].addr, values[in.operands[2]].addr,
			count, result.operands)
	}
}
