package launch

import "gotensor/internal/core"

var (
	sumTokensKernels   = byType("sum_tokens")
	finishMeansKernels = byType("finish_means")
	normalizeKernels   = byType("normalize")
	poolModes          = [...]poolMode{core.PoolMax: poolMax, core.PoolFirst: poolFirst, core.PoolLast: poolLast}
)

// Normalize takes one launch.
func (o Operations) Normalize(dst core.Addr, x core.Matrix) error {
	const forEachThread = 8
	params := &normalizeParams{dst: dst, x: matrixOf(x), lanes: teamFor(ceilDiv(x.Cols, forEachThread))}
	return run(o, normalizeKernels[x.DType], o.grid(x.Rows, threads/params.lanes), params)
}

// Pool takes one launch, and a second if it normalizes or if several threads share a column of a mean.
func (o Operations) Pool(p core.PoolPlan) error {
	if p.Mode == core.PoolMean {
		return o.meanPool(p)
	}
	x, lanes := p.Hidden, ceilPowerOfTwo(min(p.Hidden.Cols, warp))
	params := &pickTokensParams{
		mode: poolModes[p.Mode], dst: p.Dst, hidden: matrixOf(x), size: x.DType.Size(), order: orderOf(x.DType),
		items: p.Items, itemStride: p.ItemStride, mask: p.Mask, lanes: lanes, slabs: divideBy(ceilDiv(x.Cols, lanes)),
	}
	if err := run(o, "pick_tokens", o.grid(p.Items*params.slabs.value, 1), params); err != nil || !p.Normalize {
		return err
	}
	return o.Normalize(p.Dst, p.Result())
}

func (o Operations) meanPool(p core.PoolPlan) error {
	const (
		wantedThreads = 1 << 19 // the same on every device, so that every device adds in the same order
		maxShares     = 1024
		minShareBytes = 128 // a share leaves 8 bytes for each column
	)
	x, size := p.Hidden, p.Hidden.DType.Size()
	packs := ceilDiv(x.Cols*size, packSize)
	// Narrow tokens are shared out in any case, so that a warp reads neighbouring ones.
	wanted := max(wantedThreads/(p.Items*packs), warp/packs)
	shares := clamp(min(wanted, x.Rows*size/minShareBytes), 1, maxShares)
	params := &meanPoolParams{
		dst: p.Dst, hidden: matrixOf(x), items: p.Items, itemStride: p.ItemStride, mask: p.Mask,
		packs: divideBy(packs), shares: divideBy(shares), lanes: teamFor(x.Cols), normalizes: flag(p.Normalize),
		isPacked: flag(hasPackedRows(x) && p.ItemStride*size%packSize == 0),
	}
	joins := shares > 1 || p.Normalize
	if joins {
		column := 8 * p.Items * shares
		if err := o.scratch(part{&params.sums, column * x.Cols}, part{&params.counts, column}); err != nil {
			return err
		}
	}
	if err := run(o, sumTokensKernels[x.DType], o.grid(p.Items*shares*packs, threads), params); err != nil || !joins {
		return err
	}
	return run(o, finishMeansKernels[x.DType], o.grid(p.Items, threads/params.lanes), params)
}
