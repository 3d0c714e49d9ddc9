// A tile of a reduction's input in shared memory, and the runs of its rows that share a segment.
#pragma once
#include "reduce_loads.cuh"

template <int Size>
struct ChunkTile : TileValues<Size> {
    using Base = TileValues<Size>;
    using Base::left, Base::p, Base::room, Base::rows, Base::top;
    // Aligned groups of rows are folded in parallel first, so that no thread walks a long run row by row.
    static constexpr int kGroup =
        kLeastGroupRows * Size >= kLeastGroupBytes ? kLeastGroupRows : kLeastGroupBytes / Size;
    static constexpr int kLongRun = 2 * kGroup;

    struct Shared {
        u128 room[kTileBytes / 16];
        u64 start_bits[kMostRowsWithIDs / 64];  // for each row, if there are ids: whether it starts a run
        bool crosses[2];                        // whether the first run began earlier, and the last goes on
    };

    Shared &shared;
    i64 chunk;
    int runs;
    bool has_groups;

    GT_DEVICE u32 segment_address(int run) const { return room + u32(p.segments_offset) + 8 * run; }
    GT_DEVICE i64 &segment_of(int run) const { return *in_shared<i64>(segment_address(run)); }
    GT_DEVICE u32 start_address(int run) const { return room + u32(p.starts_offset) + 2 * run; }
    GT_DEVICE u16 &start_of(int run) const { return *in_shared<u16>(start_address(run)); }  // the last is the end

    // Whether a group that exists may lie in a long run.
    GT_DEVICE bool is_whole(int group) const {
        return !p.ids.data || reinterpret_cast<const Word<kGroup / 8> *>(start_words())[group] <= 1;
    }

    // Ends with a barrier. prepare is run by one thread, before the first.
    template <class Prepare>
    GT_DEVICE void load(Prepare prepare) {
        this->start_values();
        if (threadIdx.x == 0) prepare();
        if (threadIdx.x < 2) {
            const i64 edge = top + threadIdx.x * rows;
            shared.crosses[threadIdx.x] = edge > 0 && edge < p.x.rows && id_at(edge - 1) == id_at(edge);
        }
        if (!p.ids.data) return list_equal_runs();
        with_ids([&](auto *ids) { mark_starts(ids); });
        __syncthreads();
        list_starts();
        __syncthreads();
        bool has_long_run;
        with_ids([&](auto *ids) { has_long_run = list_segments(ids); });
        wait_for_copies();
        has_groups = __syncthreads_or(has_long_run);
    }

    GT_DEVICE u64 id_at(i64 row) const { return p.ids.data ? p.ids.bits(row) : p.segment_rows.quotient(row); }

    GT_DEVICE void list_equal_runs() {
        const i64 first = opaque(p.segment_rows.quotient(top));
        const u32 length = u32(p.segment_rows.value), skipped = u32(top) - u32(first) * length;
        runs = int(p.segment_rows.quotient(top + rows - 1) - first) + 1;
        has_groups = rows >= kLongRun && p.segment_rows.value >= kLongRun;
        if (p.keep) {  // a detection with no ids needs no list
            GT_UNROLL_BY(1)
            for (u32 run = threadIdx.x; run < runs && int(p.clears_keep); run += kFoldThreads) p.keep[first + run] = 0;
            return finish_tile_copy();
        }
        GT_UNROLL_BY(1)
        for (u32 run = threadIdx.x; run < runs; run += kFoldThreads) {
            start_of(run) = run == 0 ? 0 : run * length - skipped;
            segment_of(run) = first + run;
        }
        if (threadIdx.x == 0) start_of(runs) = rows;
        finish_tile_copy();
    }

    GT_DEVICE u32 *start_words() const { return in_shared<u32>(room + kTileBytes); }

    // Calls visit with the id of the tile's first row.
    template <class Visit>
    GT_DEVICE void with_ids(Visit visit) const {
        const i64 first = top * p.ids.stride;
        if (int(p.ids.size) == 4) visit(static_cast<const u32 *>(p.ids.data) + first);
        else if (int(p.ids.size) == 8) visit(static_cast<const u64 *>(p.ids.data) + first);
        else if (int(p.ids.size) == 2) visit(static_cast<const u16 *>(p.ids.data) + first);
        else visit(static_cast<const u8 *>(p.ids.data) + first);
    }

    template <class Id>
    GT_DEVICE void mark_starts(const Id *ids) const {
        const Id *own = ids + threadIdx.x * p.ids.stride, *earlier = own - p.ids.stride;
        const i64 step = p.ids.stride * i64(kFoldThreads * sizeof(Id));
        GT_UNROLL_BY(1)
        for (int first = threadIdx.x; first - int(threadIdx.x % kWarp) < rows; first += kBatch * kFoldThreads) {
            bool differs[kBatch];
            GT_UNROLL
            for (int k = 0; k < kBatch; k++, advance(own, step), advance(earlier, step)) {
                const bool compares = k * kFoldThreads < rows - first && (k > 0 || first > 0);
                const Id id = compares ? *in_global(own) : 0, before = compares ? *in_global(earlier) : 0;
                differs[k] = id != before || (k == 0 && first == 0);
            }
            GT_UNROLL
            for (int k = 0; k < kBatch; k++) {
                start_words()[u32(first) / kWarp + k * (kFoldThreads / kWarp)] = __ballot_sync(kWholeWarp, differs[k]);
            }
        }
    }

    // Each warp counts the starts of the whole tile, and writes those in its own byte of each word.
    GT_DEVICE void list_starts() {
        static_assert(kFoldThreads / kWarp == sizeof(u32));
        const u32 lane = threadIdx.x % kWarp, skipped = threadIdx.x / kWarp * 8;
        const u32 word = int(lane * kWarp) < rows ? start_words()[lane] : 0, later = word >> skipped;
        const int through = warp_scan(__popc(word));
        runs = __shfl_sync(kWholeWarp, through, kWarp - 1);
        const u32 first = kept(lane * kWarp + skipped);
        u32 to = start_address(through - __popc(later));
        GT_UNROLL
        for (int k = 0; k < 8; k++) {
            if (later >> k & 1) *in_shared<u16>(to) = u16(first + k), to += 2;
        }
        if (threadIdx.x == 0) start_of(runs) = u16(rows);
    }

    // Gives whether any of this thread's runs is long.
    template <class Id>
    GT_DEVICE bool list_segments(const Id *ids) const {
        u32 longest = 0;
        GT_UNROLL_BY(1)
        for (int run = threadIdx.x; run < runs; run += kFoldThreads) {
            const u32 start = start_of(run);
            longest = greater(longest, start_of(run + 1) - start);
            const Id *const id = ids + start * p.ids.stride;
            const bool is_first = (top | start) == 0;
            const u64 segment = p.segment_of(*id), earlier = p.segment_of(id[is_first ? 0 : -p.ids.stride]);
            const i64 step = segment - (is_first ? u64(kNoSegment) : earlier);
            const bool exists = segment < u64(p.dst_rows);
            segment_of(run) = exists ? i64(segment) : kNoSegment;
            if (exists && int(p.clears_keep)) p.keep[segment] = 0;
            if (left == 0 && (u64(step) > 1 || !exists)) {
                p.skips_ids[chunk] = 1;
                if (step < 0 || !exists) p.has_bad_ids[chunk] = 1;
            }
        }
        return longest >= kLongRun;
    }
};
