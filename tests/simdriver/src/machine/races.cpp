#include "races.h"

namespace sim::machine {
namespace {

bool is_atomic(Use use) { return use == Use::atomic_read || use == Use::atomic_write; }

}  // namespace

void RaceFinder::Page::split() {
  std::vector<Cell> narrow(bytes);
  for (u32 byte = 0; byte < bytes; ++byte) narrow[byte] = cells[byte / cell_bytes];
  cells = std::move(narrow);
  cell_bytes = 1;
}

void RaceFinder::begin_block() { block_began_ = block_ordered_ = ++time_; }

void RaceFinder::order_block() { block_ordered_ = ++time_; }

void RaceFinder::order_lanes(int first_thread, Mask lanes) {
  u32 now = ++time_;
  each_lane(lanes, [&](int lane) {
    Lanes& met = lanes_ordered_[first_thread + lane];
    for (int other = 0; other < warp_size; ++other) met[other] = has_lane(lanes, other) ? now : met[other];
  });
}

bool RaceFinder::precedes(Visit earlier, Space space, int thread) const {
  if (earlier.time < block_began_) return earlier.time == 0 || space == Space::shared;
  if (earlier.time < block_ordered_ || earlier.thread == thread) return true;
  bool same_warp = earlier.thread / warp_size == thread / warp_size;
  return same_warp && earlier.time < lanes_ordered_[thread][earlier.thread % warp_size];
}

// 0 within a thread, 1 within a warp, 2 within the block and 3 between blocks.
int RaceFinder::distance(Visit one, Visit other) const {
  if ((one.time < block_began_) != (other.time < block_began_)) return 3;
  return (one.thread != other.thread) + (one.thread / warp_size != other.thread / warp_size);
}

void RaceFinder::remember_read(Cell& cell, Space space, Visit now) const {
  if (precedes(cell.read, space, now.thread)) {
    cell.read = now;
  } else if (precedes(cell.other_read, space, now.thread) ||
             distance(cell.read, now) > distance(cell.read, cell.other_read)) {
    cell.other_read = now;
  }
}

void RaceFinder::check(Cell& cell, Space space, Visit now, bool changes) const {
  auto refuse_unordered = [&](Visit earlier) {
    if (precedes(earlier, space, now.thread) || (is_atomic(earlier.use) && is_atomic(now.use))) return;
    std::string problem = space == Space::shared ? "a race on shared memory: it " : "a race on global memory: it ";
    problem += writes(now.use) ? "writes what thread " : "reads what thread ";
    problem += std::to_string(earlier.thread) + (earlier.time < block_began_ ? " of another block" : "");
    throw Fault{problem + (writes(earlier.use) ? " wrote" : " read"), now.thread % warp_size};
  };
  if (!writes(now.use)) {
    if (cell.write.use == Use::copy && cell.write.time >= block_began_) {
      throw Fault{"a race on shared memory: it reads before the wait for a cp.async", now.thread % warp_size};
    }
    refuse_unordered(cell.write);
    return remember_read(cell, space, now);
  }
  if (changes) refuse_unordered(cell.write);
  refuse_unordered(cell.read);
  refuse_unordered(cell.other_read);
  cell.write = now;
}

void RaceFinder::note(Space space, u64 address, u32 size, int thread, Use use, bool changes) {
  if (raced_[int(space)]) return;
  // Shared addresses are lower than any that the host maps, so one table holds both.
  u64 number = address / Page::bytes;
  if (!recent_page_ || number != recent_number_) recent_page_ = &pages_[recent_number_ = number];
  Page& page = *recent_page_;
  if (size < page.cell_bytes) page.split();
  u32 shift = __builtin_ctz(page.cell_bytes);
  Cell* first = &page.cells[address % Page::bytes >> shift];
  try {
    for (Cell* cell = first; cell < first + (size >> shift); ++cell)
      check(*cell, space, {time_, u16(thread), use}, changes);
  } catch (const Fault& race) {
    raced_[int(space)] = true;
    report_(race);
  }
}

}  // namespace sim::machine
