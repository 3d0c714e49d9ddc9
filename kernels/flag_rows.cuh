// Threshold by row. Flags start as 0 and any thread may set one, so no row needs a reduction.
#pragma once
#include "numbers.cuh"

enum FlagPath : i64 { kByElement, kByPack, kByRow };

struct FlagRowsParams {
    u8 *dst;
    Matrix x;
    Divisor cols;
    Limit limit;
    FlagPath path;
    Divisor rows;
    i64 slabs;      // threads that share a row, on the path by row
    i64 span;       // elements that a block takes at a time
    i64 span_rows;  // the same in rows, which the block then clears itself; or 0 if a span splits rows
};

template <class T>
GT_DEVICE void flag_span(const FlagRowsParams &p, i64 begin, i64 end) {
    i64 flagged = -1;
    const auto flag = [&](i64 row) {
        if (row != flagged) p.dst[flagged = row] = 1;
    };
    if (p.path == kByPack) {
        constexpr int width = kPackSize / sizeof(T);
        const Wide<T> limit = Wide<T>(p.limit.value);
        const auto load = [&](i64 i) { return Pack<T>::load(static_cast<const T *>(p.x.data) + i * width); };
        block_for(begin / width, end / width, load, [&](i64 i, Pack<T> pack) {
            u32 hits = 0;
            if (p.limit.per_column) {
                i64 col = split(i * width, p.cols).col;
                GT_UNROLL
                for (int k = 0; k < width; k++) {
                    hits |= u32(p.limit.is_below(pack.item[k], col)) << k;
                    if (++col == p.x.cols) col = 0;
                }
            } else {
                GT_UNROLL
                for (int k = 0; k < width; k++) hits |= u32(widen(pack.item[k]) > limit) << k;
            }
            if (hits == 0) return;
            auto at = split(i * width, p.cols);
            const int cols = int(lesser<i64>(p.x.cols, width));
            GT_UNROLL_BY(1)
            for (int in_row = int(lesser<i64>(p.x.cols - at.col, width)); hits != 0; hits >>= in_row, in_row = cols, at.row++) {
                if (hits & ((1 << in_row) - 1)) flag(at.row);
            }
        });
        begin = end / width * width;
    }
    const auto load = [&](i64 i) {
        const auto at = split(i, p.cols);
        return *p.x.at<T>(at.row, at.col);
    };
    block_for(begin, end, load, [&](i64 i, T value) {
        const auto at = split(i, p.cols);
        if (p.limit.is_below(value, at.col)) flag(at.row);
    });
}

template <class T>
GT_DEVICE void flag_rows(const FlagRowsParams &p) {
    if (p.path == kByRow) {
        return grid_each(p.x.rows * p.slabs, [&](i64 i) {
            const auto at = p.slabs == 1 ? Position<i64>{0, i} : split(i, p.rows);  // a slab, and a row of x
            const T *next = p.x.at<T>(at.col, at.row);
            bool any = false;
            const auto walk = [&](const Limit &limit) {
                i64 col = at.row;
                const auto test = [&] { any |= limit.is_below(*next, col), col += p.slabs, next += p.slabs * p.x.col_stride; };
                GT_UNROLL_BY(1)
                while (col < p.x.cols - (kBatch - 1) * p.slabs) {
                    GT_UNROLL
                    for (int k = 0; k < kBatch; k++) test();
                }
                GT_UNROLL_BY(1)
                while (col < p.x.cols) test();
            };
            if (p.limit.per_column) walk(p.limit);
            else walk({p.limit.value, nullptr});
            if (any || p.slabs == 1) p.dst[at.col] = any;
        });
    }
    const i64 count = p.x.rows * p.x.cols;
    for (i64 index = blockIdx.x; index * p.span < count; index += gridDim.x) {
        const i64 stop = lesser((index + 1) * p.span_rows, p.x.rows);
        GT_UNROLL_BY(1)
        for (i64 row = index * p.span_rows + threadIdx.x; row < stop; row += kThreads) p.dst[row] = 0;
        __syncthreads();
        flag_span<T>(p, index * p.span, lesser((index + 1) * p.span, count));
    }
}

#define GT_FLAG_ROWS(T) GT_KERNEL(flag_rows_##T, FlagRowsParams, kThreads) { flag_rows<dtype::T>(p); }
GT_EACH_FLOAT(GT_FLAG_ROWS)

struct ClearParams {
    u8 *dst;
    i64 count;
};

GT_KERNEL(clear_flags, ClearParams, kThreads) {
    grid_each(p.count, [&](i64 i) { p.dst[i] = 0; });
}
