// Branches, calls and barriers. Warp keeps track of the lanes that they part and join.
#include "../block.h"
#include "../decoder.h"
#include "../tools.h"

namespace sim::machine {
namespace {

using Kind = Operand::Kind;
using Wait = Strand::Wait;

// These instructions may have a predicate as their first operand, besides their guard.
template <class Act>
Action where(Source<bool> condition, Act act) {
  return [=](Warp& warp, Mask lanes) {
    if (Mask chosen = lanes & condition.mask(warp)) act(warp, chosen);
  };
}

Action branch(Decoder& in) {
  auto condition = in.optional_predicate(always);
  // DIV jumps if some lane of a mask is elsewhere, and CONV if none is.
  if (int wants_divergence = in.choose<int>({{"DIV", 1}, {"CONV", 0}}, -1); wants_divergence >= 0) {
    auto mask = in.next_is(Kind::reg) ? in.source<u32>() : Source<u32>{{in.program.immediate(all_lanes)}};
    return where(condition, [=, target = in.label()](Warp& warp, Mask lanes) {
      bool diverged = mask.in(warp)(first_lane(lanes)) & warp.alive & ~lanes;
      if (diverged == wants_divergence) warp.jump(lanes, target);
    });
  }
  // U only skips work that every running lane can skip.
  return where(condition, [unanimous = in.has("U"), target = in.label()](Warp& warp, Mask lanes) {
    if (!unanimous || lanes == warp.running) warp.jump(lanes, target);
  });
}

// Takes "R4 0x40", and sends each lane to its register's offset from that address.
Action jump_through_register(Decoder& in, Source<bool> condition, i64 base) {
  auto offset = in.source<i32>();
  if (in.operands_left()) base += in.integer();
  return where(condition, [=](Warp& warp, Mask lanes) {
    auto value = offset.in(warp);
    size_t end = warp.block->launch.kernel->code.size();
    while (lanes) {
      i32 first = value(first_lane(lanes));
      Mask alike = lanes & lanes_where([&](int lane) { return value(lane) == first; });
      if (u64(base + first) >= end) throw Fault{"a jump outside the kernel", first_lane(alike)};
      warp.jump(alike, (base + first) / instruction_bytes);
      lanes &= ~alike;
    }
  });
}

Action branch_by_table(Decoder& in) {
  return jump_through_register(in, in.optional_predicate(always), (in.position.index + 1) * instruction_bytes);
}

// The caller has put the return address in a register, so there is no stack of them.
Action return_to_caller(Decoder& in) {
  in.ignore({"REL", "NODEC"});
  return jump_through_register(in, in.optional_predicate(always), -in.position.origin);
}

Action call(Decoder& in) {
  in.ignore({"NOINC"});
  if (in.has("REL")) return in.next_is(Kind::reg) ? jump_through_register(in, always, -in.position.origin) : branch(in);
  in.ignore({"ABS"});
  auto condition = in.optional_predicate(always);
  return where(condition, [callee = in.source<u64>()](Warp& warp, Mask lanes) {
    std::string name(warp.block->launch.module->external_at(callee.in(warp)(first_lane(lanes))));
    if (name == "__assertfail") throw Fault{"an assertion failed", first_lane(lanes)};
    throw Fault{"a call of " + (name.empty() ? "a function pointer" : name) + " is not simulated", first_lane(lanes)};
  });
}

// Only the calls that call() refuses use this address.
Action load_return_address(Decoder& in) {
  auto result = in.target<u64>();
  u64 address = (in.operands_left() ? in.label() : in.position.index) * instruction_bytes;
  return lanewise([=] { return address; }, result);
}

Action leave(Decoder& in) {
  return where(in.optional_predicate(always), [](Warp& warp, Mask lanes) { warp.exit(lanes); });
}

Action trap(Decoder& in) {
  in.ignore({"TRAP"});
  if (in.operands_left()) in.integer();
  return [](Warp&, Mask lanes) { throw Fault{"a trap", first_lane(lanes)}; };
}

// BSSY notes which lanes are to meet again, BSYNC waits for them, and BREAK excuses some.
Action expect_convergence(Decoder& in) {
  auto condition = in.optional_predicate(always);
  int barrier = in.take(Kind::barrier).index;
  in.label();
  return where(condition, [=](Warp& warp, Mask lanes) { warp.convergence_barriers[barrier] = lanes; });
}

Action converge(Decoder& in) {
  auto condition = in.optional_predicate(always);
  int barrier = in.take(Kind::barrier).index;
  return where(condition, [=](Warp& warp, Mask lanes) { warp.wait(lanes, Wait::convergence, barrier); });
}

Action skip_convergence(Decoder& in) {
  auto condition = in.optional_predicate(always);
  int barrier = in.take(Kind::barrier).index;
  return where(condition, [=](Warp& warp, Mask lanes) { warp.convergence_barriers[barrier] &= ~lanes; });
}

// Saves a convergence barrier in a register, or restores it.
Action move_barrier(Decoder& in) {
  in.ignore({"32"});
  if (in.next_is(Kind::barrier)) {
    int barrier = in.take(Kind::barrier).index;
    return [=, saved = in.source<u32>()](Warp& warp, Mask lanes) {
      warp.convergence_barriers[barrier] = saved.in(warp)(first_lane(lanes));
    };
  }
  auto result = in.target<u32>();
  return [=, clears = in.has("CLEAR"), barrier = in.take(Kind::barrier).index](Warp& warp, Mask lanes) {
    result.set(warp, lanes, [saved = warp.convergence_barriers[barrier]](int) { return saved; });
    if (clears) warp.convergence_barriers[barrier] = 0;
  };
}

Action synchronize_warp(Decoder& in) {
  auto condition = in.optional_predicate(always);
  in.ignore({"EXCLUSIVE"});
  auto mask = in.has("ALL") ? Source<u32>{{in.program.immediate(all_lanes)}} : in.source<u32>();
  if (in.has("COLLECTIVE")) in.label();  // where its one instruction ends
  return where(condition, [=](Warp& warp, Mask lanes) {
    auto value = mask.in(warp);
    while (lanes) {
      Mask expected = value(first_lane(lanes));
      Mask alike = lanes & lanes_where([&](int lane) { return value(lane) == expected; });
      warp.wait(alike, Wait::warp_sync, expected);
      lanes &= ~alike;
    }
  });
}

// This is what __syncwarp becomes where the compiler knows that the warp is together.
Action no_operation(Decoder&) {
  return [](Warp& warp, Mask lanes) {
    if (warp.block->races) warp.block->races->order_lanes(warp.first_thread, lanes);
  };
}

Action synchronize_block(Decoder& in) {
  in.ignore({"DEFER_BLOCKING"});
  bool reduces = in.choose<bool>({{"SYNC", false}, {"RED", true}});
  auto tally =
      reduces ? in.choose<Tally>({{"POPC", Tally::count}, {"AND", Tally::all}, {"OR", Tally::any}}) : Tally::count;
  u32 number = in.integer();
  auto vote = reduces ? in.source<bool>() : never;
  return [=](Warp& warp, Mask lanes) {
    warp.barrier_votes |= lanes & vote.mask(warp);
    if (reduces) warp.block->tally = tally;
    warp.wait(lanes, Wait::block_barrier, number);
  };
}

Action read_barrier_result(Decoder& in) {
  in.ignore({"RESULT"});
  auto count = in.target<u32>();
  auto verdict = in.optional_predicate_target();
  return [=](Warp& warp, Mask lanes) {
    const Block& block = *warp.block;
    count.set(warp, lanes, [&](int) { return block.barrier_votes; });
    bool holds = block.barrier_votes >= (block.barrier_tally == Tally::all ? block.barrier_threads : 1);
    verdict.set_mask(warp, lanes, holds ? all_lanes : 0);
  };
}

// For instructions that steer only caches, the order of memory, which is strict here, or the scheduler.
Action nothing(Decoder& in) {
  in.ignore({"SC", "ALL", "CTA", "GPU", "SYS", "VC", "IVALL", "WARP"});
  if (in.operands_left()) in.source<u32>();
  return [](Warp&, Mask) {};
}

}  // namespace

Table control_instructions() {
  return {
      {"B2R", read_barrier_result},
      {"BAR", synchronize_block},
      {"BMOV", move_barrier},
      {"BPT", trap},
      {"BRA", branch},
      {"BREAK", skip_convergence},
      {"BRX", branch_by_table},
      {"BRXU", branch_by_table},
      {"BSSY", expect_convergence},
      {"BSYNC", converge},
      {"CALL", call},
      {"CCTL", nothing},
      {"CGAERRBAR", nothing},
      {"ENDCOLLECTIVE", nothing},
      {"ERRBAR", nothing},
      {"EXIT", leave},
      {"LEPC", load_return_address},
      {"MEMBAR", nothing},
      {"NANOSLEEP", nothing},
      {"NOP", no_operation},
      {"RET", return_to_caller},
      {"WARPSYNC", synchronize_warp},
      {"YIELD", nothing},
  };
}

}  // namespace sim::machine
