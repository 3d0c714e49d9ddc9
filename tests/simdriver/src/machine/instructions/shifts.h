// Shifts that give 0 for a count of 32 or more, which includes a negative one.
#pragma once
#include "../lanes.h"

namespace sim::machine {

inline u32 shift_left(u32 value, u32 count) { return (value << (count & 31)) & (count < 32 ? ~0u : 0); }
inline u32 shift_right(u32 value, u32 count) { return (value >> (count & 31)) & (count < 32 ? ~0u : 0); }

// The high word of (high:low) << count.
inline u32 funnel_left(u32 low, u32 high, u32 count) {
  return shift_left(high, count) | shift_right(low, 32 - count) | shift_left(low, count - 32);
}

// The low word of (high:low) >> count.
inline u32 funnel_right(u32 low, u32 high, u32 count) {
  return shift_right(low, count) | shift_left(high, 32 - count) | shift_right(high, count - 32);
}

}  // namespace sim::machine
