package launch

import "gotensor/internal/core"

var (
	poolTokensKernels = byType("pool_tokens")
	joinSharesKernels = byType("join_shares")
	normalizeKernels  = byType("normalize")
)

// Normalize takes one launch.
func (o Operations) Normalize(dst core.Addr, x core.Matrix) error {
	const bytesForAThread = 64
	params := &normalizeParams{dst: dst, x: matrixOf(x), lanes: teamFor(ceilDiv(x.Cols*x.DType.Size(), bytesForAThread))}
	size := max(params.lanes, smallBlock)
	return runOn(o, normalizeKernels[x.DType], o.grid(x.Rows, size/params.lanes), size, params)
}

// Pool takes one launch, and a second if it normalizes or if several blocks share a column.
func (o Operations) Pool(p core.PoolPlan) error {
	if p.Mode == core.PoolMean || p.Mode == core.PoolMax {
		return o.foldTokens(p)
	}
	x := p.Hidden
	params := &pickTokensParams{
		dst: p.Dst, hidden: matrixOf(x), size: x.DType.Size(), items: p.Items, itemStride: p.ItemStride, mask: p.Mask,
		picksLast: flag(p.Mode == core.PoolLast), lanes: teamFor(ceilDiv(max(x.Rows, x.Cols), batch)),
	}
	if err := run(o, "pick_tokens", o.grid(p.Items, threads/params.lanes), params); err != nil || !p.Normalize {
		return err
	}
	return o.Normalize(p.Dst, p.Result())
}

// tokenTakers is the number of threads that take turns at the tokens of one column. It depends on the shape alone, so
// that every device adds in the same order.
func tokenTakers(units, tokens int) int {
	const (
		wantedThreads          = 1 << 18
		fairTokens, fewTokens  = 8, 2 // for a thread; the latter only so that every multiprocessor has a block
		mostTokens, mostTakers = 4096, 1 << 15
	)
	wanted := min(wantedThreads/units, tokens/fairTokens)
	busy := min(ceilDiv(busyBlocks*threads, units), tokens/fewTokens)
	return clamp(max(wanted, busy, tokens/mostTokens), 1, mostTakers)
}

func (o Operations) foldTokens(p core.PoolPlan) error {
	x, size := p.Hidden, p.Hidden.DType.Size()
	packs := ceilDiv(x.Cols*size, packSize)
	takers := tokenTakers(p.Items*packs, x.Rows)
	depth := min(ceilPowerOfTwo(takers), warp) // which leaves neighbouring threads 128 bytes of a token
	shares := ceilDiv(takers, depth)
	params := &poolParams{
		dst: p.Dst, hidden: matrixOf(x), items: p.Items, itemStride: p.ItemStride, mask: p.Mask,
		packs: divideBy(packs), shares: divideBy(shares), depth: depth, lanes: teamFor(x.Cols), normalizes: flag(p.Normalize),
		isPacked: flag(hasPackedRows(x) && p.ItemStride*size%packSize == 0),
	}
	fold := core.ReducePlan{Op: core.ReduceMean, X: x}
	if p.Mode == core.PoolMax {
		fold.Op = core.ReduceMax
	}
	var accumulator int
	params.options, accumulator, _ = foldOf(&fold)
	joins := shares > 1 || p.Normalize
	if joins {
		rows := p.Items * shares
		if err := o.scratch(part{&params.partials, rows * x.Cols * accumulator}, part{&params.counts, 8 * rows}); err != nil {
			return err
		}
	}
	if err := run(o, poolTokensKernels[x.DType], o.grid(p.Items*shares*packs, threads/depth), params); err != nil || !joins {
		return err
	}
	return run(o, joinSharesKernels[x.DType], o.grid(p.Items, threads/params.lanes), params)
}
