package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A preview is the part of the input that is prefetched while a tile is worked on: as much again, further on.
type preview struct {
	addr         core.Addr
	streams, gap int
	length       int // of each stream, in bytes
}

// noPreview names an address that is mapped, since prefetching any other is slow.
func noPreview() preview { return preview{addr: addrOf(nowhere[:]), streams: 1} }

var nowhere [panelCols]uint64

// Input that may be in cache is prefetched as one stream, nearBytes ahead.
const nearBytes = 16 << 10

// preview is for the positions [start, stop). A large input's is cut into streams that take turns, since one core fetches
// those sooner than a single one. Narrow rows with gaps between them are streams of their own, so many together, and so
// are a few columns.
func (x *orderedRows) preview(start, stop, together int) preview {
	rows, pitch, rowBytes := stop-start, x.pitch(), x.rowBytes()
	if x.order != 0 || pitch <= 0 || (x.Rows-start)*rowBytes <= nearBytes {
		return noPreview()
	}
	isCut, first := x.Rows*rowBytes >= streamSize && rows*x.Cols <= placedTileLen, start+nearBytes/rowBytes
	if !x.hasDenseRows() {
		if isCut && x.RowStride == 1 && x.ColStride > 0 && x.Cols <= narrowTile && stop+rows <= x.Rows {
			return preview{x.at(stop, 0), x.Cols, x.ColStride * pitch, rows * pitch}
		}
		return noPreview()
	}
	if isCut {
		first = start + placedTileLen/x.Cols
	}
	switch rows = min(rows, x.Rows-first); {
	case rows <= 0:
		return noPreview()
	case !x.isCompact():
		if rowBytes > simd.StripBytes {
			together = 1
		}
		return preview{x.at(first, 0), ceilDiv(rows, together), together * pitch, rowBytes}
	case isCut:
		part := ceilDiv(rows*rowBytes, simd.Streams)
		return preview{x.at(first, 0), simd.Streams, part, part}
	}
	return preview{x.at(first, 0), 1, 0, rows * rowBytes}
}

// over spreads the preview evenly over a kernel's visits. The processor drops prefetches that come faster than memory.
func (p *preview) over(visits int) simd.Lookahead {
	step := ceilDiv(p.length*p.streams, max(visits, 1))
	return simd.Lookahead{Addr: p.addr, End: p.addr.Add(p.streams * p.gap), Gap: p.gap, Back: step - (p.streams-1)*p.gap}
}

// cut takes up to so many bytes from the ends of the streams.
func (p *preview) cut(bytes int) preview {
	taken := min(bytes/p.streams, p.length)
	p.length -= taken
	return preview{p.addr.Add(p.length), p.streams, p.gap, taken}
}
