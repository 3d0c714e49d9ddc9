// Atomic operations. The lanes of a warp take their turns in order.
#include "address.h"
#include "narrow.h"

namespace sim::machine {
namespace {

using Kind = Operand::Kind;

enum class Type { u32, s32, u64, s64, f32, f64, f16x2, bf16x2 };

// Gives the new value from the old one and the operands.
using Update = std::function<u64(u64 old, u64 operand, u64 swapped_in)>;

u64 add(Type type, u64 a, u64 b) {
  if (type == Type::f64) return bit_cast<u64>(bit_cast<double>(a) + bit_cast<double>(b));
  if (type == Type::f32) {
    return bit_cast<u32>(canonical(flush(flush(bit_cast<float>(u32(a))) + flush(bit_cast<float>(u32(b))))));
  }
  if (type != Type::f16x2 && type != Type::bf16x2) return a + b;
  NarrowFormat format{type == Type::bf16x2};
  auto half = [&](int shift) {
    return format.round(double(format.widen(a >> shift)) + format.widen(b >> shift)) << shift;
  };
  return half(0) | half(16);
}

bool less(Type type, u64 a, u64 b) {
  return type == Type::s32 ? i32(a) < i32(b) : type == Type::s64 ? i64(a) < i64(b) : a < b;
}

Update take_update(Decoder& in, Type type) {
  if (in.has("POPC") && in.has("INC")) return [](u64 old, u64, u64) { return old + 1; };
  if (in.has("ADD")) return [=](u64 old, u64 x, u64) { return add(type, old, x); };
  if (in.has("MIN")) return [=](u64 old, u64 x, u64) { return less(type, x, old) ? x : old; };
  if (in.has("MAX")) return [=](u64 old, u64 x, u64) { return less(type, old, x) ? x : old; };
  if (in.has("INC")) return [](u64 old, u64 x, u64) { return old >= x ? 0 : old + 1; };
  if (in.has("DEC")) return [](u64 old, u64 x, u64) { return old == 0 || old > x ? x : old - 1; };
  if (in.has("AND")) return [](u64 old, u64 x, u64) { return old & x; };
  if (in.has("OR")) return [](u64 old, u64 x, u64) { return old | x; };
  if (in.has("XOR")) return [](u64 old, u64 x, u64) { return old ^ x; };
  if (in.has("EXCH")) return [](u64, u64 x, u64) { return x; };
  if (in.has("CAS") || in.has("CAST")) return [](u64 old, u64 x, u64 y) { return old == x ? y : old; };
  throw Unsupported{"an unknown atomic operation"};
}

// ATOM gives the old value, or with CAST.SPIN whether the swap took place. RED gives nothing.
template <Space space>
Action atomic(Decoder& in) {
  in.ignore({"STRONG", "FTZ", "RN", "32"});
  Type type = in.choose<Type>({{"S32", Type::s32},
                               {"64", Type::u64},
                               {"S64", Type::s64},
                               {"F32", Type::f32},
                               {"F64", Type::f64},
                               {"F16x2", Type::f16x2},
                               {"BF16x2", Type::bf16x2}},
                              Type::u32);
  u32 size = type == Type::u64 || type == Type::s64 || type == Type::f64 ? 8 : 4;
  bool gives_success = in.has("SPIN");
  Update update = take_update(in, type);
  auto done = in.optional_predicate_target();
  auto result = in.next_is(Kind::reg) ? in.target<u32>() : Target<u32>{};
  Address address(in, space);
  auto take_value = [&] { return in.operands_left() ? in.source<u64>() : Source<u64>{}; };
  auto first = take_value(), second = take_value();
  return [=](Warp& warp, Mask lanes) {
    Addresses addresses = address.in(warp);
    reach(warp, space, addresses, lanes, size, Use::atomic_write);
    each_lane(lanes, [&](int lane) {
      u64 bits = ~u64(0) >> (64 - 8 * size), old = 0, operand = first.in(warp)(lane) & bits;
      memcpy(&old, addresses.pointer(lane), size);
      u64 updated = update(old, operand, second.in(warp)(lane) & bits);
      memcpy(addresses.pointer(lane), &updated, size);
      warp.registers[result.index][lane] = gives_success ? old == operand : old;
      if (size == 8 && !gives_success) warp.registers[result.index + 1][lane] = old >> 32;
    });
    done.set_mask(warp, lanes, all_lanes);
  };
}

}  // namespace

Table atomic_instructions() {
  return {
      {"ATOM", atomic<Space::generic>}, {"ATOMG", atomic<Space::global>}, {"ATOMS", atomic<Space::shared>},
      {"RED", atomic<Space::generic>},  {"REDG", atomic<Space::global>},
  };
}

}  // namespace sim::machine
