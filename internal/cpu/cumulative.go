package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// cumulativeJob adds up each line from its start, on one thread. Its items are the panels of each table.
type cumulativeJob struct {
	tables
	panelCols, panels int
}

func (queue) CumulativeSum(l core.Lines) error {
	j := cumulativeJob{tables: tablesOf(l), panelCols: max(tileLen/l.Len, 1)}
	if !j.liesAlongLines() {
		j.panelCols = max(j.panelCols, prefetchedColumns)
	}
	j.panels = ceilDiv(j.cols(), j.panelCols)
	const elementCost = 16
	return workers.Split(j, j.count*j.panels, l.Len*min(j.panelCols, j.cols())*elementCost)
}

func (j cumulativeJob) Run(s scratch, from, to int) {
	dstType, work := j.Starts.DstType, j.Starts.DstType
	if work.IsFloat() && (work != core.Float32 || j.Starts.SrcType != work) {
		work = core.Float64
	}
	for item := from; item < to; item++ {
		src, offset := j.at(item / j.panels)
		dst := matrix{j.Starts.Dst.Add(offset * dstType.Size()), dstType, src.Rows, src.Cols, j.DstStride, j.dstColStride()}
		s, col := s, item%j.panels*j.panelCols
		cols := min(j.panelCols, src.Cols-col)
		carries := core.SliceAt[carry](s.Take(cols*carrySize), cols)
		clear(carries)
		for row, step := 0, max(tileLen/cols, lineRows); row < src.Rows; row += step {
			s, x, out := s, src.tile(row, col, step, cols), dst.tile(row, col, step, cols)
			lines, target := packed(&s, x.transposed(), work), out.transposed()
			sums := workspaceFor(&s, target, work)
			switch {
			case work == core.Float32:
				accumulate[float32](sums, lines, core.SliceAt[float64](addrOf(carries), cols))
			case dstType == core.Float64:
				accumulateCompensated(sums, lines, carries)
			case work == core.Float64:
				accumulate[float64](sums, lines, core.SliceAt[float64](addrOf(carries), cols))
			default:
				accumulate[uint64](sums, lines, core.SliceAt[uint64](addrOf(carries), cols))
			}
			if target.isByColumn() {
				storeSums(s, out, sums.transposed())
			} else {
				storeSums(s, target, sums)
			}
		}
	}
}

// A carry is a line's sum so far, and what rounding has lost from it.
type carry struct{ sum, lost float64 }

const carrySize = 16

// accumulate takes compact tables with a row for each line.
func accumulate[T simd.Number, Total float64 | uint64](sums, lines matrix, carries []Total) {
	for line, sum := range carries {
		out := core.SliceAt[T](sums.at(line, 0), lines.Cols)
		for i, x := range core.SliceAt[T](lines.at(line, 0), lines.Cols)[:len(out)] {
			sum += Total(x)
			out[i] = T(sum)
		}
		carries[line] = sum
	}
}

// accumulateCompensated uses Knuth's two-sum, since float64 has no wider type to add in.
func accumulateCompensated(sums, lines matrix, carries []carry) {
	for line, c := range carries {
		out := core.SliceAt[float64](sums.at(line, 0), lines.Cols)
		for i, x := range core.SliceAt[float64](lines.at(line, 0), lines.Cols)[:len(out)] {
			both := c.sum + x
			added := both - c.sum
			if lost := (c.sum - (both - added)) + (x - added); lost == lost { // an infinite sum makes it NaN
				c.lost += lost
			}
			c.sum, out[i] = both, both+c.lost
		}
		carries[line] = c
	}
}
