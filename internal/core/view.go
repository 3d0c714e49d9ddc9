package core

// View is a typed array at an address. It owns nothing.
type View struct {
	Addr  Addr
	DType DType
	Layout
}

// Bytes is the size of the elements laid end to end.
func (v *View) Bytes() int { return v.Size() * v.DType.Size() }

// Extent gives the addresses [low, high) that the elements lie within.
func (v *View) Extent() (low, high Addr) {
	first, last, _ := v.Span(v.DType.Size())
	return v.Addr.Add(first), v.Addr.Add(last)
}

// MayOverlap reports whether two views on one device may share memory.
func (v *View) MayOverlap(other *View) bool {
	low, high := v.Extent()
	otherLow, otherHigh := other.Extent()
	return low < otherHigh && otherLow < high && low != high && otherLow != otherHigh
}

// Column views the first entry of each row: all of a 1-D view, or column 0 of a table.
func (v View) Column() Vector {
	stride := v.Strides[0]
	if v.Shape[0] == 1 {
		stride = 1
	}
	return Vector{Addr: v.Addr, DType: v.DType, Len: v.Shape[0], Stride: stride}
}

// Matrix folds the axes before split into rows and the rest into columns, if the strides allow it.
func (v View) Matrix(split int) (m Matrix, ok bool) {
	rows, rowStride, rowsFold := fold(v.Shape[:split], v.Strides[:split])
	cols, colStride, colsFold := fold(v.Shape[split:], v.Strides[split:])
	if rows == 0 || cols == 0 {
		return Matrix{v.Addr, v.DType, rows, cols, cols, 1}, true
	}
	if rows == 1 {
		rowStride = cols
	}
	return Matrix{v.Addr, v.DType, rows, cols, rowStride, colStride}, rowsFold && colsFold
}

// PlanCopy collapses a copy between two views of one shape, which is not empty. The plan's slices lie in
// buffer if that has room for three times the rank.
func PlanCopy(dst, src View, buffer []int) CopyPlan {
	room := max(len(dst.Shape), 1)
	if len(buffer) < 3*room {
		buffer = make([]int, 3*room)
	}
	p := CopyPlan{
		Dst: dst.Addr, Src: src.Addr, DstType: dst.DType, SrcType: src.DType,
		Shape: buffer[:0:room], DstStrides: buffer[room : room : 2*room], SrcStrides: buffer[2*room : 2*room],
	}
	if dst.IsCompact() && src.IsCompact() {
		p.appendAxis(dst.Size(), 1, 1)
		return p
	}
	for _, axis := range dst.axesByFallingStride(make([]int, 0, MaxRank)) {
		length, dstStride, srcStride := dst.Shape[axis], dst.Strides[axis], src.Strides[axis]
		if dstStride < 0 {
			p.Dst = p.Dst.Add((length - 1) * dstStride * dst.DType.Size())
			p.Src = p.Src.Add((length - 1) * srcStride * src.DType.Size())
			dstStride, srcStride = -dstStride, -srcStride
		}
		p.appendAxis(length, dstStride, srcStride)
	}
	return p
}

func (p *CopyPlan) appendAxis(length, dstStride, srcStride int) {
	last := len(p.Shape) - 1
	if last >= 0 && p.DstStrides[last] == dstStride*length && p.SrcStrides[last] == srcStride*length {
		p.Shape[last] *= length
		p.DstStrides[last], p.SrcStrides[last] = dstStride, srcStride
		return
	}
	p.Shape = append(p.Shape, length)
	p.DstStrides = append(p.DstStrides, dstStride)
	p.SrcStrides = append(p.SrcStrides, srcStride)
}

// IsAligned reports whether the address suits the element type.
func (v *View) IsAligned() bool { return int(v.Addr)&(v.DType.Size()-1) == 0 || v.Size() == 0 }

// CheckForeign refuses a description of someone else's memory that cannot be right. It fills in row-major
// strides where they are nil, or where the view is empty and they may hold anything.
func (v *View) CheckForeign() error {
	if !v.DType.Valid() || v.DType == String {
		return Errorf(ErrType, "%s is not a numeric element type", v.DType)
	}
	count, err := CheckedCount(v.Shape, v.DType)
	if err != nil {
		return Errorf(ErrSize, "%v", err)
	}
	if v.Strides != nil && len(v.Strides) != len(v.Shape) {
		return Errorf(ErrSize, "there are %d strides for %d axes", len(v.Strides), len(v.Shape))
	}
	if v.Strides == nil || count == 0 {
		v.Layout = RowMajor(v.Shape, nil)
	}
	if count == 0 {
		return nil
	}
	if v.Addr == 0 {
		return Errorf(ErrValue, "the data pointer is null, but shape %s is not empty", FormatShape(v.Shape))
	}
	first, last, fits := v.Span(v.DType.Size())
	if low, high := v.Addr.Add(first), v.Addr.Add(last); !fits || low == 0 || low > v.Addr || high <= v.Addr {
		return Errorf(ErrValue, "shape %s with strides %s, from address %#x, runs outside the address space",
			FormatShape(v.Shape), FormatShape(v.Strides), v.Addr)
	}
	return nil
}
