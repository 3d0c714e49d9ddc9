// The second launch of a reduction: some blocks join segments across chunks, and the rest fill empty rows.
#pragma once
#include "reduce.cuh"

// Finishes the segment that runs out of this block's chunk, if there is one.
template <int Size>
GT_DEVICE void join_chunks(const ReduceParams &p) {
    __shared__ u128 room[kThreads * kMaxAccBytes / 16];
    void *const shared = room;
    const auto place = p.place();
    const i64 chunk = place.row;
    const Joint *const later = p.joints + chunk;
    const Piece tail = later->tail;
    // Most segments end in the next chunk, which needs no search, and only a thread for each column.
    const bool ends_next = later->head.rows < p.chunk_rows;
    if (tail.segment == kNoSegment || (ends_next && threadIdx.x >= u32(p.slab_cols.value))) return;
    const auto continues = [&](i64 k) { return later[k].head.segment == tail.segment; };
    const int heads = ends_next ? 1 : int(count_leading(p.chunks - chunk - 1, continues));

    // The threads of one column are its lanes.
    const auto at = split(int(threadIdx.x), p.slab_cols);
    const int width = int(p.slab_cols.value), lanes = lesser(p.slab_cols.quotient(kThreads), heads);
    const i64 col = place.col * width + at.col;
    const bool works = at.row < lanes && col < p.x.cols;
    with_fold<Size>(p.options, [&](auto fold) {
        using Acc = decltype(fold.zero());
        const i64 index = chunk * p.x.cols + col;
        const Acc *const first_head = static_cast<const Acc *>(p.heads) + index;
        const Acc *const before = static_cast<const Acc *>(p.tails) + index;
        Acc acc = fold.zero(), *const of_thread = static_cast<Acc *>(shared);
        if (ends_next) {
            if (!works) return;
            acc = fold.merge(*before, *first_head);
        } else {
            GT_UNROLL_BY(4)
            for (int k = works ? at.row : heads; k < heads; k += lanes) acc = fold.merge(acc, first_head[k * p.x.cols]);
            of_thread[threadIdx.x] = acc;
            __syncthreads();
            if (!works || at.row != 0) return;
            acc = *before;
            GT_UNROLL_BY(1)
            for (int lane = 0; lane < lanes; lane++) acc = fold.merge(acc, of_thread[lane * width + at.col]);
        }
        const i64 rows = tail.rows + (heads - 1) * p.chunk_rows + later[heads - 1].head.rows;
        Emitter<1, decltype(fold)>(p, fold, col, false)(tail.segment, {acc}, rows);
    });
}

// Moves row on to the first whose segment is not below the wanted one, with steps that double and then halve,
// and reports whether it has that segment.
GT_DEVICE bool seek_segment(const ReduceParams &p, i64 &row, i64 wanted) {
    bool growing = true;
    i64 found = kNoSegment;
    GT_UNROLL_BY(1)
    for (i64 step = 1; step > 0; step = growing ? step * 2 : step / 2) {
        const i64 segment = step <= p.x.rows - row ? p.segment_at(row + step - 1) : kMaxI64;
        if (segment < wanted) {
            row += step;
        } else {
            growing = false;
            found = segment;
        }
    }
    return found == wanted;
}

// Writes the rows of the empty segments in one share of the destination, so that a huge gap is shared too.
GT_DEVICE void fill_gaps(const ReduceParams &p, i64 share) {
    __shared__ bool is_empty[kThreads];
    const i64 begin = share * p.fill_rows, end = lesser(begin + p.fill_rows, p.dst_rows);
    bool may_have_gaps = threadIdx.x == 0 && (p.x.rows == 0 || p.segment_at(p.x.rows - 1) < end - 1);
    GT_UNROLL_BY(1)
    for (u32 chunk = threadIdx.x * kPackSize; chunk < u32(p.chunks); chunk += kThreads * kPackSize) {
        const u128 flags = Pack<u8>::load(p.skips_ids + chunk).word;
        may_have_gaps |= (flags.low | flags.high) != 0;
    }
    if (!__syncthreads_or(may_have_gaps)) return;

    bool keeps_empty = false;
    if (p.keep) {
        with_float(p.options.probs_type, [&](auto zero) {
            GT_UNROLL_BY(1)
            for (i64 col = threadIdx.x; col < (p.options.limit.per_column ? p.x.cols : 1); col += kThreads) {
                keeps_empty |= p.options.limit.is_below(zero, col);
            }
        });
    }
    keeps_empty = __syncthreads_or(keeps_empty);
    for (i64 page = begin, row = 0; page < end; page += p.page_rows) {
        const i64 count = lesser(p.page_rows, end - page), segment = page + threadIdx.x;
        const bool empty = threadIdx.x < count && !seek_segment(p, row, segment);
        if (p.keep && empty) p.keep[segment] = keeps_empty;
        is_empty[threadIdx.x] = empty;
        if (!__syncthreads_or(empty)) continue;
        GT_UNROLL_BY(1)
        for (i64 i = threadIdx.x; i < count * p.x.cols; i += kThreads) {
            if (is_empty[p.cols.quotient(i)]) store_bits(p.dst, page * p.x.cols + i, p.dst_size, p.empty);
        }
        __syncthreads();
    }
}

#define GT_JOIN_CHUNKS(size)                                             \
    GT_KERNEL(join_chunks_##size, ReduceParams, GT_ROOMY(kThreads)) {    \
        if (blockIdx.x < u32(p.joins)) join_chunks<size>(p);             \
        else fill_gaps(p, blockIdx.x - p.joins);                         \
    }
GT_EACH_SIZE(GT_JOIN_CHUNKS)
