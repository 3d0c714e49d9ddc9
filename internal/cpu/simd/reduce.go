package simd

import (
	"math/bits"

	"gotensor/internal/core"
)

func addReducers[T, Total Number](t *Typed) {
	t.Reducers = [...]Reducer{Max: reducer[T, T](Max), Min: reducer[T, T](Min), Sum: reducer[T, Total](Sum)}
	t.Argmax, t.KeepHigher, t.FirstMatch = scanArgmax[T], keepHigher[T], firstMatch[T]
	t.FirstHighest = firstHighest[T]
}

// addBoolReducers folds extremes as bytes, of which any but 0 is true. The first true is a maximum whatever its byte.
func (k *Kernels) addBoolReducers() {
	t := &k.Of[core.Bool]
	t.Reducers = k.Of[core.Uint8].Reducers
	t.FirstMatch = func(src, _ addr, n, stride int) int {
		for i := range n {
			if *At[uint8](src.Add(i * stride)) != 0 {
				return i
			}
		}
		return 0
	}
	t.KeepHigher = func(values, tags, laterValues, laterTags addr, n int) {
		kept := core.SliceAt[uint8](values, n)
		for i, value := range core.SliceAt[uint8](laterValues, n) {
			if kept[i] == 0 && value != 0 {
				kept[i], *At[int](tags.Add(8 * i)) = value, *At[int](laterTags.Add(8 * i))
			}
		}
	}
}

// combine relies on Go's max and min, which keep NaN.
func combine[T Number](op Combine, a, b T) T {
	switch op {
	case Max:
		return max(a, b)
	case Min:
		return min(a, b)
	case Sum:
	}
	return a + b
}

func reducer[T, Acc Number](op Combine) Reducer {
	fold := func(acc, src addr, rows, cols, stride int) {
		out := core.SliceAt[Acc](acc, cols)
		for row := range rows {
			for col, x := range core.SliceAt[T](src.Add(row*stride), cols)[:len(out)] {
				out[col] = combine(op, out[col], Acc(x))
			}
		}
	}
	foldRun := func(acc, src addr, n int) {
		values := core.SliceAt[T](src, n)
		var chains [RunChains]Acc
		for i, x := range values {
			if i < RunChains {
				chains[i] = Acc(x)
			} else {
				chains[i%RunChains] = combine(op, chains[i%RunChains], Acc(x))
			}
		}
		for _, chain := range chains[1:min(n, RunChains)] {
			chains[0] = combine(op, chains[0], chain)
		}
		*At[Acc](acc) = chains[0]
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
	return Reducer{fold, foldRun, scan}
}

// target gives where a row's result goes, and whether the row has the id of the one before.
func (p *Scan) target(row int) (dst addr, continues bool) {
	at := p.IDs.Add(row * p.IDStride)
	id := *At[uint32](at)
	return p.Dst.Add(int(min(id-p.Base, p.Last)) * p.DstStride), row > 0 && id == *At[uint32](at.Add(-p.IDStride))
}

// WritesEveryRow reports whether the ids run from Base to the last row of Dst, and skip none.
func (p *Scan) WritesEveryRow() bool {
	previous, steps := p.Base-1, uint32(0)
	for row := range p.Rows {
		id := *At[uint32](p.IDs.Add(row * p.IDStride))
		previous, steps = id, steps|(id-previous)
	}
	return steps == 1 && previous-p.Base == p.Last
}

func scanArgmax[T Number](p Scan) {
	for row := range p.Rows {
		target, continues := p.target(row)
		out := core.SliceAt[int](target, p.Cols)
		for col, x := range core.SliceAt[T](p.Src.Add(row*p.SrcStride), p.Cols)[:len(out)] {
			// With ids out of order another thread may have written the row, so it is clamped.
			best := int(min(uint(out[col]-p.FirstRow), uint(row)))
			if !continues || outranks(x, *At[T](p.Src.Add(best*p.SrcStride + col*SizeOf[T]()))) {
				out[col] = p.FirstRow + row
			}
		}
	}
}

// outranks is a > b, with NaN above everything else.
func outranks[T Number](a, b T) bool { return a > b || a != a && b == b }

func keepHigher[T Number](values, tags, laterValues, laterTags addr, n int) {
	kept, keptTags, newTags := core.SliceAt[T](values, n), core.SliceAt[int](tags, n), core.SliceAt[int](laterTags, n)
	for i, value := range core.SliceAt[T](laterValues, n) {
		if outranks(value, kept[i]) {
			kept[i], keptTags[i] = value, newTags[i]
		}
	}
}

func firstMatch[T Number](src, extreme addr, n, stride int) int {
	wanted := *At[T](extreme)
	for i := range n {
		if x := *At[T](src.Add(i * stride)); x == wanted || x != x {
			return i
		}
	}
	return 0
}

// firstHighest has no branch on the values, which would be mispredicted.
func firstHighest[T Number](dst, src addr, rows, cols int) {
	for row := range core.SliceAt[int](dst, rows) {
		values := core.SliceAt[T](src.Add(row*cols*SizeOf[T]()), cols)
		highest, first := values[0], 0
		for col, x := range values {
			higher := (1 - Bit(x <= highest)) & Bit(highest == highest)
			highest, first = max(highest, x), max(first, col*int(higher))
		}
		*At[int](dst.Add(8 * row)) = first
	}
}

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
	ids, stride, id, left := p.IDs, p.IDStride, p.Base, p.Rows
	differs := func(row int) uint32 { return *At[uint32](ids.Add(row * stride)) - id - uint32(row) }
	for ; left >= 4; ids, id, left = ids.Add(4*stride), id+4, left-4 { // a branch for each row would be the main cost
		if differs(0)|differs(1)|differs(2)|differs(3) != 0 {
			return false
		}
	}
	for row := range left {
		if differs(row) != 0 {
			return false
		}
	}
	return true
}
