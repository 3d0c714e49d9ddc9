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
    state().pools.insert(*pool = new CUmemPoolHandle_st{device_context(properties->location.id)});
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
    require(attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CUDA_ERROR_NOT_SUPPORTED, "not simulated");
    *static_cast<cuuint64_t*>(value) = find_pool(pool)->reserved;
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  DRIVER_CALL({ trim(find_pool(pool), keep); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream handle) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    Allocation& allocation = allocate(size, Memory::device, find_pool(pool)->context, pool);
    *address = allocation.base;
    // The memory may have had another owner until now, so the allocation counts as a write.
    Moment moment = enqueue(stream, "its allocation", [] {});
    allocation.history.push_back({"its allocation", moment, {allocation.base, allocation.base + size}, true});
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  DRIVER_CALL({
    Allocation* found = find_allocation(address, 1);
    require(!found || found->foreign == thread().foreign, CUDA_ERROR_INVALID_VALUE, "another library's memory");
    free_on_stream(address, find_stream(handle));
  });
}
