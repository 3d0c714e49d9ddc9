// Allocations, pools and copies.
#include "runtime.h"

using namespace runtime;

static CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// The runtime, unlike the driver, takes a size of 0 and gives NULL for it.
static CUdeviceptr* cleared(void** pointer) { return reinterpret_cast<CUdeviceptr*>(&(*pointer = nullptr)); }

cudaError_t cudaMalloc(void** p, size_t size) {
  CUdeviceptr* result = cleared(p);
  FORWARD(size ? cuMemAlloc(result, size) : CUDA_SUCCESS);
}

cudaError_t cudaHostAlloc(void** p, size_t size, unsigned flags) {
  cleared(p);
  FORWARD(size ? cuMemHostAlloc(p, size, flags) : CUDA_SUCCESS);
}

cudaError_t cudaMallocHost(void** p, size_t size) { return cudaHostAlloc(p, size, 0); }
cudaError_t cudaMallocManaged(void** p, size_t size, unsigned flags)
    FORWARD(cuMemAllocManaged(cleared(p), size, flags));
cudaError_t cudaMallocAsync(void** p, size_t size, cudaStream_t s) FORWARD(cuMemAllocAsync(cleared(p), size, s));
cudaError_t cudaMallocFromPoolAsync(void** p, size_t size, cudaMemPool_t pool, cudaStream_t s)
    FORWARD(cuMemAllocFromPoolAsync(cleared(p), size, pool, s));
cudaError_t cudaFree(void* p) FORWARD(p ? cuMemFree(address(p)) : CUDA_SUCCESS);
cudaError_t cudaFreeHost(void* p) FORWARD(p ? cuMemFreeHost(p) : CUDA_SUCCESS);
cudaError_t cudaFreeAsync(void* p, cudaStream_t s) FORWARD(p ? cuMemFreeAsync(address(p), s) : CUDA_SUCCESS);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) FORWARD(cuMemGetInfo(free, total));

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device)
    FORWARD(cuDeviceGetDefaultMemPool(pool, device));
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) FORWARD(cuDeviceGetMemPool(pool, device));
cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) FORWARD(cuDeviceSetMemPool(device, pool));
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) FORWARD(cuMemPoolTrimTo(pool, keep));
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr name, void* value)
    FORWARD(cuMemPoolSetAttribute(pool, CUmemPool_attribute(name), value));
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr name, void* value)
    FORWARD(cuMemPoolGetAttribute(pool, CUmemPool_attribute(name), value));

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* p) {
  int type = 0, managed = 0;
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                 CU_POINTER_ATTRIBUTE_HOST_POINTER};
  void* values[] = {&type, &managed, &found->device, &found->devicePointer, &found->hostPointer};
  TRY(enter());
  TRY(cuPointerGetAttributes(sizeof names / sizeof *names, names, values, address(p)));
  found->type = managed ? cudaMemoryTypeManaged : cudaMemoryType(type);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* dst, const void* src, size_t size, cudaMemcpyKind)
    FORWARD(cuMemcpy(address(dst), address(src), size));
cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t size, cudaMemcpyKind, cudaStream_t s)
    FORWARD(cuMemcpyAsync(address(dst), address(src), size, s));
cudaError_t cudaMemcpyPeer(void* dst, int, const void* src, int, size_t size)
    FORWARD(cuMemcpy(address(dst), address(src), size));
cudaError_t cudaMemcpyPeerAsync(void* dst, int, const void* src, int, size_t size, cudaStream_t s)
    FORWARD(cuMemcpyAsync(address(dst), address(src), size, s));
cudaError_t cudaMemset(void* p, int value, size_t size) FORWARD(cuMemsetD8(address(p), value, size));
cudaError_t cudaMemsetAsync(void* p, int value, size_t size, cudaStream_t s)
    FORWARD(cuMemsetD8Async(address(p), value, size, s));
