package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// A scan is a tile of rows, numbered by their segments. The numbers are its own, so no other thread can change them.
type scan struct {
	simd.Scan
	count     int  // of segments
	skipsNone bool // every segment has a row
}

// newScan takes the rows [start, stop), whose ids are base and the count - 1 after it.
func newScan(s *scratch, start, stop int, ids core.Addr, stride int, base uint32, count int) (p scan) {
	p.Rows, p.FirstRow, p.count = stop-start, start, count
	p.Numbers, p.Continues = s.Take(4*p.Rows), s.Take(4*p.Rows)
	p.skipsNone = p.Number(ids, stride, base, uint32(count-1))
	return p
}

func (p *scan) isOneToOne() bool { return p.skipsNone && p.Rows == p.count }

// stops gives the row after each segment. They never decrease, whatever the ids held.
func (p *scan) stops(s *scratch) []int {
	stops := takeSlice[int](s, p.count)
	if !p.skipsNone {
		clear(stops)
	}
	for row, number := range core.SliceAt[uint32](p.Numbers, p.Rows) {
		stops[number] = p.FirstRow + row + 1
	}
	for i, stop := 0, p.FirstRow; !p.skipsNone && i < len(stops); i++ {
		stop = max(stop, stops[i])
		stops[i] = stop
	}
	return stops
}

// run gives every row of dst a result or the empty value.
func (p *scan) run(kernel func(simd.Scan), empty uint64, dst, x *matrix) {
	if !p.skipsNone {
		fill(*dst, empty)
	}
	if p.Rows > 0 {
		p.Dst, p.DstStride, p.Src, p.SrcStride, p.Cols = dst.Addr, dst.rowBytes(), x.Addr, x.pitch(), x.Cols
		kernel(p.Scan)
	}
}
