package launch

import "gotensor/internal/core"

var (
	padKernels   = bySize("pad_items")
	unpadKernels = bySize("unpad_items")
	spanJoins    = [...]spanJoin{core.JoinNone: joinNone, core.JoinMean: joinMean, core.JoinMax: joinMax}
)

// MaskRuns takes one launch.
func (o Operations) MaskRuns(p core.MaskRunsPlan) error {
	const colsPerLane = 8
	m := &maskRunsParams{
		starts: p.Starts, lengths: p.Lengths, mask: matrixOf(p.Mask), size: p.Mask.DType.Size(),
		lanes: min(ceilPowerOfTwo(ceilDiv(p.Mask.Cols, colsPerLane)), threads), tellingBits: 1<<64 - 1,
	}
	if p.Mask.DType.IsFloat() {
		m.tellingBits = 1<<(8*m.size-1) - 1
	}
	return run(o, "mask_runs", o.grid(p.Mask.Rows, threads/m.lanes), m)
}

// elementsPerWord is how many neighbours in the rows of x can move to dst as one word of up to 8 bytes.
func elementsPerWord(dst core.Addr, x core.Matrix, itemStride int) int {
	if x.ColStride != 1 {
		return 1
	}
	size := x.DType.Size()
	return min(widestWord(int(dst|x.Addr)|(x.Cols|x.RowStride|itemStride)*size), 8) / size
}

// Pad takes one launch.
func (o Operations) Pad(p core.PadPlan) error {
	params := &padParams{mask: p.Mask, offsets: p.Offsets, length: widthOf(p.Length), left: flag(p.Left)}
	word := params.move.set(p.Dst, core.RowSource{Matrix: p.X})
	params.move.pattern, params.words = patternOf(p.Fill, p.X.DType.Size()), p.Items*p.Length*params.move.width.cols.value
	params.span = o.span(params.words, word)
	return run(o, padKernels[word], o.grid(params.words, params.span), params)
}

// Unpad takes one launch.
func (o Operations) Unpad(p core.UnpadPlan) error {
	x, size := p.X, p.X.DType.Size()
	perWord := elementsPerWord(p.Dst, x, p.ItemStride)
	x.Cols, x.RowStride = x.Cols/perWord, x.RowStride/perWord
	if x.Cols == 1 {
		x.ColStride = x.RowStride
	}
	itemWords, lines := x.Rows*x.Cols, x.Rows
	if x.Rows == 1 || x.RowStride == x.Cols*x.ColStride {
		lines, x.RowStride = 1, x.Cols*x.ColStride
	}
	params := &unpadParams{
		dst: p.Dst, x: matrixOf(x), items: p.Items, itemStride: p.ItemStride / perWord,
		starts: p.Spans.Starts, stops: p.Spans.Stops, skips: p.Spans.Skips, spanStride: p.Spans.Stride,
		lines: divideBy(lines), itemWords: divideBy(itemWords), width: widthOf(itemWords / lines), words: p.Items * itemWords,
		lineGap: x.RowStride - x.Cols*x.ColStride,
		join:    spanJoins[p.Join], elementType: int(x.DType), elementSize: size, order: orderOf(x.DType),
	}
	if params.span = o.span(params.words, perWord*size); p.Join != core.JoinNone {
		params.span = min(params.span, stepWords)
	}
	// A block has a team for each item of its span, unless teams would be too narrow to fill a sector.
	const fewestLanes = 8
	params.lanes = max(threads/ceilPowerOfTwo(ceilDiv(params.span, itemWords)), fewestLanes)
	return run(o, unpadKernels[perWord*size], o.grid(params.words, params.span), params)
}
