package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// The corpus is read once for each batch of up to batchQueries queries. By then the arithmetic takes longer.
	batchQueries = 24
	// The scores of stripRows rows are offered to the shortlists together. With a power of two, the kernels' streams
	// would compete for the same sets of the cache.
	stripRows = 500
	// Each thread gets a few tasks, so that a slow one holds up little.
	tasksForAThread = 8
)

// A searchJob has a task for each batch of queries and each part of the corpus. Its results have K columns for each part.
type searchJob struct {
	core.SearchPlan
	scores, rows matrix
	batch, parts int
	room         int // of a shortlist
}

func (q queue) Search(p core.SearchPlan) error {
	queries, corpus, budget := p.Queries.Rows, matrix(p.Corpus), p.ScratchBudget()/2
	j := searchJob{SearchPlan: p, room: min(corpus.Rows, 2*p.K+16)}
	listBytes := j.room * simd.SizeOf[candidate]()
	j.batch = min(queries, batchQueries, max(budget/Threads()/listBytes-1, 1))
	batches := ceilDiv(queries, j.batch)
	j.batch = ceilDiv(queries, batches)
	j.parts = max(min(ceilDiv(tasksForAThread*Threads(), batches), corpus.Rows/max(4*p.K, stripRows), budget/(12*queries*p.K)), 1)
	j.scores, j.rows = compact(p.Scores, core.Float32, queries, j.parts*p.K), compact(p.Rows, core.Int64, queries, j.parts*p.K)
	if j.parts > 1 {
		memory, err := pool.Alloc(12 * j.rows.len())
		if err != nil {
			return err
		}
		defer memory.Release()
		j.rows.Addr, j.scores.Addr = memory.Addr, memory.Addr.Add(8*j.rows.len())
	}
	cost := min(corpus.Rows/j.parts, 1<<20) * (min(corpus.Cols, 1<<20) + 16) * (j.batch + 3)
	if err := workers.SplitWith(j, batches*j.parts, cost, (j.batch+1)*listBytes); err != nil || j.parts == 1 {
		return err
	}
	// The parts are in order, so a tie that goes to the lower column goes to the lower row.
	if err := q.TopK(core.TopKPlan{Values: p.Scores, Indices: p.Rows, X: core.Matrix(j.scores), K: p.K}); err != nil {
		return err
	}
	best := core.SliceAt[int](p.Rows, queries*p.K)
	for i, col := range best {
		best[i] = *simd.At[int](j.rows.at(i/p.K, col))
	}
	return nil
}

func (j searchJob) Run(s scratch, from, to int) {
	for task := from; task < to; task++ {
		j.searchPart(s, task/j.parts*j.batch, task%j.parts)
	}
}

func (j *searchJob) searchPart(s scratch, firstQuery, part int) {
	all, corpus := matrix(j.Queries), matrix(j.Corpus)
	queries, partRows := all.rows(firstQuery, firstQuery+j.batch), corpus.Rows/j.parts
	start, stop := part*partRows, (part+1)*partRows
	if part == j.parts-1 {
		stop = corpus.Rows
	}
	var lists [batchQueries]shortlist
	spare := takeSlice[candidate](&s, j.room)
	for i := range queries.Rows {
		lists[i] = shortlist{k: j.K, kept: takeSlice[candidate](&s, j.room)[:0], spare: spare, bound: math.MaxUint64}
	}
	scorer := newScorer(&s, queries, j.Cosine)
	// A shortlist's bound tightens quickly at first, so the strips start small.
	for row, rows := start, (j.room+4)&^3; row < stop; row, rows = row+rows, 2*rows {
		rows = min(rows, stripRows)
		scores := scorer.score(s, corpus.rows(row, min(row+rows, stop)))
		for i := range queries.Rows {
			lists[i].consider(s, scores.rows(i, i+1), row)
		}
	}
	for i := range queries.Rows {
		lists[i].prune(s)
		scores := core.SliceAt[float32](j.scores.at(firstQuery+i, part*j.K), j.K)
		rows := core.SliceAt[int](j.rows.at(firstQuery+i, part*j.K), j.K)
		for place, found := range lists[i].kept {
			scores[place], rows[place] = float32(floatOfKey(found.key)), found.col
		}
	}
}
