package tensor_test

import (
	"testing"

	"gotensor/pkg/tensor"
)

func isReleased(x *tensor.Tensor) bool { return x.String() == "Tensor(released)" }

func TestAScopeReleasesEveryKindOfResult(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		x, mask := on(t, device, []float32{1, 2, 3, 4}, 2, 2), on(t, device, []int{1, 0, 1, 1}, 2, 2)
		var scope tensor.Scope
		in := tensor.In(&scope)
		for range 2 { // it can be used again
			var made []*tensor.Tensor
			note := func(result *tensor.Tensor, err error) {
				succeeds(t, err)
				made = append(made, result)
			}
			note(tensor.Multiply(x, 2, in))
			note(x.To(device, in))
			note(x.Reshape([]int{4}, tensor.CopyNever, in))
			note(x.Reshape([]int{4}, tensor.CopyAlways, in))
			note(scope.Own(x.T()))
			values, indices, err := tensor.TopK(x, 1, in)
			succeeds(t, err)
			plan, err := tensor.Batches(mask, tensor.MaxRows(1), in)
			succeeds(t, err)
			note(plan.Map(func(inputs []*tensor.Tensor) (*tensor.Tensor, error) {
				return tensor.Sum(inputs[0], tensor.Axis(1))
			}, []*tensor.Tensor{x}, in))
			made = append(made, values, indices, plan.Order, plan.Table)

			for _, result := range made {
				equal(t, isReleased(result), false)
			}
			made[0].Release()
			scope.Release()
			for _, result := range made {
				equal(t, isReleased(result), true)
			}
			holds[float32](t, x, 1, 2, 3, 4)
		}
	})
}

func TestAScopeLeavesWhatIsNotItsOwn(t *testing.T) {
	x, out := on(t, tensor.CPU, []int{1, 2}), on(t, tensor.CPU, []int{0, 0})
	var scope tensor.Scope
	in := tensor.In(&scope)
	result, err := tensor.Add(x, 1, tensor.Out(out), in)
	succeeds(t, err)
	equal(t, result == out, true)
	succeeds(t, second(tensor.Add(x, 10, tensor.InPlace(), in)))
	kept := scope.Disown(keeper(t)(x.Copy(in)))
	unscoped := keeper(t)(x.Copy(tensor.In(nil)))
	fails(t, second(scope.Own(x.Index(tensor.At(2)))), tensor.ErrIndex, "index")
	scope.Release()

	holds(t, out, 2, 3)
	for _, alive := range []*tensor.Tensor{x, kept, unscoped} {
		holds(t, alive, 11, 12)
	}
}

func TestAReleaseFunctionMayUseItsScope(t *testing.T) {
	var scope tensor.Scope
	owner := sevens(t, tensor.CPU)
	succeeds(t, second(scope.Own(tensor.Wrap(tensor.Memory{
		Pointer: owner.DataPtr(), DType: tensor.Int32, Release: func() { scope.Add(owner) },
	}))))
	scope.Release()
	equal(t, isReleased(owner), true)
}
