package main

import (
	"math"
	"slices"
	"strings"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// stripBytes is simd.StripBytes.
const stripBytes = 128

// A segmentFolder folds float32 segments in registers, one after another.
type segmentFolder struct {
	reducer
	outputSize        int
	averages, locates bool
}

func (s isa) segmentFolders() {
	extreme := func(op string) reducer { return reducer{lanes{s, 4}, op, float32Type} }
	sum := reducer{lanes{s, 8}, "Sum", float32Type}
	kernel := func(name, install string, f segmentFolder) {
		s.kernel(name+"OfSegments", "(p Segments) (done int)", install)
		f.generate()
	}
	for _, op := range []string{"Max", "Min"} {
		name := strings.ToLower(op)
		kernel(name, "k.FoldSegments[core.Reduce"+op+"], k.FoldLeaves["+op+"] = %[1]s, %[1]s", segmentFolder{reducer: extreme(op), outputSize: 4})
		kernel("arg"+name, "k.FoldSegments[core.ReduceArg"+name+"] = %s", segmentFolder{reducer: extreme(op), outputSize: 8, locates: true})
	}
	kernel("sum", "k.FoldSegments[core.ReduceSum] = %s", segmentFolder{reducer: sum, outputSize: 4})
	kernel("mean", "k.FoldSegments[core.ReduceMean] = %s", segmentFolder{reducer: sum, outputSize: 4, averages: true})
	kernel("wideSum", "k.FoldLeaves[Sum] = %s", segmentFolder{reducer: sum, outputSize: 8})
}

// generate has a loop for each class of widths. A row is a few units of columns, of which the last overlaps the one
// before, since AVX2's masked stores are slow.
func (f segmentFolder) generate() {
	CMPQ(parameter("AsRuns"), U8(0))
	unless(JEQ, func() { f.eachSegment(f.foldRun) })
	most := stripBytes / 4 / f.count()
	for unit := 1; unit <= f.count(); unit *= 2 {
		for units := 1; units <= min(unit, 2) || unit == f.count() && units <= most; units++ {
			CMPQ(parameter("Cols"), I32(min(unit*units, widestIn(unit, f.count()))))
			unless(JGT, func() {
				row := layout{unit: unit, units: units, last: argument("Cols")}
				SUBQ(I32(unit), row.last)
				f.eachSegment(func(s segment) {
					f.foldStrip(s, row, func(body func(src scalar)) { f.eachRowPadded(s, row, body) })
				})
			})
		}
	}
	f.eachSegment(func(s segment) {
		stepOverlapping(argument("Cols"), most*f.count(), func(col scalar) {
			strip := s
			strip.src, strip.dst = GP64(), GP64()
			LEAQ(element(s.src, col, 4), strip.src)
			LEAQ(element(s.dst, col, f.outputSize), strip.dst)
			row := layout{unit: f.count(), units: most}
			s.ahead.withVisit(stripBytes, true, func(visit func()) {
				f.foldStrip(strip, row, func(body func(src scalar)) {
					f.eachRow(strip, func(src scalar) {
						visit()
						body(src)
					})
				})
			})
		})
	})
}

// widestIn is the most columns for which no wider unit fits.
func widestIn(unit, widest int) int {
	if unit < widest {
		return 2*unit - 1
	}
	return math.MaxInt32
}

type segment struct {
	dst, src, start, rows, stride scalar
	ahead                         lookahead
	scale                         vector // for a mean
}

// eachSegment returns from the kernel.
func (f segmentFolder) eachSegment(body func(s segment)) {
	s := segment{dst: argument("Dst"), src: argument("Src"), start: argument("Start"), rows: GP64(), stride: argument("SrcStride")}
	s.ahead = newLookahead()
	stops, left, dstStride := argument("Stops"), argument("Count"), argument("DstStride")
	loop, out := newLabel("segment"), newLabel("out")
	Label(loop)
	MOVQ(at(stops), s.rows)
	CMPQ(s.rows, parameter("End"))
	JHI(LabelRef(out))
	SUBQ(s.start, s.rows)
	CMPQ(s.rows, parameter("Longest"))
	JHI(LabelRef(out))
	if f.averages {
		count := f.zero()
		VCVTSI2SDQ(s.rows, count.AsX(), count.AsX())
		one := f.loadAll(f.float(1))
		VDIVSD(count.AsX(), one.AsX(), count.AsX())
		s.scale = f.broadcast(count.AsX())
	}
	body(s)
	ADDQ(s.rows, s.start)
	IMULQ(s.stride, s.rows)
	ADDQ(s.rows, s.src)
	ADDQ(dstStride, s.dst)
	ADDQ(U8(8), stops)
	DECQ(left)
	JNZ(LabelRef(loop))
	Label(out)
	done := argument("Count")
	SUBQ(left, done)
	finishWith(done)
}

func (f segmentFolder) identityValue() float64 {
	return map[string]float64{"Max": math.Inf(-1), "Min": math.Inf(1), "Sum": 0}[f.op]
}

func (f segmentFolder) identity() vector { return f.loadAll(f.float(f.identityValue())) }

// A layout is a strip of columns, as units that each take one vector.
type layout struct {
	unit, units int
	last        scalar // the first column of the last unit, unless it follows the one before
}

func (l layout) place(row scalar, unit, size int) Mem {
	if unit > 0 && unit == l.units-1 && l.last != nil {
		return element(row, l.last, size)
	}
	return at(row).Offset(unit * l.unit * size)
}

func (f segmentFolder) partOf(l layout) part { return part{exactly: l.unit % f.count()} }

// foldStrip folds the rows that eachRow gives in sequence.
func (f segmentFolder) foldStrip(s segment, l layout, eachRow func(body func(src scalar))) {
	accs, found := make([]vector, l.units), make([]vector, l.units)
	for i := range accs {
		if accs[i] = f.identity(); f.locates {
			found[i] = f.zero()
		}
	}
	var row vector
	if f.locates {
		row = f.zero()
	}
	eachRow(func(src scalar) {
		for i, acc := range accs {
			if x := f.loadWidened(l.place(src, i, 4), 4, f.partOf(l)); f.locates {
				f.keepFirst(acc, found[i], x, row)
			} else {
				f.update(acc, x, nil)
			}
		}
		if f.locates {
			VPADDD(f.bits(1), row, row)
		}
	})
	for i, acc := range accs {
		if f.locates {
			f.storeRows(found[i], s.start, l.place(s.dst, i, 8), l.unit)
		} else {
			f.storeResult(s, acc, l.place(s.dst, i, f.outputSize), f.partOf(l))
		}
	}
}

func (f segmentFolder) eachRow(s segment, body func(src scalar)) {
	TESTQ(s.rows, s.rows)
	unless(JEQ, func() {
		src := copyOf(s.src)
		repeat(s.rows, func() {
			body(src)
			ADDQ(s.stride, src)
		})
	})
}

// eachRowPadded takes rows of one strip four at a time, made up with rows of the identity. Those cost less than the
// mispredicted end of a short segment would.
func (f segmentFolder) eachRowPadded(s segment, l layout, body func(src scalar)) {
	const atOnce = 4
	src, left, pad, loop := copyOf(s.src), copyOf(s.rows), GP64(), newLabel("rows")
	identity := uint64(math.Float32bits(float32(f.identityValue())))
	Label(loop)
	later := copyOf(s.ahead.place)
	for range atOnce {
		prefetchLines(at(later), 4*l.unit*l.units)
		ADDQ(s.stride, later)
	}
	s.ahead.advance()
	LEAQ(table("identityOf"+f.op, slices.Repeat([]uint64{identity<<32 | identity}, stripBytes/8)...), pad)
	for k := range atOnce {
		row := copyOf(src)
		CMPQ(left, U8(k))
		CMOVQLE(pad, row)
		body(row)
		ADDQ(s.stride, src)
	}
	SUBQ(U8(atOnce), left)
	JGT(LabelRef(loop))
}

// keepFirst takes x and its row where x is NaN or beyond the best so far, unless that is NaN.
func (f segmentFolder) keepFirst(best, found, x, row vector) {
	a, b := x, best
	if f.op == "Min" {
		a, b = b, a
	}
	takes := f.compareWhere(f.compare(ordered, best, best), notAtMost, a, b)
	VBLENDVPS(takes, x, best, best)
	VBLENDVPS(takes, row, found, found)
}

// storeRows widens so many rows, which count from start.
func (f segmentFolder) storeRows(rows vector, start scalar, target Mem, count int) {
	wide, first := lanes{f.isa, 8}, XMM()
	VMOVQ(start, first)
	base := wide.broadcast(first)
	for lane := 0; lane < count; lane += wide.count() {
		if lane > 0 {
			VEXTRACTI128(U8(1), rows, rows.AsX())
		}
		wide.store(wide.apply(VPADDQ, wide.convert(VPMOVZXDQ, rows.AsX()), base), target.Offset(8*lane), part{exactly: count % wide.count()})
	}
}

func (f segmentFolder) storeResult(s segment, acc vector, target Mem, p part) {
	if f.averages {
		VMULPD(s.scale, acc, acc)
	}
	f.storeAs(f.outputSize, acc, target, p)
}

// A step along a run takes runStep elements, so that most short segments take one and no branch is mispredicted.
const runStep = 16

// eachRunStep gives the vectors of each step along one dense column, with the identity past its end.
func (f segmentFolder) eachRunStep(s segment, body func(index scalar, xs []vector)) {
	words := make([]uint64, runStep+2) // the masks for float64 lanes are loaded with more than they need
	for i := range runStep / 2 {
		words[i] = math.MaxUint64
	}
	masks := GP64()
	LEAQ(table("leadingLanes", words...), masks)
	stepFrom(number(0), s.rows, runStep, func(index scalar) {
		missing, none := GP64(), number(0)
		LEAQ(at(index).Offset(runStep), missing)
		SUBQ(s.rows, missing)
		CMOVQLT(none, missing)
		var xs []vector
		for lane := 0; lane < runStep; lane += f.count() {
			mask, source := f.loadAll(element(masks, missing, 4).Offset(4*lane)), element(s.src, index, 4).Offset(4*lane)
			if f.op == "Sum" {
				xs = append(xs, f.loadWidened(source, 4, part{mask: mask, narrow: mask.AsX()}))
			} else {
				xs = append(xs, f.loadOr(source, part{mask: mask}, f.identity()))
			}
		}
		body(index, xs)
	})
}

// foldRun is for one column, whose rows fill the lanes.
func (f segmentFolder) foldRun(s segment) {
	acc := f.identity()
	f.eachRunStep(s, func(index scalar, xs []vector) {
		PREFETCHT1(element(s.ahead.place, index, 4))
		for ; len(xs) > 1; xs = xs[2:] {
			xs = append(xs, f.combine(xs[0], xs[1], nil))
		}
		VMOVAPS(f.combine(acc, xs[0], nil), acc)
	})
	LEAQ(element(s.ahead.place, s.rows, 4), s.ahead.place)
	acc = f.across(func(ops ...Op) { VMOVAPS(f.combine(ops[1].(vector), ops[0].(vector), nil), ops[2]) }, acc)
	if !f.locates {
		f.storeResult(s, acc, at(s.dst), part{exactly: 1})
		return
	}
	row, isFound := copyOf(s.start), newLabel("found")
	f.eachRunStep(s, func(index scalar, xs []vector) {
		matches := number(0)
		for i, x := range xs {
			bits := f.bitmask(f.apply(VORPS, f.compare(equal, x, acc), f.compare(unordered, x, x)))
			SHLQ(U8(i*f.count()), bits)
			ORQ(bits, matches)
		}
		unless(JEQ, func() {
			TZCNTQ(matches, matches)
			ADDQ(index, row)
			ADDQ(matches, row)
			JMP(LabelRef(isFound))
		})
	})
	Label(isFound)
	MOVQ(row, at(s.dst))
}
