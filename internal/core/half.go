package core

import "math"

// Float16Bits is an IEEE 754 half-precision number.
type Float16Bits uint16

// BFloat16Bits is a bfloat16 number: the high half of a float32.
type BFloat16Bits uint16

// Float32 widens h exactly.
func (h Float16Bits) Float32() float32 {
	sign, magnitude := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case magnitude >= 0x7c00:
		return math.Float32frombits(sign | 0x7f800000 | magnitude<<13)
	case magnitude < 0x400:
		return math.Float32frombits(sign | math.Float32bits(float32(magnitude)*0x1p-24))
	}
	return math.Float32frombits(sign | (magnitude<<13 + (127-15)<<23))
}

// Float32 widens b exactly.
func (b BFloat16Bits) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// ToFloat16 rounds once, to nearest even.
func ToFloat16(x float64) Float16Bits { return Float16Bits(narrow(x, 10, 15)) }

// ToBFloat16 rounds once, to nearest even.
func ToBFloat16(x float64) BFloat16Bits { return BFloat16Bits(narrow(x, 7, 127)) }

// narrow rounds to a 16-bit format with the given number of fraction bits and exponent bias.
func narrow(x float64, fractionBits, bias int) uint16 {
	raw := math.Float64bits(x)
	sign := uint16(raw>>48) & 0x8000
	infinity := uint64(2*bias+1) << fractionBits
	if math.IsNaN(x) {
		return sign | uint16(infinity) | 1<<(fractionBits-1)
	}
	exponent := int(raw>>52&0x7ff) - 1023 + bias
	significand := raw&(1<<52-1) | 1<<52
	// A subnormal result keeps fewer bits. The leading 1 of a normal one, and any carry, add to the exponent.
	dropped := min(52-fractionBits+max(1-exponent, 0), 63)
	rounded := (significand + 1<<(dropped-1) - 1 + significand>>dropped&1) >> dropped
	return sign | uint16(min(uint64(max(exponent-1, 0))<<fractionBits+rounded, infinity))
}

// RoundTo rounds x to the nearest value of a float type.
func RoundTo(dtype DType, x float64) float64 {
	switch dtype {
	case Float16:
		return float64(ToFloat16(x).Float32())
	case BFloat16:
		return float64(ToBFloat16(x).Float32())
	case Float32:
		return float64(float32(x))
	case Float64:
		return x
	case Bool, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, String:
	}
	panic("cannot round to " + dtype.String())
}
