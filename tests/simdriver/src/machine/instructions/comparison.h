// What the comparisons of integers, floats and halves share.
#pragma once
#include "../decoder.h"

namespace sim::machine {

// For each way in which two numbers can relate, all ones if the comparison then holds.
struct Comparison {
  u32 less, equal, greater, unordered;

  static Comparison take(Decoder& in) {
    u32 bits = in.choose<u32>({{"F", 0},
                               {"LT", 1},
                               {"EQ", 2},
                               {"LE", 3},
                               {"GT", 4},
                               {"NE", 5},
                               {"GE", 6},
                               {"NUM", 7},
                               {"NAN", 8},
                               {"LTU", 9},
                               {"EQU", 10},
                               {"LEU", 11},
                               {"GTU", 12},
                               {"NEU", 13},
                               {"GEU", 14},
                               {"T", 15}});
    return {-(bits & 1), -(bits >> 1 & 1), -(bits >> 2 & 1), -(bits >> 3)};
  }

  template <class T>
  u32 operator()(T a, T b) const {
    u32 holds = (a < b ? less : 0) | (a == b ? equal : 0) | (a > b ? greater : 0);
    if constexpr (std::is_floating_point_v<T>) holds |= __builtin_isunordered(a, b) ? unordered : 0;
    return holds;
  }
};

// How a comparison's result is joined with a further predicate.
struct Junction {
  enum Kind { both, either, one } kind;

  static Junction take(Decoder& in) { return {in.choose<Kind>({{"AND", both}, {"OR", either}, {"XOR", one}})}; }
  Mask operator()(Mask a, Mask b) const { return kind == both ? a & b : kind == either ? a | b : a ^ b; }
};

template <class Test, class Operand>
inline Mask compare(const Warp& warp, Test test, const Operand& left, const Operand& right) {
  auto a = left.in(warp), b = right.in(warp);
  Lanes results;
  for (int lane = 0; lane < warp_size; ++lane) results[lane] = test(a(lane), b(lane));
  return top_bits(results);
}

// xSETP p, q, a, b, c sets p = (a ? b) joined with c, and q = !(a ? b) joined with c.
template <class T>
Action set_predicates(Decoder& in) {
  auto test = Comparison::take(in);
  auto join = Junction::take(in);
  auto holds = in.target<bool>(), fails = in.target<bool>();
  auto a = in.source<T>(), b = in.source<T>();
  auto further = in.source<bool>();
  // With EX these are the high words of 64-bit integers, and the verdict on the low words settles a tie.
  bool extended = in.has("EX");
  auto on_tie = extended ? in.source<bool>() : never;
  return [=](Warp& warp, Mask lanes) __attribute__((flatten)) {
    Mask result = compare(warp, test, a, b), other = further.mask(warp);
    if (extended) {
      Mask ties = compare(warp, [](T x, T y) { return x == y ? ~0u : 0; }, a, b);
      result = (result & ~ties) | (on_tie.mask(warp) & ties);
    }
    holds.set_mask(warp, lanes, join(result, other));
    fails.set_mask(warp, lanes, join(~result, other));
  };
}

}  // namespace sim::machine
