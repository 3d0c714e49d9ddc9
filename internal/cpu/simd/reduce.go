package simd

import (
	"math/bits"
	"unsafe"

	"gotensor/internal/core"
)

func addReducers[T, Total Number](t *Typed) {
	t.Reducers = [...]Reducer{
		Max: reducer[[Max]byte, T, T](), Min: reducer[[Min]byte, T, T](), Sum: reducer[[Sum]byte, T, Total](),
	}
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

func reducer[Op operator, T, Acc Number]() Reducer {
	return Reducer{fold[Op, T, Acc], foldRun[Op, T, Acc], scan[Op, T, Acc]}
}

func fold[Op operator, T, Acc Number](acc, src addr, rows, cols, stride int) {
	out := denseAt[Acc](acc)
	for ; rows >= 2; rows, src = rows-2, src.Add(2*stride) {
		first, second := denseAt[T](src), denseAt[T](src.Add(stride))
		for col := range cols {
			*out.at(col) = combined[Op](combined[Op](*out.at(col), Acc(*first.at(col))), Acc(*second.at(col)))
		}
	}
	if rows > 0 {
		last := denseAt[T](src)
		for col := range unrolled(cols) {
			*out.at(col) = combined[Op](*out.at(col), Acc(*last.at(col)))
		}
	}
}

func foldRun[Op operator, T, Acc Number](acc, src addr, n int) {
	in := denseAt[T](src)
	result, done := Acc(*in.at(0)), 1
	if isSum[Op]() { // from 0, like every other sum, so that -0 gives the same
		result = combined[Op](0, result)
	}
	if n >= RunChains {
		a, b, c, d := result, Acc(*in.at(1)), Acc(*in.at(2)), Acc(*in.at(3))
		for done = RunChains; done <= n-RunChains; done += RunChains {
			a, b = combined[Op](a, Acc(*in.at(done))), combined[Op](b, Acc(*in.at(done + 1)))
			c, d = combined[Op](c, Acc(*in.at(done + 2))), combined[Op](d, Acc(*in.at(done + 3)))
		}
		result = combined[Op](combined[Op](a, b), combined[Op](c, d))
	}
	for ; done < n; done++ {
		result = combined[Op](result, Acc(*in.at(done)))
	}
	*At[Acc](acc) = result
}

// zeroRow is what the first row of a segment is added to.
var zeroRow [ScanCols]uint64

// scan combines a segment's first row with something that changes nothing, since a branch would be mispredicted.
func scan[Op operator, T, Acc Number](p Scan) {
	src, continues := p.Src, denseAt[int32](p.Continues)
	for row, number := range core.SliceAt[uint32](p.Numbers, p.Rows) {
		neutral, target := src, p.rowOf(number)
		if isSum[Op]() {
			neutral = core.AddrOf(unsafe.Pointer(&zeroRow))
		}
		out, in, sofar := denseAt[Acc](target), denseAt[T](src), denseAt[Acc](neutral+(target-neutral)&addr(*continues.at(row)))
		for col := range unrolled(p.Cols) {
			*out.at(col) = combined[Op](*sofar.at(col), Acc(*in.at(col)))
		}
		src = src.Add(p.SrcStride)
	}
}

// rowOf gives where the result for a number goes.
func (p *Scan) rowOf(number uint32) addr { return p.Dst.Add(int(number) * p.DstStride) }

// Number fills Numbers and Continues from ids, which it reads as uint32s that wrap. A row's number is its id less base,
// or last if that is lower. It reports whether the numbers run from 0 to last, and skip none.
func (p *Scan) Number(ids addr, stride int, base, last uint32) (skipsNone bool) {
	numbers, continues := denseAt[uint32](p.Numbers), denseAt[uint32](p.Continues)
	row, previous, steps := 0, ^uint32(0), uint32(0)
	if Active.NumberRows != nil && p.Rows >= 8 {
		row = p.Rows &^ 7
		steps = uint32(Active.NumberRows(p.Numbers, p.Continues, ids, row, stride, base, last))
		previous = *numbers.at(row - 1)
	}
	for rows, id := p.Rows, ids.Add(row*stride); row < rows; row, id = row+1, id.Add(stride) {
		number := min(*At[uint32](id)-base, last)
		*numbers.at(row), *continues.at(row) = number, -uint32(Bit(number == previous))
		previous, steps = number, steps|(number-previous)
	}
	return steps == 1 && previous == last
}

func scanArgmax[T Number](p Scan) {
	for row, number := range core.SliceAt[uint32](p.Numbers, p.Rows) {
		out, in := denseAt[int](p.rowOf(number)), denseAt[T](p.Src.Add(row*p.SrcStride))
		starts := ^uint(*denseAt[int32](p.Continues).at(row))
		for col := range p.Cols {
			// With bad offsets another thread may have written the row, so it is clamped. A first row meets itself.
			back := row - (*out.at(col) - p.FirstRow)
			back &= -int(Bit(uint(back)|starts <= uint(row)))
			x, best := *in.at(col), *denseAt[T](p.Src.Add((row - back) * p.SrcStride)).at(col)
			if back &= int(Bit(x > best)) - 1; x != x && best == best {
				back = 0
			}
			*out.at(col) = p.FirstRow + row - back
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

func firstHighest[T Number](dst, src addr, rows, cols int) {
	for row := range rows {
		in := denseAt[T](src.Add(row * cols * SizeOf[T]()))
		highest := *in.at(0)
		for col := 1; col < cols; col++ {
			highest = max(highest, *in.at(col))
		}
		*At[int](dst.Add(8 * row)) = firstInShortRow(in, cols, highest)
	}
}

// firstInShortRow is firstMatch with no branch on the values, which would be mispredicted.
func firstInShortRow[T Number](row dense[T], cols int, extreme T) int {
	first := cols - 1
	for col := cols - 2; col >= 0; col-- {
		x := *row.at(col)
		if x == extreme {
			first = col
		}
		if x != x {
			first = col
		}
	}
	return first
}

func sumPicked(dst, src, picks addr, words, cols, stride int) {
	clear(core.SliceAt[float64](dst, cols))
	for i, word := range core.SliceAt[uint64](picks, words) {
		for ; word != 0; word &= word - 1 {
			out, in := denseAt[float64](dst), denseAt[float32](src.Add((64*i+bits.TrailingZeros64(word))*stride))
			for col := range unrolled(cols) {
				*out.at(col) += float64(*in.at(col))
			}
		}
	}
}
