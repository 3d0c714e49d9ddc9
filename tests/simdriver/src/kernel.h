// What compiled kernels and the executor know of each other.
#pragma once
#pragma GCC visibility push(hidden)

namespace sim {

using Word = unsigned long long;
constexpr unsigned warp_size = 32;
constexpr unsigned max_threads = 1024;
constexpr unsigned max_param_bytes = 4096;

struct Index {
  unsigned x, y, z;
};

struct Kernel {
  const char* name;
  unsigned param_bytes;
  unsigned max_threads;
  void (*run)();
};

void register_kernel(const Kernel& kernel);

// Waits for the block at the barrier on a source line, and counts the threads whose predicate holds.
int barrier(int line, bool predicate);
// These wait for the lanes of the mask.
unsigned ballot(unsigned mask, bool predicate);
Word shuffle(unsigned mask, Word value, unsigned source_lane);

void check_atomic(void* address, unsigned size);

}  // namespace sim

#pragma GCC visibility pop
