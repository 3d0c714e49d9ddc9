package launch

import "math"

// A box is one way to spread a block's threads over the three axes of a tile. See kernels/program_tiles.cuh.
type box struct {
	threads    [tileAxes]int
	neighbours int // along x, that a thread takes together
	repeatAxis int
	repeats    int
	isStaged   bool
}

// tiler chooses the tiles for one launch.
type tiler struct {
	operands []operand
	lengths  [programAxes]int // the innermost first, and 1 beyond the last
	axes     int
	width    int // words in a pack
	packs    int // that a thread holds of each value
	slots    int
	staged   int
	spansY   bool // an input is dense along y, so a tile needs its part of that axis
}

// layOut fills in the tiling and how each operand is reached, and gives the number of threads in a block.
func (p *programParams) layOut(shape []int, code *programCode, packs int) int {
	t := tiler{
		operands: p.operands[:p.operandCount], axes: max(len(shape), tileAxes),
		width: packSize / code.wordSize, packs: packs, slots: code.slots,
	}
	for axis := range t.lengths {
		if t.lengths[axis] = 1; axis < len(shape) {
			t.lengths[axis] = shape[len(shape)-1-axis]
		}
	}
	t.stageTransposed()
	for axis := tileAxes; axis < t.axes; axis++ {
		if t.lengths[axis] > t.lengths[tileAxes-1] {
			t.swapAxes(axis, tileAxes-1)
		}
	}
	b := t.bestBox()
	p.tiling, p.stagedCount, p.packPitch = t.tiling(b), uint8(t.staged), int32(b.packPitch())
	for i := range t.operands {
		t.operands[i].settleReach(b)
	}
	return b.size()
}

func (t *tiler) swapAxes(a, b int) {
	t.lengths[a], t.lengths[b] = t.lengths[b], t.lengths[a]
	for i := range t.operands {
		strides := &t.operands[i].strides
		strides[a], strides[b] = strides[b], strides[a]
	}
}

func (o *operand) isDenser(axis, than int) bool {
	return o.strides[axis] != 0 && abs(o.strides[axis]) < abs(o.strides[than])
}

// stageTransposed makes y the densest axis of the first transposed input, and stages the inputs that are dense
// along it, while there is room for their slots. Two kinds need no staging, since a block uses all of each sector
// that it touches anyway: small matrices, and a few interleaved channels.
func (t *tiler) stageTransposed() {
	const fewestThreads, fewestElements = 2 * warp, 2 * warp
	for i := range t.operands {
		o, densest := &t.operands[i], 0
		for axis := 1; axis < t.axes && !t.spansY; axis++ {
			if o.isDenser(axis, densest) {
				densest = axis
			}
		}
		if densest != 0 {
			t.swapAxes(densest, 1)
		}
		hasRoom := (t.slots+1)*t.packs*fewestThreads <= slotRoom
		isSmall := densest <= 1 && !t.spansY && t.lengths[0]*t.lengths[1] < fewestElements
		if !o.isDenser(1, 0) || !hasRoom || isSmall {
			continue
		}
		if t.spansY = true; abs(o.strides[0]) > packSize {
			o.reach, o.slot = uint8(staged), uint8(t.slots)
			t.slots++
			t.staged++
		}
	}
}

// allowsPacks reports whether a thread can take a pack of neighbours without scattering a warp's accesses.
func (t *tiler) allowsPacks() bool {
	for i := range t.operands {
		o := &t.operands[i]
		if o.reach == uint8(staged) || o.strides[0] == 0 {
			continue
		}
		combined := int(o.data)
		for _, stride := range o.strides[1:] {
			combined |= stride
		}
		if o.strides[0] != int(o.size) || combined%(t.width*int(o.size)) != 0 {
			return false
		}
	}
	return t.lengths[0]%t.width == 0 || t.lengths[1]*t.lengths[2] == 1
}

func (t *tiler) bestBox() (best box) {
	b := box{neighbours: 1, isStaged: t.staged > 0}
	if t.allowsPacks() {
		b.neighbours = t.width
	}
	b.repeats = t.packs * t.width / b.neighbours
	room, least := slotRoom/max(t.packs*t.slots, 1), math.Inf(1)
	for b.repeatAxis = range tileAxes {
		if b.repeatAxis > 0 && t.lengths[b.repeatAxis] == 1 {
			continue
		}
		most := min(threads, room)
		if most > warp {
			most -= most % warp
		}
		// A somewhat smaller block may leave fewer threads idle.
		for fewest, fits := most-most/4, false; most >= fewest || !fits; most -= warp {
			t.fill(&b, most)
			if b.packPitch() > room {
				continue
			}
			if fits = true; t.cost(b) < least {
				best, least = b, t.cost(b)
			}
		}
	}
	return best
}

// share is the number of elements that a thread takes along an axis.
func (b box) share(axis int) int {
	share := 1
	if axis == 0 {
		share = b.neighbours
	}
	if axis == b.repeatAxis {
		share *= b.repeats
	}
	return share
}

func (b box) extent(axis int) int { return b.threads[axis] * b.share(axis) }
func (b box) size() int           { return b.threads[0] * b.threads[1] * b.threads[2] }

// spacing is the distance between a thread's repeats.
func (b box) spacing() int { return b.extent(b.repeatAxis) / b.repeats }

// rowPad makes the rows of a slot odd, so that the threads that stage it write to different banks.
func (b box) rowPad() int    { return flag(b.isStaged && b.threads[0]%2 == 0) }
func (b box) packPitch() int { return (b.threads[0] + b.rowPad()) * b.threads[1] * b.threads[2] }

// fill shares out at most a number of threads. x comes first, unless y needs its part.
func (t *tiler) fill(b *box, most int) {
	wanted := func(axis int) int { return ceilDiv(t.lengths[axis], b.share(axis)) }
	if t.spansY {
		across := min(wanted(0), warp/max(b.neighbours, 2))
		b.threads[1] = evenPart(wanted(1), most/across)
		b.threads[0] = evenPart(wanted(0), most/b.threads[1])
	} else {
		b.threads[0] = evenPart(wanted(0), most)
		b.threads[1] = evenPart(wanted(1), most/b.threads[0])
	}
	b.threads[2] = evenPart(wanted(2), most/(b.threads[0]*b.threads[1]))
}

// evenPart splits a number into the fewest parts of at most a size. Those keep accesses on whole sectors if they can.
func evenPart(number, most int) int {
	const sectorThreads = 8
	if number <= most {
		return number
	}
	if most < sectorThreads {
		return ceilDiv(number, ceilDiv(number, most))
	}
	return roundUp(ceilDiv(number, ceilDiv(number, most-most%sectorThreads)), sectorThreads)
}

// cost counts the warps that will run, and weighs against short runs of memory.
func (t *tiler) cost(b box) float64 {
	const findingTheTile = 0.5 // in warps
	warps, run := float64(ceilDiv(b.size(), warp))+findingTheTile, b.neighbours
	for axis := range tileAxes {
		warps *= float64(ceilDiv(t.lengths[axis], b.extent(axis)))
	}
	for axis := range tileAxes {
		if run *= b.threads[axis]; axis == b.repeatAxis || b.threads[axis]*b.share(axis) < t.lengths[axis] {
			break
		}
	}
	const shortRun = 8.0
	weight := 1 + shortRun/float64(run)
	if t.spansY && b.threads[1] < t.lengths[1] {
		weight += shortRun / float64(b.threads[1])
	}
	// Threads that have fewer than their share test each element.
	const testing = 0.3
	if length, extent := t.lengths[b.repeatAxis], b.extent(b.repeatAxis); b.neighbours == 1 && length%extent != 0 {
		weight *= 1 + testing/float64(ceilDiv(length, extent))
	}
	return warps * weight
}

func (t *tiler) tiling(b box) tiling {
	found := tiling{
		count: 1, tiles: t.lengths, lengths: [tileAxes]int(t.lengths[:]),
		threadsX: divideBySmall(b.threads[0]), threadsY: divideBySmall(b.threads[1]), spacing: divideBySmall(b.spacing()),
		axes: uint8(t.axes), repeatAxis: uint8(b.repeatAxis), neighbours: uint8(b.neighbours), rowPitchPad: uint8(b.rowPad()),
	}
	for axis := range tileAxes {
		found.extents[axis], found.tiles[axis] = int32(b.extent(axis)), ceilDiv(t.lengths[axis], b.extent(axis))
	}
	for _, tiles := range found.tiles {
		found.count *= tiles
	}
	return found
}

func (o *operand) settleReach(b box) {
	o.repeatStride = o.strides[b.repeatAxis] * b.spacing()
	if b.neighbours == 1 && abs(o.repeatStride) <= math.MaxInt32 {
		o.nearStride = int32(o.repeatStride)
	}
	switch {
	case o.reach == uint8(staged):
	case o.repeatStride == 0 && (b.neighbours == 1 || o.strides[0] == 0):
		o.reach = uint8(justOnce)
	case b.neighbours > 1 && o.strides[0] != 0:
		o.reach = uint8(inPacks)
	default:
		o.reach = uint8(oneByOne)
	}
}
