package core

// The plans that go between items laid end to end and items padded to one length. Their tables of int64 are the
// call's own, and have been checked.

// MaskRunsPlan finds the run of elements that are not 0 in each row of a mask, which is numeric and not empty. A row
// that has none gets a start and a length of 0, and one that has several a length of -1. Even if the mask is being
// rewritten, a run lies within its row.
type MaskRunsPlan struct {
	Starts, Lengths Addr
	Mask            Matrix
}

// PadPlan writes the first Length rows of each item, and rows of Fill beside them, as (Items, Length, X.Cols). The
// bools of Mask, (Items, Length), say which are the item's. X may be empty or hold strings, and Mask is not empty.
type PadPlan struct {
	Dst, Mask     Addr
	X             Matrix
	Offsets       Addr // Items + 1 of them
	Items, Length int
	Left          bool // whether the padding comes first
	Fill          Addr // one element of X's type, in host memory
}

// Spans say where the rows of each item go. From row Skips[i] on, item i gives rows [Starts[i], Stops[i]) of the
// destination, which may be none.
type Spans struct {
	Starts, Stops, Skips Addr
	Stride               int // of all three
}

// Join is what becomes of a row that several spans give.
type Join int

const (
	// JoinNone is for spans that do not overlap, and may be in any order. For the others, neither starts nor stops
	// ever decrease.
	JoinNone Join = iota
	// JoinMean adds floats as float64, in the order of the items, and rounds their mean once.
	JoinMean
	// JoinMax gives NaN if there is one, and takes 0.0 to be above -0.0.
	JoinMax
)

// UnpadPlan copies a span of each item to a table of X.Cols columns, whose other rows it leaves alone.
type UnpadPlan struct {
	Dst               Addr
	X                 Matrix // the rows of item 0; not empty, and with JoinNone perhaps strings
	Items, ItemStride int
	Spans             Spans
	Join              Join
}
