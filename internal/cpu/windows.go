package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type windowsJob struct {
	core.WindowsPlan
	tally
	offsets   []int
	ids, mask matrix
	seqIDs    [][3]int
}

func (queue) Windows(p core.WindowsPlan) (err error) {
	j := windowsJob{WindowsPlan: p, offsets: core.SliceAt[int](p.Offsets, p.Docs+1)}
	if j.tally, err = newTally(j, p.Docs, tallyGrain, cacheLine); err != nil {
		return err
	}
	defer j.memory.Release()
	rows := j.total()
	ids, mask, seqIDs, err := p.Result(rows)
	if err != nil {
		return err
	}
	j.ids, j.mask = compact(ids, p.Tokens.DType, rows, p.Length), compact(mask, p.Tokens.DType, rows, p.Length)
	j.seqIDs = core.SliceAt[[3]int](seqIDs, rows)
	const windowCost = 256 // of the calls that make a window, beyond reading its ids and writing them and its mask
	return workers.Split(j, rows, 3*j.ids.rowBytes()+windowCost)
}

func (j *windowsJob) windowsOf(doc int) int {
	beyondFirst := j.offsets[doc+1] - j.offsets[doc] - j.Body()
	if beyondFirst <= 0 {
		return 1
	}
	return 2 + (beyondFirst-1)/(j.Body()-j.Overlap)
}

func (j windowsJob) count(_ scratch, from, to int) (total int) {
	for doc := from; doc < to; doc++ {
		total = saturatingAdd(total, j.windowsOf(doc))
	}
	return total
}

func (j windowsJob) Run(_ scratch, from, to int) {
	doc, window := j.seek(from)
	for row := from; row < to; doc++ {
		windows := j.windowsOf(doc)
		for ; window < windows && row < to; window, row = window+1, row+1 {
			j.write(row, doc, window*(j.Body()-j.Overlap))
		}
		window -= windows
	}
}

// write makes the window that starts at the given token of a document.
func (j *windowsJob) write(row, doc, first int) {
	dtype, size := j.Tokens.DType, j.Tokens.DType.Size()
	start := j.offsets[doc] + first
	body := min(j.Body(), j.offsets[doc+1]-start)
	j.seqIDs[row] = [3]int{doc, first, first + body - 1}

	tokens, suffix := j.Tokens.Addr.Add(start*j.Tokens.Stride*size), j.Affixes.Add(j.PrefixLen*size)
	simd.MoveBytes(j.ids.at(row, 0), j.Affixes, j.PrefixLen*size)
	if j.Tokens.Stride == 1 {
		simd.MoveBytes(j.ids.at(row, j.PrefixLen), tokens, body*size)
	} else {
		striders[size](j.ids.at(row, j.PrefixLen), tokens, body, size, j.Tokens.Stride*size)
	}
	simd.MoveBytes(j.ids.at(row, j.PrefixLen+body), suffix, j.SuffixLen*size)

	used := j.PrefixLen + body + j.SuffixLen
	fill(j.mask.tile(row, 0, 1, used), 1)
	if used < j.Length {
		fill(j.ids.tile(row, used, 1, j.Length), uint64(integerAt(suffix.Add(j.SuffixLen*size), dtype)))
		fill(j.mask.tile(row, used, 1, j.Length), 0)
	}
}
