package tensor

import (
	"math"
	"slices"

	"gotensor/internal/core"
)

// Ragged is items of different lengths, such as tokenized documents, laid end to end. Item i is the rows of Values
// from Offsets[i] up to Offsets[i+1]. Offsets is 1-D, holds integers that never decrease, and has one entry more than
// there are items. In a result they are int64, and start at 0.
type Ragged struct {
	Values, Offsets *Tensor
}

// Release releases both tensors.
func (r Ragged) Release() {
	r.Values.Release()
	r.Offsets.Release()
}

// ragged unpacks the outcome of an operation whose results are values and offsets.
func ragged(made results, err error) (Ragged, error) { return Ragged{made[0], made[1]}, err }

// raggedSettings are the options of the operations between a tokenizer and a model.
type raggedSettings struct {
	length, multipleOf, maxTokens, maxRows int
	prefixes                               Ragged
}

// Length sets the length to which [Pad] brings every item. The default is the longest, rounded up to [MultipleOf].
func Length(length int) Option { return Option{kind: lengthOption, number: integerOf(length)} }

// MultipleOf rounds up the length that [Pad] chooses, or the widths that [Batches] does.
func MultipleOf(n int) Option { return Option{kind: multipleOfOption, number: integerOf(n)} }

// PadLeft makes [Pad] put the padding before each item.
func PadLeft() Option { return Option{kind: padLeftOption} }

// RaggedOf copies slices, such as a tokenizer's ids for each text, to the CPU as 1-D values.
func RaggedOf[T Element](items [][]T, options ...Option) (Ragged, error) {
	return ragged(run("ragged", options, 0, func(c *call) {
		c.open(core.CPU)
		total := 0
		for _, item := range items {
			total = saturatedSum(total, len(item))
		}
		values := core.SliceAt[T](c.result([]int{total}, elementType[T]()).Addr, total)
		offsets := integersAt(c.result([]int{len(items) + 1}, core.Int64))
		offsets[0] = 0
		for i, item := range items {
			offsets[i+1] = offsets[i] + copy(values[offsets[i]:], item)
		}
	}))
}

// Pad gives each item i, values[offsets[i]:offsets[i+1]], the same [Length], as (items, length, ...). A longer one keeps
// its start, and a shorter one is followed by rows of [Fill], which defaults to 0. The bools of mask, (items, length),
// are false on that padding. It also takes [MultipleOf] and [PadLeft], and waits for offsets that are on a GPU.
func Pad(values, offsets *Tensor, options ...Option) (padded, mask *Tensor, err error) {
	made, err := run("pad", options, lengthOption|multipleOfOption|padLeftOption|fillOption, func(c *call) {
		rows := c.input("values", values)
		c.requireAxis("values", rows.Shape)
		bounds := c.offsetsOnHost("offsets", offsets, rows.Shape[0])
		multiple, length := c.positive("multiple_of", multipleOfOption, c.multipleOf, 1), c.length
		if !c.has(lengthOption) {
			_, longest := longestItem(bounds)
			length = roundedUp(longest, multiple)
		} else if length < 0 {
			c.failf(ErrSize, "length is %d, and cannot be negative", length)
		}
		plan := core.PadPlan{Items: bounds.Size() - 1, Length: length, Left: c.has(padLeftOption), Fill: c.fillValue(rows.DType)}
		shape := slices.Concat([]int{plan.Items, length}, rows.Shape[1:])
		plan.Dst, plan.Mask = c.result(shape, rows.DType).Addr, c.result(shape[:2], core.Bool).Addr
		if plan.Items > 0 && length > 0 {
			plan.X, plan.Offsets = c.matrix(rows, 1), c.local(bounds).Addr
			c.check(c.queue.Pad(plan))
		}
	})
	return made[0], made[1], err
}

// Unpad undoes [Pad]. padded is (items, length, ...), and each item keeps the rows whose entry in mask, (items, length),
// is not 0. The padding may be on either side, and a hole between two such entries gives [ErrValue]. With [ResultType]
// the values are cast as by [Tensor.AsType]. It waits for a mask that is on a GPU.
func Unpad(padded, mask *Tensor, options ...Option) (Ragged, error) {
	return ragged(run("ragged", options, resultTypeOption, func(c *call) {
		x, kept := c.input("x", padded), c.input("mask", mask)
		c.requirePadded("x", x.Shape)
		if !slices.Equal(kept.Shape, x.Shape[:2]) {
			c.failf(ErrSize, "mask has shape %s, and must have shape %s, the first two axes of x",
				core.FormatShape(kept.Shape), core.FormatShape(x.Shape[:2]))
		}
		dtype := x.DType
		if c.has(resultTypeOption) {
			dtype = c.resultType
			c.requireKnown(dtype)
			c.requireCastable(x.DType, dtype)
		}
		// The lengths become offsets where they lie.
		items, table := x.Shape[0], c.maskRuns(kept)
		offsets := integersAt(table)[items:]
		for i := range items {
			offsets[i+1] += offsets[i]
		}
		dst := c.result(withRows(offsets[items], x.Shape[2:]), dtype)
		table = c.local(table)
		c.write(c.result([]int{items + 1}, core.Int64), table.part(0, items, items+1))
		values := dst
		if dtype != x.DType {
			values = c.temporary(dst.Shape, x.DType, c.device)
		}
		spans := core.Spans{Skips: table.Addr, Starts: table.Addr.Add(8 * items), Stops: table.Addr.Add(8*items + 8), Stride: 1}
		if c.unpad(values, x, spans, core.JoinNone); dtype != x.DType {
			c.write(dst, values)
		}
	}))
}

func (c *call) requirePadded(name string, shape []int) {
	if len(shape) < 2 {
		c.failf(ErrSize, "%s has shape %s, and must be (n, length, ...)", name, core.FormatShape(shape))
	}
}

// maskRuns gives int64s on the host: where each row of a 2-D mask starts to be true, a 0, and for how long each is.
func (c *call) maskRuns(mask operand) operand {
	c.requireNumeric("mask", mask.DType)
	rows := mask.Shape[0]
	shape := []int{saturatedSum(saturatedSum(rows, rows), 1)}
	if mask.Size() == 0 {
		table := c.temporary(shape, core.Int64, core.CPU)
		clear(integersAt(table))
		return table
	}
	table := c.temporary(shape, core.Int64, mask.device)
	c.assign(table.part(0, rows, 1), hostValues(c, int64(0)))
	c.check(c.queueOn(mask.device).MaskRuns(core.MaskRunsPlan{
		Starts: table.Addr, Lengths: table.Addr.Add(8*rows + 8), Mask: c.matrix(mask, 1),
	}))
	if table.device != core.CPU {
		table = c.copied(table, core.Int64, core.CPU)
	}
	if row := slices.Index(integersAt(table)[rows+1:], -1); row >= 0 {
		c.failf(ErrValue, "mask has a hole in row %d: padding can come before or after an item, but not within it", row)
	}
	return table
}

// unpad copies a span of each item of x, (items, length, ...), to compact rows.
func (c *call) unpad(dst, x operand, spans core.Spans, join core.Join) {
	if dst.Size() == 0 || x.Size() == 0 {
		return
	}
	if _, folds := x.FlatStride(2, len(x.Shape)); !folds {
		x = c.compact(x)
	}
	first := x
	first.Layout = core.Layout{Shape: x.Shape[1:], Strides: x.Strides[1:]}
	c.check(c.queue.Unpad(core.UnpadPlan{
		Dst: dst.Addr, X: c.matrix(first, 1), Items: x.Shape[0], ItemStride: x.Strides[0], Spans: spans, Join: join,
	}))
}

// spansIn takes a table on the host whose rows are (start, stop, skip).
func (c *call) spansIn(table operand) core.Spans {
	first := c.local(table).Addr
	return core.Spans{Starts: first, Stops: first.Add(8), Skips: first.Add(16), Stride: 3}
}

// integersAt views compact int64s on the host.
func integersAt(x operand) []int { return core.SliceAt[int](x.Addr, x.Size()) }

// offsetsInput takes offsets whose values are still to be checked.
func (c *call) offsetsInput(name string, offsets *Tensor) operand {
	bounds := c.integers(name, offsets)
	c.requireRank(name, bounds.Shape, 1)
	if bounds.Size() == 0 {
		c.failf(ErrSize, "%s is empty, and must have one entry more than there are documents", name)
	}
	return bounds
}

func (c *call) requireOffsets(name string, bounds operand, tokens int) {
	if first, last := c.sorted(name, bounds); first.negative || integerOf(tokens).less(last) {
		c.failf(ErrIndex, "%s run from %s to %s, and must lie within the %d tokens", name, first, last, tokens)
	}
}

// offsetsOnHost gives checked offsets as the call's own int64s, which no other thread can rewrite.
func (c *call) offsetsOnHost(name string, offsets *Tensor, tokens int) operand {
	bounds := c.offsetsInput(name, offsets)
	bounds = c.copied(bounds, core.ReduceSum.ResultType(bounds.DType), core.CPU) // 64 bits, signed as they are
	c.requireOffsets(name, bounds, tokens)
	bounds.DType = core.Int64
	return bounds
}

// longestItem takes what offsetsOnHost gives.
func longestItem(bounds operand) (item, length int) {
	offsets := integersAt(bounds)
	for i, stop := range offsets[1:] {
		if stop-offsets[i] > length {
			item, length = i, stop-offsets[i]
		}
	}
	return item, length
}

// positive gives the value of an option, or its default.
func (c *call) positive(name string, option optionSet, value, absent int) int {
	if !c.has(option) {
		return absent
	}
	if value < 1 {
		c.failf(ErrValue, "%s is %d, and must be at least 1", name, value)
	}
	return value
}

// roundedUp takes a length and a positive multiple, and saturates.
func roundedUp(length, multiple int) int {
	return int(min((uint(length)+uint(multiple)-1)/uint(multiple)*uint(multiple), math.MaxInt))
}
