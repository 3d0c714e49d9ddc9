package launch

import (
	"math"

	"gotensor/internal/core"
)

var (
	copyRowsKernels = bySize("copy_rows")
	windowsKernels  = bySize("write_windows")
)

// tally waits for the number of rows that the items give, which saturates. e lies within params.
func tally[P any](o Operations, kernel string, params *P, e *expansion) (rows int, err error) {
	groups := ceilDiv(e.items, threads)
	e.chunkGroups = ceilDiv(groups, maxChunks)
	e.chunks = ceilDiv(groups, e.chunkGroups)
	if err := o.scratch(part{&e.ofChunk, sizeOf[chunkTally]() * e.chunks}, part{&e.groupStarts, 8 * groups}); err != nil {
		return 0, err
	}
	tallies, err := runAndRead[chunkTally](o, kernel, e.chunks, warp, params, e.ofChunk)
	if err != nil {
		return 0, err
	}
	for _, found := range tallies {
		if found.firstBad != maxI64 {
			return 0, core.BadRange(found.firstBad)
		}
		rows += min(found.rows, math.MaxInt-rows)
	}
	return rows, nil
}

// share splits the result's words evenly and gives the number of blocks. Each block starts with a search,
// so there are fewer than in other grids.
func (o Operations) share(e *expansion, words, size int) int {
	const blocksPerMultiprocessor = 64 // a quarter of what grid allows
	e.words = words
	e.span = roundUp(ceilDiv(words, blocksPerMultiprocessor*o.Stream.Multiprocessors()), o.span(words, size))
	return ceilDiv(words, e.span)
}

// CopyRows takes two launches and one wait.
func (o Operations) CopyRows(p core.CopyRowsPlan) error {
	c := &copyRowsParams{move: rowMove{x: matrixOf(p.X.Matrix)}, ranges: p.Ranges, expansion: expansion{items: p.Count}}
	rows, err := tally(o, "tally_ranges", c, &c.expansion)
	if err != nil {
		return err
	}
	dst, err := p.Result(rows)
	if err != nil || rows == 0 || p.X.Cols == 0 {
		return err
	}
	word := c.move.set(dst, p.X)
	return run(o, copyRowsKernels[word], o.share(&c.expansion, rows*c.move.width.cols.value, word), c)
}

// Windows takes three launches and one wait.
func (o Operations) Windows(p core.WindowsPlan) error {
	w := &windowsParams{
		tokens: integersOf(p.Tokens), offsets: p.Offsets, prefixes: p.Prefixes, prefixOffsets: p.PrefixOffsets,
		length: widthOf(p.Length), overlap: p.Overlap, prefixLength: p.PrefixLen, suffixLength: p.SuffixLen,
		expansion: expansion{items: p.Docs},
	}
	windows, err := tally(o, "tally_windows", w, &w.expansion)
	if err != nil {
		return err
	}
	tables, err := p.Result(windows)
	if err != nil {
		return err
	}
	w.ids, w.mask, w.seqIDs, w.typeIDs = tables.IDs, tables.Mask, tables.SeqIDs, tables.TypeIDs
	if w.affixes, err = o.constants(wordsAt(p.Affixes, (p.PrefixLen+p.SuffixLen+1)*w.tokens.size)); err != nil {
		return err
	}
	if p.PrefixOffsets == 0 {
		w.prefixes = w.affixes
	}
	return run(o, windowsKernels[w.tokens.size], o.share(&w.expansion, windows*p.Length, w.tokens.size), w)
}
