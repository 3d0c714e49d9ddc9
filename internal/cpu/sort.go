package cpu

import (
	"math/bits"

	"gotensor/internal/core"
)

const (
	// Up to insertionSorted candidates are sorted by insertion.
	insertionSorted = 32
	// maxRadixBits keeps a pass's buckets within the first-level cache.
	maxRadixBits = 12
)

// sortCandidates orders by key, and keeps the order of ties. Comparisons would be mispredicted, so it is a
// radix sort, over only the bits in which the keys differ.
func sortCandidates(s scratch, list, spare []candidate) {
	if len(list) <= insertionSorted {
		insertionSort(list)
		return
	}
	var differing uint64
	for _, c := range list {
		differing |= c.key ^ list[0].key
	}
	if differing == 0 {
		return
	}
	low, high := bits.TrailingZeros64(differing), bits.Len64(differing)
	passes := ceilDiv(high-low, min(bits.Len(uint(len(list))), maxRadixBits))
	width := ceilDiv(high-low, passes)
	buckets := core.SliceAt[int](s.Take(8<<width), 1<<width)
	for pass := range passes {
		distribute(spare, list, buckets, uint(low+pass*width))
		list, spare = spare, list
	}
	if passes%2 == 1 {
		copy(spare, list)
	}
}

func distribute(dst, src []candidate, buckets []int, shift uint) {
	clear(buckets)
	mask, start := uint64(len(buckets)-1), 0
	for i := range src {
		buckets[src[i].key>>(shift%64)&mask]++
	}
	for bucket, count := range buckets {
		buckets[bucket], start = start, start+count
	}
	for _, c := range src {
		next := &buckets[c.key>>(shift%64)&mask]
		dst[*next] = c
		*next++
	}
}

func insertionSort(list []candidate) {
	for i, c := range list {
		for ; i > 0 && list[i-1].key > c.key; i-- {
			list[i] = list[i-1]
		}
		list[i] = c
	}
}
