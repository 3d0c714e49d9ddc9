package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A large result is streamed: written past the cache, which spares reading it first. That pays only for whole cache
// lines. So where tiles lie side by side, each row of a tile is shifted right to start on a line, and the tile is
// computed a line wider. A job that streams ends with [simd.Fence].

// streamSize is the size from which a table is taken not to fit the cache. Tests lower it.
var streamSize = 8 << 20

// shiftOf gives the extra columns that the tiles of a streamed table need.
func (g *grid) shiftOf(dst *matrix) int {
	if g.across == 1 {
		return 0
	}
	return longestHead(int(dst.Addr)|dst.pitch()) / dst.DType.Size()
}

// longestHead gives the most bytes before the start of a cache line, from any sum of offsets whose bits are given.
func longestHead(offsets int) int { return cacheLine - min(offsets&-offsets, cacheLine) }

// shifted gives the columns that a row of a widened tile writes. The tile starts at column col of its table.
func (g *grid) shifted(tile *matrix, row, col int) (from, to int) {
	head := int(-tile.at(row, 0)%cacheLine) / tile.DType.Size()
	if col > 0 {
		from = min(head, tile.Cols)
	}
	return from, min(head+g.cols, tile.Cols)
}

// A large tile is transposed in bands of about bandBytes, and a multiple of bandRows.
const bandBytes, bandRows = 16 << 10, 64

// streamInBands streams a widened tile of any layout and type to its place.
func (g *grid) streamInBands(s scratch, dst, src matrix, col int) {
	band := max(bandBytes/dst.rowBytes()&^(bandRows-1), bandRows)
	for row := 0; row < dst.Rows; row += band {
		s := s
		g.streamTile(dst.rows(row, row+band), packed(&s, src.rows(row, row+band), dst.DType), col)
	}
}

// streamTile streams a compact copy of a widened tile to its place.
func (g *grid) streamTile(dst, computed matrix, col int) {
	if g.across == 1 && dst.isCompact() {
		streamBytes(dst.Addr, computed.Addr, dst.Rows*dst.rowBytes())
		return
	}
	if shift := g.shiftOf(&dst); g.across > 1 && (col > 0 || shift == 0) && dst.Cols >= g.cols+shift {
		simd.Active.StreamLines(dst.Addr, computed.Addr, dst.Rows, g.cols*dst.DType.Size(), dst.pitch(), computed.pitch())
		return
	}
	for row := range dst.Rows {
		from, to := g.shifted(&dst, row, col)
		streamBytes(dst.at(row, from), computed.at(row, from), (to-from)*dst.DType.Size())
	}
}

// isStreamed reports whether a copy of so many bytes is.
func isStreamed(size int) bool {
	return size >= 2*streamSize && simd.StreamsCopies && simd.Active.CanStream()
}

// isPrefetched reports whether to prefetch an input of so many bytes. One that fits the cache would only be slowed.
func isPrefetched(size int) bool { return size >= 2*streamSize && simd.PrefetchesStreams }

func streamAndFence(dst, src core.Addr, size int) {
	streamBytes(dst, src, size)
	simd.Fence()
}

func streamBytes(dst, src core.Addr, size int) {
	head := min(int(-dst%cacheLine), size)
	end := head + (size-head)&^(cacheLine-1)
	if head > 0 {
		simd.MoveBytes(dst, src, head)
	}
	if head < end {
		simd.Active.Stream(dst.Add(head), src.Add(head), end-head)
	}
	if end < size {
		simd.MoveBytes(dst.Add(end), src.Add(end), size-end)
	}
}

// fetch brings a run of memory into the cache as quickly as one core can. Its result only keeps the loads from being
// optimised away.
//
//go:noinline
func fetch(start core.Addr, size int) (sum byte) {
	gap := size / readStreams &^ (cacheLine - 1)
	for line, end := start, start.Add(gap); line < end; line += cacheLine {
		for track := range readStreams {
			sum += *simd.At[byte](line.Add(track * gap))
		}
	}
	return sum
}
