package cpu

import (
	"cmp"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// rowSource is core.RowSource, with the methods of a matrix.
type rowSource struct {
	matrix
	runs core.Layout
	// If columnsFailure is not nil, each gather shares its columns between the threads, and leaves any error there.
	columnsFailure *error
}

func sourceOf(x core.RowSource) rowSource { return rowSource{matrix: matrix(x.Matrix), runs: x.Runs} }

// splitGathers is [workers.Split] for a job that gathers rows of x, which is a field of it. If those are few and lie
// across memory, as for t[:, indices], each task would walk the whole table. So the job stays on this thread, and
// each of its gathers shares out the columns.
func splitGathers[J workers.Job](job *J, x *rowSource, rows, cost int) error {
	if len(x.runs.Shape) > 0 || !x.isByColumn() || x.Cols < max(rows/4, 2*longRow) || isSmall(rows, cost) {
		return workers.Split(*job, rows, cost)
	}
	x.columnsFailure = new(error)
	err := workers.Split(*job, rows, 0)
	return cmp.Or(err, *x.columnsFailure)
}

// columnsJob gathers the given rows. Its items are longRow columns.
type columnsJob struct {
	dst, x  matrix
	indices []int
}

func (j columnsJob) Run(s scratch, from, to int) {
	first, cols := from*longRow, (to-from)*longRow
	gatherInto(s, j.dst.tile(0, first, j.dst.Rows, cols), j.x.tile(0, first, j.x.Rows, cols), j.indices)
}

// hasPlainRows reports whether each row is one run of bytes.
func (x *rowSource) hasPlainRows() bool {
	return len(x.runs.Shape) == 0 && x.DType != core.String && x.hasDenseRows()
}

// isPlain reports whether the rows also follow one another.
func (x *rowSource) isPlain() bool { return x.hasPlainRows() && x.isCompact() }

// From wideRow bytes, a row is worth prefetching whole, and writing past the cache.
const wideRow = 4 * cacheLine

func (x *rowSource) streamsTo(dst *matrix) bool {
	width := dst.rowBytes()
	return width >= wideRow && (int(dst.Addr)|width)%cacheLine == 0 && isStreamed(dst.Rows*width) && x.hasPlainRows()
}

// gatherPlain is gather for plain rows and n int64 indices, which it checks as [simd.Kernels.Gather] does.
func (x *rowSource) gatherPlain(dst *matrix, at int, indices core.Addr, n int) (done int) {
	kernel := simd.Active.Gather
	if x.streamsTo(dst) {
		kernel = simd.Active.StreamRows
		defer simd.Fence()
	}
	return kernel(dst.at(at, 0), x.Addr, indices, n, x.Rows, x.rowBytes(), dst.pitch(), x.pitch())
}

// gather copies the given rows to dst, a compact table, from row at onwards.
func (x *rowSource) gather(s scratch, dst *matrix, at int, indices []int) {
	last := len(x.runs.Shape) - 1
	if x.streamsTo(dst) {
		x.gatherPlain(dst, at, addrOf(indices), len(indices))
		return
	}
	if x.columnsFailure != nil {
		j := columnsJob{dst.rows(at, at+len(indices)), x.matrix, indices}
		err := workers.Split(j, ceilDiv(x.Cols, longRow), longRow*len(indices)*indexCost)
		*x.columnsFailure = cmp.Or(*x.columnsFailure, err)
		return
	}
	if last < 0 {
		gatherRows(s, dst.at(at, 0), x.matrix, indices)
		return
	}
	// Along their last axis, the runs of one row make a table.
	table := matrix{x.Addr, x.DType, x.runs.Shape[last], x.Cols, x.runs.Strides[last], x.ColStride}
	if table.len() >= largeTable {
		for i, row := range indices {
			for run := 0; run < x.runs.Size(); run += table.Rows {
				table.Addr = x.runAt(row, run)
				if place := compact(dst.at(at+i, run*x.Cols), x.DType, table.Rows, x.Cols); table.len() <= tileLen {
					copyTile(s, place, table)
				} else {
					copyInTiles(s, place, table)
				}
			}
		}
		return
	}
	for batch := range slices.Chunk(indices, max(tileLen/dst.Cols, leastBatch)) {
		for run, part := 0, x.matrix; run < x.runs.Size(); run++ {
			part.Addr = x.runAt(0, run)
			gatherInto(s, dst.tile(at, run*x.Cols, len(batch), x.Cols), part, batch)
		}
		at += len(batch)
	}
}

func (x *rowSource) runAt(row, run int) core.Addr {
	offset := 0
	for axis, length := range slices.Backward(x.runs.Shape) {
		offset, run = offset+run%length*x.runs.Strides[axis], run/length
	}
	return x.at(row, 0).Add(offset * x.DType.Size())
}

const (
	// From largeTable elements, part of a row is worth a copy of its own.
	largeTable = 64
	// leastBatch is the fewest rows that are worth a call of a kernel for each column.
	leastBatch = 256
)

// gatherRows copies the given rows of x to a compact destination.
func gatherRows(s scratch, dst core.Addr, x matrix, indices []int) {
	gatherInto(s, compact(dst, x.DType, len(indices), x.Cols), x, indices)
}

// gatherInto is gatherRows for a destination with gaps between its rows.
func gatherInto(s scratch, dst, x matrix, indices []int) {
	switch size := x.DType.Size(); {
	case len(indices) == 0:
	case x.DType == core.String:
		for i, row := range indices {
			moveStrided[string](dst.at(i, 0), x.at(row, 0), x.Cols, size, x.ColStride*size)
		}
	case x.hasDenseRows():
		simd.Active.Gather(dst.Addr, x.Addr, addrOf(indices), len(indices), x.Rows, x.rowBytes(), dst.pitch(), x.pitch())
	case x.Cols >= longRow && !x.isByColumn():
		for i, row := range indices {
			move(dst.rows(i, i+1), x.rows(row, row+1))
		}
	default:
		// A batch of rows at a time, so that the destination stays in cache from column to column.
		for batch := range slices.Chunk(indices, max(tileLen/x.Cols, leastBatch)) {
			gatherStrided(s, dst, x, batch)
			dst.Addr = dst.at(len(batch), 0)
		}
	}
}

// A table is worth reading whole if at least one row in so many is wanted.
const denseRows = 4

// gatherStrided goes element by element, unless it can transpose a stretch that holds all the rows.
func gatherStrided(s scratch, dst, x matrix, indices []int) {
	list := core.Vector{Addr: addrOf(indices), DType: core.Int64, Len: len(indices), Stride: 1}
	if x.RowStride == 1 && x.rowBytes() >= 16 && abs(indices[list.Len-1]-indices[0]) <= denseRows*list.Len {
		found := integers[int64]{}.survey(list, 0, list.Len)
		if first, rows := int(found.Min), int(found.Max-found.Min)+1; rows <= denseRows*list.Len {
			for col, step := 0, max(8*tileLen/rows&^15, 16); col < x.Cols; col += step {
				s := s
				part := packed(&s, x.tile(first, col, rows, step), x.DType)
				simd.Active.GatherNear(dst.at(0, col), part.at(-first, 0), list.Addr, list.Len, x.Rows,
					part.rowBytes(), dst.pitch(), part.pitch())
			}
			return
		}
	}
	for col := range x.Cols {
		simd.Active.GatherNear(dst.at(0, col), x.at(0, col), list.Addr, list.Len, x.Rows, x.DType.Size(), dst.pitch(), x.pitch())
	}
}

// gatherAscending is gather for indices that are in order and not negative.
func (x *rowSource) gatherAscending(s scratch, dst *matrix, at int, indices []int) {
	n, width := len(indices), x.rowBytes()
	if n == 0 || !x.isPlain() || indices[n-1]-indices[0] > denseRows*n || x.streamsTo(dst) {
		x.gather(s, dst, at, indices)
		return
	}
	simd.Active.GatherNear(dst.at(at, 0), x.Addr, addrOf(indices), n, x.Rows, width, width, width)
}
