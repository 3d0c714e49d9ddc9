package core

// Plans are what a back end is asked to do. They are valid by the time it sees them: types and shapes
// fit, addresses are aligned to their element size (and no further) and lie on the queue's device, and
// no destination overlaps an input. A destination given as a bare Addr is compact, is not empty, and
// arrives uninitialised. Strides count elements, and may be zero or negative.

// Vector is a strided run of elements.
type Vector struct {
	Addr        Addr
	DType       DType
	Len, Stride int
}

// Matrix is a strided table. A stride whose axis has length 1 is the one that a compact table would have.
type Matrix struct {
	Addr                 Addr
	DType                DType
	Rows, Cols           int
	RowStride, ColStride int
}

// IsCompact reports whether m is row-major with no gaps.
func (m Matrix) IsCompact() bool { return m.ColStride == 1 && m.RowStride == m.Cols }

// CopyPlan copies or casts one strided array to another. It has at least one axis and one element. Axes
// are ordered by falling destination stride, and merged wherever both sides allow. Destination strides are
// positive. So a plain copy has one axis, a transpose two, and a fill has source strides of 0.
//
// Float to integer truncates, saturates and maps NaN to 0; integer to integer wraps; to bool is != 0;
// to a float rounds once, to nearest even. Equal types are copied bit for bit. String goes only to String.
type CopyPlan struct {
	Dst, Src                      Addr
	DstType, SrcType              DType
	Shape, DstStrides, SrcStrides []int
}

// Limit is what a threshold compares with.
type Limit struct {
	Value     float64 // already rounded to the input's dtype
	PerColumn Addr    // if not 0, one compact value of the input's dtype for each column, in place of Value
}

// ThresholdPlan writes X > Limit as bools: one for each element, or with ByRow one for each row, in which
// case X may have no columns.
type ThresholdPlan struct {
	Dst   Addr
	X     Matrix
	Limit Limit
	ByRow bool
}

// SeqIDsPlan writes Rows rows of (Start + row, 0, Last) as DType, an integer type that they are known to fit.
type SeqIDsPlan struct {
	Dst         Addr
	DType       DType
	Rows        int
	Start, Last uint64
}

// Survey describes a vector of integers, compared as their own type. Min and Max are widened to 64 bits,
// so those of a Uint64 vector are to be read as uint64.
type Survey struct {
	Min, Max int64
	Decrease int // the first index whose value is below the one before it, or -1
}

// TopKPlan writes the K largest of each row, largest first, and their int64 columns. Ties go to the lower
// column, 0.0 ties with -0.0, and every NaN ties with every other, above +inf. 1 <= K <= X.Cols.
type TopKPlan struct {
	Values, Indices Addr
	X               Matrix
	K               int
}
