// Segments that are given by offsets. A team of threads takes a column, or a few, of one segment, and reads it where it lies.
//
// So that no team walks far, earlier launches fold the whole pieces of long segments, counted from each one's start.
// Those of level 0 are made of rows, and those of each later level of the pieces below. Whole pieces never overlap, so
// the one that starts at position i has slot i / length to itself.
#pragma once
#include "block.cuh"

constexpr int kMostLevels = 12;

// Counts the i in [0, count) that pass a test, given that those come first.
template <class Test>
GT_DEVICE i64 count_passing(i64 count, Test passes) {
    i64 low = 0;
    GT_UNROLL_BY(1)
    while (low < count) {
        const i64 middle = (low + count) >> 1;
        if (passes(middle)) low = middle + 1;
        else count = middle;
    }
    return low;
}

struct Span {
    i64 begin, end;
};

// Whatever the offsets and the order hold, this gives only positions and rows that exist.
struct Bounds {
    const i64 *offsets, *order;
    i64 count, rows;

    GT_DEVICE Span of(i64 segment) const {
        const i64 end = i64(lesser(u64(offsets[segment + 1]), u64(rows)));
        return {i64(lesser(u64(offsets[segment]), u64(end))), end};
    }

    GT_DEVICE i64 listed_row(i64 position) const { return i64(lesser(u64(order[position]), u64(rows - 1))); }
    GT_DEVICE i64 row_at(i64 position) const { return order ? listed_row(position) : position; }

    // Gives one more than the position's segment, 0 before the first, and count + 1 after the last.
    GT_DEVICE i64 offsets_up_to(i64 position) const {
        return count_passing(count + 1, [&](i64 i) { return offsets[i] <= position; });
    }
};

struct Level {
    void *partials;  // for each slot and column
    i64 shift;       // a piece has 2^shift rows
};

// What a team works on.
struct Task {
    bool exists;
    i64 unit, col;  // a segment, or the slot of a piece
    Span span, segment;
};

struct SegmentWalk {
    Bounds bounds;
    Divisor teams;  // that share a row
    i64 cols, lanes, lane_bits;
    i64 is_narrow;  // whether the grid has under 2^31 threads
    i64 units;
    u64 loose_mask;     // of a task's length, which leaves the rows that are in no piece of an earlier launch
    i64 level, levels;  // equal in the launch that takes the segments themselves
    i64 takes_pieces;
    Level of_level[kMostLevels];

    GT_DEVICE int loose_rows(const Task &task) const { return int((task.span.end - task.span.begin) & loose_mask); }
    GT_DEVICE bool has_pieces(const Task &task) const { return u64(task.span.end - task.span.begin) > loose_mask; }

    // Gives the unit of this thread's team, and its column.
    GT_DEVICE Position<i64> place() const {
        if (!int(is_narrow)) return split((i64(blockIdx.x) * blockDim.x + threadIdx.x) >> int(lane_bits), teams);
        const u32 team = (blockIdx.x * blockDim.x + threadIdx.x) >> int(lane_bits), unit = teams.narrow_quotient(team);
        return {unit, team - unit * u32(teams.value)};
    }

    // A task that does not exist has no rows.
    GT_DEVICE Task task() const {
        const auto own = place();
        Task task = {own.row < units, own.row, own.col};
        if (task.exists && int(takes_pieces)) find_piece(task);
        else if (task.exists) task.span = task.segment = bounds.of(task.unit);
        return task;
    }

    // A whole piece that starts in a slot covers the slot's last position.
    GT_DEVICE void find_piece(Task &task) const {
        const i64 length = 1ll << of_level[level].shift, last = (task.unit + 1) * length - 1;
        const i64 segment = bounds.offsets_up_to(last) - 1;
        if (u64(segment) < u64(bounds.count)) task.segment = bounds.of(segment);
        const i64 begin = last - ((last - task.segment.begin) & (length - 1));
        task.exists = begin + length <= task.segment.end;
        if (task.exists) task.span = {begin, begin + length};
    }

    template <class Partial>
    GT_DEVICE Partial &partial_of(const Task &task) const {
        return static_cast<Partial *>(of_level[level].partials)[task.unit * cols + task.col];
    }

    // Visits this lane's share of the pieces that earlier launches folded for a task. Its loose rows follow them.
    template <class Partial, class Visit>
    GT_DEVICE void each_partial(const Team &team, const Task &task, Visit visit) const {
        Span left = task.span;
        if (!has_pieces(task)) return;
        GT_UNROLL_BY(1)
        for (i64 below = level - 1; below >= 0; below--) {
            const i64 shift = of_level[below].shift, pieces = (left.end - left.begin) >> shift;
            const Partial *const first = static_cast<const Partial *>(of_level[below].partials) + task.col;
            GT_UNROLL_BY(1)
            for (i64 i = team.lane; i < pieces; i += team.lanes) visit(first[((left.begin >> shift) + i) * cols]);
            left.begin += pieces << shift;
        }
    }
};
