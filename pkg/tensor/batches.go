package tensor

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"gotensor/internal/core"
)

const defaultMaxTokens = 2048

// MaxTokens bounds the rows times the width of each of the [Batches], but for one of a single row. The default is 2048.
func MaxTokens(n int) Option { return Option{kind: maxTokensOption, number: integerOf(n)} }

// MaxRows bounds the rows of each of the [Batches]. The default is no bound.
func MaxRows(n int) Option { return Option{kind: maxRowsOption, number: integerOf(n)} }

// PerToken says that what [BatchPlan.Map] or [Batch.Put] joins is (rows, width, ...). Zeros then follow each row, up to
// the mask's width.
func PerToken() Option { return Option{kind: perTokenOption} }

// BatchPlan groups the rows of a mask so that a model sees little padding. Both tensors are int64, and on the CPU.
type BatchPlan struct {
	Order     *Tensor // the rows, longest first
	Table     *Tensor // (start, stop, width) for each batch, whose rows are Order[start:stop]
	MaskWidth int     // the length of the mask's axis 1
}

// Batch is some rows of a mask, and the width that holds their tokens.
type Batch struct {
	Rows                *Tensor // 1-D integers, all different
	Width               int
	MaskRows, MaskWidth int // the shape of the whole mask
}

// Batches sorts the rows of a 2-D mask, which is 0 on padding and padded on the right, from longest to shortest. Equal
// ones keep their order. It then fills each batch as far as [MaxTokens] and [MaxRows] allow. A batch's width is that of
// its longest row, or 1 if that is empty, rounded up to [MultipleOf] as far as the mask's width allows. It waits for a
// mask that is on a GPU.
func Batches(mask *Tensor, options ...Option) (*BatchPlan, error) {
	made, err := run("batches", options, maxTokensOption|maxRowsOption|multipleOfOption, func(c *call) {
		kept := c.input("mask", mask)
		c.requireRank("mask", kept.Shape, 2)
		maxTokens := c.positive("max_tokens", maxTokensOption, c.maxTokens, defaultMaxTokens)
		maxRows := c.positive("max_rows", maxRowsOption, c.maxRows, math.MaxInt)
		multiple := c.positive("multiple_of", multipleOfOption, c.multipleOf, 1)
		rows, runs := kept.Shape[0], integersAt(c.maskRuns(kept))
		starts, lengths := runs[:rows], runs[rows+1:]
		if row := slices.IndexFunc(starts, func(start int) bool { return start > 0 }); row >= 0 {
			c.failf(ErrValue, "row %d of mask is padded on the left, and a batch can only cut padding from the right", row)
		}
		order := integersAt(*c.resultOn([]int{rows}, core.Int64, core.CPU))
		for row := range order {
			order[row] = row
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(lengths[b]-lengths[a], a-b) })
		batchAt := func(start int) (stop, width int) {
			width = min(roundedUp(max(lengths[order[start]], 1), multiple), kept.Shape[1])
			return start + min(max(maxTokens/max(width, 1), 1), maxRows, rows-start), width
		}
		count := 0
		for start := 0; start < rows; start, _ = batchAt(start) {
			count++
		}
		table, start := core.SliceAt[[3]int](c.resultOn([]int{count, 3}, core.Int64, core.CPU).Addr, count), 0
		for i := range table {
			stop, width := batchAt(start)
			table[i], start = [3]int{start, stop, width}, stop
		}
	})
	if err != nil {
		return nil, err
	}
	return &BatchPlan{Order: made[0], Table: made[1], MaskWidth: mask.array.Shape[1]}, nil
}

// Release releases the plan's tensors. Releasing a nil or released plan does nothing.
func (p *BatchPlan) Release() {
	if p != nil {
		p.Order.Release()
		p.Table.Release()
	}
}

// Len is the number of batches.
func (p *BatchPlan) Len() int { return p.Table.array.Shape[0] }

// All yields each batch, whose Rows it releases after that turn of the loop. It ends if the plan is released.
func (p *BatchPlan) All() iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for i := range p.Len() {
			batch, err := p.batch(i)
			goesOn := err == nil && yield(batch)
			if batch.Rows.Release(); !goesOn {
				return
			}
		}
	}
}

// batch gives one whose Rows is to be released. Batch 0 of a plan that has none has no rows.
func (p *BatchPlan) batch(i int) (Batch, error) {
	start, stop, width := 0, 0, p.MaskWidth
	if p.Len() > 0 {
		row, err := p.Table.Index(At(i))
		if err != nil {
			return Batch{}, err
		}
		defer row.Release()
		entry, err := Values[int](row) // Data would keep the table from the collector
		if err != nil {
			return Batch{}, err
		}
		start, stop, width = entry[0], entry[1], entry[2]
	}
	rows, err := p.Order.Slice([]int{start}, []int{stop})
	return Batch{rows, width, p.Order.Size(), p.MaskWidth}, err
}

// Map calls function on each batch of the tensors, as [Batch.Take] gives them, and joins its results in the rows'
// original order. It releases those inputs and results. A plan with no rows makes one call with none, to learn the
// result's shape. It takes [PerToken].
func (p *BatchPlan) Map(function func(inputs []*Tensor) (*Tensor, error), tensors []*Tensor, options ...Option) (*Tensor, error) {
	if p == nil || !p.Order.alive() || !p.Table.alive() {
		return nil, core.Errorf(ErrReleased, "map: the plan is nil or released")
	}
	var joined *Tensor
	for i := range max(p.Len(), 1) {
		whole, err := p.apply(i, function, tensors, joined, options)
		if err != nil {
			joined.Release()
			return nil, err
		}
		joined = whole
	}
	return joined, nil
}

// apply is one turn of Map.
func (p *BatchPlan) apply(
	batch int, function func([]*Tensor) (*Tensor, error), tensors []*Tensor, into *Tensor, options []Option,
) (*Tensor, error) {
	b, err := p.batch(batch)
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	defer b.Rows.Release()
	forInputs := slices.DeleteFunc(slices.Clone(options), func(o Option) bool { return o.kind&(perTokenOption|scopeOption) != 0 })
	inputs := make([]*Tensor, len(tensors))
	for i, t := range tensors {
		if inputs[i], err = b.Take(t, forInputs...); err != nil {
			return nil, err
		}
		defer inputs[i].Release()
	}
	part, err := function(inputs)
	defer part.Release()
	if err != nil {
		return nil, fmt.Errorf("map: %w", err)
	}
	return b.Put(into, part, options...)
}

// Take gives the batch's rows of x, which has a row for each of the mask's. If axis 1 of x is as long as the mask's, it
// is cut to the batch's width. It takes [Out].
func (b Batch) Take(x *Tensor, options ...Option) (*Tensor, error) {
	return one(run("map", options, outOption, func(c *call) {
		whole, rows := c.input("an array", x), c.batchRows(b)
		if len(whole.Shape) == 0 || whole.Shape[0] != b.MaskRows {
			c.failf(ErrSize, "an array has shape %s, and must have a row for each of the mask's %d",
				core.FormatShape(whole.Shape), b.MaskRows)
		}
		if len(whole.Shape) > 1 && whole.Shape[1] == b.MaskWidth {
			whole = whole.part(1, 0, b.Width)
		}
		c.takeRows(&whole, &rows, func() core.Addr {
			return c.result(withRows(rows.Size(), whole.Shape[1:]), whole.DType).Addr
		})
	}))
}

// Put writes part, a function's result for the batch, to the batch's rows of into, and returns into. For the first batch
// pass nil, and it makes a tensor of zeros with a row for each of the mask's. It takes [PerToken].
func (b Batch) Put(into, part *Tensor, options ...Option) (*Tensor, error) {
	return one(run("map", options, perTokenOption, func(c *call) {
		x := c.input("the function's result", part)
		rows := c.copied(c.batchRows(b), core.Int64, core.CPU)
		if len(x.Shape) == 0 || x.Shape[0] != rows.Size() {
			c.failf(ErrSize, "the function gave shape %s for a batch of %d rows, and must give a row for each",
				core.FormatShape(x.Shape), rows.Size())
		}
		shape, pitch := withRows(b.MaskRows, x.Shape[1:]), 1
		switch {
		case !c.has(perTokenOption):
			x.Layout = core.Layout{Shape: slices.Insert(slices.Clone(x.Shape), 1, 1), Strides: slices.Insert(slices.Clone(x.Strides), 1, 0)}
		case len(x.Shape) < 2 || x.Shape[1] != b.Width:
			c.failf(ErrSize, "the function gave shape %s for a batch of width %d, and with %s axis 1 must be that long",
				core.FormatShape(x.Shape), b.Width, advice("per_token"))
		default:
			shape[1], pitch = b.MaskWidth, b.MaskWidth
		}
		table := c.temporary([]int{rows.Size(), 3}, core.Int64, core.CPU)
		spans := core.SliceAt[[3]int](table.Addr, rows.Size())
		for i, row := range integersAt(rows) {
			if row < 0 || row >= b.MaskRows {
				c.failf(ErrIndex, "the batch has row %d, which is out of bounds for %d rows", row, b.MaskRows)
			}
			spans[i] = [3]int{row * pitch, row*pitch + x.Shape[1], 0}
		}
		dst := c.joinedSoFar(into, shape, x.DType)
		if dst.MayOverlap(&x.View) {
			x = c.copied(x, x.DType, c.device)
		}
		c.unpad(dst, x, c.spansIn(table), core.JoinNone)
	}))
}

func (c *call) batchRows(b Batch) operand {
	if b.Width < 0 || b.Width > b.MaskWidth {
		c.failf(ErrSize, "the batch's width is %d, and must be from 0 to the mask's, %d", b.Width, b.MaskWidth)
	}
	rows := c.integers("the batch's rows", b.Rows)
	c.requireRank("the batch's rows", rows.Shape, 1)
	return rows
}

// joinedSoFar gives the tensor that holds the results of earlier batches, or zeros if there is none.
func (c *call) joinedSoFar(into *Tensor, shape []int, dtype core.DType) operand {
	if into == nil {
		dst := c.result(shape, dtype)
		c.zeroResult(dst)
		return dst
	}
	if c.deviceOf("the earlier result", into); !slices.Equal(into.array.Shape, shape) {
		c.failf(ErrSize, "the function's results join to shape %s for this batch, and to %s for earlier ones; "+
			"if they have an entry for each token, pass %s",
			core.FormatShape(shape), core.FormatShape(into.array.Shape), advice("per_token"))
	}
	c.out = into
	dst := c.checkedOut("the earlier result", shape, dtype, c.device)
	if !dst.IsCompact() {
		c.failf(ErrValue, "the earlier result is not compact, so it is not what the first batch gave")
	}
	return dst
}
