// Work that a block does together. Every thread of the block must reach each of these calls.
#pragma once
#include "common.cuh"

constexpr int kWarp = 32;
constexpr int kWarps = kThreads / kWarp;
constexpr u32 kWholeWarp = 0xffffffff;

struct Plus {
    template <class T>
    GT_DEVICE T operator()(T a, T b) const { return a + b; }
};

struct Least {
    template <class T>
    GT_DEVICE T operator()(T a, T b) const { return lesser(a, b); }
};

struct Greatest {
    template <class T>
    GT_DEVICE T operator()(T a, T b) const { return greater(a, b); }
};

// Combines the values of each team of neighbouring threads, in a fixed order. lanes is a power of two.
template <class T, class Combine>
GT_DEVICE T team_reduce(T value, int lanes, Combine combine) {
    __shared__ T of_warp[kWarps];
    for (int step = lesser(lanes, kWarp) / 2; step > 0; step /= 2) {
        value = combine(value, __shfl_xor_sync(kWholeWarp, value, step));
    }
    if (lanes <= kWarp) return value;
    if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
    __syncthreads();
    const int first = (int(threadIdx.x) & -lanes) / kWarp;
    value = of_warp[first];
    GT_UNROLL_BY(1)
    for (int warp = 1; warp < lanes / kWarp; warp++) value = combine(value, of_warp[first + warp]);
    __syncthreads();
    return value;
}

template <class T, class Combine>
GT_DEVICE T block_reduce(T value, Combine combine) {
    return team_reduce(value, kThreads, combine);
}

template <class T>
struct Prefix {
    T before, total;
};

// Adds up a value for each of the first Lanes lanes, up to and including this one.
template <int Lanes = kWarp, class T>
GT_DEVICE T warp_scan(T through) {
    GT_UNROLL
    for (u32 step = 1; step < Lanes; step *= 2) {
        const T earlier = __shfl_up_sync(kWholeWarp, through, step);
        if (threadIdx.x % kWarp >= step) through += earlier;
    }
    return through;
}

// Adds up a value for each warp, which its last lane holds.
template <class T>
GT_DEVICE Prefix<T> scan_warps(T value) {
    __shared__ T of_warp[kWarps];
    if (threadIdx.x % kWarp == kWarp - 1) of_warp[threadIdx.x / kWarp] = value;
    __syncthreads();
    const T own = of_warp[threadIdx.x % kWarps], through = warp_scan<kWarps>(own);
    __syncthreads();
    return {__shfl_sync(kWholeWarp, through - own, threadIdx.x / kWarp), __shfl_sync(kWholeWarp, through, kWarps - 1)};
}

// Adds up a value for each thread.
template <class T>
GT_DEVICE Prefix<T> block_scan(T value) {
    const T through = warp_scan(value);
    const Prefix<T> warps = scan_warps(through);
    return {warps.before + through - value, warps.total};
}

// Counts the i in [0, count) that pass a test, given that those come first.
template <class Test>
GT_DEVICE i64 count_leading(i64 count, Test passes) {
    for (i64 found = 0;;) {
        const i64 i = found + threadIdx.x;
        const int passed = __syncthreads_count(i < count && passes(i));
        found += passed;
        if (passed < kThreads) return found;
    }
}

// The threads that share one row of a matrix.
struct Team {
    int lanes, lane;

    GT_DEVICE explicit Team(i64 size) : lanes(int(size)), lane(int(threadIdx.x) & (lanes - 1)) {}

    // Calls visit(row, exists) with the whole block converged, so some teams get a row that does not exist.
    template <class Visit>
    GT_DEVICE void each_row(i64 rows, Visit visit) const {
        const int shift = __ffs(lanes) - 1;
        const u32 teams = blockDim.x >> shift;
        GT_UNROLL_BY(1)
        for (i64 first = u64(blockIdx.x) * teams; first < rows; first += u64(gridDim.x) * teams) {
            const i64 row = first + (threadIdx.x >> shift);
            visit(row, row < rows);
        }
    }

    template <class T, class Combine>
    GT_DEVICE T reduce(T value, Combine combine) const { return team_reduce(value, lanes, combine); }
};
