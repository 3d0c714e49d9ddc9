package tensor

import (
	"encoding/json"
	"fmt"
	"math"
	"unicode/utf8"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

// jsonBytesPerElement is about what the Go heap holds for an element that is being written as JSON.
const jsonBytesPerElement = 64

type jsonTensor[Data any] struct {
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
	Data  Data   `json:"data"`
}

// MarshalJSON writes {"dtype":"float32","shape":[2,2],"data":[1,2,3,4]}, with the data flat and in row-major order.
// It waits for a tensor on a GPU. JSON has no NaN, no infinity and no string that is not UTF-8, so those give [ErrValue].
func (t *Tensor) MarshalJSON() (text []byte, err error) {
	_, err = run("marshal_json", nil, 0, func(c *call) {
		x := c.input("the tensor", t)
		c.check(cpu.Reserve(min(x.Size(), math.MaxInt/jsonBytesPerElement) * jsonBytesPerElement))
		x = c.copied(x, x.DType, core.CPU)
		elements := make([]any, x.Size())
		for i := range elements {
			elements[i] = elementAt(x.Addr.Add(i*x.DType.Size()), x.DType)
			if element, isString := elements[i].(string); isString && !utf8.ValidString(element) {
				c.failf(ErrValue, "element %d is not UTF-8", i)
			}
		}
		if text, err = json.Marshal(jsonTensor[[]any]{x.DType.String(), append([]int{}, x.Shape...), elements}); err != nil {
			c.failf(ErrValue, "%v", err)
		}
	})
	return text, err
}

// MarshalJSON writes what [Tensor.MarshalJSON] does for the bytes that are now in the buffers.
func (s *Scattered) MarshalJSON() ([]byte, error) {
	t, err := s.To(CPU)
	if err != nil {
		return nil, err
	}
	defer t.Release()
	return t.MarshalJSON()
}

// UnmarshalJSON reads what [Tensor.MarshalJSON] writes, into memory on Go's heap. A tensor never changes its shape, so t
// must be new: decode into a nil *Tensor. A null, or a number that the dtype cannot hold, gives [ErrValue].
func (t *Tensor) UnmarshalJSON(text []byte) error {
	decoded, err := decodeTensor(text)
	if err == nil && t.array.Storage != nil {
		err = core.Errorf(ErrValue, "the destination is a tensor already; set it to nil first")
	}
	if err != nil {
		return fmt.Errorf("unmarshal_json: %w", err)
	}
	t.array.View, t.array.Storage = decoded.array.View, decoded.array.Storage
	return nil
}

var decoders = map[string]func(data json.RawMessage, shape []int) (*Tensor, error){
	"bool": decode[bool], "string": decode[string], "float32": decode[float32], "float64": decode[float64],
	"int8": decode[int8], "int16": decode[int16], "int32": decode[int32], "int64": decode[int64],
	"uint8": decode[uint8], "uint16": decode[uint16], "uint32": decode[uint32], "uint64": decode[uint64],
	"float16": decodeRounded(ToFloat16[float64]), "bfloat16": decodeRounded(ToBFloat16[float64]),
}

func decodeTensor(text []byte) (*Tensor, error) {
	var parts jsonTensor[json.RawMessage]
	if err := json.Unmarshal(text, &parts); err != nil {
		return nil, core.Errorf(ErrValue, "%v", err)
	}
	if parts.Shape == nil || parts.Data == nil {
		return nil, core.Errorf(ErrValue, `a tensor needs "dtype", "shape" and "data"`)
	}
	decoder := decoders[parts.DType]
	if decoder == nil {
		return nil, core.Errorf(ErrType, "%q is not a dtype", parts.DType)
	}
	return decoder(parts.Data, parts.Shape)
}

func decode[T Element](data json.RawMessage, shape []int) (*Tensor, error) {
	values, err := decodeValues[T](data)
	if err != nil {
		return nil, err
	}
	return FromSlice(values, shape...)
}

func decodeRounded[T interface {
	Element
	Float32() float32
}](round func(float64) T) func(json.RawMessage, []int) (*Tensor, error) {
	return func(data json.RawMessage, shape []int) (*Tensor, error) {
		wide, err := decodeValues[float64](data)
		if err != nil {
			return nil, err
		}
		values := make([]T, len(wide))
		for i, value := range wide {
			if values[i] = round(value); math.IsInf(float64(values[i].Float32()), 0) {
				return nil, core.Errorf(ErrValue, "element %d is %v, which %s cannot hold", i, value, elementType[T]())
			}
		}
		return FromSlice(values, shape...)
	}
}

// decodeValues goes through pointers, because encoding/json would read a null as 0.
func decodeValues[T any](data json.RawMessage) ([]T, error) {
	var pointers []*T
	if err := json.Unmarshal(data, &pointers); err != nil {
		return nil, core.Errorf(ErrValue, "data: %v", err)
	}
	values := make([]T, len(pointers))
	for i, pointer := range pointers {
		if pointer == nil {
			return nil, core.Errorf(ErrValue, "element %d is null", i)
		}
		values[i] = *pointer
	}
	return values, nil
}
