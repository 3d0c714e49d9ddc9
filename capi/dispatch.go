// Command capi builds libgotensor.so: the C API of gotensor.h, and the generic call of bridge.h on which both
// that and the Python module stand.
package main

/*
#cgo CFLAGS: -D_GNU_SOURCE
// See start.c.
#cgo LDFLAGS: -Wl,--wrap=x_cgo_sys_thread_create
#include "runtime.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/exchange"
)

func main() {}

func init() {
	core.Embedded = true
	for _, dtype := range append([]core.DType{core.String}, core.NumericTypes...) {
		info := &C.gt_runtime_v1.dtypes[dtype]
		setText(info.name[:], dtype.String())
		if dtype != core.String {
			info.size, info.dlpack_code = C.uint8_t(dtype.Size()), C.uint8_t(exchange.DLPackTypeOf(dtype).Code)
		}
	}
}

var frames core.Spares[frame]

//export gotensorDispatch
func gotensorDispatch(call *C.gt_call) (code C.gt_err) {
	f := frames.Get()
	f.call, code = call, C.GT_ERR_INTERNAL
	defer func() {
		if code != C.GT_ERR_NONE {
			code = f.report(recover())
		}
		f.reset()
		frames.Put(f)
	}()
	for record := call.dropped; record != nil; record = record.next {
		if record.ticket != 0 {
			f.releaseTicket(uint64(record.ticket))
		}
	}
	if call.operation != nil {
		f.name = unsafe.String((*byte)(unsafe.Pointer(call.operation)), call.operation_length)
		operation := f.findOperation()
		if f.args = unsafe.Slice(call.args, call.arg_count); hasOptions(f.args) {
			f.takeOptions()
		}
		if len(f.args) != int(operation.arguments) {
			f.requireCount(operation.arguments)
		}
		operation.run(f)
	}
	return C.GT_ERR_NONE
}

// An operation reads its positional arguments from a frame, and gives its results there.
type operation struct {
	arguments argumentCount
	run       func(f *frame)
}

type namedOperation struct {
	name string
	operation
}

// operationsByHash is searched in less time than the map takes to hash a name, which a small call notices.
var operationsByHash = func() (index [256][]namedOperation) {
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		index[hashOf(name)] = append(index[hashOf(name)], namedOperation{name, operations[name]})
	}
	return index
}()

func hashOf(name string) uint8 {
	if name == "" {
		return 0
	}
	return name[0] + 9*name[len(name)-1] + 32*uint8(len(name))
}

func (f *frame) findOperation() operation {
	candidates := operationsByHash[hashOf(f.name)]
	for i := range candidates {
		if candidates[i].name == f.name {
			return candidates[i].operation
		}
	}
	f.failf(core.ErrInternal, "there is no such operation")
	return operation{}
}

// argumentCount is how many positional arguments an operation takes, perhaps with orMore added.
type argumentCount int

const orMore argumentCount = 1 << 16

// requireCount comes before the operation, which could only notice a spare argument after it had done its work.
func (f *frame) requireCount(wanted argumentCount) {
	switch given, least := len(f.args), int(wanted&^orMore); {
	case wanted&orMore == 0 && given != least:
		f.failf(core.ErrType, "it takes %d positional arguments, and got %d", least, given)
	case given < least:
		f.failf(core.ErrType, "it takes at least %d positional arguments, and got %d", least, given)
	}
}

// failure carries an error up to gotensorDispatch.
type failure struct{ err error }

func (f *frame) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// checkNamed is check for an error that does not name the operation yet.
func (f *frame) checkNamed(err error) {
	if err != nil {
		f.check(fmt.Errorf("%s: %w", f.name, err))
	}
}

func (f *frame) failf(kind error, format string, args ...any) {
	f.checkNamed(core.Errorf(kind, format, args...))
}

var errFork = errors.New("inherited through fork")

// Each kind comes before the wider ones that it also matches.
var errorCodes = []struct {
	kind error
	code C.gt_err
}{
	{core.ErrAxis, C.GT_ERR_AXIS},
	{core.ErrSize, C.GT_ERR_SIZE},
	{core.ErrType, C.GT_ERR_TYPE},
	{core.ErrValue, C.GT_ERR_VALUE},
	{core.ErrIndex, C.GT_ERR_INDEX},
	{core.ErrOverflow, C.GT_ERR_OVERFLOW},
	{core.ErrBuffer, C.GT_ERR_BUFFER},
	{core.ErrMemory, C.GT_ERR_MEMORY},
	{core.ErrCUDA, C.GT_ERR_CUDA},
	{core.ErrReleased, C.GT_ERR_HANDLE},
	{errFork, C.GT_ERR_FORK},
}

// report turns a failure, or any other panic, into a code and a message.
func (f *frame) report(cause any) C.gt_err {
	var err error
	switch cause := cause.(type) {
	case failure:
		err = cause.err
	case wrongKind:
		err = fmt.Errorf("%s: %w", f.name, cause.explain(f.args))
	default:
		err = fmt.Errorf("%s: %w", f.name, core.Recovered(cause))
	}
	code, message := C.gt_err(C.GT_ERR_INTERNAL), err.Error()
	for _, known := range errorCodes {
		if errors.Is(err, known.kind) {
			code = known.code
			break
		}
	}
	if code == C.GT_ERR_CUDA && C.gt_runtime_v1.in_child {
		message += " (CUDA does not survive fork: use the spawn start method)"
	}
	setText(f.call.message[:], message)
	return code
}

// borrowText views a C string, which must outlive the result.
func borrowText(text *C.char) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return unsafe.String((*byte)(unsafe.Pointer(text)), length)
}

func setText(buffer []C.char, text string) {
	buffer[copy(unsafe.Slice((*byte)(unsafe.Pointer(&buffer[0])), len(buffer)-1), text)] = 0
}
