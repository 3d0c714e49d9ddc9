// Running sums, and evenly spaced numbers.
#pragma once
#include "axes.cuh"
#include "block.cuh"
#include "folds.cuh"

constexpr int kScanSteps = 32;  // elements that each lane of a team takes from a piece

// A team of 1 to 32 lanes walks a piece of a line. Lines of several pieces take a launch for the pieces' totals, whose
// own running sums are then where the pieces start.
struct ScanParams {
    void *dst;  // null while only the totals are wanted
    const void *src;
    DType src_type, dst_type;
    i64 src_size;
    u64 sign_bit, highest_byte;  // of integers and bools
    i64 is_float;
    i64 length, dst_stride, src_stride;
    i64 lanes, pieces;
    Divisor lines;
    u64 *totals;  // a double or an integer for each piece and line, with the lines innermost
    Axes starts;
};

struct IntegerScan {
    using Acc = u64;

    static GT_DEVICE Acc load(const ScanParams &p, i64 at) {
        const u64 bits = load_bits(p.src, at, p.src_size);
        return ((p.src_size == 1 ? lesser(bits, p.highest_byte) : bits) ^ p.sign_bit) - p.sign_bit;
    }
    static GT_DEVICE void store(const ScanParams &p, i64 at, Acc sum) { static_cast<u64 *>(p.dst)[at] = sum; }
    static GT_DEVICE u64 to_total(Acc sum) { return sum; }
    static GT_DEVICE Acc from_total(u64 bits) { return bits; }
    static GT_DEVICE Acc of_lane(Acc sum, int lane) { return __shfl_sync(kWholeWarp, sum, lane); }
};

struct FloatScan {
    using Acc = Total<double>;

    static GT_DEVICE Acc load(const ScanParams &p, i64 at) {
        double x;
        with_float(p.src_type, [&](auto type) { x = widen(static_cast<const decltype(type) *>(p.src)[at]); });
        return Acc::of(x);
    }
    static GT_DEVICE void store(const ScanParams &p, i64 at, Acc sum) {
        const double value = sum.value();
        with_float(p.dst_type, [&](auto type) {
            static_cast<decltype(type) *>(p.dst)[at] = convert<decltype(type)>(value);
        });
    }
    static GT_DEVICE u64 to_total(Acc sum) { return __double_as_longlong(sum.value()); }
    static GT_DEVICE Acc from_total(u64 bits) { return Acc::of(from_bits<double>(bits)); }
    static GT_DEVICE Acc of_lane(Acc sum, int lane) {
        return {__shfl_sync(kWholeWarp, sum.sum, lane), __shfl_sync(kWholeWarp, sum.lost, lane)};
    }
};

template <class Scan>
GT_DEVICE void scan_lines(const ScanParams &p) {
    const Team team(p.lanes);
    const int own = threadIdx.x % kWarp, last = own | (team.lanes - 1);
    const int piece_length = int(lesser<i64>(p.length, team.lanes * kScanSteps));
    team.each_row(p.pieces * p.lines.value, [&](i64 piece, bool exists) {
        const auto at = split(piece, p.lines);
        const Offsets start = p.starts.offsets(at.col);
        auto before = Scan::from_total(exists && p.dst && at.row > 0 ? p.totals[piece - p.lines.value] : 0);
        GT_UNROLL_BY(1)
        for (int done = 0; done < piece_length; done += team.lanes) {
            const i64 i = at.row * piece_length + done + team.lane;
            const bool inside = exists && i < p.length;
            auto sum = inside ? Scan::load(p, start.src + i * p.src_stride) : Scan::from_total(0);
            GT_UNROLL_BY(1)
            for (int gap = 1; gap < team.lanes; gap *= 2) {
                const auto earlier = Scan::of_lane(sum, (own - gap) & (kWarp - 1));
                if (team.lane >= gap) sum = earlier + sum;
            }
            sum = before + sum;
            if (inside && p.dst) Scan::store(p, start.dst + i * p.dst_stride, sum);
            before = Scan::of_lane(sum, last);
        }
        if (exists && !p.dst && team.lane == 0) p.totals[piece] = Scan::to_total(before);
    });
}

GT_KERNEL(scan_pieces, ScanParams, kThreads) {
    if (p.is_float) scan_lines<FloatScan>(p);
    else scan_lines<IntegerScan>(p);
}

// As core.RangePlan.
struct ArangeParams {
    void *dst;
    DType dst_type;
    i64 size, is_float, length;
    u64 first, second, step;
};

GT_KERNEL(arange, ArangeParams, kThreads) {
    grid_each(p.length, [&](i64 i) {
        if (!p.is_float) return store_bits(p.dst, i, p.size, p.first + u64(i) * p.step);
        with_float(p.dst_type, [&](auto type) {
            using T = decltype(type);
            const Wide<T> given = from_bits<double>(i == 1 ? p.second : p.first), step = from_bits<double>(p.step);
            static_cast<T *>(p.dst)[i] = convert<T>(i < 2 ? given : given + Wide<T>(i) * step);
        });
    });
}
