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
	CMPQ(parameter("Cols"), U8(1))
	unless(JNE, func() { f.eachSegment(f.foldRun) })
	most := stripBytes / 4 / f.count()
	for unit := 2; unit <= f.count(); unit *= 2 {
		for units := 1; units <= 2 || unit == f.count() && units <= most; units++ {
			CMPQ(parameter("Cols"), I32(min(unit*units, widestIn(unit, f.count()))))
			unless(JGT, func() {
				last := argument("Cols")
				SUBQ(I32(unit), last)
				f.eachSegment(func(s segment) { f.foldStrip(s, unit, units, last, at(s.src)) })
			})
		}
	}
	f.eachSegment(func(s segment) {
		stepOverlapping(argument("Cols"), most*f.count(), func(col scalar) {
			strip := s
			strip.src, strip.dst = GP64(), GP64()
			LEAQ(element(s.src, col, 4), strip.src)
			LEAQ(element(s.dst, col, f.outputSize), strip.dst)
			skipped := copyOf(col)
			CMPQ(parameter("InOrder"), U8(0))
			unless(JEQ, func() { IMULQ(s.rows, skipped) })
			f.foldStrip(strip, f.count(), most, nil, element(s.src, skipped, 4))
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
	dst, src, start, rows scalar
	scale                 vector // for a mean
}

// eachSegment returns from the kernel.
func (f segmentFolder) eachSegment(body func(s segment)) {
	s := segment{dst: argument("Dst"), src: argument("Src"), start: argument("Start"), rows: GP64()}
	done, loop, out := number(0), newLabel("segment"), newLabel("out")
	Label(loop)
	stops := argument("Stops")
	MOVQ(element(stops, done, 8), s.rows)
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
	IMULQ(parameter("SrcStride"), s.rows)
	ADDQ(s.rows, s.src)
	ADDQ(parameter("DstStride"), s.dst)
	INCQ(done)
	CMPQ(done, parameter("Count"))
	JL(LabelRef(loop))
	Label(out)
	finishWith(done)
}

func (f segmentFolder) identityValue() float64 {
	return map[string]float64{"Max": math.Inf(-1), "Min": math.Inf(1), "Sum": 0}[f.op]
}

func (f segmentFolder) identity() vector { return f.loadAll(f.float(f.identityValue())) }

// foldStrip takes so many units of columns. If they are the whole row, last is the first column of the last, and
// otherwise nil. Prefetching starts Ahead of a place.
func (f segmentFolder) foldStrip(s segment, unit, units int, last scalar, prefetched Mem) {
	ahead := GP64()
	LEAQ(prefetched, ahead)
	ADDQ(parameter("Ahead"), ahead)
	var p part
	if unit < f.count() {
		p.exactly = unit
	}
	place := func(base scalar, i, size int) Mem {
		if i > 0 && i == units-1 && last != nil {
			return element(base, last, size)
		}
		return at(base).Offset(i * unit * size)
	}
	accs, found := make([]vector, units), make([]vector, units)
	for i := range accs {
		if accs[i] = f.identity(); f.locates {
			found[i] = f.zero()
		}
	}
	var row vector
	if f.locates {
		row = f.zero()
	}
	eachRow := f.eachRow
	if last != nil {
		eachRow = f.eachRowPadded
	}
	eachRow(s, func(src scalar) {
		for _, line := range lines(at(ahead), 4*unit*units) {
			PREFETCHT1(line)
		}
		ADDQ(parameter("AheadStride"), ahead)
		for i, acc := range accs {
			if x := f.loadWidened(place(src, i, 4), 4, p); f.locates {
				f.keepFirst(acc, found[i], x, row)
			} else {
				VMOVAPS(f.combine(acc, x, nil), acc)
			}
		}
		if f.locates {
			VPADDD(f.bits(1), row, row)
		}
	})
	for i, acc := range accs {
		if f.locates {
			f.storeRows(found[i], s.start, place(s.dst, i, 8), unit)
		} else {
			f.storeResult(s, acc, place(s.dst, i, f.outputSize), p)
		}
	}
}

func (f segmentFolder) eachRow(s segment, body func(src scalar)) {
	TESTQ(s.rows, s.rows)
	unless(JEQ, func() {
		src := copyOf(s.src)
		repeat(s.rows, func() {
			body(src)
			ADDQ(parameter("SrcStride"), src)
		})
	})
}

// eachRowPadded takes rows of one strip four at a time, made up with rows of the identity. Those cost less than the
// mispredicted end of a short segment would.
func (f segmentFolder) eachRowPadded(s segment, body func(src scalar)) {
	const atOnce = 4
	src, left, pad, loop := copyOf(s.src), copyOf(s.rows), GP64(), newLabel("rows")
	identity := uint64(math.Float32bits(float32(f.identityValue())))
	LEAQ(table("identityOf"+f.op, slices.Repeat([]uint64{identity<<32 | identity}, stripBytes/8)...), pad)
	Label(loop)
	for k := range atOnce {
		row := copyOf(src)
		CMPQ(left, U8(k))
		CMOVQLE(pad, row)
		body(row)
		ADDQ(parameter("SrcStride"), src)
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
	acc, ahead := f.identity(), argument("Ahead")
	ADDQ(s.src, ahead)
	f.eachRunStep(s, func(index scalar, xs []vector) {
		PREFETCHT1(element(ahead, index, 4))
		for ; len(xs) > 1; xs = xs[2:] {
			xs = append(xs, f.combine(xs[0], xs[1], nil))
		}
		VMOVAPS(f.combine(acc, xs[0], nil), acc)
	})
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
