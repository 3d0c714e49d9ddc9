package simd

// installAlong takes the kernels for long and short rows. The second may be nil, and needs a few rows and two columns.
func (s *Sweeper) installAlong(long, short func(Sweep)) {
	plain := s.Along
	s.Along = func(p Sweep) {
		switch {
		case p.Cols > ShortRow:
			long(p)
		case short != nil && p.Rows >= 4 && p.Cols >= 2:
			p.Prefetches = p.Prefetches && p.Stride <= 64 // it fetches one cache line of each row
			short(p)
		default:
			plain(p)
		}
	}
}

// wideSweeps is for a kernel whose last vector overlaps the one before, which changes no extreme.
func wideSweeps(entry *func(Sweep), vector func(Sweep), lanes int) {
	plain := *entry
	*entry = func(p Sweep) {
		if p.Cols < lanes {
			plain(p)
			return
		}
		vector(p)
	}
}

// wholeSweeps is for sums, where the columns after the last whole vector are left to the plain twin.
func wholeSweeps(entry *func(Sweep), vector func(Sweep), size int) {
	plain := *entry
	*entry = func(p Sweep) {
		rest := p
		if p.Cols &^= 3; p.Cols > 0 {
			vector(p)
		}
		if rest.Cols -= p.Cols; rest.Cols > 0 {
			rest.Dst, rest.Src = p.Dst.Add(8*p.Cols), p.Src.Add(size*p.Cols)
			plain(rest)
		}
	}
}
