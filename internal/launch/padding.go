package launch

import "gotensor/internal/core"

var spanJoins = [...]spanJoin{core.JoinNone: joinNone, core.JoinMean: joinMean, core.JoinMax: joinMax}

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

// inWords describes a padded array whose rows are those of x, in words of so many elements.
func inWords(x core.Matrix, items, length, perWord int) (matrix, paddedWords) {
	x.Cols, x.RowStride = x.Cols/perWord, x.RowStride/perWord
	cols := max(x.Cols, 1)
	return matrixOf(x), paddedWords{
		count: items * length * cols, size: perWord * x.DType.Size(), length: divideBy(length), cols: divideBy(cols),
	}
}

// Pad takes one launch.
func (o Operations) Pad(p core.PadPlan) error {
	params := &padParams{
		dst: p.Dst, mask: p.Mask, offsets: p.Offsets, left: flag(p.Left), pattern: patternOf(p.Fill, p.X.DType.Size()),
	}
	params.x, params.words = inWords(p.X, p.Items, p.Length, elementsPerWord(p.Dst, p.X, 0))
	return run(o, "pad_items", o.grid(params.words.count, batch*threads), params)
}

// Unpad takes one launch.
func (o Operations) Unpad(p core.UnpadPlan) error {
	perWord := 1
	if p.Join == core.JoinNone {
		perWord = elementsPerWord(p.Dst, p.X, p.ItemStride)
	}
	params := &unpadParams{
		dst: p.Dst, items: p.Items, itemStride: p.ItemStride / perWord,
		starts: p.Spans.Starts, stops: p.Spans.Stops, skips: p.Spans.Skips, spanStride: p.Spans.Stride,
		join: spanJoins[p.Join], elementType: int(p.X.DType), order: orderOf(p.X.DType),
	}
	params.x, params.words = inWords(p.X, p.Items, p.X.Rows, perWord)
	return run(o, "unpad_items", o.grid(params.words.count, batch*threads), params)
}
