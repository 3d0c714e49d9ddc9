// The two 16-bit float formats, and what the float instructions share.
#pragma once
#include <algorithm>
#include <cmath>

#include "../lanes.h"

namespace sim::machine {

// A GPU gives one NaN for every float32 operation.
inline float canonical(float value) { return value != value ? bit_cast<float>(0x7fffffff) : value; }
inline float saturate(float value) { return value > 0 ? (value < 1 ? value : 1) : 0; }
inline float flush(float value) {
  u32 bits = bit_cast<u32>(value);
  return bit_cast<float>(bits & 0x7f800000 ? bits : bits & 0x80000000);
}

// The lesser or the greater, where -0 is less than 0 and a NaN loses to any number.
inline float extreme(float a, float b, bool lesser) {
  auto order = [](float value) {
    i32 bits = bit_cast<i32>(value);
    return bits ^ i32(u32(bits >> 31) >> 1);
  };
  bool first = (b != b) | ((a == a) & ((order(a) < order(b)) == lesser));
  return canonical(first ? a : b);
}

// A format is told by a flag, not a type, so that each handler is compiled once.
struct NarrowFormat {
  bool brain;  // bfloat16, not float16

  float widen(u32 bits) const {
    u32 magnitude = (bits & 0x7fff) << 13;
    // 2^-14 + x is normal where x is subnormal, which keeps this right while subnormals are flushed.
    u32 subnormal = bit_cast<u32>(bit_cast<float>(magnitude + (113 << 23)) - 0x1p-14f) & 0x7fffffff;
    u32 wide = magnitude >= 0x7c00 << 13 ? magnitude | 0x7f800000 : magnitude + (112 << 23);
    u32 half = (magnitude < 0x400 << 13 ? subnormal : wide) | (bits & 0x8000) << 16;
    return bit_cast<float>(brain ? bits << 16 : half);
  }

  // Rounds to nearest, and vectorises.
  u32 nearest(float value) const {
    u32 bits = bit_cast<u32>(value), magnitude = bits & 0x7fffffff;
    // Floats next to 0.5 are as far apart as subnormal halves, so the addition rounds.
    u32 subnormal = bit_cast<u32>(bit_cast<float>(magnitude) + 0.5f) & 0x7ff;
    u32 normal = std::min((magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13, 0x7c00u);
    u32 half = magnitude < 113 << 23 ? subnormal : normal;
    u32 rounded = brain ? (magnitude + 0x7fff + (magnitude >> 16 & 1)) >> 16 : half;
    return magnitude > 0x7f800000 ? 0x7fff : rounded | (bits >> 16 & 0x8000);
  }

  // Rounds once, in the current mode.
  u32 round(double value) const {
    if (!std::isfinite(value) || value == 0) return nearest(value);
    int fraction_bits = brain ? 7 : 10, least_exponent = brain ? -126 : -14;
    int step = std::max(std::ilogb(value), least_exponent) - fraction_bits;
    double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
    double largest = widen(brain ? 0x7f7f : 0x7bff);
    if (std::abs(rounded) <= largest) return nearest(rounded);
    u32 mode = _MM_GET_ROUNDING_MODE();
    bool away_from_zero = mode == _MM_ROUND_NEAREST || mode == (value < 0 ? _MM_ROUND_DOWN : _MM_ROUND_UP);
    return nearest(std::copysign(away_from_zero ? INFINITY : largest, value));
  }
};

}  // namespace sim::machine
