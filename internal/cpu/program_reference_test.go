package cpu

import (
	"math"
	"math/big"

	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
)

// takes reports whether the contract has a function for a type.
func takes(f core.Function, dtype core.DType) bool {
	float := dtype == core.Float32 || dtype == core.Float64
	switch {
	case f == core.Cast || f == core.Where:
		return true
	case f == core.Sigmoid:
		return dtype.IsFloat()
	case f == core.Abs:
		return float || dtype.IsSigned()
	case f <= core.LessEqual:
		return float || dtype.IsInteger()
	case f <= core.Invert:
		return !dtype.IsFloat()
	}
	return float
}

func arity(f core.Function) int {
	switch {
	case f == core.Where:
		return 3
	case f == core.Cast || f == core.Negative || f == core.Abs || f == core.Invert || f > core.Divide:
		return 1
	}
	return 2
}

func isComparison(f core.Function) bool { return f >= core.Equal && f <= core.LessEqual }

// isRight judges one element of one step.
func isRight(step core.Step, x [3]uint64, got uint64) bool {
	f, dtype := step.Function, step.DType
	switch {
	case f == core.Cast:
		return castJudge(step.Result, dtype, x[:])(0, got)
	case f == core.Where:
		return got == x[2-min(x[0], 1)]
	case !dtype.IsFloat():
		return got == integerStep(f, dtype, x[0], x[1])&(math.MaxUint64>>(64-8*step.Result.Size()))
	}
	a, b, sign := decode(dtype, x[0]), decode(dtype, x[1]), uint64(1)<<(8*dtype.Size()-1)
	switch {
	case isComparison(f):
		return got == uint64(simd.Bit([]bool{a == b, a != b, a < b, a <= b}[f-core.Equal]))
	case f == core.Negative:
		return got == x[0]^sign
	case f == core.Abs:
		return got == x[0]&^sign
	case f == core.Maximum || f == core.Minimum:
		return got == x[1-simd.Bit(math.IsNaN(a) || f == core.Maximum && a > b || f == core.Minimum && a < b)]
	}
	want, ulps := floatStep(f, dtype, a, b)
	result, rounded := decode(dtype, got), core.RoundTo(dtype, want)
	switch {
	case math.IsNaN(want):
		return math.IsNaN(result)
	case f == core.Sigmoid && result == 0:
		return want < math.Ldexp(1, formats[dtype].minExponent)
	case ulps == 0 || want == 0 || math.IsInf(rounded, 0):
		return got == encode(dtype, want)
	}
	return math.Abs(result-want) <= ulps*ulp(dtype, want) && math.Signbit(result) == math.Signbit(want)
}

func integerStep(f core.Function, dtype core.DType, x, y uint64) uint64 {
	a, _ := exact(dtype, x).Int(nil)
	b, _ := exact(dtype, y).Int(nil)
	order, z, modulus := a.Cmp(b), new(big.Int), new(big.Int).Lsh(big.NewInt(1), 64)
	switch f {
	case core.Add, core.Subtract, core.Multiply, core.And, core.Or, core.Xor:
		map[core.Function]func(a, b *big.Int) *big.Int{
			core.Add: z.Add, core.Subtract: z.Sub, core.Multiply: z.Mul, core.And: z.And, core.Or: z.Or, core.Xor: z.Xor,
		}[f](a, b)
	case core.Negative:
		z.Neg(a)
	case core.Abs:
		z.Abs(a)
	case core.Invert:
		if z.Not(a); dtype == core.Bool {
			return 1 - a.Uint64()
		}
	case core.Maximum, core.Minimum:
		if z = b; order > 0 == (f == core.Maximum) {
			z = a
		}
	case core.FloorDivide, core.Remainder:
		if b.Sign() == 0 {
			return 0
		}
		ratio := new(big.Rat).SetFrac(a, b) // its denominator is positive, so Div rounds down
		if z.Div(ratio.Num(), ratio.Denom()); f == core.Remainder {
			z.Sub(a, z.Mul(z, b))
		}
	case core.Power:
		if b.Sign() >= 0 || a.CmpAbs(big.NewInt(1)) == 0 {
			z.Exp(a.Mod(a, modulus), b.Abs(b), modulus)
		}
	default:
		return uint64(simd.Bit([]bool{order == 0, order != 0, order < 0, order <= 0}[f-core.Equal]))
	}
	return z.Mod(z, modulus).Uint64()
}

// floatStep gives the result, and the error that is allowed. float64 is wide enough that rounding twice changes no
// float32.
func floatStep(f core.Function, dtype core.DType, a, b float64) (want, ulps float64) {
	switch f {
	case core.Add:
		return a + b, 0
	case core.Subtract:
		return a - b, 0
	case core.Multiply:
		return a * b, 0
	case core.Divide:
		return a / b, 0
	case core.FloorDivide, core.Remainder:
		return numPyDivision(dtype, a, b)[f-core.FloorDivide], 0
	case core.Sqrt, core.Round, core.Floor, core.Ceil:
		return []func(float64) float64{math.Sqrt, math.RoundToEven, math.Floor, math.Ceil}[f-core.Sqrt](a), 0
	case core.Sigmoid:
		return plainSigmoid(a), map[int]float64{2: 1, 4: 4, 8: 4}[dtype.Size()]
	}
	return transcendental(f, dtype, a, b), 3.5 // the reference is itself rounded
}

func numPyDivision(dtype core.DType, a, b float64) [2]float64 {
	round := func(x float64) float64 { return core.RoundTo(dtype, x) }
	r := math.Mod(a, b)
	if b == 0 {
		return [2]float64{a / b, r}
	}
	q := round(round(a-r) / b)
	if r == 0 {
		r = math.Copysign(0, b)
	} else if (b < 0) != (r < 0) {
		q, r = round(q-1), round(r+b)
	}
	switch whole := math.Floor(q); {
	case q == 0:
		return [2]float64{math.Copysign(0, a/b), r}
	case round(q-whole) > 0.5:
		return [2]float64{whole + 1, r}
	default:
		return [2]float64{whole, r}
	}
}

// transcendental takes special values from package math, and float32s too. It computes float64s to 128 bits.
func transcendental(f core.Function, dtype core.DType, a, b float64) float64 {
	isOrdinary := func(x float64) bool { return x != 0 && math.Abs(x) <= math.MaxFloat64 }
	if f == core.Power {
		if !isOrdinary(a) || !isOrdinary(b) || a < 0 && b != math.Floor(b) {
			return math.Pow(a, b)
		}
		size := math.Exp(b * math.Log(math.Abs(a)))
		if dtype == core.Float64 {
			logarithm := preciseLog(precise(math.Abs(a)))
			size, _ = preciseExp(logarithm.Mul(logarithm, precise(b))).Float64()
		}
		if a < 0 && math.Mod(b, 2) != 0 {
			return -size
		}
		return size
	}
	rough := []func(float64) float64{math.Exp, math.Log, math.Log1p, math.Tanh}[f-core.Exp](a)
	if dtype == core.Float32 || !isOrdinary(a) || f != core.Exp && !isOrdinary(rough) ||
		f != core.Log && math.Abs(a) < 0x1p-55 || f == core.Tanh && math.Abs(a) > 30 {
		return rough
	}
	x := precise(a)
	switch f {
	case core.Exp:
		x = preciseExp(x)
	case core.Log:
		x = preciseLog(x)
	case core.Log1p:
		x = preciseLog(x.Add(x, precise(1)))
	default:
		e := preciseExp(x.Add(x, x))
		x.Quo(precise(0).Sub(e, precise(1)), e.Add(e, precise(1)))
	}
	rough, _ = x.Float64()
	return rough
}

func precise(x float64) *big.Float { return big.NewFloat(x).SetPrec(192) }

// preciseExp sums the series for a small fraction of the exponent, and squares the result back up.
func preciseExp(x *big.Float) *big.Float {
	const halvings = 24
	if rough, _ := x.Float64(); math.Abs(rough) > 2000 {
		x = precise(math.Copysign(2000, rough))
	}
	small, term, power := precise(0).SetMantExp(x, -halvings), precise(1), precise(1)
	for n := 1.0; n < 9; n++ {
		power.Add(power, term.Quo(term.Mul(term, small), precise(n)))
	}
	for range halvings {
		power.Mul(power, power)
	}
	return power
}

// preciseLog improves a guess by one step of Halley's method, which triples its digits.
func preciseLog(x *big.Float) *big.Float {
	mantissa := new(big.Float)
	exponent := x.MantExp(mantissa)
	m, _ := mantissa.Float64()
	guess := precise((math.Log2(m) + float64(exponent)) * math.Ln2)
	e := preciseExp(guess)
	half := precise(0).Quo(precise(0).Sub(x, e), e.Add(e, x))
	return guess.Add(guess, half.Add(half, half))
}
