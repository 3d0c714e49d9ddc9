package simd

import (
	"math"

	"gotensor/internal/core"
)

func unary(kernel Map) Step {
	return Step{run: func(dst, a addr, n int, _, _ addr) { kernel(dst, a, n) }}
}

func where[T Integer](dst, a addr, n int, b, c addr) {
	out, conditions, yes, no := denseAt[T](dst), denseAt[uint8](a), denseAt[T](b), denseAt[T](c)
	for i := range unrolled(n) {
		*out.at(i) = either(*conditions.at(i) != 0, *yes.at(i), *no.at(i))
	}
}

func moveElements[T any](dst, a addr, n int, _, _ addr) { MoveBytes(dst, a, n*SizeOf[T]()) }

func addSizedSteps[T Integer](k *Kernels) {
	k.Sized[SizeOf[T]()] = Sized{where: Step{run: where[T]}, move: Step{run: moveElements[T]}}
}

func (k *Kernels) addSteps() {
	addIntegerSteps[int8](&k.Of[core.Int8])
	addIntegerSteps[int16](&k.Of[core.Int16])
	addIntegerSteps[int32](&k.Of[core.Int32])
	addIntegerSteps[int64](&k.Of[core.Int64])
	addIntegerSteps[uint8](&k.Of[core.Uint8])
	addIntegerSteps[uint16](&k.Of[core.Uint16])
	addIntegerSteps[uint32](&k.Of[core.Uint32])
	addIntegerSteps[uint64](&k.Of[core.Uint64])
	addFloatSteps[float32, uint32](&k.Of[core.Float32])
	addFloatSteps[float64, uint64](&k.Of[core.Float64])
	bools := &k.Of[core.Bool].steps
	bools[core.And].run, bools[core.Or].run, bools[core.Xor].run = andBools, orBools, xorBools
	bools[core.Invert] = unary(invertBools)
	addSizedSteps[uint8](k)
	addSizedSteps[uint16](k)
	addSizedSteps[uint32](k)
	addSizedSteps[uint64](k)
}

func addNumberSteps[T Number](t *Typed) {
	t.steps[core.Add].run = add[T]
	t.steps[core.Subtract].run = subtract[T]
	t.steps[core.Multiply].run = multiply[T]
	t.steps[core.Negative] = unary(negative[T])
	t.steps[core.Equal].run = equal[T]
	t.steps[core.NotEqual].run = notEqual[T]
	t.steps[core.Less].run = less[T]
	t.steps[core.LessEqual].run = lessEqual[T]
}

func addIntegerSteps[T Integer](t *Typed) {
	addNumberSteps[T](t)
	t.steps[core.Maximum].run = maximum[T]
	t.steps[core.Minimum].run = minimum[T]
	t.steps[core.Abs] = unary(integerAbs[T])
	t.steps[core.FloorDivide].run = pairwise(func(a, b T) T { q, _ := divideIntegers(a, b); return q })
	t.steps[core.Remainder].run = pairwise(func(a, b T) T { _, r := divideIntegers(a, b); return r })
	t.steps[core.Power].run = pairwise(integerPower[T])
	t.steps[core.And].run = and[T]
	t.steps[core.Or].run = or[T]
	t.steps[core.Xor].run = xor[T]
	t.steps[core.Invert] = unary(invert[T])
}

// addFloatSteps takes the unsigned type of the same size too.
func addFloatSteps[T Float, Bits uint32 | uint64](t *Typed) {
	addNumberSteps[T](t)
	t.steps[core.Maximum].run = floatMaximum[T, Bits]
	t.steps[core.Minimum].run = floatMinimum[T, Bits]
	t.steps[core.Abs] = unary(clearSign[Bits])
	t.steps[core.Divide].run = divide[T]
	t.steps[core.FloorDivide].run = pairwise(func(a, b T) T { q, _ := divideFloats(a, b); return q })
	t.steps[core.Remainder].run = pairwise(func(a, b T) T { _, r := divideFloats(a, b); return r })
	t.steps[core.Power].run = pairwise(powerOf[T])
	t.steps[core.Sqrt] = unary(squareRoot[T])
	t.steps[core.Round] = unary(round[T])
	t.steps[core.Floor] = unary(floor[T])
	t.steps[core.Ceil] = unary(ceil[T])
	t.steps[core.Exp] = unary(exponentials[T])
	t.steps[core.Log] = unary(logarithms[T])
	t.steps[core.Log1p] = inFloat64[T](math.Log1p)
	t.steps[core.Tanh] = inFloat64[T](math.Tanh)
}

func inFloat64[T Float](f func(float64) float64) Step {
	return unary(each(func(a T) T { return T(f(float64(a))) }))
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
