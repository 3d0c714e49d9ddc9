package launch

import (
	"slices"

	"gotensor/internal/core"
)

var (
	takeKernels   = bySize("take_rows")
	filterKernels = bySize("filter_rows")
)

const marksPerStep = 16 * threads

type rowMove struct {
	dst  core.Addr
	x    matrix
	cols divisor
}

// moveOf regroups rows that are not empty into the widest words that fit them, and gives the word's size.
func moveOf(dst core.Addr, x core.Matrix) (move rowMove, word int) {
	size := x.DType.Size()
	word = size
	if x.ColStride == 1 {
		word = widestWord(int(dst|x.Addr) | (x.Cols|x.RowStride)*size)
		x.Cols, x.RowStride = x.Cols/(word/size), x.RowStride/(word/size)
	}
	return rowMove{dst, matrixOf(x), divideBy(x.Cols)}, word
}

type takeParams struct {
	move    rowMove
	indices integers
}

type marks struct {
	mask                         core.Addr
	length, ofEdges, chunkLength int
	ofChunk                      core.Addr
}

type edgesParams struct {
	dst   core.Addr
	marks marks
}

type filterParams struct {
	move    rowMove
	marks   marks
	sharers divisor
}

// TakeRows takes one launch.
func (o Operations) TakeRows(dst core.Addr, x core.Matrix, indices core.Vector) error {
	move, word := moveOf(dst, x)
	blocks := o.grid(indices.Len*move.x.cols, batch*threads)
	return run(o, takeKernels[word], blocks, &takeParams{move, integersOf(indices)})
}

// countMarks waits for the number of marks in each chunk of the mask, and adds them up.
func (o Operations) countMarks(m *marks) (counts []int64, total int, err error) {
	if m.length == 0 {
		return nil, 0, nil
	}
	places := m.length + m.ofEdges
	m.chunkLength = roundUp(ceilDiv(places, maxChunks), marksPerStep)
	chunks := ceilDiv(places, m.chunkLength)
	if err := o.scratch(part{&m.ofChunk, 8 * chunks}); err != nil {
		return nil, 0, err
	}
	counts, err = runAndRead(o, "count_marks", chunks, m, m.ofChunk, 1)
	for _, count := range counts {
		total += int(count)
	}
	return counts, total, err
}

// RowRanges takes two launches and one wait.
func (o Operations) RowRanges(result core.Result, mask core.Mask) error {
	e := &edgesParams{marks: marks{mask: mask.Addr, length: mask.Len, ofEdges: 1}}
	counts, edges, err := o.countMarks(&e.marks)
	if err != nil {
		return err
	}
	if e.dst, err = result(edges / 2); err != nil || edges == 0 {
		return err
	}
	return run(o, "write_edges", len(counts), e)
}

// FilterRows takes two launches and one wait.
func (o Operations) FilterRows(result core.Result, x core.Matrix, mask core.Mask) error {
	f := &filterParams{marks: marks{mask: mask.Addr, length: mask.Len}}
	counts, rows, err := o.countMarks(&f.marks)
	if err != nil {
		return err
	}
	dst, err := result(rows)
	if err != nil || rows == 0 || x.Cols == 0 {
		return err
	}
	move, word := moveOf(dst, x)
	// Every sharer reads the chunk's mask again, so each must get a fair share of the fullest step.
	const wordsPerSharer, maxSharers = batch * threads, 2048
	stepRows := ceilDiv(int(slices.Max(counts)), f.marks.chunkLength/marksPerStep)
	f.move, f.sharers = move, divideBy(min(ceilDiv(stepRows*move.x.cols, wordsPerSharer), maxSharers))
	return run(o, filterKernels[word], len(counts)*f.sharers.value, f)
}
