package cpu

import (
	"bytes"
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type meanPoolJob struct {
	core.PoolPlan
	*meanFold
}

func (q queue) Pool(p core.PoolPlan) error {
	hidden := matrix(p.Hidden)
	cost := (hidden.Rows + 4) * (hidden.rowBytes() + 16)
	if p.Mode == core.PoolMean {
		j := meanPoolJob{p, folds[core.ReduceMean][hidden.DType].(*meanFold)}
		return workers.SplitWith(j, p.Items, cost, 8*hidden.Cols+j.maskCopyBytes())
	}
	if p.Mode != core.PoolMax {
		cost = 4*hidden.Rows + 2*hidden.rowBytes()
	}
	if err := workers.Split(pickPoolJob(p), p.Items, cost); err != nil || !p.Normalize {
		return err
	}
	return q.Normalize(p.Dst, p.Result())
}

// maskCopyBytes is the room for a copy of an item's mask. An item that is summed in several passes needs one, or
// they would count different tokens while another thread rewrites the mask.
func (j *meanPoolJob) maskCopyBytes() int {
	if j.Hidden.Cols > meanPoolCols {
		return j.Hidden.Rows
	}
	return 0
}

func (j meanPoolJob) Run(s scratch, from, to int) {
	hidden := matrix(j.Hidden)
	all, step := compact(j.Dst, hidden.DType, j.Items, hidden.Cols), max(meanPoolCols/hidden.Cols, 1)
	along := hidden.Cols == 1 || hidden.RowStride == 1 && hidden.ColStride != 1
	lines := newLineFold(core.ReduceSum, hidden.DType, simd.ShortRow+1, along, true)
	lines.prefetches = isPrefetched(j.Items * hidden.Rows * hidden.rowBytes())
	for first := from; first < to; first += step {
		s, dst := s, all.rows(first, min(first+step, to))
		sums, counts := temporary(&s, core.Float64, dst.Rows, dst.Cols), s.Take(8*dst.Rows)
		for row := range dst.Rows {
			*simd.At[float64](counts.Add(8 * row)) = float64(max(j.sumItem(s, &lines, sums.at(row, 0), first+row), 1))
		}
		means := j.divide(&s, sums, counts)
		for row := 0; j.Normalize && row < means.Rows; row++ {
			normalize(core.SliceAt[float64](means.at(row, 0), means.Cols))
		}
		for col := 0; col < dst.Cols; col += tileLen {
			storeSums(s, dst.tile(0, col, dst.Rows, tileLen), means.tile(0, col, dst.Rows, tileLen))
		}
	}
}

// sumItem gives the number of tokens that it has added.
func (j *meanPoolJob) sumItem(s scratch, lines *lineFold, sums core.Addr, item int) int {
	x := matrix(j.Hidden)
	mask, cols := j.Mask.Add(item*x.Rows), x.Cols
	x.Addr = x.Addr.Add(item * j.ItemStride * x.DType.Size())
	start, tokens, isOneRun := onlyRun(core.SliceAt[byte](mask, x.Rows))
	if isOneRun = isOneRun && tokens > simd.ShortRow; isOneRun {
		x.Addr, x.Rows = x.at(start, 0), tokens
	} else if size := j.maskCopyBytes(); size > 0 {
		copied := s.Take(size)
		simd.MoveBytes(copied, mask, size)
		mask = copied
	}
	kernel := simd.Active.SumNarrow
	if isOneRun && !lines.along && kernel != nil && j.input == core.Float32 && cols <= narrowCols && tokens <= narrowLeaf {
		next := j.preview(item)
		if x.DType != j.input || !x.hasDenseRows() {
			x = packed(&s, x, j.input)
		}
		ahead := next.over(tokens / simd.SumLanes * ceilDiv(cols, 4))
		kernel(simd.Narrow{Dst: sums, Src: x.Addr, Rows: tokens, Cols: cols, Stride: x.pitch(), Ahead: ahead})
		return tokens
	}
	for col := 0; col < cols; col += meanPoolCols {
		if x.Cols = min(cols-col, meanPoolCols); isOneRun {
			lines.sumColumns(s, sums.Add(8*col), &x)
		} else {
			tokens = j.sum(s, sums.Add(8*col), &x, mask, 0, x.Rows)
		}
		x.Addr = x.at(0, meanPoolCols)
	}
	return tokens
}

// preview cuts the items into blocks of about a tile. Those of one block share the next between them.
func (j *meanPoolJob) preview(item int) preview {
	size := j.ItemStride * j.Hidden.DType.Size()
	if j.ItemStride != j.Hidden.Rows*j.Hidden.Cols || size*j.Items < streamSize {
		return noPreview()
	}
	block := max(4*placedTileLen/size, 1)
	turn := item % block
	if item-turn+2*block > j.Items {
		return noPreview()
	}
	part := size / simd.Streams
	return preview{j.Hidden.Addr.Add((item-turn+block)*size + turn*part), simd.Streams, block * part, part}
}

// onlyRun finds the unmasked tokens, if there are some and they follow one another, as they do after padding.
func onlyRun(mask []byte) (start, count int, ok bool) {
	start, count = runLength(mask, false), len(mask)-bytes.Count(mask, []byte{0})
	return start, count, count > 0 && start+count <= len(mask) && bytes.IndexByte(mask[start:start+count], 0) < 0
}

const (
	// meanPoolCols is the most columns that are summed in one pass.
	meanPoolCols = 1024
	// A leaf has wideLeaf tokens, whose mask is one word.
	wideLeaf = 64
	// Sums this narrow stay in registers, and float64 is exact enough for longer leaves of float32s.
	narrowCols, narrowLeaf = 64, 512
)

// sum adds up the unmasked rows in [start, stop) of x as a tree, and counts them.
func (j *meanPoolJob) sum(s scratch, sums core.Addr, x *matrix, mask core.Addr, start, stop int) int {
	narrow, leaf := j.input == core.Float32 && x.Cols <= narrowCols, wideLeaf
	if narrow {
		leaf = narrowLeaf
	}
	if stop-start > leaf {
		middle, later := start+ceilDiv(stop-start, 2*leaf)*leaf, s.Take(8*x.Cols)
		count := j.sum(s, sums, x, mask, start, middle) + j.sum(s, later, x, mask, middle, stop)
		j.merger().Fold(sums, later, 1, x.Cols, 0)
		return count
	}
	picks := s.Take(narrowLeaf / 8)
	words, count, end := core.SliceAt[uint64](picks, ceilDiv(stop-start, 64)), 0, 0
	simd.Active.PackBits(picks, mask.Add(start), stop-start)
	for i, word := range words {
		if count += bits.OnesCount64(word); word != 0 {
			end = 64*i + bits.Len64(word)
		}
	}
	if count == 0 {
		clear(core.SliceAt[float64](sums, x.Cols))
		return 0
	}
	// This is withDenseRows, whose views would slow narrow items by a tenth or more.
	first, pitch := x.at(start, 0), x.pitch()
	if x.DType != j.input || !x.hasDenseRows() {
		rows := packed(&s, x.rows(start, start+end), j.input)
		first, pitch = rows.Addr, rows.pitch()
	}
	if narrow {
		simd.Active.SumPicked(sums, first, picks, len(words), x.Cols, pitch)
		return count
	}
	clear(core.SliceAt[float64](sums, x.Cols))
	for rest := words[0]; rest != 0; rest &= rest + rest&-rest { // a run of ones at a time
		row := bits.TrailingZeros64(rest)
		j.lifter().Fold(sums, first.Add(row*pitch), bits.TrailingZeros64(^(rest >> row)), x.Cols, pitch)
	}
	return count
}

// pickPoolJob is for the modes whose results are values of the input.
type pickPoolJob core.PoolPlan

func (j pickPoolJob) Run(s scratch, from, to int) {
	hidden := matrix(j.Hidden)
	all := compact(j.Dst, hidden.DType, j.Items, hidden.Cols)
	for item := from; item < to; item++ {
		hidden.Addr = j.Hidden.Addr.Add(item * j.ItemStride * hidden.DType.Size())
		dst, mask := all.rows(item, item+1), core.SliceAt[byte](j.Mask.Add(item*hidden.Rows), hidden.Rows)
		first := runLength(mask, false)
		switch {
		case first == len(mask):
			fill(dst, 0)
		case j.Mode == core.PoolFirst:
			copyInTiles(s, dst, hidden.rows(first, first+1))
		case j.Mode == core.PoolLast:
			last := len(mask) - 1
			for last > first && mask[last] == 0 {
				last--
			}
			copyInTiles(s, dst, hidden.rows(last, last+1))
		default:
			for col := 0; col < dst.Cols; col += tileLen {
				highestOfTokens(s, dst.tile(0, col, 1, tileLen), hidden.tile(first, col, hidden.Rows, tileLen), mask[first:])
			}
		}
	}
}

// runLength counts the leading bools that have the value.
func runLength(mask []byte, value bool) (n int) {
	for n < len(mask) && (mask[n] != 0) == value {
		n++
	}
	return n
}

// highestOfTokens takes tokens of which the first is unmasked.
func highestOfTokens(s scratch, dst, tokens matrix, mask []byte) {
	dtype, most := arithmeticType(tokens.DType), max(4*tileLen/tokens.Cols, 1)
	highest := temporary(&s, dtype, 1, tokens.Cols)
	copyTile(s, highest, tokens.rows(0, 1))
	for start := 1; start < len(mask); start += runLength(mask[start:], false) {
		if count := runLength(mask[start:min(start+most, len(mask))], true); count > 0 {
			s := s
			run := withDenseRows(&s, tokens.rows(start, start+count), dtype)
			kernelsOf(dtype).Reducers[simd.Max].Fold(highest.Addr, run.Addr, count, run.Cols, run.pitch())
			start += count
		}
	}
	store(s, dst, highest)
}
