package cpu

import (
	"math/bits"
	"sync"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// marks are the positions at which a mask is true or, with edges, differs from the entry before it.
// The mask counts as false on either side, so edges come in pairs.
type marks struct {
	core.Mask
	edges bool
	// found has a bit for each position. Counting sets it, so the mask is read once, and a thread that rewrites
	// the mask cannot make the marks differ from their count.
	found []uint64
}

func (m *marks) positions() int { return m.Len + int(simd.Bit(m.edges)) }

// words gives the bits of positions [from, to), where from is a multiple of 64.
func (m *marks) words(from, to int) []uint64 { return m.found[from/64 : ceilDiv(to, 64)] }

func (m marks) count(_ scratch, from, to int) (total int) {
	words := m.words(from, to)
	words[len(words)-1] = 0
	simd.Active.PackBits(addrOf(words), m.Addr.Add(from), min(to, m.Len)-from)
	if m.edges {
		carry := uint64(simd.Bit(from > 0 && *simd.At[uint8](m.Addr.Add(from - 1)) != 0))
		for i, word := range words {
			words[i], carry = word^(word<<1|carry), word>>63
		}
	}
	for _, word := range words {
		total += bits.OnesCount64(word)
	}
	return total
}

// markJob writes the row of x that each mark picks or, if there is no x, the mark's position.
type markJob struct {
	marks
	tally
	dst matrix
	x   rowSource
}

func (j markJob) Run(s scratch, from, to int) {
	for start, skip := j.seek(from); from < to; start += tileLen {
		s := s
		words, base := j.words(start, min(start+tileLen, j.positions())), start
		for ; skip > 0 && len(words) > 0 && skip >= bits.OnesCount64(words[0]); words, base = words[1:], base+64 {
			skip -= bits.OnesCount64(words[0])
		}
		if len(words) == 0 {
			continue
		}
		found := positionsOf(&s, wordsWith(words, skip+to-from), base)
		found, skip = found[skip:min(len(found), skip+to-from)], 0
		if j.x.DType == 0 {
			copy(core.SliceAt[int](j.dst.at(from, 0), len(found)), found)
		} else {
			j.x.gatherAscending(s, &j.dst, from, found)
		}
		from += len(found)
	}
}

// wordsWith gives the fewest leading words that have so many marks, or else all.
func wordsWith(words []uint64, marks int) []uint64 {
	if marks >= 64*len(words) {
		return words
	}
	for i, word := range words {
		if marks -= bits.OnesCount64(word); marks <= 0 {
			return words[:i+1]
		}
	}
	return words
}

// tileBits holds room for the marks of a short mask, which takes less time than the pool's lock.
var tileBits = sync.Pool{New: func() any { return new([tileLen / 64]uint64) }}

// run counts the marks, and asks place where to write and how many of them.
func (j markJob) run(place func(marks int) (dst core.Addr, wanted int, err error)) error {
	var err error
	if words := ceilDiv(j.positions(), 64); j.positions() > tileLen {
		memory, err := pool.Alloc(8 * words)
		if err != nil {
			return err
		}
		defer memory.Release()
		j.found = core.SliceAt[uint64](memory.Addr, words)
		if j.tally, err = newTally(j.marks, j.positions(), tileLen, 1); err != nil {
			return err
		}
		defer j.memory.Release()
	} else if words > 0 {
		found := tileBits.Get().(*[tileLen / 64]uint64)
		defer tileBits.Put(found)
		j.found = found[:words]
		j.sum = j.count(scratch{}, 0, j.positions())
	}
	if j.dst.Addr, j.dst.Rows, err = place(j.total()); err != nil || j.dst.len() == 0 {
		return err
	}
	return splitGathers(&j, &j.x, j.dst.Rows, 2*j.dst.rowBytes()+8+j.Len/j.total())
}

func (queue) RowRanges(result core.Result, mask core.Mask) error {
	j := markJob{marks: marks{Mask: mask, edges: true}, dst: compact(0, core.Int64, 0, 1)}
	return j.run(func(edges int) (core.Addr, int, error) {
		dst, err := result(edges / 2)
		return dst, edges &^ 1, err // they are odd only if the mask was rewritten
	})
}

func (queue) FilterRows(result core.Result, x core.RowSource, mask core.Mask) error {
	j := markJob{marks: marks{Mask: mask}, dst: compact(0, x.DType, 0, x.Width()), x: sourceOf(x)}
	return j.runInto(result)
}

// runInto writes a row of the result for each mark.
func (j markJob) runInto(result core.Result) error {
	return j.run(func(rows int) (core.Addr, int, error) {
		dst, err := result(rows)
		return dst, rows, err
	})
}

func (queue) Nonzero(result core.Result, mask core.Mask) error {
	j := markJob{marks: marks{Mask: mask}, dst: compact(0, core.Int64, 0, 1)}
	return j.runInto(result)
}

func (queue) FirstRows(p core.FirstRowsPlan) error {
	j := markJob{marks: marks{Mask: p.Mask}, dst: compact(p.Dst, p.X.DType, p.Count, p.X.Width()), x: sourceOf(p.X)}
	return j.run(func(found int) (core.Addr, int, error) {
		if found >= p.Count {
			return p.Dst, p.Count, nil
		}
		rest := fillJob{dst: j.dst.rows(found, p.Count), value: p.Fill}
		return p.Dst, found, workers.Split(rest, rest.dst.Rows, rest.dst.rowBytes())
	})
}

// fillJob sets compact rows to one element.
type fillJob struct {
	dst   matrix
	value core.Addr
}

func (j fillJob) Run(_ scratch, from, to int) {
	fillWith(j.dst.at(from, 0), (to-from)*j.dst.Cols, j.dst.DType, j.value)
}
