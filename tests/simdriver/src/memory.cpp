// Allocations, copies, and the check that conflicting accesses are ordered.
#include <sys/mman.h>

#include "sim.h"

namespace sim {
namespace {

constexpr size_t guard_bytes = 4096;

std::vector<Allocation*>& opened() {
  static auto* const allocations = new std::vector<Allocation*>;
  return *allocations;
}

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

void remember(Allocation& allocation, const Operation& operation, const Range& range, bool write) {
  if (range.low >= range.high) return;
  auto& history = allocation.history;
  for (const Access& earlier : history) {
    if ((write || earlier.write) && earlier.range.overlaps(range) && !earlier.moment.within(operation.after)) {
      flag("unordered accesses: %s %s memory that %s %s on another stream", operation.name,
           write ? "writes" : "reads", earlier.name, earlier.write ? "writes" : "reads");
      break;
    }
  }
  auto superseded = [&](const Access& earlier) {
    return (write || !earlier.write) && earlier.moment.within(operation.after) &&
           range.low <= earlier.range.low && earlier.range.high <= range.high;
  };
  history.erase(std::remove_if(history.begin(), history.end(), superseded), history.end());
  if (history.size() == 256) history.erase(history.begin());
  history.push_back({operation.name, operation.moment, range, write});
}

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
}

void store_attribute(CUpointer_attribute attribute, void* value, uintptr_t address) {
  Allocation* found = find_allocation(address, 1);
  if (found && found->freed) found = nullptr;
  int& number = *static_cast<int*>(value);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      number = !found ? 0 : found->kind == Memory::pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      number = found && found->kind == Memory::managed;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      number = found ? found->context->ordinal : CU_DEVICE_INVALID;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      current_context();
      *static_cast<CUdeviceptr*>(value) = found ? address : 0;
      break;
    default: require(false, CUDA_ERROR_NOT_SUPPORTED, "the attribute is not simulated");
  }
}

}  // namespace

Allocation* find_allocation(uintptr_t address, size_t size) {
  auto next = state().allocations.upper_bound(address);
  if (next == state().allocations.begin()) return nullptr;
  Allocation& allocation = std::prev(next)->second;
  return size <= allocation.size && address - allocation.base <= allocation.size - size ? &allocation : nullptr;
}

Allocation& allocate(size_t size, Memory kind, CUcontext context, CUmemoryPool pool) {
  require(size > 0, CUDA_ERROR_INVALID_VALUE, "the size is 0");
  size_t growth = kind == Memory::device ? size : 0;
  if (pool) growth -= std::min(size, pool->reserved - pool->used);
  if (growth > context->memory_limit - std::min(context->memory_limit, context->memory_used)) {
    throw CUDA_ERROR_OUT_OF_MEMORY;
  }
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* mapping = mmap(nullptr, size + guard_bytes, PROT_NONE, flags, -1, 0);
  if (mapping == MAP_FAILED) throw CUDA_ERROR_OUT_OF_MEMORY;
  if (kind != Memory::device) mprotect(mapping, size, PROT_READ | PROT_WRITE);
  context->memory_used += growth;
  if (pool) {
    pool->reserved += growth;
    pool->used += size;
  }
  auto base = reinterpret_cast<uintptr_t>(mapping);
  Allocation allocation{base, size, kind, context, pool, thread().foreign};
  return state().allocations.emplace(base, allocation).first->second;
}

void free_on_stream(uintptr_t address, CUstream stream) {
  Allocation* allocation = find_allocation(address, 1);
  require(allocation && allocation->base == address && !allocation->freed, CUDA_ERROR_INVALID_VALUE,
          "not a live allocation: freed twice?");
  size_t size = allocation->size;
  Moment moment = enqueue(stream, "a free", [allocation] {
    allocation->unmapping = true;
    opened().push_back(allocation);
    allocation->touched[true].include(allocation->base, allocation->size);
  });
  allocation->freed = true;
  if (CUmemoryPool pool = allocation->pool) {
    pool->used -= size;
    pool->unseen_frees.emplace_back(moment, size);
  } else if (allocation->kind == Memory::device) {
    allocation->context->memory_used -= size;
  }
}

void open(Allocation& allocation) {
  if (std::exchange(allocation.open, true)) return;
  opened().push_back(&allocation);
  if (allocation.kind != Memory::device) return;
  mprotect(pointer(allocation.base), allocation.size, PROT_READ | PROT_WRITE);
  if (std::exchange(allocation.fresh, false)) memset(pointer(allocation.base), poison, allocation.size);
}

bool touch(uintptr_t address, size_t size, bool write) {
  Allocation* allocation = find_allocation(address, size);
  if (!allocation) return false;
  open(*allocation);
  allocation->touched[write].include(address, size);
  return true;
}

void close_allocations(const Operation& operation) {
  for (Allocation* allocation : opened()) {
    for (bool write : {false, true}) {
      remember(*allocation, operation, std::exchange(allocation->touched[write], {}), write);
    }
    allocation->open = false;
    uintptr_t base = allocation->base;
    if (allocation->unmapping) {
      munmap(pointer(base), allocation->size + guard_bytes);
      state().allocations.erase(base);
    } else if (allocation->kind == Memory::device) {
      mprotect(pointer(base), allocation->size, PROT_NONE);
    }
  }
  opened().clear();
}

}  // namespace sim

using namespace sim;

CUresult cuMemHostAlloc(void** address, size_t size, unsigned) {
  DRIVER_CALL({ *address = pointer(allocate(size, Memory::pinned, current_context()).base); });
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
  DRIVER_CALL({
    for (CUdeviceptr address : {dst, src}) {
      Allocation* found = find_allocation(address, 1);
      require(!found || found->kind != Memory::device || found->context == find_stream(stream)->context,
              CUDA_ERROR_INVALID_VALUE, "memory of another device needs a peer copy");
    }
    copy(dst, src, size, stream);
  });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext src_context,
                           size_t size, CUstream stream) {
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

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  DRIVER_CALL({
    for (unsigned i = 0; i < count; ++i) store_attribute(attributes[i], values[i], address);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  DRIVER_CALL({
    Allocation* found = find_allocation(address, 1);
    if (!found || found->freed) throw CUDA_ERROR_INVALID_VALUE;
    store_attribute(attribute, value, address);
  });
}
