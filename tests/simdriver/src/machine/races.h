// Finds two threads of one launch that touch the same byte, one of them writing, with no barrier between.
#pragma once
#include <functional>
#include <unordered_map>
#include <vector>

#include "lanes.h"

namespace sim::machine {

enum class Space { global, shared, local, generic };

// A copy is the write of a cp.async that has started, and that nothing has waited for yet.
enum class Use : u8 { read, write, atomic_read, atomic_write, copy };

inline bool writes(Use use) { return use != Use::read && use != Use::atomic_read; }

class RaceFinder {
 public:
  // The first race in each space is reported. The kernel goes on, so that the next one finds its scratch written.
  explicit RaceFinder(std::function<void(const Fault&)> report) : report_(std::move(report)) {}

  void begin_block();
  void order_block();
  void order_lanes(int first_thread, Mask lanes);
  // Threads may store the same value, so a write says if it changes anything.
  void note(Space space, u64 address, u32 size, int thread, Use use, bool changes);

 private:
  // Time advances at each barrier of the block or of a warp. Blocks run in turn, so a time also tells the block.
  struct Visit {
    u32 time = 0;  // 0 for never
    u16 thread = 0;
    Use use = Use::read;
  };

  // Of any number of reads that nothing orders, two are kept: the first, and the one furthest from it.
  struct Cell {
    Visit write, read, other_read;
  };

  // A cell covers four bytes, until something narrower touches the page.
  struct Page {
    static constexpr u32 bytes = 4096;
    u32 cell_bytes = 4;
    std::vector<Cell> cells = std::vector<Cell>(bytes / 4);
    void split();
  };

  void check(Cell& cell, Space space, Visit now, bool changes) const;
  void remember_read(Cell& cell, Space space, Visit now) const;
  bool precedes(Visit earlier, Space space, int thread) const;
  int distance(Visit one, Visit other) const;

  std::function<void(const Fault&)> report_;
  bool raced_[2] = {};  // in global and in shared memory
  u32 time_ = 0, block_began_ = 0, block_ordered_ = 0;
  std::vector<Lanes> lanes_ordered_ = std::vector<Lanes>(1024);  // when each thread last met each lane of its warp
  std::unordered_map<u64, Page> pages_;
  u64 recent_number_ = 0;
  Page* recent_page_ = nullptr;
};

}  // namespace sim::machine
