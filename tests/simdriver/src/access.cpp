// Checks and counts each memory access of a kernel, through the calls that the sanitizers insert.
#include "executor.h"

extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[], shared_begin[], shared_end[];

namespace sim {
namespace {

constexpr size_t sector_bytes = 32;

// Who last used a byte of shared memory, as a barrier interval and a warp.
struct SharedUse {
  uint64_t written, read;
};

// The n-th pass of each lane through one instruction makes one access of the warp.
struct Instruction {
  unsigned passes[warp_size] = {};
  std::vector<std::vector<uintptr_t>> bytes;
};

CUcontext context;
Allocation* recent[4];
int64_t bytes_moved[2];
bool count_sectors;
uint64_t interval;
Range shared_written;
auto& shared_uses = *new std::vector<SharedUse>(shared_end - shared_begin);
auto& instructions = *new std::map<void*, Instruction>;

bool inside(uintptr_t address, const char* begin, size_t size) { return address - uintptr_t(begin) < size; }

void check_shared(uintptr_t address, size_t size, bool write) {
  uint64_t self = interval * warp_size + thread_index.x / warp_size;
  size_t offset = address - uintptr_t(shared_begin);
  for (size_t i = offset; i < std::min(offset + size, shared_uses.size()); ++i) {
    SharedUse& use = shared_uses[i];
    uint64_t other = write ? use.read : use.written;
    if (other / warp_size == interval && other != self) abort_kernel("two warps race on shared memory");
    uint64_t& own = write ? use.written : use.read;
    if (own / warp_size != interval) own = self;
  }
  if (write) shared_written.include(address, size);
}

Allocation& reach(uintptr_t address, size_t size, bool write) {
  for (Allocation* known : recent) {
    if (known && address >= known->base && address - known->base < known->size &&
        size <= known->size - (address - known->base)) {
      return *known;
    }
  }
  Allocation* found = find_allocation(address, size);
  if (!found && write) abort_kernel("a write outside every live allocation");
  if (!found) abort_kernel("a read outside every live allocation");
  if (!reachable(*found, context)) abort_kernel("memory of another device");
  open(*found);
  std::copy_backward(recent, std::end(recent) - 1, std::end(recent));
  return *(recent[0] = found);
}

void note_sectors(uintptr_t address, size_t size, void* caller) {
  Instruction& instruction = instructions[caller];
  unsigned pass = instruction.passes[thread_index.x % warp_size]++;
  if (pass == instruction.bytes.size()) instruction.bytes.emplace_back();
  for (size_t i = 0; i < size; ++i) instruction.bytes[pass].push_back(address + i);
}

void check_global(uintptr_t address, size_t size, bool write, void* caller) {
  reach(address, size, write).touched[write].include(address, size);
  bytes_moved[write] += size;
  if (count_sectors) note_sectors(address, size, caller);
}

inline void check(void* pointer, size_t size, bool write, void* caller) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  if (inside(address, fiber_stacks, max_threads * fiber_stack_bytes)) return;
  if (inside(address, shared_begin, shared_end - shared_begin)) return check_shared(address, size, write);
  if (!write && inside(address, __ehdr_start, _end - __ehdr_start)) return;  // parameters and constants
  check_global(address, size, write, caller);
}

}  // namespace

void check_atomic(void* pointer, unsigned size) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  if (address % size) abort_kernel("a misaligned atomic");
  if (inside(address, shared_begin, shared_end - shared_begin)) return shared_written.include(address, size);
  check_global(address, size, true, __builtin_return_address(0));
}

void begin_kernel_accesses(CUcontext kernel_context) {
  if (interval == 0) memset(shared_begin, poison, shared_end - shared_begin);
  context = kernel_context;
  count_sectors = settings().count_sectors;
  std::fill(recent, std::end(recent), nullptr);
}

void begin_block_accesses() {
  Range stale = std::exchange(shared_written, {});
  if (stale.low < stale.high) memset(reinterpret_cast<void*>(stale.low), poison, stale.high - stale.low);
}

void begin_barrier_interval() { ++interval; }

void end_warp_accesses() {
  for (auto& [caller, instruction] : instructions) {
    for (auto& bytes : instruction.bytes) {
      std::sort(bytes.begin(), bytes.end());
      auto end = std::unique(bytes.begin(), bytes.end());
      count("least_sectors", (end - bytes.begin() + sector_bytes - 1) / sector_bytes);
      auto same_sector = [](uintptr_t a, uintptr_t b) { return a / sector_bytes == b / sector_bytes; };
      count("sectors", std::unique(bytes.begin(), end, same_sector) - bytes.begin());
    }
  }
  instructions.clear();
}

void end_kernel_accesses() {
  count("bytes_read", std::exchange(bytes_moved[false], 0));
  count("bytes_written", std::exchange(bytes_moved[true], 0));
}

}  // namespace sim

#define CALLER __builtin_return_address(0)
#define ACCESS_CALLBACKS(size)                                                       \
  void __tsan_read##size(void* address) { sim::check(address, size, false, CALLER); } \
  void __tsan_write##size(void* address) { sim::check(address, size, true, CALLER); }

// Hidden, like all but the driver's functions, so a program's own sanitizer runtime does not meet them.
extern "C" {
ACCESS_CALLBACKS(1)
ACCESS_CALLBACKS(2)
ACCESS_CALLBACKS(4)
ACCESS_CALLBACKS(8)
ACCESS_CALLBACKS(16)
void __tsan_read_range(void* address, size_t size) { sim::check(address, size, false, CALLER); }
void __tsan_write_range(void* address, size_t size) { sim::check(address, size, true, CALLER); }
void __tsan_init() {}
void __ubsan_handle_type_mismatch_v1(void*, void*) { sim::abort_kernel("a misaligned access"); }
void __ubsan_handle_out_of_bounds(void*, void*) { sim::abort_kernel("an index outside its array"); }
}
