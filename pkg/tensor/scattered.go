package tensor

import (
	"slices"
	"sync"

	"gotensor/internal/core"
)

// Scattered is a row-major tensor whose bytes are the caller's host buffers laid end to end, as when a batch
// arrives in pieces. A boundary may fall inside an element. It is safe for concurrent use.
//
// Operations need one piece of memory, so [Scattered.Gather] joins the buffers into a staging copy, which the
// Scattered keeps. [Scattered.Flush] writes changes to that copy back.
type Scattered struct {
	shape []int
	dtype core.DType

	mutex    sync.Mutex
	pieces   []*Tensor
	staging  *Tensor
	released bool
}

// FromBuffers lays a tensor over buffers, without copying them. They must hold at least its bytes, and any
// beyond those are never touched. Release the result.
func FromBuffers(buffers [][]byte, shape []int, dtype DType) (*Scattered, error) {
	pieces := make([]*Tensor, len(buffers))
	for position, buffer := range buffers {
		pieces[position], _ = FromSlice(buffer) // cannot fail without a shape
		defer pieces[position].Release()
	}
	return FromPieces(pieces, shape, dtype)
}

// FromPieces is [FromBuffers] for the bytes of compact CPU tensors, which may be read-only. It keeps their
// memory alive, so the caller may release them at once.
func FromPieces(pieces []*Tensor, shape []int, dtype DType) (*Scattered, error) {
	s := &Scattered{shape: slices.Clone(shape), dtype: core.DType(dtype)}
	_, err := run("from_buffers", nil, 0, func(c *call) {
		c.requireKnown(core.DType(dtype))
		c.requireNumeric("dtype", core.DType(dtype))
		c.check(core.CheckShape(s.shape, core.DType(dtype)))
		missing := s.NBytes()
		for position, piece := range pieces {
			if c.deviceOf("a buffer", piece) != core.CPU || !piece.IsCompact() || piece.array.DType == core.String {
				c.failf(ErrValue, "buffer %d must be contiguous bytes in host memory", position)
			}
			own, err := piece.Index()
			c.check(err)
			s.pieces = append(s.pieces, own)
			missing -= min(missing, piece.NBytes())
		}
		if missing > 0 {
			c.failf(ErrSize, "the buffers hold %d bytes, and shape %s of %s needs %d",
				s.NBytes()-missing, core.FormatShape(shape), dtype, s.NBytes())
		}
	})
	if err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

// Shape gives a copy of the length of each axis.
func (s *Scattered) Shape() []int { return slices.Clone(s.shape) }

// DType is the element type.
func (s *Scattered) DType() DType { return DType(s.dtype) }

// NBytes is the size of the tensor, which may be less than that of the buffers.
func (s *Scattered) NBytes() int { return core.Count(s.shape) * s.dtype.Size() }

// NumBuffers counts the buffers, empty and spare ones too.
func (s *Scattered) NumBuffers() int { return len(s.pieces) }

// Release lets go of the buffers and the staging copy. Tensors from [Scattered.Gather] stay valid.
func (s *Scattered) Release() {
	if s == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.released = true
	s.staging.Release()
	for _, piece := range s.pieces {
		piece.Release()
	}
}

// Gather gives a compact CPU tensor. With one aligned buffer it is that memory. Otherwise it is the staging
// copy, which is made on first use and refreshed from the buffers if sync is true.
func (s *Scattered) Gather(sync bool, options ...Option) (*Tensor, error) {
	return one(s.run("gather", options, func(c *call) {
		c.open(core.CPU)
		whole := core.View{DType: s.dtype, Layout: core.RowMajor(s.shape, nil)}
		var err error
		if len(s.pieces) == 1 {
			if whole.Addr = s.pieces[0].array.Addr; whole.IsAligned() {
				c.results[0], err = s.pieces[0].view("gather", func([]int) (core.View, error) { return whole, nil })
				c.check(err)
				return
			}
		}
		if s.staging == nil {
			c.result(s.shape, s.dtype)
			s.staging, sync = c.results[0], true
		}
		c.results[0], err = s.staging.Index()
		c.check(err)
		if sync {
			s.read(c, s.stagingStart(), s.NBytes())
		}
	}))
}

// Flush writes the staging copy that [Scattered.Gather] made back to the buffers, and reports whether there is one.
func (s *Scattered) Flush() (flushed bool, err error) {
	_, err = s.run("flush", nil, func(c *call) {
		if s.staging != nil {
			s.write(c, s.stagingStart(), s.NBytes())
			flushed = true
		}
	})
	return flushed, err
}

// Set writes the elements of data, from any device, into the buffers and any staging copy, from the start of
// the tensor. Shorter data leaves the rest as it is.
func (s *Scattered) Set(data *Tensor, options ...Option) error {
	_, err := s.run("set", options, func(c *call) {
		src := c.input("data", data)
		if src.DType != s.dtype {
			c.failf(ErrType, "data is %s, and the tensor is %s", src.DType, s.dtype)
		}
		if src.Bytes() > s.NBytes() {
			c.failf(ErrSize, "data has %d elements, and the tensor has only %d", src.Size(), core.Count(s.shape))
		}
		overlaps := func(piece *Tensor) bool { return src.device == core.CPU && src.MayOverlap(&piece.array.View) }
		if slices.ContainsFunc(s.pieces, overlaps) {
			src = c.copied(src, src.DType, core.CPU)
		}
		s.write(c, c.compact(src).location(), src.Bytes())
		if s.staging != nil {
			s.read(c, s.stagingStart(), src.Bytes())
		}
	})
	return err
}

// To gives a compact tensor, on any device, that holds a copy of the buffers. Each goes straight to its place,
// with no staging copy.
func (s *Scattered) To(device Device, options ...Option) (*Tensor, error) {
	return one(s.run("to", options, func(c *call) {
		c.open(core.Device(device))
		s.read(c, c.result(s.shape, s.dtype).location(), s.NBytes())
	}))
}

func (s *Scattered) run(name string, options []Option, body func(c *call)) (results, error) {
	return run(name, options, 0, func(c *call) {
		if s != nil {
			s.mutex.Lock()
			defer s.mutex.Unlock()
		}
		if s == nil || s.released {
			c.failf(ErrReleased, "the scattered tensor is nil or released")
		}
		body(c)
	})
}

func (s *Scattered) stagingStart() core.Location { return core.Location{Addr: s.staging.array.Addr} }

// read copies the tensor's first size bytes out of the buffers.
func (s *Scattered) read(c *call, dst core.Location, size int) {
	s.eachPiece(dst, size, func(_ int, piece, joined core.Location, size int) { c.transfer(joined, piece, size) })
}

// write copies size bytes into the buffers, unless that would touch a read-only one.
func (s *Scattered) write(c *call, src core.Location, size int) {
	s.eachPiece(src, size, func(position int, _, _ core.Location, _ int) {
		if s.pieces[position].ReadOnly() {
			c.failf(ErrValue, "buffer %d is read-only", position)
		}
	})
	s.eachPiece(src, size, func(_ int, piece, joined core.Location, size int) { c.transfer(piece, joined, size) })
}

// eachPiece pairs each buffer that holds some of the first size bytes with its place in a joined copy.
func (s *Scattered) eachPiece(joined core.Location, size int, visit func(position int, piece, joined core.Location, size int)) {
	for position, piece := range s.pieces {
		if used := min(size, piece.NBytes()); used > 0 {
			visit(position, core.Location{Addr: piece.array.Addr}, joined, used)
			joined.Addr, size = joined.Addr.Add(used), size-used
		}
	}
}
