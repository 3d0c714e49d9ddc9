// Stream-ordered pools. A pool keeps its freed bytes reserved, though each allocation has its own mapping.
#include "sim.h"

namespace sim {
namespace {

CUmemoryPool find_pool(CUmemoryPool pool) {
  current_context();
  require(state().pools.count(pool), CUDA_ERROR_INVALID_VALUE, "dead pool handle");
  return pool;
}

// A free that the host has not seen finish still holds its memory.
void trim(CUmemoryPool pool, size_t keep) {
  auto& frees = pool->unseen_frees;
  auto seen = [](const auto& free) { return free.first.within(state().seen); };
  frees.erase(std::remove_if(frees.begin(), frees.end(), seen), frees.end());
  size_t outstanding = pool->used;
  for (const auto& free : frees) outstanding += free.second;
  size_t reserved = std::min(pool->reserved, std::max(keep, outstanding));
  pool->context->memory_used -= pool->reserved - reserved;
  pool->reserved = reserved;
}

CUmemoryPool new_pool(CUcontext context) {
  if (settings().no_pools) throw CUDA_ERROR_NOT_SUPPORTED;
  return *state().pools.insert(new CUmemPoolHandle_st{context}).first;
}

CUmemoryPool default_pool(CUcontext context) {
  if (!context->default_pool) context->default_pool = new_pool(context);
  return context->default_pool;
}

CUmemoryPool current_pool(CUcontext context) {
  return context->current_pool ? context->current_pool : default_pool(context);
}

uintptr_t allocate_on_stream(size_t size, CUmemoryPool pool, CUstream stream) {
  // The memory may have had another owner until now, so the allocation counts as a write.
  Moment moment = enqueue(stream, "its allocation", [] {});
  Allocation& allocation = allocate(size, Memory::device, pool->context, pool);
  if (stream->capture) {
    allocation.owners += stream->capture->graph->allocations.insert(allocation.base).second;
  } else {
    allocation.history.push_back({"its allocation", moment, {allocation.base, allocation.base + size}, true});
  }
  return allocation.base;
}

}  // namespace

void trim_pools_to_threshold() {
  for (CUmemoryPool pool : state().pools) trim(pool, pool->release_threshold);
}

}  // namespace sim

using namespace sim;

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  DRIVER_CALL({
    require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
            CUDA_ERROR_INVALID_VALUE, "not the properties of a device pool");
    *pool = new_pool(device_context(properties->location.id));
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  DRIVER_CALL({ *pool = default_pool(device_context(device)); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  DRIVER_CALL({ *pool = current_pool(device_context(device)); });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  DRIVER_CALL({ device_context(device)->current_pool = find_pool(pool); });
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* grants, size_t count) {
  DRIVER_CALL({
    if (!settings().peer_access) throw CUDA_ERROR_INVALID_DEVICE;
    for (size_t i = 0; i < count; ++i) {
      require(grants[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE, CUDA_ERROR_NOT_SUPPORTED, "not simulated");
      find_pool(pool)->readers.insert(device_context(grants[i].location.id));
    }
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  DRIVER_CALL({
    require(find_pool(pool)->reserved == 0, CUDA_ERROR_INVALID_VALUE, "the pool still holds memory");
    state().pools.erase(pool);
    delete pool;
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  DRIVER_CALL({
    require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, CUDA_ERROR_NOT_SUPPORTED, "not simulated");
    find_pool(pool)->release_threshold = *static_cast<cuuint64_t*>(value);
  });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  DRIVER_CALL({
    auto& bytes = *static_cast<cuuint64_t*>(value);
    switch (attribute) {
      case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: bytes = find_pool(pool)->reserved; break;
      case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: bytes = find_pool(pool)->used; break;
      case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: bytes = find_pool(pool)->release_threshold; break;
      default: require(false, CUDA_ERROR_NOT_SUPPORTED, "the attribute is not simulated");
    }
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  DRIVER_CALL({ trim(find_pool(pool), keep); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream handle) {
  DRIVER_CALL({ *address = allocate_on_stream(size, find_pool(pool), find_stream(handle)); });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream handle) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    *address = allocate_on_stream(size, current_pool(stream->context), stream);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  DRIVER_CALL({
    Allocation* found = find_allocation(address, 1);
    require(!found || found->foreign == thread().foreign, CUDA_ERROR_INVALID_VALUE, "another library's memory");
    free_on_stream(address, find_stream(handle));
  });
}
