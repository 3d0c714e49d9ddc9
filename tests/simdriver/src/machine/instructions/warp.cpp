// Instructions through which the lanes of a warp exchange values.
#include "../block.h"
#include "../decoder.h"

namespace sim::machine {
namespace {

// SHFL in_range, d, value, step, bounds. The bounds hold the last lane of a segment, and the bits that number segments.
template <class Pick>
Action shuffle_by(Decoder& in, bool goes_up, Pick pick) {
  auto in_range = in.target<bool>();
  auto result = in.target<u32>();
  auto values = in.source<u32>(), steps = in.source<u32>(), bounds = in.source<u32>();
  return [=](Warp& warp, Mask lanes) __attribute__((flatten)) {
    auto value = values.in(warp), step = steps.in(warp), bound = bounds.in(warp);
    Lanes from;
    Mask within = lanes_where([&](int lane) {
      i32 segment_bits = bound(lane) >> 8 & 31, limit = (lane & segment_bits) | (bound(lane) & 31 & ~segment_bits);
      i32 other = pick(lane, step(lane) & 31, segment_bits);
      bool valid = goes_up ? other >= limit : other <= limit;
      from[lane] = valid ? other : lane;
      return valid;
    });
    if (lanes != all_lanes && warp.block->launch.module->strict) {
      Mask stranded = lanes & lanes_where([&](int lane) { return !(lanes >> from[lane] & 1); });
      if (stranded) throw Fault{"a shuffle reads a missing lane", first_lane(stranded)};
    }
    result.set(warp, lanes, [&](int lane) { return value(from[lane]); });
    in_range.set_mask(warp, lanes, within);
  };
}

Action shuffle(Decoder& in) {
  if (in.has("UP")) return shuffle_by(in, true, [](i32 lane, i32 step, i32) { return lane - step; });
  if (in.has("DOWN")) return shuffle_by(in, false, [](i32 lane, i32 step, i32) { return lane + step; });
  if (in.has("BFLY")) return shuffle_by(in, false, [](i32 lane, i32 step, i32) { return lane ^ step; });
  in.ignore({"IDX"});
  return shuffle_by(in, false, [](i32 lane, i32 index, i32 segment) { return (lane & segment) | (index & ~segment); });
}

Action vote(Decoder& in) {
  enum Rule { any, all, same };
  Rule rule = in.choose<Rule>({{"ANY", any}, {"ALL", all}, {"EQ", same}});
  auto ballot = in.next_is(Operand::Kind::reg) ? in.target<u32>() : Target<u32>{};
  auto verdict = in.target<bool>();
  return [=, votes = in.source<bool>()](Warp& warp, Mask lanes) {
    Mask ayes = votes.mask(warp) & lanes;
    ballot.set(warp, lanes, [=](int) { return ayes; });
    bool holds = rule == any ? ayes != 0 : ayes == lanes || (rule == same && ayes == 0);
    verdict.set_mask(warp, lanes, holds ? all_lanes : 0);
  };
}

template <class T>
Action match_values(Decoder& in) {
  bool needs_all = in.choose<bool>({{"ANY", false}, {"ALL", true}});
  auto all_same = in.optional_predicate_target();
  auto result = in.target<u32>();
  return [=, values = in.source<T>()](Warp& warp, Mask lanes) {
    auto value = values.in(warp);
    auto alike = [&](int lane) { return lanes & lanes_where([&](int other) { return value(other) == value(lane); }); };
    bool unanimous = alike(first_lane(lanes)) == lanes;
    result.set(warp, lanes, [&](int lane) { return needs_all && !unanimous ? 0 : alike(lane); });
    all_same.set_mask(warp, lanes, unanimous ? all_lanes : 0);
  };
}

Action reduce(Decoder& in) {
  using Merge = i64 (*)(i64, i64);
  Merge merge = in.choose<Merge>({{"SUM", [](i64 a, i64 b) { return a + b; }},
                                  {"MIN", [](i64 a, i64 b) { return std::min(a, b); }},
                                  {"MAX", [](i64 a, i64 b) { return std::max(a, b); }},
                                  {"OR", [](i64 a, i64 b) { return a | b; }},
                                  {"XOR", [](i64 a, i64 b) { return a ^ b; }}},
                                 Merge([](i64 a, i64 b) { return a & b; }));
  bool is_signed = in.has("S32");
  auto result = in.target<u32>();
  return [=, values = in.source<u32>()](Warp& warp, Mask lanes) {
    auto value = [&, word = values.in(warp)](int lane) { return is_signed ? i64(i32(word(lane))) : i64(word(lane)); };
    i64 total = value(first_lane(lanes));
    each_lane(lanes & (lanes - 1), [&](int lane) { total = merge(total, value(lane)); });
    result.set(warp, lanes, [=](int) { return total; });
  };
}

}  // namespace

Table warp_instructions() {
  return {
      {"MATCH", [](Decoder& in) { return in.has("U64") ? match_values<u64>(in) : match_values<u32>(in); }},
      {"REDUX", reduce},
      {"SHFL", shuffle},
      {"VOTE", vote},
      {"VOTEU", vote},
  };
}

}  // namespace sim::machine
