// Arithmetic on pairs of float16 or bfloat16.
#include "comparison.h"
#include "narrow.h"

namespace sim::machine {
namespace {

using Kind = Operand::Kind;

struct Pair {
  float low, high;
};

struct PairSource {
  Place place;
  NarrowFormat format;
  u32 keep, flip, low_shift, high_shift;

  auto in(const Warp& warp) const {
    return [words = place.in(warp), *this](int lane) {
      u32 bits = ((*words)[lane] & keep) ^ flip;
      return Pair{format.widen(bits >> low_shift), format.widen(bits >> high_shift)};
    };
  }
};

NarrowFormat take_format(Decoder& in) {
  in.ignore({"MMA"});  // the pipe that it runs on
  return {in.has("BF16_V2")};
}

PairSource take_pair(Decoder& in, NarrowFormat format) {
  constexpr u32 signs = 0x80008000;
  std::string halves = in.take_suffix();  // the high one, then the low one
  if (halves.empty()) halves = "H1_H0";
  if (halves.size() != 5 || halves[0] != 'H') throw Unsupported{"the unknown operand suffix " + halves};
  bool immediate = in.next_is(Kind::real);
  auto source = in.source<float>();
  if (immediate) in.take(Kind::real);  // one field holds both numbers
  return {source.place,
          format,
          ~source.keep ? ~signs : ~0u,
          source.flip ? signs : 0,
          halves[4] == '1' ? 16u : 0,
          halves[1] == '1' ? 16u : 0};
}

// Gives the float that rounds to a narrow format as the double would: an inexact one is made odd.
float round_to_odd(double value) {
  float rounded = value;
  u32 toward_zero = bit_cast<u32>(rounded) - (std::abs(rounded) > std::abs(value));
  return bit_cast<float>(toward_zero | (rounded != value));
}

// How sm_75 narrows a float32 toward zero: as an operand of HADD2, for both halves.
Action add_narrowed(Decoder& in, NarrowFormat format, Target<u32> result) {
  in.take_suffix();
  auto wide = in.source<float>();
  auto add = [=](float x, Pair z) {
    u32 nearest = format.nearest(x);
    float narrowed = format.widen(nearest - (std::abs(format.widen(nearest)) > std::abs(x)));
    return format.nearest(narrowed + z.low) | format.nearest(narrowed + z.high) << 16;
  };
  return lanewise(add, result, wide, take_pair(in, format));
}

// Each of these is a * b + c, where an operand that is not there is neutral.
template <bool multiplies, bool adds>
Action arithmetic(Decoder& in) {
  NarrowFormat format = take_format(in);
  auto result = in.target<u32>();
  if (!multiplies && in.peek().suffix == "F32") return add_narrowed(in, format, result);
  auto neutral = [&](float value) {
    return PairSource{{in.program.immediate(format.nearest(value))}, format, ~0u, 0, 0, 0};
  };
  PairSource a = take_pair(in, format);
  PairSource b = multiplies ? take_pair(in, format) : neutral(1), c = adds ? take_pair(in, format) : neutral(-0.0f);
  if (!multiplies && in.has("F32")) {  // how a half is widened
    return lanewise([](Pair x, Pair z) { return bit_cast<u32>(canonical(x.low + z.low)); }, result, a, c);
  }
  bool is_zero = !a.place.fixed && a.place.index == zero_register && !b.place.fixed && b.place.index == zero_register;
  bool is_plain = c.keep == ~0u && c.flip == 0 && c.low_shift == 0 && c.high_shift == 16;
  if (is_zero && a.flip != b.flip && c.place.fixed && is_plain) {  // how sm_80 and later often load a constant
    return lanewise([](u32 bits) { return bits; }, result, Source<u32>{c.place});
  }
  bool saturates = in.has("SAT"), rectifies = in.has("RELU");
  auto one = [=](double x, double y, double z) {
    float sum = round_to_odd(std::fma(x, y, z));
    return format.nearest(saturates ? saturate(sum) : rectifies && sum < 0 ? 0 : sum);
  };
  auto both = [=](Pair x, Pair y, Pair z) { return one(x.low, y.low, z.low) | one(x.high, y.high, z.high) << 16; };
  return lanewise(both, result, a, b, c);
}

template <bool of_three>
Action pair_extreme(Decoder& in) {
  NarrowFormat format = take_format(in);
  bool keeps_nan = in.has("NAN");
  auto result = in.target<u32>();
  auto a = take_pair(in, format), b = take_pair(in, format), c = of_three ? take_pair(in, format) : b;
  auto of_two = [=](float x, float y, bool lesser) {
    return keeps_nan & __builtin_isunordered(x, y) ? NAN : extreme(x, y, lesser);
  };
  auto one = [=](float x, float y, float z, bool lesser) {
    return format.nearest(of_two(of_two(x, y, lesser), z, lesser));
  };
  auto both = [=](Pair x, Pair y, Pair z, bool lesser) {
    return one(x.low, y.low, z.low, lesser) | one(x.high, y.high, z.high, lesser) << 16;
  };
  return lanewise(both, result, a, b, c, in.source<bool>());
}

Action set_pair(Decoder& in) {
  NarrowFormat format = take_format(in);
  u32 truth = in.has("BF") ? format.nearest(1) : 0xffff;
  auto test = Comparison::take(in);
  auto join = Junction::take(in);
  auto result = in.target<u32>();
  auto a = take_pair(in, format), b = take_pair(in, format);
  auto one = [=](float x, float y, bool further) { return join(test(x, y), -u32(further)) & truth; };
  auto both = [=](Pair x, Pair y, bool further) {
    return one(x.low, y.low, further) | one(x.high, y.high, further) << 16;
  };
  return lanewise(both, result, a, b, in.source<bool>());
}

// One predicate for each half, or with H_AND one for both and its opposite.
Action set_pair_of_predicates(Decoder& in) {
  NarrowFormat format = take_format(in);
  bool together = in.has("H_AND");
  auto test = Comparison::take(in);
  auto join = Junction::take(in);
  auto first = in.target<bool>(), second = in.target<bool>();
  auto a = take_pair(in, format), b = take_pair(in, format);
  auto further = in.source<bool>();
  return [=](Warp& warp, Mask lanes) {
    Mask low = compare(warp, [&](Pair x, Pair y) { return test(x.low, y.low); }, a, b);
    Mask high = compare(warp, [&](Pair x, Pair y) { return test(x.high, y.high); }, a, b), other = further.mask(warp);
    first.set_mask(warp, lanes, join(together ? low & high : low, other));
    second.set_mask(warp, lanes, join(together ? ~(low & high) : high, other));
  };
}

}  // namespace

Table half_instructions() {
  return {
      {"HADD2", arithmetic<false, true>},
      {"HFMA2", arithmetic<true, true>},
      {"HMNMX2", pair_extreme<false>},
      {"HMUL2", arithmetic<true, false>},
      {"HSET2", set_pair},
      {"HSETP2", set_pair_of_predicates},
      {"VHMNMX", pair_extreme<true>},
  };
}

}  // namespace sim::machine
