//go:build cuda

package driver

// #include <cuda.h>
//
// static CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, CUstream stream, void* params, size_t bytes) {
//   void* buffer[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, params, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
//   return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, NULL, buffer);
// }
//
// typedef struct { CUresult result; CUstreamCaptureStatus status; } capture_answer;
//
// static capture_answer capture_status(CUstream stream) {
//   capture_answer answer = {0};
//   answer.result = cuStreamIsCapturing(stream, &answer.status);
//   return answer;
// }
import "C"

import (
	"errors"
	"unsafe"

	"gorgonia.org/cu"

	"gotensor/internal/core"
)

// Stream is a stream handle. Its methods, like those below, need a current context.
type Stream core.Stream

// Legacy is the legacy default stream of the current context.
const Legacy = Stream(core.LegacyStream)

func (s Stream) cu() cu.Stream { return convert[cu.Stream](s) }
func (s Stream) c() C.CUstream { return convert[C.CUstream](s) }

// NewStream makes a stream that is not ordered against the legacy stream.
func NewStream() (Stream, error) {
	stream, err := cu.MakeStream(cu.NonBlocking)
	return convert[Stream](stream), translate("cuStreamCreate", err)
}

// Destroy may come before the stream's work has finished.
func (s Stream) Destroy() error { return check("cuStreamDestroy", C.cuStreamDestroy(s.c())) }

// Context gives the context that the stream belongs to.
func (s Stream) Context() (Context, error) {
	var handle C.CUcontext
	result := C.cuStreamGetCtx(s.c(), &handle)
	return convert[Context](handle), check("cuStreamGetCtx", result)
}

// Ordinal gives the stream's device, and needs no current context. A default stream is that of the calling
// thread's current context, or of device 0 if it has none.
func (s Stream) Ordinal() (int, error) {
	var ordinal C.CUdevice
	if core.Stream(s) <= core.PerThreadStream {
		if result := C.cuCtxGetDevice(&ordinal); result != C.CUDA_ERROR_INVALID_CONTEXT {
			return int(ordinal), check("cuCtxGetDevice", result)
		}
		return 0, nil
	}
	context, err := s.Context()
	if err == nil {
		err = context.Do(func() error { return check("cuCtxGetDevice", C.cuCtxGetDevice(&ordinal)) })
	}
	return int(ordinal), err
}

// Captured reports whether work put on the stream now would end up in a graph capture or, for the legacy
// stream, break that of a blocking stream.
func (s Stream) Captured() (bool, error) {
	answer := C.capture_status(s.c())
	if answer.result == C.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT {
		return true, nil
	}
	return answer.status != C.CU_STREAM_CAPTURE_STATUS_NONE, check("cuStreamIsCapturing", answer.result)
}

// Synchronize waits for the stream.
func (s Stream) Synchronize() error { return translate("cuStreamSynchronize", s.cu().Synchronize()) }

// Wait holds the stream's later work back until the event, which may be of another device, has passed.
func (s Stream) Wait(e Event) error { return translate("cuStreamWaitEvent", s.cu().Wait(e.handle, 0)) }

// Event marks a point in a stream's work.
type Event struct{ handle cu.Event }

// NewEvent makes an event of the current context.
func NewEvent() (Event, error) {
	handle, err := cu.MakeEvent(cu.DisableTiming)
	return Event{handle}, translate("cuEventCreate", err)
}

// Destroy may come before the event has passed.
func (e Event) Destroy() error { return translate("cuEventDestroy", cu.DestroyEvent(&e.handle)) }

// Record moves the event to the end of the stream's queued work.
func (e Event) Record(s Stream) error { return translate("cuEventRecord", e.handle.Record(s.cu())) }

// RecordAll moves the event to the end of all work queued in the context. Drivers before 12.5 cannot.
func (e Event) RecordAll(c Context) (supported bool, err error) {
	result := C.cuCtxRecordEvent(convert[C.CUcontext](c), convert[C.CUevent](e))
	if result == C.CUDA_ERROR_NOT_SUPPORTED {
		return false, nil
	}
	return true, check("cuCtxRecordEvent", result)
}

// Passed reports, without waiting, whether the work before the event has finished.
func (e Event) Passed() (bool, error) {
	err := e.handle.Query()
	if errors.Is(err, cu.NotReady) {
		return false, nil
	}
	return err == nil, translate("cuEventQuery", err)
}

// Synchronize waits until the event has passed.
func (e Event) Synchronize() error { return translate("cuEventSynchronize", e.handle.Synchronize()) }

// Module is a loaded image.
type Module struct{ handle cu.Module }

// LoadModule loads a cubin or PTX into the current context.
func LoadModule(image []byte) (*Module, error) {
	handle, err := cu.LoadData(unsafe.String(unsafe.SliceData(image), len(image)))
	if err != nil {
		return nil, translate("cuModuleLoadData", err)
	}
	return &Module{handle}, nil
}

// Kernel is an entry point of a module.
type Kernel struct {
	name   string
	handle cu.Function
}

// Kernel finds an entry point.
func (m *Module) Kernel(name string) (*Kernel, error) {
	handle, err := m.handle.Function(name)
	if err != nil {
		return nil, translate("cuModuleGetFunction of "+name, err)
	}
	return &Kernel{name, handle}, nil
}

// Launch queues a kernel whose one parameter is a struct of 64-bit words.
//
// gorgonia's Launch stores pointers in uninitialised C memory. The write barrier then shows the collector whatever
// was there before, and a word that looks like a stale Go pointer ends the process.
func (k *Kernel) Launch(s Stream, blocks, threads int, params []uint64) error {
	result := C.launch(convert[C.CUfunction](k.handle), C.uint(blocks), C.uint(threads), s.c(),
		unsafe.Pointer(&params[0]), C.size_t(8*len(params)))
	if result != C.CUDA_SUCCESS {
		return check("cuLaunchKernel of "+k.name, result)
	}
	return nil
}
