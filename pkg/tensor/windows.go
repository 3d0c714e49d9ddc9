package tensor

import (
	"gotensor/internal/core"
)

// WindowFormat describes one model input: Prefix, some of a document's tokens, Suffix, then Pad up to Length.
type WindowFormat struct {
	Length         int   // the tokens in a window, with Prefix, Suffix and padding
	Overlap        int   // the document's tokens that a window shares with the one before
	Pad            int   // the token that fills a short window
	Prefix, Suffix []int // the tokens before and after the document's, such as CLS and SEP
}

// Prefixes gives each document of [Windows] a prefix of its own, such as a question, in place of the format's. The
// document's windows then hold as many of its tokens as that prefix leaves room for.
func Prefixes(prefixes Ragged) Option { return Option{kind: prefixesOption, value: prefixes} }

// Windows cuts each document d, tokens[offsets[d]:offsets[d+1]], into overlapping model inputs. An empty
// document gets one window. ids and mask are (windows, Length), in the tokens' dtype, and mask is 0 on padding and 1
// elsewhere. Each row of the int64 seqIDs is (d, first, last): the window's first and last token within its document,
// or 0 and -1 if that is empty. It takes [Prefixes].
func Windows(tokens, offsets *Tensor, format WindowFormat, options ...Option) (ids, mask, seqIDs *Tensor, err error) {
	made, err := windows(tokens, offsets, format, false, options)
	return made[0], made[1], made[2], err
}

// TypedWindows is [Windows] with the type ids that a model of pairs takes. They have the shape and dtype of ids, and
// are 0 on the prefix and padding, and 1 on the document's tokens and the suffix.
func TypedWindows(
	tokens, offsets *Tensor, format WindowFormat, options ...Option,
) (ids, mask, seqIDs, typeIDs *Tensor, err error) {
	made, err := windows(tokens, offsets, format, true, options)
	return made[0], made[1], made[2], made[3], err
}

func windows(tokens, offsets *Tensor, format WindowFormat, typed bool, options []Option) (results, error) {
	return run("windows", options, prefixesOption, func(c *call) {
		text := c.integers("tokens", tokens)
		c.requireRank("tokens", text.Shape, 1)
		plan := c.planWindows(format, text.DType)
		bounds := c.documentOffsets(offsets, text.Shape[0])
		plan.Tokens, plan.Offsets, plan.Docs = text.Column(), bounds.Addr, bounds.Shape[0]-1
		if c.has(prefixesOption) {
			c.planPrefixes(&plan)
		}
		plan.Result = func(windows int) (tables core.WindowTables, err error) {
			err = catch(func() {
				shape := []int{windows, format.Length}
				tables.IDs, tables.Mask = c.result(shape, text.DType).Addr, c.result(shape, text.DType).Addr
				if tables.SeqIDs = c.result([]int{windows, 3}, core.Int64).Addr; typed {
					tables.TypeIDs = c.result(shape, text.DType).Addr
				}
			})
			return tables, err
		}
		if plan.Docs == 0 {
			_, err := plan.Result(0)
			c.check(err)
			return
		}
		c.check(c.queue.Windows(plan))
	})
}

func (c *call) planWindows(format WindowFormat, dtype core.DType) core.WindowsPlan {
	plan := core.WindowsPlan{
		Length: format.Length, Overlap: format.Overlap, PrefixLen: len(format.Prefix), SuffixLen: len(format.Suffix),
	}
	switch affixes := plan.PrefixLen + plan.SuffixLen; {
	case format.Length <= affixes:
		c.failf(ErrValue, "length is %d, and must exceed the %d tokens of prefix and suffix", format.Length, affixes)
	case format.Overlap < 0:
		c.failf(ErrValue, "overlap is %d, and cannot be negative", format.Overlap)
	case format.Overlap >= plan.Body(plan.PrefixLen):
		c.failf(ErrValue, "overlap is %d, which leaves no room to advance: it must be below the %d tokens that fit a window",
			format.Overlap, plan.Body(plan.PrefixLen))
	}
	affixes := append(append(append(make([]int, 0, 8), format.Prefix...), format.Suffix...), format.Pad)
	for _, token := range affixes {
		c.requireFits("a token of prefix, suffix or pad", integerOf(token), integer{}, dtype)
	}
	plan.Affixes = c.copied(hostValues(c, affixes...), dtype, core.CPU).Addr
	return plan
}

func (c *call) documentOffsets(offsets *Tensor, tokens int) operand {
	bounds := c.offsetsInput("offsets", offsets)
	if bounds.device == core.CPU { // so that another thread cannot rewrite them once they are checked
		bounds = c.copied(bounds, bounds.DType, core.CPU)
	}
	c.requireOffsets("offsets", bounds, tokens)
	return c.packed(bounds, core.Int64)
}

func (c *call) planPrefixes(plan *core.WindowsPlan) {
	if plan.PrefixLen > 0 {
		c.failf(ErrValue, "it takes a prefix for each document or one for all, and not both")
	}
	tokens := c.integers("prefix", c.prefixes.Values)
	c.requireRank("prefix", tokens.Shape, 1)
	bounds := c.offsetsOnHost("prefix.offsets", c.prefixes.Offsets, tokens.Shape[0])
	if items := bounds.Size() - 1; items != plan.Docs {
		c.failf(ErrSize, "prefix has %d items, and must have one for each of the %d documents", items, plan.Docs)
	}
	if doc, length := longestItem(bounds); plan.Body(length) <= plan.Overlap {
		c.failf(ErrValue, "the prefix of document %d has %d tokens, which leaves no room: with length %d, overlap %d "+
			"and %d of suffix, it can have %d", doc, length, plan.Length, plan.Overlap, plan.SuffixLen, plan.Body(0)-plan.Overlap-1)
	}
	if tokens.DType != plan.Tokens.DType && tokens.Size() > 0 {
		lowest, highest, _ := c.survey(tokens)
		c.requireFits("a token of prefix", lowest, integer{}, plan.Tokens.DType)
		c.requireFits("a token of prefix", highest, integer{}, plan.Tokens.DType)
	}
	plan.Prefixes, plan.PrefixOffsets = c.packed(tokens, plan.Tokens.DType).Addr, c.local(bounds).Addr
}
