package launch

import "gotensor/internal/core"

// CumulativeSum takes one launch for lines of up to 1,024 elements along the last axis or 32 along another, and two
// more each time that the length grows by that factor.
func (o Operations) CumulativeSum(l core.Lines) error {
	dtype, lines := l.Starts.SrcType, core.Count(l.Starts.Shape)
	s := &scanParams{
		src: l.Starts.Src, srcType: int(dtype), dstType: int(l.Starts.DstType), srcSize: dtype.Size(),
		signBit: signBit(dtype), highestByte: orderOf(dtype).highestByte, isFloat: flag(dtype.IsFloat()),
		length: l.Len, dstStride: l.DstStride, srcStride: l.SrcStride, lanes: 1, lines: divideBy(lines),
	}
	s.starts.set(l.Starts)
	// The order of a sum depends on the destination, and so on the shape alone.
	if l.DstStride < warp {
		s.lanes = min(ceilPowerOfTwo(l.Len), warp)
	}
	s.pieces = ceilDiv(l.Len, s.lanes*scanSteps)
	if s.pieces > 1 {
		if err := o.scanTotals(s); err != nil {
			return err
		}
	}
	s.dst = l.Starts.Dst
	return o.runScan(s)
}

func (o Operations) runScan(s *scanParams) error {
	return runOn(o, "scan_pieces", o.grid(s.pieces*s.lines.value, smallBlock/s.lanes), smallBlock, s)
}

// scanTotals leaves the sum of each line up to the end of each piece in s.totals.
func (o Operations) scanTotals(s *scanParams) error {
	totals := core.View{DType: core.Uint64, Layout: core.RowMajor([]int{s.pieces, s.lines.value}, nil)}
	if s.isFloat != 0 {
		totals.DType = core.Float64
	}
	running := totals
	if err := o.scratch(part{&totals.Addr, totals.Bytes()}, part{&running.Addr, totals.Bytes()}); err != nil {
		return err
	}
	s.totals = totals.Addr
	if err := o.runScan(s); err != nil {
		return err
	}
	s.totals = running.Addr
	return o.CumulativeSum(core.PlanLines(running, totals, 0))
}

// Range takes one launch.
func (o Operations) Range(p core.RangePlan) error {
	return run(o, "arange", o.grid(p.Len, batch*threads), &arangeParams{
		dst: p.Dst, dstType: int(p.DType), size: p.DType.Size(), isFloat: flag(p.DType.IsFloat()), length: p.Len,
		first: p.First, second: p.Second, step: p.Step,
	})
}
