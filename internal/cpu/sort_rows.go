package cpu

import (
	"math"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// sortJob sorts each row on one thread.
type sortJob struct {
	core.SortPlan
	batchRows int // short rows are packed together
}

func (queue) Sort(p core.SortPlan) error {
	j := sortJob{p, max(tileLen/p.X.Cols, 1)}
	if err := core.CheckShape([]int{4, j.batchRows, p.X.Cols}, core.Int64); err != nil {
		return err
	}
	return workers.SplitWith(j, p.X.Rows, keepCost*p.X.Cols, 2*j.batchRows*p.X.Cols*simd.SizeOf[candidate]())
}

func (j sortJob) Run(s scratch, from, to int) {
	all, room := matrix(j.X), j.batchRows*j.X.Cols
	buffer := core.SliceAt[candidate](s.Take(2*room*simd.SizeOf[candidate]()), 2*room)
	for row := from; row < to; row += j.batchRows {
		s, x := s, all.rows(row, min(row+j.batchRows, to))
		if x.Rows > 1 {
			x = packed(&s, x, x.DType)
		}
		list, spare := buffer[:x.len()], buffer[room:]
		j.findKeys(s, list, x)
		// The spare half is free again when the order is known.
		order := core.SliceAt[int](addrOf(spare), len(list))
		for start := 0; start < len(list); start += x.Cols {
			sortCandidates(s, list[start:start+x.Cols], spare[:x.Cols])
		}
		if j.Indices != 0 {
			indices := core.SliceAt[int](j.Indices.Add(8*row*x.Cols), len(list))
			for start := 0; start < len(list); start += x.Cols {
				for i := start; i < start+x.Cols; i++ {
					indices[i] = list[i].col - start
				}
			}
		}
		if j.Values != 0 {
			for i, c := range list {
				order[i] = c.col
			}
			column := matrix{x.Addr, x.DType, len(list), 1, x.ColStride, 1}
			gatherRows(s, j.Values.Add(row*x.rowBytes()), column, order)
		}
	}
}

// findKeys takes one row, or several that are compact, and numbers their elements in turn.
func (j *sortJob) findKeys(s scratch, list []candidate, x matrix) {
	last, least := simd.Max, uint64(math.MaxUint64)
	if j.Descending {
		last = simd.Min
	}
	x.Rows, x.Cols = 1, len(list)
	for start := 0; start < len(list); start += tileLen {
		s := s
		values := packed(&s, x.tile(0, start, 1, tileLen), arithmeticType(x.DType))
		if values.DType == core.Float32 {
			j.findFloat32Keys(s, list[start:start+values.Cols], values.Addr, start)
			least = 0
			continue
		}
		for i := range values.Cols {
			key := ^rankAt(values.Addr, values.DType, i, last)
			list[start+i], least = candidate{key, start + i}, min(least, key)
		}
	}
	for i := 0; least != 0 && i < len(list); i++ { // small integers of both signs would differ in every bit
		list[i].key -= least
	}
}

func (j *sortJob) findFloat32Keys(s scratch, list []candidate, values core.Addr, first int) {
	const nan = math.MaxInt32
	keys, sign := takeSlice[int32](&s, len(list)), 1-2*int32(simd.Bit(j.Descending))
	simd.Active.OrderKeys(addrOf(keys), values, len(keys))
	for i, key := range keys {
		if key != nan {
			key *= sign
		}
		list[i] = candidate{uint64(uint32(key) ^ 1<<31), first + i}
	}
}
