package main

import (
	"errors"
	"fmt"

	ort "github.com/yalue/onnxruntime_go"

	"gotensor/pkg/tensor"
)

type model struct {
	session *ort.DynamicAdvancedSession
}

func loadModel(library, path string) (*model, error) {
	ort.SetSharedLibraryPath(library)
	if err := ort.InitializeEnvironment(); err != nil {
		return nil, fmt.Errorf("cannot load ONNX Runtime, whose path -runtime gives: %w", err)
	}
	inputs := []string{"input_ids", "attention_mask", "token_type_ids"}
	session, err := ort.NewDynamicAdvancedSession(path, inputs, []string{"last_hidden_state"}, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", path, err)
	}
	return &model{session}, nil
}

func (m *model) close() {
	_ = m.session.Destroy()
	_ = ort.DestroyEnvironment()
}

// run gives the hidden state of each token. ONNX Runtime reads and writes the tensors' own memory.
func (m *model) run(ids, mask *tensor.Tensor) (*tensor.Tensor, error) {
	types, typesErr := tensor.Zeros(ids.Shape(), tensor.Int64)
	defer types.Release()
	hidden, hiddenErr := tensor.Empty(append(ids.Shape(), dimensions), tensor.Float32)

	var shared sharedValues
	defer shared.destroy()
	inputs := []ort.Value{share[int64](&shared, ids), share[int64](&shared, mask), share[int64](&shared, types)}
	outputs := []ort.Value{share[float32](&shared, hidden)}
	err := errors.Join(typesErr, hiddenErr, shared.err)
	if err == nil {
		err = m.session.Run(inputs, outputs)
	}
	if err != nil {
		hidden.Release()
		return nil, err
	}
	return hidden, nil
}

// sharedValues holds ONNX Runtime's views of tensors, and the errors from making them.
type sharedValues struct {
	values []ort.Value
	err    error
}

func share[T int64 | float32](s *sharedValues, t *tensor.Tensor) ort.Value {
	data, err := tensor.Data[T](t)
	if err != nil {
		s.err = errors.Join(s.err, err)
		return nil
	}
	var shape ort.Shape
	for _, length := range t.Shape() {
		shape = append(shape, int64(length))
	}
	value, err := ort.NewTensor(shape, data)
	if err != nil {
		s.err = errors.Join(s.err, err)
		return nil
	}
	s.values = append(s.values, value)
	return value
}

func (s *sharedValues) destroy() {
	for _, value := range s.values {
		_ = value.Destroy()
	}
}
