package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// integerAt widens an integer, or gives the bits of any other element.
func integerAt(a core.Addr, dtype core.DType) int64 {
	switch dtype {
	case core.Int64, core.Uint64, core.Float64:
		return *simd.At[int64](a)
	case core.Int32:
		return int64(*simd.At[int32](a))
	case core.Uint32, core.Float32:
		return int64(*simd.At[uint32](a))
	case core.Int16:
		return int64(*simd.At[int16](a))
	case core.Int8:
		return int64(*simd.At[int8](a))
	case core.Uint8, core.Bool:
		return int64(*simd.At[uint8](a))
	case core.Uint16, core.Float16, core.BFloat16:
		return int64(*simd.At[uint16](a))
	case core.String:
	}
	panic("cannot read the bits of " + dtype.String())
}

// integerLoops are the loops that read or write integers of one type in place.
type integerLoops interface {
	survey(v core.Vector, from, to int) core.Survey
	less(a, b int64) bool
	add(v core.Vector, addend uint64, from, to int)
	seqIDs(p core.SeqIDsPlan, from, to int)
}

type integers[T simd.Integer] struct{}

var loopsOf = [...]integerLoops{
	core.Int8: integers[int8]{}, core.Uint8: integers[uint8]{},
	core.Int16: integers[int16]{}, core.Uint16: integers[uint16]{},
	core.Int32: integers[int32]{}, core.Uint32: integers[uint32]{},
	core.Int64: integers[int64]{}, core.Uint64: integers[uint64]{},
}

func (queue) SeqIDs(p core.SeqIDsPlan) error {
	const rowCost = 3 * 8 // three stores, which take as long for any integer type
	return workers.Split(seqIDsJob(p), p.Rows, rowCost)
}

type seqIDsJob core.SeqIDsPlan

func (j seqIDsJob) Run(_ scratch, from, to int) {
	loopsOf[j.DType].seqIDs(core.SeqIDsPlan(j), from, to)
}

func (integers[T]) seqIDs(p core.SeqIDsPlan, from, to int) {
	rows, id, last := core.SliceAt[[3]T](p.Dst, to)[from:], T(p.Start)+T(from), T(p.Last)
	for i := range rows {
		rows[i][0], rows[i][1], rows[i][2] = id+T(i), 0, last
	}
}

func (queue) Add(v core.Vector, addend uint64) error {
	return workers.Split(addJob{v, addend}, v.Len, 2*vectorCost(v))
}

// vectorCost counts the bytes between elements too, since memory comes in whole cache lines.
func vectorCost(v core.Vector) int { return min(max(abs(v.Stride), 1)*v.DType.Size(), cacheLine) }

type addJob struct {
	v      core.Vector
	addend uint64
}

func (j addJob) Run(_ scratch, from, to int) { loopsOf[j.v.DType].add(j.v, j.addend, from, to) }

func (integers[T]) add(v core.Vector, addend uint64, from, to int) {
	stride := v.Stride * v.DType.Size()
	if add := simd.Active.Add[v.DType.Size()]; add != nil && v.Stride == 1 {
		add(v.Addr.Add(from*stride), addend, to-from)
		return
	}
	for at, end := v.Addr.Add(from*stride), v.Addr.Add(to*stride); at != end; at = at.Add(stride) {
		*(*T)(at.Pointer()) += T(addend)
	}
}

func (queue) Survey(v core.Vector) (core.Survey, error) {
	loops, chunk := loopsOf[v.DType], max(ceilDiv(v.Len, maxChunks), 2*tileLen)
	if v.Len <= chunk {
		return loops.survey(v, 0, v.Len), nil
	}
	chunks := ceilDiv(v.Len, chunk)
	memory, err := pool.Alloc(chunks * simd.SizeOf[core.Survey]())
	if err != nil {
		return core.Survey{}, err
	}
	defer memory.Release()
	parts := core.SliceAt[core.Survey](memory.Addr, chunks)
	if err := workers.Split(surveyJob{v, chunk, parts}, chunks, chunk*vectorCost(v)); err != nil {
		return core.Survey{}, err
	}
	whole := parts[0]
	for _, part := range parts[1:] {
		if loops.less(part.Min, whole.Min) {
			whole.Min = part.Min
		}
		if loops.less(whole.Max, part.Max) {
			whole.Max = part.Max
		}
		if whole.Decrease < 0 {
			whole.Decrease = part.Decrease
		}
	}
	return whole, nil
}

type surveyJob struct {
	v     core.Vector
	chunk int
	parts []core.Survey
}

func (j surveyJob) Run(_ scratch, from, to int) {
	for i := from; i < to; i++ {
		// Chunks overlap by one, to see a decrease between them.
		j.parts[i] = loopsOf[j.v.DType].survey(j.v, max(i*j.chunk-1, 0), min((i+1)*j.chunk, j.v.Len))
	}
}

func (integers[T]) less(a, b int64) bool { return T(a) < T(b) }

func (integers[T]) survey(v core.Vector, from, to int) core.Survey {
	stride, index := v.Stride*v.DType.Size(), from+1
	first := v.Addr.Add(from * stride)
	if ascending := kernelsOf(v.DType).Ascending; ascending != nil && v.Stride >= 1 && v.Stride <= 4 {
		index = from + max(ascending(first, to-from, v.Stride), 1)
	}
	at := v.Addr.Add(index * stride)
	low, high := *(*T)(first.Pointer()), *(*T)(at.Add(-stride).Pointer())
	for ; index < to && *(*T)(at.Pointer()) >= high; index, at = index+1, at.Add(stride) {
		high = *(*T)(at.Pointer())
	}
	decrease := index
	if index == to {
		decrease = -1
	}
	if extremes := kernelsOf(v.DType).Extremes; extremes != nil && v.Stride == 1 && to-index >= vectorLanes {
		restLow, restHigh := extremes(at, to-index)
		low, high, index = min(low, T(restLow)), max(high, T(restHigh)), to
	}
	for ; index < to; index, at = index+1, at.Add(stride) {
		value := *(*T)(at.Pointer())
		low, high = min(low, value), max(high, value)
	}
	return core.Survey{Min: int64(low), Max: int64(high), Decrease: decrease}
}

// saturatingAdd takes two numbers that are not negative.
func saturatingAdd(a, b int) int { return int(min(uint(a)+uint(b), math.MaxInt)) }
