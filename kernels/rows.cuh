// Writing a compact table row by row. What a row's words have in common, such as where they come from, is worked out
// once and kept in shared memory, so that a word costs a 32-bit division and a load.
#pragma once
#include "fill.cuh"

constexpr int kStepWords = 8192;  // half of what a SmallDivisor takes
constexpr int kSpanBytes = 16384;  // that a block writes at a time, if there are enough to fill the device

struct RowWidth {
    Divisor cols;       // words in a row
    SmallDivisor step;  // the same, up to kStepWords

    // The column by which step counts a word. A wider row acts as one of kStepWords, which starts there or ends where it does.
    GT_DEVICE int lead(i64 col) const { return int(greater<i64>(step.value - (cols.value - col), 0)); }

    // As split by step, in an instruction less: the column is the quotient's fraction, scaled up again.
    GT_DEVICE Position<int> place(int index) const {
        const uint2 quotient = multiply_wide(2 * index, u32(step.magic));
        return {int(quotient.y), int(multiply_high(quotient.x, u32(step.value)))};
    }
};

// A run of a row's columns, as block_rows counts them.
struct Columns {
    int first, count;

    static GT_DEVICE int clamped(i64 col) { return int(greater<i64>(lesser<i64>(col, kStepWords), 0)); }
    static GT_DEVICE Columns between(i64 begin, i64 end) { return {clamped(begin), clamped(greater(begin, end)) - clamped(begin)}; }
    GT_DEVICE bool holds(int col) const { return u32(col - first) < u32(count); }
};

// The address that is a number of strides, of so many words, further on.
template <class T>
GT_DEVICE const T *after(const T *start, i64 stride, u32 count) {
    return reinterpret_cast<const T *>(stepped(reinterpret_cast<const char *>(start), stride * i64(sizeof(T)), count));
}

// The block calls use(i, row, col, load(row, col)) for each word i in [begin, end), up to Rows rows at a time.
// row is what describe(index, skipped) gave for the word's row, and col counts from its first skipped words.
template <int Rows, int Threads = kThreads, class Describe, class Load, class Use>
GT_DEVICE void block_rows(const RowWidth &width, i64 begin, i64 end, Describe describe, Load load, Use use) {
    using Row = decltype(describe(begin, begin));
    __shared__ Row rows[Rows + 1];
    const int cols = int(width.step.value), step = lesser(Rows * cols, kStepWords);
    GT_UNROLL_BY(1)
    for (; begin < end; begin += step) {
        const auto first = split(begin, width.cols);
        const int lead = width.lead(first.col);
        const int count = int(lesser<i64>(step, end - begin)), last = width.step.quotient(lead + count - 1);
        GT_UNROLL_BY(1)
        for (int r = threadIdx.x; r <= last; r += Threads) rows[r] = describe(first.row + r, r == 0 ? first.col - lead : 0);
        __syncthreads();

        int i = threadIdx.x;
        GT_UNROLL_BY(1)
        for (; i + (kBatch - 1) * Threads < count; i += kBatch * Threads) {
            decltype(load(rows[0], i)) loaded[kBatch];
            Position<int> at[kBatch];
            GT_UNROLL
            for (int k = 0; k < kBatch; k++) {
                at[k] = width.place(lead + i + k * Threads);
                loaded[k] = load(rows[at[k].row], at[k].col);
            }
            GT_UNROLL
            for (int k = 0; k < kBatch; k++) use(begin + i + k * Threads, rows[at[k].row], at[k].col, loaded[k]);
        }
        GT_UNROLL_BY(1)
        for (; i < count; i += Threads) {
            const auto at = width.place(lead + i);
            use(begin + i, rows[at.row], at.col, load(rows[at.row], at.col));
        }
        __syncthreads();
    }
}

// The grid calls visit(begin, end) for each span of [0, count).
template <class Visit>
GT_DEVICE void each_span(i64 count, i64 span, Visit visit) {
    GT_UNROLL_BY(1)
    for (i64 begin = blockIdx.x * span; begin < count; begin += gridDim.x * span) visit(begin, lesser(begin + span, count));
}

// Rows of words, as wide as the addresses allow, and the compact place that they are going to.
struct RowMove {
    void *dst;
    Matrix x;
    RowWidth width;
    u64 pattern;  // for rows that have no source
    Axes row;     // the layout of a row, where x.col_stride cannot walk it; otherwise it has no axes
};

// The block writes words [begin, end) of dst, whose row r is row source(r) of x. With Fills, -1 stands for the pattern.
template <bool Fills, class T, class Source>
GT_DEVICE void move_rows(const RowMove &move, T *dst, i64 begin, i64 end, Source source) {
    if (move.row.count > 0) {
        GT_UNROLL_BY(1)
        for (i64 i = begin + threadIdx.x; i < end; i += kThreads) {
            const auto at = split(i, move.width.cols);
            const i64 row = source(at.row);
            dst[i] = Fills && row < 0 ? repeated<T>(move.pattern) : move.x.at<T>(row, 0)[move.row.offsets(at.col).src];
        }
        return;
    }
    const auto start_of = [&](i64 index, i64 skipped) {
        const i64 row = source(index);
        return Fills && row < 0 ? nullptr : move.x.at<T>(row, skipped);
    };
    const auto load = [&](const T *start, int col) {
        return Fills && !start ? repeated<T>(move.pattern) : *after(start, move.x.col_stride, col);
    };
    block_rows<kBatch * kThreads>(move.width, begin, end, start_of, load, [&](i64 i, const T *, int, T word) { dst[i] = word; });
}
