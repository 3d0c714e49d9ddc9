package launch

import "gotensor/internal/core"

// The kernels add up as the plan says.
var (
	_ [core.SearchChains]bool        = [searchChains]bool{}
	_ [core.SearchPanel]bool         = [searchPanel]bool{}
	_ [core.SafeSquaresExponent]bool = [safeSquaresExponent]bool{}
)

// Search takes the queries in batches whose scratch is within the plan's budget. kernels/search.cuh has the method.
func (o Operations) Search(p core.SearchPlan) error {
	groups := ceilDiv(p.Corpus.Rows, groupRows)
	picked := min(p.K, groups)
	forAQuery := 4*max(groups, picked*groupRows) + 16*picked +
		sortScratch(groups, picked) + sortScratch(picked, picked) + sortScratch(picked*groupRows, p.K)
	batch := clamp(p.ScratchBudget()/forAQuery, 1, p.Queries.Rows)
	if batch > queriesAtOnce && batch < p.Queries.Rows {
		batch -= batch % queriesAtOnce
	}
	recycled := &recycler{Stream: o.Stream}
	for left := p.Queries.Rows; left > 0; left -= batch {
		p.Queries.Rows, recycled.next = min(left, batch), 0
		if err := (Operations{recycled}).searchBatch(p, groups, picked); err != nil {
			return err
		}
		p.Queries.Addr = p.Queries.Addr.Add(4 * batch * p.Queries.Cols)
		p.Scores, p.Rows = p.Scores.Add(4*batch*p.K), p.Rows.Add(8*batch*p.K)
	}
	return nil
}

func (o Operations) searchBatch(p core.SearchPlan, groups, picked int) error {
	x, queries, size := p.Corpus, p.Queries.Rows, p.Corpus.DType.Size()
	s := &searchParams{
		corpus: matrixOf(x), corpusType: int(x.DType), size: size, cosine: flag(p.Cosine),
		packedType: int(x.DType) * flag(x.ColStride == 1 && (int(x.Addr)/size|x.Cols|x.RowStride)%4 == 0),
		queries:    p.Queries.Addr, queryCount: queries,
	}
	var best, ordered core.Addr
	err := o.scratch(part{&s.scores, 4 * queries * max(groups, picked*groupRows)},
		part{&best, 8 * queries * picked}, part{&ordered, 8 * queries * picked})
	if err != nil {
		return err
	}
	forEachQuery := func(addr core.Addr, dtype core.DType, cols int) core.Matrix {
		return core.Matrix{Addr: addr, DType: dtype, Rows: queries, Cols: cols, RowStride: cols, ColStride: 1}
	}
	if err := o.scoreGroups(s, groups, 0); err != nil {
		return err
	}
	if err := o.TopK(core.TopKPlan{Indices: best, X: forEachQuery(s.scores, core.Float32, groups), K: picked}); err != nil {
		return err
	}
	// With the groups in order, a tie that goes to the lower column goes to the lower row.
	if err := o.Sort(core.SortPlan{Values: ordered, X: forEachQuery(best, core.Int64, picked)}); err != nil {
		return err
	}
	if err := o.scoreGroups(s, picked, ordered); err != nil {
		return err
	}
	scores := forEachQuery(s.scores, core.Float32, picked*groupRows)
	if err := o.TopK(core.TopKPlan{Values: p.Scores, Indices: p.Rows, X: scores, K: p.K}); err != nil {
		return err
	}
	names := &nameRowsParams{rows: p.Rows, count: queries * p.K, k: divideBy(p.K), picked: ordered, groups: picked}
	return run(o, "name_rows", o.grid(names.count, threads), names)
}

// scoreGroups takes every group, or those that are picked for each query.
func (o Operations) scoreGroups(s *searchParams, groups int, picked core.Addr) error {
	kernel, sharers := "score_one_query", s.queryCount
	if picked == 0 && s.queryCount > 1 {
		kernel, sharers = "score_queries", ceilDiv(s.queryCount, queriesAtOnce)
	}
	s.groups, s.picked, s.sharers = groups, picked, divideBy(sharers)
	return runOn(o, kernel, o.grid(groups*sharers, searchWarps), searchWarps*warp, s)
}

// A recycler gives each batch the scratch of the first, which asks for the same pieces and is no smaller.
type recycler struct {
	Stream
	pieces []core.Addr
	next   int
}

func (r *recycler) Scratch(size int) (core.Addr, error) {
	if r.next == len(r.pieces) {
		piece, err := r.Stream.Scratch(size)
		if err != nil {
			return 0, err
		}
		r.pieces = append(r.pieces, piece)
	}
	r.next++
	return r.pieces[r.next-1], nil
}
