package simd

import "math"

// The functions here serve float32 with shorter series than package math's, good to a fiftieth of its ulp.

func exponentials[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(expFor(*x.at(i)))
	}
}

func sigmoids[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(1 / (1 + expFor(-*x.at(i))))
	}
}

func logarithms[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(logFor(*x.at(i)))
	}
}

const expStepBits = 5

// expSteps holds the bits of 2^(i/32), less what adding i to the exponent and the top of the fraction will add.
var expSteps [1 << expStepBits]uint64

func fillExpSteps() {
	for i := range expSteps {
		expSteps[i] = math.Float64bits(math.Exp2(float64(i)/float64(len(expSteps)))) - uint64(i)<<(52-expStepBits)
	}
}

// expFor is as precise as T needs. It takes out the nearest multiple of log(2)/32, which leaves room for a cubic.
func expFor[T Float](value T) float64 {
	x := float64(value)
	if SizeOf[T]() == 8 || !(x*x < 700*700) {
		return exp(x)
	}
	const step, rounder = math.Ln2 / (1 << expStepBits), 0x1.8p52 // a sum with rounder has an integer in its low bits
	rounded := x*(1/step) + rounder
	steps, r := math.Float64bits(rounded), x-(rounded-rounder)*step
	scale := math.Float64frombits(expSteps[steps%(1<<expStepBits)] + steps<<(52-expStepBits))
	return scale * ((1 + r) + r*r*(1.0/2+r*(1.0/6)))
}

// logFor is as precise as T needs. It has the series of extendedLog.
func logFor[T Float](value T) float64 {
	x := float64(value)
	if SizeOf[T]() == 8 || !(x > 0 && x <= math.MaxFloat32) {
		return log(x)
	}
	raw := int64(math.Float64bits(x))
	exponent := (raw - int64(math.Float64bits(math.Sqrt2/2))) >> 52
	m := math.Float64frombits(uint64(raw - exponent<<52))
	s := (m - 1) / (m + 1)
	z := s * s
	return float64(exponent)*math.Ln2 + s*(2+z*(2.0/3+z*(2.0/5+z*(2.0/7+z*(2.0/9+z*(2.0/11))))))
}

// powerOf needs no extended precision for a float32.
func powerOf[T Float](a, b T) T {
	if SizeOf[T]() == 4 && a > 0 && a != 1 && b != 0 && b != 2 {
		return T(exp(float64(b) * math.Log(float64(a))))
	}
	return T(power(float64(a), float64(b)))
}
