// The first launch of a reduction. A block walks its chunk a tile at a time. All arithmetic happens on the
// tile, in shared memory, so its order does not depend on strides or alignment.
#pragma once
#include "reduce.cuh"

template <int Size>
struct ChunkWalk {
    using In = Word<Size>;
    // Aligned groups of rows are folded in parallel first, so that no thread walks a long segment row by row.
    static constexpr int kGroup =
        kLeastGroupRows * Size >= kLeastGroupBytes ? kLeastGroupRows : kLeastGroupBytes / Size;
    static constexpr int kSlabCols = kSlabBytes / Size;

    struct Shared {
        u128 tile[kTileBytes / 16 + 2];
        u128 groups[kTileBytes / Size / kGroup * kMaxAccBytes / 16];
        u128 carried[2][kSlabCols * kMaxAccBytes / 16];  // into this tile, and into the next
    };

    const ReduceParams &p;
    Shared &shared;
    In *values;
    i64 *segments;  // of each row of the tile, and of the rows before and after it
    u16 *starts;    // of each run of rows with one segment, then the end of the last
    int width, pitch, cols;
    i64 chunk, chunk_top, chunk_end, left;

    i64 top;
    int rows, parity;
    i64 open_since;  // the first row of the segment that runs into this tile

    GT_DEVICE ChunkWalk(const ReduceParams &params, Shared &memory) : p(params), shared(memory) {
        const auto place = split(i64(blockIdx.x), p.slabs);
        width = int(p.slab_cols.value);
        pitch = width | (p.tile_load == kDownColumns);
        values = reinterpret_cast<In *>(shared.tile);
        segments = reinterpret_cast<i64 *>(values + int(p.tile_rows) * pitch) + 1;
        starts = reinterpret_cast<u16 *>(segments + int(p.tile_rows) + 1);
        chunk = place.row;
        chunk_top = chunk * p.chunk_rows;
        chunk_end = lesser(chunk_top + p.chunk_rows, p.x.rows);
        left = place.col * width;
        cols = int(lesser<i64>(width, p.x.cols - left));
    }

    GT_DEVICE void load() const {
        constexpr int per_pack = kPackSize / Size;
        const Matrix x = {p.x.at<In>(top, left), rows, cols, p.x.row_stride, p.x.col_stride};
        if (p.tile_load == kFlatPacks || p.tile_load == kRowPacks) {
            const int count = rows * cols, rest = count / per_pack * per_pack + int(threadIdx.x);
            const Matrix packs = p.tile_load == kFlatPacks
                                     ? Matrix{x.data, count / per_pack, 1, 1, 1}
                                     : Matrix{x.data, rows, cols / per_pack, x.row_stride / per_pack, 1};
            start_tile_copy(reinterpret_cast<u128 *>(values), int(p.load_width.value), 1, packs, p.load_width);
            if (rest < count) values[rest] = static_cast<const In *>(x.data)[rest];
        } else if (p.tile_load == kByLayout) {
            GT_UNROLL_BY(1)
            for (int i = threadIdx.x; i < rows * width; i += kThreads) {
                const auto at = split(i, p.slab_cols);
                const i64 index = (top + at.row) * p.x.cols + left + at.col;
                if (at.col < cols) values[i] = static_cast<const In *>(p.x.data)[p.layout.offsets(index).src];
            }
        } else {
            const bool down = p.tile_load == kDownColumns;
            start_tile_copy(values, down ? 1 : pitch, down ? pitch : 1, down ? x.transposed() : x, p.load_width);
        }
        const auto exists = [&](int row) { return u64(top + row) < u64(p.x.rows); };
        const auto id_at = [&](int row) -> u64 {
            return p.ids.data && exists(row) ? p.ids.bits(top + row) : p.segment_rows.quotient(top + row);
        };
        const auto note = [&](int row, u64 id) { segments[row] = exists(row) ? p.segment_of(id) : kNoSegment; };
        block_for(-1, rows + 1, id_at, note);
        finish_tile_copy();
    }

    // Fills starts, and gives the number of runs.
    GT_DEVICE int find_runs(bool &skips_ids) const {
        const int lane = threadIdx.x % kWarp, share = (rows + kThreads - 1) / kThreads * kWarp;
        const int begin = int(threadIdx.x / kWarp) * share;
        const auto step_at = [&](int row) { return row < rows ? segments[row] - segments[row - 1] : 0; };
        int count = 0;
        GT_UNROLL_BY(1)
        for (int row = begin + lane; row < begin + share; row += kWarp) {
            const i64 step = step_at(row);
            count += __popc(__ballot_sync(kWholeWarp, step != 0 || row == 0));
            skips_ids |= step > 1;
            // With one slab, this block is the first to touch the flag.
            const bool clears = p.keep && p.slabs.value == 1 && step != 0;
            if (clears && segments[row] != kNoSegment) p.keep[segments[row]] = 0;
        }
        Prefix<int> found = scan_warps(count);
        GT_UNROLL_BY(1)
        for (int row = begin + lane; row < begin + share; row += kWarp) {
            const bool is_start = step_at(row) != 0 || row == 0;
            const u32 votes = __ballot_sync(kWholeWarp, is_start);
            if (is_start) starts[found.before + __popc(votes & ((1u << lane) - 1))] = u16(row);
            found.before += __popc(votes);
        }
        if (threadIdx.x == 0) starts[found.total] = u16(rows);
        __syncthreads();
        return found.total;
    }

    template <class F>
    GT_DEVICE typename F::Acc add_row(const F &fold, typename F::Acc acc, int row, int col) const {
        return fold.merge(acc, fold.lift(from_bits<typename F::In>(values[row * pitch + col]), top + row));
    }

    template <class F>
    GT_DEVICE void fold_groups(const F &fold) const {
        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < rows / kGroup * width; i += kThreads) {
            const auto at = split(i, p.slab_cols);
            const int first = at.row * kGroup;
            if (at.col >= cols || segments[first] != segments[first + kGroup - 1]) continue;
            auto acc = fold.zero();
            // Each group starts at a different row, and so at a different bank.
            GT_UNROLL_BY(4)
            for (u32 k = 0; k < kGroup; k++) acc = add_row(fold, acc, first + (k + at.row) % kGroup, at.col);
            reinterpret_cast<decltype(acc) *>(shared.groups)[i] = acc;
        }
    }

    template <class F, class Acc>
    GT_DEVICE Acc add_rows(const F &fold, Acc acc, u32 begin, u32 end, int col) const {
        if (end - begin >= kGroup) {
            GT_UNROLL_BY(1)
            for (; begin % kGroup != 0; begin++) acc = add_row(fold, acc, begin, col);
            GT_UNROLL_BY(4)
            for (u32 group = begin / kGroup; group < end / kGroup; group++) {
                acc = fold.merge(acc, reinterpret_cast<const Acc *>(shared.groups)[group * width + col]);
            }
            begin = end / kGroup * kGroup;
        }
        GT_UNROLL_BY(1)
        for (; begin < end; begin++) acc = add_row(fold, acc, begin, col);
        return acc;
    }

    // Neighbouring threads take neighbouring results, so the writes are in order at any width.
    template <class F>
    GT_DEVICE void fold_runs(const F &fold, int runs) const {
        using Acc = typename F::Acc;
        const int resumed = segments[-1] == segments[0] ? 0 : -1;
        const int unfinished = segments[rows - 1] == segments[rows] ? runs - 1 : -1;
        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < runs * width; i += kThreads) {
            const auto at = split(i, p.slab_cols);
            const int begin = starts[at.row], end = starts[at.row + 1];
            const i64 segment = segments[begin], col = left + at.col;
            if (at.col >= cols || segment == kNoSegment) continue;
            Acc acc = fold.zero();
            i64 first = top + begin;
            if (at.row == resumed) {
                first = open_since;
                if (top > chunk_top) acc = reinterpret_cast<const Acc *>(shared.carried[parity])[at.col];
            }
            acc = add_rows(fold, acc, begin, end, at.col);

            const i64 stop = top + end;
            if (at.row != unfinished && first >= chunk_top) {
                emit(p, fold, segment, col, acc, stop - first);
            } else if (at.row == unfinished && stop < chunk_end) {
                reinterpret_cast<Acc *>(shared.carried[parity ^ 1])[at.col] = acc;
            } else if (first < chunk_top) {
                static_cast<Acc *>(p.heads)[(chunk - 1) * p.x.cols + col] = acc;
                if (col == 0) p.joints[chunk - 1].head = {segment, stop - chunk_top};
            } else {
                static_cast<Acc *>(p.tails)[chunk * p.x.cols + col] = acc;
                if (col == 0) p.joints[chunk].tail = {segment, stop - first};
            }
        }
    }

    GT_DEVICE void run() {
        const bool keeps_records = left == 0 && threadIdx.x == 0 && p.skips_ids;
        if (keeps_records && chunk > 0) p.joints[chunk - 1].head = {kNoSegment, 0};
        if (keeps_records && chunk < p.chunks - 1) p.joints[chunk].tail = {kNoSegment, 0};
        bool skips_ids = false;
        open_since = chunk_top - 1;
        for (top = chunk_top, parity = 0; top < chunk_end; top += p.tile_rows, parity ^= 1) {
            rows = int(lesser(p.tile_rows, chunk_end - top));
            load();
            with_fold<Size>(p.options, [&](auto fold) { fold_groups(fold); });
            const int runs = find_runs(skips_ids);
            with_fold<Size>(p.options, [&](auto fold) { fold_runs(fold, runs); });
            if (runs > 1 || segments[-1] != segments[0]) open_since = top + starts[runs - 1];
            skips_ids = __syncthreads_or(skips_ids);
        }
        if (keeps_records) p.skips_ids[chunk] = skips_ids;
    }
};

#define GT_FOLD_CHUNKS(size)                                          \
    GT_KERNEL(fold_chunks_##size, ReduceParams, GT_ROOMY(kThreads)) { \
        __shared__ ChunkWalk<size>::Shared shared;                    \
        ChunkWalk<size>(p, shared).run();                             \
    }
GT_EACH_SIZE(GT_FOLD_CHUNKS)
