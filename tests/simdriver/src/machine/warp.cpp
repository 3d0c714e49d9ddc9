#include "warp.h"

#include <algorithm>

#include "block.h"
#include "profile.h"

namespace sim::machine {

using Wait = Strand::Wait;

// A loop may be waiting for another warp or strand, so none runs for ever.
constexpr int loops_in_a_turn = 2048;

void Warp::start(Mask lanes) {
  pc = 0;
  running = alive = lanes;
  predicates[true_predicate] = all_lanes;
  barrier_votes = copy_groups = 0;
  strands.clear();
  copies.clear();
}

void Warp::run(const Program& program) {
  const Instruction* code = program.instructions.data();
  u64* const issued = issues.data();
  loops_left = loops_in_a_turn;
  while (running || (loops_left > 0 && resume())) {
    ++issued[pc];
    const Instruction& instruction = code[pc++];
    Mask lanes = running & (predicates[instruction.guard] ^ instruction.guard_flip);
    if (lanes) instruction.action(*this, lanes);
  }
}

bool Warp::blocked() const {
  return std::all_of(strands.begin(), strands.end(),
                     [](const Strand& each) { return each.wait == Wait::block_barrier; });
}

void Warp::pass_block_barrier() {
  barrier_votes = 0;
  if (!strands.empty()) release(Wait::block_barrier, strands[0].detail);
}

void Warp::jump(Mask lanes, u32 target) {
  bool turn_is_over = target < pc && --loops_left <= 0;
  if (lanes == running && !turn_is_over) {
    pc = target;
    return;
  }
  strands.push_back({target, lanes});
  running &= ~lanes;
}

void Warp::wait(Mask lanes, Wait reason, u32 detail) {
  if (reason == Wait::convergence && lanes == running && !(convergence_barriers[detail] & alive & ~lanes)) return;
  strands.push_back({pc, lanes, reason, detail});
  running &= ~lanes;
}

void Warp::exit(Mask lanes) {
  alive &= ~lanes;
  running &= ~lanes;
}

Mask Warp::waiting(Wait reason, u32 detail) const {
  Mask lanes = 0;
  for (const Strand& strand : strands) lanes |= strand.wait == reason && strand.detail == detail ? strand.lanes : 0;
  return lanes;
}

// Strands that go on from the same instruction become one.
void Warp::release(Wait reason, u32 detail) {
  auto meets = [=](const Strand& strand) { return strand.wait == reason && strand.detail == detail; };
  for (size_t kept = 0; kept < strands.size(); ++kept) {
    if (!meets(strands[kept])) continue;
    strands[kept].wait = Wait::turn;
    for (size_t other = strands.size(); --other > kept;) {
      if (!meets(strands[other]) || strands[other].pc != strands[kept].pc) continue;
      strands[kept].lanes |= strands[other].lanes;
      strands.erase(strands.begin() + other);
    }
  }
}

void Warp::release_complete_meetings() {
  for (size_t index = 0; index < strands.size(); ++index) {
    auto [pc, lanes, reason, detail] = strands[index];
    if (reason != Wait::convergence && reason != Wait::warp_sync) continue;
    Mask expected = alive & (reason == Wait::convergence ? convergence_barriers[detail] : detail);
    if (expected & ~waiting(reason, detail)) continue;
    if (reason == Wait::warp_sync && block->races) block->races->order_lanes(first_thread, expected);
    release(reason, detail);
  }
}

bool Warp::resume() {
  auto first = [&](Wait reason) {
    return std::find_if(strands.begin(), strands.end(), [=](const Strand& each) { return each.wait == reason; });
  };
  release_complete_meetings();
  if (blocked()) return false;
  if (first(Wait::turn) == strands.end()) {
    // Converging is only an optimisation, which the hardware gives up when the other lanes cannot come.
    auto stuck = first(Wait::convergence);
    if (stuck == strands.end()) {
      stuck = first(Wait::warp_sync);
      pc = stuck->pc;
      throw Fault{"a warp call waits for a missing lane", first_lane(stuck->lanes)};
    }
    convergence_barriers[stuck->detail] &= ~waiting(Wait::convergence, stuck->detail);
    release(Wait::convergence, stuck->detail);
  }
  auto next = first(Wait::turn);
  pc = next->pc;
  running = next->lanes;
  strands.erase(next);
  return true;
}

}  // namespace sim::machine
