package expr

import (
	"slices"

	"gotensor/internal/core"
)

// promotionOrder is the order in which NumPy tries dtypes for a result.
var promotionOrder = []core.DType{
	core.Bool, core.Int8, core.Uint8, core.Int16, core.Uint16, core.Int32, core.Uint32, core.Int64, core.Uint64,
	core.Float16, core.BFloat16, core.Float32, core.Float64,
}

// castsSafely is NumPy's can_cast: no value changes, except that float64 is taken to hold every integer.
func castsSafely(from, to core.DType) bool {
	return from == to || from == core.Bool || to == core.Float64 || castsInKind(from, to) && to.Size() > from.Size()
}

// castsInKind is NumPy's same_kind rule: bools go to unsigned integers, those to signed ones, and those to floats.
func castsInKind(from, to core.DType) bool {
	return kindOf(from) <= kindOf(to) && (from.IsUnsigned() || from == core.Bool || !to.IsUnsigned())
}

// promote gives the first dtype that holds every array among the values, raised to the kind of the numbers.
func promote(values []value) core.DType {
	dtype := promotionOrder[slices.IndexFunc(promotionOrder, func(to core.DType) bool {
		return !slices.ContainsFunc(values, func(v value) bool { return !v.isWeak() && !castsSafely(v.dtype, to) })
	})]
	for _, v := range values {
		if v.isWeak() && v.number.kind > kindOf(dtype) {
			dtype = defaultTypes[v.number.kind]
		}
	}
	return dtype
}

// Promote gives NumPy's result_type for arrays of numeric dtypes.
func Promote(dtypes []core.DType) core.DType {
	arrays := make([]value, len(dtypes))
	for i, dtype := range dtypes {
		arrays[i] = &node{recipe: recipe{dtype: dtype}}
	}
	return promote(arrays)
}

// A rule gives the dtype that a function works in, from that of its promoted operands, or 0 to refuse them.
type rule func(promoted core.DType) core.DType

func anyType(dtype core.DType) core.DType { return dtype }

// refusing gives a rule that takes every other kind as it is.
func refusing(refused ...kind) rule {
	return func(dtype core.DType) core.DType {
		if slices.Contains(refused, kindOf(dtype)) {
			return 0
		}
		return dtype
	}
}

var (
	noBools     = refusing(boolKind)
	noFloats    = refusing(floatKind)
	floatsOnly  = refusing(boolKind, integerKind)
	boolsAsInt8 = boolsAs(core.Int8)
)

// boolsAs gives a rule that takes every other dtype as it is.
func boolsAs(other core.DType) rule {
	return func(dtype core.DType) core.DType {
		if dtype == core.Bool {
			return other
		}
		return dtype
	}
}

func floatOrFloat64(dtype core.DType) core.DType {
	if dtype.IsFloat() {
		return dtype
	}
	return core.Float64
}

// narrowestFloat gives the first float type that holds the dtype.
func narrowestFloat(dtype core.DType) core.DType {
	return promotionOrder[slices.IndexFunc(promotionOrder, func(to core.DType) bool {
		return to.IsFloat() && castsSafely(dtype, to)
	})]
}

func truthValues(core.DType) core.DType { return core.Bool }

// workingType is the dtype of the steps that compute in another.
func workingType(dtype core.DType) core.DType {
	if dtype == core.Float16 || dtype == core.BFloat16 {
		return core.Float32
	}
	return dtype
}
