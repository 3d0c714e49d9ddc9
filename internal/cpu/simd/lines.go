package simd

import "gotensor/internal/core"

// Streams is the number of distant places that the kernels of a [Sweeper] read by turns. One core cannot fetch a
// single stream as fast as memory delivers.
const Streams = 4

// A row of up to ShortRow floats is added in sequence. A longer one is dealt out to SumLanes sums, with any remainder
// going to the last of them, and the second half of the sums is then added to the first until one is left.
const ShortRow, SumLanes = 32, 8

// A Sweep is one call of a [Sweeper]'s kernels, on a table with dense rows. Distances are in bytes.
type Sweep struct {
	Dst, Found, Src    addr
	Rows, Cols, Stride int
	FirstRow           int  // what Down calls the first row
	DstGap, SrcGap     int  // between the tables of DownStreams. DstGap is that of Found too.
	Prefetches         bool // which slows a table that is in the cache
}

// A Sweeper reduces a table along either axis. Sums have 64 bits, and extremes of 16-bit floats are float32.
// One that locates also writes to Found where each
// extreme, or else NaN, first comes.
type Sweeper struct {
	// Along writes a result for each row, and an int64 column.
	Along func(Sweep)
	// Down combines each row in turn with the accumulators at Dst. It locates only among elements of 4 bytes or more,
	// and its row numbers have their size.
	Down func(Sweep)
	// DownStreams is Down for as many tables as there are Streams.
	DownStreams func(Sweep)
}

// addSweepers builds on k's own kernels for one run or one row, so a type that has only those is still vectorised.
func (k *Kernels) addSweepers() {
	addSweepersOf[float32, float64](k, core.Float32)
	addSweepersOf[float64, float64](k, core.Float64)
	addSweepersOf[int8, uint64](k, core.Int8)
	addSweepersOf[uint8, uint64](k, core.Uint8)
	addSweepersOf[int16, uint64](k, core.Int16)
	addSweepersOf[uint16, uint64](k, core.Uint16)
	addSweepersOf[int32, uint64](k, core.Int32)
	addSweepersOf[uint32, uint64](k, core.Uint32)
	addSweepersOf[int64, uint64](k, core.Int64)
	addSweepersOf[uint64, uint64](k, core.Uint64)
	addSweepersOf[uint8, uint64](k, core.Bool)
	k.Of[core.Bool].Sweepers[Sum] = wideningSweeper[[Sum]byte](func(x uint8) uint64 { return uint64(Bit(x != 0)) })
	addHalfSweepers(&k.Of[core.Float16], core.Float16Bits.Float32)
	addHalfSweepers(&k.Of[core.BFloat16], core.BFloat16Bits.Float32)
}

func addHalfSweepers[T ~uint16](t *Typed, widen func(T) float32) {
	t.Sweepers[Max] = wideningSweeper[[Max]byte](func(x uint16) float32 { return widen(T(x)) })
	t.Sweepers[Min] = wideningSweeper[[Min]byte](func(x uint16) float32 { return widen(T(x)) })
	t.Sweepers[Sum] = wideningSweeper[[Sum]byte](func(x uint16) float64 { return float64(widen(T(x))) })
}

func addSweepersOf[T, Total Number](k *Kernels, dtype core.DType) {
	t, size := &k.Of[dtype], dtype.Size()
	for _, op := range []Combine{Max, Min} {
		alongShort := [...]func(Sweep){Max: alongShortRows[[Max]byte, T, T], Min: alongShortRows[[Min]byte, T, T]}[op]
		along := func(p Sweep) {
			if p.Cols <= ShortRow {
				alongShort(p)
				return
			}
			foldRun := t.Reducers[op].FoldRun
			for row := range p.Rows {
				foldRun(p.Dst.Add(row*size), p.Src.Add(row*p.Stride), p.Cols)
			}
		}
		t.Sweepers[op] = sweeper(along, func(p Sweep) {
			t.Reducers[op].Fold(p.Dst, p.Src, p.Rows, p.Cols, p.Stride)
		})
		t.Locators[op] = sweeper(func(p Sweep) {
			if along(p); p.Cols <= ShortRow && dtype != core.Bool {
				locateInShortRows[T](p)
				return
			}
			for row := range p.Rows {
				*At[int](p.Found.Add(8 * row)) = t.FirstMatch(p.Src.Add(row*p.Stride), p.Dst.Add(row*size), p.Cols, size)
			}
		}, func(p Sweep) { locateDown[T](p, op) })
	}
	t.Sweepers[Sum] = sweeper(sumAlong[T, Total], func(p Sweep) { fold[[Sum]byte, T, Total](p.Dst, p.Src, p.Rows, p.Cols, p.Stride) })
}

func sweeper(along, down func(Sweep)) Sweeper {
	return Sweeper{along, down, func(p Sweep) {
		for range Streams {
			down(p)
			p.Dst, p.Found, p.Src = p.Dst.Add(p.DstGap), p.Found.Add(p.DstGap), p.Src.Add(p.SrcGap)
		}
	}}
}

// alongShortRows folds four rows at once, each in sequence. The last row stands in for any that are missing.
func alongShortRows[Op operator, T, Acc Number](p Sweep) {
	out, last := denseAt[Acc](p.Dst), p.Rows-1
	for row := 0; row <= last; row += 4 {
		second, third, fourth := min(row+1, last), min(row+2, last), min(row+3, last)
		w, x := denseAt[T](p.Src.Add(row*p.Stride)), denseAt[T](p.Src.Add(second*p.Stride))
		y, z := denseAt[T](p.Src.Add(third*p.Stride)), denseAt[T](p.Src.Add(fourth*p.Stride))
		var a, b, c, d Acc
		col := 0
		if !isSum[Op]() {
			a, b, c, d, col = Acc(*w.at(0)), Acc(*x.at(0)), Acc(*y.at(0)), Acc(*z.at(0)), 1
		}
		for ; col < p.Cols; col++ {
			a, b = combined[Op](a, Acc(*w.at(col))), combined[Op](b, Acc(*x.at(col)))
			c, d = combined[Op](c, Acc(*y.at(col))), combined[Op](d, Acc(*z.at(col)))
		}
		*out.at(row), *out.at(second), *out.at(third), *out.at(fourth) = a, b, c, d
	}
}

func locateInShortRows[T Number](p Sweep) {
	extremes, found := denseAt[T](p.Dst), denseAt[int](p.Found)
	for row := range p.Rows {
		*found.at(row) = firstInShortRow(denseAt[T](p.Src.Add(row*p.Stride)), p.Cols, *extremes.at(row))
	}
}

func sumAlong[T, Acc Number](p Sweep) {
	if p.Cols <= ShortRow {
		alongShortRows[[Sum]byte, T, Acc](p)
		return
	}
	for row := range p.Rows {
		var a, b, c, d, e, f, g, h Acc
		x := core.SliceAt[T](p.Src.Add(row*p.Stride), p.Cols)
		for ; len(x) >= SumLanes; x = x[SumLanes:] {
			a, b, c, d = a+Acc(x[0]), b+Acc(x[1]), c+Acc(x[2]), d+Acc(x[3])
			e, f, g, h = e+Acc(x[4]), f+Acc(x[5]), g+Acc(x[6]), h+Acc(x[7])
		}
		sums := [SumLanes]Acc{a, b, c, d, e, f, g, h}
		for i, rest := range x {
			sums[SumLanes-len(x)+i] += Acc(rest)
		}
		*denseAt[Acc](p.Dst).at(row) = sumOfLanes(&sums)
	}
}

func sumOfLanes[T Number](sums *[SumLanes]T) T {
	return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

// wideningSweeper is for elements that Go cannot convert by itself.
func wideningSweeper[Op operator, T, Acc Number](widen func(T) Acc) Sweeper {
	along := func(p Sweep) {
		for row := range p.Rows {
			*denseAt[Acc](p.Dst).at(row) = foldWidened[Op](core.SliceAt[T](p.Src.Add(row*p.Stride), p.Cols), widen)
		}
	}
	return sweeper(along, func(p Sweep) {
		results := core.SliceAt[Acc](p.Dst, p.Cols)
		for row := range p.Rows {
			foldWidenedInto[Op](results, core.SliceAt[T](p.Src.Add(row*p.Stride), p.Cols), widen)
		}
	})
}

func foldWidenedInto[Op operator, T, Acc Number](results []Acc, values []T, widen func(T) Acc) {
	for i, x := range values[:len(results)] {
		results[i] = combined[Op](results[i], widen(x))
	}
}

func foldWidened[Op operator, T, Acc Number](values []T, widen func(T) Acc) (result Acc) {
	if !isSum[Op]() {
		result = widen(values[0])
	}
	if !isSum[Op]() || len(values) <= ShortRow {
		for _, x := range values {
			result = combined[Op](result, widen(x))
		}
		return result
	}
	var sums [SumLanes]Acc
	for ; len(values) > 0; values = values[min(len(values), SumLanes):] {
		foldWidenedInto[Op](sums[max(SumLanes-len(values), 0):], values, widen)
	}
	return sumOfLanes(&sums)
}

func locateDown[T Number](p Sweep, op Combine) {
	extremes := core.SliceAt[T](p.Dst, p.Cols)
	for row := range p.Rows {
		for col, x := range core.SliceAt[T](p.Src.Add(row*p.Stride), len(extremes)) {
			if best := extremes[col]; best != best || op == Max && x <= best || op == Min && x >= best {
				continue
			}
			if extremes[col] = x; SizeOf[T]() == 4 {
				*At[int32](p.Found.Add(4 * col)) = int32(p.FirstRow + row)
			} else {
				*At[int](p.Found.Add(8 * col)) = p.FirstRow + row
			}
		}
	}
}
