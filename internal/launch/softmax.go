package launch

import "gotensor/internal/core"

var softmaxKernels = byType("softmax")

// teamFor is the number of threads that gives each one of count items, if a block has enough.
func teamFor(count int) int { return ceilPowerOfTwo(min(count, threads)) }

// Softmax takes one launch for rows of up to 2,048 columns, and three for wider ones.
func (o Operations) Softmax(dst core.Addr, x core.Matrix) error {
	pieces, lanes := ceilDiv(x.Cols, heldPerThread*threads), teamFor(ceilDiv(x.Cols, heldPerThread))
	s := softmaxParams{dst: dst, x: matrixOf(x), lanes: lanes, pieces: divideBy(pieces)}
	kernel, blocks := softmaxKernels[x.DType], o.grid(x.Rows*pieces, threads/lanes)
	if pieces == 1 {
		return run(o, kernel, blocks, &s)
	}
	column := sizeOf[measure]() * x.Rows
	if err := o.scratch(part{&s.ofPiece, column * pieces}, part{&s.ofRow, column}); err != nil {
		return err
	}
	s.pass = measurePieces
	if err := run(o, kernel, blocks, &s); err != nil {
		return err
	}
	join := s
	join.lanes = teamFor(pieces)
	if err := run(o, "join_measures", o.grid(x.Rows, threads/join.lanes), &join); err != nil {
		return err
	}
	s.pass = writePieces
	return run(o, kernel, blocks, &s)
}
