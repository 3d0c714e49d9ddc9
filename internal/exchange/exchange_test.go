package exchange

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"testing"

	"gotensor/internal/core"
)

// requireSound checks, in exact arithmetic, that every element of an accepted array has an address.
func requireSound(t *testing.T, f Foreign) {
	t.Helper()
	size := big.NewInt(int64(f.DType.Size()))
	low := new(big.Int).SetUint64(uint64(f.Addr))
	high, bytes := new(big.Int).Add(low, size), new(big.Int).Set(size)
	for axis, length := range f.Shape {
		reach := big.NewInt(int64(length - 1))
		if reach.Mul(reach, big.NewInt(int64(f.Strides[axis]))).Mul(reach, size); reach.Sign() < 0 {
			low.Add(low, reach)
		} else {
			high.Add(high, reach)
		}
		bytes.Mul(bytes, big.NewInt(int64(length)))
	}
	if slices.Min(f.Shape) < 0 || !bytes.IsInt64() || bytes.Sign() > 0 && (low.Sign() <= 0 || !high.IsUint64()) {
		t.Fatalf("accepted %+v, which spans [%v, %v)", f, low, high)
	}
	if asBytes := f.AsBytes(); asBytes.Bytes() != f.Bytes() {
		t.Fatalf("%+v has %d bytes, and as bytes %d", f, f.Bytes(), asBytes.Bytes())
	}
}

func FuzzDLPack(f *testing.F) {
	f.Add(uint64(4096), uint64(8), int32(1), uint8(2), uint8(32), uint16(1), 2, 3, 3, 1, false)
	f.Add(uint64(4096), uint64(0), int32(2), uint8(4), uint8(16), uint16(1), 5, 1, -1, math.MinInt, false)
	f.Add(uint64(0), uint64(0), int32(13), uint8(6), uint8(8), uint16(1), 0, math.MaxInt, 0, 0, true)
	f.Add(uint64(8), uint64(math.MaxUint64), int32(3), uint8(0), uint8(64), uint16(1), 1<<31, 1<<31, 1<<40, 1, false)
	f.Fuzz(func(t *testing.T, data, offset uint64, device int32, code, width uint8, lanes uint16,
		rows, columns, rowStride, columnStride int, rowMajor bool,
	) {
		record := DLPack{
			Data: uintptr(data), ByteOffset: offset, DeviceType: device, Type: DLPackType{code, width}, Lanes: lanes,
			Shape: []int{rows, columns}, Strides: []int{rowStride, columnStride},
		}
		if rowMajor {
			record.Strides = nil
		}
		foreign, err := FromDLPack(&record, make([]int, core.MaxRank))
		if err == nil {
			requireSound(t, foreign)
		} else if !errors.Is(err, core.ErrBuffer) && code != codeComplex {
			t.Fatalf("%v is not a buffer error", err)
		}
	})
}

func FuzzInterface(f *testing.F) {
	f.Add(uint64(4096), int32(core.Float32), 2, 3, 12, 4)
	f.Add(uint64(4096), int32(core.Int16), 1, 3, 7, -2)
	f.Add(uint64(math.MaxUint64), int32(core.Int8), 2, 1, math.MinInt, 0)
	f.Add(uint64(64), int32(core.String), 1, 1, 16, 16)
	f.Fuzz(func(t *testing.T, data uint64, dtype int32, rows, columns, rowStride, columnStride int) {
		strides := []int{rowStride, columnStride}
		foreign, err := FromInterface(uintptr(data), core.DType(dtype), []int{rows, columns}, strides, true)
		if err != nil {
			if !errors.Is(err, core.ErrValue) && !errors.Is(err, core.ErrType) {
				t.Fatalf("%v is neither a value error nor a type error", err)
			}
			return
		}
		requireSound(t, foreign)
		for axis, length := range foreign.Shape {
			if length > 1 && foreign.Size() > 0 && foreign.Strides[axis]*foreign.DType.Size() != strides[axis] {
				t.Fatalf("byte strides %v became %v", strides, foreign.Strides)
			}
		}
	})
}

func TestCuPysWrappedStridesAreUndone(t *testing.T) {
	for _, dtype := range core.NumericTypes {
		backwards := -3 * dtype.Size()
		wrapped := int(uint64(backwards) / uint64(dtype.Size()))
		record := DLPack{
			Data: 4096, DeviceType: deviceCUDA, Type: DLPackTypeOf(dtype), Lanes: 1, Shape: []int{2}, Strides: []int{wrapped},
		}
		if f, err := FromDLPack(&record, make([]int, 1)); err != nil || f.DType != dtype || f.Strides[0] != -3 {
			t.Errorf("%s: got %+v, %v", dtype, f, err)
		}
	}
}
