// Picking rows by index or by mask. A mask takes two launches: one finds and counts each chunk's marks, and the
// other writes what they mark.
#pragma once
#include "block.cuh"
#include "fill.cuh"

// Rows of words, as wide as the addresses allow, and the compact place that they are going to.
struct RowMove {
    void *dst;
    Matrix x;
    Divisor cols;  // words in a row
    Axes row;      // the layout of a row, where x.col_stride cannot walk it; otherwise it has no axes
};

// The block writes words [begin, end) of dst. For a word of dst's row r, pick(r, word_in) gives its value, where
// word_in(row) loads that column's word from a row of x.
template <class T, class Pick>
GT_DEVICE void move_rows(const RowMove &move, T *dst, i64 begin, i64 end, Pick pick) {
    if (move.row.count > 0) {
        GT_UNROLL_BY(1)
        for (i64 i = begin + threadIdx.x; i < end; i += kThreads) {
            const auto at = split(i, move.cols);
            dst[i] = pick(at.row, [&](i64 row) { return move.x.at<T>(row, 0)[move.row.offsets(at.col).src]; });
        }
        return;
    }
    const auto load = [&](i64 i) {
        const auto at = split(i, move.cols);
        return pick(at.row, [&](i64 row) { return *move.x.at<T>(row, at.col); });
    };
    block_for(begin, end, load, [&](i64 i, T word) { dst[i] = word; });
}

struct TakeParams {
    RowMove move;
    Integers indices;
    i64 fills;     // whether an index out of bounds gives pattern; if not, it was rewritten after its check
    i64 from_end;  // what is added to a negative index
    u64 pattern;
};

template <class T>
GT_DEVICE void take_rows(const TakeParams &p) {
    constexpr i64 step = kBatch * kThreads;
    const i64 count = p.indices.length * p.move.cols.value;
    const auto pick = [&](i64 row, auto word_in) {
        const i64 given = p.indices[row], index = given < 0 ? given + p.from_end : given;
        const bool exists = u64(index) < u64(p.move.x.rows);
        return exists || !p.fills ? word_in(exists ? index : 0) : repeated<T>(p.pattern);
    };
    for (i64 begin = blockIdx.x * step; begin < count; begin += gridDim.x * step) {
        move_rows(p.move, static_cast<T *>(p.move.dst), begin, lesser(begin + step, count), pick);
    }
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
        const i64 words = count * p.move.cols.value, share = (p.sharers.quotient(words) / kWarp + 1) * kWarp;
        T *const dst = static_cast<T *>(p.move.dst) + before * p.move.cols.value;
        const auto pick = [&](i64 row, auto word_in) { return word_in(place(row)); };
        move_rows(p.move, dst, block.col * share, lesser((block.col + 1) * share, words), pick);
    });
}

#define GT_SELECT(size)                                                             \
    GT_KERNEL(take_rows_##size, TakeParams, kThreads) { take_rows<Word<size>>(p); } \
    GT_KERNEL(filter_rows_##size, FilterParams, kThreads) { filter_rows<Word<size>>(p); }
GT_EACH_SIZE(GT_SELECT)
GT_SELECT(16)
