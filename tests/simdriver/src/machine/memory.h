// Checks and counts a kernel's accesses to memory, a warp at a time.
#pragma once
#include "../sim.h"
#include "races.h"

namespace sim::machine {

struct Warp;

// Where generic addresses show shared and local memory. Each window is 4 GiB wide.
constexpr u64 shared_window = 0xffff'0001'0000'0000, local_window = 0xffff'0002'0000'0000;

inline Space space_of(u64 generic_address) {
  u64 window = generic_address >> 32 << 32;
  return window == shared_window ? Space::shared : window == local_window ? Space::local : Space::global;
}

struct alignas(32) Addresses {
  u64 lane[warp_size];

  u64& operator[](int index) { return lane[index]; }
  u64 operator[](int index) const { return lane[index]; }
  u8* pointer(int index) const { return reinterpret_cast<u8*>(lane[index]); }
};

class GlobalMemory {
 public:
  explicit GlobalMemory(CUcontext context) : context_(context) {}

  void admit(const Addresses& addresses, Mask lanes, u32 size, bool write);
  void publish_counts() const;

 private:
  Allocation* find(u64 address, u64 size);
  void count_sectors(const Addresses& addresses, Mask lanes, u32 size);

  CUcontext context_;
  Allocation* recent_[4] = {};
  i64 bytes_[2] = {}, sectors_ = 0, least_sectors_ = 0;
  bool counts_sectors_ = settings().count_sectors;
};

// Checks an access of `size` bytes by each lane, and replaces its addresses by the host's.
// A plain store passes its registers, since threads may store the same value without a race.
void reach(Warp& warp, Space space, Addresses& addresses, Mask lanes, u32 size, Use use, const Lanes* stored = nullptr);

}  // namespace sim::machine
