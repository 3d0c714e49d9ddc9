package launch

import (
	"math/rand/v2"
	"testing"

	"gotensor/internal/core"
)

// sumOfWaiting adds up values that are all computed first, so that each needs a slot.
func sumOfWaiting(dtype core.DType, waiting int) *core.Program {
	p := &core.Program{Inputs: []core.DType{dtype, dtype}}
	add := func(a, b core.Value) core.Value {
		p.Steps = append(p.Steps, core.Step{Function: core.Add, DType: dtype, Result: dtype, Operands: []core.Value{a, b}})
		return p.FirstStep() + core.Value(len(p.Steps)-1)
	}
	last := add(0, 1)
	for range waiting {
		last = add(last, last)
	}
	for i := range waiting {
		last = add(last, p.FirstStep()+core.Value(i))
	}
	return p
}

// These shapes are far larger than the simulator could run.
func TestAnyProgramIsOneLaunchWhoseTilesFitAndCover(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		dtype := []core.DType{core.Int8, core.Float32, core.Int64}[random.IntN(3)]
		plan := core.MapPlan{Program: sumOfWaiting(dtype, []int{0, 1, 2, 5, 6, 30, 127}[random.IntN(7)]), Dst: aligned}
		plan.Shape = make([]int, 1+random.IntN(core.MaxMapAxes))
		for axis := range plan.Shape {
			plan.Shape[axis] = 2 + random.IntN(1<<random.IntN(50/len(plan.Shape)))
		}
		for range plan.Program.Inputs {
			input, stride := core.MapInput{Addr: aligned}, 1
			for _, axis := range random.Perm(len(plan.Shape)) {
				input.Strides[axis], stride = stride, stride*plan.Shape[axis]
			}
			plan.Inputs = append(plan.Inputs, input)
		}

		got := record(t, 100, func(o Operations) error { return o.Map(plan) })
		p, slots := paramsOf[programParams](got.launches[0]), plan.Program.ForGPU.Load().(*programCode).slots
		packs := heldPacks
		if got.launches[0].kernel == "program_narrow" {
			packs = narrowHeldPacks
		}
		elements, covers, extents := 1, true, p.tiling.extents
		for axis, tiles := range p.tiling.tiles {
			if axis < tileAxes {
				covers = covers && tiles == ceilDiv(p.tiling.lengths[axis], int(extents[axis]))
				tiles = p.tiling.lengths[axis]
			}
			elements *= tiles
		}
		for rule, holds := range map[string]bool{
			"one launch and nothing else": len(got.launches) == 1 && got.scratch+got.uploads+got.waits == 0,
			"tiles that cover the shape":  covers && elements == core.Count(plan.Shape),
			"tiles that fit a block":      int(extents[0]*extents[1]*extents[2]) <= threads*packs*packSize/max(dtype.Size(), 4),
			"slots that fit":              (slots+int(p.stagedCount))*packs*int(p.packPitch) <= slotRoom,
		} {
			if !holds {
				t.Fatalf("%v of %v with %d slots: want %s, got %+v", dtype, plan.Shape, slots, rule, p.tiling)
			}
		}
	}
}
