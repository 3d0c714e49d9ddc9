package launch

import (
	"math"

	"gotensor/internal/core"
)

func (t *topKParams) setSpan(span int) {
	t.span, t.lists, t.listLength = span, divideBy(ceilDiv(t.x.cols, span)), divideBy(min(t.k, span))
}

// Lists of more than longList entries are sampled before they are merged, so that a merge takes linear time.
const longList = 2 * sortTile

// TopK that is no tournament takes one launch for rows of up to 2,048 columns, and one more each time that the width
// doubles; or two, once more than 4,096 are kept.
func (o Operations) TopK(p core.TopKPlan) error {
	if suitsTournament(p.X.Cols, p.K) {
		return o.tournament(p)
	}
	return o.sortRows(&topKParams{values: p.Values, indices: p.Indices, k: p.K, order: orderOf(p.X.DType)}, p.X)
}

// Sort is TopK of whole rows, with the keys reversed so that NaN is last.
func (o Operations) Sort(p core.SortPlan) error {
	t := &topKParams{values: p.Values, indices: p.Indices, k: p.X.Cols, order: orderOf(p.X.DType), reverse: math.MaxUint64}
	if p.Descending {
		t.order.flip ^= math.MaxUint64
	}
	return o.sortRows(t, p.X)
}

func (o Operations) sortRows(t *topKParams, x core.Matrix) error {
	t.x, t.size = matrixOf(x), x.DType.Size()
	t.setSpan(ceilPowerOfTwo(min(x.Cols, sortTile)))
	t.listPitch = t.listLength.value
	t.rowPitch = t.lists.value * t.listPitch
	var ranks core.Addr
	if t.lists.value > 1 {
		if err := core.CheckShape([]int{8, x.Rows, t.rowPitch}, core.Int64); err != nil {
			return err
		}
		// A short last list counts as a whole one, which can double the entries.
		size, samples := sizeOf[entry]()*x.Rows*t.rowPitch, ceilDiv(2*x.Rows*t.rowPitch, sampleGap)*flag(t.k > longList)
		if err := o.scratch(part{&t.to, size}, part{&t.from, size * flag(t.lists.value > 2)}, part{&ranks, 8 * samples}); err != nil {
			return err
		}
	}
	err := run(o, "sort_pieces", o.grid(x.Rows*t.lists.value, sortTile/t.span), t)
	// A merged list starts where the first of its pair did.
	for ; err == nil && t.lists.value > 1; t.listPitch *= 2 {
		if t.from, t.to = t.to, t.from; t.lists.value == 2 {
			t.to = 0
		}
		err = o.mergeLists(t, ranks)
		t.setSpan(2 * t.span)
	}
	return err
}

func (o Operations) mergeLists(t *topKParams, ranks core.Addr) error {
	entries := t.x.rows * t.lists.value * t.listLength.value
	if t.listLength.value > longList {
		t.ranks, t.isSampling = ranks, 1
		if err := run(o, "merge_lists", o.grid(entries, sampleGap*threads), t); err != nil {
			return err
		}
	}
	t.isSampling = 0
	return run(o, "merge_lists", o.grid(entries, threads), t)
}

// sortScratch is about the bytes that TopK takes for each row of float32 of which it keeps k.
func sortScratch(cols, k int) int {
	if suitsTournament(cols, k) {
		return 4 * (fan + 2) * ceilDiv(cols, fan*fan) * flag(cols > players)
	}
	return 2 * sizeOf[entry]() * ceilDiv(cols, sortTile) * min(k, sortTile) * flag(cols > sortTile)
}
