package core

// GroupPlan makes [ByOffsets] segments. A row's rank is its key less Lowest, as a uint64, or Last if that is lower.
// Rows of one rank make a segment. If another thread rewrites the keys, Order still lists each row once.
type GroupPlan struct {
	Keys         Vector // of any integer type; not empty
	Lowest, Last uint64
	// Order gets the int64 rows by rank, with ties in their order. It is 0 if the ranks never decrease.
	Order Addr
	// Offsets gets the int64 position at which each rank from 0 to Last starts. So rank Last is in no segment.
	Offsets Addr
	// Distinct, if it is not nil, takes the place of Offsets. It gets the position at which each rank that occurs
	// starts, and then the number of rows.
	Distinct Result
}

// SegmentTopKPlan writes the K largest of each segment of X, and their int64 rows, as a [TopKPlan] does for a row of
// a table. K is at least 1. It leaves the rest of a short segment's results as they were.
type SegmentTopKPlan struct {
	Values, Rows Addr
	X            Vector   // not empty
	Segments     Segments // ByOffsets, and at least one
	K            int
}
