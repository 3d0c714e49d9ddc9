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

    GT_DEVICE i64 count_before(i64 chunk) const {
        return block_reduce(threadIdx.x < chunk ? of_chunk[threadIdx.x] : 0, Plus{});
    }

    // For each step of a chunk, calls visit(marks before it, count, place of the step's k-th mark).
    template <class Visit>
    GT_DEVICE void each_step(i64 chunk, Visit visit) const {
        __shared__ u16 places[kMarksPerStep];
        if (of_chunk[chunk] == 0) return;
        i64 before = count_before(chunk);
        for (i64 base = chunk * chunk_length; base < chunk_end(chunk); base += kMarksPerStep) {
            u32 set = found_at(base);
            Prefix<int> step = block_scan<int>(__popc(set));
            for (; set != 0; set &= set - 1) {
                places[step.before++] = u16(threadIdx.x * kMarksPerThread + __ffs(set) - 1);
            }
            __syncthreads();
            // The next scan's barriers keep places intact until every thread is done here.
            visit(before, step.total, [&](i64 k) { return base + places[k]; });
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

// Writes the places of the first marks, then -1 up to count. Edges are the starts and stops of the runs, in turn.
GT_KERNEL(write_places, PlacesParams, kThreads) {
    const i64 total = p.marks.count_before(p.marks.chunks);
    grid_each(p.count - total, [&](i64 i) { p.dst[total + i] = -1; });
    for (i64 chunk = blockIdx.x; chunk < p.marks.chunks; chunk += gridDim.x) {
        p.marks.each_step(chunk, [&](i64 before, int count, auto place) {
            for (int k = threadIdx.x; k < count && before + k < p.count; k += kThreads) p.dst[before + k] = place(k);
        });
    }
}

struct FilterParams {
    RowMove move;
    Marks marks;
    Divisor sharers;  // blocks that share the words of one chunk
};

template <class T>
GT_DEVICE void filter_rows(const FilterParams &p) {
    const auto block = split(i64(blockIdx.x), p.sharers);
    p.marks.each_step(block.row, [&](i64 before, int count, auto place) {
        const i64 words = count * p.move.width.cols.value, share = (p.sharers.quotient(words) / kWarp + 1) * kWarp;
        T *const dst = static_cast<T *>(p.move.dst) + before * p.move.width.cols.value;
        move_rows<false>(p.move, dst, block.col * share, lesser((block.col + 1) * share, words), place);
    });
}

#define GT_SELECT(size)                                                             \
    GT_KERNEL(take_rows_##size, TakeParams, kThreads) { take_rows<Word<size>>(p); } \
    GT_KERNEL(filter_rows_##size, FilterParams, kThreads) { filter_rows<Word<size>>(p); }
GT_EACH_SIZE(GT_SELECT)
GT_SELECT(16)
