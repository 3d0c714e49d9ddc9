package simd

import (
	"math"

	"gotensor/internal/core"
)

func unary[T any](f func(T) T) Step {
	return Step{run: func(dst, a addr, n int, _, _ addr) {
		out := core.SliceAt[T](dst, n)
		for i, x := range core.SliceAt[T](a, n)[:len(out)] {
			out[i] = f(x)
		}
	}}
}

func pairwise[T, R any](f func(a, b T) R) Step {
	return Step{run: func(dst, a addr, n int, b, _ addr) {
		out := core.SliceAt[R](dst, n)
		left, right := core.SliceAt[T](a, n)[:len(out)], core.SliceAt[T](b, n)[:len(out)]
		for i := range out {
			out[i] = f(left[i], right[i])
		}
	}}
}

func where[T Integer](dst, a addr, n int, b, c addr) {
	out, yes, no := core.SliceAt[T](dst, n), core.SliceAt[T](b, n), core.SliceAt[T](c, n)
	for i, condition := range core.SliceAt[uint8](a, n) {
		chosen := -T(Bit(condition != 0))
		out[i] = yes[i]&chosen | no[i]&^chosen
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
	bools[core.And] = pairwise(func(a, b uint8) uint8 { return Bit(a != 0) & Bit(b != 0) })
	bools[core.Or] = pairwise(func(a, b uint8) bool { return a|b != 0 })
	bools[core.Xor] = pairwise(func(a, b uint8) bool { return (a != 0) != (b != 0) })
	bools[core.Invert] = unary(func(a uint8) uint8 { return Bit(a == 0) })
	addSizedSteps[uint8](k)
	addSizedSteps[uint16](k)
	addSizedSteps[uint32](k)
	addSizedSteps[uint64](k)
}

func addNumberSteps[T Number](t *Typed) {
	t.steps[core.Add] = pairwise(func(a, b T) T { return a + b })
	t.steps[core.Subtract] = pairwise(func(a, b T) T { return a - b })
	t.steps[core.Multiply] = pairwise(func(a, b T) T { return a * b })
	t.steps[core.Negative] = unary(func(a T) T { return -a })
	t.steps[core.Maximum] = pairwise(func(a, b T) T { return either(a > b || a != a, a, b) })
	t.steps[core.Minimum] = pairwise(func(a, b T) T { return either(a < b || a != a, a, b) })
	t.steps[core.Equal] = pairwise(func(a, b T) bool { return a == b })
	t.steps[core.NotEqual] = pairwise(func(a, b T) bool { return a != b })
	t.steps[core.Less] = pairwise(func(a, b T) bool { return a < b })
	t.steps[core.LessEqual] = pairwise(func(a, b T) bool { return a <= b })
}

func addIntegerSteps[T Integer](t *Typed) {
	addNumberSteps[T](t)
	t.steps[core.Abs] = unary(func(a T) T { return either(a < 0, -a, a) })
	t.steps[core.FloorDivide] = pairwise(func(a, b T) T { q, _ := divideIntegers(a, b); return q })
	t.steps[core.Remainder] = pairwise(func(a, b T) T { _, r := divideIntegers(a, b); return r })
	t.steps[core.Power] = pairwise(integerPower[T])
	t.steps[core.And] = pairwise(func(a, b T) T { return a & b })
	t.steps[core.Or] = pairwise(func(a, b T) T { return a | b })
	t.steps[core.Xor] = pairwise(func(a, b T) T { return a ^ b })
	t.steps[core.Invert] = unary(func(a T) T { return ^a })
}

// addFloatSteps takes the unsigned type of the same size too.
func addFloatSteps[T Float, Bits uint32 | uint64](t *Typed) {
	addNumberSteps[T](t)
	t.steps[core.Abs] = unary(func(a Bits) Bits { return a << 1 >> 1 })
	t.steps[core.Divide] = pairwise(func(a, b T) T { return a / b })
	t.steps[core.FloorDivide] = pairwise(func(a, b T) T { q, _ := divideFloats(a, b); return q })
	t.steps[core.Remainder] = pairwise(func(a, b T) T { _, r := divideFloats(a, b); return r })
	t.steps[core.Power] = pairwise(func(a, b T) T { return T(power(float64(a), float64(b))) })
	t.steps[core.Sqrt] = inFloat64[T](math.Sqrt)
	t.steps[core.Round] = inFloat64[T](math.RoundToEven)
	t.steps[core.Floor] = inFloat64[T](math.Floor)
	t.steps[core.Ceil] = inFloat64[T](math.Ceil)
	t.steps[core.Exp] = inFloat64[T](exp)
	t.steps[core.Log] = inFloat64[T](log)
	t.steps[core.Log1p] = inFloat64[T](math.Log1p)
	t.steps[core.Tanh] = inFloat64[T](math.Tanh)
}

func inFloat64[T Float](f func(float64) float64) Step {
	return unary(func(a T) T { return T(f(float64(a))) })
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
