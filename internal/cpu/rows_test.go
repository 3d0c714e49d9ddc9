package cpu

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
)

func (m *matrix) source() core.RowSource { return core.RowSource{Matrix: core.Matrix(*m)} }

// picked is a table to pick rows from. Its rows may have several axes, of any strides.
type picked struct {
	core.RowSource
	view core.View
}

func (x *picked) at(row, col int) core.Addr {
	offset := row * x.view.Strides[0]
	for axis := len(x.view.Shape) - 1; axis > 0; axis-- {
		offset, col = offset+col%x.view.Shape[axis]*x.view.Strides[axis], col/x.view.Shape[axis]
	}
	return x.Addr.Add(offset * x.DType.Size())
}

func (t trial) anyTable() picked {
	dtype := pick(t, "dtype", allTypes...)
	rows, cols := t.shape(12000)
	shape := pick(t, "shape", []int{rows, cols}, []int{rows, cols}, []int{rows, cols},
		[]int{rows/3 + 1, 3, cols}, []int{min(rows, 400), 2, 3, 2}, []int{min(rows, 5), 3, 15, 17 + t.random.IntN(2)})
	x, next := picked{view: t.view(dtype, shape...)}, t.values(dtype)
	if t.random.IntN(16) == 0 {
		x.view.Strides[0] = 0
	}
	x.RowSource = x.view.RowSource()
	for i := range x.view.Size() {
		setBits(x.at(i/x.Width(), i%x.Width()), dtype, next())
	}
	return x
}

// fillBits is what a test fills rows with.
const fillBits = 0x31

// verifyRows checks that an operation gives the listed rows of x, or for -1 a row of fillBits.
func (t trial) verifyRows(x picked, rows []int, run func(dst matrix) error) {
	dst := t.output(x.DType, len(rows), x.Width())
	t.verify(func() error { return run(dst) }, map[*matrix]judge{&dst: func(i int, got uint64) bool {
		if row := rows[i/dst.Cols]; row >= 0 {
			return got == getBits(x.at(row, i%dst.Cols), x.DType)
		}
		return got == fillBits
	}})
}

func TestFilterRows(t *testing.T) {
	overShapes(t, func(t trial) {
		x := t.anyTable()
		x.Rows -= t.random.IntN(2)
		mask := t.mask(x.Rows)
		var rows []int
		for row, b := range mask {
			if b != 0 {
				rows = append(rows, row)
			}
		}
		given := core.Mask{Addr: place(t, mask), Len: len(mask)}
		t.verifyRows(x, rows, func(dst matrix) error { return q.FilterRows(t.sized(dst), x.RowSource, given) })

		count := 1 + pick(t, "size", len(rows), t.random.IntN(2*len(rows)+1))
		first := slices.Concat(rows, slices.Repeat([]int{-1}, count))[:count]
		t.verifyRows(x, first, func(dst matrix) error {
			fill := place(t, []uint64{fillBits})
			return q.FirstRows(core.FirstRowsPlan{Dst: dst.Addr, Count: count, X: x.RowSource, Mask: given, Fill: fill})
		})
	})
}

func TestTakeRows(t *testing.T) {
	overShapes(t, func(t trial) {
		x, dtype := t.anyTable(), pick(t, "index type", integerTypes...)
		lowest, highest := core.IntegerRange(dtype)
		rows, indices := make([]int, 1+t.random.IntN(x.Rows)), []int64(nil)
		negatives := pick(t, "one in so many is negative", 2, 300, math.MaxInt)
		for i := range rows {
			rows[i] = t.random.IntN(int(min(uint64(x.Rows), highest)))
			indices = append(indices, int64(rows[i]))
			if fromEnd := int64(rows[i] - x.Rows); fromEnd >= lowest && (i+2)%negatives == 0 {
				indices[i] = fromEnd
			}
		}
		plan := core.TakePlan{X: x.RowSource, Indices: t.vector(dtype, indices)}
		take := func(dst matrix) error {
			plan.Dst = dst.Addr
			return q.TakeRows(plan)
		}
		t.verifyRows(x, rows, take)

		// All ones is -1, or the highest value of an unsigned type.
		if !dtype.IsSigned() && uint64(x.Rows) > highest {
			return
		}
		oneIn := pick(t, "one in so many is missing", 1, 2, 3000)
		for i := range rows {
			if t.random.IntN(oneIn) == 0 {
				indices[i] = []int64{-1, int64(min(uint64(x.Rows), highest))}[i%2]
			}
			if rows[i] = int(indices[i]); rows[i] < 0 || rows[i] >= x.Rows {
				rows[i] = -1
			}
		}
		plan.Indices, plan.Fill = t.vector(dtype, indices), place(t, []uint64{fillBits})
		t.verifyRows(x, rows, take)

		if uint64(x.Rows) <= highest {
			indices = slices.Repeat([]int64{0}, len(rows))
			indices[t.random.IntN(len(rows))] = int64(x.Rows)
			plan.Indices, plan.Fill = t.vector(dtype, indices), 0
			if err := take(t.output(x.DType, len(rows), x.Width())); !errors.Is(err, core.BadIndex(x.Rows)) {
				t.Fatalf("got %#v, want bad index %d", err, x.Rows)
			}
		}
	})
}

func TestCopyRows(t *testing.T) {
	defer func(size int) { streamSize = size }(streamSize)
	property(t, func(t trial) {
		streamSize = pick(t, "cache size", 0, 1<<30)
		x, longest := t.anyTable(), pick(t, "longest range", 1, 4, 200, 20000)
		var ranges, rows []int
		inOrder, stop := pick(t, "in order", false, true), 0
		for len(ranges) == 0 || len(ranges)+len(rows) < x.Rows {
			start := t.random.IntN(x.Rows + 1)
			if inOrder {
				start = (stop + start%4) % (x.Rows + 1)
			}
			stop = min(start+t.random.IntN(longest+1), x.Rows)
			ranges = append(ranges, start, stop)
			for row := start; row < stop; row++ {
				rows = append(rows, row)
			}
		}
		plan := core.CopyRowsPlan{X: x.RowSource, Ranges: place(t, ranges), Count: len(ranges) / 2}
		t.verifyRows(x, rows, func(dst matrix) error {
			plan.Result = t.sized(dst)
			return q.CopyRows(plan)
		})

		bad := t.random.IntN(plan.Count)
		for _, index := range []int{bad, plan.Count - 1} {
			core.SliceAt[rowRange](plan.Ranges, plan.Count)[index] = pick(t, "bad range",
				rowRange{1, 0}, rowRange{-1, 0}, rowRange{0, x.Rows + 1}, rowRange{math.MinInt, math.MaxInt})
		}
		if err := q.CopyRows(plan); !errors.Is(err, core.BadRange(bad)) {
			t.Fatalf("got %#v, want bad range %d", err, bad)
		}
	})
}

func TestStreamedRows(t *testing.T) {
	defer func(size int) { streamSize = size }(streamSize)
	streamSize = 0
	once(t, func(t trial) {
		for _, cols := range []int{wideRow / 4, wideRow/4 + 1, wideRow/4 + 16} {
			table := t.randomized(t.output(core.Float32, 100, cols))
			x := picked{view: core.View{Addr: table.Addr, DType: table.DType, Layout: core.RowMajor([]int{table.Rows, cols}, nil)}}
			x.RowSource = x.view.RowSource()
			take := core.TakePlan{X: x.RowSource, Indices: t.vector(core.Int64, []int64{7, -1, 0, 7, 50, 3})}
			t.verifyRows(x, []int{7, 99, 0, 7, 50, 3}, func(dst matrix) error {
				take.Dst = dst.Addr
				return q.TakeRows(take)
			})
			mask := core.Mask{Addr: place(t, []byte{1, 0, 1, 1, 99: 0}), Len: table.Rows}
			t.verifyRows(x, []int{0, 2, 3}, func(dst matrix) error { return q.FilterRows(t.sized(dst), x.RowSource, mask) })

			every, ids := make([]int, table.Rows), make([]int64, table.Rows)
			for row := range every {
				every[row], ids[row] = row, int64(row)
			}
			t.verifyRows(x, every, func(dst matrix) error { return copyBytes(dst.Addr, x.Addr, dst.Rows*dst.rowBytes()) })
			lone := core.Segments{Count: table.Rows, IDs: t.vector(core.Int64, ids)}
			t.verifyRows(x, every, func(dst matrix) error {
				return q.Reduce(core.ReducePlan{Op: core.ReduceMax, Dst: dst.Addr, X: core.Matrix(table), Segments: lone})
			})
		}
	})
}

func TestCopyRowsTotalSaturates(t *testing.T) {
	once(t, func(t trial) {
		const rows = 1 << 62
		x := core.Matrix{Addr: t.guarded(1), DType: core.Uint8, Rows: rows, Cols: 1, ColStride: 1}
		err := q.CopyRows(core.CopyRowsPlan{
			X: core.RowSource{Matrix: x}, Ranges: place(t, slices.Repeat([]int{0, rows}, 600)), Count: 600,
			Result: func(total int) (core.Addr, error) { return 0, core.BadRange(-total) },
		})
		if !errors.Is(err, core.BadRange(-math.MaxInt)) {
			t.Fatalf("got %#v", err)
		}
	})
}

func TestRowRanges(t *testing.T) {
	property(t, func(t trial) {
		mask := t.mask(pick(t, "length", 0, 64, tileLen, t.random.IntN(200), t.random.IntN(20000)))
		var want []uint64
		for i, b := range append(slices.Clone(mask), 0) {
			if (b != 0) != (len(want)%2 == 1) {
				want = append(want, uint64(i))
			}
		}
		dst, given := t.output(core.Int64, len(want)/2, 2), core.Mask{Addr: place(t, mask), Len: len(mask)}
		t.verify(func() error { return q.RowRanges(t.sized(dst), given) }, map[*matrix]judge{&dst: exactly(want)})
	})
}

func TestSurveyAndAdd(t *testing.T) {
	property(t, func(t trial) {
		dtype := pick(t, "dtype", append(integerTypes, core.Int32, core.Int64)...)
		lowest, highest := core.IntegerRange(dtype)
		values := make([]int64, pick(t, "length", 1, 1+t.random.IntN(100), 1+t.random.IntN(15000)))
		for i := range values {
			values[i] = lowest + int64(float64(highest-uint64(lowest))/2*float64(i/2)/float64(len(values)))*4
		}
		for range pick(t, "faults", 0, 1, 30) {
			values[pick(t, "fault", t.random.IntN(len(values)), tileLen%len(values))] = int64(t.random.Uint64())
		}
		v := t.vector(dtype, values)
		row := asRow(v)
		stored := row.all()
		low, high, decrease := stored[0], stored[0], -1
		for i, bits := range stored {
			if decrease < 0 && i > 0 && above(dtype, stored[i-1], bits) {
				decrease = i
			}
			if above(dtype, low, bits) {
				low = bits
			}
			if above(dtype, bits, high) {
				high = bits
			}
		}
		want := core.Survey{Min: int64(extend(dtype, low)), Max: int64(extend(dtype, high)), Decrease: decrease}
		everywhere(t, func(int) {
			if got, err := q.Survey(v); err != nil || got != want {
				t.Fatalf("got %+v, %v, want %+v", got, err, want)
			}
			addend := t.random.Uint64()
			t.must(q.Add(v, addend))
			for i, got := range row.all() {
				if got != cast(dtype, core.Uint64, stored[i]+addend) {
					t.Fatalf("sum %d is %#x", i, got)
				}
			}
			t.must(q.Add(v, -addend))
		})
	})
}

func TestSeqIDs(t *testing.T) {
	property(t, func(t trial) {
		dst := t.output(pick(t, "dtype", integerTypes...), 1+t.random.IntN(100), 3)
		plan := core.SeqIDsPlan{Dst: dst.Addr, DType: dst.DType, Rows: dst.Rows, Start: 20, Last: 99}
		t.verify(func() error { return q.SeqIDs(plan) }, map[*matrix]judge{
			&dst: func(i int, got uint64) bool { return got == []uint64{uint64(20 + i/3), 0, 99}[i%3] },
		})
	})
}

func TestWindows(t *testing.T) {
	property(t, func(t trial) {
		body, dtype := 1+t.random.IntN(40), pick(t, "dtype", integerTypes...)
		p := core.WindowsPlan{
			Docs: pick(t, "docs", 1, 7, 300), PrefixLen: t.random.IntN(3), SuffixLen: t.random.IntN(3),
			Overlap: t.random.IntN(body) / 2,
		}
		p.Length = p.PrefixLen + body + p.SuffixLen
		offsets := []int{t.random.IntN(3)}
		for range p.Docs {
			offsets = append(offsets, offsets[len(offsets)-1]+t.random.IntN(3)*t.random.IntN(2+2000/p.Docs))
		}
		column, affixes := t.table(dtype, offsets[p.Docs], 1), t.output(dtype, 1, p.PrefixLen+p.SuffixLen+1)
		for i := range affixes.Cols {
			setBits(affixes.at(0, i), dtype, uint64(101+i))
		}
		p.Tokens = core.Vector{Addr: column.Addr, DType: dtype, Len: column.Rows, Stride: column.RowStride}
		p.Offsets, p.Affixes = place(t, offsets), affixes.Addr
		var wantIDs, wantMask, wantSeqIDs []uint64
		tokens, marks := column.all(), affixes.all()
		for doc := range p.Docs {
			text := tokens[offsets[doc]:offsets[doc+1]]
			for first, stop := 0, -1; stop < len(text); first += body - p.Overlap {
				stop = min(first+body, len(text))
				row := slices.Concat(marks[:p.PrefixLen], text[first:stop], marks[p.PrefixLen:len(marks)-1])
				wantIDs = append(append(wantIDs, row...), slices.Repeat(marks[len(marks)-1:], p.Length-len(row))...)
				wantMask = append(wantMask, slices.Repeat([]uint64{1}, len(row))...)
				wantMask = append(wantMask, make([]uint64, p.Length-len(row))...)
				wantSeqIDs = append(wantSeqIDs, uint64(doc), uint64(first), uint64(stop-1))
			}
		}
		rows := len(wantSeqIDs) / 3
		ids, mask := t.output(dtype, rows, p.Length), t.output(dtype, rows, p.Length)
		seqIDs := t.output(core.Int64, rows, 3)
		p.Result = func(windows int) (core.WindowTables, error) {
			_, err := t.sized(ids)(windows)
			return core.WindowTables{IDs: ids.Addr, Mask: mask.Addr, SeqIDs: seqIDs.Addr}, err
		}
		t.verify(func() error { return q.Windows(p) },
			map[*matrix]judge{&ids: exactly(wantIDs), &mask: exactly(wantMask), &seqIDs: exactly(wantSeqIDs)})
	})
}
