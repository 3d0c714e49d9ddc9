package launch

import "gotensor/internal/core"

var (
	takeKernels   = bySize("take_rows")
	filterKernels = bySize("filter_rows")
)

// TakeRows takes one launch.
func (o Operations) TakeRows(p core.TakePlan) error {
	t := &takeParams{indices: integersOf(p.Indices), fromEnd: p.X.Rows}
	if p.Fill != 0 {
		t.fills, t.fromEnd, t.move.pattern = 1, 0, patternOf(p.Fill, p.X.DType.Size())
	}
	word := t.move.set(p.Dst, p.X)
	words := p.Indices.Len * t.move.width.cols.value
	t.span = o.span(words, word)
	return run(o, takeKernels[word], o.grid(words, t.span), t)
}

// findMarks launches the count of each chunk of the mask, unless that is empty.
func (o Operations) findMarks(m *marks) error {
	if m.length == 0 {
		return nil
	}
	places := m.length + m.ofEdges
	m.chunkLength = roundUp(ceilDiv(places, maxChunks), marksPerStep)
	m.chunks = ceilDiv(places, m.chunkLength)
	if err := o.scratch(part{&m.ofChunk, 8 * m.chunks}, part{&m.found, roundUp(places, marksPerStep) / 8}); err != nil {
		return err
	}
	return run(o, "count_marks", m.chunks, m)
}

// countMarks waits for the number of marks in each chunk of the mask, and adds them up.
func (o Operations) countMarks(m *marks) (total int, err error) {
	if err := o.findMarks(m); err != nil || m.chunks == 0 {
		return 0, err
	}
	counts := make([]int64, m.chunks)
	err = o.Stream.Download(counts, m.ofChunk)
	for _, count := range counts {
		total += int(count)
	}
	return total, err
}

// RowRanges takes two launches and one wait.
func (o Operations) RowRanges(result core.Result, mask core.Mask) error {
	return o.listMarks(result, marks{mask: mask.Addr, length: mask.Len, ofEdges: 1}, 2)
}

// Nonzero takes two launches and one wait.
func (o Operations) Nonzero(result core.Result, mask core.Mask) error {
	return o.listMarks(result, marks{mask: mask.Addr, length: mask.Len}, 1)
}

// listMarks writes the places of the marks, so many in each row of the result.
func (o Operations) listMarks(result core.Result, m marks, perRow int) error {
	p := &placesParams{marks: m}
	found, err := o.countMarks(&p.marks)
	if err != nil {
		return err
	}
	p.count = found / perRow * perRow // some are left over only if the mask was rewritten
	if p.dst, err = result(found / perRow); err != nil || p.count == 0 {
		return err
	}
	return run(o, "write_places", p.marks.chunks, p)
}

// FilterRows takes two launches and one wait.
func (o Operations) FilterRows(result core.Result, x core.RowSource, mask core.Mask) (err error) {
	f := &filterParams{marks: marks{mask: mask.Addr, length: mask.Len}}
	if f.rows, err = o.countMarks(&f.marks); err != nil {
		return err
	}
	dst, err := result(f.rows)
	if err != nil || f.rows == 0 || x.Cols == 0 {
		return err
	}
	return o.moveKeptRows(f, dst, x)
}

// FirstRows takes two launches.
func (o Operations) FirstRows(p core.FirstRowsPlan) error {
	f := &filterParams{marks: marks{mask: p.Mask.Addr, length: p.Mask.Len}, rows: p.Count}
	f.move.pattern = patternOf(p.Fill, p.X.DType.Size())
	if err := o.findMarks(&f.marks); err != nil {
		return err
	}
	return o.moveKeptRows(f, p.Dst, p.X)
}

func (o Operations) moveKeptRows(f *filterParams, dst core.Addr, x core.RowSource) error {
	// Every block that shares a chunk reads all its marks, so there are only enough to fill the device, or for a
	// span in each step.
	const leastBytes = 6144
	word, steps := f.move.set(dst, x), max(f.marks.chunkLength/marksPerStep, 1)
	words := f.rows * f.move.width.cols.value
	f.span = divideBy(clamp(words/o.Stream.Multiprocessors(), leastBytes/word, steps*spanBytes/word))
	return run(o, filterKernels[word], f.marks.chunks+words/f.span.value+1, f)
}
