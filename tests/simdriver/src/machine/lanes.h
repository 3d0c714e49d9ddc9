// The interpreter runs a warp at a time, so its values are 32 lanes wide and its predicates are masks.
#pragma once
#include <immintrin.h>

#include <cstdint>
#include <cstring>
#include <string>

namespace sim::machine {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

constexpr int warp_size = 32;

// One bit for each lane.
using Mask = u32;
constexpr Mask all_lanes = ~Mask(0);

// One register of a warp. A wider value lies in the registers that follow.
struct alignas(32) Lanes {
  u32 lane[warp_size];

  u32& operator[](int index) { return lane[index]; }
  u32 operator[](int index) const { return lane[index]; }
  void fill(u32 value) {
    for (u32& each : lane) each = value;
  }
};

// Looking a lane's bit up vectorises better than shifting for it.
inline constexpr Lanes lane_bits = [] {
  Lanes bits{};
  for (int lane = 0; lane < warp_size; ++lane) bits.lane[lane] = 1u << lane;
  return bits;
}();

inline bool has_lane(Mask mask, int lane) { return mask & lane_bits[lane]; }
inline int first_lane(Mask mask) { return __builtin_ctz(mask); }

template <class Visit>
inline void each_lane(Mask mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(first_lane(mask));
}

// A reference, since files that are built without AVX include this one.
inline const __m256i& eight_lanes(const Lanes& values, int first) {
  return reinterpret_cast<const __m256i&>(values.lane[first]);
}

// Gathers the top bit of each lane.
inline Mask top_bits(const Lanes& values) {
  Mask mask = 0;
  for (int lane = 0; lane < warp_size; lane += 8) {
    mask |= Mask(_mm256_movemask_ps(_mm256_castsi256_ps(eight_lanes(values, lane)))) << lane;
  }
  return mask;
}

// Left to itself, the compiler copies 16 bytes at a time, and the next instruction's wider loads then stall.
inline void assign(Lanes& target, Mask lanes, const Lanes& values) {
  auto store = [&](int first, __m256i eight) { _mm256_store_si256(reinterpret_cast<__m256i*>(&target[first]), eight); };
  if (lanes == all_lanes) {
    for (int lane = 0; lane < warp_size; lane += 8) store(lane, eight_lanes(values, lane));
    return;
  }
  for (int lane = 0; lane < warp_size; lane += 8) {
    __m256i idle = _mm256_cmpeq_epi32(_mm256_set1_epi32(lanes) & eight_lanes(lane_bits, lane), _mm256_setzero_si256());
    store(lane, _mm256_blendv_epi8(eight_lanes(values, lane), eight_lanes(target, lane), idle));
  }
}

template <class To, class From>
inline To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

// Thrown by a running kernel that does what a GPU would not allow. It ends that kernel.
struct Fault {
  std::string problem;
  int lane = -1;
};

// Thrown for an image, a tool's answer or an instruction that the interpreter cannot make sense of.
struct Unsupported {
  std::string problem;
};

}  // namespace sim::machine
