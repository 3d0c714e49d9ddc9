// Segment reductions, in two launches. The input is cut into chunks of rows and slabs of columns, whatever
// the ids are. The first launch folds each (chunk, slab) and writes the segments that lie within it. The
// second joins the segments that cross chunks, and fills the rows that have no input.
#pragma once
#include "block.cuh"
#include "folds.cuh"

constexpr int kPoolBytes = 24 * 1024;  // for a tile, and 10 bytes for each of its rows
constexpr int kSlabBytes = 256;
constexpr i64 kNoSlot = -1;

enum Staging : i64 { kFlatPacks, kRowPacks, kAlongRows, kDownColumns };

// The part of a segment that lies in one chunk.
struct Piece {
    i64 slot, rows;
};

struct ChunkEdges {
    Piece head;  // of a segment that began in an earlier chunk
    Piece tail;  // of one that begins here and goes on
};

struct ReduceParams {
    void *dst;
    u8 *keep;
    i64 dst_rows;
    Matrix x;
    Integers ids;  // with no data, each row is its own segment
    i64 first_id;
    FoldOptions options;
    u64 empty;  // the bits of a result that has no input

    i64 chunks, chunk_rows, tile_rows;
    Divisor slabs;
    SmallDivisor slab_cols;
    Staging staging;
    SmallDivisor staging_width;

    // Scratch: accumulators for each boundary between chunks and each column, and a record for each chunk.
    void *heads, *tails;
    ChunkEdges *edges;
    u8 *skips_ids;

    Divisor cols;
    i64 page_rows, fill_rows;  // that a filling block takes at a time, and in all

    // A slot is a row of the destination. Every write goes through one, which makes bad ids harmless.
    GT_DEVICE i64 slot_of(u64 id_bits) const {
        const u64 slot = u64(ids.widen(id_bits)) - u64(first_id);
        return slot < u64(dst_rows) ? i64(slot) : kNoSlot;
    }
    GT_DEVICE i64 slot_at(i64 row) const { return slot_of(ids.bits(row)); }
};

template <class F>
GT_DEVICE void emit(const ReduceParams &p, const F &fold, i64 slot, i64 col, typename F::Acc acc, i64 count) {
    const auto result = fold.finish(acc, count);
    static_cast<typename F::Out *>(p.dst)[slot * p.x.cols + col] = result;
    if constexpr (F::kFlagsRows) {
        if (p.options.limit.is_below(result, col)) p.keep[slot] = 1;
    }
}

// Rows of one slab in shared memory. All arithmetic happens here, so its order does not depend on strides.
template <class F>
struct Tile {
    using In = typename F::In;
    using Acc = typename F::Acc;
    // Aligned groups of rows are folded in parallel first, so that no thread walks a long segment row by row.
    static constexpr int kGroup = sizeof(In) >= 4 ? 16 : 64 / sizeof(In);

    const ReduceParams &p;
    const F &fold;
    In *values;
    i64 *slots;   // of each row, and of the rows before and after
    u16 *starts;  // of each segment, then the end of the last
    Acc *groups;
    int width, pitch, cols, rows;
    i64 top;

    GT_DEVICE void load(i64 left) const {
        constexpr int per_pack = 16 / sizeof(In);
        const Matrix x = {p.x.template at<In>(top, left), rows, cols, p.x.row_stride, p.x.col_stride};
        if (p.staging == kFlatPacks || p.staging == kRowPacks) {
            const int count = rows * cols, rest = count / per_pack * per_pack + int(threadIdx.x);
            const Matrix packs = p.staging == kFlatPacks
                                     ? Matrix{x.data, count / per_pack, 1, 1, 1}
                                     : Matrix{x.data, rows, cols / per_pack, x.row_stride / per_pack, 1};
            stage_rows(reinterpret_cast<u128 *>(values), int(p.staging_width.value), 1, packs, p.staging_width);
            if (rest < count) values[rest] = static_cast<const In *>(x.data)[rest];
        } else {
            const bool down = p.staging == kDownColumns;
            stage_rows(values, down ? 1 : pitch, down ? pitch : 1, down ? x.transposed() : x, p.staging_width);
        }
        const auto exists = [&](int row) { return u64(top + row) < u64(p.x.rows); };
        block_for(
            -1, rows + 1, [&](int row) { return p.ids.data && exists(row) ? p.ids.bits(top + row) : u64(top + row); },
            [&](int row, u64 id) { slots[row] = exists(row) ? p.slot_of(id) : kNoSlot; });
        finish_staging();
    }

    GT_DEVICE Acc add_row(Acc acc, int row, int col) const {
        return fold.merge(acc, fold.lift(values[row * pitch + col], top + row));
    }

    GT_DEVICE void fold_groups() const {
        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < rows / kGroup * width; i += kThreads) {
            const auto at = split(i, p.slab_cols);
            const int first = at.row * kGroup;
            if (at.col >= cols || slots[first] != slots[first + kGroup - 1]) continue;
            Acc acc = fold.zero();
            // Each group starts at a different row, and so at a different bank.
            GT_UNROLL_BY(4)
            for (int k = 0; k < kGroup; k++) acc = add_row(acc, first + ((k + at.row) & (kGroup - 1)), at.col);
            groups[i] = acc;
        }
    }

    // Fills starts, and gives the number of segments.
    GT_DEVICE int find_segments(bool &skips_ids) const {
        const int lane = threadIdx.x % kWarp, share = (rows + kThreads - 1) / kThreads * kWarp;
        const int begin = int(threadIdx.x / kWarp) * share;
        const auto step_at = [&](int row) { return row < rows ? slots[row] - slots[row - 1] : 0; };
        int count = 0;
        GT_UNROLL_BY(1)
        for (int row = begin + lane; row < begin + share; row += kWarp) {
            const i64 step = step_at(row);
            count += __popc(__ballot_sync(kWholeWarp, step != 0 || row == 0));
            skips_ids |= step > 1;
            // With one slab, this block is the first to touch the flag.
            if (F::kFlagsRows && p.slabs.value == 1 && step != 0 && slots[row] != kNoSlot) p.keep[slots[row]] = 0;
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

    GT_DEVICE Acc add_rows(Acc acc, int begin, int end, int col) const {
        if (end - begin >= kGroup) {
            GT_UNROLL_BY(1)
            for (; begin % kGroup != 0; begin++) acc = add_row(acc, begin, col);
            GT_UNROLL_BY(4)
            for (int group = begin / kGroup; group < end / kGroup; group++) {
                acc = fold.merge(acc, groups[group * width + col]);
            }
            begin = end / kGroup * kGroup;
        }
        GT_UNROLL_BY(1)
        for (; begin < end; begin++) acc = add_row(acc, begin, col);
        return acc;
    }
};

template <class F>
GT_DEVICE void fold_chunk(const ReduceParams &p, const F &fold) {
    using In = typename F::In;
    using Acc = typename F::Acc;
    __shared__ u128 pool[kPoolBytes / 16 + 4];
    __shared__ Acc groups[kPoolBytes / sizeof(In) / Tile<F>::kGroup];
    __shared__ Acc carried[2][kSlabBytes / sizeof(In)];  // into this tile, and into the next

    const auto place = split(i64(blockIdx.x), p.slabs);
    const int width = int(p.slab_cols.value);
    const i64 chunk = place.row, left = place.col * width;
    const i64 chunk_top = chunk * p.chunk_rows, chunk_end = lesser(chunk_top + p.chunk_rows, p.x.rows);
    i64 *const slots = reinterpret_cast<i64 *>(pool + p.tile_rows * (width | 1) * sizeof(In) / 16) + 1;
    Tile<F> tile = {p, fold, reinterpret_cast<In *>(pool), slots, reinterpret_cast<u16 *>(slots + p.tile_rows + 1),
                    groups, width, width | (p.staging == kDownColumns), int(lesser<i64>(width, p.x.cols - left)),
                    0, chunk_top};

    const bool keeps_records = left == 0 && threadIdx.x == 0 && p.ids.data;
    if (keeps_records) p.edges[chunk] = {{kNoSlot, 0}, {kNoSlot, 0}};
    bool skips_ids = false;
    i64 open_since = chunk_top - 1;  // the first row of the segment that runs into this tile
    for (int parity = 0; tile.top < chunk_end; tile.top += p.tile_rows, parity ^= 1) {
        tile.rows = int(lesser(p.tile_rows, chunk_end - tile.top));
        tile.load(left);
        tile.fold_groups();
        const int segments = tile.find_segments(skips_ids);
        const bool runs_in = slots[-1] == slots[0], runs_out = slots[tile.rows - 1] == slots[tile.rows];

        GT_UNROLL_BY(1)
        for (int i = threadIdx.x; i < segments * width; i += kThreads) {
            const auto at = split(i, p.slab_cols);
            const int begin = tile.starts[at.row], end = tile.starts[at.row + 1];
            const i64 slot = slots[begin], col = left + at.col;
            if (at.col >= tile.cols || slot == kNoSlot) continue;
            const bool resumes = runs_in && begin == 0, goes_on = runs_out && end == tile.rows;
            Acc acc = resumes && tile.top > chunk_top ? carried[parity][at.col] : fold.zero();
            acc = tile.add_rows(acc, begin, end, at.col);

            const i64 first = resumes ? open_since : tile.top + begin, stop = tile.top + end;
            if (!goes_on && first >= chunk_top) {
                emit(p, fold, slot, col, acc, stop - first);
            } else if (goes_on && stop < chunk_end) {
                carried[parity ^ 1][at.col] = acc;
            } else if (first < chunk_top) {
                static_cast<Acc *>(p.heads)[(chunk - 1) * p.x.cols + col] = acc;
                if (col == 0) p.edges[chunk].head = {slot, stop - chunk_top};
            } else {
                static_cast<Acc *>(p.tails)[chunk * p.x.cols + col] = acc;
                if (col == 0) p.edges[chunk].tail = {slot, stop - first};
            }
        }
        if (segments > 1 || !runs_in) open_since = tile.top + tile.starts[segments - 1];
        skips_ids = __syncthreads_or(skips_ids);
    }
    if (keeps_records) p.skips_ids[chunk] = skips_ids;
}

// Finishes the segment that runs out of this block's chunk, if there is one.
template <class F>
GT_DEVICE void join_chunks(const ReduceParams &p, const F &fold) {
    using Acc = typename F::Acc;
    __shared__ Acc of_thread[kThreads];
    const auto place = split(i64(blockIdx.x), p.slabs);
    const i64 chunk = place.row;
    const Piece tail = p.edges[chunk].tail;
    if (tail.slot == kNoSlot) return;
    const auto later = p.edges + chunk + 1;
    const int heads = int(count_leading(p.chunks - chunk - 1, [&](i64 k) { return later[k].head.slot == tail.slot; }));

    const auto at = split(int(threadIdx.x), p.slab_cols);
    const int width = int(p.slab_cols.value), lanes = lesser(p.slab_cols.quotient(kThreads), heads);
    const i64 col = place.col * width + at.col;
    const bool works = at.row < lanes && col < p.x.cols;
    Acc acc = fold.zero();
    if (works) {
        GT_UNROLL_BY(4)
        for (int k = at.row; k < heads; k += lanes) {
            acc = fold.merge(acc, static_cast<const Acc *>(p.heads)[(chunk + k) * p.x.cols + col]);
        }
    }
    of_thread[threadIdx.x] = acc;
    __syncthreads();
    if (!works || at.row != 0) return;
    acc = static_cast<const Acc *>(p.tails)[chunk * p.x.cols + col];
    GT_UNROLL_BY(2)
    for (int lane = 0; lane < lanes; lane++) acc = fold.merge(acc, of_thread[lane * width + at.col]);
    emit(p, fold, tail.slot, col, acc, tail.rows + (heads - 1) * p.chunk_rows + later[heads - 1].head.rows);
}

// Moves row on to the first whose slot is not below the wanted one, with steps that double and then halve.
GT_DEVICE bool seek_slot(const ReduceParams &p, i64 &row, i64 wanted) {
    bool growing = true;
    i64 found = kNoSlot;
    GT_UNROLL_BY(1)
    for (i64 step = 1; step > 0; step = growing ? step * 2 : step / 2) {
        const i64 slot = step <= p.x.rows - row ? p.slot_at(row + step - 1) : kMaxI64;
        if (slot < wanted) {
            row += step;
        } else {
            growing = false;
            found = slot;
        }
    }
    return found == wanted;
}

// Writes the identity to the empty rows in one share of the destination, so that a huge gap is shared too.
template <class F>
GT_DEVICE void fill_gaps(const ReduceParams &p, const F &, i64 share) {
    __shared__ bool is_empty[kThreads];
    const i64 begin = share * p.fill_rows, end = lesser(begin + p.fill_rows, p.dst_rows);
    bool may_have_gaps = p.x.rows == 0 || p.slot_at(p.x.rows - 1) < end - 1;
    GT_UNROLL_BY(4)
    for (i64 chunk = threadIdx.x; chunk < p.chunks; chunk += kThreads) may_have_gaps |= p.skips_ids[chunk] != 0;
    if (!__syncthreads_or(may_have_gaps)) return;

    bool keeps_empty = false;
    if constexpr (F::kFlagsRows) {
        GT_UNROLL_BY(1)
        for (i64 col = threadIdx.x; col < (p.options.limit.per_column ? p.x.cols : 1); col += kThreads) {
            keeps_empty |= p.options.limit.is_below(typename F::Out{}, col);
        }
        keeps_empty = __syncthreads_or(keeps_empty);
    }
    using Bits = Word<sizeof(typename F::Out)>;
    for (i64 page = begin, row = 0; page < end; page += p.page_rows) {
        const i64 slots = lesser(p.page_rows, end - page), slot = page + threadIdx.x;
        const bool empty = threadIdx.x < slots && !seek_slot(p, row, slot);
        if (F::kFlagsRows && empty) p.keep[slot] = keeps_empty;
        is_empty[threadIdx.x] = empty;
        if (!__syncthreads_or(empty)) continue;
        GT_UNROLL_BY(1)
        for (i64 i = threadIdx.x; i < slots * p.x.cols; i += kThreads) {
            if (is_empty[p.cols.quotient(i)]) static_cast<Bits *>(p.dst)[page * p.x.cols + i] = Bits(p.empty);
        }
        __syncthreads();
    }
}

template <class F>
GT_DEVICE void finish_reduction(const ReduceParams &p, const F &fold) {
    const i64 joins = greater<i64>(p.chunks - 1, 0) * p.slabs.value;
    if (blockIdx.x < joins) join_chunks(p, fold);
    else fill_gaps(p, fold, blockIdx.x - joins);
}

#define GT_REDUCTION(name, F)                                                                 \
    GT_KERNEL(fold_##name, ReduceParams, kThreads) { fold_chunk(p, make_fold<F>(p.options)); } \
    GT_KERNEL(join_##name, ReduceParams, kThreads) { finish_reduction(p, make_fold<F>(p.options)); }
#define GT_REDUCE_WORDS(size)                   \
    GT_REDUCTION(extreme_##size, Extreme<size>) \
    GT_REDUCTION(argmax_##size, Argmax<size>)   \
    GT_REDUCTION(sum_##size, IntegerSum<size>)
#define GT_REDUCE_FLOATS(T)                   \
    GT_REDUCTION(sum_##T, FloatSum<dtype::T>) \
    GT_REDUCTION(detect_##T, Detect<dtype::T>)
GT_EACH_SIZE(GT_REDUCE_WORDS)
GT_EACH_FLOAT(GT_REDUCE_FLOATS)
