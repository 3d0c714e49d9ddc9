package tensor

import (
	"errors"

	"gotensor/internal/core"
	"gotensor/internal/cpu"
)

// hostQueue serves host-side steps of any call. The CPU's queue is shared and cannot fail to open.
var hostQueue, _ = cpu.Backend.Open(core.LegacyStream)

func backendOf(device core.Device) (core.Backend, error) {
	switch {
	case device == core.CPU:
		return cpu.Backend, nil
	case device < core.CPU:
		return nil, core.Errorf(ErrValue, "device number %d cannot be negative", device.Ordinal())
	case core.RegisteredGPUs == nil:
		return nil, core.Errorf(ErrCUDA, "%s needs a program that imports gotensor/pkg/cuda and is built with -tags cuda", device)
	}
	return core.RegisteredGPUs.Backend(device.Ordinal())
}

// startedBackends leaves out the GPUs that were never used, so it needs no driver.
func startedBackends() (backends []core.Backend) {
	if core.RegisteredGPUs != nil {
		backends = core.RegisteredGPUs.Started()
	}
	return append(backends, cpu.Backend)
}

func onEveryDevice(action func(core.Backend) error) (err error) {
	for _, backend := range startedBackends() {
		err = errors.Join(err, action(backend))
	}
	return err
}

// MemoryStats counts the library's memory on one device. Wrapped memory and strings are not counted.
type MemoryStats struct {
	LiveBytes   int // held by tensors
	CachedBytes int // released, and kept for reuse
}

// Stats counts the memory that the library has allocated on a device.
func Stats(device Device) (MemoryStats, error) {
	backend, err := backendOf(core.Device(device))
	if err != nil {
		return MemoryStats{}, err
	}
	return MemoryStats(backend.Stats()), nil
}

// EmptyCache returns the cached memory of every device to the system. It runs Go's collector, which frees
// forgotten tensors and the strings of released ones.
func EmptyCache() error {
	limits.Lock()
	collect()
	limits.Unlock()
	return onEveryDevice(core.Backend.EmptyCache)
}

// SetCacheLimit bounds the released memory that a device keeps for reuse, and gives back what is over it.
func SetCacheLimit(bytes int, device Device) error {
	if bytes < 0 {
		return core.Errorf(ErrValue, "set_cache_limit: the limit is %d bytes, and cannot be negative", bytes)
	}
	backend, err := backendOf(core.Device(device))
	if err != nil {
		return err
	}
	return backend.SetCacheLimit(bytes)
}

// Synchronize waits for all our queued work on every GPU. It then calls [Memory.Release] and [Allocator.Free] for the
// released tensors that were waiting for that work. Without a GPU it does nothing.
func Synchronize() error { return onEveryDevice(core.Backend.Synchronize) }

// ReleaseFinished calls the release functions of wrapped memory whose work has finished, without waiting for the rest.
// The library does this by itself within milliseconds; call it when an allocation elsewhere has just failed.
func ReleaseFinished() error { return onEveryDevice(core.Backend.ReleaseFinished) }

// NumThreads is the most threads that one CPU operation uses. It starts as GOMAXPROCS.
func NumThreads() int { return cpu.Threads() }

// SetNumThreads sets the most threads that one CPU operation uses, from 1 to 1,024. Results do not depend on it.
func SetNumThreads(threads int) error {
	if threads < 1 || threads > cpu.MaxThreads {
		return core.Errorf(ErrValue, "set_num_threads: the number is %d, and must be from 1 to %d", threads, cpu.MaxThreads)
	}
	cpu.SetThreads(threads)
	return nil
}

// SIMD names the vector instructions that CPU operations use: "avx512", "avx2" or "none". The environment variable
// GOTENSOR_SIMD caps it.
func SIMD() string { return cpu.SIMD() }
