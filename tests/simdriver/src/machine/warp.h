// A warp: its registers, and which of its lanes are where in the code.
#pragma once
#include <vector>

#include "program.h"

namespace sim::machine {

struct Block;

// Uniform registers and predicates are kept beside the ordinary ones, with the same value in every lane.
constexpr int first_uniform_register = 0, first_register = 64;
constexpr int zero_register = first_register + 256;    // RZ and URZ read four of these,
constexpr int discarded_register = zero_register + 4;  // and are written here
constexpr int true_predicate = 7, first_uniform_predicate = 8, discarded_predicate = 15;
constexpr int convergence_barrier_count = 16;

// Lanes that branched apart from the running ones, and what they wait for.
struct Strand {
  enum class Wait { turn, convergence, warp_sync, block_barrier };

  u32 pc;
  Mask lanes;
  Wait wait = Wait::turn;
  u32 detail = 0;  // the number of the barrier, or the mask of the warp_sync
};

// A cp.async that has been started. Its bytes reach shared memory only when the warp waits for its group.
struct PendingCopy {
  Mask lanes;
  u32 size, group;
  Lanes destination;
  u8 bytes[warp_size][16];
};

struct Warp {
  Lanes registers[discarded_register + 4];
  Mask predicates[discarded_predicate + 1];
  Lanes thread_index[3];

  Block* block;
  int first_thread;
  u32 pc;  // the index of the next instruction
  Mask running, alive;
  std::vector<Strand> strands;
  Mask convergence_barriers[convergence_barrier_count];  // the lanes that each expects
  Mask barrier_votes;
  int loops_left;  // until another warp gets a turn

  std::vector<PendingCopy> copies;
  u32 copy_groups;

  void start(Mask lanes);
  // Runs until every lane has left or is at the block's barrier, or for a turn if the warp keeps looping.
  void run(const Program& program);
  // Whether run has stopped for a reason that only other warps can remove.
  bool blocked() const;
  void pass_block_barrier();

  // These change the course of some running lanes. The rest go on with the next instruction.
  void jump(Mask lanes, u32 target);
  void wait(Mask lanes, Strand::Wait reason, u32 detail);
  void exit(Mask lanes);

 private:
  bool resume();
  void release(Strand::Wait reason, u32 detail);
  void release_complete_meetings();
  Mask waiting(Strand::Wait reason, u32 detail) const;
};

}  // namespace sim::machine
