package core

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// The kinds of error. Every error that leaves the library matches one of them under errors.Is.
var (
	ErrType     = errors.New("unsupported dtype")
	ErrValue    = errors.New("invalid value")
	ErrSize     = fmt.Errorf("%w: wrong size", ErrValue)
	ErrAxis     = fmt.Errorf("%w: no such axis", ErrSize)
	ErrIndex    = errors.New("index out of range")
	ErrOverflow = errors.New("value does not fit")
	ErrBuffer   = errors.New("memory cannot be exchanged")
	ErrMemory   = errors.New("out of memory")
	ErrCUDA     = errors.New("CUDA failure")
	ErrReleased = errors.New("tensor is nil or released")
	ErrInternal = errors.New("internal error")
)

// ErrWaitInCapture is an ErrCUDA: a call would wait for the GPU while its stream is being captured.
var ErrWaitInCapture = Errorf(ErrCUDA, "it would wait for the GPU, which cannot be done while a CUDA graph is being captured")

// kindError keeps the kind out of the message, since C and Python show it as a code or a class.
type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return e.message }
func (e *kindError) Unwrap() error { return e.kind }

// Errorf makes an error of the given kind.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// Recovered turns a panic into an ErrInternal. Call it from the deferred function, where the stack that it
// records still holds the frames that panicked.
func Recovered(cause any) error {
	return Errorf(ErrInternal, "internal error: %v\n%s", cause, debug.Stack())
}
