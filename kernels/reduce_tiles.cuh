// A tile of a reduction's input in shared memory, and the runs of its rows that share a segment.
#pragma once
#include "reduce.cuh"

template <class T>
GT_DEVICE const T *bytes_on(const T *from, i64 bytes) {
    return reinterpret_cast<const T *>(reinterpret_cast<const u8 *>(from) + bytes);
}

// Starts to copy the rows of x to a tile. A thread keeps to a column, so that each element takes only two additions.
template <class T>
GT_DEVICE void start_lines(T *tile, int row_pitch, int col_pitch, const Matrix &x, const SmallDivisor &width) {
    const auto at = split(int(threadIdx.x), width);
    static_assert(kBatch == 4);
    const int at_once = width.quotient(kFoldThreads), tile_step = at_once * row_pitch;
    const u32 own = at_once == 1 ? u32(x.rows) : u32(int(x.rows) - at.row + at_once - 1) / at_once;
    const i64 step = opaque(at_once * x.row_stride * i64(sizeof(T)));
    GT_UNROLL_BY(1)
    for (int col = at.col; col < int(x.cols) && at.row < at_once; col += int(width.value)) {
        const T *from = x.at<T>(at.row, col);
        T *to = tile + at.row * row_pitch + col * col_pitch;
        constexpr bool in_background = kCopiesInBackground && sizeof(T) >= 4;
        const auto copy = [&](int count) {
            T loaded[kBatch];
            GT_UNROLL
            for (int k = 0; k < count; k++, from = bytes_on(from, step)) {
                if constexpr (in_background) start_copy(to + k * tile_step, from);
                else loaded[k] = *from;
            }
            GT_UNROLL
            for (int k = 0; k < count && !in_background; k++) to[k * tile_step] = loaded[k];
            to += count * tile_step;
        };
        GT_UNROLL_BY(1)
        for (u32 batch = 0; batch < own / kBatch; batch++) copy(kBatch);
        if (own & 2) copy(2);
        if (own & 1) copy(1);
    }
}

template <int Size>
struct ChunkTile {
    using In = Word<Size>;
    // Aligned groups of rows are folded in parallel first, so that no thread walks a long run row by row.
    static constexpr int kGroup =
        kLeastGroupRows * Size >= kLeastGroupBytes ? kLeastGroupRows : kLeastGroupBytes / Size;
    static constexpr int kLongRun = 2 * kGroup;

    struct Shared {
        u128 room[kTileBytes / 16];
        u64 start_bits[kMostRowsWithIDs / 64];  // for each row, if there are ids: whether it starts a run
        bool resumes, continues;                // whether the first run began earlier, and the last goes on
    };

    const ReduceParams &p;
    Shared &shared;
    i64 chunk, top, left;
    int rows, cols, runs;
    bool has_groups;

    GT_DEVICE In *values() const { return reinterpret_cast<In *>(shared.room); }
    GT_DEVICE i64 *segments() const { return reinterpret_cast<i64 *>(bytes() + int(p.segments_offset)); }
    GT_DEVICE u16 *starts() const { return reinterpret_cast<u16 *>(bytes() + int(p.starts_offset)); }  // then the end
    GT_DEVICE u8 *bytes() const { return reinterpret_cast<u8 *>(shared.room); }

    // Whether a group that exists may lie in a long run.
    GT_DEVICE bool is_whole(int group) const {
        return !p.ids.data || reinterpret_cast<const Word<kGroup / 8> *>(shared.start_bits)[group] <= 1;
    }

    // Ends with a barrier. prepare is run by one thread, before the first.
    template <class Prepare>
    GT_DEVICE void load(Prepare prepare) {
        start_values();
        if (threadIdx.x == 0) {
            prepare();
            const i64 end = top + rows;
            shared.resumes = top > 0 && id_at(top - 1) == id_at(top);
            shared.continues = end < p.x.rows && id_at(end - 1) == id_at(end);
        }
        if (!p.ids.data) return list_equal_runs();
        mark_starts();
        __syncthreads();
        list_starts();
        __syncthreads();
        const bool has_long_run = list_segments();
        wait_for_copies();
        has_groups = __syncthreads_or(has_long_run);
    }

    GT_DEVICE u64 id_at(i64 row) const { return p.ids.data ? p.ids.bits(row) : p.segment_rows.quotient(row); }

    GT_DEVICE void start_values() const {
        constexpr int per_pack = kPackSize / Size;
        const int pitch = u32(p.pitch) / Size, how = int(p.tile_load);
        const Matrix x = {p.x.at<In>(top, left), rows, cols, p.x.row_stride, p.x.col_stride};
        if (how == kFlatPacks) {
            const u32 count = rows * cols, packs = count / per_pack, rest = packs * per_pack + threadIdx.x;
            const u128 *from = static_cast<const u128 *>(x.data) + threadIdx.x;
            GT_UNROLL_BY(4)
            for (u32 i = threadIdx.x; i < packs; i += kFoldThreads, from += kFoldThreads) {
                if constexpr (kCopiesInBackground) start_copy(shared.room + i, from);
                else shared.room[i] = *from;
            }
            if (rest < count) values()[rest] = static_cast<const In *>(x.data)[rest];
        } else if (how == kRowPacks) {
            const Matrix packs = {x.data, rows, u32(cols) / per_pack, x.row_stride / per_pack, 1};
            start_lines(shared.room, u32(pitch) / per_pack, 1, packs, p.load_width);
        } else if (how == kByLayout) {
            GT_UNROLL_BY(1)
            for (int i = threadIdx.x; i < rows * pitch; i += kFoldThreads) {
                const auto at = split(i, p.slab_cols);
                const i64 index = (top + at.row) * p.x.cols + left + at.col;
                if (at.col < cols) values()[i] = static_cast<const In *>(p.x.data)[p.layout.offsets(index).src];
            }
        } else {
            const bool down = how == kDownColumns;
            start_lines(values(), down ? 1 : pitch, down ? pitch : 1, down ? x.transposed() : x, p.load_width);
        }
    }

    GT_DEVICE void list_equal_runs() {
        const auto first = split(top, p.segment_rows);
        runs = int(p.segment_rows.quotient(first.col + rows - 1)) + 1;
        has_groups = rows >= kLongRun && p.segment_rows.value >= kLongRun;
        GT_UNROLL_BY(1)
        for (int run = threadIdx.x; run <= runs; run += kFoldThreads) {
            starts()[run] = run == 0 ? 0 : run == runs ? rows : run * u32(p.segment_rows.value) - u32(first.col);
            if (run == runs) break;
            segments()[run] = first.row + run;
            if (int(p.clears_keep)) p.keep[first.row + run] = 0;
        }
        finish_tile_copy();
    }

    GT_DEVICE u32 *start_words() const { return reinterpret_cast<u32 *>(shared.start_bits); }

    GT_DEVICE void mark_starts() const {
        const auto mark = [&](auto zero) {
            const auto *from = static_cast<const decltype(zero) *>(p.ids.data) + (top + threadIdx.x) * p.ids.stride;
            const i64 back = opaque(p.ids.stride * -i64(sizeof zero)), step = opaque(back * -kFoldThreads);
            GT_UNROLL_BY(1)
            for (int first = threadIdx.x; first - int(threadIdx.x % kWarp) < rows; first += kBatch * kFoldThreads) {
                bool differs[kBatch];
                GT_UNROLL
                for (int k = 0; k < kBatch; k++, from = bytes_on(from, step)) {
                    const int row = first + k * kFoldThreads;
                    const bool compares = row < rows && (k > 0 || row > 0);
                    const auto id = compares ? *from : zero, earlier = compares ? *bytes_on(from, back) : zero;
                    differs[k] = id != earlier || (k == 0 && row == 0);
                }
                GT_UNROLL
                for (int k = 0; k < kBatch; k++) {
                    start_words()[u32(first) / kWarp + k * (kFoldThreads / kWarp)] = __ballot_sync(kWholeWarp, differs[k]);
                }
            }
        };
        if (int(p.ids.size) == 4) mark(u32{});
        else if (int(p.ids.size) == 8) mark(u64{});
        else if (int(p.ids.size) == 2) mark(u16{});
        else mark(u8{});
    }

    // Each warp counts the starts of the whole tile, and writes those in its own byte of each word.
    GT_DEVICE void list_starts() {
        static_assert(kFoldThreads / kWarp == sizeof(u32));
        const u32 lane = threadIdx.x % kWarp, skipped = threadIdx.x / kWarp * 8;
        const u32 word = int(lane * kWarp) < rows ? start_words()[lane] : 0, later = word >> skipped;
        const int through = warp_scan(__popc(word));
        runs = __shfl_sync(kWholeWarp, through, kWarp - 1);
        u16 *to = starts() + through - __popc(later);
        GT_UNROLL
        for (int k = 0; k < 8; k++) {
            if (later >> k & 1) *to++ = u16(lane * kWarp + skipped + k);
        }
        if (threadIdx.x == 0) starts()[runs] = u16(rows);
    }

    // Gives whether any of this thread's runs is long.
    GT_DEVICE bool list_segments() const {
        bool has_long_run = false;
        GT_UNROLL_BY(1)
        for (int run = threadIdx.x; run < runs; run += kFoldThreads) {
            const int start = starts()[run];
            has_long_run |= starts()[run + 1] - start >= kLongRun;
            const i64 row = top + start;
            const u64 segment = p.segment_of(p.ids.bits(row));
            const i64 step = segment - (row > 0 ? p.segment_of(p.ids.bits(row - 1)) : kNoSegment);
            const bool exists = segment < u64(p.dst_rows);
            segments()[run] = exists ? i64(segment) : kNoSegment;
            if (exists && int(p.clears_keep)) p.keep[segment] = 0;
            if (left == 0 && (u64(step) > 1 || !exists)) {
                p.skips_ids[chunk] = 1;
                if (step < 0 || !exists) p.has_bad_ids[chunk] = 1;
            }
        }
        return has_long_run;
    }
};
