package launch

import "gotensor/internal/core"

func (t *topKParams) setSpan(span int) {
	t.span, t.lists, t.listLength = span, divideBy(ceilDiv(t.x.cols, span)), divideBy(min(t.k, span))
}

// TopK takes one launch for rows of up to 2,048 columns, and one more each time that the width doubles.
func (o Operations) TopK(p core.TopKPlan) error {
	t := &topKParams{
		values: p.Values, indices: p.Indices, x: matrixOf(p.X),
		size: p.X.DType.Size(), k: p.K, order: orderOf(p.X.DType),
	}
	t.setSpan(ceilPowerOfTwo(min(p.X.Cols, sortTile)))
	t.listPitch = t.listLength.value
	t.rowPitch = t.lists.value * t.listPitch
	if t.lists.value > 1 {
		size := sizeOf[entry]() * p.X.Rows * t.rowPitch
		if err := o.scratch(part{&t.to, size}, part{&t.from, size * flag(t.lists.value > 2)}); err != nil {
			return err
		}
	}
	err := run(o, "sort_pieces", o.grid(p.X.Rows*t.lists.value, sortTile/t.span), t)
	// A merged list starts where the first of its pair did.
	for ; err == nil && t.lists.value > 1; t.listPitch *= 2 {
		if t.from, t.to = t.to, t.from; t.lists.value == 2 {
			t.to = 0
		}
		err = run(o, "merge_lists", o.grid(p.X.Rows*t.lists.value*t.listLength.value, threads), t)
		t.setSpan(2 * t.span)
	}
	return err
}
