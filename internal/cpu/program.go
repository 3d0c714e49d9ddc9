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
	j := denseJob{c, p.Dst, p.Shape[0], p.Inputs, p.Numbers, streams(c, &p)}
	return workers.Split(j, ceilDiv(j.n, simd.StepBlock), simd.StepBlock*c.cost)
}

// streams reports whether to write the result past the cache, which spares reading it first. One that is computed in
// place has been read anyway.
func streams(c *code, p *core.MapPlan) bool {
	n := core.Count(p.Shape)
	if !c.canStream || n*c.resultSize < streamSize/2 {
		return false
	}
	bytes := n * c.resultSize
	for i := range p.Inputs {
		if p.Inputs[i].Addr == p.Dst {
			return false
		}
		size := p.Program.Inputs[i].Size()
		for axis, length := range p.Shape {
			if p.Inputs[i].Strides[axis] != 0 {
				size *= length
			}
		}
		bytes += size
	}
	return bytes >= 4*streamSize
}

// denseJob runs a program whose inputs are all compact or one element, which needs no tiles. Its items are blocks.
type denseJob struct {
	code    *code
	dst     core.Addr
	n       int
	inputs  []core.MapInput
	numbers []uint64
	streams bool
}

func (j denseJob) Run(s scratch, from, to int) {
	from, to = from*simd.StepBlock, min(to*simd.StepBlock, j.n)
	var repeating uint
	for i := range j.inputs {
		repeating |= uint(1-j.inputs[i].Strides[0]) << i
	}
	var e evaluator
	e.init(&s, j.code, j.numbers, repeating, to-from)
	for i := range j.inputs {
		e.bind(i, j.inputs[i].Addr.Add(from*e.strideOf(i)))
	}
	e.run(j.dst.Add(from*e.resultSize), to-from, j.streams)
	if j.streams {
		simd.Fence()
	}
}
