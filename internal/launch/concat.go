package launch

import "gotensor/internal/core"

var concatKernels = bySize("concat")

const (
	// Up to fewPieces are copied one by one, which takes no more launches than a table of them would.
	fewPieces = 2
	// From largePiece bytes, a piece that is not compact is worth the launch that reads it in the best order.
	largePiece = 1 << 20
)

// Concat takes two launches for any number of pieces, and one more for each that is large and strided, or whose
// strides do not fold to two axes.
func (o Operations) Concat(dst core.Addr, pieces []*core.Array) error {
	var table []concatPiece
	var dims [5 * core.MaxRank]int
	size, combined := 0, 0
	for _, x := range pieces {
		if x.Size() == 0 {
			continue
		}
		place := core.View{Addr: dst, DType: x.DType, Layout: core.RowMajor(x.Shape, dims[:])}
		p := core.PlanCopy(place, x.View, dims[2*core.MaxRank:])
		dst, size = dst.Add(x.Bytes()), x.DType.Size()
		if len(pieces) <= fewPieces || len(p.Shape) > 2 || x.Bytes() >= largePiece && !x.IsCompact() {
			if err := o.Copy(p); err != nil {
				return err
			}
			continue
		}
		last := len(p.Shape) - 1
		// Until the word is known, start holds the piece's own elements.
		next := concatPiece{
			dst: p.Dst, src: p.Src, start: x.Size(),
			cols: divisor{value: p.Shape[last]}, rowStride: last * p.SrcStrides[0], colStride: p.SrcStrides[last],
		}
		if combined |= int(p.Dst|p.Src) | (next.cols.value|next.rowStride)*size; next.colStride != 1 {
			combined |= size
		}
		table = append(table, next)
	}
	if len(table) == 0 {
		return nil
	}
	word, c := widestWord(combined), &concatParams{count: len(table)}
	for i, perWord := 0, word/size; i < len(table); i++ {
		p := &table[i]
		p.start, c.words = c.words, c.words+p.start/perWord
		p.cols, p.rowStride = divideBy(p.cols.value/perWord), p.rowStride/perWord
	}
	var err error
	if c.pieces, err = o.constants(wordsOf[uint64](table)); err != nil {
		return err
	}
	return run(o, concatKernels[word], o.grid(c.words, batch*threads), c)
}
