// Picking rows by index or by mask. A mask takes two launches: one finds and counts each chunk's marks, and the
// other writes what they mark.
#pragma once
#include "block.cuh"
#include "rows.cuh"

struct TakeParams {
    RowMove move;
    Integers indices;
    i64 fills;     // whether an index out of bounds gives the pattern; if not, it was rewritten after its check
    i64 from_end;  // what is added to a negative index
    i64 span;
};

template <class T>
GT_DEVICE void take_rows(const TakeParams &p) {
    const auto source = [&](i64 row) {
        const i64 given = p.indices[row], index = given < 0 ? given + p.from_end : given;
        return u64(index) < u64(p.move.x.rows) ? index : -p.fills;
    };
    each_span(p.indices.length * p.move.width.cols.value, p.span, [&](i64 begin, i64 end) {
        move_rows<true>(p.move, static_cast<T *>(p.move.dst), begin, end, source);
    });
}

constexpr int kMarksPerThread = 16;
constexpr int kMarksPerStep = kMarksPerThread * kThreads;

// The true places in a mask; or its edges, where it changes, which may include the place after its end.
struct Marks {
    const u8 *mask;
    i64 length;
    i64 of_edges;
    i64 chunk_length, chunks;
    i64 *of_chunk;  // counts
    u16 *found;     // what bits gave while counting, so that a rewritten mask cannot disagree with the counts

    // One bit for each of this thread's places in the step that starts at base.
    GT_DEVICE u32 bits(i64 base) const {
        const i64 first = base + threadIdx.x * kMarksPerThread;
        u32 set = 0;
        if (is_aligned(mask) && first + kMarksPerThread <= length) {
            const auto bytes = Pack<u8>::load(mask + first);
            GT_UNROLL
            for (int k = 0; k < kMarksPerThread; k++) set |= u32(bytes.item[k] != 0) << k;
        } else {
            GT_UNROLL_BY(4)
            for (int k = 0; k < kMarksPerThread; k++) set |= u32(first + k < length && mask[first + k]) << k;
        }
        if (!of_edges) return set;
        u32 before = __shfl_up_sync(kWholeWarp, set, 1) >> (kMarksPerThread - 1);
        if (threadIdx.x % kWarp == 0) before = first > 0 && first <= length && mask[first - 1];
        return (set ^ (set << 1 | before)) & ((1 << kMarksPerThread) - 1);
    }

    GT_DEVICE i64 chunk_end(i64 chunk) const { return lesser((chunk + 1) * chunk_length, length + of_edges); }

    GT_DEVICE u16 &found_at(i64 base) const { return found[u64(base) / kMarksPerThread + threadIdx.x]; }

    GT_DEVICE i64 own_count() const { return threadIdx.x < chunks ? of_chunk[threadIdx.x] : 0; }

    // For each step of a chunk, calls visit(marks before it, count, place of the step's k-th mark). Only the first
    // `wanted` marks of the mask count, and `before` lie in earlier chunks.
    template <class Visit>
    GT_DEVICE void each_step(i64 chunk, i64 before, i64 wanted, Visit visit) const {
        __shared__ u16 places[kMarksPerStep];
        if (of_chunk[chunk] == 0) return;
        for (i64 base = chunk * chunk_length; base < chunk_end(chunk) && before < wanted; base += kMarksPerStep) {
            u32 set = found_at(base);
            Prefix<int> step = block_scan<int>(__popc(set));
            for (; set != 0; set &= set - 1) {
                places[step.before++] = u16(threadIdx.x * kMarksPerThread + __ffs(set) - 1);
            }
            __syncthreads();
            // The next scan's barriers keep places intact until every thread is done here.
            visit(before, int(lesser<i64>(step.total, wanted - before)), [&](i64 k) { return base + places[k]; });
            before += step.total;
        }
    }
};

GT_KERNEL(count_marks, Marks, kThreads) {
    i64 count = 0;
    for (i64 base = blockIdx.x * p.chunk_length; base < p.chunk_end(blockIdx.x); base += kMarksPerStep) {
        const u32 set = p.bits(base);
        p.found_at(base) = u16(set);
        count += __popc(set);
    }
    count = block_reduce(count, Plus{});
    if (threadIdx.x == 0) p.of_chunk[blockIdx.x] = count;
}

struct PlacesParams {
    i64 *dst;
    i64 count;
    Marks marks;
};

// Writes the places of the first marks. Edges are the starts and stops of the runs, in turn.
GT_KERNEL(write_places, PlacesParams, kThreads) {
    const i64 earlier = block_reduce(threadIdx.x < blockIdx.x ? p.marks.own_count() : 0, Plus{});
    p.marks.each_step(blockIdx.x, earlier, p.count, [&](i64 before, int count, auto place) {
        for (int k = threadIdx.x; k < count; k += kThreads) p.dst[before + k] = place(k);
    });
}

// The host may not know where the kept rows lie, so the blocks share themselves out: a chunk gets one, and one more for
// each span of the result that ends in it. The blocks that are left fill the rows after the last that is kept.
struct FilterParams {
    RowMove move;
    Marks marks;
    i64 rows;      // of the result
    Divisor span;  // in words

    GT_DEVICE i64 words_of(i64 kept) const { return lesser(kept, rows) * move.width.cols.value; }
    GT_DEVICE u32 first_block(u32 chunk, i64 kept_before) const { return chunk + u32(span.quotient(words_of(kept_before))); }
};

template <class T>
GT_DEVICE void filter_rows(const FilterParams &p) {
    __shared__ struct {
        i64 before;
        u32 chunk, sharer, sharers;
    } own;
    T *const dst = static_cast<T *>(p.move.dst);
    const i64 count = p.marks.own_count();
    const Prefix<i64> kept = block_scan(count);
    if (const u32 first = p.first_block(u32(p.marks.chunks), kept.total); blockIdx.x >= first) {
        const i64 begin = p.words_of(kept.total) + (blockIdx.x - first) * p.span.value;
        const i64 end = lesser(begin + p.span.value, p.words_of(p.rows));
        GT_UNROLL_BY(1)
        for (i64 i = begin + threadIdx.x; i < end; i += kThreads) dst[i] = repeated<T>(p.move.pattern);
        return;
    }
    if (threadIdx.x < u32(p.marks.chunks)) {
        const u32 first = p.first_block(threadIdx.x, kept.before), end = p.first_block(threadIdx.x + 1, kept.before + count);
        if (first <= blockIdx.x && blockIdx.x < end) own = {kept.before, threadIdx.x, blockIdx.x - first, end - first};
    }
    __syncthreads();
    p.marks.each_step(own.chunk, own.before, p.rows, [&](i64 before, int rows, auto place) {
        const u64 words = rows * p.move.width.cols.value, share = (words / own.sharers / kWarp + 1) * kWarp;
        move_rows<false>(p.move, dst + p.words_of(before), own.sharer * share, lesser((own.sharer + 1) * share, words), place);
    });
}

#define GT_SELECT(size)                                                             \
    GT_KERNEL(take_rows_##size, TakeParams, kThreads) { take_rows<Word<size>>(p); } \
    GT_KERNEL(filter_rows_##size, FilterParams, GT_ROOMY(kThreads)) { filter_rows<Word<size>>(p); }
GT_EACH_SIZE(GT_SELECT)
GT_SELECT(16)
