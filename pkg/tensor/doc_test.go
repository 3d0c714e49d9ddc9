package tensor_test

import (
	"reflect"
	"testing"

	"gotensor/pkg/tensor"
)

// go doc shows no method of an alias of an internal type.
func TestTypesWithMethodsAreDeclaredHere(t *testing.T) {
	for _, value := range []any{
		tensor.Bool, tensor.CPU, tensor.LegacyStream, tensor.Float16Bits(0), tensor.BFloat16Bits(0), tensor.MemoryStats{},
		tensor.All(), tensor.PoolMean,
	} {
		if kind := reflect.TypeOf(value); reflect.PointerTo(kind).NumMethod() > 0 {
			equal(t, kind.PkgPath(), "gotensor/pkg/tensor")
		}
	}
}
