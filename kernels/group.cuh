// A stable radix sort of indices, which makes segments and finds their top k. Keys are looked up and never moved, so it
// needs little scratch. A pass counts each chunk's digits, adds up the counts, and places the indices.
#pragma once
#include "folds.cuh"
#include "segments.cuh"

constexpr int kDigitBits = 8;
constexpr int kDigits = 256;

enum SortBy : i64 { kByRank, kByValue, kBySegment };

// What is sorted: rows by the rank of their key, or positions by their row's value, highest first, or by their segment.
struct SortKeys {
    SortBy by;
    Integers data;
    u64 lowest, last;  // see core.GroupPlan
    Order order;
    Bounds bounds;

    GT_DEVICE u64 rank_of(i64 row) const { return lesser(u64(data[row]) - lowest, last); }

    GT_DEVICE u64 operator()(i64 index) const {
        if (by == kByRank) return rank_of(index);
        if (by == kBySegment) return u64(bounds.offsets_up_to(index));
        return ~order.key<true>(data.bits(bounds.row_at(index)), int(data.size)) >> 8 * (8 - data.size);
    }
};

struct RadixParams {
    SortKeys keys;
    Integers sorted;  // the indices so far; with no data they are in their own order
    Integers next;
    i64 shift, chunks, chunk_length;
    u8 *digits;   // as they were counted, so that rewritten keys cannot disagree with the counts
    i32 *counts;  // for each digit and chunk
    i64 *ends;    // their running sums; null while counting

    void *dst;  // of the steps that follow the sort
    i64 *rows;
    Divisor k;

    GT_DEVICE i64 index_at(i64 place) const { return sorted.data ? sorted[place] : place; }
};

// A warp takes a chunk, 32 indices at a time.
GT_KERNEL(sort_by_digit, RadixParams, kThreads) {
    __shared__ i64 of_warp[kWarps][kDigits];
    const int lane = threadIdx.x % kWarp;
    i64 *const cursors = of_warp[threadIdx.x / kWarp];
    const i64 chunk = i64(blockIdx.x) * kWarps + threadIdx.x / kWarp;
    if (chunk >= p.chunks) return;
    GT_UNROLL_BY(1)
    for (int digit = lane; digit < kDigits; digit += kWarp) {
        cursors[digit] = p.ends ? p.ends[digit * p.chunks + chunk] - p.counts[digit * p.chunks + chunk] : 0;
    }
    __syncwarp();
    const i64 end = lesser((chunk + 1) * p.chunk_length, p.keys.data.length);
    GT_UNROLL_BY(1)
    for (i64 place = chunk * p.chunk_length + lane; place - lane < end; place += kWarp) {
        const bool exists = place < end;
        const i64 index = exists ? p.index_at(place) : 0;
        u32 digit = 0;
        if (exists && p.ends) digit = p.digits[place];
        else if (exists) digit = p.digits[place] = u8(p.keys(index) >> p.shift);
        u32 peers = __ballot_sync(kWholeWarp, exists);
        GT_UNROLL
        for (int bit = 0; bit < kDigitBits; bit++) {
            const u32 votes = __ballot_sync(kWholeWarp, digit >> bit & 1);
            peers &= digit >> bit & 1 ? votes : ~votes;
        }
        const int before = __popc(peers & ((1u << lane) - 1));
        const i64 first = cursors[digit];
        __syncwarp();
        if (exists && before == 0) cursors[digit] = first + __popc(peers);
        __syncwarp();
        if (exists && p.ends) store_bits(p.next.data, first + before, p.next.size, index);
    }
    if (p.ends) return;
    GT_UNROLL_BY(1)
    for (int digit = lane; digit < kDigits; digit += kWarp) p.counts[digit * p.chunks + chunk] = i32(cursors[digit]);
}

GT_KERNEL(find_offsets, RadixParams, kThreads) {
    grid_each(i64(p.keys.last) + 1, [&](i64 rank) {
        const auto is_before = [&](i64 place) { return p.keys.rank_of(p.index_at(place)) < u64(rank); };
        static_cast<i64 *>(p.dst)[rank] = count_passing(p.keys.data.length, is_before);
    });
}

// Flags each place at which a rank starts, and the one after the last.
GT_KERNEL(mark_distinct, RadixParams, kThreads) {
    grid_each(p.keys.data.length + 1, [&](i64 place) {
        const bool is_edge = place == 0 || place == p.keys.data.length;
        static_cast<u8 *>(p.dst)[place] =
            is_edge || p.keys.rank_of(p.index_at(place)) != p.keys.rank_of(p.index_at(place - 1));
    });
}

// Copies the first k of each sorted segment.
GT_KERNEL(take_leading, RadixParams, kThreads) {
    grid_each(p.keys.bounds.count * p.k.value, [&](i64 i) {
        const auto at = split(i, p.k);
        const Span span = p.keys.bounds.of(at.row);
        if (at.col >= span.end - span.begin) return;
        const i64 row = p.rows[i] = p.keys.bounds.row_at(p.sorted[span.begin + at.col]);
        store_bits(p.dst, i, p.keys.data.size, p.keys.data.bits(row));
    });
}
