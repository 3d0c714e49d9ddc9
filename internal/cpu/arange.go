package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

func (queue) Range(p core.RangePlan) error {
	const elementCost = 16
	return workers.Split(arangeJob(p), p.Len, elementCost)
}

type arangeJob core.RangePlan

func (j arangeJob) Run(s scratch, from, to int) {
	for ; from < to; from += tileLen {
		s, dst := s, compact(j.Dst.Add(from*j.DType.Size()), j.DType, 1, min(tileLen, to-from))
		values := workspaceFor(&s, dst, arithmeticType(j.DType))
		switch {
		case values.DType == core.Float32:
			spaceFloats(core.SliceAt[float32](values.Addr, dst.Cols), from, &j)
		case values.DType.IsFloat():
			spaceFloats(core.SliceAt[float64](values.Addr, dst.Cols), from, &j)
		default:
			out := core.SliceAt[uint64](values.Addr, dst.Cols)
			for i := range out {
				out[i] = j.First + uint64(from+i)*j.Step
			}
		}
		store(s, dst, values)
	}
}

func spaceFloats[T simd.Float](out []T, from int, j *arangeJob) {
	first, step := T(math.Float64frombits(j.First)), T(math.Float64frombits(j.Step))
	for i := range out {
		out[i] = first + T(T(from+i)*step) //nolint:unconvert // it rules out a fused multiply-add
	}
	given := [...]T{first, T(math.Float64frombits(j.Second))}
	copy(out, given[min(from, len(given)):])
}
