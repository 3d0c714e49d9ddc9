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

func (j maskRunsJob) Run(s scratch, from, to int) {
	for row := from; row < to; row++ {
		j.starts[row], j.lengths[row] = j.runOf(s, row)
	}
}

func (j *maskRunsJob) runOf(s scratch, row int) (start, length int) {
	for col := 0; col < j.mask.Cols; col += tileLen {
		s := s
		tile := packed(&s, j.mask.tile(row, col, 1, tileLen), core.Bool)
		flags := core.SliceAt[byte](tile.Addr, tile.Cols)
		count := len(flags) - bytes.Count(flags, []byte{0})
		if count == 0 {
			continue
		}
		rest := bytes.TrimLeft(flags, "\x00")
		first := col + len(flags) - len(rest)
		if length == 0 {
			start = first
		}
		if first != start+length || count > len(rest) || bytes.IndexByte(rest[:count], 0) >= 0 {
			return start, -1
		}
		length += count
	}
	return start, length
}

// eachItem visits the items that have some of the rows [from, to) of a padded array, with the part that each has.
// Sharing out rows lets one long item use every thread.
func eachItem(from, to, length int, visit func(item, low, high int)) {
	for item := from / length; item*length < to; item++ {
		visit(item, max(from-item*length, 0), min(to-item*length, length))
	}
}

// copyStretch copies rows to a compact table.
func copyStretch(s scratch, dst, src matrix) {
	switch {
	case dst.len() == 0:
	case src.isCompact() && src.DType != core.String:
		simd.MoveBytes(dst.Addr, src.Addr, dst.Rows*dst.rowBytes())
	default:
		copyInTiles(s, dst, src)
	}
}

type padJob struct {
	core.PadPlan
	offsets      []int
	dst, mask, x matrix
}

func (queue) Pad(p core.PadPlan) error {
	rows := p.Items * p.Length
	j := padJob{
		PadPlan: p, offsets: core.SliceAt[int](p.Offsets, p.Items+1), x: matrix(p.X),
		dst: compact(p.Dst, p.X.DType, rows, p.X.Cols), mask: compact(p.Mask, core.Bool, rows, 1),
	}
	return workers.Split(j, rows, 2*j.dst.rowBytes()+1+itemCost/p.Length)
}

func (j padJob) Run(s scratch, from, to int) {
	eachItem(from, to, j.Length, func(item, low, high int) {
		base, count, before := item*j.Length, min(j.offsets[item+1]-j.offsets[item], j.Length), 0
		if j.Left {
			before = j.Length - count
		}
		start, stop := min(max(before, low), high), min(max(before+count, low), high)
		j.fillRows(base+low, base+start)
		if first := j.offsets[item] + start - before; start < stop {
			copyStretch(s, j.dst.rows(base+start, base+stop), j.x.rows(first, first+stop-start))
			fill(j.mask.rows(base+start, base+stop), 1)
		}
		j.fillRows(base+stop, base+high)
	})
}

func (j *padJob) fillRows(from, to int) {
	if from < to {
		fillWith(j.dst.at(from, 0), (to-from)*j.dst.Cols, j.dst.DType, j.Fill)
		fill(j.mask.rows(from, to), 0)
	}
}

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
	joins, dst := j.Join != core.JoinNone, compact(j.Dst, j.X.DType, 0, j.X.Cols)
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
			if stretch := compact(dst.at(row, 0), dst.DType, end-row, dst.Cols); next == item+1 {
				copyStretch(s, stretch, j.source(item, row, end-row))
			} else {
				j.join(s, stretch, row, item, next)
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
