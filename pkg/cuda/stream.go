package cuda

import (
	"sync"

	"gotensor/internal/core"
	"gotensor/pkg/tensor"
)

// closedHandle is a number that every call refuses as a stream.
const closedHandle = core.PerThreadStream + 1

// Stream is a CUDA stream that the program owns. Work on it is not ordered against the legacy stream, so requests that
// each have their own can overlap. It is safe for concurrent use, but must not be closed during a call that uses it.
type Stream struct {
	device core.Device
	mutex  sync.RWMutex
	handle core.Stream
}

// NewStream makes a stream on a GPU. Pass its [Stream.Handle] to [tensor.OnStream], and close it when it is done with.
func NewStream(device tensor.Device) (*Stream, error) {
	if !device.IsCUDA() {
		return nil, core.Errorf(core.ErrValue, "a stream needs a GPU, and the device is %s", device)
	}
	handle, err := newStream(core.Device(device))
	if err != nil {
		return nil, err
	}
	return &Stream{device: core.Device(device), handle: handle}, nil
}

// Handle gives the stream's CUstream. After [Stream.Close] it gives a number that calls refuse.
func (s *Stream) Handle() tensor.Stream {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return tensor.Stream(s.handle)
}

// Synchronize waits for the work that is queued on the stream.
func (s *Stream) Synchronize() error {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.handle == closedHandle {
		return core.Errorf(core.ErrValue, "the stream is closed")
	}
	return synchronizeStream(s.device, s.handle)
}

// Close destroys the stream without waiting. Its queued work still runs, and its results stay valid. Closing it again
// does nothing.
func (s *Stream) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	handle := s.handle
	if handle == closedHandle {
		return nil
	}
	s.handle = closedHandle
	return destroyStream(s.device, handle)
}
