package cpu

import (
	"sort"

	"gotensor/internal/core"
	"gotensor/internal/cpu/workers"
)

// bounds are segments that are given by offsets. Whatever those hold, its positions lie within the rows.
type bounds struct {
	offsets []int
	rows    int
}

func boundsOf(g core.Segments, rows int) bounds {
	return bounds{core.SliceAt[int](g.Offsets, g.Count+1), rows}
}

func (b *bounds) count() int { return len(b.offsets) - 1 }

func (b *bounds) start(segment int) int { return min(max(b.offsets[segment], 0), b.rows) }

// stop takes the segment's start.
func (b *bounds) stop(segment, start int) int { return min(max(b.offsets[segment+1], start), b.rows) }

// findLong gives the first segment from first on that has at least length rows, or else the count.
func (b *bounds) findLong(first, length int) int {
	for first < b.count() {
		probe := b.start(first) + length - 1
		first += sort.Search(b.count()-first, func(i int) bool { return b.offsets[first+i+1] > probe })
		if first == b.count() || b.stop(first, b.start(first))-b.start(first) >= length {
			break
		}
		first++
	}
	return first
}

// shares cuts the segments [first, last) into parts of about equal work, each row and each segment counting as one.
type shares struct {
	bounds
	first, last int
	work, parts int
}

func (b *bounds) share(first, last int) shares {
	work := max(b.start(last)-b.start(first), 0) + last - first
	return shares{*b, first, last, work, min(sharesPerThread*workers.Threads(), last-first)}
}

// cut gives the first segment of a part.
func (p *shares) cut(part int) int {
	switch {
	case part <= 0:
		return p.first
	case part >= p.parts:
		return p.last
	}
	goal := p.start(p.first) + p.work/p.parts*part + p.work%p.parts*part/p.parts
	return p.first + sort.Search(p.last-p.first, func(i int) bool { return p.start(p.first+i)+i >= goal })
}

// eachPanel takes the items [from, to) of a job that has one for each part of each panel of columns.
func (p *shares) eachPanel(from, to int, visit func(panel, first, last int)) {
	for panel := from / p.parts; panel*p.parts < to; panel++ {
		visit(panel, p.cut(from-panel*p.parts), p.cut(to-panel*p.parts))
	}
}
