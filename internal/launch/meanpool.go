package launch

import "gotensor/internal/core"

var (
	sumTokensKernels   = byType("sum_tokens")
	finishMeansKernels = byType("finish_means")
)

// MeanPool takes one launch, and a second if it normalizes or if several threads share a column of an item.
func (o Operations) MeanPool(p core.MeanPoolPlan) error {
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
