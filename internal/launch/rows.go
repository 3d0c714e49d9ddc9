package launch

import (
	"math/bits"

	"gotensor/internal/core"
)

// span is how many words of a size a block should take: a power of two that leaves about a block for each multiprocessor.
func (o Operations) span(words, size int) int {
	share := max(words/o.fewestBlocks(), threads)
	return min(1<<(bits.Len(uint(share))-1), spanBytes/size)
}

// widthOf counts an empty row as one word.
func widthOf(cols int) rowWidth {
	return rowWidth{cols: divideBy(max(cols, 1)), step: divideBySmall(clamp(cols, 1, stepWords))}
}

// set regroups rows into the widest words that fit them, and gives the word's size.
func (m *rowMove) set(dst core.Addr, x core.RowSource) (word int) {
	size := x.DType.Size()
	word = size
	if x.ColStride == 1 {
		combined := x.Cols | x.RowStride
		for _, stride := range x.Runs.Strides {
			combined |= stride
		}
		word = widestWord(int(dst|x.Addr) | combined*size)
		x.Cols, x.RowStride = x.Cols/(word/size), x.RowStride/(word/size)
	}
	m.dst, m.x, m.width = dst, matrixOf(x.Matrix), widthOf(x.Width())
	if runAxes := len(x.Runs.Shape); runAxes > 0 {
		m.row.count, m.row.axis[0] = 1+runAxes, axis{length: divideBy(x.Cols), srcStride: x.ColStride}
		for i, length := range x.Runs.Shape {
			m.row.axis[runAxes-i] = axis{length: divideBy(length), srcStride: x.Runs.Strides[i] / (word / size)}
		}
	}
	return word
}
