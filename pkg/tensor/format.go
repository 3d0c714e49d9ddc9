package tensor

import (
	"fmt"
	"strconv"
	"strings"

	"gotensor/internal/core"
)

const (
	// A tensor of more than mostShown elements shows edgeItems at each end of each axis, and stops at mostShown.
	mostShown, edgeItems = 216, 3
	// mostRunes of a string are shown.
	mostRunes = 40
)

// String gives the tensor's shape, dtype and device, and on the CPU its values, of which a large tensor shows only the
// first and last. It never waits for a GPU: to see the values there, print what [Tensor.To] copies to the [CPU].
func (t *Tensor) String() string {
	if !t.retain() {
		return "Tensor(released)"
	}
	defer t.array.Storage.Release()
	p := printer{view: t.array.View, abridges: t.Size() > mostShown}
	switch {
	case t.array.Device != core.CPU:
	case t.Size() == 0:
		p.WriteString("[], ")
	default:
		p.print(t.array.Addr, 0)
		p.WriteString(", ")
	}
	return fmt.Sprintf("Tensor(%sshape=%s, dtype=%s, device=%s)", p.String(), core.FormatShape(t.array.Shape), t.array.DType, t.array.Device)
}

type printer struct {
	strings.Builder
	view     core.View
	abridges bool
	shown    int
}

// print writes the part that starts at addr, and has the axes from the given one on.
func (p *printer) print(addr core.Addr, axis int) {
	if axis == len(p.view.Shape) {
		p.printElement(elementAt(addr, p.view.DType))
		return
	}
	p.WriteByte('[')
	defer p.WriteByte(']')
	for i, length := 0, p.view.Shape[axis]; i < length; i++ {
		if i > 0 {
			p.WriteByte(' ')
		}
		if p.shown == mostShown {
			p.WriteString("...")
			return
		}
		if p.abridges && i == edgeItems && length > 2*edgeItems {
			p.WriteString("... ")
			i = length - edgeItems
		}
		p.print(addr.Add(i*p.view.Strides[axis]*p.view.DType.Size()), axis+1)
	}
}

func (p *printer) printElement(element any) {
	p.shown++
	text, isString := element.(string)
	if !isString {
		fmt.Fprint(&p.Builder, element)
		return
	}
	start := fmt.Sprintf("%.*s", mostRunes, text)
	p.WriteString(strconv.Quote(start))
	if len(start) < len(text) {
		p.WriteString("...")
	}
}

// elementAt reads host memory as the dtype's Go type, except that a 16-bit float becomes a float32.
func elementAt(addr core.Addr, dtype core.DType) any {
	switch dtype {
	case core.Bool:
		return load[uint8](addr) != 0
	case core.Int8:
		return load[int8](addr)
	case core.Int16:
		return load[int16](addr)
	case core.Int32:
		return load[int32](addr)
	case core.Int64:
		return load[int64](addr)
	case core.Uint8:
		return load[uint8](addr)
	case core.Uint16:
		return load[uint16](addr)
	case core.Uint32:
		return load[uint32](addr)
	case core.Uint64:
		return load[uint64](addr)
	case core.Float16:
		return load[core.Float16Bits](addr).Float32()
	case core.BFloat16:
		return load[core.BFloat16Bits](addr).Float32()
	case core.Float32:
		return load[float32](addr)
	case core.Float64:
		return load[float64](addr)
	case core.String:
	}
	return load[string](addr)
}

func load[T any](addr core.Addr) T { return *(*T)(addr.Pointer()) }
