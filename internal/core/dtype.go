// Package core holds what every layer shares: element types, layouts, counted storage, and the
// plans and interfaces through which pkg/tensor drives a back end.
package core

import (
	"fmt"
	"math"
)

// DType is an element type. The values are the gt_dtype codes of gotensor.h.
type DType int32

// The element types. The first eight follow twml's numbering.
const (
	Float32 DType = iota + 1
	Float64
	Int32
	Int64
	Int8
	Uint8
	Bool
	String
	Int16
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
)

type dtypeClass uint8

const (
	classOther dtypeClass = iota
	classSigned
	classUnsigned
	classFloat
)

var dtypes = [...]struct {
	name  string
	size  int
	class dtypeClass
}{
	Float32:  {"float32", 4, classFloat},
	Float64:  {"float64", 8, classFloat},
	Int32:    {"int32", 4, classSigned},
	Int64:    {"int64", 8, classSigned},
	Int8:     {"int8", 1, classSigned},
	Uint8:    {"uint8", 1, classUnsigned},
	Bool:     {"bool", 1, classOther},
	String:   {"string", 16, classOther},
	Int16:    {"int16", 2, classSigned},
	Uint16:   {"uint16", 2, classUnsigned},
	Uint32:   {"uint32", 4, classUnsigned},
	Uint64:   {"uint64", 8, classUnsigned},
	Float16:  {"float16", 2, classFloat},
	BFloat16: {"bfloat16", 2, classFloat},
}

// NumericTypes lists every type but String.
var NumericTypes = []DType{
	Bool, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Float16, BFloat16, Float32, Float64,
}

// Valid reports whether d is one of the element types.
func (d DType) Valid() bool { return d >= Float32 && int(d) < len(dtypes) }

// Size is the number of bytes in one element. For String it is that of a Go string header.
func (d DType) Size() int { return dtypes[d].size }

// IsFloat reports whether d is one of the four floating-point types.
func (d DType) IsFloat() bool { return dtypes[d].class == classFloat }

// IsSigned reports whether d is a signed integer type.
func (d DType) IsSigned() bool { return dtypes[d].class == classSigned }

// IsUnsigned reports whether d is an unsigned integer type. Bool is not one.
func (d DType) IsUnsigned() bool { return dtypes[d].class == classUnsigned }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool { return d.IsSigned() || d.IsUnsigned() }

func (d DType) String() string {
	if !d.Valid() {
		return fmt.Sprintf("dtype(%d)", int32(d))
	}
	return dtypes[d].name
}

// IntegerRange gives the lowest and highest value of an integer type.
func IntegerRange(d DType) (lowest int64, highest uint64) {
	unusedBits := 64 - 8*d.Size()
	if d.IsSigned() {
		return math.MinInt64 >> unusedBits, math.MaxInt64 >> unusedBits
	}
	return 0, math.MaxUint64 >> unusedBits
}
