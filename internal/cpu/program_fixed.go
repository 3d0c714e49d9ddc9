package cpu

import (
	"sync"

	"gotensor/internal/core"
)

// The programs of the operations that have plans of their own, by dtype.
var (
	sigmoids = forEachType(func(dtype core.DType) *core.Program {
		p := &core.Program{Inputs: []core.DType{dtype}}
		addStep(p, core.Sigmoid, dtype, dtype, 0)
		return p
	})
	// casts is indexed by the source's type first.
	casts = forEachType(func(from core.DType) byType[*core.Program] {
		return forEachType(func(to core.DType) *core.Program {
			p := &core.Program{Inputs: []core.DType{from}}
			addStep(p, core.Cast, from, to, 0)
			return p
		})
	})
	// aboveNumber and aboveInput are x > limit. The number has x's arithmetic type.
	aboveNumber = forEachType(func(dtype core.DType) *core.Program {
		p := &core.Program{Inputs: []core.DType{dtype}, Numbers: []core.DType{arithmeticType(dtype)}}
		addGreater(p, 0, 1)
		return p
	})
	aboveInput = forEachType(func(dtype core.DType) *core.Program {
		p := &core.Program{Inputs: []core.DType{dtype, dtype}}
		addGreater(p, 0, 1)
		return p
	})
	// aboveOrFound is aboveNumber, or else the second input.
	aboveOrFound = forEachType(func(dtype core.DType) *core.Program {
		p := &core.Program{Inputs: []core.DType{dtype, core.Bool}, Numbers: []core.DType{arithmeticType(dtype)}}
		addStep(p, core.Or, core.Bool, core.Bool, addGreater(p, 0, 2), 1)
		return p
	})
)

// byType makes an entry when it is first needed.
type byType[T any] [core.BFloat16 + 1]func() T

func forEachType[T any](build func(core.DType) T) (table byType[T]) {
	for _, dtype := range core.NumericTypes {
		table[dtype] = sync.OnceValue(func() T { return build(dtype) })
	}
	return table
}

func addStep(p *core.Program, f core.Function, dtype, result core.DType, operands ...core.Value) core.Value {
	p.Steps = append(p.Steps, core.Step{Function: f, DType: dtype, Result: result, Operands: operands})
	return p.FirstStep() + core.Value(len(p.Steps)-1)
}

// addGreater compares floats, which it widens if they are 16-bit inputs.
func addGreater(p *core.Program, x, limit core.Value) core.Value {
	wide := arithmeticType(p.Inputs[x])
	widened := func(v core.Value) core.Value {
		if int(v) < len(p.Inputs) && p.Inputs[v] != wide {
			return addStep(p, core.Cast, p.Inputs[v], wide, v)
		}
		return v
	}
	return addStep(p, core.Less, wide, core.Bool, widened(limit), widened(x))
}

// planMemory holds the slices of a plan, which would otherwise be allocated at each call.
type planMemory struct {
	shape   [2]int
	inputs  [2]core.MapInput
	numbers [1]uint64
}

var planMemories = sync.Pool{New: func() any { return new(planMemory) }}

// mapTables runs a program of one or two tables of one shape, and at most one number.
func mapTables(p *core.Program, dst core.Addr, number uint64, tables ...matrix) error {
	memory := planMemories.Get().(*planMemory)
	defer planMemories.Put(memory)
	rows, cols, merges := tables[0].Rows, tables[0].Cols, true
	for i := range tables {
		m := &tables[i]
		if cols == 1 {
			m.ColStride = m.RowStride
		}
		merges = merges && (rows == 1 || m.RowStride == cols*m.ColStride)
	}
	shape := append(memory.shape[:0], rows, cols)
	if merges {
		shape = append(shape[:0], rows*cols)
	}
	for i, m := range tables {
		in := &memory.inputs[i]
		in.Addr, in.Strides[0] = m.Addr, m.RowStride
		in.Strides[len(shape)-1] = m.ColStride
	}
	memory.numbers[0] = number
	return queue{}.Map(core.MapPlan{
		Program: p, Dst: dst, Shape: shape, Inputs: memory.inputs[:len(tables)], Numbers: memory.numbers[:len(p.Numbers)],
	})
}
