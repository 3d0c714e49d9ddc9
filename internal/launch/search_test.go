package launch

import (
	"testing"

	"gotensor/internal/core"
)

func TestSearchTakesSixteenBytesForARowAndNeverWaits(t *testing.T) {
	for _, rows := range []int{150_000, 1 << 33} {
		for _, queries := range []int{1, 16, 1000} {
			for _, k := range []int{1, 10, 700, 3000} {
				p := core.SearchPlan{Queries: table(core.Float32, queries, 384), Corpus: table(core.Int8, rows, 384), K: k}
				if got := record(t, 100, func(o Operations) error { return o.Search(p) }); got.scratch > 16*rows || got.waits > 0 {
					t.Errorf("%d of %d rows for %d queries: %d bytes and %d waits", k, rows, queries, got.scratch, got.waits)
				}
			}
		}
	}
}

func TestSearchLaunchesAsOftenForSixteenQueriesAsForOne(t *testing.T) {
	for _, queries := range []int{1, 16} {
		p := core.SearchPlan{Queries: table(core.Float32, queries, 384), Corpus: table(core.Float32, 150_000, 384), K: 10}
		if got := len(record(t, 100, func(o Operations) error { return o.Search(p) }).launches); got != 7 {
			t.Errorf("%d queries take %d launches, want 7", queries, got)
		}
	}
}
