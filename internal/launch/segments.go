package launch

import (
	"math"
	"math/bits"

	"gotensor/internal/core"
)

var (
	integerOffsetsKernels = bySize("fold_offsets")
	floatOffsetsKernels   = byType("fold_offsets")
	segmentSoftmaxKernels = byType("segment_softmax")
)

const (
	// A lane has at least laneRows rows of an average segment. Fewer would not pay for its bookkeeping.
	laneRows = 32
	// A lane takes 2^pieceStepBits steps through the rows of a piece, and 2^fanBits through the pieces of a later one.
	pieceStepBits, fanBits = 7, 5
	// It may take as few as this, if the device would otherwise be idle.
	fewestSteps = 16
	// Pieces grow longer than that if their partials would take more than both of these.
	partialBytesPerRow, smallPartialBytes = 4, 8 << 20
)

func boundsOf(g core.Segments, rows int) bounds {
	return bounds{offsets: g.Offsets, order: g.Order, count: g.Count, rows: rows}
}

// newWalk sizes teams and pieces from the shape alone, and gives each level its scratch. A lane takes so many rows and
// columns in a step.
func (o Operations) newWalk(g core.Segments, x core.Matrix, rows, cols, accumulator int) (w segmentWalk, err error) {
	w = segmentWalk{bounds: boundsOf(g, x.Rows), cols: x.Cols, teams: divideBy(ceilDiv(x.Cols, cols))}
	wholeRows := max(warp/ceilPowerOfTwo(w.teams.value), 1) // with more lanes, a warp would read only part of each
	w.lanes = min(ceilPowerOfTwo(max(x.Rows/g.Count/laneRows, 1)+1)/2, wholeRows)
	laneBits, slotBytes := bits.TrailingZeros(uint(w.lanes)), x.Cols*accumulator
	w.laneBits = laneBits
	shift := pieceStepBits + laneBits + bits.TrailingZeros(uint(rows))
	if unitThreads := w.teams.value * w.lanes; isBusy(x) && g.Count*unitThreads < busyBlocks*warp {
		// A few long segments get their threads from short pieces.
		for x.Rows>>shift*unitThreads < 2*busyBlocks*warp && 1<<shift > fewestSteps*w.lanes*rows {
			shift--
		}
	}
	for x.Rows>>shift > max(partialBytesPerRow*x.Rows, smallPartialBytes)/slotBytes {
		shift++
	}
	w.ofLevel[0].shift = shift
	var parts []part
	for ; x.Rows>>shift > 0; shift, w.levels = shift+fanBits+laneBits, w.levels+1 {
		w.ofLevel[w.levels].shift = shift
		parts = append(parts, part{&w.ofLevel[w.levels].partials, x.Rows >> shift * slotBytes})
	}
	if w.levels > 0 {
		err = o.scratch(parts...)
	}
	return w, err
}

func (w *segmentWalk) looseMaskAt(level int) uint64 {
	if level == 0 {
		return math.MaxInt64
	}
	return 1<<w.ofLevel[0].shift - 1
}

// runLevel sets a walk, which is part of params, to a level and launches the kernel.
func runLevel[P any](o Operations, kernel string, params *P, w *segmentWalk, level int) error {
	w.level, w.takesPieces, w.units, w.looseMask = level, flag(level < w.levels), w.bounds.count, w.looseMaskAt(level)
	if level < w.levels {
		w.units = w.bounds.rows >> w.ofLevel[level].shift
	}
	// Few threads go in small blocks, so that they reach every multiprocessor.
	all := w.units * w.teams.value * w.lanes
	size := clamp(all/busyBlocks/warp*warp, warp, threads)
	w.isNarrow = flag(all+size <= math.MaxInt32)
	return runOn(o, kernel, ceilDiv(all, size), size, params)
}

// reduceByOffsets takes one launch, and one more for each level of pieces. A detection then takes its other two steps.
func (o Operations) reduceByOffsets(p *core.ReducePlan) (err error) {
	x, dtype, kernel := p.X, p.DstType(), integerOffsetsKernels[p.X.DType.Size()]
	if x.DType.IsFloat() {
		kernel = floatOffsetsKernels[x.DType]
	}
	r := &offsetsParams{dst: p.Dst, dstType: int(dtype), dstSize: dtype.Size(), x: matrixOf(x)}
	var accumulator int
	if r.options, accumulator, r.empty = foldOf(p); p.Detects() {
		r.empty, _ = extremeBits(dtype)
	}
	rows, cols := 1, batch
	if x.Cols <= batch/2 || p.Segments.Order != 0 {
		rows, cols = batch, 1
	}
	if r.walk, err = o.newWalk(p.Segments, x, rows, cols, accumulator); err != nil {
		return err
	}
	r.placeBatches(x, rows)
	for level := 0; level <= r.walk.levels && err == nil; level++ {
		if level == r.walk.levels && r.walk.lanes == 1 && p.Segments.Order == 0 {
			r.plainRows = r.walk.looseMaskAt(level)
		}
		err = runLevel(o, kernel, r, &r.walk, level)
	}
	if err != nil || !p.Detects() {
		return err
	}
	probs := core.Matrix{Addr: p.Dst, DType: dtype, Rows: p.Segments.Count, Cols: x.Cols, RowStride: x.Cols, ColStride: 1}
	if err = o.Sigmoid(p.Dst, probs); err != nil {
		return err
	}
	return o.Threshold(core.ThresholdPlan{Dst: p.Detection.Keep, X: probs, Limit: p.Detection.Limit, ByRow: true})
}

// placeBatches says which elements a lane takes in a step: so many rows, or else columns. That changes no sum, so it may
// depend on alignment.
func (r *offsetsParams) placeBatches(x core.Matrix, rows int) {
	size, lanes, teams := x.DType.Size(), r.walk.lanes, r.walk.teams.value
	r.batchRows, r.stepRows = lanes*flag(rows > 1), lanes*rows
	r.stepBytes = -r.stepRows * x.RowStride * size
	if rows == 1 && x.ColStride == 1 && widestWord(int(x.Addr)|(x.Cols|x.RowStride)*size) > size {
		converts := r.options.kind == extreme && r.dstType != r.options.inputType
		r.pairs, r.storesPairs = 1, flag(widestWord(int(r.dst)) > r.dstSize && !converts)
	}
	for k := range batch {
		if rows == 1 {
			r.batchCols[k] = k>>r.pairs<<r.pairs*teams + k&r.pairs
		}
		r.batchBytes[k] = (r.batchCols[k]*x.ColStride - k*r.batchRows*x.RowStride) * size
	}
}

// SegmentSoftmax takes the launches of a reduction by offsets, and one more if there are pieces.
func (o Operations) SegmentSoftmax(dst core.Addr, x core.Matrix, segments core.Segments) (err error) {
	s, kernel := &segmentSoftmaxParams{dst: dst, x: matrixOf(x)}, segmentSoftmaxKernels[x.DType]
	if s.walk, err = o.newWalk(segments, x, 1, 1, sizeOf[measure]()); err == nil && s.walk.levels > 0 {
		s.ofSegment, err = o.Stream.Scratch(x.Rows >> s.walk.ofLevel[0].shift * x.Cols * sizeOf[measure]())
	}
	for level := 0; level <= s.walk.levels && err == nil; level++ {
		err = runLevel(o, kernel, s, &s.walk, level)
	}
	if err != nil || s.walk.levels == 0 {
		return err
	}
	s.writesPieces = 1
	return runLevel(o, kernel, s, &s.walk, 0)
}
