package simd

import (
	"math"

	"gotensor/internal/core"
)

// Step applies one [core.Function] to n elements, at least one. Operands that the function lacks are ignored.
// dst may equal an operand of its own element size, unless that one repeats.
//
// Unlike other kernels it has no code for a tail, so an element's bits cannot depend on where it lies. Instead it
// may read and write as far as the next multiple of [StepBlock] elements.
type Step func(dst, a, b, c addr, n int, repeats Repeats)

// StepBlock is the most elements that a [Step] takes at once.
const StepBlock = 64

// Repeats has a bit for each operand of a [Step], from the lowest, which is set if one element stands for all n.
type Repeats uint64

func (r Repeats) stride(operand, size int) int { return size * int(^r>>operand&1) }

// AsStep adapts a kernel of one operand, which must not repeat unless n is 1.
func AsStep(kernel Map) Step {
	const least = 16 // with fewer, some kernels take another path or none
	return func(dst, a, _, _ addr, n int, _ Repeats) { kernel(dst, a, (n+least-1)&^(least-1)) }
}

func unary[T any](f func(T) T) Step {
	return func(dst, a, _, _ addr, n int, repeats Repeats) {
		out, stride := core.SliceAt[T](dst, n), repeats.stride(0, SizeOf[T]())
		for i := range out {
			out[i], a = f(*At[T](a)), a.Add(stride)
		}
	}
}

func pairwise[T, R any](f func(a, b T) R) Step {
	return func(dst, a, b, _ addr, n int, repeats Repeats) {
		out, strideA, strideB := core.SliceAt[R](dst, n), repeats.stride(0, SizeOf[T]()), repeats.stride(1, SizeOf[T]())
		for i := range out {
			out[i], a, b = f(*At[T](a), *At[T](b)), a.Add(strideA), b.Add(strideB)
		}
	}
}

func where[T Integer](dst, a, b, c addr, n int, repeats Repeats) {
	out := core.SliceAt[T](dst, n)
	strideA, strideB, strideC := repeats.stride(0, 1), repeats.stride(1, SizeOf[T]()), repeats.stride(2, SizeOf[T]())
	for i := range out {
		chosen := -T(Bit(*At[uint8](a) != 0))
		out[i] = *At[T](b)&chosen | *At[T](c)&^chosen
		a, b, c = a.Add(strideA), b.Add(strideB), c.Add(strideC)
	}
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
	bools := &k.Of[core.Bool].Steps
	bools[core.And] = pairwise(func(a, b uint8) uint8 { return Bit(a != 0) & Bit(b != 0) })
	bools[core.Or] = pairwise(func(a, b uint8) bool { return a|b != 0 })
	bools[core.Xor] = pairwise(func(a, b uint8) bool { return (a != 0) != (b != 0) })
	bools[core.Invert] = unary(func(a uint8) uint8 { return Bit(a == 0) })
	k.Where = [...]Step{1: where[uint8], 2: where[uint16], 4: where[uint32], 8: where[uint64]}
}

func addNumberSteps[T Number](t *Typed) {
	t.Steps[core.Add] = pairwise(func(a, b T) T { return a + b })
	t.Steps[core.Subtract] = pairwise(func(a, b T) T { return a - b })
	t.Steps[core.Multiply] = pairwise(func(a, b T) T { return a * b })
	t.Steps[core.Negative] = unary(func(a T) T { return -a })
	t.Steps[core.Maximum] = pairwise(func(a, b T) T { return either(a > b || a != a, a, b) })
	t.Steps[core.Minimum] = pairwise(func(a, b T) T { return either(a < b || a != a, a, b) })
	t.Steps[core.Equal] = pairwise(func(a, b T) bool { return a == b })
	t.Steps[core.NotEqual] = pairwise(func(a, b T) bool { return a != b })
	t.Steps[core.Less] = pairwise(func(a, b T) bool { return a < b })
	t.Steps[core.LessEqual] = pairwise(func(a, b T) bool { return a <= b })
}

func addIntegerSteps[T Integer](t *Typed) {
	addNumberSteps[T](t)
	t.Steps[core.Abs] = unary(func(a T) T { return either(a < 0, -a, a) })
	t.Steps[core.FloorDivide] = pairwise(func(a, b T) T { q, _ := divideIntegers(a, b); return q })
	t.Steps[core.Remainder] = pairwise(func(a, b T) T { _, r := divideIntegers(a, b); return r })
	t.Steps[core.Power] = pairwise(integerPower[T])
	t.Steps[core.And] = pairwise(func(a, b T) T { return a & b })
	t.Steps[core.Or] = pairwise(func(a, b T) T { return a | b })
	t.Steps[core.Xor] = pairwise(func(a, b T) T { return a ^ b })
	t.Steps[core.Invert] = unary(func(a T) T { return ^a })
}

// addFloatSteps takes the unsigned type of the same size too.
func addFloatSteps[T Float, Bits uint32 | uint64](t *Typed) {
	addNumberSteps[T](t)
	t.Steps[core.Abs] = unary(func(a Bits) Bits { return a << 1 >> 1 })
	t.Steps[core.Divide] = pairwise(func(a, b T) T { return a / b })
	t.Steps[core.FloorDivide] = pairwise(func(a, b T) T { q, _ := divideFloats(a, b); return q })
	t.Steps[core.Remainder] = pairwise(func(a, b T) T { _, r := divideFloats(a, b); return r })
	t.Steps[core.Power] = pairwise(func(a, b T) T { return T(power(float64(a), float64(b))) })
	t.Steps[core.Sqrt] = inFloat64[T](math.Sqrt)
	t.Steps[core.Round] = inFloat64[T](math.RoundToEven)
	t.Steps[core.Floor] = inFloat64[T](math.Floor)
	t.Steps[core.Ceil] = inFloat64[T](math.Ceil)
	t.Steps[core.Exp] = inFloat64[T](exp)
	t.Steps[core.Log] = inFloat64[T](log)
	t.Steps[core.Log1p] = inFloat64[T](math.Log1p)
	t.Steps[core.Tanh] = inFloat64[T](math.Tanh)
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
