package cpu

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// The sizes at which the code changes path. A new constant of that kind belongs in one of these lists.
var (
	// A vector holds 4 to 64 elements.
	vectorEdges = []int{4, 8, 16, 32, 64}
	columnEdges = around(append(vectorEdges,
		narrowTile, wideFold, wideIntegerCols, locatedCols, longRow, narrowCols, groupedCols, tileLen/minTileRows, panelCols, wideTile, meanPoolCols, tileLen,
		longAxis, minInterleaved, vectorLanes, narrowSoftmax, shortSoftmax, prefetchedColumns,
		searchedBytes, searchedBytes/8, skipLen, insertionSorted, minSlotBytes/4, maxSlotBytes/4, longRun)...)
	rowEdges = around(append(vectorEdges,
		minTileRows, transposedTileRows, maxTileRows, simd.ShortRow, locatedRows, tallColumn, walkedIDs, wideLeaf, narrowLeaf, rowBlock, tileLen,
		longAxis, minInterleaved, lineRows, longRow, minTurnedRows)...)
)

// around gives each size with the one below and the one above.
func around(sizes ...int) (all []int) {
	for _, size := range sizes {
		all = append(all, size-1, size, size+1)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// overShapes is property, and then a case at each edge, in which t.shape gives that width or height.
func overShapes(t *testing.T, check func(trial)) {
	property(t, check)
	for axis, edges := range [][]int{rowEdges, columnEdges} {
		for _, edge := range edges {
			t.Run(fmt.Sprint(edge, " ", []string{"rows", "columns"}[axis]), func(t *testing.T) {
				at := seeded(t, edge)
				at.edge[axis] = edge
				check(at)
			})
		}
	}
}

// Random ids seldom give a segment of just the length at which another path takes over.
func TestReduceSegmentsAtEachEdge(t *testing.T) {
	for _, cols := range []int{1, 2, 3, narrowTile + 1, wideFold + 1, groupedCols, panelCols + 1} {
		panel := min(cols, panelCols)
		lengths := around(2, longRowsOf(panel), simd.RunChains*leafSteps, leafRows(panel))
		if panel >= groupedCols {
			lengths = append(lengths, around(2*leafRows(panel))...)
		}
		if cols == narrowTile+1 {
			lengths = append(lengths, around(locatedRows)...)
		}
		if cols <= 3 {
			lengths = append(lengths, around(append(vectorEdges, firstProbe, tallColumn, longRowsOf(panel)+walkedIDs)...)...)
		}
		for _, op := range core.ReduceOps {
			for i, dtype := range core.NumericTypes {
				if op == core.ReduceMean && !dtype.IsFloat() || cols > 1 && (i+cols+int(op))%4 != 0 {
					continue
				}
				t.Run(fmt.Sprint(op, cols, dtype), func(t *testing.T) { seeded(t, i).verifyLengths(op, dtype, cols, lengths) })
			}
		}
	}
}

func TestReduceAtTheEdgeOfHuge(t *testing.T) {
	for _, cols := range []int{1, 10, groupedCols + 2} {
		for _, op := range []core.ReduceOp{core.ReduceSum, core.ReduceArgmax} {
			huge := hugePieces * max(pieceLen/cols, minPieceRows)
			seeded(t, cols).verifyLengths(op, core.Float32, cols, []int{huge - 1, 2, huge})
		}
	}
}

func (t trial) verifyLengths(op core.ReduceOp, dtype core.DType, cols int, lengths []int) {
	var segments []int
	var ids []int64
	for segment, i := range t.random.Perm(len(lengths)) {
		segments = append(segments, slices.Repeat([]int{segment}, lengths[i])...)
		ids = append(ids, slices.Repeat([]int64{int64(segment)}, lengths[i])...)
	}
	t.verifyReduce(core.ReducePlan{
		Op: op, X: core.Matrix(t.table(dtype, len(ids), cols)),
		Segments: core.Segments{Count: len(lengths), IDs: t.vector(pick(t, "id type", integerTypes...), ids)},
	}, segments)
}

func TestDetectAtEachWidth(t *testing.T) {
	for _, cols := range columnEdges {
		for i, dtype := range floatTypes {
			t.Run(fmt.Sprint(cols, dtype), func(t *testing.T) {
				at := seeded(t, cols+i)
				at.verifyDetect(at.table(dtype, 3, cols), dtype)
			})
		}
	}
}

func TestTopKAtEachEdge(t *testing.T) {
	for _, dtype := range core.NumericTypes {
		searched := searchedBytes / comparedType(dtype).Size()
		for _, cols := range around(searched, popMaxWork/popMaxK, tileLen, 2*leafRows(1)) {
			t.Run(fmt.Sprint(cols, dtype), func(t *testing.T) {
				at := seeded(t, cols)
				x := at.table(dtype, 1+min(tileLen/cols, 4), cols)
				at.verifyTopK(x, 1)
				if cols <= tileLen/4 {
					at.verifyTopK(x, min(popMaxK+at.random.IntN(2), cols))
				}
			})
		}
	}
}

// Values that keep rising flood the shortlist, which then takes its bound from a sample.
func TestTopKOfRisingValues(t *testing.T) {
	property(t, func(t trial) {
		x := t.output(pick(t, "dtype", allTypes...), 1, tileLen+1+t.random.IntN(2*tileLen))
		plateau, peak := pick(t, "plateau", 1, 3, 70), pick(t, "peak", x.Cols, x.Cols/2)
		for col := range x.Cols {
			value := float64((peak-abs(peak-col))/plateau - 100)
			if col > x.Cols/2 && t.random.IntN(5*x.Cols) == 0 {
				value = []float64{math.Inf(1), math.NaN()}[col%2]
			}
			setBits(x.at(0, col), x.DType, cast(x.DType, core.Float64, math.Float64bits(value)))
		}
		t.verifyTopK(x, pick(t, "k", 1, 2, 5, 70))
	})
}

func TestCopyBatchesOfSmallTables(t *testing.T) {
	property(t, func(t trial) {
		rows := pick(t, "rows", 2, 2, 3, 8)
		cols := pick(t, "cols", 2, 2, 5, (smallTable-1)/rows, ceilDiv(smallTable, rows))
		batch := pick(t, "batch", 2, tileLen/rows/cols, tileLen/rows/cols+1, 1+t.random.IntN(8000/rows/cols))
		t.verifyCopy(pick(t, "shape", []int{batch, rows, cols}, []int{3, batch, rows, cols}, []int{rows, batch, cols}))
	})
}

func TestCopyBatchOfStrings(t *testing.T) {
	texts, turned := onHeap(8), onHeap(8)
	copy(texts, []string{"a", "b", "c", "d", "e", "f", "g", "h"})
	dst := core.View{Addr: addrOf(turned), DType: core.String, Layout: core.RowMajor([]int{2, 2, 2}, nil)}
	src := core.View{Addr: addrOf(texts), DType: core.String, Layout: core.Layout{Shape: dst.Shape, Strides: []int{4, 1, 2}}}
	if err := q.Copy(core.PlanCopy(dst, src, nil)); err != nil || fmt.Sprint(turned) != "[a c b d e g f h]" {
		t.Fatalf("got %v and %v from %v", turned, err, texts)
	}
}
