package launch

import (
	"math"

	"gotensor/internal/core"
)

// Narrower elements have none, since the kernel would spend over twice the instructions that memory leaves time for.
var transposeKernels = family{4: "transpose_4", 8: "transpose_8"}

var unitAxis = axis{length: divideBy(1)}

// planTranspose picks a square tile, or a long one that spans a short axis. It gives nil unless the plan is a plain
// transpose that the kernel takes, and whose tiles would not be nearly empty.
func planTranspose(p core.CopyPlan) *transposeParams {
	if p.SrcType != p.DstType || transposeKernels[p.SrcType.Size()] == "" || len(p.Shape) > 3 {
		return nil
	}
	t := transposeParams{dst: p.Dst, src: p.Src, batch: unitAxis, rows: unitAxis}
	for i, to := range []*axis{&t.cols, &t.rows, &t.batch}[:len(p.Shape)] {
		*to = innerAxis(p, i)
	}
	if t.crossesSource(t.batch) && (!t.crossesSource(t.rows) || abs(t.batch.srcStride) < abs(t.rows.srcStride)) {
		t.batch, t.rows = t.rows, t.batch
	}
	rows, cols := t.rows.length.value, t.cols.length.value
	if !t.crossesSource(t.rows) || cols == 1 || rows*cols < threads {
		return nil
	}
	if t.rows.srcStride != 1 || t.cols.dstStride != 1 || max(abs(t.cols.srcStride), abs(t.rows.dstStride)) > math.MaxInt32 {
		return nil
	}
	// A long side is a multiple of 128 bytes.
	room, run := tileRoom*4/p.SrcType.Size(), warp*4/p.SrcType.Size()
	height, width := 2*run, tileSide
	if cols < width {
		height, width = min(rows, room/(cols|1)/run*run), cols
	} else if rows < height {
		height, width = rows, min(cols, (room/rows-1)/run*run)
	}
	t.tileRows, t.tileCols = divideBySmall(height), divideBySmall(width)
	t.tilesDown, t.tilesAcross = divideBy(ceilDiv(rows, height)), divideBy(ceilDiv(cols, width))
	t.tiles = t.batch.length.value * t.tilesDown.value * t.tilesAcross.value
	return &t
}

// crossesSource reports whether the source is denser along a than along the columns.
func (t *transposeParams) crossesSource(a axis) bool {
	return a.length.value > 1 && a.srcStride != 0 && abs(a.srcStride) < abs(t.cols.srcStride)
}
