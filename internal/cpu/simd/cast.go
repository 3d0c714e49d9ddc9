package simd

import (
	"math"

	"gotensor/internal/core"
)

func (k *Kernels) addCasts() {
	addSource[int8](&k.Of[core.Int8])
	addSource[int16](&k.Of[core.Int16])
	addSource[int32](&k.Of[core.Int32])
	addSource[int64](&k.Of[core.Int64])
	addSource[uint8](&k.Of[core.Uint8])
	addSource[uint16](&k.Of[core.Uint16])
	addSource[uint32](&k.Of[core.Uint32])
	addSource[uint64](&k.Of[core.Uint64])
	addSource[float32](&k.Of[core.Float32])
	addSource[float64](&k.Of[core.Float64])
	addTruth[float32](k, core.Float32)
	addTruth[uint8](k, core.Int8, core.Uint8)
	addTruth[uint16](k, core.Int16, core.Uint16)
	addTruth[uint32](k, core.Int32, core.Uint32)
	addTruth[uint64](k, core.Int64, core.Uint64)
	k.Of[core.Float16].CastTo[core.Float32] = fromFloat16
	k.Of[core.BFloat16].CastTo[core.Float32] = fromBFloat16
}

func addTruth[D Number](k *Kernels, dtypes ...core.DType) {
	for _, dtype := range dtypes {
		k.Of[core.Bool].CastTo[dtype] = fromBool[D]
	}
}

func addSource[S Number](t *Typed) {
	t.CastTo = [dtypeCount]Map{
		core.Int8: toInteger[S, int8](core.Int8), core.Uint8: toInteger[S, uint8](core.Uint8),
		core.Int16: toInteger[S, int16](core.Int16), core.Uint16: toInteger[S, uint16](core.Uint16),
		core.Int32: toInteger[S, int32](core.Int32), core.Uint32: toInteger[S, uint32](core.Uint32),
		core.Int64: toInteger[S, int64](core.Int64), core.Uint64: toInteger[S, uint64](core.Uint64),
		core.Float32: convert[S, float32], core.Float64: convert[S, float64], core.Bool: toBool[S],
		core.Float16:  each(func(x S) core.Float16Bits { return core.ToFloat16(widen(x)) }),
		core.BFloat16: each(func(x S) core.BFloat16Bits { return core.ToBFloat16(widen(x)) }),
	}
}

func convert[S, D Number](dst, src addr, n int) {
	out, x := denseAt[D](dst), denseAt[S](src)
	for i := range unrolled(n) {
		*out.at(i) = D(*x.at(i))
	}
}

func toBool[S Number](dst, src addr, n int) {
	out, x := denseAt[bool](dst), denseAt[S](src)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) != 0
	}
}

func fromBool[D Number](dst, src addr, n int) {
	out, x := denseAt[D](dst), denseAt[uint8](src)
	for i := range unrolled(n) {
		*out.at(i) = D(Bit(*x.at(i) != 0))
	}
}

func fromFloat16(dst, src addr, n int) {
	out, x := denseAt[float32](dst), denseAt[core.Float16Bits](src)
	for i := range unrolled(n) {
		*out.at(i) = x.at(i).Float32()
	}
}

func fromBFloat16(dst, src addr, n int) {
	out, x := denseAt[float32](dst), denseAt[core.BFloat16Bits](src)
	for i := range unrolled(n) {
		*out.at(i) = x.at(i).Float32()
	}
}

func isFloat[T Number]() bool { return T(1)/2 != 0 }

func toInteger[S Number, D Integer](dtype core.DType) Map {
	if !isFloat[S]() {
		return convert[S, D]
	}
	lowest, highest := core.IntegerRange(dtype)
	r := saturation[S, D]{S(lowest), S(highest), D(lowest), D(highest)}
	return func(dst, src addr, n int) { r.cast(dst, src, n) }
}

// A saturation is an integer type's range. As a float, high may round up, to the first value that does not fit.
type saturation[S Number, D Integer] struct {
	low, high       S
	lowest, highest D
}

func (r saturation[S, D]) cast(dst, src addr, n int) {
	out, in := denseAt[D](dst), denseAt[S](src)
	for i := range unrolled(n) {
		if x := *in.at(i); x > r.low && x < r.high {
			*out.at(i) = D(x)
		} else {
			*out.at(i) = r.beyond(x)
		}
	}
}

func (r saturation[S, D]) beyond(x S) D {
	if x >= r.high {
		return r.highest
	}
	if x <= r.low {
		return r.lowest
	}
	return 0
}

// widen gives a float64 that rounds to a 16-bit float as x itself would: the low bits of an integer that
// float64 cannot hold are folded into one that it can, so that no near tie becomes a tie.
func widen[S Number](x S) float64 {
	if isFloat[S]() || math.Abs(float64(x)) < 1<<53 {
		return float64(x)
	}
	const low = 1<<12 - 1
	return float64(S(uint64(x)&^low | uint64(Bit(uint64(x)&low != 0))<<11))
}
