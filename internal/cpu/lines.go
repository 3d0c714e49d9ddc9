package cpu

import (
	"slices"

	"gotensor/internal/core"
)

// tables groups lines into tables that have a column for each.
type tables struct {
	core.Lines
	axis  int // the one of Starts that runs across a table
	count int
}

// tablesOf takes the lines that lie closest together, unless that makes tables too small to be worth finding.
func tablesOf(l core.Lines) tables {
	shape, strides := l.Starts.Shape, l.Starts.SrcStrides
	axis := len(shape) - 1
	for other, stride := range strides {
		if stride != 0 && (abs(stride) < abs(strides[axis]) || strides[axis] == 0) {
			axis = other
		}
	}
	if shape[axis]*l.Len < 2*smallTable {
		axis = slices.Index(shape, slices.Max(shape))
	}
	return tables{l, axis, core.Count(shape) / shape[axis]}
}

// at gives a table, and the distance in elements to its first line in the destination.
func (t *tables) at(index int) (src matrix, dstOffset int) {
	p, srcOffset := &t.Starts, 0
	for axis := len(p.Shape) - 1; index > 0; axis-- {
		if axis != t.axis {
			srcOffset += index % p.Shape[axis] * p.SrcStrides[axis]
			dstOffset += index % p.Shape[axis] * p.DstStrides[axis]
			index /= p.Shape[axis]
		}
	}
	return matrix{p.Src.Add(srcOffset * p.SrcType.Size()), p.SrcType, t.Len, t.cols(), t.SrcStride, p.SrcStrides[t.axis]}, dstOffset
}

func (t *tables) cols() int         { return t.Starts.Shape[t.axis] }
func (t *tables) dstColStride() int { return t.Starts.DstStrides[t.axis] }

// liesAlongLines reports whether a line's own elements are closer together than its neighbours.
func (t *tables) liesAlongLines() bool {
	return t.cols() == 1 || abs(t.SrcStride) < abs(t.Starts.SrcStrides[t.axis])
}
