package cpu

import (
	"bytes"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// itemCost is that of the calls that an item takes, beyond moving its bytes.
const itemCost = 256

type maskRunsJob struct {
	starts, lengths []int
	mask            matrix
}

func (queue) MaskRuns(p core.MaskRunsPlan) error {
	rows := p.Mask.Rows
	j := maskRunsJob{core.SliceAt[int](p.Starts, rows), core.SliceAt[int](p.Lengths, rows), matrix(p.Mask)}
	return workers.Split(j, rows, j.mask.rowBytes()+itemCost)
}

// Run reads the mask as tiles of bools: several short rows, or a piece of a long one.
func (j maskRunsJob) Run(s scratch, from, to int) {
	clear(j.starts[from:to])
	clear(j.lengths[from:to])
	for step := max(tileLen/j.mask.Cols, 1); from < to; from += step {
		for col := 0; col < j.mask.Cols; col += tileLen {
			s := s
			tile := packed(&s, j.mask.tile(from, col, min(step, to-from), tileLen), core.Bool)
			for row := range tile.Rows {
				j.extend(from+row, col, core.SliceAt[byte](tile.at(row, 0), tile.Cols))
			}
		}
	}
}

// extend adds the flags from the given column on to what is known of a row.
func (j *maskRunsJob) extend(row, col int, flags []byte) {
	count, length := len(flags)-bytes.Count(flags, []byte{0}), &j.lengths[row]
	if count == 0 || *length < 0 {
		return
	}
	rest := bytes.TrimLeft(flags, "\x00")
	first := col + len(flags) - len(rest)
	if *length == 0 {
		j.starts[row] = first
	}
	if first != j.starts[row]+*length || count > len(rest) || bytes.IndexByte(rest[:count], 0) >= 0 {
		*length = -1
	} else {
		*length += count
	}
}

// eachItem visits the items that have some of the rows [from, to) of a padded array, with the part that each has.
// Sharing out rows lets one long item use every thread.
func eachItem(from, to, length int, visit func(item, low, high int)) {
	for item := from / length; item*length < to; item++ {
		visit(item, max(from-item*length, 0), min(to-item*length, length))
	}
}

// copyStretch copies so many rows of x to a compact table.
func copyStretch(s scratch, dst core.Addr, x *matrix, first, count int) {
	switch {
	case x.Cols == 0:
	case x.isCompact() && x.DType != core.String:
		simd.MoveBytes(dst, x.at(first, 0), count*x.rowBytes())
	default:
		copyInTiles(s, compact(dst, x.DType, count, x.Cols), x.rows(first, first+count))
	}
}

type padJob struct {
	core.PadPlan
	offsets []int
	dst, x  matrix
	mask    []byte
}

func (queue) Pad(p core.PadPlan) error {
	rows := p.Items * p.Length
	j := padJob{
		PadPlan: p, offsets: core.SliceAt[int](p.Offsets, p.Items+1), x: matrix(p.X),
		dst: compact(p.Dst, p.X.DType, rows, p.X.Cols), mask: core.SliceAt[byte](p.Mask, rows),
	}
	return workers.Split(j, rows, 2*j.dst.rowBytes()+1+itemCost/p.Length)
}

// Run fills a tile that stays in cache and then writes the items over it, which spares each item its own fills.
func (j padJob) Run(s scratch, from, to int) {
	for step := max(tileLen/max(j.dst.Cols, 1), 1); from < to; from += step {
		rows := min(step, to-from)
		fillWith(j.dst.at(from, 0), rows*j.dst.Cols, j.dst.DType, j.Fill)
		clear(j.mask[from : from+rows])
		eachItem(from, from+rows, j.Length, func(item, low, high int) {
			count, before := min(j.offsets[item+1]-j.offsets[item], j.Length), 0
			if j.Left {
				before = j.Length - count
			}
			start, stop := max(before, low), min(before+count, high)
			if row := item*j.Length + start; start < stop {
				copyStretch(s, j.dst.at(row, 0), &j.x, j.offsets[item]+start-before, stop-start)
				copy(j.mask[row:row+stop-start], trues)
			}
		})
	}
}

var trues = bytes.Repeat([]byte{1}, tileLen)

type unpadJob struct{ core.UnpadPlan }

func (queue) Unpad(p core.UnpadPlan) error {
	return workers.Split(unpadJob{p}, p.Items*p.X.Rows, 2*p.X.Cols*p.X.DType.Size()+itemCost/p.X.Rows)
}

func (j *unpadJob) entry(column core.Addr, item int) int {
	return *simd.At[int](column.Add(8 * item * j.Spans.Stride))
}

// source views an item's values for so many rows of the destination.
func (j *unpadJob) source(item, row, count int) matrix {
	x := matrix(j.X)
	x.Addr = x.Addr.Add(item * j.ItemStride * x.DType.Size())
	return x.tile(row-j.entry(j.Spans.Starts, item)+j.entry(j.Spans.Skips, item), 0, count, x.Cols)
}

// Run has the first span that gives a row write it, a stretch of rows with the same spans at a time.
func (j unpadJob) Run(s scratch, from, to int) {
	joins, dst, x := j.Join != core.JoinNone, compact(j.Dst, j.X.DType, 0, j.X.Cols), matrix(j.X)
	eachItem(from, to, j.X.Rows, func(item, low, high int) {
		start, skip := j.entry(j.Spans.Starts, item), j.entry(j.Spans.Skips, item)
		row, stop := start+max(low-skip, 0), min(start+high-skip, j.entry(j.Spans.Stops, item))
		if joins && item > 0 {
			row = max(row, j.entry(j.Spans.Stops, item-1))
		}
		for next := item + 1; row < stop; {
			end := stop
			for ; joins && next < j.Items; next++ {
				if begins := j.entry(j.Spans.Starts, next); begins > row {
					end = min(end, begins)
					break
				}
			}
			if next == item+1 {
				x.Addr = j.X.Addr.Add(item * j.ItemStride * x.DType.Size())
				copyStretch(s, dst.at(row, 0), &x, row-start+skip, end-row)
			} else {
				j.join(s, compact(dst.at(row, 0), dst.DType, end-row, dst.Cols), row, item, next)
			}
			row = end
		}
	})
}

// join writes the rows from the given one on, which each of the items [first, next) gives.
func (j *unpadJob) join(s scratch, dst matrix, row, first, next int) {
	dtype := arithmeticType(dst.DType)
	if j.Join == core.JoinMean {
		dtype = core.Float64
	}
	tiles := gridOver(dst, tileLen)
	for index := range tiles.count() {
		s := s
		place := tiles.tile(&dst, index)
		joined := temporary(&s, dtype, place.Rows, place.Cols)
		for item := first; item < next; item++ {
			s, source := s, j.source(item, row, dst.Rows)
			switch part := tiles.tile(&source, index); {
			case item == first:
				copyTile(s, joined, part)
			case j.Join == core.JoinMean:
				addInto(joined, packed(&s, part, dtype))
			default:
				keepGreaterOf[dtype](joined, packed(&s, part, dtype))
			}
		}
		if j.Join == core.JoinMean {
			sums := core.SliceAt[float64](joined.Addr, joined.len())
			for i := range sums {
				sums[i] /= float64(next - first)
			}
		}
		store(s, place, joined)
	}
}

func addInto(total, part matrix) {
	sums := core.SliceAt[float64](total.Addr, total.len())
	for i, value := range core.SliceAt[float64](part.Addr, len(sums)) {
		sums[i] += value
	}
}

var keepGreaterOf = [...]func(greatest, part matrix){
	core.Float32: keepGreater[float32], core.Float64: keepGreater[float64],
	core.Int64: keepGreater[int64], core.Uint64: keepGreater[uint64],
}

func keepGreater[T float32 | float64 | int64 | uint64](greatest, part matrix) {
	kept := core.SliceAt[T](greatest.Addr, greatest.len())
	for i, value := range core.SliceAt[T](part.Addr, len(kept)) {
		kept[i] = max(kept[i], value)
	}
}
