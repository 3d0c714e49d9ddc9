// Runs a kernel one block at a time, with a fiber for each thread, so that barriers and shuffles work.
#include <sys/mman.h>

#include "executor.h"

// Saves the x86-64 callee-saved registers on this stack and goes on with another. It leaves by a jump,
// which is predicted better than a return to a different caller.
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void** save, void* resume);
asm(R"(
  .pushsection .text
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

namespace sim {

Index thread_index;
Index block_index asm("sim_block_index"), block_size asm("sim_block_size"), grid_size asm("sim_grid_size");
alignas(16) Word kernel_params[max_param_bytes / sizeof(Word)] asm("sim_params");
char* fiber_stacks;

namespace {

enum class Status { ready, in_warp_call, at_barrier, exited };

struct Fiber {
  void* stack;
  Status status;
  unsigned meeting;  // the mask of a warp call, or the line of a barrier
  int source_lane;   // of a shuffle, or -1
  Word given, received;
};

Fiber fibers[max_threads];
void* scheduler;
const Kernel* running;
bool aborted;

Word suspend(Status status, unsigned meeting, Word given, int source_lane = -1) {
  Fiber& fiber = fibers[thread_index.x];
  fiber = {nullptr, status, meeting, source_lane, given, 0};
  switch_stack(&fiber.stack, scheduler);
  return fiber.received;
}

void fiber_main() {
  running->run();
  suspend(Status::exited, 0, 0);
}

void start_fiber(unsigned index) {
  auto top = reinterpret_cast<void**>(fiber_stacks + (index + 1) * fiber_stack_bytes);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(fiber_main);
  fibers[index].stack = top - 8;
  fibers[index].status = Status::ready;
}

void fail(const char* problem) {
  flag("%s, block %u, thread %u: %s", running->name, block_index.x, thread_index.x, problem);
  aborted = true;
}

// Completes the warp call that the leader waits in, if every lane of its mask has arrived or exited.
bool complete_warp_call(Fiber* warp, unsigned lanes, const Fiber& leader) {
  unsigned present = 0, votes = 0;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const Fiber& fiber = warp[lane];
    if (!(leader.meeting >> lane & 1) || fiber.status == Status::exited) continue;
    if (fiber.status != Status::in_warp_call || fiber.meeting != leader.meeting) return false;
    if ((fiber.source_lane < 0) != (leader.source_lane < 0)) return false;
    present |= 1u << lane;
    votes |= unsigned(fiber.given != 0) << lane;
  }
  if (!(present >> (&leader - warp) & 1)) return false;
  for (unsigned rest = present; rest; rest &= rest - 1) {
    Fiber& fiber = warp[__builtin_ctz(rest)];
    if (fiber.source_lane >= 0 && !(present >> fiber.source_lane & 1)) {
      fail("a shuffle reads a missing lane");
      return false;
    }
    fiber.received = fiber.source_lane < 0 ? votes : warp[fiber.source_lane].given;
    fiber.status = Status::ready;
  }
  return true;
}

// Runs a warp until each of its threads has exited or reached a barrier.
void run_warp(unsigned first, unsigned lanes) {
  Fiber* warp = fibers + first;
  for (;;) {
    for (unsigned lane = 0; lane < lanes && !aborted; ++lane) {
      thread_index.x = first + lane;
      if (warp[lane].status == Status::ready) switch_stack(&scheduler, warp[lane].stack);
    }
    bool waiting = false, progress = false;
    for (unsigned lane = 0; lane < lanes && !aborted; ++lane) {
      if (warp[lane].status != Status::in_warp_call) continue;
      waiting = true;
      progress |= complete_warp_call(warp, lanes, warp[lane]);
    }
    if (aborted || !waiting) return;
    if (!progress) return fail("a warp call waits for a missing lane");
  }
}

void run_block(unsigned threads) {
  begin_block_accesses();
  for (unsigned index = 0; index < threads; ++index) start_fiber(index);
  for (;;) {
    begin_barrier_interval();
    for (unsigned first = 0; first < threads && !aborted; first += warp_size) {
      run_warp(first, std::min(warp_size, threads - first));
      end_warp_accesses();
    }
    if (aborted) return;
    Word votes = 0;
    for (unsigned index = 0; index < threads; ++index) {
      if (fibers[index].status != fibers[0].status || fibers[index].meeting != fibers[0].meeting) {
        thread_index.x = index;
        return fail("divergent barrier");
      }
      votes += fibers[index].given;
    }
    if (fibers[0].status == Status::exited) return;
    for (unsigned index = 0; index < threads; ++index) {
      fibers[index].received = votes;
      fibers[index].status = Status::ready;
    }
  }
}

}  // namespace

int barrier(int line, bool predicate) { return suspend(Status::at_barrier, line, predicate); }

unsigned ballot(unsigned mask, bool predicate) { return suspend(Status::in_warp_call, mask, predicate); }

Word shuffle(unsigned mask, Word value, unsigned source_lane) {
  return suspend(Status::in_warp_call, mask, value, source_lane % warp_size);
}

void abort_kernel(const char* problem) {
  fail(problem);
  suspend(Status::exited, 0, 0);
  __builtin_unreachable();
}

void execute(const Kernel& kernel, unsigned blocks, unsigned threads, const std::vector<Word>& params) {
  if (!fiber_stacks) {
    fiber_stacks = static_cast<char*>(mmap(nullptr, max_threads * fiber_stack_bytes, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  }
  std::copy(params.begin(), params.end(), kernel_params);
  running = &kernel;
  aborted = false;
  grid_size = {blocks, 1, 1};
  block_size = {threads, 1, 1};
  // Every other launch runs its blocks backwards, since a GPU promises no order.
  static bool backwards = false;
  backwards = !backwards;
  for (unsigned block = 0; block < blocks && !aborted; ++block) {
    block_index.x = backwards ? blocks - 1 - block : block;
    run_block(threads);
  }
}

}  // namespace sim
