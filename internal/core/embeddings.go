package core

// PoolMode is a way to make one vector of an item's tokens. The values are the gt_pool_mode codes of gotensor.h.
type PoolMode int

// The ways to pool.
const (
	PoolMean PoolMode = iota
	PoolMax
	PoolFirst
	PoolLast
)

// PoolPlan folds the unmasked tokens of each item into an (Items, Hidden.Cols) destination, which has zeros where there
// are none. With Normalize each result is then scaled to length 1, unless it is all zeros. There may be no tokens.
type PoolPlan struct {
	Mode       PoolMode
	Dst        Addr
	Hidden     Matrix // the tokens of item 0
	Items      int
	ItemStride int
	Mask       Addr // Items * Hidden.Rows compact bools
	Normalize  bool
}

// Result views the destination.
func (p *PoolPlan) Result() Matrix {
	cols := p.Hidden.Cols
	return Matrix{Addr: p.Dst, DType: p.Hidden.DType, Rows: p.Items, Cols: cols, RowStride: cols, ColStride: 1}
}

// SearchPlan writes the K best float32 scores of each query, and their int64 rows of the corpus, in the order of a
// TopKPlan. 1 <= K <= Corpus.Rows, and there are columns.
//
// Every back end adds a score up in one order, so that they all break near ties alike. Within a panel of SearchPanel
// columns, column c goes to chain c % SearchChains by a fused multiply-add in float32. Neighbouring chains are then added
// in pairs, and the panels in turn as float64s.
type SearchPlan struct {
	Scores, Rows Addr
	Queries      Matrix // compact float32
	Corpus       Matrix // float32, float16, bfloat16 or int8
	K            int
	// Cosine multiplies each score by 1 / sqrt of its row's sum of squares. The queries already have length 1.
	// If that sum is not within 2^±SafeSquaresExponent, the row's sums are done again in float64, column by column.
	Cosine bool
}

// The constants of a SearchPlan. A chain has 128 terms, so its error is below 1e-5 of their magnitudes.
const (
	SearchChains        = 8
	SearchPanel         = 1024
	SafeSquaresExponent = 80
)

// ScratchBudget is the bytes that a back end aims to keep its scratch within. It takes fewer queries at a time to do so.
func (p *SearchPlan) ScratchBudget() int {
	const forEachRow, least, most = 12, 256 << 10, 1 << 40
	return max(forEachRow*min(p.Corpus.Rows, most), least)
}
