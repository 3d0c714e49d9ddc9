// Package launch turns plans into CUDA kernel launches. It needs no driver, so its choices can be tested alone.
package launch

import "gotensor/internal/core"

//go:generate go run ./gen

// Stream is where launches go: one open queue of pkg/cuda.
type Stream interface {
	// Launch queues a kernel on a one-dimensional grid. params is the kernel's one struct parameter.
	Launch(kernel string, blocks, threads int, params []uint64) error
	// Scratch gives uninitialised device memory that lasts until the queue is closed.
	Scratch(size int) (core.Addr, error)
	// Upload queues a copy of words to device memory, and has finished with them when it returns.
	Upload(dst core.Addr, words []uint64) error
	// Download waits for the stream and reads device memory.
	Download(dst []int64, src core.Addr) error
	// Multiprocessors is the number of them on the device.
	Multiprocessors() int
}

// Operations implements core.Operations on a stream.
type Operations struct {
	Stream Stream
}

var _ core.Operations = Operations{}
