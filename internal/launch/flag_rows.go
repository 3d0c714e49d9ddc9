package launch

import "gotensor/internal/core"

var flagRowsKernels = byType("flag_rows")

func (o Operations) clearFlags(dst core.Addr, count int) error {
	return run(o, "clear_flags", o.grid(count, threads), &clearParams{dst: dst, count: count})
}

func (o Operations) thresholdRows(p core.ThresholdPlan) error {
	x, kernel := p.X, flagRowsKernels[p.X.DType]
	if x.Cols == 0 {
		return o.clearFlags(p.Dst, x.Rows)
	}
	f := &flagRowsParams{dst: p.Dst, x: matrixOf(x), cols: divideBy(x.Cols), limit: limitOf(p.Limit)}
	// A thread for each row reads a column-major input in order. If that leaves the device idle, several share a row.
	if isColumnMajor(x) {
		const leastBytes, blocksPerMultiprocessor = 64, 8
		wanted := ceilDiv(blocksPerMultiprocessor*threads*o.Stream.Multiprocessors(), x.Rows)
		f.path, f.rows, f.slabs = byRow, divideBy(x.Rows), clamp(x.Cols*x.DType.Size()/leastBytes, 1, wanted)
		if f.slabs > 1 {
			if err := o.clearFlags(p.Dst, x.Rows); err != nil {
				return err
			}
		}
		return run(o, kernel, o.grid(x.Rows*f.slabs, threads), f)
	}
	if x.IsCompact() && isAligned(x.Addr) {
		f.path = byPack
	}
	// Spans are whole numbers of packs, and of rows too if those are short enough.
	perPack := packSize / x.DType.Size()
	f.span = batch * threads * perPack
	if f.spanRows = f.span / x.Cols / perPack * perPack; f.spanRows > 0 {
		f.span = f.spanRows * x.Cols
	} else if err := o.clearFlags(p.Dst, x.Rows); err != nil {
		return err
	}
	return run(o, kernel, o.grid(x.Rows*x.Cols, f.span), f)
}
