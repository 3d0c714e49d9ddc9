package cpu

import (
	"math/bits"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// prefetchDistance is far enough ahead, in bytes, to cover the latency of memory.
const prefetchDistance = 2048

// An evaluator runs code over dense runs of elements on one thread.
type evaluator struct {
	*code
	places     []simd.Value // of each value
	cursors    []cursor     // of each input
	memory     core.Addr    // the slots
	strip      int
	filled     int  // the elements that a number, or an input that repeats, fills of its slot
	usesSlots  bool // whole blocks too need them
	tracks     int  // if above 1, memory is read in so many places at once: run cuts its elements into as many parts
	prefetches bool // it may be set only if the kernels can stream
}

// A cursor is where an input lies in the next run. Its distances are in bytes.
type cursor struct {
	start  core.Addr
	stride int // 0 if one element stands for the whole run
	gap    int // from one track to the next
	ahead  int // of what is prefetched
}

// An inputSet has a bit for each input.
type inputSet uint

func (set inputSet) has(input int) bool { return set>>input&1 != 0 }

func (set inputSet) len() int { return bits.OnesCount(uint(set)) }

func (set *inputSet) addIf(condition bool, input int) { *set |= inputSet(simd.Bit(condition)) << input }

// init is for runs of up to longest elements. It takes the inputs of which one element stands for a whole run, and
// those that are in the cache.
func (e *evaluator) init(s *scratch, c *code, numbers []uint64, repeating, cached inputSet, longest int) {
	e.code, e.usesSlots = c, len(c.values) > c.inputs+1 || repeating != 0
	e.memory, e.cursors = s.Take(c.slots*c.slotBytes), takeSlice[cursor](s, c.inputs)
	e.places = takeSlice[simd.Value](s, len(c.values)+1+c.inputs)
	reads := 0
	for i := range e.cursors {
		if e.cursors[i] = (cursor{}); !repeating.has(i) {
			e.cursors[i].stride = c.values[i].size
		}
		if !cached.has(i) {
			reads += e.cursors[i].stride
		}
	}
	e.strip = c.stripFor(reads)
	if e.tracks > 1 {
		e.strip = c.shortestStrip // so that the processor has loads from every track in flight
	}
	e.filled = min(e.strip, (longest+simd.StepBlock-1)&^(simd.StepBlock-1))
	for i := range c.values {
		e.places[i] = simd.Value{Addr: e.slotOf(i)}
	}
	for i, number := range numbers {
		e.repeat(c.inputs+i, number)
	}
	if len(c.setup) > 0 {
		simd.Run(c.setup, e.places, min(longest, e.strip), e.strip, 1)
	}
}

func (e *evaluator) slotOf(value int) core.Addr {
	return e.memory.Add(e.values[value].slot * e.slotBytes)
}

func (e *evaluator) repeat(value int, element uint64) {
	size := e.values[value].size
	simd.Active.Fill(e.slotOf(value), repeatedBits(element, size), e.filled*size)
}

// bind says where an input starts, for the runs that follow.
func (e *evaluator) bind(input int, addr core.Addr, ahead int) {
	c := &e.cursors[input]
	if c.stride == 0 && c.start != addr {
		e.repeat(input, bitsAt(addr, e.values[input].size))
	}
	c.start, c.ahead = addr, ahead
}

// bitsAt reads an element of any type.
func bitsAt(addr core.Addr, size int) uint64 { return uint64(integerAt(addr, unsignedOfSize[size])) }

var unsignedOfSize = [...]core.DType{1: core.Uint8, 2: core.Uint16, 4: core.Uint32, 8: core.Uint64}

// run writes n results. If it streams, a fence must follow.
func (e *evaluator) run(dst core.Addr, n int, streams bool) {
	done := 0
	if streams && dst%cacheLine != 0 {
		done = min(int(-dst%cacheLine)/e.resultSize, n)
		e.runPart(dst, 0, done)
	}
	if e.tracks > 1 && n-done >= e.tracks*simd.StepBlock {
		each := (n - done) / e.tracks &^ (simd.StepBlock - 1)
		for i := range e.cursors {
			e.cursors[i].gap = each * e.cursors[i].stride
		}
		e.runBlocks(dst, each*e.resultSize, done, each, e.tracks, streams)
		done += each * e.tracks
	}
	if whole := (n - done) &^ (simd.StepBlock - 1); whole > 0 {
		e.runBlocks(dst, 0, done, whole, 1, streams)
		done += whole
	}
	if done < n {
		e.runPart(dst, done, n-done)
	}
}

// runBlocks computes n elements, which are whole blocks, of each track. The results' tracks lie gap bytes apart.
func (e *evaluator) runBlocks(dst core.Addr, gap, from, n, tracks int, streams bool) {
	result := len(e.values) - 1
	for i, c := range e.cursors {
		start := c.start.Add(from * c.stride)
		if e.places[result+2+i] = (simd.Value{Addr: start.Add(c.ahead), Stride: c.stride, Gap: c.gap}); c.stride != 0 {
			e.places[i] = simd.Value{Addr: start, Stride: c.stride, Gap: c.gap}
		}
	}
	e.places[result] = simd.Value{Addr: dst.Add(from * e.resultSize), Stride: e.resultSize, Gap: gap}
	instructions, strip := e.body, e.strip
	switch {
	case streams:
		e.places[result], e.places[result+1] = simd.Value{Addr: e.slotOf(result)}, e.places[result]
		if instructions = e.forMemory; !e.prefetches {
			instructions = instructions[e.inputs:]
		}
	case e.prefetches:
		instructions = e.forMemory[:len(e.forMemory)-1]
	case !e.usesSlots && tracks == 1:
		strip = n
	}
	simd.Run(instructions, e.places, n, strip, tracks)
}

// runPart computes less than a block in the slots, where the kernels may go past its end.
func (e *evaluator) runPart(dst core.Addr, from, n int) {
	for i, c := range e.cursors {
		if c.stride != 0 {
			e.places[i] = simd.Value{Addr: e.slotOf(i)}
			simd.MoveBytes(e.slotOf(i), c.start.Add(from*c.stride), n*c.stride)
		}
	}
	result := len(e.values) - 1
	e.places[result] = simd.Value{Addr: e.slotOf(result)}
	simd.Run(e.body, e.places, n, e.strip, 1)
	simd.MoveBytes(dst.Add(from*e.resultSize), e.slotOf(result), n*e.resultSize)
}
