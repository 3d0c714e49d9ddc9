package exchange

import (
	"math/rand/v2"
	"testing"

	"gotensor/internal/core"
)

func TestTheShortcutAgreesWithTheRules(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(1, 2)), 0
	for range 20000 {
		array := core.Array{Device: core.Device(random.IntN(2)), ReadOnly: random.IntN(2) == 0}
		array.Addr, array.DType = 4096, []core.DType{core.Int8, core.String}[random.IntN(2)]
		for range random.IntN(4) {
			array.Shape, array.Strides = append(array.Shape, random.IntN(4)), append(array.Strides, random.IntN(6)-2)
		}
		plan, err := PlanExport(&array, Request{MajorVersion: 1})
		want := err == nil && !plan.Copy && array.Device == core.CPU
		if got := ExportsAsItIs(&array.View, array.Device); got != want {
			t.Fatalf("%+v on %v: the shortcut says %v", array.View, array.Device, got)
		}
		if want {
			taken++
		}
	}
	if taken < 1000 {
		t.Errorf("only %d views took the shortcut", taken)
	}
}
