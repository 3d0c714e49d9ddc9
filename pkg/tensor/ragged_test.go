package tensor_test

import (
	"errors"
	"testing"

	"gotensor/pkg/tensor"
)

// raggedKeeper is keeper for a Ragged.
func raggedKeeper(t *testing.T) func(tensor.Ragged, error) tensor.Ragged {
	return func(r tensor.Ragged, err error) tensor.Ragged {
		t.Helper()
		succeeds(t, err)
		t.Cleanup(r.Release)
		return r
	}
}

func TestUnpadUndoesPad(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, keepItems := keeper(t), raggedKeeper(t)
		items := keepItems(tensor.RaggedOf([][]int32{{1, 2, 3}, nil, {4}}))
		padded, mask, err := tensor.Pad(keep(items.Values.To(device)), items.Offsets,
			tensor.PadLeft(), tensor.MultipleOf(2), tensor.Fill(9))
		holds[int32](t, keep(padded, err), 9, 1, 2, 3, 9, 9, 9, 9, 9, 9, 9, 4)
		again := keepItems(tensor.Unpad(padded, keep(mask, nil), tensor.ResultType(tensor.Int8)))
		holds[int8](t, again.Values, 1, 2, 3, 4)
		holds[int64](t, again.Offsets, 0, 3, 3, 4)
		holds(t, keepItems(tensor.RaggedOf([][]string{{"a"}, {"b", "c"}})).Values, "a", "b", "c")
	})
}

func TestUnwindowUndoesWindowsOfPairs(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, keepItems := keeper(t), raggedKeeper(t)
		tokens, offsets := on(t, device, []int16{1, 2, 3, 4}), on(t, device, []int{0, 3, 4})
		questions := tensor.Prefixes(keepItems(tensor.RaggedOf([][]int{{7, 8}, {9}})))
		format := tensor.WindowFormat{Length: 4, Overlap: 1}
		ids, mask, seqIDs, typeIDs, err := tensor.TypedWindows(tokens, offsets, format, questions)
		holds[int16](t, keep(ids, err), 7, 8, 1, 2, 7, 8, 2, 3, 9, 4, 0, 0)
		holds[int16](t, keep(mask, nil), 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0)
		holds[int16](t, keep(typeIDs, nil), 0, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0)
		again := keepItems(tensor.Unwindow(ids, keep(seqIDs, nil), on(t, device, []int{2, 1}), tensor.OverlapCenter))
		holds[int16](t, again.Values, 1, 2, 3, 4)
		holds[int64](t, again.Offsets, 0, 3, 4)

		fails(t, second(tensor.Unwindow(ids, seqIDs, 0, 3)), tensor.ErrValue, "how is 3")
		format.Prefix = []int{1}
		_, _, _, err = tensor.Windows(tokens, offsets, format, questions)
		fails(t, err, tensor.ErrValue, "not both")
	})
}

func TestBatchPlan(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep := keeper(t)
		x := on(t, device, []int64{1, 0, 0, 2, 3, 4, 5, 6, 0}, 3, 3)
		plan, err := tensor.Batches(x, tensor.MaxTokens(4))
		succeeds(t, err)
		defer plan.Release()
		wanted := [][]int64{{1}, {2, 0}}
		for batch := range plan.All() {
			holds(t, batch.Rows, wanted[0]...)
			equal(t, batch.Width, 1+len(wanted))
			wanted = wanted[1:]
		}
		equal(t, [2]int{plan.Len(), len(wanted)}, [2]int{2, 0})

		inputs := []*tensor.Tensor{x}
		sum := func(in []*tensor.Tensor) (*tensor.Tensor, error) { return tensor.Sum(in[0], tensor.Axis(1)) }
		holds[int64](t, keep(plan.Map(sum, inputs)), 1, 9, 11)
		next := func(in []*tensor.Tensor) (*tensor.Tensor, error) { return tensor.Add(in[0], 1, tensor.InPlace()) }
		holds[int64](t, keep(plan.Map(next, inputs, tensor.PerToken())), 2, 1, 0, 3, 4, 5, 6, 7, 0)
		fails(t, second(plan.Map(next, inputs)), tensor.ErrSize, "pass PerToken")

		errModel := errors.New("the model failed")
		failing := func([]*tensor.Tensor) (*tensor.Tensor, error) { return nil, errModel }
		fails(t, second(plan.Map(failing, inputs)), errModel, "map: the model failed")
		stray := tensor.Batch{Rows: on(t, device, []int{0, 1, 3}), MaskRows: 3}
		fails(t, second(stray.Put(nil, x)), tensor.ErrIndex, "has row 3")
		plan.Release()
		fails(t, second(plan.Map(sum, inputs)), tensor.ErrReleased, "plan")
	})
}
