package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type windowsJob struct {
	core.WindowsPlan
	tally
	offsets            []int
	ids, mask, typeIDs matrix
	seqIDs             [][3]int
}

func (queue) Windows(p core.WindowsPlan) (err error) {
	j := windowsJob{WindowsPlan: p, offsets: core.SliceAt[int](p.Offsets, p.Docs+1)}
	if j.tally, err = newTally(j, p.Docs, tallyGrain, cacheLine); err != nil {
		return err
	}
	defer j.memory.Release()
	rows := j.total()
	tables, err := p.Result(rows)
	if err != nil {
		return err
	}
	table := func(addr core.Addr) matrix { return compact(addr, p.Tokens.DType, rows, p.Length) }
	j.ids, j.mask, j.typeIDs = table(tables.IDs), table(tables.Mask), table(tables.TypeIDs)
	j.seqIDs = core.SliceAt[[3]int](tables.SeqIDs, rows)
	const windowCost = 256 // of the calls that make a window, beyond reading its ids and writing them and its mask
	return workers.Split(j, rows, 3*j.ids.rowBytes()+windowCost)
}

func (j *windowsJob) prefixOf(doc int) (tokens core.Addr, length int) {
	if j.PrefixOffsets == 0 {
		return j.Affixes, j.PrefixLen
	}
	bounds := simd.At[[2]int](j.PrefixOffsets.Add(8 * doc))
	return j.Prefixes.Add(bounds[0] * j.Tokens.DType.Size()), bounds[1] - bounds[0]
}

func (j *windowsJob) windowsOf(doc int) int {
	_, prefixLen := j.prefixOf(doc)
	beyondFirst := j.offsets[doc+1] - j.offsets[doc] - j.Body(prefixLen)
	if beyondFirst <= 0 {
		return 1
	}
	return 2 + (beyondFirst-1)/(j.Body(prefixLen)-j.Overlap)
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
			j.write(row, doc, window)
		}
		window -= windows
	}
}

// write makes a document's window of the given number.
func (j *windowsJob) write(row, doc, window int) {
	dtype, size := j.Tokens.DType, j.Tokens.DType.Size()
	prefix, prefixLen := j.prefixOf(doc)
	first := window * (j.Body(prefixLen) - j.Overlap)
	start := j.offsets[doc] + first
	body := min(j.Body(prefixLen), j.offsets[doc+1]-start)
	j.seqIDs[row] = [3]int{doc, first, first + body - 1}

	tokens, suffix := j.Tokens.Addr.Add(start*j.Tokens.Stride*size), j.Affixes.Add(j.PrefixLen*size)
	simd.MoveBytes(j.ids.at(row, 0), prefix, prefixLen*size)
	if j.Tokens.Stride == 1 {
		simd.MoveBytes(j.ids.at(row, prefixLen), tokens, body*size)
	} else {
		striders[size](j.ids.at(row, prefixLen), tokens, body, size, j.Tokens.Stride*size)
	}
	simd.MoveBytes(j.ids.at(row, prefixLen+body), suffix, j.SuffixLen*size)

	used := prefixLen + body + j.SuffixLen
	fill(j.mask.tile(row, 0, 1, used), 1)
	if used < j.Length {
		fill(j.ids.tile(row, used, 1, j.Length), uint64(integerAt(suffix.Add(j.SuffixLen*size), dtype)))
		fill(j.mask.tile(row, used, 1, j.Length), 0)
	}
	if j.typeIDs.Addr != 0 {
		fill(j.typeIDs.tile(row, 0, 1, prefixLen), 0)
		simd.MoveBytes(j.typeIDs.at(row, prefixLen), j.mask.at(row, prefixLen), (j.Length-prefixLen)*size)
	}
}
