package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (queue) Map(p core.MapPlan) error {
	c, dense := codeOf(p.Program), len(p.Shape) == 1
	for i := range p.Inputs {
		dense = dense && uint(p.Inputs[i].Strides[0]) <= 1
	}
	if !dense {
		return mapInTiles(c, &p)
	}
	large, streams := trafficOf(c, &p)
	j := denseJob{c, p.Dst, p.Shape[0], p.Inputs, p.Numbers, large, streams}
	return workers.Split(j, ceilDiv(j.n, simd.StepBlock), simd.StepBlock*c.cost)
}

// trafficOf reports whether the operands are too large for the cache, and whether to stream the result. One that is
// computed in place has been read anyway. Neither holds for kernels that cannot stream.
func trafficOf(c *code, p *core.MapPlan) (large, streams bool) {
	written := core.Count(p.Shape) * c.resultSize
	if c.forMemory == nil || written < streamSize/2 {
		return false, false
	}
	bytes, inPlace := written, false
	for i := range p.Inputs {
		size := p.Program.Inputs[i].Size()
		for axis, length := range p.Shape {
			if p.Inputs[i].Strides[axis] != 0 {
				size *= length
			}
		}
		bytes, inPlace = bytes+size, inPlace || p.Inputs[i].Addr == p.Dst
	}
	large = bytes >= 4*streamSize
	return large, large && !inPlace
}

// denseJob runs a program whose inputs are all compact or one element, which needs no tiles. Its items are blocks.
type denseJob struct {
	code           *code
	dst            core.Addr
	n              int
	inputs         []core.MapInput
	numbers        []uint64
	large, streams bool
}

func (j denseJob) Run(s scratch, from, to int) {
	from, to = from*simd.StepBlock, min(to*simd.StepBlock, j.n)
	var repeating, cached inputSet
	for i := range j.inputs {
		repeating.addIf(j.inputs[i].Strides[0] == 0, i)
	}
	var e evaluator
	switch {
	case j.large:
		e.prefetches, e.tracks = simd.PrefetchesStreams, j.code.tracksFor(len(j.inputs)-repeating.len())
	case len(j.code.body) == 1:
		cached = ^cached // short strips would gain nothing, with no other step to overlap
	}
	e.init(&s, j.code, j.numbers, repeating, cached, to-from)
	for i := range j.inputs {
		e.bind(i, j.inputs[i].Addr.Add(from*e.cursors[i].stride), prefetchDistance)
	}
	e.run(j.dst.Add(from*e.resultSize), to-from, j.streams)
	if j.streams {
		simd.Fence()
	}
}
