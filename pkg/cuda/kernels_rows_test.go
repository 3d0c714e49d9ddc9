//go:build cuda

package cuda_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
)

// mask gives runs of zeros and of any other byte, which may be misaligned.
func (t trial) mask(length int) array {
	longest, on := pick(t, "mean run", 1, 2, 2, 30, 5000, math.MaxInt), t.IntN(2)
	next := func(int) uint64 {
		if t.IntN(longest) == 0 {
			on ^= 1
		}
		return uint64(on * (1 + t.IntN(255)))
	}
	return layOut(core.Bool, core.RowMajor([]int{length}, nil), pick(t, "mask lead", 0, 0, 3), next)
}

func findingRuns(mask array) func(*side) error {
	return func(s *side) error { return s.RowRanges(s.rows(core.Int64, 2), s.mask(mask)) }
}

func filtering(x, mask array) func(*side) error {
	return func(s *side) error { return s.FilterRows(s.rows(x.DType, x.width()), s.rowSource(x), s.mask(mask)) }
}

func copyingRows(x array, ranges []int) func(*side) error {
	return func(s *side) error {
		err := s.CopyRows(core.CopyRowsPlan{
			Result: s.rows(x.DType, x.width()), X: s.rowSource(x),
			Ranges: s.view(compact(core.Int64, listed(ranges), len(ranges))).Addr, Count: len(ranges) / 2,
		})
		if bad, ok := errors.AsType[core.BadRange](err); ok {
			s.report(-1, int(bad))
			return nil
		}
		return err
	}
}

func (t trial) ranges(count, rows, longest int) (ranges []int) {
	for range count {
		start := t.IntN(rows + 1)
		ranges = append(ranges, start, min(start+t.IntN(longest+1), rows))
	}
	return ranges
}

// table gives rows of any type. There may be none, or they may be empty.
func (t trial) table(size int) array {
	rows, cols := t.shape(size)
	shape := []int{rows, cols}
	if t.IntN(15) == 0 {
		shape[t.IntN(2)] = 0
	}
	return t.input(pick(t, "dtype", core.NumericTypes...), t.anyBits, shape...)
}

func TestKernelRowRanges(t *testing.T) {
	property(t, 60, func(t trial) {
		length := pick(t, "length", 0, 1, 16, 512, 4095, 4096, 8192, t.IntN(20000))
		t.matchesCPU(exactly, findingRuns(t.mask(length)))
	})
}

func TestKernelFilterRows(t *testing.T) {
	property(t, 80, func(t trial) {
		x := t.table(20000)
		t.matchesCPU(exactly, filtering(x, t.mask(x.Shape[0])))
	})
}

func TestKernelCopyRows(t *testing.T) {
	property(t, 120, func(t trial) {
		x := t.table(12000)
		rows, longest := x.Shape[0], pick(t, "longest range", 0, 1, 4, x.Shape[0])
		ranges := t.ranges(1+t.IntN(min(30000/(longest*x.Shape[1]+1)+1, 900)), rows, longest)
		if t.IntN(4) == 0 { // whole groups of empty ranges, then all the rows
			ranges = append(append(ranges, make([]int, 1400)...), 0, rows)
		}
		for range pick(t, "spoiled bounds", 0, 0, 0, 2) {
			ranges[t.IntN(len(ranges))] = []int{-1, rows + 1, math.MinInt64, math.MaxInt64, 0}[t.IntN(5)]
		}
		t.matchesCPU(exactly, copyingRows(x, ranges))
	})
}

func TestKernelCopyRowsSaturatesItsTotal(t *testing.T) {
	single := newTrial(t)
	ranges := compact(core.Int64, func(i int) uint64 { return uint64(i%2) << 62 }, 600, 2)
	single.onGPU(func(s *side) error {
		refuse := func(rows int) (core.Addr, error) {
			if rows != math.MaxInt {
				t.Errorf("Result was asked for %d rows", rows)
			}
			return 0, core.ErrMemory
		}
		x := core.Matrix{Addr: s.view(ranges).Addr, DType: core.Int8, Rows: 1 << 62, Cols: 1, ColStride: 1}
		err := s.CopyRows(core.CopyRowsPlan{Result: refuse, X: core.RowSource{Matrix: x}, Ranges: x.Addr, Count: 600})
		if !errors.Is(err, core.ErrMemory) {
			t.Errorf("got %v, want Result's error", err)
		}
		return nil
	})
}

func taking(x, indices array) func(*side) error {
	return func(s *side) error {
		return s.TakeRows(s.planTake(x, indices))
	}
}

func TestKernelTakeRows(t *testing.T) {
	property(t, 60, func(t trial) {
		rows, cols := t.shape(10000)
		x := t.input(pick(t, "dtype", core.NumericTypes...), t.anyBits, rows, cols)
		indexType := pick(t, "index type", integerTypes...)
		lowest, highest := core.IntegerRange(indexType)
		low, high := max(int(lowest), -rows), int(min(highest, uint64(rows-1)))
		index := func(int) uint64 { return uint64(low + t.IntN(high-low+1)) }
		t.matchesCPU(exactly, taking(x, t.input(indexType, index, 1+t.IntN(2*rows))))
	})
}

func (t trial) windowing(dtype core.DType, docs, longest int) func(*side) error {
	offsets := []int{t.IntN(3)}
	for doc := range docs {
		offsets = append(offsets, offsets[doc]+t.IntN(longest+1))
	}
	body := pick(t, "body", 1, 5, 30)
	if longest > 20000 { // a block counts only so many words of a row at a time
		body = 9000
	}
	p := core.WindowsPlan{Docs: docs, Overlap: t.IntN(body/2 + 1), PrefixLen: t.IntN(3), SuffixLen: t.IntN(3)}
	p.Length = body + p.PrefixLen + p.SuffixLen
	tokens, affixes := t.input(dtype, t.anyBits, offsets[docs]), compact(dtype, t.anyBits, p.Length-body+1)
	// Each document's own prefix, if it has one, is no longer than the shared one would be.
	bounds, typed := []int{t.IntN(3)}, t.IntN(2) == 0
	for doc := range docs {
		bounds = append(bounds, bounds[doc]+t.IntN(p.PrefixLen+1))
	}
	prefixes, ownPrefixes := compact(dtype, t.anyBits, bounds[docs]+1), pick(t, "own prefixes", false, true)
	return func(s *side) error {
		if ownPrefixes {
			p.PrefixLen, p.Prefixes, p.PrefixOffsets = 0, s.view(prefixes).Addr, s.integers(bounds)
		}
		p.Tokens, p.Affixes = s.vector(tokens), s.onHost(affixes)
		p.Offsets = s.integers(offsets)
		p.Result = func(windows int) (tables core.WindowTables, err error) {
			count := windows * p.Length
			tables.IDs, tables.Mask, tables.SeqIDs = s.result(dtype, count), s.result(dtype, count), s.result(core.Int64, 3*windows)
			if typed {
				tables.TypeIDs = s.result(dtype, count)
			}
			return tables, nil
		}
		return s.Windows(p)
	}
}

func TestKernelWindows(t *testing.T) {
	property(t, 50, func(t trial) {
		docs := pick(t, "docs", 1, 7, 600)
		longest := pick(t, "longest", 0, 12, 6000/docs)
		t.matchesCPU(exactly, t.windowing(pick(t, "dtype", integerTypes...), docs, longest))
	})
	property(t, 3, func(t trial) { t.matchesCPU(exactly, t.windowing(core.Int16, 2, 30000)) })
}

// At these sizes each block takes several steps of a mask, several groups of ranges, or several runs of ids.
func TestKernelRowsOfLongInputs(t *testing.T) {
	single := largeTrial(t)
	const rows = 1_100_000
	x := compact(core.Int8, single.anyBits, rows, 1)
	mask := compact(core.Bool, func(int) uint64 { return uint64(single.IntN(8) / 7) }, rows)
	single.matchesCPU(exactly, findingRuns(mask))
	single.matchesCPU(exactly, filtering(x, mask))
	single.matchesCPU(exactly, copyingRows(x, slices.Insert(single.ranges(140_000, rows, 2), 9000, 16, 300_000)))
	ids := compact(core.Int32, func(i int) uint64 { return uint64(i % 1_048_576) }, rows)
	single.matchesCPU(exactly, surveying(ids))
}

func softmaxOf(x array) func(*side) error {
	return func(s *side) error { return s.Softmax(s.result(x.DType, x.Size()), s.matrix(x)) }
}

func TestKernelSoftmax(t *testing.T) {
	property(t, 70, func(t trial) {
		dtype := pick(t, "dtype", floatTypes...)
		rows, cols := t.shape(10000)
		if t.IntN(8) == 0 {
			rows, cols = 2, pick(t, "wide cols", 2049, 30522)
		}
		smooth := t.spiked(dtype, t.smooth(dtype, pick(t, "scale", 1.0, 15, 3000)))
		hidden := pick(t, "leading -inf", 0, 0, 2048)
		next := func(i int) uint64 {
			if i < hidden {
				return encode(dtype, math.Inf(-1))
			}
			return smooth(i)
		}
		relative := map[int]float64{2: 1e-5, 4: 1e-5, 8: 1e-13}[dtype.Size()]
		t.matchesCPU(within(dtype, relative, 1), softmaxOf(t.input(dtype, next, rows, cols)))
	})
}

// The pieces of these rows take more than one block to join.
func TestKernelSoftmaxOfManyWideRows(t *testing.T) {
	single := largeTrial(t)
	x := compact(core.Float32, single.smooth(core.Float32, 15), 260, 2049)
	single.matchesCPU(within(x.DType, 1e-5, 1), softmaxOf(x))
}
