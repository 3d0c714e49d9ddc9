// Integer arithmetic. Wider sums are chains: one instruction sets carry predicates, and the next, with X, adds them.
#include "comparison.h"
#include "shifts.h"

namespace sim::machine {
namespace {

// A sum of words that counts its carries.
struct Sum {
  u32 value, carries = 0;

  Sum operator+(u32 term) const { return {value + term, carries + (value + term < term)}; }
};

// -x is ~x + 1, and that 1 can carry too. This takes it out of the source, to be added as a term of its own.
template <class T>
u32 take_increment(Source<T>& source) {
  return std::exchange(source.add, 0);
}

// Sets a register, and a predicate for each of two carries, from add(lane), which gives a Sum.
template <class Add>
void set_sum(Warp& warp, Mask lanes, Target<u32> result, Target<bool> one_carry, Target<bool> two_carries, Add add) {
  Lanes carries;
  result.set(warp, lanes, [&, add](int lane) {
    Sum sum = add(lane);
    carries[lane] = sum.carries;
    return sum.value;
  });
  one_carry.set(warp, lanes, [&](int lane) { return carries[lane] != 0; });
  if (two_carries.wanted()) two_carries.set(warp, lanes, [&](int lane) { return carries[lane] == 2; });
}

Action add_three(Decoder& in) {
  auto result = in.target<u32>();
  auto one_carry = in.optional_predicate_target(), two_carries = in.optional_predicate_target();
  auto a = in.source<u32>(), b = in.source<u32>(), c = in.source<u32>();
  bool extended = in.has("X");
  auto p = extended ? in.source<bool>() : never, q = extended ? in.source<bool>() : never;
  if (!one_carry.wanted() && !two_carries.wanted()) {
    if (!extended) return lanewise([](u32 x, u32 y, u32 z) { return x + y + z; }, result, a, b, c);
    return lanewise([](u32 x, u32 y, u32 z, bool s, bool t) { return x + y + z + s + t; }, result, a, b, c, p, q);
  }
  u32 increments = take_increment(a) + take_increment(b) + take_increment(c);
  return [=](Warp& warp, Mask lanes) __attribute__((flatten)) {
    auto x = a.in(warp), y = b.in(warp), z = c.in(warp);
    auto s = p.in(warp), t = q.in(warp);
    set_sum(warp, lanes, result, one_carry, two_carries,
            [=](int lane) { return Sum{x(lane)} + y(lane) + z(lane) + (increments + s(lane) + t(lane)); });
  };
}

// LEA adds a shifted word. With HI that is the high word of a shifted pair, whose own high word SX32 implies.
Action shift_and_add(Decoder& in) {
  bool high = in.has("HI"), sign_extends = in.has("SX32");
  auto result = in.target<u32>();
  auto carry = in.optional_predicate_target();
  auto a = in.source<u32>(), b = in.source<u32>();
  auto upper = high && !sign_extends ? in.source<u32>() : Source<u32>{};
  u32 count = in.integer();
  auto carry_in = in.has("X") ? in.source<bool>() : never;
  u32 flip = std::exchange(a.flip, 0), increments = take_increment(a) + take_increment(b);
  u32 funnel = high ? count : count + 32, extension = sign_extends ? ~0u : 0;
  auto add = [=](u32 x, u32 y, u32 z, bool s) {
    return Sum{funnel_left(x, z | (u32(i32(x) >> 31) & extension), funnel) ^ flip} + y + (increments + s);
  };
  if (!carry.wanted())
    return lanewise([=](u32 x, u32 y, u32 z, bool s) { return add(x, y, z, s).value; }, result, a, b, upper, carry_in);
  return [=](Warp& warp, Mask lanes) __attribute__((flatten)) {
    auto x = a.in(warp), y = b.in(warp), z = upper.in(warp);
    auto s = carry_in.in(warp);
    set_sum(warp, lanes, result, carry, {}, [=](int lane) { return add(x(lane), y(lane), z(lane), s(lane)); });
  };
}

// IMAD.WIDE keeps all of a 64-bit a * b + c, and IMAD.HI its high word.
template <class Factor, class Result>
Action multiply_wide(Decoder& in) {
  using Product = std::conditional_t<std::is_signed_v<Factor>, i64, u64>;
  constexpr int dropped_bits = 64 - 8 * sizeof(Result);
  auto result = in.target<Result>();
  auto carry = in.optional_predicate_target();
  auto a = in.source<Factor>(), b = in.source<Factor>();
  auto c = in.source<u64>();
  auto carry_in = in.has("X") ? in.source<bool>() : never;
  if (!carry.wanted()) {
    auto multiply = [](Factor x, Factor y, u64 z, bool s) {
      return Result((u64(Product(x) * y) + z + s) >> dropped_bits);
    };
    return lanewise(multiply, result, a, b, c, carry_in);
  }
  u64 increment = take_increment(c);
  return [=](Warp& warp, Mask lanes) __attribute__((flatten)) {
    auto x = a.in(warp), y = b.in(warp);
    auto z = c.in(warp);
    auto s = carry_in.in(warp);
    Lanes carries;
    result.set(warp, lanes, [&, increment](int lane) {
      u64 partial = u64(Product(x(lane)) * y(lane)) + z(lane), sum = partial + increment + s(lane);
      carries[lane] = -u32((partial < z(lane)) | (sum < partial));
      return sum >> dropped_bits;
    });
    carry.set_mask(warp, lanes, top_bits(carries));
  };
}

Action multiply_add(Decoder& in) {
  bool is_unsigned = in.has("U32");
  if (in.has("WIDE")) return is_unsigned ? multiply_wide<u32, u64>(in) : multiply_wide<i32, u64>(in);
  if (in.has("HI")) return is_unsigned ? multiply_wide<u32, u32>(in) : multiply_wide<i32, u32>(in);
  if (in.has("X")) return in.lanewise([](u32 a, u32 b, u32 c, bool carry) { return a * b + c + carry; });
  in.ignore({"MOV", "SHL", "IADD"});  // these only describe the operands
  return in.lanewise([](u32 a, u32 b, u32 c) { return a * b + c; });
}

// The lesser of two words, or of each of their halves, or else the greater.
struct Extreme {
  u32 bias;  // makes signed numbers compare as unsigned ones
  u32 low_part;
  bool at_least_zero;

  static Extreme take(Decoder& in) {
    Extreme kind = in.choose<Extreme>(
        {{"U32", {0, ~0u, false}}, {"U16x2", {0, 0xffff, false}}, {"S16x2", {0x80008000, 0xffff, false}}},
        Extreme{0x80000000, ~0u, false});
    kind.at_least_zero = in.has("RELU");
    return kind;
  }

  u32 operator()(u32 a, u32 b, bool lesser) const {
    auto part = [=](u32 bits) {
      u32 x = (a ^ bias) & bits, y = (b ^ bias) & bits;
      return std::max(lesser ? std::min(x, y) : std::max(x, y), at_least_zero ? bias & bits : 0);
    };
    return (part(low_part) | part(~low_part)) ^ bias;
  }
};

Action extreme_of_two(Decoder& in) { return in.lanewise(Extreme::take(in)); }

Action extreme_of_three(Decoder& in) {
  auto extreme = Extreme::take(in);
  return in.lanewise([=](u32 a, u32 b, u32 c, bool lesser) { return extreme(extreme(a, b, lesser), c, lesser); });
}

Action add_then_extreme(Decoder& in) {
  auto extreme = Extreme::take(in);
  if (extreme.low_part != ~0u) throw Unsupported{"VIADDMNMX of halves"};
  return in.lanewise([=](u32 a, u32 b, u32 c, bool lesser) { return extreme(a + b, c, lesser); });
}

template <class T>
Action add_distance(Decoder& in) {
  return in.lanewise([](T a, T b, u32 sum) { return sum + u32(std::max(a, b)) - u32(std::min(a, b)); });
}

Action dot_product(Decoder& in) {
  if (!in.has("4A")) throw Unsupported{"an unknown variant of IDP"};
  auto is_signed = [&] { return in.choose<bool>({{"S8", true}, {"U8", false}}); };
  bool signed_a = is_signed(), signed_b = is_signed();
  return in.lanewise([=](u32 a, u32 b, u32 sum) {
    auto byte = [](u32 word, bool with_sign) { return with_sign ? i32(int8_t(word)) : i32(u8(word)); };
    for (int shift = 0; shift < 32; shift += 8) sum += byte(a >> shift, signed_a) * byte(b >> shift, signed_b);
    return sum;
  });
}

Action byte_distances(Decoder& in) {
  in.choose<bool>({{"U8", true}});
  auto result = in.target<u32>();
  auto a = in.source<u32>(), b = in.source<u32>();
  if (in.take(Decoder::Kind::reg).index != zero_register) throw Unsupported{"a third source for VABSDIFF4"};
  auto distances = [](u32 x, u32 y) {
    u32 word = 0;
    for (int shift = 0; shift < 32; shift += 8) word |= u32(std::abs(u8(x >> shift) - u8(y >> shift))) << shift;
    return word;
  };
  return lanewise(distances, result, a, b);
}

}  // namespace

Table integer_instructions() {
  return {
      {"IABS", [](Decoder& in) { return in.lanewise([](i32 a) { return a < 0 ? -u32(a) : u32(a); }); }},
      {"IADD3", add_three},
      {"IDP", dot_product},
      {"IMAD", multiply_add},
      {"IMNMX", extreme_of_two},
      {"ISETP", [](Decoder& in) { return in.has("U32") ? set_predicates<u32>(in) : set_predicates<i32>(in); }},
      {"LEA", shift_and_add},
      {"VABSDIFF", [](Decoder& in) { return in.has("U32") ? add_distance<u32>(in) : add_distance<i32>(in); }},
      {"VABSDIFF4", byte_distances},
      {"VIADD", [](Decoder& in) { return in.lanewise([](u32 a, u32 b) { return a + b; }); }},
      {"VIADDMNMX", add_then_extreme},
      {"VIMNMX", extreme_of_two},
      {"VIMNMX3", extreme_of_three},
  };
}

}  // namespace sim::machine
