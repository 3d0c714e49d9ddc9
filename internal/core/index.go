package core

// SelectorKind tells the entries of a basic index apart.
type SelectorKind int

// The kinds of selector. The values are those of gt_selector_kind in gotensor.h.
const (
	SelectRange SelectorKind = iota
	SelectOne
	SelectNewAxis
	SelectEllipsis
)

// Selector is one entry of a NumPy-style basic index. SelectOne keeps its position in Start.
type Selector struct {
	Kind              SelectorKind
	Start, Stop, Step int
}

// Index applies a basic index. The new layout lies in buffer if that has room for twice its rank.
func (v *View) Index(selectors []Selector, buffer []int) (View, error) {
	var counts [SelectEllipsis + 1]int
	for _, s := range selectors {
		if s.Kind < SelectRange || s.Kind > SelectEllipsis {
			return View{}, Errorf(ErrValue, "unknown kind of selector %d", s.Kind)
		}
		counts[s.Kind]++
	}
	indexed := counts[SelectRange] + counts[SelectOne]
	rank := len(v.Shape) - counts[SelectOne] + counts[SelectNewAxis]
	switch {
	case counts[SelectEllipsis] > 1:
		return View{}, Errorf(ErrIndex, "an index can have only one ellipsis")
	case indexed > len(v.Shape):
		return View{}, Errorf(ErrIndex, "too many indices: %d for a tensor of %d axes", indexed, len(v.Shape))
	case rank > MaxRank:
		return View{}, Errorf(ErrIndex, "the index would give %d axes, and the most is %d", rank, MaxRank)
	}

	result := View{Addr: v.Addr, DType: v.DType, Layout: NewLayout(rank, buffer)}
	axis, kept, offset := 0, 0, 0
	keep := func(length, stride int) {
		result.Shape[kept], result.Strides[kept] = length, stride
		kept++
	}
	keepWhole := func(axes int) {
		for range axes {
			keep(v.Shape[axis], v.Strides[axis])
			axis++
		}
	}
	for _, s := range selectors {
		switch s.Kind {
		case SelectNewAxis:
			keep(1, 0)
		case SelectEllipsis:
			keepWhole(len(v.Shape) - indexed)
		case SelectOne:
			length := v.Shape[axis]
			if s.Start < -length || s.Start >= length {
				return View{}, Errorf(ErrIndex,
					"index %d is out of bounds for axis %d, of length %d", s.Start, axis, length)
			}
			offset += clampBound(s.Start, length, 0) * v.Strides[axis]
			axis++
		case SelectRange:
			if s.Step == 0 {
				return View{}, Errorf(ErrValue, "a slice's step cannot be zero")
			}
			start, length, step := s.within(v.Shape[axis])
			offset += start * v.Strides[axis]
			keep(length, step*v.Strides[axis])
			axis++
		}
	}
	keepWhole(len(v.Shape) - axis)
	if result.Size() > 0 { // an empty view's offset may lie outside the memory
		result.Addr = v.Addr.Add(offset * v.DType.Size())
	}
	return result, nil
}

// within clamps a range to an axis as Python does. A step that is never taken comes back as 1,
// so that it cannot overflow a stride.
func (s Selector) within(axisLength int) (start, length, step int) {
	lowest, direction := 0, 1
	if s.Step < 0 {
		lowest, direction = -1, -1
	}
	start = clampBound(s.Start, axisLength, lowest)
	distance := (clampBound(s.Stop, axisLength, lowest) - start) * direction
	switch {
	case distance <= 0:
		return 0, 0, 1
	case s.Step == 1:
		return start, distance, 1
	case uint(s.Step*direction) >= uint(distance):
		return start, 1, 1
	}
	return start, (distance-1)/(s.Step*direction) + 1, s.Step
}

// clampBound counts a negative bound from the end, and keeps it within [lowest, lowest + length].
func clampBound(bound, length, lowest int) int {
	if bound < 0 {
		bound += length
	}
	return min(max(bound, lowest), lowest+length)
}

// Reshape gives the same elements, in row-major order, another shape of the same size, if strides can.
func (l *Layout) Reshape(shape, buffer []int) (result Layout, ok bool) {
	result = RowMajor(shape, buffer)
	if l.IsCompact() {
		return result, true
	}
	// Walk both shapes from the end, in groups of axes that hold equally many elements.
	oldEnd, newEnd := len(l.Shape), len(shape)
	for newEnd > 0 {
		oldStart, newStart := oldEnd, newEnd-1
		oldCount, newCount := 1, shape[newStart]
		for oldCount != newCount {
			if oldCount < newCount {
				oldStart--
				oldCount *= l.Shape[oldStart]
			} else {
				newStart--
				newCount *= shape[newStart]
			}
		}
		stride, flat := l.FlatStride(oldStart, oldEnd)
		if !flat {
			return Layout{}, false
		}
		for axis := newEnd - 1; axis >= newStart; axis-- {
			result.Strides[axis] = stride
			stride *= shape[axis]
		}
		oldEnd, newEnd = oldStart, newStart
	}
	return result, true
}

// Reversed puts the axes in the opposite order, in buffer if that has room for twice the rank.
func (l *Layout) Reversed(buffer []int) Layout {
	result, last := NewLayout(len(l.Shape), buffer), len(l.Shape)-1
	for axis := range l.Shape {
		result.Shape[axis], result.Strides[axis] = l.Shape[last-axis], l.Strides[last-axis]
	}
	return result
}

// Broadcast stretches the layout to a shape by NumPy's rule for assignment.
func (l *Layout) Broadcast(shape []int) (result Layout, ok bool) {
	result = NewLayout(len(shape), nil)
	copy(result.Shape, shape)
	for axis, length := range l.Shape {
		target := axis + len(shape) - len(l.Shape)
		switch {
		case length == 1:
		case target >= 0 && length == shape[target]:
			result.Strides[target] = l.Strides[axis]
		default:
			return Layout{}, false
		}
	}
	return result, true
}
