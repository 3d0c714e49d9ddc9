package cpu

import (
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// marks are the positions at which a mask is true or, with edges, differs from the entry before it.
// The mask counts as false on either side, so edges come in pairs.
type marks struct {
	core.Mask
	edges bool
}

func (m marks) positions() int { return m.Len + int(simd.Bit(m.edges)) }

// words gives a bit for each of tileLen positions or fewer.
func (m marks) words(s *scratch, from, to int) []uint64 {
	buffer := s.Take(tileLen / 8)
	words := core.SliceAt[uint64](buffer, ceilDiv(to-from, 64))
	words[len(words)-1] = 0
	simd.Active.PackBits(buffer, m.Addr.Add(from), min(to, m.Len)-from)
	if m.edges {
		carry := uint64(simd.Bit(from > 0 && *simd.At[uint8](m.Addr.Add(from - 1)) != 0))
		for i, word := range words {
			words[i], carry = word^(word<<1|carry), word>>63
		}
	}
	return words
}

func (m marks) count(s scratch, from, to int) (total int) {
	for ; from < to; from += tileLen {
		s := s
		for _, word := range m.words(&s, from, min(from+tileLen, to)) {
			total += bits.OnesCount64(word)
		}
	}
	return total
}

// markJob writes each mark's position or, unless they are edges, the row of x that it picks.
type markJob struct {
	marks
	tally
	dst, x matrix
}

func (j markJob) Run(s scratch, from, to int) {
	start, skip := j.seek(from)
	for ; from < to && start < j.positions(); start += tileLen {
		s := s
		found := positionsOf(&s, j.words(&s, start, min(start+tileLen, j.positions())), start)
		skipped := min(skip, len(found))
		found, skip = found[skipped:min(len(found), skipped+to-from)], skip-skipped
		if j.edges {
			copy(core.SliceAt[int](j.dst.at(from, 0), len(found)), found)
		} else {
			gatherAscending(s, j.dst.at(from, 0), j.x, found)
		}
		from += len(found)
	}
}

// run takes the number of marks in one row of the result.
func (j markJob) run(result core.Result, marksPerRow int) (err error) {
	if j.tally, err = newTally(j.marks, j.positions(), tileLen, 1); err != nil {
		return err
	}
	defer j.memory.Release()
	j.dst.Rows = j.total()
	if j.dst.Addr, err = result(j.dst.Rows / marksPerRow); err != nil || j.dst.len() == 0 {
		return err
	}
	return workers.Split(j, j.dst.Rows, 2*j.dst.rowBytes()+8+j.Len/j.dst.Rows)
}

func (queue) RowRanges(result core.Result, mask core.Mask) error {
	return markJob{marks: marks{mask, true}, dst: compact(0, core.Int64, 0, 1)}.run(result, 2)
}

func (queue) FilterRows(result core.Result, x core.Matrix, mask core.Mask) error {
	return markJob{marks: marks{mask, false}, dst: compact(0, x.DType, 0, x.Cols), x: matrix(x)}.run(result, 1)
}
