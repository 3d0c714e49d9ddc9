package launch

import (
	"gotensor/internal/core"
)

var (
	copyKernels      = bySize("copy")
	sigmoidKernels   = byType("sigmoid")
	thresholdKernels = byType("threshold")
	// castKernels holds the common casts, by source and destination. The rest go to copy_any.
	castKernels = map[[2]core.DType]string{
		{core.Float32, core.Float16}:  "cast_float32_float16",
		{core.Float16, core.Float32}:  "cast_float16_float32",
		{core.Float32, core.BFloat16}: "cast_float32_bfloat16",
		{core.BFloat16, core.Float32}: "cast_bfloat16_float32",
		{core.Float32, core.Float64}:  "cast_float32_float64",
		{core.Float64, core.Float32}:  "cast_float64_float32",
		{core.Float32, core.Int32}:    "cast_float32_int32",
		{core.Int32, core.Float32}:    "cast_int32_float32",
		{core.Float32, core.Uint8}:    "cast_float32_uint8",
		{core.Uint8, core.Float32}:    "cast_uint8_float32",
		{core.Int32, core.Int64}:      "cast_int32_int64",
		{core.Int64, core.Int32}:      "cast_int64_int32",
		{core.Float32, core.Int8}:     "cast_float32_int8",
		{core.Float32, core.Int64}:    "cast_float32_int64",
	}
)

func (a *axes) set(p core.CopyPlan) {
	a.count = len(p.Shape)
	for i := range p.Shape {
		a.axis[i] = innerAxis(p, i)
	}
}

var unitAxis = axis{length: divideBy(1)}

// Copy copies or casts in one launch.
func (o Operations) Copy(p core.CopyPlan) error {
	kernel := castKernels[[2]core.DType{p.SrcType, p.DstType}]
	if len(p.Shape) > 3 || kernel == "" && p.SrcType != p.DstType {
		return o.copyAny(p)
	}
	m := &mapParams{dst: p.Dst, src: p.Src, batch: unitAxis, rows: unitAxis}
	for i, to := range []*axis{&m.cols, &m.rows, &m.batch}[:len(p.Shape)] {
		*to = innerAxis(p, i)
	}
	size := max(p.SrcType.Size(), p.DstType.Size())
	if p.SrcType == p.DstType {
		size = m.widen(size)
		kernel = copyKernels[size]
	}
	return o.runMap(kernel, m, size)
}

// innerAxis counts from the innermost axis.
func innerAxis(p core.CopyPlan, i int) axis {
	i = len(p.Shape) - 1 - i
	return axisOf(p.Shape[i], p.DstStrides[i], p.SrcStrides[i])
}

func axisOf(length, dstStride, srcStride int) axis {
	return axis{length: divideBy(length), dstStride: dstStride, srcStride: srcStride}
}

func (o Operations) copyAny(p core.CopyPlan) error {
	params := &copyAnyParams{
		dst: p.Dst, src: p.Src, dstType: int(p.DstType), srcType: int(p.SrcType),
		size: p.SrcType.Size(), count: core.Count(p.Shape),
	}
	params.axes.set(p)
	return run(o, "copy_any", o.grid(params.count, threads), params)
}

// Sigmoid takes one launch.
func (o Operations) Sigmoid(dst core.Addr, x core.Matrix) error {
	return o.runMap(sigmoidKernels[x.DType], mapMatrix(dst, x, core.Limit{}), x.DType.Size())
}

// Threshold takes one launch, or two for very wide rows.
func (o Operations) Threshold(p core.ThresholdPlan) error {
	if p.ByRow && p.X.Cols != 1 {
		return o.thresholdRows(p)
	}
	return o.runMap(thresholdKernels[p.X.DType], mapMatrix(p.Dst, p.X, p.Limit), p.X.DType.Size())
}

func mapMatrix(dst core.Addr, x core.Matrix, limit core.Limit) *mapParams {
	m := &mapParams{dst: dst, src: x.Addr, batch: unitAxis, rows: unitAxis, limit: limitOf(limit)}
	if x.RowStride == x.Cols*x.ColStride && limit.PerColumn == 0 {
		m.cols = axisOf(x.Rows*x.Cols, 1, x.ColStride)
	} else {
		m.rows, m.cols = axisOf(x.Rows, x.Cols, x.RowStride), axisOf(x.Cols, 1, x.ColStride)
	}
	return m
}

// widen regroups contiguous runs of elements into the widest words that fit them, and gives the word's size.
func (m *mapParams) widen(size int) int {
	if m.cols.dstStride != 1 || m.cols.srcStride != 1 || m.isPacked() {
		return size
	}
	strides := []*int{&m.rows.dstStride, &m.rows.srcStride, &m.batch.dstStride, &m.batch.srcStride}
	combined := int(m.dst|m.src) | m.cols.length.value*size
	for _, stride := range strides {
		combined |= *stride * size
	}
	word := widestWord(combined)
	for _, stride := range strides {
		*stride /= word / size
	}
	m.cols.length = divideBy(m.cols.length.value / (word / size))
	return word
}

func (m *mapParams) isPacked() bool {
	cols, step := m.cols.length.value, m.cols.srcStride
	flat := m.rows.length.value == 1 || m.rows.dstStride == cols && m.rows.srcStride == cols*step
	return flat && m.batch.length.value == 1 && m.cols.dstStride == 1 && isAligned(m.dst) &&
		(step == 0 || step == 1 && isAligned(m.src))
}

// crossesSource reports whether the source is denser along a than along the columns.
func (m *mapParams) crossesSource(a axis) bool {
	return a.length.value > 1 && a.srcStride != 0 && abs(a.srcStride) < abs(m.cols.srcStride)
}

// tile picks a square tile, or a long one that spans a short axis. It declines if a tile would be nearly empty.
func (m *mapParams) tile() bool {
	if m.crossesSource(m.batch) && (!m.crossesSource(m.rows) || abs(m.batch.srcStride) < abs(m.rows.srcStride)) {
		m.batch, m.rows = m.rows, m.batch
	}
	rows, cols := m.rows.length.value, m.cols.length.value
	if !m.crossesSource(m.rows) || cols == 1 || rows*cols < threads {
		return false
	}
	height, width := tileSide, tileSide
	if cols < tileSide {
		height, width = min(rows, tileRoom/(cols|1)/warp*warp), cols
	} else if rows < tileSide {
		height, width = rows, min(cols, (tileRoom/rows-1)/warp*warp)
	}
	m.tileRows, m.tileCols = divideBySmall(height), divideBySmall(width)
	m.tilesDown, m.tilesAcross = divideBy(ceilDiv(rows, height)), divideBy(ceilDiv(cols, width))
	return true
}

// runMap picks the path. size is that of the wider of the two element types.
func (o Operations) runMap(kernel string, m *mapParams, size int) error {
	m.count = m.batch.length.value * m.rows.length.value * m.cols.length.value
	perBlock := batch * threads
	if m.isPacked() {
		m.path, perBlock = packed, perBlock*packSize/size
	} else if size < packSize && m.tile() {
		m.path, perBlock = tiled, 1
		m.count = m.batch.length.value * m.tilesDown.value * m.tilesAcross.value
	}
	return run(o, kernel, o.grid(m.count, perBlock), m)
}
