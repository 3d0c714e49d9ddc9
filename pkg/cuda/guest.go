//go:build cuda

package cuda

import (
	"cmp"
	"slices"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/internal/launch"
)

// guestQueue implements core.Queue and launch.Stream as a framework's own kernels work: it launches on the stream
// and trusts the stream's order. It makes no event, and no allocation of its own.
type guestQueue struct {
	launch.Operations
	lane
	framework core.Framework
	captured  bool
	// Under a capture, work is put off until Close, so that a call that is refused halfway adds nothing to the graph.
	deferred []func() error
}

func (gpus) OpenGuest(ordinal int, stream core.Stream, framework core.Framework) (core.Queue, error) {
	d, err := retainDevice(ordinal)
	if err != nil {
		return nil, err
	}
	if err := d.context.Enter(); err != nil {
		return nil, err
	}
	q := &guestQueue{lane: d.lane(stream), framework: framework}
	q.Stream = q
	if q.captured, err = q.stream.Captured(); err == nil && q.captured && q.stream == driver.Legacy {
		err = core.Errorf(core.ErrCUDA, "the legacy stream is current, and would break the capture of a blocking stream")
	}
	if err != nil {
		return nil, cmp.Or(err, q.Close())
	}
	return q, nil
}

func (q *guestQueue) Close() error {
	var err error
	for _, work := range q.deferred {
		if err = work(); err != nil {
			break
		}
	}
	return cmp.Or(err, q.device.context.Leave())
}

func (q *guestQueue) refuse(err error) error {
	q.deferred = nil
	return err
}

func (q *guestQueue) Launch(name string, blocks, threads int, params []uint64) error {
	if !q.captured {
		return q.lane.Launch(name, blocks, threads, params)
	}
	kept := slices.Clone(params)
	q.deferred = append(q.deferred, func() error { return q.lane.Launch(name, blocks, threads, kept) })
	// The first launch loads the kernel, which a strict capture mode might object to.
	return q.device.context.Unobtrusively(func() error {
		_, err := q.device.kernel(name)
		return err
	})
}

func (q *guestQueue) Alloc(size int) (*core.Storage, error) {
	return q.framework.NewArray([]int{size}, core.Uint8, q.device.id)
}

func (q *guestQueue) Scratch(size int) (core.Addr, error) {
	s, err := q.Alloc(size)
	if err != nil {
		return 0, err
	}
	return s.Addr, nil
}

func (q *guestQueue) Borrow(core.Addr, int, func()) (*core.Storage, error) {
	return nil, core.Errorf(core.ErrInternal, "a guest's call keeps no memory")
}

func (q *guestQueue) Use(s *core.Storage, _ core.Access) error {
	if s.Device.IsCUDA() && s.Block != nil {
		return q.refuse(core.Errorf(core.ErrInternal, "a guest's call cannot order the work on a tracked tensor"))
	}
	return nil
}

func (q *guestQueue) Transfer(dst, src core.Location, size int) (err error) {
	download := !dst.Device.IsCUDA()
	switch {
	case size == 0:
		return nil
	case q.captured && download:
		return q.refuse(core.ErrWaitInCapture)
	case q.captured && !src.Device.IsCUDA():
		return q.refuse(core.Errorf(core.ErrCUDA, "an argument is on the host, and cannot be uploaded while a "+
			"CUDA graph is being captured: move it to the GPU first"))
	case q.captured:
		q.deferred = append(q.deferred, func() error { return q.stream.Copy(dst.Addr, src.Addr, size) })
		return nil
	case !src.Device.IsCUDA():
		if src.Addr, err = q.framework.Upload(src.Addr, size, q.device.id); err != nil {
			return err
		}
	}
	if err = q.stream.Copy(dst.Addr, src.Addr, size); err == nil && download {
		err = q.stream.Synchronize()
	}
	return err
}

func (q *guestQueue) Upload(dst core.Addr, words []uint64) error { return q.StoreWords(dst, words) }

func (q *guestQueue) Download(dst []int64, src core.Addr) error { return q.downloadWords(q, dst, src) }
