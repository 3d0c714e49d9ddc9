#include "memory.h"

#include "block.h"

namespace sim::machine {
namespace {

constexpr u64 sector_bytes = 32;

// The lowest and highest address of some lanes, and every bit that is set in any.
struct Spread {
  i64 low = INT64_MAX, high = INT64_MIN;
  u64 bits = 0;

  Spread(const Addresses& addresses, Mask lanes) {
    auto include = [&](int lane) {
      low = std::min<i64>(low, addresses[lane]);
      high = std::max<i64>(high, addresses[lane]);
      bits |= addresses[lane];
    };
    if (lanes != all_lanes) {
      each_lane(lanes, include);
    } else {
      for (int lane = 0; lane < warp_size; ++lane) include(lane);
    }
  }
};

void require_aligned(const Addresses& addresses, Mask lanes, u32 size) {
  each_lane(lanes, [&](int lane) {
    if (addresses[lane] % size) throw Fault{"a misaligned access", lane};
  });
}

void require_within(const Addresses& addresses, Mask lanes, u32 size, u64 begin, u64 end, const char* problem) {
  Spread spread(addresses, lanes);
  if (spread.bits & (size - 1)) require_aligned(addresses, lanes, size);
  if (spread.low >= i64(begin) && spread.high <= i64(end - size)) return;
  each_lane(lanes, [&](int lane) {
    if (i64(addresses[lane]) < i64(begin) || i64(addresses[lane]) > i64(end - size)) throw Fault{problem, lane};
  });
}

void find_races(Warp& warp, Space space, const Addresses& addresses, Mask lanes, u32 size, Use use,
                const Lanes* stored) {
  const u8* base = space == Space::shared ? warp.block->shared.data() : nullptr;
  u64 highest = 0;
  each_lane(lanes, [&](int lane) {
    bool changes = !stored;
    // The store comes after this, so a lane is compared with the last one before it that shares its address.
    int previous = stored && addresses[lane] <= highest ? lane - 1 : -1;
    while (previous >= 0 && !(has_lane(lanes, previous) && addresses[previous] == addresses[lane])) --previous;
    auto held = reinterpret_cast<const u8*>(reinterpret_cast<u64>(base) + addresses[lane]);
    for (u32 word = 0; stored && word * 4 < size; ++word) {
      const void* before = previous >= 0 ? &stored[word].lane[previous] : static_cast<const void*>(held + 4 * word);
      changes |= memcmp(before, &stored[word].lane[lane], std::min(size, 4u)) != 0;
    }
    warp.block->races->note(space, addresses[lane], size, warp.first_thread + lane, use, changes);
    highest = std::max<u64>(highest, addresses[lane]);
  });
}

void reach_generic(Warp& warp, Addresses& addresses, Mask lanes, u32 size, Use use, const Lanes* stored) {
  Mask in_space[3] = {};
  each_lane(lanes, [&](int lane) { in_space[int(space_of(addresses[lane]))] |= 1u << lane; });
  for (Space space : {Space::global, Space::shared, Space::local}) {
    Mask some = in_space[int(space)];
    if (!some) continue;
    Addresses within = addresses;
    if (space != Space::global) each_lane(some, [&](int lane) { within[lane] = u32(within[lane]); });
    reach(warp, space, within, some, size, use, stored);
    each_lane(some, [&](int lane) { addresses[lane] = within[lane]; });
  }
}

}  // namespace

Allocation* GlobalMemory::find(u64 address, u64 size) {
  for (Allocation* known : recent_) {
    if (known && address - known->base < known->size && size <= known->size - (address - known->base)) return known;
  }
  Allocation* found = find_allocation(address, size);
  if (!found) return nullptr;
  if (!reachable(*found, context_)) throw Fault{"memory of another device"};
  open(*found);
  std::copy_backward(recent_, std::end(recent_) - 1, std::end(recent_));
  return recent_[0] = found;
}

void GlobalMemory::admit(const Addresses& addresses, Mask lanes, u32 size, bool write) {
  Spread spread(addresses, lanes);
  if (spread.bits & (size - 1)) require_aligned(addresses, lanes, size);
  u64 span = u64(spread.high) - spread.low + size;
  if (Allocation* holds_all = find(spread.low, span)) {
    holds_all->touched[write].include(spread.low, span);
  } else {
    each_lane(lanes, [&](int lane) {
      Allocation* found = find(addresses[lane], size);
      if (!found) throw Fault{std::string(write ? "a write" : "a read") + " outside every live allocation", lane};
      found->touched[write].include(addresses[lane], size);
    });
  }
  bytes_[write] += size * __builtin_popcount(lanes);
  if (counts_sectors_) count_sectors(addresses, lanes, size);
}

void GlobalMemory::count_sectors(const Addresses& addresses, Mask lanes, u32 size) {
  u64 sorted[warp_size], *end = sorted;
  each_lane(lanes, [&](int lane) { *end++ = addresses[lane]; });
  std::sort(sorted, end);
  end = std::unique(sorted, end);
  least_sectors_ += ((end - sorted) * size + sector_bytes - 1) / sector_bytes;
  sectors_ += std::unique(sorted, end, [](u64 a, u64 b) { return a / sector_bytes == b / sector_bytes; }) - sorted;
}

void GlobalMemory::publish_counts() const {
  count("bytes_read", bytes_[false]);
  count("bytes_written", bytes_[true]);
  count("sectors", sectors_);
  count("least_sectors", least_sectors_);
}

void reach(Warp& warp, Space space, Addresses& addresses, Mask lanes, u32 size, Use use, const Lanes* stored) {
  Block& block = *warp.block;
  switch (space) {
    case Space::generic: return reach_generic(warp, addresses, lanes, size, use, stored);
    case Space::global:
      block.global.admit(addresses, lanes, size, writes(use));
      if (block.races) find_races(warp, space, addresses, lanes, size, use, stored);
      return;
    case Space::shared:
      require_within(addresses, lanes, size, block.launch.module->cubin.reserved_shared_bytes(), block.shared.size(),
                     "an access outside the block's shared memory");
      if (block.races) find_races(warp, space, addresses, lanes, size, use, stored);
      for (u64& address : addresses.lane) address += reinterpret_cast<u64>(block.shared.data());
      return;
    case Space::local:
      require_within(addresses, lanes, size, 0, block.stack_bytes, "an access outside the thread's stack");
      for (int lane = 0; lane < warp_size; ++lane) {
        addresses[lane] +=
            reinterpret_cast<u64>(block.local.data()) + u64(warp.first_thread + lane) * block.stack_bytes;
      }
  }
}

}  // namespace sim::machine
