package cpu

import (
	"sort"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/workers"
)

// maxChunks bounds the partial results that a pass over a vector keeps.
const maxChunks = 1024

// tallyGrain is the fewest ranges or documents that are worth a count of their own.
const tallyGrain = 256

// A counter says how many rows of a result come from its items [from, to).
type counter interface {
	count(s scratch, from, to int) int
}

// A tally is the first pass of an operation whose result's size depends on the data. It lets the second pass
// be shared out by rows of the result, however unevenly the items produce them.
type tally struct {
	memory *core.Storage
	chunk  int
	before []int // the rows that come before each chunk, then the total; nil if there is one chunk
	sum    int
}

// newTally counts chunks that are a multiple of grain items. The caller releases the tally's memory.
func newTally[C counter](c C, items, grain, cost int) (tally, error) {
	chunk := max(ceilDiv(items, maxChunks*grain), 1) * grain
	chunks := ceilDiv(items, chunk)
	memory, err := pool.Alloc(8 * (chunks + 1))
	if err != nil {
		return tally{}, err
	}
	t := tally{memory: memory, chunk: chunk, before: core.SliceAt[int](memory.Addr, chunks+1)}
	if err := workers.Split(tallyJob[C]{c, t, items}, chunks, chunk*cost); err != nil {
		memory.Release()
		return tally{}, err
	}
	t.before[0] = 0
	for i := range chunks {
		t.before[i+1] = saturatingAdd(t.before[i], t.before[i+1])
	}
	t.sum = t.before[chunks]
	return t, nil
}

type tallyJob[C counter] struct {
	counter C
	tally
	items int
}

func (j tallyJob[C]) Run(s scratch, from, to int) {
	for i := from; i < to; i++ {
		j.before[i+1] = j.counter.count(s, i*j.chunk, min((i+1)*j.chunk, j.items))
	}
}

func (t *tally) total() int { return t.sum }

// seek gives the first item of the chunk that produces a row, and how many rows it produces before that one.
func (t *tally) seek(row int) (item, skip int) {
	if t.before == nil {
		return 0, row
	}
	index := sort.SearchInts(t.before, row+1) - 1
	return index * t.chunk, row - t.before[index]
}
