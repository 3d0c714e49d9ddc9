package simd

import "math"

func divideIntegers[T Integer](a, b T) (quotient, remainder T) {
	if b == 0 {
		return 0, 0
	}
	quotient, remainder = a/b, a%b
	roundedUp := T(Bit(remainder != 0) & Bit(remainder^b < 0))
	return quotient - roundedUp, remainder + b*roundedUp
}

func integerPower[T Integer](a, b T) T {
	if b < 0 {
		if a != 1 && a+1 != 0 {
			return 0
		}
		b &= 1
	}
	result := T(1)
	for ; b != 0; a, b = a*a, b>>1 {
		result *= either(b&1 != 0, a, 1)
	}
	return result
}

// divideFloats is as [core.FloorDivide] spells it out.
func divideFloats[T Float](a, b T) (quotient, remainder T) {
	remainder = T(fmod(float64(a), float64(b)))
	if b == 0 {
		return a / b, remainder
	}
	quotient = (a - remainder) / b
	if remainder == 0 {
		remainder = T(math.Copysign(0, float64(b)))
	} else if (b < 0) != (remainder < 0) {
		quotient, remainder = quotient-1, remainder+b
	}
	if quotient == 0 {
		return T(math.Copysign(0, float64(a/b))), remainder
	}
	whole := T(math.Floor(float64(quotient)))
	return either(quotient-whole > 0.5, whole+1, whole), remainder
}

// fmod is math.Mod, which takes a step for each bit of the quotient, with a short cut.
func fmod(a, b float64) float64 {
	x, y := math.Abs(a), math.Abs(b)
	if quotient := math.Floor(x / y); quotient < 1<<52 && y <= math.MaxFloat64 {
		rest := math.FMA(-quotient, y, x) // exact, and negative if the division rounded up to a whole number
		return math.Copysign(either(rest < 0, rest+y, rest), a)
	}
	return math.Mod(a, b)
}

// exp avoids math.Exp's overflow, which on x86-64 comes too early.
func exp(x float64) float64 {
	if x > 709 {
		return extendedExp(x, 0)
	}
	return math.Exp(x)
}

// log avoids giving math.Log a subnormal number, which on x86-64 it takes for a normal one.
func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// power leaves only the special cases to math.Pow, whose error grows with b.
func power(a, b float64) float64 {
	size := math.Abs(a)
	switch {
	case b == 2:
		return a * a
	case size == 0 || size == 1 || !(size <= math.MaxFloat64 && math.Abs(b) < 0x1p64) || a < 0 && b != math.Floor(b):
		return math.Pow(a, b)
	}
	high, low := extendedLog(size)
	product, lost := exactProduct(high, b)
	result := extendedExp(product, lost+low*b)
	return either(a < 0 && b/2 != math.Floor(b/2), -result, result)
}

// ln2High is short enough for its product with an exponent to be exact.
const (
	ln2High = 0x1.62e42feep-1
	ln2Low  = math.Ln2 - ln2High
)

// extendedLog gives the logarithm of a positive number as a sum that is good to about 64 bits. With
// s = (m - 1) / (m + 1), log(m) = 2 s + s³ (2/3 + 2/5 s² + ...).
func extendedLog(x float64) (high, low float64) {
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = 2*m, exponent-1
	}
	f := m - 1
	s := f / (f + 2)
	sLow := math.FMA(-s, f, f-2*s) / (f + 2)
	square, squareLow := exactProduct(s, s)
	cube, cubeLow := exactProduct(square, s)
	series := 0.0
	for odd := 27.0; odd > 3; odd -= 2 {
		series = (series + 2/odd) * square
	}
	const twoThirds = 0x1.5555555555555p-1
	factor, factorLow := exactSum(twoThirds, series)
	rest, restLow := exactProduct(cube, factor)
	restLow += cube*(factorLow+(2.0/3-twoThirds)) + factor*(cubeLow+squareLow*s)
	high, low = exactSum(2*s, rest)
	high, lost := exactSum(float64(exponent)*ln2High, high)
	return exactSum(high, lost+low+restLow+2*sLow/(1-square)+float64(exponent)*ln2Low)
}

// extendedExp gives exp(high + low). It is exact wherever the result can be.
func extendedExp(high, low float64) float64 {
	if math.Abs(high) > 750 {
		return either(high > 0, math.Inf(1), 0)
	}
	n := math.RoundToEven(high * math.Log2E)
	r, rLow := exactSum(high-n*ln2High, low-n*ln2Low)
	series := 1.0
	for k := 14.0; k > 2; k-- {
		series = 1 + series*(r/k)
	}
	sum, lost := exactSum(1, r)
	return math.Ldexp(sum+(lost+rLow*sum+r*r*series/2), int(n))
}

// exactSum takes the larger first, or 0.
func exactSum(a, b float64) (sum, lost float64) {
	sum = float64(a) + float64(b) // the conversions keep a caller's product from being fused with this
	return sum, float64(a) - sum + float64(b)
}

func exactProduct(a, b float64) (product, lost float64) {
	product = float64(a * b)
	return product, math.FMA(a, b, -product)
}
