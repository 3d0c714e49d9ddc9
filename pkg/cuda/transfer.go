//go:build cuda

package cuda

import (
	"runtime"
	"sync"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/driver"
)

const (
	ringBytes       = 16 << 20
	uploadChunk     = 2 << 20 // small enough that the host fills one while the device drains another
	uploadAlignment = 256
)

func (q *queue) Transfer(dst, src core.Location, size int) error {
	switch {
	case size == 0:
		return nil
	case !src.Device.IsCUDA():
		return q.upload(dst.Addr, src.Addr, size)
	case !dst.Device.IsCUDA():
		return q.download(dst.Addr, src.Addr, size)
	case dst.Device == src.Device:
		return q.stream.Copy(dst.Addr, src.Addr, size)
	}
	to, err := findDevice(dst.Device.Ordinal())
	if err != nil {
		return err
	}
	from, err := findDevice(src.Device.Ordinal())
	if err != nil {
		return err
	}
	return q.stream.CopyPeer(dst.Addr, to.context, src.Addr, from.context, size)
}

func (q *queue) Upload(dst core.Addr, words []uint64) error {
	var pinner runtime.Pinner
	pinner.Pin(&words[0])
	defer pinner.Unpin()
	return q.upload(dst, core.AddrOf(unsafe.Pointer(&words[0])), 8*len(words))
}

func (q *queue) Download(dst []int64, src core.Addr) error { return q.downloadWords(q, dst, src) }

func (l lane) downloadWords(q core.Queue, dst []int64, src core.Addr) error {
	var pinner runtime.Pinner
	pinner.Pin(unsafe.SliceData(dst))
	defer pinner.Unpin()
	host := core.Location{Device: core.CPU, Addr: core.AddrOf(unsafe.Pointer(unsafe.SliceData(dst)))}
	return q.Transfer(host, core.Location{Device: l.device.id, Addr: src}, 8*len(dst))
}

func (q *queue) download(dst, src core.Addr, size int) error {
	if err := q.stream.Copy(dst, src, size); err != nil {
		return err
	}
	q.waited = true
	err := q.stream.Synchronize()
	if err != nil {
		q.finishUntracked()
	}
	return err
}

// upload goes through pinned memory, since the driver may wait for the stream before it copies any other.
func (q *queue) upload(dst, src core.Addr, size int) error {
	for done := 0; done < size; done += uploadChunk {
		chunk := core.SliceAt[byte](src.Add(done), min(uploadChunk, size-done))
		if err := q.device.uploads.send(q, dst.Add(done), chunk); err != nil {
			return err
		}
	}
	return nil
}

// uploadRing is a ring of pinned memory. Positions in it only grow, and wrap when they become addresses.
type uploadRing struct {
	sync.Mutex
	base     core.Addr
	next     int
	inFlight []parcel // oldest first
}

type parcel struct {
	start int
	sent  *mark
}

func (s *uploadRing) send(q *queue, dst core.Addr, data []byte) error {
	s.Lock()
	defer s.Unlock()
	start, err := s.reserve(len(data))
	if err != nil {
		return err
	}
	addr := s.base.Add(start % ringBytes)
	copy(core.SliceAt[byte](addr, len(data)), data)
	if err := q.stream.Copy(dst, addr, len(data)); err != nil {
		return err
	}
	err = locked(func() error {
		sent, err := q.device.newMark(q.stream)
		if err == nil {
			s.inFlight = append(s.inFlight, parcel{start, sent})
		}
		return err
	})
	if err != nil {
		q.finishUntracked()
	}
	return err
}

// reserve finds room for size bytes in one piece, and waits only if the ring is full.
func (s *uploadRing) reserve(size int) (start int, err error) {
	if s.base == 0 {
		if s.base, err = driver.AllocPinned(ringBytes); err != nil {
			return 0, err
		}
	}
	s.forgetArrived()
	start = roundUp(s.next, uploadAlignment)
	if start%ringBytes+size > ringBytes {
		start = roundUp(start, ringBytes)
	}
	for len(s.inFlight) > 0 && start+size > s.inFlight[0].start+ringBytes {
		if err := s.inFlight[0].sent.event.Synchronize(); err != nil {
			return 0, err
		}
		s.inFlight[0].sent.passed = true // no block shares the mark
		s.forgetArrived()
	}
	s.next = start + size
	return start, nil
}

// tidy gives up the events of finished uploads.
func (s *uploadRing) tidy() {
	s.Lock()
	defer s.Unlock()
	s.forgetArrived()
}

func (s *uploadRing) forgetArrived() {
	tracking.Lock()
	defer tracking.Unlock()
	for ; len(s.inFlight) > 0; s.inFlight = s.inFlight[1:] {
		if !s.inFlight[0].sent.poll() {
			return
		}
		s.inFlight[0].sent.drop()
	}
	s.next = 0
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
