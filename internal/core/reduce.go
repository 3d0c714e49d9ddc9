package core

// ReduceOp names a reduction over the rows of a segment.
type ReduceOp int32

// The reductions.
const (
	ReduceMax ReduceOp = iota
	ReduceMin
	ReduceSum
	ReduceMean
	ReduceArgmax
	ReduceArgmin
	// The rest are only for an [AxesPlan], as is the mean of integers.
	ReduceAny
	ReduceAll
)

// ReduceOps lists the reductions that a [ReducePlan] takes.
var ReduceOps = [...]ReduceOp{ReduceMax, ReduceMin, ReduceSum, ReduceMean, ReduceArgmax, ReduceArgmin}

// ResultType is the dtype that op gives for input of the given dtype.
func (op ReduceOp) ResultType(input DType) DType {
	switch op {
	case ReduceMax, ReduceMin:
	case ReduceArgmax, ReduceArgmin:
		return Int64
	case ReduceAny, ReduceAll:
		return Bool
	case ReduceMean:
		if !input.IsFloat() {
			return Float64
		}
	case ReduceSum:
		if input.IsUnsigned() {
			return Uint64
		}
		if !input.IsFloat() {
			return Int64
		}
	}
	return input
}

// Locates reports whether op gives positions.
func (op ReduceOp) Locates() bool { return op == ReduceArgmax || op == ReduceArgmin }

// Rounds reports whether op adds floats, so that its result depends on the order of its steps.
func (op ReduceOp) Rounds(input DType) bool {
	return op == ReduceMean || op == ReduceSum && input.IsFloat()
}

// SegmentKind is a way to say which rows belong together.
type SegmentKind int

const (
	// SortedIDs puts row r in segment IDs[r] - FirstID. The ids may not have been checked, and another thread may
	// be writing them. If they decrease or name no segment the values are unspecified, but no memory outside the
	// operands is touched.
	SortedIDs SegmentKind = iota
	// SingleRows puts row r in segment r. It is only for a plan with a Detection, which is then all that it does.
	SingleRows
	// ByOffsets lists the rows in some order, and gives segment i the positions from Offsets[i] up to Offsets[i+1].
	// If offsets decrease, or they or the order are out of bounds, the values are unspecified, but no memory outside
	// the operands is touched.
	ByOffsets
)

// Segments divides the rows of a table into groups, some of which may be empty.
type Segments struct {
	Kind    SegmentKind
	Count   int
	IDs     Vector // of any integer type, one for each row
	FirstID int64
	Offsets Addr // Count + 1 int64s
	Order   Addr // the int64 row at each position, rising within a segment; or 0 if rows and positions are the same
}

// Detection is a step that finishes a ReduceMax of floats. It casts each maximum to DType, writes its sigmoid in
// its place, and notes for each segment whether any of those is above the limit. The zero value is no such step.
type Detection struct {
	DType DType // a float type, which is also the limit's
	Limit Limit
	Keep  Addr // a bool for each segment
}

// ReducePlan folds the rows of each segment of X into one row of the (Segments.Count, X.Cols) destination.
// X may have no rows. A segment with none gets the type's lowest value from ReduceMax, its highest from
// ReduceMin, 0 from ReduceSum, NaN from ReduceMean and -1 from ReduceArgmax and ReduceArgmin.
type ReducePlan struct {
	Op        ReduceOp
	Dst       Addr
	X         Matrix
	Segments  Segments
	Detection Detection
	Fill      Addr // if not 0, what a segment with no rows gets instead: one element in host memory. Not for a Detection.
}

// An IDChecker is a queue that can check SortedIDs in the pass that reduces by them.
type IDChecker interface {
	// ReduceAndCheck is Reduce of at least one row, and then waits to report whether the ids never decrease and all have a
	// segment. It subtracts FirstID from them modulo 2^64.
	ReduceAndCheck(p ReducePlan) (areGood bool, err error)
}

// Detects reports whether the plan has a Detection.
func (p *ReducePlan) Detects() bool { return p.Detection.DType != 0 }

// DstType is the dtype of the destination.
func (p *ReducePlan) DstType() DType {
	if p.Detects() {
		return p.Detection.DType
	}
	return p.Op.ResultType(p.X.DType)
}
