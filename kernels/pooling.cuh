// Pooling of unmasked tokens. For a mean or a maximum, a unit is 16 bytes' worth of columns in one share of an item's
// tokens, and several threads of a block may take turns at those. Unless that is the whole answer, a second launch
// joins the shares and scales them.
#pragma once
#include "normalize.cuh"

struct PoolParams {
    void *dst;
    Matrix hidden;
    i64 items, item_stride;
    const u8 *mask;
    FoldOptions options;
    Divisor packs, shares;
    i64 depth;  // threads for each unit, a power of two
    i64 is_packed;
    void *partials;  // (items, shares, columns), or null if the first launch writes the results
    i64 *counts;     // (items, shares)
    i64 lanes, normalizes;
};

template <class T, class Visit>
GT_DEVICE void with_pooling(const PoolParams &p, Visit visit) {
    if (int(p.options.kind) == kSum) visit(FloatSum<T>{{p.options}});
    else visit(Extreme<FloatScale<T, 1>>{{p.options}});
}

// Folds every so many tokens of some columns into accs, and gives the number that were not masked.
template <class F, class Acc, int Width>
GT_DEVICE int add_tokens(const PoolParams &p, const F &fold, Acc (&accs)[Width], i64 item, i64 first, i64 left) {
    using T = typename F::In;
    const int apart = int(p.shares.value * p.depth), cols = int(lesser<i64>(p.hidden.cols - left, Width));
    const i64 step = apart * p.hidden.row_stride;
    const T *from = p.hidden.at<T>(first, left) + item * p.item_stride;
    const u8 *flag = p.mask + (item * p.hidden.rows + first);
    int count = 0;
    GT_UNROLL_BY(1)
    for (i64 tokens = p.hidden.rows - first; tokens > 0; tokens -= kBatch * apart, flag += kBatch * apart) {
        const int near = int(lesser<i64>(tokens, kBatch * apart));
        bool wanted[kBatch];
        Pack<T> loaded[kBatch];
        GT_UNROLL
        for (int b = 0; b < kBatch; b++) wanted[b] = b * apart < near && flag[b * apart];
        if (int(p.is_packed)) {
            GT_UNROLL
            for (int b = 0; b < kBatch; b++) loaded[b] = wanted[b] ? Pack<T>::load(from + b * step) : Pack<T>{};
        } else {
            GT_UNROLL
            for (int b = 0; b < kBatch; b++) {
                const T *element = from + b * step;
                GT_UNROLL
                for (int k = 0; k < Width; k++, element += p.hidden.col_stride) {
                    loaded[b].item[k] = wanted[b] && k < cols ? *element : T{};
                }
            }
        }
        from += kBatch * step;
        GT_UNROLL
        for (int b = 0; b < kBatch; b++) {
            if (!wanted[b]) continue;
            count++;
            GT_UNROLL
            for (int k = 0; k < Width; k++) accs[k] = fold.add(accs[k], loaded[b].item[k], 0);
        }
    }
    return count;
}

template <class T>
GT_DEVICE void pool_tokens(const PoolParams &p) {
    constexpr int width = kPackSize / sizeof(T);
    __shared__ u128 room[2 * kThreads];  // no accumulator is over twice the size of its element
    __shared__ int counts[kThreads];
    const int depth = int(p.depth), shift = __ffs(kThreads) - __ffs(depth), at_once = 1 << shift;
    const i64 units = p.items * p.shares.value * p.packs.value;
    with_pooling<T>(p, [&](auto fold) {
        using Acc = decltype(fold.zero());
        Acc *const of_thread = reinterpret_cast<Acc *>(room);
        GT_UNROLL_BY(1)
        for (i64 base = i64(blockIdx.x) * at_once; base < units; base += i64(gridDim.x) * at_once) {
            const i64 unit = base + (threadIdx.x & (at_once - 1));
            const auto pack = split(unit, p.packs), share = split(pack.row, p.shares);
            const i64 first = unit < units ? share.col * depth + (threadIdx.x >> shift) : p.hidden.rows;
            Acc accs[width];
            for (Acc &acc : accs) acc = fold.zero();
            counts[threadIdx.x] = add_tokens(p, fold, accs, share.row, first, pack.col * width);
            GT_UNROLL
            for (int k = 0; k < width; k++) of_thread[threadIdx.x * width + k] = accs[k];
            __syncthreads();
            GT_UNROLL_BY(1)
            for (u32 i = threadIdx.x; i < at_once * width && base + i / width < units; i += kThreads) {
                Acc acc = fold.zero();
                i64 count = 0;
                GT_UNROLL_BY(4)
                for (int turn = 0; turn < kThreads; turn += at_once) {
                    acc = fold.merge(acc, of_thread[turn * width + i]);
                    count += u32(counts[turn + i / width]);
                }
                const auto place = split(base + i / width, p.packs);
                const i64 col = place.col * width + i % width, to = place.row * p.hidden.cols + col;
                if (col >= p.hidden.cols) continue;
                if (p.partials && col == 0) p.counts[place.row] = count;
                if (p.partials) static_cast<Acc *>(p.partials)[to] = acc;
                else static_cast<T *>(p.dst)[to] = count > 0 ? fold.finisher(count)(acc) : T{};
            }
            __syncthreads();
        }
    });
}

template <class T>
GT_DEVICE void join_shares(const PoolParams &p) {
    const Team team(p.lanes);
    const i64 shares = p.shares.value, cols = p.hidden.cols;
    team.each_row(p.items, [&](i64 item, bool exists) {
        const auto each = [&](i64 count, auto visit) {
            GT_UNROLL_BY(1)
            for (i64 i = team.lane; exists && i < count; i += team.lanes) visit(i);
        };
        i64 count = 0;
        each(shares, [&](i64 share) { count += p.counts[item * shares + share]; });
        count = team.reduce(count, Plus{});
        with_pooling<T>(p, [&](auto fold) {
            using Acc = decltype(fold.zero());
            Acc *const accs = static_cast<Acc *>(p.partials) + item * shares * cols;
            T *const dst = static_cast<T *>(p.dst) + item * cols;
            const auto finish = fold.finisher(greater<i64>(count, 1));
            each(cols, [&](i64 col) {
                Acc acc = fold.zero();
                GT_UNROLL_BY(4)
                for (i64 share = 0; share < shares; share++) acc = fold.merge(acc, accs[share * cols + col]);
                if (count == 0) acc = {};
                // The first share's place takes the merge of all. Only this thread reads it again.
                if (p.normalizes) accs[col] = acc;
                else dst[col] = finish(acc);
            });
            if (p.normalizes) write_unit_row(team, dst, exists ? cols : 0, [&](i64 col) { return value_of(accs[col]); });
        });
    });
}

#define GT_POOL(T)                                                                               \
    GT_KERNEL(pool_tokens_##T, PoolParams, GT_ROOMY(kThreads)) { pool_tokens<dtype::T>(p); } \
    GT_KERNEL(join_shares_##T, PoolParams, GT_ROOMY(kThreads)) { join_shares<dtype::T>(p); }
GT_EACH_FLOAT(GT_POOL)

struct PickTokensParams {
    void *dst;
    Matrix hidden;
    i64 size;
    i64 items, item_stride;
    const u8 *mask;
    i64 picks_last;
    i64 lanes;
};

// A team finds an item's first or last token, and copies it.
GT_KERNEL(pick_tokens, PickTokensParams, kThreads) {
    const Team team(p.lanes);
    const i64 tokens = p.hidden.rows;
    team.each_row(p.items, [&](i64 item, bool exists) {
        i64 rank = 0;  // which no token has
        GT_UNROLL_BY(4)
        for (i64 token = team.lane; token < (exists ? tokens : 0); token += team.lanes) {
            if (p.mask[item * tokens + token]) rank = greater(rank, p.picks_last ? token + 1 : tokens - token);
        }
        rank = team.reduce(rank, Greatest{});
        const i64 start = item * p.item_stride + (p.picks_last ? rank - 1 : tokens - rank) * p.hidden.row_stride;
        GT_UNROLL_BY(1)
        for (i64 col = team.lane; exists && col < p.hidden.cols; col += team.lanes) {
            const u64 bits = rank == 0 ? 0 : load_bits(p.hidden.data, start + col * p.hidden.col_stride, p.size);
            store_bits(p.dst, item * p.hidden.cols + col, p.size, bits);
        }
    });
}
