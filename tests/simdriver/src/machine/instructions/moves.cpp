// Moves between registers, predicates and the special registers.
#include "../block.h"
#include "../decoder.h"

namespace sim::machine {
namespace {

using Kind = Operand::Kind;

// There is no time here. Each reading is well after the last, so that a kernel that sleeps soon wakes.
u64 read_clock() {
  static u64 ticks = 0;
  return ticks += 1000;
}

template <class Read>
Action set_from(Target<u32> result, Read read) {
  return [=](Warp& warp, Mask lanes) { result.set(warp, lanes, [&](int lane) { return read(warp, lane); }); };
}

Action read_special(Decoder& in) {
  auto result = in.target<u32>();
  std::string name = in.take(Kind::name).text;
  int axis = name.back() - 'X';
  std::string stem = name.substr(0, name.size() - 1);
  if (stem == "SR_TID.") return set_from(result, [=](Warp& warp, int lane) { return warp.thread_index[axis][lane]; });
  if (stem == "SR_CTAID.") return set_from(result, [=](Warp& warp, int) { return warp.block->index[axis]; });
  if (name == "SR_CLOCKLO" || name == "SR_GLOBALTIMERLO") {
    return [=](Warp& warp, Mask lanes) { result.set(warp, lanes, [now = read_clock()](int) { return now; }); };
  }
  static const std::pair<const char*, u32 (*)(int lane)> by_lane[] = {
      {"SR_LANEID", [](int lane) { return u32(lane); }},
      {"SR_EQMASK", [](int lane) { return 1u << lane; }},
      {"SR_LTMASK", [](int lane) { return (1u << lane) - 1; }},
      {"SR_LEMASK", [](int lane) { return (2u << lane) - 1; }},
      {"SR_GTMASK", [](int lane) { return ~1u << lane; }},
      {"SR_GEMASK", [](int lane) { return ~0u << lane; }},
      {"SR_SWINHI", [](int) { return u32(shared_window >> 32); }},
      {"SR_CgaCtaId", [](int) { return 0u; }},  // the block's place in its cluster
      {"SR_VIRTUALSMID", [](int) { return 0u; }},
      {"SRZ", [](int) { return 0u; }},
  };
  for (auto [known, read] : by_lane) {
    if (name != known) continue;
    Lanes values;
    for (int lane = 0; lane < warp_size; ++lane) values[lane] = read(lane);
    return set_from(result, [=](Warp&, int lane) { return values[lane]; });
  }
  throw Unsupported{"the unknown special register " + name};
}

Action read_special_pair(Decoder& in) {
  if (in.has("32")) return read_special(in);
  auto result = in.target<u64>();
  std::string name = in.take(Kind::name).text;
  if (name == "SRZ") return lanewise([] { return u64(0); }, result);
  if (name != "SR_CLOCKLO" && name != "SR_GLOBALTIMERLO") throw Unsupported{"the unknown special register " + name};
  return [=](Warp& warp, Mask lanes) { result.set(warp, lanes, [now = read_clock()](int) { return now; }); };
}

Action to_uniform(Decoder& in) {
  auto differs = in.optional_predicate_target();
  auto result = in.target<u32>();
  auto source = in.source<u32>();
  return [=](Warp& warp, Mask lanes) {
    auto value = source.in(warp);
    u32 first = value(first_lane(lanes));
    differs.set(warp, lanes, [&](int lane) { return value(lane) != first; });
    result.set(warp, lanes, [=](int) { return first; });
  };
}

int take_predicate_file(Decoder& in) { return in.take(Kind::name).text == "UPR" ? first_uniform_predicate : 0; }

// P2R d, PR, a, chosen: a, with the chosen bits of one byte replaced by the predicates.
Action pack_predicates(Decoder& in) {
  int shift = in.choose<int>({{"B0", 0}, {"B1", 8}, {"B2", 16}, {"B3", 24}}, 0);
  auto result = in.target<u32>();
  int first = take_predicate_file(in);
  auto source = in.source<u32>();
  u32 chosen = u32(in.integer() & 0xff) << shift;
  return [=](Warp& warp, Mask lanes) {
    result.set(warp, lanes, [&, rest = source.in(warp)](int lane) {
      u32 bits = 0;
      for (int bit = 0; bit < true_predicate; ++bit) bits |= u32(has_lane(warp.predicates[first + bit], lane)) << bit;
      return (rest(lane) & ~chosen) | (bits << shift & chosen);
    });
  };
}

Action unpack_predicates(Decoder& in) {
  int first = take_predicate_file(in);
  int shift = in.take_byte_offset();
  auto source = in.source<u32>();
  u32 chosen = in.operands_left() ? in.integer() : 0xff;
  return [=](Warp& warp, Mask lanes) {
    auto bits = source.in(warp);
    for (int bit = 0; bit < true_predicate; ++bit) {
      Target<bool> predicate{first + bit, first ? all_lanes : 0};
      if (chosen >> bit & 1) predicate.set(warp, lanes, [&](int lane) { return bits(lane) >> (shift + bit) & 1; });
    }
  };
}

template <class T>
Action select(Decoder& in) {
  return in.lanewise([](T a, T b, bool first) { return first ? a : b; });
}

}  // namespace

Table move_instructions() {
  return {
      {"CS2R", read_special_pair},
      {"FSEL", select<float>},
      {"MOV", [](Decoder& in) { return in.lanewise([](u32 a) { return a; }); }},
      {"P2R", pack_predicates},
      {"R2P", unpack_predicates},
      {"R2UR", to_uniform},
      {"S2R", read_special},
      {"S2UR", read_special},
      {"SEL", select<u32>},
      {"UP2UR", pack_predicates},
      {"UR2UP", unpack_predicates},
  };
}

}  // namespace sim::machine
