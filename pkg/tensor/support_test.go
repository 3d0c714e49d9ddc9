package tensor_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"gotensor/pkg/cuda"
	"gotensor/pkg/tensor"
)

// The operations are held to their references in internal/cpu, pkg/cuda and the Python tests. These tests are
// of what only Go users meet.

func devices() []tensor.Device {
	if cuda.Available() {
		return []tensor.Device{tensor.CPU, tensor.CUDA(0)}
	}
	return []tensor.Device{tensor.CPU}
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	code := m.Run()
	for _, device := range devices() {
		if stats, err := tensor.Stats(device); code == 0 && (err != nil || stats.LiveBytes != 0) {
			fmt.Printf("FAIL: %d bytes are still live on %s (%v)\n", stats.LiveBytes, device, err)
			code = 1
		}
	}
	if err := tensor.EmptyCache(); code == 0 && (err != nil || tensor.NumReclaimed() != forgottenOnPurpose) {
		fmt.Printf("FAIL: %d tensors were never released (%v)\n", tensor.NumReclaimed()-forgottenOnPurpose, err)
		code = 1
	}
	os.Exit(code)
}

func onEachDevice(t *testing.T, test func(t *testing.T, device tensor.Device)) {
	for _, device := range devices() {
		t.Run(device.String(), func(t *testing.T) { test(t, device) })
	}
}

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// keeper gives a function that unwraps a result, and releases it when the test ends.
func keeper(t tester) func(*tensor.Tensor, error) *tensor.Tensor {
	return func(result *tensor.Tensor, err error) *tensor.Tensor {
		t.Helper()
		succeeds(t, err)
		t.Cleanup(result.Release)
		return result
	}
}

func on[T tensor.Element](t tester, device tensor.Device, values []T, shape ...int) *tensor.Tensor {
	t.Helper()
	return keeper(t)(keeper(t)(tensor.FromSlice(values, shape...)).To(device))
}

func succeeds(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func fails(t tester, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %q of kind %q", err, words, kind)
	}
}

func equal[T any](t tester, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func holds[T tensor.Element](t tester, x *tensor.Tensor, want ...T) {
	t.Helper()
	got, err := tensor.Values[T](x)
	succeeds(t, err)
	equal(t, append([]T{}, got...), append([]T{}, want...))
}

func second[T any](_ T, err error) error { return err }
