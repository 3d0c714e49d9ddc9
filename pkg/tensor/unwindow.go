package tensor

import (
	"math"

	"gotensor/internal/core"
)

// Overlap is what [Unwindow] gives for a token that is in several windows.
type Overlap int

const (
	// OverlapMean is the mean of its values, which are floats. They are added as float64, and rounded once.
	OverlapMean Overlap = iota
	// OverlapMax is the largest of its values, or NaN if any is.
	OverlapMax
	// OverlapCenter is its value in the window where it has most context: where it is farthest from the nearer end of
	// the document's tokens. A tie goes to the first.
	OverlapCenter
)

var overlapJoins = [...]core.Join{OverlapMean: core.JoinMean, OverlapMax: core.JoinMax, OverlapCenter: core.JoinNone}

// Skip is the length of the prefix in windows: a number, or a tensor of integers with one for each document.
type Skip interface{ int | *Tensor }

// Unwindow undoes [Windows]. values is numeric, (windows, length, ...), such as a model's scores for each token. The
// result has an item for each document from the first to the last of seqIDs, with a row for each of its tokens. Each
// window's tokens come after skip others. It waits for seqIDs or a skip that is on a GPU.
func Unwindow[S Skip](values, seqIDs *Tensor, skip S, how Overlap, options ...Option) (Ragged, error) {
	return ragged(run("unwindow", options, 0, func(c *call) {
		x := c.input("values", values)
		c.requireNumeric("values", x.DType)
		c.requirePadded("values", x.Shape)
		switch {
		case how < 0 || int(how) >= len(overlapJoins):
			c.failf(ErrValue, "how is %d, and must be mean, max or center", how)
		case how == OverlapMean && !x.DType.IsFloat():
			c.failf(ErrType, "values is %s, and a mean needs floats; %s take any number", x.DType, advice(`how="center" and how="max"`))
		}
		table, docs := c.windowTable(seqIDs, x.Shape[0])
		bounds := c.temporary([]int{docs + 1}, core.Int64, core.CPU)
		rows := core.SliceAt[[3]int](table.Addr, x.Shape[0])
		c.placeWindows(rows, integersAt(bounds), c.skips(skip, docs), x.Shape[1])
		if how == OverlapCenter {
			keepCenters(rows)
		}
		dst := c.result(withRows(integersAt(bounds)[docs], x.Shape[2:]), x.DType)
		c.write(c.result(bounds.Shape, core.Int64), bounds)
		c.unpad(dst, x, c.spansIn(table), overlapJoins[how])
	}))
}

// windowTable gives the call's own copy of seq_ids on the host, as int64s, and the number of documents.
func (c *call) windowTable(seqIDs *Tensor, windows int) (table operand, docs int) {
	given := c.integers("seq_ids", seqIDs)
	if windows == 0 && given.Size() == 0 {
		return c.temporary([]int{0, 3}, core.Int64, core.CPU), 0
	}
	if len(given.Shape) != 2 || given.Shape[0] != windows || given.Shape[1] != 3 {
		c.failf(ErrSize, "seq_ids has shape %s, and must be (%d, 3): the document, first token and last token of each window",
			core.FormatShape(given.Shape), windows)
	}
	table = c.copied(given, core.ReduceSum.ResultType(given.DType), core.CPU) // 64 bits, signed as they are
	first, last := c.sorted("seq_ids", c.idColumn("seq_ids", table))
	if last.bits-first.bits >= math.MaxInt-1 {
		c.failf(ErrMemory, "seq_ids run from %s to %s, which is too many documents", first, last)
	}
	table.DType = core.Int64
	return table, int(last.bits-first.bits) + 1
}

// skips gives a vector on the host, with an int64 for each document.
func (c *call) skips(skip any, docs int) core.Vector {
	var given operand
	if number, ok := skip.(int); ok {
		given = hostValues(c, int64(number))
		given.Layout = core.Layout{}
	} else {
		given = c.copied(c.integers("skip", skip.(*Tensor)), core.Int64, core.CPU)
	}
	if len(given.Shape) > 1 || len(given.Shape) == 1 && given.Shape[0] != docs {
		c.failf(ErrSize, "skip has shape %s, and must be a number or have one for each of the %d documents",
			core.FormatShape(given.Shape), docs)
	}
	return core.Vector{Addr: given.Addr, DType: core.Int64, Len: given.Size(), Stride: len(given.Shape)}
}

// placeWindows checks each row of seq_ids, and turns it into the (start, stop, skip) of a span. It fills in the offsets.
func (c *call) placeWindows(rows [][3]int, offsets []int, skips core.Vector, length int) {
	var firstID, done int // done documents have their offsets
	var before [3]int
	offsets[0] = 0
	for i, row := range rows {
		if i == 0 {
			firstID = row[0]
		}
		doc, first, last := row[0]-firstID, row[1], row[2]
		skip, continues := core.SliceAt[int](skips.Addr, skips.Len)[doc*skips.Stride], doc < done
		switch {
		case first < 0 || last < first-1:
			c.failf(ErrValue, "row %d of seq_ids runs from token %d to %d, which no window does", i, first, last)
		case skip < 0:
			c.failf(ErrValue, "skip is %d, and cannot be negative", skip)
		case last-first >= length-skip:
			c.failf(ErrSize, "row %d of seq_ids has tokens %d to %d, which with a skip of %d do not fit values of length %d",
				i, first, last, skip, length)
		case continues && (first <= before[1] || last <= before[2]):
			c.failf(ErrValue, "row %d of seq_ids has tokens %d to %d after %d to %d, and a document's windows must advance",
				i, first, last, before[1], before[2])
		case continues && first > before[2]+1 || !continues && first > 0:
			c.failf(ErrValue, "row %d of seq_ids starts at token %d, and no window has the token before it", i, first)
		}
		for ; done <= doc; done++ {
			offsets[done+1] = offsets[done]
		}
		offsets[doc+1] = offsets[doc] + last + 1
		rows[i], before = [3]int{offsets[doc] + first, offsets[doc+1], skip}, row
	}
}

// keepCenters cuts spans down until they no longer overlap. Of two neighbours, the later has more context around a token
// that is farther from its start than from the earlier one's end, so the cut comes in the middle of what they share.
func keepCenters(spans [][3]int) {
	for i := 1; i < len(spans); i++ {
		earlier, later := &spans[i-1], &spans[i]
		ceded := (earlier[1] - later[0] + 1) / 2
		later[0], later[2] = later[0]+ceded, later[2]+ceded
		earlier[1] = later[0]
	}
}
