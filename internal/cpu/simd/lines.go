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
	FirstRow           int // what Down calls the first row
	DstGap, SrcGap     int // between the tables of DownStreams. DstGap is that of Found too.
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
	k.Of[core.Bool].Sweepers[Sum] = plainSweeper(Sum, func(x uint8) uint64 { return uint64(Bit(x != 0)) })
	addHalfSweepers(&k.Of[core.Float16], core.Float16Bits.Float32)
	addHalfSweepers(&k.Of[core.BFloat16], core.BFloat16Bits.Float32)
}

func addHalfSweepers[T ~uint16](t *Typed, widen func(T) float32) {
	t.Sweepers[Max] = plainSweeper(Max, func(x uint16) float32 { return widen(T(x)) })
	t.Sweepers[Min] = plainSweeper(Min, func(x uint16) float32 { return widen(T(x)) })
	t.Sweepers[Sum] = plainSweeper(Sum, func(x uint16) float64 { return float64(widen(T(x))) })
}

func addSweepersOf[T, Total Number](k *Kernels, dtype core.DType) {
	t, size := &k.Of[dtype], dtype.Size()
	for _, op := range []Combine{Max, Min} {
		along := func(p Sweep) {
			foldRun := t.Reducers[op].FoldRun
			for row := range p.Rows {
				foldRun(p.Dst.Add(row*size), p.Src.Add(row*p.Stride), p.Cols)
			}
		}
		t.Sweepers[op] = sweeper(along, func(p Sweep) {
			t.Reducers[op].Fold(p.Dst, p.Src, p.Rows, p.Cols, p.Stride)
		})
		t.Locators[op] = sweeper(func(p Sweep) {
			along(p)
			for row := range p.Rows {
				*At[int](p.Found.Add(8 * row)) = t.FirstMatch(p.Src.Add(row*p.Stride), p.Dst.Add(row*size), p.Cols, size)
			}
		}, func(p Sweep) { locateDown[T](p, op) })
	}
	t.Sweepers[Sum] = plainSweeper[T, Total](Sum, nil)
}

func sweeper(along, down func(Sweep)) Sweeper {
	return Sweeper{along, down, func(p Sweep) {
		for range Streams {
			down(p)
			p.Dst, p.Found, p.Src = p.Dst.Add(p.DstGap), p.Found.Add(p.DstGap), p.Src.Add(p.SrcGap)
		}
	}}
}

// plainSweeper converts each element with widen or, if that is nil, as Go does.
func plainSweeper[T, Acc Number](op Combine, widen func(T) Acc) Sweeper {
	along := func(p Sweep) {
		for row := range p.Rows {
			*At[Acc](p.Dst.Add(row * SizeOf[Acc]())) = foldRow(op, core.SliceAt[T](p.Src.Add(row*p.Stride), p.Cols), widen)
		}
	}
	return sweeper(along, func(p Sweep) {
		results := core.SliceAt[Acc](p.Dst, p.Cols)
		for row := range p.Rows {
			foldInto(op, results, core.SliceAt[T](p.Src.Add(row*p.Stride), p.Cols), widen)
		}
	})
}

func foldInto[T, Acc Number](op Combine, results []Acc, values []T, widen func(T) Acc) {
	for i, x := range values[:len(results)] {
		results[i] = combine(op, results[i], widened(x, widen))
	}
}

func widened[T, Acc Number](x T, widen func(T) Acc) Acc {
	if widen != nil {
		return widen(x)
	}
	return Acc(x)
}

func foldRow[T, Acc Number](op Combine, values []T, widen func(T) Acc) (result Acc) {
	if op != Sum {
		result = widened(values[0], widen)
	}
	if op != Sum || len(values) <= ShortRow {
		for _, x := range values {
			result = combine(op, result, widened(x, widen))
		}
		return result
	}
	var sums [SumLanes]Acc
	for ; len(values) > 0; values = values[min(len(values), SumLanes):] {
		foldInto(Sum, sums[max(SumLanes-len(values), 0):], values, widen)
	}
	return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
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
