package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (queue) Map(p core.MapPlan) error {
	c, err := codeOf(p.Program)
	if err != nil {
		return err
	}
	dense := len(p.Shape) == 1
	for i := range p.Inputs {
		dense = dense && uint(p.Inputs[i].Strides[0]) <= 1
	}
	if !dense {
		return mapInTiles(c, &p)
	}
	j := denseJob{c, p.Dst, p.Shape[0], p.Inputs, p.Numbers}
	return workers.Split(j, ceilDiv(j.n, simd.StepBlock), simd.StepBlock*c.cost)
}

// denseJob runs a program whose inputs are all compact or one element, which needs no tiles. Its items are blocks.
type denseJob struct {
	code    *code
	dst     core.Addr
	n       int
	inputs  []core.MapInput
	numbers []uint64
}

func (j denseJob) Run(s scratch, from, to int) {
	from, to = from*simd.StepBlock, min(to*simd.StepBlock, j.n)
	var repeating uint
	for i := range j.inputs {
		repeating |= uint(1-j.inputs[i].Strides[0]) << i
	}
	var e evaluator
	e.init(&s, j.code, j.numbers, repeating)
	for i := range j.inputs {
		e.bind(i, j.inputs[i].Addr.Add(from*e.values[i].stride))
	}
	e.run(j.dst.Add(from*e.resultSize), to-from)
}
