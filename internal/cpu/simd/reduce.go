package simd

import (
	"math/bits"

	"gotensor/internal/core"
)

func addReducers[T, Sum Number](t *Typed) {
	t.Max, t.Min = reducer[T, T](core.ReduceMax), reducer[T, T](core.ReduceMin)
	t.Sum, t.Argmax = reducer[T, Sum](core.ReduceSum), scanArgmax[T]
}

// combine relies on Go's max and min, which keep NaN.
func combine[T Number](op core.ReduceOp, a, b T) T {
	switch op {
	case core.ReduceMax:
		return max(a, b)
	case core.ReduceMin:
		return min(a, b)
	}
	return a + b
}

func reducer[T, Acc Number](op core.ReduceOp) Reducer {
	fold := func(acc, src addr, rows, cols, stride int) {
		out := core.SliceAt[Acc](acc, cols)
		for row := range rows {
			for col, x := range core.SliceAt[T](src.Add(row*stride), cols)[:len(out)] {
				out[col] = combine(op, out[col], Acc(x))
			}
		}
	}
	scan := func(p Scan) {
		for row := range p.Rows {
			target, continues := p.target(row)
			out := core.SliceAt[Acc](target, p.Cols)
			for col, x := range core.SliceAt[T](p.Src.Add(row*p.SrcStride), p.Cols)[:len(out)] {
				value := Acc(x)
				if continues {
					value = combine(op, out[col], value)
				}
				out[col] = value
			}
		}
	}
	return Reducer{fold, scan}
}

// target gives where a row's result goes, and whether the row has the id of the one before.
func (p *Scan) target(row int) (dst addr, continues bool) {
	at := p.IDs.Add(row * p.IDStride)
	id := *At[uint32](at)
	return p.Dst.Add(int(min(id-p.Base, p.Last)) * p.DstStride), row > 0 && id == *At[uint32](at.Add(-p.IDStride))
}

// Runs counts the runs of equal ids.
func (p *Scan) Runs() int {
	runs := min(p.Rows, 1)
	for row := 1; row < p.Rows; row++ {
		at := p.IDs.Add(row * p.IDStride)
		runs += int(Bit(*At[uint32](at) != *At[uint32](at.Add(-p.IDStride))))
	}
	return runs
}

func scanArgmax[T Number](p Scan) {
	for row := range p.Rows {
		target, continues := p.target(row)
		out := core.SliceAt[int](target, p.Cols)
		for col, x := range core.SliceAt[T](p.Src.Add(row*p.SrcStride), p.Cols)[:len(out)] {
			// With ids out of order another thread may have written the row, so it is clamped.
			best := int(min(uint(out[col]-p.FirstRow), uint(row)))
			if !continues || Outranks(x, *At[T](p.Src.Add(best*p.SrcStride + col*SizeOf[T]()))) {
				out[col] = p.FirstRow + row
			}
		}
	}
}

// Outranks is a > b, with NaN above everything else.
func Outranks[T Number](a, b T) bool { return a > b || a != a && b == b }

func sumPicked(dst, src, picks addr, words, cols, stride int) {
	sums := core.SliceAt[float64](dst, cols)
	clear(sums)
	for i, word := range core.SliceAt[uint64](picks, words) {
		for ; word != 0; word &= word - 1 {
			for col, x := range core.SliceAt[float32](src.Add((64*i+bits.TrailingZeros64(word))*stride), cols) {
				sums[col] += float64(x)
			}
		}
	}
}

// IsOneToOne reports whether each row of Src goes to the same row of Dst.
func (p *Scan) IsOneToOne() bool {
	ids, stride := p.IDs, p.IDStride
	for id, end := p.Base, p.Base+uint32(p.Rows); id != end; id, ids = id+1, ids.Add(stride) {
		if *At[uint32](ids) != id {
			return false
		}
	}
	return true
}
