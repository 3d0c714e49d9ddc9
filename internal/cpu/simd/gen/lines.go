package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
	"github.com/mmcloughlin/avo/reg"
)

// The kernels of a simd.Sweeper. They are AVX2 only.

const (
	sweepSignature = "(p Sweep)"
	streams        = 4 // simd.Streams
	sumLanes       = 8 // simd.SumLanes
)

type sweeper struct {
	reducer
	locates bool
}

// running is a vector of results so far and, if they are located, of where each came from.
type running struct{ value, found vector }

func (s isa) sweepers() {
	for _, t := range []elementType{float32Type, float64Type, int32Type, int64Type, uint64Type, uint8Type} {
		for _, op := range []string{"Max", "Min"} {
			extreme := reducer{lanes{s, t.size}, op, t}
			if (sweeper{extreme, false}).kernels(); t != uint64Type && t != uint8Type {
				sweeper{extreme, true}.kernels()
			}
			if t == uint8Type {
				fmt.Fprintf(&installers, "k.Of[core.Bool].Sweepers[%[1]s] = k.Of[core.Uint8].Sweepers[%[1]s]\n", op)
			}
		}
	}
	for _, t := range halfTypes {
		sweeper{reducer{lanes{s, 4}, "Max", t}, false}.kernels()
		sweeper{reducer{lanes{s, 4}, "Min", t}, false}.kernels()
	}
	for _, t := range []elementType{
		halfTypes[0], halfTypes[1], float32Type, float64Type, int32Type, int64Type, uint8Type, boolType,
	} {
		sweeper{reducer{lanes{s, 8}, "Sum", t}, false}.kernels()
	}
	installers.WriteString("k.Of[core.Uint64].Sweepers[Sum] = k.Of[core.Int64].Sweepers[Sum]\n")
}

func (w sweeper) kernels() {
	table, prefix, short := "Sweepers", "", "nil"
	if w.locates {
		table, prefix = "Locators", "arg"
	}
	entry := fmt.Sprintf("k.Of[core.%s].%s[%s]", w.input.name, table, w.op)
	if w.input.size >= 4 {
		w.kernel(prefix+w.name("AlongShort"), sweepSignature, "")
		streamingIf(parameter("Prefetches"), w.alongShortRows)
		short = lastKernel
	}
	w.kernel(prefix+w.name("Along"), sweepSignature, entry+".installAlong(%s, "+short+")")
	streamingIf(parameter("Prefetches"), w.alongLongRows)
	install := func(field string) string {
		if w.op == "Sum" {
			return fmt.Sprintf("wholeSweeps(&%s.%s, %%s, %d)", entry, field, w.input.size)
		}
		return fmt.Sprintf("wideSweeps(&%s.%s, %%s, %d)", entry, field, w.count())
	}
	w.kernel(prefix+w.name("Down"), sweepSignature, install("Down"))
	streamingIf(parameter("Prefetches"), func() { w.down(1, 4, 3, 2, 1) })
	w.kernel(prefix+w.name("DownStreams"), sweepSignature, install("DownStreams"))
	streamingIf(parameter("Prefetches"), func() { w.down(streams, 1) })
}

// widened reads as many elements as there are lanes, from memory or from the start of a vector.
func (w sweeper) widened(source Op) vector {
	v := w.vector()
	switch {
	case w.input.size == w.size:
		VMOVUPS(source, v)
	case w.input.size == 2:
		single := vectorOf(4 * w.count())
		if w.input.name == "Float16" {
			VCVTPH2PS(source, single)
		} else {
			VPMOVZXWD(source, single)
			VPSLLD(U8(16), single, single)
		}
		if w.size == 4 {
			return single
		}
		VCVTPS2PD(single, v)
	case w.input.isFloat():
		VCVTPS2PD(source, v)
	case w.input.size == 4:
		VPMOVSXDQ(source, v)
	default:
		if VPMOVZXBQ(source, v); w.input == boolType {
			VPMINUD(w.bits(1), v, v)
		}
	}
	return v
}

// take folds in a vector whose elements lie at the position here.
func (w sweeper) take(r running, x, here vector) {
	if !w.locates {
		VMOVAPS(w.combine(r.value, x, nil), r.value)
		return
	}
	higher, lower := x, r.value
	if w.op == "Min" {
		higher, lower = lower, higher
	}
	var beats reg.Register
	if w.input.isFloat() {
		beats = w.compareWhere(w.compare(ordered, r.value, r.value), notAtMost, higher, lower)
	} else {
		beats = w.test(w.pick(VPCMPGTD, VPCMPGTQ), higher, lower)
	}
	VBLENDVPS(beats, x, r.value, r.value)
	VBLENDVPS(beats, here, r.found, r.found)
}

// position gives a number in every lane, if it will be needed.
func (w sweeper) position(number scalar) vector {
	if !w.locates {
		return nil
	}
	v := XMM()
	VMOVQ(number, v)
	return w.broadcast(v)
}

// begin starts from nothing for a sum, and otherwise from a vector at position 0.
func (w sweeper) begin(first Op) running {
	switch {
	case w.op == "Sum":
		return running{value: w.zero()}
	case w.locates:
		return running{w.widened(first), w.zero()}
	}
	return running{value: w.widened(first)}
}

func spacedBy(first scalar, gap Op, count int) []scalar {
	all := []scalar{first}
	for len(all) < count {
		all = append(all, copyOf(all[len(all)-1]))
		ADDQ(gap, all[len(all)-1])
	}
	return all
}

func advance(pointers []scalar, distance Op) {
	for _, pointer := range pointers {
		ADDQ(distance, pointer)
	}
}

// alongLongRows takes a row from each quarter of the table at a time. The quarters overlap unless they come out even.
func (w sweeper) alongLongRows() {
	quarter, steps, gap := argument("Rows"), argument("Rows"), argument("Stride")
	SHRQ(U8(2), quarter)
	IMULQ(quarter, gap)
	for range streams - 1 {
		SUBQ(quarter, steps)
	}
	rows := spacedBy(argument("Src"), gap, streams)
	stepTo(steps, 1, func(step scalar) {
		walk := w.extremesOfRows
		if w.op == "Sum" {
			walk = w.sumsOfRows
		}
		results, row := walk(rows), copyOf(step)
		for _, r := range results {
			w.storeAcrossLanes(r, row)
			ADDQ(quarter, row)
		}
		advance(rows, parameter("Stride"))
	})
	finish()
}

func (w sweeper) extremesOfRows(rows []scalar) (results []running) {
	for _, row := range rows {
		results = append(results, w.begin(at(row)))
	}
	w.overColumns(w.count(), func(col scalar) {
		here := w.position(col)
		for i, r := range results {
			prefetch(element(rows[i], col, w.input.size))
			w.take(r, w.widened(element(rows[i], col, w.input.size)), here)
		}
	})
	return results
}

// sumsOfRows ends on a block that overlaps the one before, with the elements that were added already masked out.
func (w sweeper) sumsOfRows(rows []scalar) (results []running) {
	vectors, block := sumLanes/w.count(), sumLanes
	if w.input.size == 1 {
		vectors, block = 1, w.bytes
	}
	sums := make([]running, len(rows)*vectors)
	for i := range sums {
		sums[i] = w.begin(nil)
	}
	add := func(col, mask scalar) {
		for i, sum := range sums {
			source := element(rows[i/vectors], col, w.input.size).Offset(i % vectors * w.count() * w.input.size)
			load := w.widened
			if w.input.size == 1 {
				load = w.loadAll
			}
			x := load(source)
			if mask != nil {
				VANDPS(at(mask).Offset(64+(i%vectors-vectors)*w.bytes), x, x)
			}
			if w.input == boolType {
				VPMINUB(lanes{w.isa, 1}.bits(1), x, x)
			}
			if w.input.size == 1 {
				VPSADBW(w.bits(0), x, x)
			}
			w.take(sum, x, nil)
		}
	}
	whole := argument("Cols")
	ANDQ(I32(-block), whole)
	stepTo(whole, block, func(col scalar) {
		for _, row := range rows {
			prefetch(element(row, col, w.input.size))
		}
		add(col, nil)
	})
	left := argument("Cols")
	ANDQ(U8(block-1), left)
	unless(JEQ, func() {
		mask, last := GP64(), argument("Cols")
		LEAQ(table("zerosThenOnes", append(make([]uint64, 8), slices.Repeat([]uint64{1<<64 - 1}, 8)...)...), mask)
		LEAQ(element(mask, left, vectors*w.bytes/block), mask)
		SUBQ(U8(block), last)
		add(last, mask)
	})
	for parts := range slices.Chunk(sums, vectors) {
		for _, part := range parts[1:] {
			w.take(parts[0], part.value, nil)
		}
		results = append(results, parts[0])
	}
	return results
}

func (w sweeper) storeAcrossLanes(r running, row scalar) {
	result := w.across(func(v ...Op) { VMOVAPS(w.combine(v[0].(vector), v[1].(vector), nil), v[2]) }, w.loadAll(r.value))
	bits, dst := GP64(), argument("Dst")
	VMOVQ(result.AsX(), bits)
	LEAQ(element(dst, row, w.size), dst)
	storeBits(bits, w.size, dst)
	if !w.locates {
		return
	}
	others, columns := w.vector(), w.vector()
	if w.input.isFloat() { // if any lane is NaN, so is the result
		others = w.apply(VANDPS, w.compare(notEqual, r.value, result), w.compare(ordered, r.value, r.value))
	} else {
		VXORPS(w.bits(1<<64-1), w.test(w.pick(VPCMPEQD, VPCMPEQQ), r.value, result), others)
	}
	w.pick(VMOVUPS, VPMOVZXDQ)(laneNumbers(), columns)
	first := w.across(VPMINUD, w.apply(VORPS, w.apply(VPADDD, columns, r.found), others))
	VMOVD(first.AsX(), bits.As32())
	MOVQ(bits, element(argument("Found"), row, 8))
}

// down takes as many rows as it can, of the counts given, for each load and store of the accumulators.
func (w sweeper) down(tables int, rowCounts ...int) {
	b := w.newBand()
	left, src, row, toFound := argument("Rows"), argument("Src"), argument("FirstRow"), argument("Found")
	SUBQ(parameter("Dst"), toFound)
	for _, together := range rowCounts {
		countDown(left, together, func() {
			positions := make([]vector, together)
			for i := range positions {
				positions[i] = w.position(row)
				INCQ(row)
			}
			w.overColumns(0, func(col scalar) {
				dst, top := argument("Dst"), GP64()
				LEAQ(element(dst, col, w.size), dst)
				LEAQ(element(src, col, w.input.size), top)
				for table := range tables {
					if table > 0 {
						ADDQ(parameter("DstGap"), dst)
						ADDQ(parameter("SrcGap"), top)
					}
					w.update(at(dst), element(dst, toFound, 1), func(r running) {
						for i, here := range positions {
							prefetch(b.row(top, i))
							w.take(r, w.widened(b.row(top, i)), here)
						}
					})
				}
			})
			LEAQ(b.row(src, together-1), src)
			ADDQ(b.stride, src)
		})
	}
	finish()
}

// overColumns visits each vector of a row from a column on. The last overlaps the one before, unless they come out even.
func (w sweeper) overColumns(first int, body func(col scalar)) {
	col, last, loop, test := number(first), argument("Cols"), newLabel("vector"), newLabel("test")
	SUBQ(U8(w.count()), last)
	JMP(LabelRef(test))
	Label(loop)
	body(col)
	ADDQ(U8(w.count()), col)
	Label(test)
	CMPQ(col, last)
	JL(LabelRef(loop))
	body(last)
}

// update works on results that are kept in memory.
func (w sweeper) update(value, found Mem, body func(running)) {
	r := running{value: w.loadAll(value)}
	if w.locates {
		r.found = w.loadAll(found)
	}
	body(r)
	if VMOVUPS(r.value, value); w.locates {
		VMOVUPS(r.found, found)
	}
}
