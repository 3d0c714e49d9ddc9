// Arithmetic on float32 and float64.
#include "comparison.h"
#include "narrow.h"

namespace sim::machine {
namespace {

template <class... Floats, class Function>
Action arithmetic(Decoder& in, Function function) {
  if (in.has("SAT")) return in.in_float_mode(in.lanewise([=](Floats... x) { return saturate(function(x...)); }));
  return in.in_float_mode(in.lanewise([=](Floats... x) { return canonical(function(x...)); }));
}

Action multiply(Decoder& in) {
  float scale = in.choose<float>({{"M2", 2}, {"M4", 4}, {"M8", 8}, {"D2", 0.5}, {"D4", 0.25}, {"D8", 0.125}}, 1);
  if (scale == 1) return arithmetic<float, float>(in, std::multiplies<float>());
  return arithmetic<float, float>(in, [=](float a, float b) { return float(double(a) * b * scale); });
}

Action multiply_add(Decoder& in) {
  return arithmetic<float, float, float>(in, [](float a, float b, float c) { return std::fma(a, b, c); });
}

Action float_extreme(Decoder& in) {
  bool flushes = in.has("FTZ"), keeps_nan = in.has("NAN");
  return in.lanewise([=](float a, float b, bool lesser) {
    float result = extreme(a, b, lesser);
    return keeps_nan & __builtin_isunordered(a, b) ? canonical(NAN) : flushes ? flush(result) : result;
  });
}

Action set_float(Decoder& in) {
  auto test = Comparison::take(in);
  auto join = Junction::take(in);
  u32 truth = in.has("BF") ? bit_cast<u32>(1.0f) : ~0u;
  return in.in_float_mode(
      in.lanewise([=](float a, float b, bool further) { return join(test(a, b), -u32(further)) & truth; }));
}

// DSETP.MIN and MAX say whether to choose the first operand, and whether both are NaN.
Action compare_doubles(Decoder& in) {
  int direction = in.choose<int>({{"MIN", -1}, {"MAX", 1}}, 0);
  if (direction == 0) return set_predicates<double>(in);
  auto join = Junction::take(in);
  auto first = in.target<bool>(), neither = in.target<bool>();
  auto a = in.source<double>(), b = in.source<double>();
  auto further = in.source<bool>();
  auto wins = [=](double x, double y) {
    return -u32(y != y || (x == y ? std::signbit(x) == (direction < 0) : direction * x > direction * y));
  };
  return [=](Warp& warp, Mask lanes) {
    Mask chosen = compare(warp, wins, a, b), other = further.mask(warp);
    Mask both_nan = compare(warp, [](double x, double y) { return -u32(x != x && y != y); }, a, b);
    first.set_mask(warp, lanes, join(chosen & ~both_nan, other));
    neither.set_mask(warp, lanes, join(both_nan, other));
  };
}

// Whether a / b needs the slow path. The hardware's bounds are not published; these are safe for the fast one.
Action check_division(Decoder& in) {
  return in.lanewise([](float a, float b) -> bool {
    auto exponent = [](float value) { return i32(bit_cast<u32>(value) >> 23 & 255) - 127; };
    i32 top = exponent(a), bottom = exponent(b);
    return (top <= -103) | (top >= 128) | (bottom <= -126) | (bottom >= 125) | (top - bottom <= -125) |
           (top - bottom >= 127);
  });
}

// 2^x to within a rounding of float32, in a form that vectorises.
float power_of_two(float x) {
  float bounded = x > -200 ? (x < 200 ? x : 200) : -200, whole = std::nearbyint(bounded);
  double t = double(bounded - whole) * M_LN2, series = 1;
#pragma GCC unroll 9
  for (int term = 9; term > 0; --term) series = std::fma(series * t, 1.0 / term, 1.0);
  float result = series * bit_cast<double>(u64(u32(i32(whole) + 1023)) << 52);
  return x != x ? x : result;
}

template <class Function>
Action special_function(Decoder& in, Function function) {
  if (!in.has("F16")) return in.lanewise([=](float x) { return canonical(flush(function(flush(x)))); });
  NarrowFormat format{false};
  auto result = in.target<u32>();
  int shift = in.take_byte_offset();
  auto apply = [=](u32 bits) { return format.round(function(format.widen(bits >> shift))); };
  return lanewise(apply, result, in.source<u32>());
}

// These take and give the high word of a double.
template <class Function>
Action special_function_of_double(Decoder& in, Function function) {
  return in.lanewise([=](float high) {
    auto flush = [](double value) { return std::abs(value) < 0x1p-1022 ? std::copysign(0, value) : value; };
    return u32(bit_cast<u64>(flush(function(flush(bit_cast<double>(u64(bit_cast<u32>(high)) << 32))))) >> 32);
  });
}

// The hardware approximates these to a unit or two in the last place. Here they are as exact as the host's.
Action multifunction(Decoder& in) {
  if (in.has("RCP")) return special_function(in, [](float x) { return 1 / x; });
  if (in.has("RSQ")) return special_function(in, [](float x) { return float(1 / std::sqrt(double(x))); });
  if (in.has("SQRT")) return special_function(in, [](float x) { return std::sqrt(x); });
  if (in.has("EX2")) return special_function(in, [](float x) { return power_of_two(x); });
  if (in.has("LG2")) return special_function(in, [](float x) { return std::log2(x); });
  if (in.has("TANH")) return special_function(in, [](float x) { return std::tanh(x); });
  // The angle is in turns.
  if (in.has("SIN")) return special_function(in, [](float x) { return float(std::sin(2 * M_PI * x)); });
  if (in.has("COS")) return special_function(in, [](float x) { return float(std::cos(2 * M_PI * x)); });
  if (in.has("RCP64H")) return special_function_of_double(in, [](double x) { return 1 / x; });
  if (in.has("RSQ64H")) return special_function_of_double(in, [](double x) { return 1 / std::sqrt(x); });
  throw Unsupported{"an unknown variant of MUFU"};
}

Action multiply_add_doubles(Decoder& in) {
  return in.in_float_mode(in.lanewise([](double a, double b, double c) { return std::fma(a, b, c); }));
}

}  // namespace

Table float_instructions() {
  return {
      {"DADD", [](Decoder& in) { return in.in_float_mode(in.lanewise([](double a, double b) { return a + b; })); }},
      {"DFMA", multiply_add_doubles},
      {"DMUL", [](Decoder& in) { return in.in_float_mode(in.lanewise([](double a, double b) { return a * b; })); }},
      {"DSETP", compare_doubles},
      {"FADD", [](Decoder& in) { return arithmetic<float, float>(in, std::plus<float>()); }},
      {"FCHK", check_division},
      {"FFMA", multiply_add},
      {"FMNMX", float_extreme},
      {"FMUL", multiply},
      {"FSET", set_float},
      {"FSETP", [](Decoder& in) { return in.in_float_mode(set_predicates<float>(in)); }},
      {"MUFU", multifunction},
  };
}

}  // namespace sim::machine
