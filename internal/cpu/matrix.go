package cpu

import (
	"math"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

type scratch = workers.Scratch

// tileLen is the number of elements that go through the stages of an operation together, within the
// first-level cache.
const tileLen = 4096

// From longRow elements, a row is worth a call of a kernel.
const longRow = 64

// vectorLanes is the number of float32s in the widest vector. Some kernels take no fewer elements.
const vectorLanes = 16

type matrix core.Matrix

func compact(addr core.Addr, dtype core.DType, rows, cols int) matrix {
	return matrix{Addr: addr, DType: dtype, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}
}

func temporary(s *scratch, dtype core.DType, rows, cols int) matrix {
	return compact(s.Take(rows*cols*dtype.Size()), dtype, rows, cols)
}

// takeSlice is for a type that holds no Go pointers.
func takeSlice[T any](s *scratch, n int) []T { return core.SliceAt[T](s.Take(n*simd.SizeOf[T]()), n) }

// asRow views a vector as one row.
func asRow(v core.Vector) matrix {
	return matrix{Addr: v.Addr, DType: v.DType, Rows: 1, Cols: v.Len, RowStride: v.Len, ColStride: v.Stride}
}

func (m *matrix) len() int      { return m.Rows * m.Cols }
func (m *matrix) rowBytes() int { return m.Cols * m.DType.Size() }

// pitch is the row stride in bytes.
func (m *matrix) pitch() int { return m.RowStride * m.DType.Size() }

func (m *matrix) hasDenseRows() bool { return m.ColStride == 1 || m.Cols == 1 }
func (m *matrix) isCompact() bool    { return m.hasDenseRows() && (m.RowStride == m.Cols || m.Rows == 1) }

func (m *matrix) isByColumn() bool {
	return m.Rows > 1 && m.RowStride != 0 && abs(m.RowStride) < abs(m.ColStride)
}

func (m *matrix) at(row, col int) core.Addr {
	return m.Addr.Add((row*m.RowStride + col*m.ColStride) * m.DType.Size())
}

// tile views up to rows by cols elements from the given corner.
func (m *matrix) tile(row, col, rows, cols int) matrix {
	return matrix{m.at(row, col), m.DType, min(rows, m.Rows-row), min(cols, m.Cols-col), m.RowStride, m.ColStride}
}

func (m *matrix) rows(from, to int) matrix { return m.tile(from, 0, to-from, m.Cols) }

func (m *matrix) transposed() matrix {
	return matrix{m.Addr, m.DType, m.Cols, m.Rows, m.ColStride, m.RowStride}
}

// packed gives m as a compact table of the dtype: itself if it is one, else a copy in scratch memory.
func packed(s *scratch, m matrix, dtype core.DType) matrix {
	if m.DType == dtype && m.isCompact() {
		return compact(m.Addr, dtype, m.Rows, m.Cols)
	}
	copied := temporary(s, dtype, m.Rows, m.Cols)
	if m.Rows > 0 {
		copyTile(*s, copied, m)
	}
	return copied
}

// withDenseRows is packed for kernels that take a row stride.
func withDenseRows(s *scratch, m matrix, dtype core.DType) matrix {
	if m.DType == dtype && m.hasDenseRows() {
		return m
	}
	return packed(s, m, dtype)
}

// workspaceFor gives a place to compute dst as the dtype, which is dst itself if possible.
func workspaceFor(s *scratch, dst matrix, dtype core.DType) matrix {
	if dst.DType == dtype && dst.isCompact() {
		return dst
	}
	return temporary(s, dtype, dst.Rows, dst.Cols)
}

// store copies or casts numbers to dst, unless they were computed there.
func store(s scratch, dst, computed matrix) {
	switch {
	case dst.Addr == computed.Addr:
	case dst.Rows == 1 && dst.DType == computed.DType && dst.hasDenseRows() && computed.hasDenseRows():
		simd.MoveBytes(dst.Addr, computed.Addr, dst.rowBytes()) // one segment's result is too short to plan a copy for
	default:
		copyTile(s, dst, computed)
	}
}

// arithmeticType is the type that holds every value of dtype and has kernels.
func arithmeticType(dtype core.DType) core.DType {
	switch {
	case dtype == core.Float64 || dtype == core.Uint64:
		return dtype
	case dtype.IsFloat():
		return core.Float32
	}
	return core.Int64
}

// floatBits encodes a float32 or a float64.
func floatBits(dtype core.DType, value float64) uint64 {
	if dtype == core.Float32 {
		return uint64(math.Float32bits(float32(value)))
	}
	return math.Float64bits(value)
}

func kernelsOf(dtype core.DType) *simd.Typed { return &simd.Active.Of[dtype] }

// addrOf takes a slice that is not on a goroutine's stack.
func addrOf[T any](slice []T) core.Addr { return core.AddrOf(unsafe.Pointer(unsafe.SliceData(slice))) }

// positionsOf lists base plus the position of each set bit.
func positionsOf(s *scratch, words []uint64, base int) []int {
	buffer := s.Take(8 * 64 * len(words))
	return core.SliceAt[int](buffer, simd.Active.SetBits(buffer, addrOf(words), len(words), base))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func abs(n int) int { return max(n, -n) }

// grid cuts a table into tiles, which are numbered in the order that the table lies in memory.
type grid struct {
	rows, cols   int // of a tile
	down, across int
	byColumn     bool
}

// wideTile is the most columns in a tile that is transposed. Its rows are long enough to be written quickly.
const wideTile = 512

const (
	// A transposed tile has a multiple of lineRows rows, so that it reads whole cache lines of each column.
	lineRows = 32
	// Beyond prefetchedColumns, the processor cannot prefetch every column of a tall table at once.
	prefetchedColumns = 128
)

// gridOver makes tiles of about size elements: long if m lies along its rows, and else not too flat.
func gridOver(m matrix, size int) grid {
	if m.len() <= size {
		return grid{m.Rows, m.Cols, 1, 1, m.isByColumn()}
	}
	cols, least := min(m.Cols, size), 1
	if m.isByColumn() {
		cols, least = min(cols, max(wideTile, size/m.Rows)), lineRows
		if cols > prefetchedColumns && (m.Rows >= 4*tileLen || m.DType.Size() == 2) {
			least = 2 * lineRows // so each gets a longer run
		}
	}
	rows := min(max(size/cols, least), m.Rows)
	if rows > lineRows && rows < m.Rows {
		rows &^= lineRows - 1
	}
	return gridOf(m, rows, cols)
}

func gridOf(m matrix, rows, cols int) grid {
	return grid{rows, cols, ceilDiv(m.Rows, rows), ceilDiv(m.Cols, cols), m.isByColumn()}
}

func (g *grid) count() int { return g.down * g.across }

func (g *grid) corner(index int) (row, col int) {
	switch {
	case g.across == 1:
		return index * g.rows, 0
	case g.down == 1:
		return 0, index * g.cols
	case g.byColumn:
		return index % g.down * g.rows, index / g.down * g.cols
	}
	return index / g.across * g.rows, index % g.across * g.cols
}

func (g *grid) tile(m *matrix, index int) matrix {
	row, col := g.corner(index)
	return m.tile(row, col, g.rows, g.cols)
}

// flattened views two tables of one shape as one row each, if both allow it.
func flattened(a, b matrix) (matrix, matrix) {
	switch {
	case a.Cols == 1:
		return a.transposed(), b.transposed()
	case a.RowStride == a.Cols*a.ColStride && b.RowStride == b.Cols*b.ColStride:
		a.Rows, a.Cols, b.Rows, b.Cols = 1, a.len(), 1, b.len()
	}
	return a, b
}
