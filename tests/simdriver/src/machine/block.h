// Runs a launch, one block at a time.
#pragma once
#include <optional>

#include "memory.h"
#include "module.h"
#include "races.h"
#include "warp.h"

namespace sim::machine {

struct Extent {
  u32 x = 1, y = 1, z = 1;
  u64 volume() const { return u64(x) * y * z; }
};

struct Launch {
  Module* module;
  const KernelInfo* kernel;
  Extent grid, block;
  u32 dynamic_shared_bytes;
  std::string parameters;
  bool find_races;
};

enum class Tally { count, all, any };

// What the warps of the running block share.
struct Block {
  const Launch& launch;
  Banks banks;
  GlobalMemory global;
  std::vector<u8> shared, local;
  u32 stack_bytes;  // each thread's part of local
  std::optional<RaceFinder> races = {};
  u32 index[3] = {};
  u32 barrier_votes = 0;    // how many threads brought a true predicate to the last barrier,
  u32 barrier_threads = 0;  // and how many came
  Tally barrier_tally = Tally::count, tally = Tally::count;  // what that barrier asked for, and what the next does
};

// A fault is recorded as a violation, and ends the kernel unless it is a race.
void execute(const Launch& launch);

}  // namespace sim::machine
