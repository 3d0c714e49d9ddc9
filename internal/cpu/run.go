package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// mapJob applies one kernel to a dense run of elements, which needs no tiles.
type mapJob struct {
	kernel           simd.Map
	dst, src         core.Addr
	dstSize, srcSize int
	n                int
}

// mapGrain elements are an item, so that no two threads write one cache line. The last item takes the rest.
const mapGrain = cacheLine

// start takes the cost of an element.
func (j mapJob) start(cost int) error {
	if j.n < mapGrain || j.n < workers.TaskCost/cost { // planning would take longer
		j.kernel(j.dst, j.src, j.n)
		return nil
	}
	return workers.Split(j, j.n/mapGrain, mapGrain*cost)
}

func (j mapJob) Run(_ scratch, from, to int) {
	if from, to = from*mapGrain, to*mapGrain; j.n-to < mapGrain {
		to = j.n
	}
	j.kernel(j.dst.Add(from*j.dstSize), j.src.Add(from*j.srcSize), to-from)
}
