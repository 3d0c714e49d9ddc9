#include "block.h"

#include <numeric>

#include "profile.h"
#include "tools.h"

namespace sim::machine {
namespace {

constexpr int max_warps = 32;
constexpr u32 spare_stack_bytes = 1024;  // the driver's default, for calls whose depth the compiler cannot know

// The start of constant bank 0, where the driver describes the launch.
struct LaunchConstants {
  Extent block, grid;
  u64 shared_window, local_window;
  u32 stack_top, dynamic_shared_bytes;
};
static_assert(offsetof(LaunchConstants, grid) == grid_size_offset);

// The host program may have changed the rounding, or flush subnormals.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatMode() { _mm_setcsr(saved_); }

 private:
  u32 saved_ = _mm_getcsr();
};

u32 shared_bytes(const Launch& launch) {
  u32 fixed = launch.kernel->shared_bytes;
  return launch.dynamic_shared_bytes ? (fixed + 15) / 16 * 16 + launch.dynamic_shared_bytes : fixed;
}

u32 stack_bytes(const KernelInfo& kernel) {
  return kernel.stack_bytes ? (kernel.stack_bytes + 15) / 16 * 16 + spare_stack_bytes : 0;
}

class Grid {
 public:
  explicit Grid(const Launch& launch)
      : launch_(launch),
        program_(launch.module->program(*launch.kernel)),
        threads_(launch.block.volume()),
        block_{launch, {}, GlobalMemory(launch.module->context), {}, {}, stack_bytes(*launch.kernel)} {
    block_.shared.resize(shared_bytes(launch));
    block_.local.assign(size_t(threads_) * block_.stack_bytes, poison);
    if (launch.find_races) block_.races.emplace([this](const Fault& race) { report(race); });
    prepare_warps();
  }

  void run() {
    // A GPU promises no order, so every other strict launch goes backwards. CUB's scans rely on the usual one.
    static bool flip = false;
    backwards_ = launch_.module->strict && (flip = !flip);
    issues.assign(program_.instructions.size(), 0);
    try {
      load_constants();
      u64 blocks = launch_.grid.volume();
      for (u64 block = 0; block < blocks; ++block) run_block(backwards_ ? blocks - 1 - block : block);
    } catch (const Fault& fault) {
      report(fault);
    } catch (const Unsupported& refusal) {
      flag("%s: %s", launch_.kernel->name.c_str(), refusal.problem.c_str());
    }
    count("instructions", std::accumulate(issues.begin(), issues.end(), u64(0)) * warp_size);
    if (profile) add_to_profile();
    block_.global.publish_counts();
  }

 private:
  void add_to_profile() const {
    *profile += launch_.kernel->name + " " + std::to_string(launch_.grid.volume()) + "\n";
    for (size_t at = 0; at < issues.size(); ++at) {
      if (issues[at]) *profile += " " + std::to_string(issues[at]) + " " + program_.texts[at] + "\n";
    }
  }

  void load_constants() {
    LaunchConstants head{launch_.block, launch_.grid,       shared_window,
                         local_window,  block_.stack_bytes, launch_.dynamic_shared_bytes};
    bank0_.assign(reinterpret_cast<const char*>(&head), sizeof head);
    bank0_.resize(std::max<size_t>(launch_.kernel->parameter_base, sizeof head));
    block_.banks[0] = bank0_.append(launch_.parameters);
    for (int bank = 1; bank < bank_count; ++bank) {
      if (program_.uses_bank[bank]) block_.banks[bank] = launch_.module->constant_bank(*launch_.kernel, bank);
    }
    program_.load_constants(block_.banks);
  }

  void prepare_warps() {
    static Warp* const storage = new Warp[max_warps]();
    const Extent& size = launch_.block;
    for (u32 first = 0; first < threads_; first += warp_size) {
      Warp& warp = *warps_.emplace_back(storage + first / warp_size);
      warp.block = &block_;
      warp.first_thread = first;
      for (int lane = 0; lane < warp_size; ++lane) {
        warp.thread_index[0][lane] = (first + lane) % size.x;
        warp.thread_index[1][lane] = (first + lane) / size.x % size.y;
        warp.thread_index[2][lane] = (first + lane) / size.x / size.y;
      }
    }
  }

  void run_block(u64 number) {
    number_ = number;
    block_.index[0] = number % launch_.grid.x;
    block_.index[1] = number / launch_.grid.x % launch_.grid.y;
    block_.index[2] = number / launch_.grid.x / launch_.grid.y;
    std::fill(block_.shared.begin(), block_.shared.end(), poison);
    if (block_.races) block_.races->begin_block();
    for (Warp* warp : warps_) {
      u32 lanes = threads_ - warp->first_thread;
      warp->start(lanes >= warp_size ? all_lanes : (1u << lanes) - 1);
    }
    do run_to_barrier();
    while (pass_barrier());
  }

  void run_to_barrier() {
    for (bool blocked = false; !blocked;) {
      blocked = true;
      for (size_t turn = 0; turn < warps_.size(); ++turn) {
        current_ = warps_[backwards_ ? warps_.size() - 1 - turn : turn];
        current_->run(program_);
        blocked &= current_->blocked();
      }
    }
  }

  // Gives false if every thread has left. Those that have count as arrived, except in a strict launch.
  bool pass_barrier() {
    const Strand* first = nullptr;
    block_.barrier_votes = block_.barrier_threads = 0;
    for (Warp* warp : warps_) {
      block_.barrier_votes += __builtin_popcount(warp->barrier_votes);
      for (const Strand& strand : warp->strands) {
        block_.barrier_threads += __builtin_popcount(strand.lanes);
        if (!first) first = &strand;
        current_ = warp;
        warp->pc = strand.pc;
        bool same = launch_.module->strict ? strand.pc == first->pc : strand.detail == first->detail;
        if (!same) throw Fault{"divergent barrier: threads wait at different ones", first_lane(strand.lanes)};
      }
    }
    if (!first) return false;
    if (launch_.module->strict && block_.barrier_threads != threads_)
      throw Fault{"divergent barrier: some threads have left"};
    block_.barrier_tally = block_.tally;
    if (block_.races) block_.races->order_block();
    for (Warp* warp : warps_) warp->pass_block_barrier();
    return true;
  }

  void report(const Fault& fault) const {
    u32 at = current_->pc - 1;
    flag("%.200s, block %lu, thread %d: %s (at %#zx: %s)", launch_.kernel->name.c_str(), number_,
         current_->first_thread + std::max(fault.lane, 0), fault.problem.c_str(), at * instruction_bytes,
         program_.texts[at].c_str());
  }

  const Launch& launch_;
  Program& program_;
  const u32 threads_;
  Block block_;
  std::string bank0_;
  std::vector<Warp*> warps_;
  bool backwards_ = false;
  u64 number_ = 0;
  Warp* current_ = nullptr;
};

}  // namespace

void execute(const Launch& launch) {
  DefaultFloatMode float_mode;
  Grid(launch).run();
}

}  // namespace sim::machine
