package cpu

import "math/bits"

// sortCandidates orders by key, and keeps the order of ties. It is a radix sort from the highest bits in
// which the keys differ, with about a bucket for each candidate, so that one or two levels usually do.
func sortCandidates(list, spare []candidate) {
	const fewest, mostBits = 20, 11
	if len(list) > fewest {
		low, high := list[0].key, list[0].key
		for _, c := range list {
			low, high = min(low, c.key), max(high, c.key)
		}
		if low == high {
			return
		}
		width := min(bits.Len(uint(len(list)))+1, mostBits)
		shift := max(bits.Len64(high-low)-width, 0) & 63
		if width <= 8 {
			distribute(list, spare, make([]int, 1<<8)[:1<<width], low, shift, fewest)
		} else {
			distribute(list, spare, make([]int, 1<<mostBits)[:1<<width], low, shift, fewest)
		}
	}
	for i := 1; i < len(list); i++ {
		c, at := list[i], i
		for ; at > 0 && list[at-1].key > c.key; at-- {
			list[at] = list[at-1]
		}
		list[at] = c
	}
}

// distribute groups the list into buckets, and sorts those that hold more than a few.
func distribute(list, spare []candidate, ends []int, low uint64, shift, few int) {
	for _, c := range list {
		ends[(c.key-low)>>shift]++
	}
	start := 0
	for bucket, count := range ends {
		ends[bucket], start = start, start+count
	}
	for _, c := range list {
		end := &ends[(c.key-low)>>shift]
		spare[*end] = c
		*end++
	}
	start = 0
	for _, end := range ends {
		if end-start > few {
			sortCandidates(spare[start:end], list[start:end])
		}
		start = end
	}
	copy(list, spare)
}
