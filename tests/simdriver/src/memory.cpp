// Allocations, and the check that conflicting accesses are ordered.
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
      flag("unordered accesses: %s %s memory that %s %s on another stream", operation.name, write ? "writes" : "reads",
           earlier.name, earlier.write ? "writes" : "reads");
      break;
    }
  }
  auto superseded = [&](const Access& earlier) {
    return (write || !earlier.write) && earlier.moment.within(operation.after) && range.low <= earlier.range.low &&
           earlier.range.high <= range.high;
  };
  history.erase(std::remove_if(history.begin(), history.end(), superseded), history.end());
  if (history.size() == 256) history.erase(history.begin());
  history.push_back({operation.name, operation.moment, range, write});
}

void account_for_free(Allocation& allocation, Moment moment) {
  allocation.freed = true;
  if (CUmemoryPool pool = allocation.pool) {
    pool->used -= allocation.size;
    pool->unseen_frees.emplace_back(moment, allocation.size);
  } else if (allocation.kind == Memory::device) {
    allocation.context->memory_used -= allocation.size;
  }
}

// A free counts as a write, since the memory's next owner may make one.
void unmap_at_close(Allocation& allocation) {
  allocation.unmapping = true;
  opened().push_back(&allocation);
  allocation.touched[true].include(allocation.base, allocation.size);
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
  if (--allocation->owners > 0) return;
  allocation->owners = 1;  // in case the stream refuses
  require(!stream->capture, CUDA_ERROR_INVALID_VALUE, "a capture can free only what it allocated");
  account_for_free(*allocation, enqueue(stream, "a free", [allocation] { unmap_at_close(*allocation); }));
}

void free_now(uintptr_t address) {
  Allocation* allocation = find_allocation(address, 1);
  require(allocation && allocation->base == address && !allocation->freed, CUDA_ERROR_INVALID_VALUE,
          "not a live allocation: freed twice?");
  if (--allocation->owners > 0) return;
  Clock finished = all_work(allocation->context);
  run_until(finished);
  state().seen.join(finished);
  account_for_free(*allocation, {});
  unmap_at_close(*allocation);
  close_allocations({"a free", allocation->context, {}, state().seen, {}});
}

bool reachable(const Allocation& allocation, CUcontext context) {
  if (allocation.kind != Memory::device || allocation.context == context) return true;
  return allocation.pool ? allocation.pool->readers.count(context) : context->peers.count(allocation.context);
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

static uintptr_t allocate_now(size_t size, Memory kind) {
  CUcontext context = current_context();
  forbid_unless_relaxed();
  return allocate(size, kind, context).base;
}

static void free_with_wait(uintptr_t address) {
  forbid_unless_relaxed();
  if (!thread().foreign && !thread().background()) count("host_waits");
  free_now(address);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  DRIVER_CALL({ *address = allocate_now(size, Memory::device); });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned) {
  DRIVER_CALL({ *address = allocate_now(size, Memory::managed); });
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned) {
  DRIVER_CALL({ *address = pointer(allocate_now(size, Memory::pinned)); });
}

CUresult cuMemFree(CUdeviceptr address) {
  DRIVER_CALL({ free_with_wait(address); });
}

CUresult cuMemFreeHost(void* address) {
  DRIVER_CALL({ free_with_wait(uintptr_t(address)); });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  DRIVER_CALL({
    CUcontext context = current_context();
    *total = context->memory_limit;
    *free = *total - std::min(*total, context->memory_used);
  });
}
