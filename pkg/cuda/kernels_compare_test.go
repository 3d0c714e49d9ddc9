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
	"gotensor/tests/simdriver"
)

const sentinel = 0xA5

// A side runs one case on one back end. Each operand has an allocation of its exact size, so that the
// simulator and compute-sanitizer see any access beyond it.
type side struct {
	core.Queue
	t      trial
	device core.Device
	variant
	distant []core.Addr
	held    []*core.Storage
	outputs []output
}

// A variant is a way of running a case that must not change its values.
type variant struct {
	lead     int  // elements before each result
	farApart bool // see stretched
}

// An output is an array that is read back, with its place on the device; or else some numbers.
type output struct {
	array
	base     core.Addr
	launches []string // see watchLaunches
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

// stretched is view for an input that may have any strides. With farApart, its shortest axis is drawn out over more
// than 2^32 elements, so that a 32-bit offset goes wrong. The simulator's managed memory costs only the pages used.
func (s *side) stretched(a array) core.View {
	const longestAxis = 4096
	axis := -1
	for each, length := range a.Shape {
		if length > 1 && length <= longestAxis && (axis < 0 || length < a.Shape[axis]) {
			axis = each
		}
	}
	if !s.farApart || axis < 0 || a.Size() == 0 {
		return s.view(a)
	}
	v, size := a.View, a.DType.Size()
	v.Strides = slices.Clone(a.Strides)
	v.Strides[axis] = (1<<32/(a.Shape[axis]-1) + 2*len(a.data) + 16) &^ 15
	base := simdriver.Device(0).Malloc(a.Shape[axis]*v.Strides[axis]*size, simdriver.ManagedMemory)
	s.distant, v.Addr = append(s.distant, base), base+a.Addr
	for index := range a.Size() {
		copy(core.SliceAt[byte](addrOf(v, index), size), a.data[addrOf(a.View, index):])
	}
	return v
}

func (s *side) matrix(a array) core.Matrix {
	v := s.stretched(a)
	return matrixOf(v.Addr, v.DType, v.Layout)
}

func (s *side) vector(a array) core.Vector { return s.stretched(a).Column() }
func (s *side) mask(a array) core.Mask     { return core.Mask{Addr: s.view(a).Addr, Len: a.Size()} }

// written is view for an array that is read back, with the bytes between its elements.
func (s *side) written(a array) core.View {
	v := s.view(a)
	s.outputs = append(s.outputs, output{array: array{a.View, slices.Clone(a.data)}, base: v.Addr - a.Addr})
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

func (t trial) runOn(device core.Device, how variant, work func(*side) error) []output {
	backend := cpu.Backend
	if device.IsCUDA() {
		backend = t.gpu
	}
	queue, err := backend.Open(core.LegacyStream)
	t.must(err)
	s := &side{Queue: queue, t: t, device: device, variant: how}
	launchedSince := watchLaunches()
	defer func() {
		err := queue.Close()
		for _, storage := range s.held {
			storage.Release()
		}
		for _, addr := range s.distant {
			simdriver.Device(0).Free(addr, core.LegacyStream)
		}
		t.must(err)
	}()
	t.must(work(s))
	launches := launchedSince()
	for i, out := range s.outputs {
		s.outputs[i].launches = launches
		if out.base != 0 {
			s.transfer(out.data, out.base, false)
		}
	}
	return s.outputs
}

func (t trial) onGPU(work func(*side) error) []output { return t.runOn(core.CUDA(0), variant{}, work) }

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
		noteCompared(out.launches)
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

// matchesCPU does the same work on both back ends. A grid of one block goes round every loop that a large input would.
func (t trial) matchesCPU(same judge, work func(*side) error) {
	t.Helper()
	how := variant{lead: pick(t, "result lead", 0, 0, 0, 1)}
	want := t.runOn(core.CPU, how, work)
	how.farApart = pick(t, "far apart", true, false, false, false, false) && simdriver.Active()
	if pick(t, "one block", true, false, false) {
		defer simulate("one_block", true)()
	}
	t.expectSame(t.runOn(core.CUDA(0), how, work), want, same)
}
