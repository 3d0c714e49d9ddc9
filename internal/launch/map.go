package launch

import (
	"math"

	"gotensor/internal/core"
)

// Copies, casts, sigmoid and threshold run as element-wise programs, unless a kernel of kernels/map.cuh is cheaper.

var (
	copyKernels    = bySize("copy")
	sigmoidKernels = byType("sigmoid")
	// castKernels holds the common casts, by source and destination.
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

// Copy copies or casts in one launch, except for a cast over more axes than a program takes.
func (o Operations) Copy(p core.CopyPlan) error {
	size, kernel := max(p.SrcType.Size(), p.DstType.Size()), castKernels[[2]core.DType{p.SrcType, p.DstType}]
	if p.SrcType == p.DstType {
		kernel = copyKernels[size]
	}
	if kernel != "" && len(p.Shape) == 1 && p.DstStrides[0] == 1 && isPacked(p.Dst, p.Src, p.SrcStrides[0]) {
		return o.runPacked(kernel, size, &packedParams{dst: p.Dst, src: p.Src, count: p.Shape[0], srcStride: p.SrcStrides[0]})
	}
	if t := planTranspose(p); t != nil {
		return run(o, transposeKernels[size], o.grid(t.tiles, 1), t)
	}
	switch {
	case len(p.Shape) <= core.MaxMapAxes:
		return o.copyAsProgram(p)
	case p.SrcType != p.DstType:
		return o.castThroughScratch(p)
	}
	params := &copyAnyParams{dst: p.Dst, src: p.Src, size: size, count: core.Count(p.Shape)}
	params.axes.set(p)
	return run(o, "copy_any", o.grid(params.count, threads), params)
}

// isPacked reports whether packs can go to a compact destination from a source of one axis.
func isPacked(dst, src core.Addr, srcStride int) bool {
	return isAligned(dst) && (srcStride == 0 || srcStride == 1 && isAligned(src))
}

// runPacked takes the size of the wider of the two element types.
func (o Operations) runPacked(kernel string, size int, p *packedParams) error {
	return run(o, kernel, o.grid(p.count, batch*threads*packSize/size), p)
}

func (o Operations) copyAsProgram(p core.CopyPlan) error {
	var room [core.MaxMapAxes]int
	dst, src, shape := core.MapInput{Addr: p.Dst}, core.MapInput{Addr: p.Src}, append(room[:0], p.Shape...)
	copy(dst.Strides[:], p.DstStrides)
	copy(src.Strides[:], p.SrcStrides)
	from, to := p.SrcType, p.DstType
	if from == to {
		from = widen(from, shape, &dst, &src)
		to = from
	}
	return o.runProgram(castPrograms[from][to], shape, dst, []core.MapInput{src}, nil)
}

// widen regroups contiguous runs of narrow elements into words of up to 4 bytes, and gives the type to copy them as.
func widen(dtype core.DType, shape []int, dst, src *core.MapInput) core.DType {
	size, last := dtype.Size(), len(shape)-1
	combined := int(dst.Addr|src.Addr) | shape[last]*size | core.Uint32.Size()
	for axis := range last {
		combined |= (dst.Strides[axis] | src.Strides[axis]) * size
	}
	word := widestWord(combined)
	if dst.Strides[last] != 1 || src.Strides[last] != 1 || word <= size {
		return dtype
	}
	shape[last] /= word / size
	for axis := range last {
		dst.Strides[axis] /= word / size
		src.Strides[axis] /= word / size
	}
	return [...]core.DType{2: core.Uint16, 4: core.Uint32}[word]
}

// castThroughScratch gathers the elements, casts them where they are compact, and scatters them.
func (o Operations) castThroughScratch(p core.CopyPlan) error {
	var before, after core.Addr
	count, compact := core.Count(p.Shape), core.RowMajor(p.Shape, nil)
	if err := o.scratch(part{&before, count * p.SrcType.Size()}, part{&after, count * p.DstType.Size()}); err != nil {
		return err
	}
	view := func(addr core.Addr, dtype core.DType, strides []int) core.View {
		return core.View{Addr: addr, DType: dtype, Layout: core.Layout{Shape: p.Shape, Strides: strides}}
	}
	stages := []core.View{
		view(p.Src, p.SrcType, p.SrcStrides), view(before, p.SrcType, compact.Strides),
		view(after, p.DstType, compact.Strides), view(p.Dst, p.DstType, p.DstStrides),
	}
	for i, dst := range stages[1:] {
		if err := o.Copy(core.PlanCopy(dst, stages[i], nil)); err != nil {
			return err
		}
	}
	return nil
}

func (a *axes) set(p core.CopyPlan) {
	a.count = len(p.Shape)
	for i := range p.Shape {
		a.axis[i] = innerAxis(p, i)
	}
}

// innerAxis counts from the innermost axis.
func innerAxis(p core.CopyPlan, i int) axis {
	i = len(p.Shape) - 1 - i
	return axis{length: divideBy(p.Shape[i]), dstStride: p.DstStrides[i], srcStride: p.SrcStrides[i]}
}

// Sigmoid takes one launch.
func (o Operations) Sigmoid(dst core.Addr, x core.Matrix) error {
	plan := overMatrix(sigmoidPrograms[x.DType], dst, x, 0)
	if stride := plan.Inputs[0].Strides[0]; len(plan.Shape) == 1 && isPacked(dst, x.Addr, stride) {
		params := &packedParams{dst: dst, src: x.Addr, count: plan.Shape[0], srcStride: stride}
		return o.runPacked(sigmoidKernels[x.DType], x.DType.Size(), params)
	}
	return o.Map(plan)
}

// Threshold takes one launch, or two for very wide rows.
func (o Operations) Threshold(p core.ThresholdPlan) error {
	switch {
	case p.ByRow && p.X.Cols != 1:
		return o.thresholdRows(p)
	case p.Limit.PerColumn != 0:
		return o.Map(overMatrix(aboveColumnPrograms[p.X.DType], p.Dst, p.X, p.Limit.PerColumn))
	}
	plan := overMatrix(aboveNumberPrograms[p.X.DType], p.Dst, p.X, 0)
	plan.Numbers = []uint64{uint64(math.Float32bits(float32(p.Limit.Value)))}
	if p.X.DType == core.Float64 {
		plan.Numbers[0] = math.Float64bits(p.Limit.Value)
	}
	return o.Map(plan)
}

// overMatrix plans a program whose inputs are x and, unless perColumn is 0, a value for each of its columns.
func overMatrix(program *core.Program, dst core.Addr, x core.Matrix, perColumn core.Addr) core.MapPlan {
	shape, src, columns := []int{x.Rows, x.Cols}, core.MapInput{Addr: x.Addr}, core.MapInput{Addr: perColumn}
	switch {
	case x.Cols == 1:
		shape, src.Strides[0] = shape[:1], x.RowStride
	case x.Rows == 1 || x.RowStride == x.Cols*x.ColStride && perColumn == 0:
		shape, src.Strides[0], columns.Strides[0] = []int{x.Rows * x.Cols}, x.ColStride, 1
	default:
		src.Strides[0], src.Strides[1], columns.Strides[1] = x.RowStride, x.ColStride, 1
	}
	return core.MapPlan{Program: program, Dst: dst, Shape: shape, Inputs: []core.MapInput{src, columns}[:len(program.Inputs)]}
}
