package launch

import "gotensor/internal/core"

var softmaxKernels = byType("softmax")

// teamFor is the number of threads that gives each one of count items, if a block has enough.
func teamFor(count int) int { return ceilPowerOfTwo(min(count, threads)) }

// Softmax takes one launch for rows of up to 8 KiB, and three for wider ones.
func (o Operations) Softmax(dst core.Addr, x core.Matrix) error {
	most := heldBytes / x.DType.Size()
	pieces, lanes := 1, teamFor(ceilDiv(x.Cols, most))
	if x.Cols > most*threads { // a warp takes a piece, which needs no barrier
		pieces, lanes = ceilDiv(x.Cols, most*warp), warp
	}
	s := softmaxParams{dst: dst, x: matrixOf(x), lanes: lanes, held: min(ceilDiv(x.Cols, min(lanes, warp)), most), pieces: divideBy(pieces)}
	kernel, blocks := softmaxKernels[x.DType], o.grid(x.Rows*pieces, threads/lanes)
	if pieces == 1 {
		return run(o, kernel, blocks, &s)
	}
	err := o.scratch(part{&s.ofPiece, sizeOf[measure]() * x.Rows * pieces}, part{&s.ofRow, sizeOf[scaling]() * x.Rows})
	if err != nil {
		return err
	}
	s.pass = measurePieces
	if err := run(o, kernel, blocks, &s); err != nil {
		return err
	}
	join := s
	join.lanes = teamFor(ceilDiv(pieces, batch))
	if err := run(o, "join_measures", o.grid(x.Rows, threads/join.lanes), &join); err != nil {
		return err
	}
	s.pass = writePieces
	return run(o, kernel, blocks, &s)
}
