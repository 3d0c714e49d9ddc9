// Copies and fills.
#include <sys/mman.h>

#include "sim.h"

using namespace sim;

namespace {

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

// Whether a copy's range is memory that the driver knows. Otherwise it must be ordinary host memory.
bool is_known(uintptr_t address, size_t size) {
  if (!find_allocation(address, 1)) {
    uint8_t resident;
    bool mapped = mincore(pointer(address & ~uintptr_t(4095)), 1, &resident) == 0;
    require(mapped, CUDA_ERROR_INVALID_VALUE, "the address is not mapped");
    return false;
  }
  Allocation* allocation = find_allocation(address, size);
  require(allocation && !allocation->freed, CUDA_ERROR_INVALID_VALUE, "outside every live allocation");
  return true;
}

void copy(uintptr_t dst, uintptr_t src, size_t size, CUstream handle) {
  CUstream stream = find_stream(handle);
  if (size == 0) return;
  bool dst_known = is_known(dst, size), src_known = is_known(src, size);
  require(dst + size <= src || src + size <= dst, CUDA_ERROR_INVALID_VALUE, "the ranges overlap");
  if (stream->capture && !(dst_known && src_known)) {
    break_capture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a copy of pageable memory");
  }
  std::vector<char> staged;
  if (!src_known) {
    // The driver takes pageable memory before it returns, and is free to wait for the stream first.
    if (!thread().foreign) count("host_waits");
    staged.assign(static_cast<char*>(pointer(src)), static_cast<char*>(pointer(src + size)));
  }
  if (!thread().foreign) count("copies");
  const char* name = thread().foreign ? "another library's copy" : "a copy";
  enqueue(stream, name, [=, staged = std::move(staged)] {
    if ((src_known && !touch(src, size, false)) || (dst_known && !touch(dst, size, true))) {
      return flag("%s uses freed memory", name);
    }
    memcpy(pointer(dst), src_known ? pointer(src) : staged.data(), size);
  });
  // The driver finishes a copy to pageable memory before it returns. gotensor must not count on that.
  if (!dst_known && thread().foreign) wait_for_stream(stream);
}

// Only a copy between two pieces of device memory may return before it has run.
void copy_and_wait(uintptr_t dst, uintptr_t src, size_t size) {
  copy(dst, src, size, CU_STREAM_LEGACY);
  auto on_device = [](uintptr_t address) {
    Allocation* found = find_allocation(address, 1);
    return found && found->kind == Memory::device;
  };
  if (!on_device(dst) || !on_device(src)) wait_for_stream(find_stream(CU_STREAM_LEGACY));
}

template <typename T>
void fill(uintptr_t dst, T value, size_t count, CUstream handle) {
  CUstream stream = find_stream(handle);
  if (count == 0) return;
  require(is_known(dst, count * sizeof value), CUDA_ERROR_INVALID_VALUE, "not memory that the driver knows");
  enqueue(stream, "a memset", [=] {
    if (!touch(dst, count * sizeof value, true)) return flag("a memset uses freed memory");
    std::fill_n(static_cast<T*>(pointer(dst)), count, value);
  });
}

}  // namespace

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
  DRIVER_CALL({
    for (CUdeviceptr address : {dst, src}) {
      Allocation* found = find_allocation(address, 1);
      require(!found || thread().foreign || reachable(*found, find_stream(stream)->context), CUDA_ERROR_INVALID_VALUE,
              "memory of another device needs a peer copy");
    }
    copy(dst, src, size, stream);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext src_context, size_t size,
                           CUstream stream) {
  auto lies_in = [](CUdeviceptr address, CUcontext context) {
    Allocation* found = find_allocation(address, 1);
    return found && found->context == live_context(context);
  };
  DRIVER_CALL({
    require(lies_in(dst, dst_context) && lies_in(src, src_context), CUDA_ERROR_INVALID_VALUE,
            "the memory is not of the context named");
    copy(dst, src, size, stream);
  });
}

// The address tells the direction, so the typed copies are all alike.
#define COPIES(name, later, Dst, Src)                                      \
  CUresult name(Dst dst, Src src, size_t size) {                           \
    DRIVER_CALL({ copy_and_wait(uintptr_t(dst), uintptr_t(src), size); }); \
  }                                                                        \
  CUresult later(Dst dst, Src src, size_t size, CUstream stream) {         \
    DRIVER_CALL({ copy(uintptr_t(dst), uintptr_t(src), size, stream); });  \
  }
COPIES(cuMemcpyHtoD, cuMemcpyHtoDAsync, CUdeviceptr, const void*)
COPIES(cuMemcpyDtoH, cuMemcpyDtoHAsync, void*, CUdeviceptr)
COPIES(cuMemcpyDtoD, cuMemcpyDtoDAsync, CUdeviceptr, CUdeviceptr)

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t size) {
  DRIVER_CALL({ copy_and_wait(dst, src, size); });
}

#define FILLS(name, later, T)                                               \
  CUresult name(CUdeviceptr dst, T value, size_t count) {                   \
    DRIVER_CALL({ fill(dst, value, count, CU_STREAM_LEGACY); });            \
  }                                                                         \
  CUresult later(CUdeviceptr dst, T value, size_t count, CUstream stream) { \
    DRIVER_CALL({ fill(dst, value, count, stream); });                      \
  }
FILLS(cuMemsetD8, cuMemsetD8Async, unsigned char)
FILLS(cuMemsetD32, cuMemsetD32Async, unsigned)
