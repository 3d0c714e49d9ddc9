package cpu

import (
	"math"
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

const (
	// placeCost is the cost of counting a row or of moving it to its bucket, as bytes copied.
	placeCost = 32
	// Distinct keys are sorted by digits of at most so many bits, whose buckets fit the second-level cache.
	maxDigitBits = 14
	// A bucket of up to bucketRows is sorted in scratch memory.
	bucketRows = 4 * tileLen
)

func (queue) Group(p core.GroupPlan) error {
	if p.Last <= math.MaxUint32 {
		return group[uint32](&p)
	}
	return group[uint64](&p)
}

// group works on its own copy of the ranks, which no other thread can change between counting and placing.
func group[T uint32 | uint64](p *core.GroupPlan) error {
	memory, err := pool.Alloc(p.Keys.Len * simd.SizeOf[T]())
	if err != nil {
		return err
	}
	defer memory.Release()
	ranks := core.SliceAt[T](memory.Addr, p.Keys.Len)
	if err := workers.Split(rankJob[T]{ranks, asRow(p.Keys), p.Lowest, p.Last}, len(ranks), 16); err != nil {
		return err
	}
	if p.Distinct == nil {
		pass := sortPass[T]{ranks: ranks, mask: ^T(0), starts: core.SliceAt[int](p.Offsets, int(p.Last)+1)}
		if p.Order != 0 {
			pass.to = core.SliceAt[int](p.Order, len(ranks))
		}
		return pass.sort()
	}
	var order []int
	if p.Order != 0 {
		order = core.SliceAt[int](p.Order, len(ranks))
		if err := sortByDigits(order, ranks, max(bits.Len64(p.Last), 1)); err != nil {
			return err
		}
	}
	return writeDistinct(p.Distinct, order, ranks)
}

type rankJob[T uint32 | uint64] struct {
	ranks        []T
	keys         matrix
	lowest, last uint64
}

func (j rankJob[T]) Run(s scratch, from, to int) {
	for ; from < to; from += indexTile {
		s, ranks := s, j.ranks[from:min(from+indexTile, to)]
		keys := packed(&s, j.keys.tile(0, from, 1, len(ranks)), arithmeticType(j.keys.DType))
		for i, key := range core.SliceAt[uint64](keys.Addr, len(ranks)) {
			ranks[i] = T(min(key-j.lowest, j.last))
		}
	}
}

// A sortPass is a counting sort of rows by one digit of their ranks, which may be the whole of them. Each thread
// counts and then places a part of the rows, so ties keep their order.
type sortPass[T uint32 | uint64] struct {
	ranks    []T
	from, to []int // nil for the rows in their order, and for only counting
	shift    int
	mask     T
	starts   []int // gets the position of each digit's first row
	parts    int
	cursors  []int // for each part, a count for each digit and then the next position
	placing  bool
}

func (p sortPass[T]) sort() error {
	// The counts take no more than 4 bytes a row, since one part can keep its own in starts.
	digits := len(p.starts)
	p.parts, p.cursors = 1, p.starts
	if parts := min(workers.Threads(), len(p.ranks)/(2*digits)); parts > 1 {
		memory, err := pool.Alloc(8 * parts * digits)
		if err != nil {
			return err
		}
		defer memory.Release()
		p.parts, p.cursors = parts, core.SliceAt[int](memory.Addr, parts*digits)
	}
	cost := len(p.ranks) / p.parts * placeCost
	if err := workers.Split(p, p.parts, cost); err != nil {
		return err
	}
	position := 0
	for digit := range digits {
		start := position
		for at := digit; at < len(p.cursors); at += digits {
			p.cursors[at], position = position, position+p.cursors[at]
		}
		p.starts[digit] = start
	}
	if p.placing = p.to != nil; !p.placing {
		return nil
	}
	err := workers.Split(p, p.parts, cost)
	if p.parts == 1 { // each start has moved on to the next
		copy(p.starts[1:], p.starts)
		p.starts[0] = 0
	}
	return err
}

func (p sortPass[T]) Run(_ scratch, from, to int) {
	for part := from; part < to; part++ {
		cursors, step := p.cursors[part*len(p.starts):][:len(p.starts)], ceilDiv(len(p.ranks), p.parts)
		start, stop := min(part*step, len(p.ranks)), min((part+1)*step, len(p.ranks))
		if !p.placing {
			clear(cursors)
		}
		ranks, before, after, shift, mask, placing := p.ranks, p.from, p.to, p.shift&63, p.mask, p.placing
		for position := start; position < stop; position++ {
			row := rowAt(before, position)
			next := &cursors[ranks[row]>>shift&mask]
			if placing {
				after[*next] = row
			}
			*next++
		}
	}
}

func rowAt(order []int, position int) int {
	if order == nil {
		return position
	}
	return order[position]
}

// sortByDigits is a radix sort of ranks that have so many bits.
func sortByDigits[T uint32 | uint64](order []int, ranks []T, width int) error {
	digitBits := min(bits.Len(uint(len(ranks))), maxDigitBits)
	passes := ceilDiv(width, digitBits)
	if passes > 2 {
		if sorted, err := sortByBuckets(order, ranks, width, digitBits); sorted || err != nil {
			return err
		}
	}
	width = ceilDiv(width, passes)
	spareLen := len(order) * min(passes-1, 1)
	memory, err := pool.Alloc(8 * (spareLen + 1<<width))
	if err != nil {
		return err
	}
	defer memory.Release()
	room := core.SliceAt[int](memory.Addr, spareLen+1<<width)
	lists := [2][]int{order, room[:spareLen]}
	pass := sortPass[T]{ranks: ranks, mask: 1<<width - 1, starts: room[spareLen:]}
	for left := passes - 1; left >= 0 && err == nil; left-- {
		pass.from, pass.to = pass.to, lists[left%2]
		err = pass.sort()
		pass.shift += width
	}
	return err
}

// sortByBuckets is for wide ranks that are spread evenly, as hashes are. It deals the rows out by their top digit and
// sorts each bucket in the cache, so it looks up each rank once, and not twice for each digit.
func sortByBuckets[T uint32 | uint64](order []int, ranks []T, width, digitBits int) (sorted bool, err error) {
	memory, err := pool.Alloc(8 * (1<<digitBits + 1))
	if err != nil {
		return false, err
	}
	defer memory.Release()
	starts := core.SliceAt[int](memory.Addr, 1<<digitBits+1) // the last is where they end
	if err := (sortPass[T]{ranks: ranks, to: order, shift: width - digitBits, mask: ^T(0), starts: starts}).sort(); err != nil {
		return false, err
	}
	for bucket, end := range starts[1:] {
		if end-starts[bucket] > bucketRows {
			return false, nil
		}
	}
	return true, workers.Split(bucketsJob[T]{order, starts, ranks}, len(starts)-1, (len(ranks)>>digitBits+1)*keepCost)
}

type bucketsJob[T uint32 | uint64] struct {
	order, starts []int
	ranks         []T
}

func (j bucketsJob[T]) Run(s scratch, from, to int) {
	room, spare := takeSlice[candidate](&s, bucketRows), takeSlice[candidate](&s, bucketRows)
	for bucket := from; bucket < to; bucket++ {
		rows := j.order[j.starts[bucket]:j.starts[bucket+1]]
		list := room[:len(rows)]
		for i, row := range rows {
			list[i] = candidate{uint64(j.ranks[row]), row}
		}
		sortCandidates(s, list, spare[:len(list)])
		for i, c := range list {
			rows[i] = c.col
		}
	}
}

func writeDistinct[T uint32 | uint64](result core.Result, order []int, ranks []T) error {
	eachStart := func(offsets []int) (count int) {
		previous := ^ranks[rowAt(order, 0)]
		for position := range ranks {
			rank := ranks[rowAt(order, position)]
			if offsets != nil {
				offsets[count] = position // without a branch: only a start is kept
			}
			count, previous = count+int(simd.Bit(rank != previous)), rank
		}
		return count
	}
	count := eachStart(nil)
	addr, err := result(count + 1)
	if err == nil {
		offsets := core.SliceAt[int](addr, count+1)
		eachStart(offsets)
		offsets[count] = len(ranks)
	}
	return err
}
