// Loads, stores and copies.
#include "address.h"

namespace sim::machine {
namespace {

using Kind = Operand::Kind;

struct Width {
  u32 bytes;
  bool is_signed = false;
};

Width take_width(Decoder& in) {
  return in.choose<Width>(
      {{"U8", {1}}, {"S8", {1, true}}, {"U16", {2}}, {"S16", {2, true}}, {"32", {4}}, {"64", {8}}, {"128", {16}}},
      Width{4});
}

// Each lane moves `words` values of T, one for each register.
template <class T, int words>
struct Transfer {
  static void load(Lanes* registers, const Addresses& from, Mask lanes) {
    each_lane(lanes, [&](int lane) {
      T values[words];
      memcpy(values, from.pointer(lane), sizeof values);
      for (int word = 0; word < words; ++word) registers[word][lane] = values[word];
    });
  }

  static void store(const Lanes* registers, const Addresses& to, Mask lanes) {
    each_lane(lanes, [&](int lane) {
      T values[words];
      for (int word = 0; word < words; ++word) values[word] = registers[word][lane];
      memcpy(to.pointer(lane), values, sizeof values);
    });
  }
};

struct Mover {
  void (*load)(Lanes*, const Addresses&, Mask);
  void (*store)(const Lanes*, const Addresses&, Mask);
};

Mover mover_for(Width width) {
  auto of = [](auto transfer) { return Mover{transfer.load, transfer.store}; };
  switch (width.bytes) {
    case 1: return width.is_signed ? of(Transfer<int8_t, 1>()) : of(Transfer<u8, 1>());
    case 2: return width.is_signed ? of(Transfer<int16_t, 1>()) : of(Transfer<u16, 1>());
    case 4: return of(Transfer<u32, 1>());
    case 8: return of(Transfer<u32, 2>());
    default: return of(Transfer<u32, 4>());
  }
}

template <Space space>
Action load(Decoder& in) {
  in.ignore({"U"});  // a hint that the lanes' addresses are the same
  Width width = take_width(in);
  Use use = in.has("STRONG") ? Use::atomic_read : Use::read;
  auto result = in.target<u32>();
  Address address(in, space);
  return [=, load = mover_for(width).load](Warp& warp, Mask lanes) {
    Addresses addresses = address.in(warp);
    reach(warp, space, addresses, lanes, width.bytes, use);
    load(warp.registers + result.index, addresses, lanes);
  };
}

template <Space space>
Action store(Decoder& in) {
  Width width = take_width(in);
  Use use = in.has("STRONG") ? Use::atomic_write : Use::write;
  Address address(in, space);
  return [=, first = in.take(Kind::reg).index, store = mover_for(width).store](Warp& warp, Mask lanes) {
    Addresses addresses = address.in(warp);
    reach(warp, space, addresses, lanes, width.bytes, use, warp.registers + first);
    store(warp.registers + first, addresses, lanes);
  };
}

Action load_constant(Decoder& in) {
  Width width = take_width(in);
  auto result = in.target<u32>();
  if (in.peek().index == zero_register && in.peek().uniform_index == zero_register && width.bytes >= 4) {
    if (width.bytes == 4) return lanewise([](u32 value) { return value; }, result, in.source<u32>());
    auto source = in.source<u32>().place;
    return [=](Warp& warp, Mask lanes) {
      for (int word : {0, 1}) assign(warp.registers[result.index + word], lanes | result.forced, source.fixed[word]);
    };
  }
  Operand constant = in.take(Kind::constant);
  return [=, load = mover_for(width).load](Warp& warp, Mask lanes) {
    static const u64 zero = 0;  // what lies beyond a bank, where the compiler may load ahead of a test
    std::string_view bank = warp.block->banks[constant.bank];
    Addresses addresses;
    for (int lane = 0; lane < warp_size; ++lane) {
      u32 offset = warp.registers[constant.index][lane] + warp.registers[constant.uniform_index][lane] + constant.value;
      bool within = u64(offset) + width.bytes <= bank.size();
      addresses[lane] = within ? reinterpret_cast<u64>(bank.data() + offset) : reinterpret_cast<u64>(&zero);
    }
    load(warp.registers + result.index, addresses, lanes | result.forced);
  };
}

// cp.async. Its destination holds poison until the wait, so a missing wait gives wrong values.
Action start_copy(Decoder& in) {
  in.ignore({"BYPASS"});
  u32 size = take_width(in).bytes;
  Address to(in, Space::shared), from(in, Space::global);
  auto reads = in.optional_predicate(always);  // the other lanes copy zeros
  return [=](Warp& warp, Mask lanes) {
    PendingCopy& copy = warp.copies.emplace_back(PendingCopy{lanes, size, warp.copy_groups, {}, {}});
    if (Mask reading = lanes & reads.mask(warp)) {
      Addresses sources = from.in(warp);
      reach(warp, Space::global, sources, reading, size, Use::read);
      each_lane(reading, [&](int lane) { memcpy(copy.bytes[lane], sources.pointer(lane), size); });
    }
    Addresses destinations = to.in(warp);
    std::copy_n(destinations.lane, warp_size, copy.destination.lane);
    reach(warp, Space::shared, destinations, lanes, size, Use::copy);
    each_lane(lanes, [&](int lane) { memset(destinations.pointer(lane), poison, size); });
  };
}

Action commit_copies(Decoder&) {
  return [](Warp& warp, Mask) { ++warp.copy_groups; };
}

void finish_copy(Warp& warp, const PendingCopy& copy) {
  Addresses destinations;
  std::copy_n(copy.destination.lane, warp_size, destinations.lane);
  reach(warp, Space::shared, destinations, copy.lanes, copy.size, Use::write);
  each_lane(copy.lanes, [&](int lane) { memcpy(destinations.pointer(lane), copy.bytes[lane], copy.size); });
}

// DEPBAR.LE SB0, n waits for all but the last n groups. The other scoreboards guard registers, which are never late.
Action wait_for_copies(Decoder& in) {
  in.ignore({"LE"});
  bool counts_copies = in.take(Kind::name).text == "SB0";
  u32 groups_left = in.integer();
  while (in.operands_left()) in.take(in.peek().kind);  // a list of further scoreboards
  return [=](Warp& warp, Mask) {
    auto copy = warp.copies.begin();
    for (; counts_copies && copy != warp.copies.end() && copy->group + groups_left < warp.copy_groups; ++copy) {
      finish_copy(warp, *copy);
    }
    warp.copies.erase(warp.copies.begin(), copy);
  };
}

Action query_space(Decoder& in) {
  Space space = in.choose<Space>({{"G", Space::global}, {"S", Space::shared}, {"L", Space::local}});
  auto verdict = in.optional_predicate_target();
  auto result = in.target<u32>();
  return [=, address = Address(in, Space::generic)](Warp& warp, Mask lanes) {
    Addresses addresses = address.in(warp);
    verdict.set(warp, lanes, [&](int lane) { return space_of(addresses[lane]) == space; });
    result.set(warp, lanes, [&](int lane) { return -u32(space_of(addresses[lane]) == space); });
  };
}

}  // namespace

Table memory_instructions() {
  return {
      {"DEPBAR", wait_for_copies},   {"LD", load<Space::generic>},  {"LDC", load_constant},
      {"LDG", load<Space::global>},  {"LDGDEPBAR", commit_copies},  {"LDGSTS", start_copy},
      {"LDL", load<Space::local>},   {"LDS", load<Space::shared>},  {"QSPC", query_space},
      {"ST", store<Space::generic>}, {"STG", store<Space::global>}, {"STL", store<Space::local>},
      {"STS", store<Space::shared>},
  };
}

}  // namespace sim::machine
