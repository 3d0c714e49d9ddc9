package cpu

import (
	"sync/atomic"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// indexCost is the cost of checking an index and of the cache miss that it leads to.
const indexCost = 32

type takeJob struct {
	dst, indices matrix
	x            rowSource
	fill         core.Addr
	lowest       int // of the indices that name a row
	bad          *atomic.Pointer[core.BadIndex]
}

func (queue) TakeRows(p core.TakePlan) error {
	if x := (*matrix)(&p.X.Matrix); isQuick(&p) {
		n, width := p.Indices.Len, x.rowBytes()
		if simd.Active.Gather(p.Dst, x.Addr, p.Indices.Addr, n, x.Rows, width, width, x.pitch()) == n {
			return nil
		}
	}
	j := takeJob{
		dst: compact(p.Dst, p.X.DType, p.Indices.Len, p.X.Width()), indices: asRow(p.Indices),
		x: sourceOf(p.X), fill: p.Fill, bad: new(atomic.Pointer[core.BadIndex]),
	}
	if p.Fill == 0 && p.Indices.DType.IsSigned() {
		j.lowest = -p.X.Rows
	}
	err := splitGathers(&j, &j.x, p.Indices.Len, 2*j.dst.rowBytes()+indexCost)
	if bad := j.bad.Load(); bad != nil {
		return *bad
	}
	return err
}

// isQuick reports whether a small plan needs only one call of a kernel, unless an index is bad.
func isQuick(p *core.TakePlan) bool {
	x := (*matrix)(&p.X.Matrix)
	return p.Fill == 0 && p.Indices.DType == core.Int64 && p.Indices.Stride == 1 && len(p.X.Runs.Shape) == 0 &&
		x.DType != core.String && x.hasDenseRows() && isSmall(p.Indices.Len, 2*x.rowBytes()+indexCost)
}

// Run checks each index and uses it with no second read, since another thread may rewrite it in between. In the
// commonest case one kernel does both. Otherwise, and from a bad index on, it works on a copy of each tile of indices.
func (j takeJob) Run(s scratch, from, to int) {
	if j.lowest < 0 && j.indices.DType == core.Int64 && j.indices.ColStride == 1 && j.x.hasPlainRows() {
		from += j.x.gatherPlain(&j.dst, from, j.indices.at(0, from), to-from)
	}
	buffer := temporary(&s, core.Int64, 1, indexTile)
	for ; from < to; from += indexTile {
		buffer.Cols = min(indexTile, to-from)
		copyTile(s, buffer, j.indices.tile(0, from, 1, buffer.Cols))
		indices := core.SliceAt[int](buffer.Addr, buffer.Cols)
		switch low, high := extremesOf(indices); {
		case j.lowest <= low && high < j.x.Rows:
			if low < 0 {
				for i, index := range indices {
					indices[i] = index + index>>63&j.x.Rows
				}
			}
			j.x.gather(s, &j.dst, from, indices)
		case j.fill != 0:
			j.gatherOrFill(s, from, indices)
		case low < j.lowest:
			j.bad.Store(new(core.BadIndex(low)))
			return
		default:
			j.bad.Store(new(core.BadIndex(high)))
			return
		}
	}
}

// indexTile indices and their copy fit the first-level cache together.
const indexTile = tileLen / 4

func extremesOf(indices []int) (low, high int) {
	if extremes := kernelsOf(core.Int64).Extremes; extremes != nil && len(indices) >= vectorLanes {
		low, high := extremes(addrOf(indices), len(indices))
		return int(low), int(high)
	}
	low, high = indices[0], indices[0]
	for _, index := range indices {
		low, high = min(low, index), max(high, index)
	}
	return low, high
}

// gatherOrFill gathers row 0 in place of the missing rows and then overwrites those, since a branch on each index
// would be mispredicted.
func (j *takeJob) gatherOrFill(s scratch, at int, indices []int) {
	missing, count := core.SliceAt[int](s.Take(8*len(indices)), len(indices)), 0
	for i, index := range indices {
		outside := int(simd.Bit(uint(index) >= uint(j.x.Rows)))
		indices[i] = index & (outside - 1)
		missing[count], count = at+i, count+outside
	}
	if count == len(indices) {
		fillWith(j.dst.at(at, 0), count*j.dst.Cols, j.dst.DType, j.fill)
		return
	}
	j.x.gather(s, &j.dst, at, indices)
	for _, row := range missing[:count] {
		fillWith(j.dst.at(row, 0), j.dst.Cols, j.dst.DType, j.fill)
	}
}

// fillWith sets n elements to the one at value.
func fillWith(dst core.Addr, n int, dtype core.DType, value core.Addr) {
	switch size := dtype.Size(); {
	case dtype == core.String:
		moveStrided[string](dst, value, n, size, 0)
	case n < vectorLanes:
		striders[size](dst, value, n, size, 0)
	default:
		fill(compact(dst, dtype, 1, n), uint64(integerAt(value, dtype)))
	}
}

func (q queue) Fill(p core.CopyPlan) error { return q.Copy(p) }
