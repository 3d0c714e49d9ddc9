package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// From wideScan columns, looking for an empty segment costs less than filling every row in case there is one.
const wideScan = 32

// scannable gives x as a scan's kernel reads it. A copy is in cache already, so nothing is prefetched for it.
func scannable(s *scratch, p *simd.Scan, x matrix, dtype core.DType) matrix {
	dense := withDenseRows(s, x, dtype)
	if dense.Addr != x.Addr {
		p.Ahead = 0
	}
	return dense
}

// snapshotIDs gives a scan its own copy of the ids, which no other thread can change.
func snapshotIDs(s *scratch, p *simd.Scan) {
	copied := s.Take(4 * p.Rows)
	striders[4](copied, p.IDs, p.Rows, 4, p.IDStride)
	p.IDs, p.IDStride = copied, 4
}

// scanInto runs a scan from x to dst. Whatever the ids hold, every row of dst gets a result or the empty value.
func scanInto(s scratch, kernel func(simd.Scan), empty uint64, dst, x matrix, p simd.Scan) {
	if x.Cols >= wideScan {
		snapshotIDs(&s, &p)
	}
	if x.Cols < wideScan || !p.WritesEveryRow() {
		fill(dst, empty)
	}
	if p.Rows > 0 {
		p.Dst, p.DstStride, p.Src, p.SrcStride, p.Cols = dst.Addr, dst.rowBytes(), x.Addr, x.pitch(), x.Cols
		kernel(p)
	}
}
