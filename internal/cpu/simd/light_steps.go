package simd

import "math"

// These steps cost less than a call for each element would, so each has a loop of its own.

func add[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) + *y.at(i)
	}
}

func subtract[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) - *y.at(i)
	}
}

func multiply[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) * *y.at(i)
	}
}

func divide[T Float](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) / *y.at(i)
	}
}

func equal[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[bool](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) == *y.at(i)
	}
}

func notEqual[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[bool](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) != *y.at(i)
	}
}

func less[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[bool](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) < *y.at(i)
	}
}

func lessEqual[T Number](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[bool](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) <= *y.at(i)
	}
}

func and[T Integer](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) & *y.at(i)
	}
}

func or[T Integer](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) | *y.at(i)
	}
}

func xor[T Integer](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) ^ *y.at(i)
	}
}

func maximum[T Integer](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = max(*x.at(i), *y.at(i))
	}
}

func minimum[T Integer](dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[T](dst), denseAt[T](a), denseAt[T](b)
	for i := range unrolled(n) {
		*out.at(i) = min(*x.at(i), *y.at(i))
	}
}

// floatMaximum gives b for zeros of either sign, unlike Go's max. It chooses between bits, since Go would branch to choose
// between floats.
func floatMaximum[T Float, Bits uint32 | uint64](dst, a addr, n int, b, _ addr) {
	out, x, y, xBits, yBits := denseAt[Bits](dst), denseAt[T](a), denseAt[T](b), denseAt[Bits](a), denseAt[Bits](b)
	for i := range unrolled(n) {
		*out.at(i) = chosen(*x.at(i), *x.at(i) > *y.at(i), *xBits.at(i), *yBits.at(i))
	}
}

func floatMinimum[T Float, Bits uint32 | uint64](dst, a addr, n int, b, _ addr) {
	out, x, y, xBits, yBits := denseAt[Bits](dst), denseAt[T](a), denseAt[T](b), denseAt[Bits](a), denseAt[Bits](b)
	for i := range unrolled(n) {
		*out.at(i) = chosen(*x.at(i), *x.at(i) < *y.at(i), *xBits.at(i), *yBits.at(i))
	}
}

// chosen gives the bits of x if it wins or is NaN, and else the other's.
func chosen[T Float, Bits uint32 | uint64](x T, wins bool, own, other Bits) Bits {
	if wins {
		other = own
	}
	if x != x {
		other = own
	}
	return other
}

func andBools(dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[uint8](dst), denseAt[uint8](a), denseAt[uint8](b)
	for i := range unrolled(n) {
		*out.at(i) = Bit(*x.at(i) != 0) & Bit(*y.at(i) != 0)
	}
}

func orBools(dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[bool](dst), denseAt[uint8](a), denseAt[uint8](b)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i)|*y.at(i) != 0
	}
}

func xorBools(dst, a addr, n int, b, _ addr) {
	out, x, y := denseAt[bool](dst), denseAt[uint8](a), denseAt[uint8](b)
	for i := range unrolled(n) {
		*out.at(i) = (*x.at(i) != 0) != (*y.at(i) != 0)
	}
}

func invertBools(dst, src addr, n int) {
	out, x := denseAt[bool](dst), denseAt[uint8](src)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) == 0
	}
}

func negative[T Number](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = -*x.at(i)
	}
}

func invert[T Integer](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = ^*x.at(i)
	}
}

func integerAbs[T Integer](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = either(*x.at(i) < 0, -*x.at(i), *x.at(i))
	}
}

func clearSign[T uint32 | uint64](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = *x.at(i) << 1 >> 1
	}
}

func squareRoot[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(math.Sqrt(float64(*x.at(i))))
	}
}

func round[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(math.RoundToEven(float64(*x.at(i))))
	}
}

func floor[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(math.Floor(float64(*x.at(i))))
	}
}

func ceil[T Float](dst, src addr, n int) {
	out, x := denseAt[T](dst), denseAt[T](src)
	for i := range unrolled(n) {
		*out.at(i) = T(math.Ceil(float64(*x.at(i))))
	}
}
