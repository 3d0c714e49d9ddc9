// What the parts of the kernel executor know of each other.
#pragma once
#include "kernel.h"
#include "sim.h"

namespace sim {

// modules.cpp
void launch(const Kernel& kernel, unsigned blocks, unsigned threads, const void* params, CUstream stream);

// executor.cpp
void execute(const Kernel& kernel, unsigned blocks, unsigned threads, const std::vector<Word>& params);
[[noreturn]] void abort_kernel(const char* problem);
extern Index thread_index asm("sim_thread_index");
extern char* fiber_stacks;
constexpr size_t fiber_stack_bytes = (64 << 10) + 320;  // the odd part spreads the stacks over the cache

// access.cpp
void begin_kernel_accesses(CUcontext context);
void begin_block_accesses();
void begin_barrier_interval();
void end_warp_accesses();
void end_kernel_accesses();

}  // namespace sim
