package launch

import "gotensor/internal/core"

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
	height, width := tileSide, tileSide
	if cols < tileSide {
		height, width = min(rows, tileRoom/(cols|1)/warp*warp), cols
	} else if rows < tileSide {
		height, width = rows, min(cols, (tileRoom/rows-1)/warp*warp)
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
