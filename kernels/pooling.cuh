// Pooling of unmasked tokens. For a mean, a thread adds up 16 bytes' worth of columns over every n-th token of an item.
// Unless that is the whole answer, a second launch joins the n shares and scales them.
#pragma once
#include "normalize.cuh"

struct MeanPoolParams {
    void *dst;
    Matrix hidden;
    i64 items, item_stride;
    const u8 *mask;
    Divisor packs, shares;
    i64 is_packed;
    double *sums;  // (items, shares, columns), or null if the first launch writes the means
    i64 *counts;   // (items, shares)
    i64 lanes, normalizes;
};

template <class T>
GT_DEVICE void sum_tokens(const MeanPoolParams &p) {
    constexpr int width = kPackSize / sizeof(T);
    const i64 tokens = p.hidden.rows, shares = p.shares.value;
    grid_each(p.items * shares * p.packs.value, [&](i64 index) {
        const auto pack = split(index, p.packs), share = split(pack.row, p.shares);
        const i64 left = pack.col * width, cols = p.hidden.cols - left;
        const auto load = [&](i64 token) {
            const T *const from = p.hidden.at<T>(token, left) + share.row * p.item_stride;
            if (p.is_packed) return Pack<T>::load(from);
            Pack<u64> halves = {};
            GT_UNROLL_BY(2)
            for (int k = 0; k < lesser<i64>(cols, width); k++) {
                const u64 element = load_bits(from, k * p.hidden.col_stride, sizeof(T));
                const u64 bits = element << (8 * sizeof(T) * k % 64);
                halves.item[0] |= k < width / 2 ? bits : 0;
                halves.item[1] |= k < width / 2 ? 0 : bits;
            }
            return Pack<T>{halves.word};
        };
        Total<T> totals[width] = {};
        i64 count = 0;
        GT_UNROLL_BY(1)
        for (i64 first = share.col; first < tokens; first += kBatch * shares) {
            bool wanted[kBatch];
            Pack<T> loaded[kBatch] = {};
            GT_UNROLL
            for (int b = 0; b < kBatch; b++) {
                wanted[b] = first + b * shares < tokens && p.mask[share.row * tokens + first + b * shares];
            }
            GT_UNROLL
            for (int b = 0; b < kBatch; b++) {
                if (wanted[b]) loaded[b] = load(first + b * shares);
            }
            GT_UNROLL
            for (int b = 0; b < kBatch; b++) {
                if (!wanted[b]) continue;
                count++;
                GT_UNROLL
                for (int k = 0; k < width; k++) totals[k] = totals[k] + Total<T>::of(widen(loaded[b].item[k]));
            }
        }
        if (p.sums && left == 0) p.counts[pack.row] = count;
        const double divisor = double(greater<i64>(count, 1));
        GT_UNROLL
        for (int k = 0; k < width; k++) {
            const i64 to = pack.row * p.hidden.cols + left + k;
            if (k < cols && p.sums) p.sums[to] = totals[k].value();
            else if (k < cols) static_cast<T *>(p.dst)[to] = convert<T>(totals[k].value() / divisor);
        }
    });
}

template <class T>
GT_DEVICE void finish_means(const MeanPoolParams &p) {
    const Team team(p.lanes);
    const i64 shares = p.shares.value, cols = p.hidden.cols;
    team.each_row(p.items, [&](i64 item, bool exists) {
        const auto each = [&](i64 count, auto visit) {
            GT_UNROLL_BY(1)
            for (i64 i = team.lane; exists && i < count; i += team.lanes) visit(i);
        };
        i64 count = 0;
        each(shares, [&](i64 share) { count += p.counts[item * shares + share]; });
        const double divisor = double(greater<i64>(team.reduce(count, Plus{}), 1));

        // The first share's place takes the sum of all. Only this thread reads it again.
        double *const sums = p.sums + item * shares * cols;
        each(cols, [&](i64 col) {
            Total<T> total = {};
            GT_UNROLL_BY(4)
            for (i64 share = 0; share < shares; share++) total = total + Total<T>::of(sums[share * cols + col]);
            sums[col] = total.value();
        });
        T *const dst = static_cast<T *>(p.dst) + item * cols;
        if (p.normalizes) write_unit_row(team, dst, exists ? cols : 0, [&](i64 col) { return sums[col]; });
        else each(cols, [&](i64 col) { dst[col] = convert<T>(sums[col] / divisor); });
    });
}

#define GT_POOL(T)                                                                           \
    GT_KERNEL(sum_tokens_##T, MeanPoolParams, GT_ROOMY(kThreads)) { sum_tokens<dtype::T>(p); } \
    GT_KERNEL(finish_means_##T, MeanPoolParams, GT_ROOMY(kThreads)) { finish_means<dtype::T>(p); }
GT_EACH_FLOAT(GT_POOL)

enum PoolMode : i64 { kPoolMean, kPoolMax, kPoolFirst, kPoolLast };

struct PickTokensParams {
    PoolMode mode;
    void *dst;
    Matrix hidden;
    i64 size;
    Order order;
    i64 items, item_stride;
    const u8 *mask;
    i64 lanes;  // the columns in a slab, a power of two
    Divisor slabs;
};

// The other modes. A block takes a slab of an item's columns, and finds the highest key among its tokens: that of a
// value, or else of a place. No token has the key 0.
GT_KERNEL(pick_tokens, PickTokensParams, kThreads) {
    __shared__ u64 keys[kThreads];
    const Team team(p.lanes);
    const int shift = __ffs(team.lanes) - 1, size = int(p.size);
    const i64 tokens = p.hidden.rows;
    for (i64 slab = blockIdx.x; slab < p.items * p.slabs.value; slab += gridDim.x) {
        const auto at = split(slab, p.slabs);
        const i64 col = at.col * team.lanes + team.lane, stop = col < p.hidden.cols ? tokens : 0;
        const auto bits = [&](i64 token) {
            const i64 index = at.row * p.item_stride + token * p.hidden.row_stride + col * p.hidden.col_stride;
            return load_bits(p.hidden.data, index, size);
        };
        u64 best = 0;
        GT_UNROLL_BY(2)
        for (i64 token = threadIdx.x >> shift; token < stop; token += kThreads >> shift) {
            if (!p.mask[at.row * tokens + token]) continue;
            if (p.mode == kPoolMax) best = greater(best, p.order.key<false>(bits(token), size));
            else best = greater<u64>(best, p.mode == kPoolFirst ? tokens - token : token + 1);
        }
        keys[threadIdx.x] = best;
        __syncthreads();
        if (threadIdx.x < team.lanes && col < p.hidden.cols) {
            GT_UNROLL_BY(1)
            for (int other = team.lane; other < kThreads; other += team.lanes) best = greater(best, keys[other]);
            if (best != 0 && p.mode == kPoolMax) best = p.order.element(best, size);
            else if (best != 0) best = bits(p.mode == kPoolFirst ? tokens - best : best - 1);
            store_bits(p.dst, at.row * p.hidden.cols + col, size, best);
        }
        __syncthreads();
    }
}
