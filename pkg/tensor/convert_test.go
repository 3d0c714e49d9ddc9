package tensor_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gotensor/pkg/cuda"
	"gotensor/pkg/tensor"
)

var numericTypes = []tensor.DType{
	tensor.Bool, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Uint16, tensor.Uint32,
	tensor.Uint64, tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64,
}

func TestPrinting(t *testing.T) {
	keep := keeper(t)
	table := on(t, tensor.CPU, []float32{1, 2.5, float32(math.NaN()), -4}, 2, 2)
	counted := keep(tensor.Arange(0, 1000, 1, tensor.Int32))
	for want, x := range map[string]*tensor.Tensor{
		"[[1 2.5] [NaN -4]], shape=(2, 2), dtype=float32":                                      table,
		"[[1 NaN] [2.5 -4]], shape=(2, 2), dtype=float16":                                      keep(keep(table.T()).AsType(tensor.Float16)),
		"[NaN 1], shape=(2,), dtype=float32":                                                   keep(table.Index(tensor.Stepped(1, math.MinInt, -1), tensor.At(0))),
		"true, shape=(), dtype=bool":                                                           keep(tensor.Full(nil, true)),
		"[], shape=(1000000000000, 0), dtype=int8":                                             keep(tensor.Zeros([]int{1e12, 0}, tensor.Int8)),
		"[0 1 2 ... 997 998 999], shape=(1000,), dtype=int32":                                  counted,
		`["a b" "\n"], shape=(2,), dtype=string`:                                               on(t, tensor.CPU, []string{"a b", "\n"}),
		`["` + strings.Repeat("é", 40) + `"...], shape=(1,), dtype=string`:                     on(t, tensor.CPU, []string{strings.Repeat("é", 41)}),
		"[[0 1 2 ... 497 498 499] [500 501 502 ... 997 998 999]], shape=(2, 500), dtype=int32": keep(counted.Reshape([]int{2, -1}, tensor.CopyNever)),
	} {
		equal(t, fmt.Sprint(x), "Tensor("+want+", device=cpu)")
	}
	for _, dtype := range numericTypes[1:] {
		equal(t, fmt.Sprint(keep(tensor.Arange(1, 4, 2, dtype))), fmt.Sprintf("Tensor([1 3], shape=(2,), dtype=%s, device=cpu)", dtype))
	}
	// Short axes cannot be abridged, however many they are.
	deep := keep(tensor.Wrap(tensor.Memory{
		Pointer: counted.DataPtr(), DType: tensor.Int32, Shape: slices.Repeat([]int{3}, 32), Strides: make([]int, 32),
	}))
	equal(t, len(deep.String()) < 2000, true)
	equal(t, fmt.Sprint((*tensor.Tensor)(nil)), "Tensor(released)")
}

func bytesOf(t tester, x *tensor.Tensor) []byte {
	data, err := x.Bytes()
	succeeds(t, err)
	return append([]byte{}, data...)
}

func TestBytesAndJSONComeBackTheSame(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		rapid.Check(t, func(t *rapid.T) {
			keep, dtype := keeper(t), rapid.SampledFrom(numericTypes).Draw(t, "dtype")
			shape, size := rapid.SliceOfN(rapid.IntRange(0, 3), 0, 3).Draw(t, "shape"), dtype.Size()
			for _, length := range shape {
				size *= length
			}
			data := rapid.SliceOfN(rapid.Byte(), size+1, size+1).Draw(t, "data")[1:] // so not aligned
			x := keep(tensor.FromBytes(data, shape, dtype, tensor.OnDevice(device)))
			for i := range data {
				if dtype == tensor.Bool {
					data[i] = min(data[i], 1)
				}
			}
			equal(t, bytesOf(t, x), data)

			var message, echo struct{ X *tensor.Tensor }
			message.X = keep(x.T())
			text, err := json.Marshal(message)
			if finite, _ := tensor.Values[bool](keep(tensor.IsFinite(x))); slices.Contains(finite, false) {
				fails(t, err, tensor.ErrValue, "unsupported value")
				return
			}
			succeeds(t, err)
			succeeds(t, json.Unmarshal(text, &echo))
			equal(t, fmt.Sprint(echo.X.DType(), echo.X.Shape()), fmt.Sprint(dtype, message.X.Shape()))
			equal(t, bytesOf(t, keep(echo.X.T())), data)
		})
	})
}

func TestBadBytesAreRefused(t *testing.T) {
	fails(t, second(tensor.FromBytes(make([]byte, 9), []int{2}, tensor.Int32)), tensor.ErrSize, "needs 8 bytes, and the data has 9")
	fails(t, second(tensor.FromBytes(make([]byte, 16), []int{1}, tensor.String)), tensor.ErrType, "string")
	fails(t, second(tensor.FromBytes(nil, nil, 99)), tensor.ErrType, "99")
	fails(t, second(on(t, tensor.CPU, []string{"a"}).Bytes()), tensor.ErrType, "string")
}

func TestJSON(t *testing.T) {
	pieces, err := tensor.FromBuffers([][]byte{{1}, {2}}, []int{2}, tensor.Uint8)
	succeeds(t, err)
	defer pieces.Release()
	for want, value := range map[string]any{
		`{"dtype":"uint8","shape":[2],"data":[1,2]}`:                  pieces,
		`{"dtype":"uint64","shape":[],"data":[18446744073709551615]}`: keeper(t)(tensor.Full(nil, uint64(math.MaxUint64))),
		`{"dtype":"string","shape":[1,2],"data":["null","é"]}`:        on(t, tensor.CPU, []string{"null", "é"}, 1, 2),
	} {
		var echo *tensor.Tensor
		succeeds(t, json.Unmarshal([]byte(want), &echo))
		for _, value := range []any{value, echo} {
			text, err := json.Marshal(value)
			succeeds(t, err)
			equal(t, string(text), want)
		}
		fails(t, json.Unmarshal([]byte(want), &echo), tensor.ErrValue, "a tensor already")
	}
	fails(t, second(json.Marshal(on(t, tensor.CPU, []string{"\xff"}))), tensor.ErrValue, "element 0 is not UTF-8")
	fails(t, second(json.Marshal(new(tensor.Tensor))), tensor.ErrReleased, "released")

	for text, words := range map[string]string{
		`{}`:  `needs "dtype", "shape" and "data"`,
		`[1]`: "cannot unmarshal array",
		`{"dtype":"int8","shape":[1],"data":[128]}`:        "number 128",
		`{"dtype":"int8","shape":[1],"data":[1.5]}`:        "number 1.5",
		`{"dtype":"float16","shape":[1],"data":[1e5]}`:     "float16 cannot hold",
		`{"dtype":"float32","shape":[2],"data":[1,null]}`:  "element 1 is null",
		`{"dtype":"int8","shape":[99999999999],"data":[]}`: "the data has 0",
	} {
		fails(t, json.Unmarshal([]byte(text), new(tensor.Tensor)), tensor.ErrValue, words)
	}
	fails(t, json.Unmarshal([]byte(`{"dtype":"f4","shape":[],"data":[1]}`), new(tensor.Tensor)), tensor.ErrType, `"f4"`)
}

func TestShapesOfAnyIntegerType(t *testing.T) {
	type onnxShape []int64
	x := keeper(t)(tensor.FromSlice(make([]float32, 6), tensor.Ints(onnxShape{2, 3})...))
	equal(t, tensor.ShapeAs[int64](x), []int64{2, 3})
	equal(t, tensor.Ints([]int8{-1, 5}), []int{-1, 5})
	equal(t, tensor.Ints[int64](nil), nil)
	// As an int it would be the -1 that Reshape fills in.
	fails(t, second(x.Reshape(tensor.Ints([]uint64{math.MaxUint64}), tensor.CopyNever)), tensor.ErrSize, "shape")
}

func TestHalvesConvertAsTensorsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Float32().Draw(t, "value")
		x := on(t, tensor.CPU, []float32{value})
		half, brain := keeper(t)(x.AsType(tensor.Float16)), keeper(t)(x.AsType(tensor.BFloat16))
		holds(t, half, tensor.ToFloat16(value))
		holds(t, brain, tensor.ToBFloat16(value))
		holds(t, keeper(t)(half.AsType(tensor.Float32)), tensor.ToFloat16(value).Float32())
		holds(t, keeper(t)(brain.AsType(tensor.Float32)), tensor.ToBFloat16(value).Float32())
	})
}

func TestAdviceNamesGoOptions(t *testing.T) {
	x := on(t, tensor.CPU, []int{1, 1, 0, 1, 0, 0}, 2, 3)
	fails(t, second(tensor.Unwindow(x, x, 0, tensor.OverlapMean)), tensor.ErrType, "; OverlapCenter and OverlapMax take any number")
}

func TestOwnStreams(t *testing.T) {
	fails(t, second(cuda.NewStream(tensor.CPU)), tensor.ErrValue, "needs a GPU")
	fails(t, second(cuda.NewStream(tensor.CUDA(99))), tensor.ErrCUDA, "CUDA")
	if !cuda.Available() {
		return
	}
	stream, err := cuda.NewStream(tensor.CUDA(0))
	succeeds(t, err)
	x := on(t, tensor.CUDA(0), []int{1, 2})
	doubled := keeper(t)(tensor.Multiply(x, 2, tensor.OnStream(stream.Handle())))
	equal(t, doubled.Stream(), stream.Handle())
	succeeds(t, stream.Synchronize())
	late := keeper(t)(tensor.Add(doubled, 1, tensor.OnStream(stream.Handle())))
	succeeds(t, stream.Close())
	holds(t, late, 3, 5)

	succeeds(t, stream.Close())
	fails(t, stream.Synchronize(), tensor.ErrValue, "closed")
	fails(t, second(x.Copy(tensor.OnStream(stream.Handle()))), tensor.ErrValue, "stream")
}
