package expr

import (
	"math"
	"strconv"

	"gotensor/internal/core"
)

// Number is a Python or Go number. It is weak: it takes the dtype of the arrays beside it, if that is of its kind.
type Number struct {
	kind    kind
	bits    uint64  // of a bool or an integer, in two's complement
	nearest float64 // whose sign is the number's
	huge    bool    // an integer that neither int64 nor uint64 holds, so only nearest is known
}

// kind orders numbers and dtypes. A result is of the highest kind among its operands.
type kind uint8

const (
	boolKind kind = iota
	integerKind
	floatKind
)

func kindOf(dtype core.DType) kind {
	switch {
	case dtype.IsFloat():
		return floatKind
	case dtype.IsInteger():
		return integerKind
	}
	return boolKind
}

// defaultTypes are what a number becomes if no array is of its kind.
var defaultTypes = [...]core.DType{boolKind: core.Bool, integerKind: core.Int64, floatKind: core.Float64}

// Bool gives a bool as a number.
func Bool(value bool) Number {
	if value {
		return Number{kind: boolKind, bits: 1, nearest: 1}
	}
	return Number{kind: boolKind}
}

// Int gives an integer as a number.
func Int[I int64 | uint64](value I) Number {
	return Number{kind: integerKind, bits: uint64(value), nearest: float64(value)}
}

// Huge gives an integer beyond 64 bits, by the nearest float64, which may be an infinity.
func Huge(nearest float64) Number { return Number{kind: integerKind, nearest: nearest, huge: true} }

// Float gives a float as a number.
func Float(value float64) Number { return Number{kind: floatKind, nearest: value} }

// side is -1 for an integer below an integer dtype's range, 1 for one above it, and otherwise 0.
func (n Number) side(dtype core.DType) int {
	switch lowest, highest := core.IntegerRange(dtype); {
	case n.nearest < 0 && (n.huge || int64(n.bits) < lowest):
		return -1
	case n.nearest > 0 && (n.huge || n.bits > highest):
		return 1
	}
	return 0
}

// element gives the number's bits as a dtype: bool, or one that is of its kind or higher. If roundedTo is a 16-bit
// float, the dtype may be float32.
func (n Number) element(dtype, roundedTo core.DType) (uint64, error) {
	switch {
	case dtype == core.Bool:
		return Bool(n.nearest != 0).bits, nil
	case dtype.IsInteger() && n.side(dtype) != 0:
		lowest, highest := core.IntegerRange(dtype)
		return 0, core.Errorf(core.ErrOverflow, "%s does not fit %s, which holds %d to %d", n, dtype, lowest, highest)
	case dtype.IsInteger():
		return n.bits & (math.MaxUint64 >> (64 - 8*dtype.Size())), nil
	case n.huge && math.IsInf(n.nearest, 0):
		return 0, core.Errorf(core.ErrOverflow, "the integer is too large for a float")
	case dtype == core.Float64:
		return math.Float64bits(n.nearest), nil
	case dtype == core.Float32:
		return uint64(math.Float32bits(float32(core.RoundTo(roundedTo, n.nearest)))), nil
	case dtype == core.Float16:
		return uint64(core.ToFloat16(n.nearest)), nil
	}
	return uint64(core.ToBFloat16(n.nearest)), nil
}

func (n Number) String() string {
	switch {
	case n.huge || n.kind == floatKind:
		return strconv.FormatFloat(n.nearest, 'g', -1, 64)
	case n.nearest < 0:
		return strconv.FormatInt(int64(n.bits), 10)
	}
	return strconv.FormatUint(n.bits, 10)
}

// constantKey tells numbers apart as == does not: a NaN equals itself, and -0 is not 0.
type constantKey struct {
	kind          kind
	bits, nearest uint64
}

func (n Number) key() constantKey { return constantKey{n.kind, n.bits, math.Float64bits(n.nearest)} }
