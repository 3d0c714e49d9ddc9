package core

// The plans of the operations that pick rows. Another thread or stream may rewrite their indices, ranges and masks
// while they run. A back end then fails or writes some of the input's values: it stays within its operands, and
// leaves no part of a result unwritten.

// RowSource is an array of any strides, seen as rows along axis 0. It may be empty or hold strings.
// A row that one stride cannot walk is cut into equal runs that one can.
type RowSource struct {
	Matrix        // the first run of each row
	Runs   Layout // where a row's runs start, from the start of the row; it has no axes if there is one run
}

// Width is the number of elements in a row.
func (x *RowSource) Width() int { return x.Cols * x.Runs.Size() }

// RowSource takes a view that has at least one axis.
func (v View) RowSource() RowSource {
	if m, ok := v.Matrix(1); ok {
		return RowSource{Matrix: m}
	}
	row := View{DType: v.DType, Layout: Layout{v.Shape[1:], v.Strides[1:]}}
	merged := PlanCopy(View{DType: v.DType, Layout: RowMajor(row.Shape, nil)}, row, nil)
	last := len(merged.Shape) - 1
	v.Layout = Layout{[]int{v.Shape[0], merged.Shape[last]}, []int{v.Strides[0], merged.SrcStrides[last]}}
	firstRuns, _ := v.Matrix(1)
	return RowSource{firstRuns, Layout{merged.Shape[:last], merged.SrcStrides[:last]}}
}

// FirstRowsPlan writes Count rows, which are not empty: the first of X whose mask is true, then rows of Fill.
type FirstRowsPlan struct {
	Dst   Addr
	Count int
	X     RowSource
	Mask  Mask
	// Fill is one element of X's type in host memory.
	Fill Addr
}

// TakePlan copies the rows of X that Indices, of any integer type, name.
type TakePlan struct {
	Dst     Addr
	X       RowSource
	Indices Vector
	// Fill, if it is not 0, is one element of X's type in host memory. An index that is negative or too large
	// gives a row of it. Without it, X has rows and a negative index counts from the end; one that is out of bounds
	// gives BadIndex on the CPU, and on a GPU some row of X.
	Fill Addr
}

// BadIndex is an index that is out of bounds, widened to 64 bits.
type BadIndex int64

func (BadIndex) Error() string { return "index is out of bounds" }

// Mask is a compact run of bools, in which any byte but 0 is true. It may be empty.
type Mask struct {
	Addr Addr
	Len  int
}

// Result supplies a compact destination whose number of rows depends on the data. A back end calls it
// exactly once, unless it fails first, and writes nothing if the result is empty.
type Result func(rows int) (Addr, error)

// CopyRowsPlan joins ranges of the rows of X. A total that overflows goes to Result as math.MaxInt.
type CopyRowsPlan struct {
	Result Result
	X      RowSource
	Ranges Addr // Count compact pairs of int64, not yet checked
	Count  int  // at least 1
}

// BadRange is the index of the first range that is reversed or out of bounds.
type BadRange int

func (BadRange) Error() string { return "range is reversed or out of bounds" }

// WindowTables are compact. SeqIDs is int64, (windows, 3). The others are (windows, Length), of the tokens' type.
// TypeIDs is 0 if they are not wanted.
type WindowTables struct{ IDs, Mask, SeqIDs, TypeIDs Addr }

// WindowsPlan cuts documents into overlapping windows. Result is called once, with the number of windows.
type WindowsPlan struct {
	Result               func(windows int) (WindowTables, error)
	Tokens               Vector // of any integer type; may be empty
	Offsets              Addr   // Docs + 1 compact int64s, checked never to decrease and to lie within the tokens
	Docs                 int    // at least 1
	Length, Overlap      int
	Affixes              Addr // in host memory, compact, of the tokens' type: the prefix, the suffix, then the pad
	PrefixLen, SuffixLen int
	// If PrefixOffsets is not 0, PrefixLen is, and each document has a prefix of its own among the compact Prefixes,
	// of the tokens' type. The Docs + 1 int64s are the call's own, and have been checked.
	Prefixes, PrefixOffsets Addr
}

// Body is the number of a document's tokens that fit one window after a prefix of the given length. It is greater than
// Overlap.
func (p *WindowsPlan) Body(prefix int) int { return p.Length - prefix - p.SuffixLen }
