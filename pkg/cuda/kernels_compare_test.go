//go:build cuda

package cuda_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

const sentinel = 0xA5

// A side runs one case on one back end. Each operand has an allocation of its exact size, so that the
// simulator and compute-sanitizer see any access beyond it.
type side struct {
	core.Queue
	t       trial
	device  core.Device
	lead    int // elements before each result
	held    []*core.Storage
	outputs []output
}

// An output is an array that is read back, with its place on the device; or else some numbers.
type output struct {
	array
	base core.Addr
}

func (s *side) transfer(data []byte, addr core.Addr, upload bool) {
	if len(data) == 0 {
		return
	}
	var pinner runtime.Pinner
	pinner.Pin(&data[0])
	defer pinner.Unpin()
	dst := core.Location{Addr: core.AddrOf(unsafe.Pointer(&data[0]))}
	src := core.Location{Device: s.device, Addr: addr}
	if upload {
		dst, src = src, dst
	}
	s.t.must(s.Transfer(dst, src, len(data)))
}

func (s *side) view(a array) core.View {
	storage, err := s.Alloc(len(a.data))
	s.t.must(err)
	s.held = append(s.held, storage)
	s.transfer(a.data, storage.Addr, true)
	a.Addr += storage.Addr
	return a.View
}

func matrixOf(addr core.Addr, dtype core.DType, layout core.Layout) core.Matrix {
	m, _ := core.View{Addr: addr, DType: dtype, Layout: layout}.Matrix(1)
	return m
}

func (s *side) matrix(a array) core.Matrix { return matrixOf(s.view(a).Addr, a.DType, a.Layout) }
func (s *side) vector(a array) core.Vector { return s.view(a).Column() }
func (s *side) mask(a array) core.Mask     { return core.Mask{Addr: s.view(a).Addr, Len: a.Size()} }

// written is view for an array that is read back, with the bytes between its elements.
func (s *side) written(a array) core.View {
	v := s.view(a)
	s.outputs = append(s.outputs, output{array{a.View, slices.Clone(a.data)}, v.Addr - a.Addr})
	return v
}

func (s *side) result(dtype core.DType, count int) core.Addr {
	data := bytes.Repeat([]byte{sentinel}, (s.lead+count)*dtype.Size())
	return s.written(array{core.View{Addr: core.Addr(s.lead * dtype.Size()), DType: dtype}, data}).Addr
}

func (s *side) rows(dtype core.DType, cols int) core.Result {
	return func(rows int) (core.Addr, error) {
		s.report(rows)
		return s.result(dtype, rows*cols), nil
	}
}

// report adds numbers from the host to what is compared.
func (s *side) report(numbers ...int) {
	s.outputs = append(s.outputs, output{array: compact(core.Int64, listed(numbers), len(numbers))})
}

func (t trial) runOn(device core.Device, lead int, work func(*side) error) []output {
	backend := cpu.Backend
	if device.IsCUDA() {
		backend = t.gpu
	}
	queue, err := backend.Open(core.LegacyStream)
	t.must(err)
	s := &side{Queue: queue, t: t, device: device, lead: lead}
	defer func() {
		err := queue.Close()
		for _, storage := range s.held {
			storage.Release()
		}
		t.must(err)
	}()
	t.must(work(s))
	for _, out := range s.outputs {
		if out.base != 0 {
			s.transfer(out.data, out.base, false)
		}
	}
	return s.outputs
}

func (t trial) onGPU(work func(*side) error) []output { return t.runOn(core.CUDA(0), 0, work) }

func (o output) bits(index int) uint64 {
	var word [8]byte
	copy(word[:], o.data[index*o.DType.Size():][:o.DType.Size()])
	return binary.LittleEndian.Uint64(word[:])
}

// A judge says whether two floats whose bits differ are still the same answer.
type judge func(got, want float64) bool

func exactly(_, _ float64) bool        { return false }
func upToNaN(got, want float64) bool   { return math.IsNaN(got) && math.IsNaN(want) }
func upToZeros(got, want float64) bool { return got == want || upToNaN(got, want) }

// within allows a relative error and some units in the last place, and anything among the subnormal numbers.
func within(dtype core.DType, relative, ulps float64) judge {
	one := encode(dtype, 1)
	epsilon, tiniest := decode(dtype, one+1)-1, decode(dtype, 1)
	return func(got, want float64) bool {
		_, exponent := math.Frexp(cmp.Or(want, tiniest))
		allowed := relative*math.Abs(want) + ulps*math.Ldexp(epsilon, exponent-1)
		return math.Abs(got-want) <= max(allowed, tiniest/epsilon) || upToZeros(got, want)
	}
}

func (t trial) expectSame(got, want []output, same judge) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i, out := range got {
		if len(out.data) != len(want[i].data) {
			t.Fatalf("output %d has %d bytes, want %d", i, len(out.data), len(want[i].data))
		}
		for index := range len(out.data) / out.DType.Size() {
			a, b := out.bits(index), want[i].bits(index)
			if a != b && (!out.DType.IsFloat() || !same(decode(out.DType, a), decode(out.DType, b))) {
				t.Fatalf("output %d, of %v, has %#x at %d, want %#x", i, out.DType, a, index, b)
			}
		}
	}
}

// matchesCPU does the same work on both back ends.
func (t trial) matchesCPU(same judge, work func(*side) error) {
	t.Helper()
	lead := pick(t, "result lead", 0, 0, 0, 1)
	t.expectSame(t.runOn(core.CUDA(0), lead, work), t.runOn(core.CPU, lead, work), same)
}
