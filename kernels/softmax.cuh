// Softmax. A team holds a piece of a row in registers. A row of one piece is read once. A wider row takes
// three launches: one measures each piece, one joins a row's measures, and one writes.
#pragma once
#include "block.cuh"
#include "numbers.cuh"

constexpr int kHeldBytes = 32;  // of input, by each thread

// The sum of exp(x - peak).
struct Measure {
    double peak, sum;
};

// What turns an element into its result: exp(x - peak) * scale.
struct Scaling {
    double peak, scale;
};

enum SoftmaxPass : i64 { kWholeRow, kMeasurePieces, kWritePieces };

struct SoftmaxParams {
    void *dst;
    Matrix x;
    i64 lanes, held;  // threads in a team, and the most elements that one has
    Divisor pieces;  // in a row
    SoftmaxPass pass;
    Measure *of_piece;
    Scaling *of_row;
};

GT_DEVICE float exponential(float x) { return expf(x); }
GT_DEVICE double exponential(double x) { return exp(x); }

// Peaks start here and not at -inf, so that a piece of -inf alone sums to 0 and not to NaN.
template <class Real>
constexpr Real kLowest = Real(sizeof(Real) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023);

template <class T>
GT_DEVICE T minus_infinity() {
    if constexpr (sizeof(T) == 2) return T(kSame<T, float16> ? 0xfc00 : 0xff80);
    else return __uint_as_float(0xff800000);
}

// Rounding the exponent costs up to 4e-6 of the result, which 16 bits cannot show.
template <class T, class Real>
GT_DEVICE Real exponential_for(Real x) {
    if constexpr (sizeof(T) == 2) return rough_exp2(x * 0x1.715476p0f);
    else return exponential(x);
}

// A thread's elements are a warp apart, or a team if that is less. IsPlain says that they are a warp apart in memory
// too, which makes their offsets constants.
template <class T, bool IsPlain>
GT_DEVICE void softmax(const SoftmaxParams &p) {
    using Real = Wide<T>;
    constexpr int most = kHeldBytes / sizeof(T);
    const Team team(IsPlain ? greater(int(p.lanes), kWarp) : p.lanes);  // which unrolls its shuffles
    const int pass = int(p.pass), apart = IsPlain ? kWarp : lesser(team.lanes, kWarp);
    // Narrow rows leave out the quarters of a thread's share that no thread has.
    const auto each = [&](auto visit) {
        GT_UNROLL
        for (int k = 0; k < most; k++) {
            if (!IsPlain && k > 0 && k % (most / 4) == 0 && k >= int(p.held)) break;
            visit(k);
        }
    };
    team.each_row(p.x.rows * p.pieces.value, [&](i64 piece, bool exists) {
        const auto at = pass == kWholeRow ? Position<i64>{piece, 0} : split(piece, p.pieces);
        const i64 first = at.col * (kWarp * most) + (u32(team.lane) / kWarp * (kWarp * most) + u32(team.lane) % kWarp);
        const int left = exists ? int(lesser<i64>(p.x.cols - first, most * kWarp)) : 0;
        const T *from = IsPlain ? p.x.at<T>(at.row, 0) + first : p.x.at<T>(at.row, first);
        T loaded[most];
        each([&](int k) {
            loaded[k] = minus_infinity<T>();
            if (k * apart < left) loaded[k] = *from;
            from += IsPlain ? kWarp : apart * p.x.col_stride;
        });
        Real held[most], peak = kLowest<Real>, sum = 0;
        // The last pass over a wide row knows its measure. Only the plain kernel gains by a loop that leaves it out.
        const auto set_each = [&](auto value, auto measure) {
            if (IsPlain && pass == kWritePieces) each([&](int k) { held[k] = value(k); });
            else each([&](int k) { measure(held[k] = value(k)); });
        };
        set_each([&](int k) { return widen(loaded[k]); }, [&](Real x) { peak = fmax(peak, x); });
        if (pass != kWritePieces) peak = team.reduce(peak, [](Real a, Real b) { return fmax(a, b); });
        else if (exists) peak = Real(p.of_row[at.row].peak);
        set_each([&](int k) { return exponential_for<T>(held[k] - peak); }, [&](Real x) { sum += x; });
        if (pass != kWritePieces) sum = team.reduce(sum, Plus{});
        if (pass == kMeasurePieces) {
            if (exists && team.lane == 0) p.of_piece[piece] = {peak, sum};
            return;
        }
        const Real scale = pass == kWholeRow ? 1 / sum : exists ? Real(p.of_row[at.row].scale) : 0;
        T *const to = static_cast<T *>(p.dst) + (at.row * p.x.cols + first);
        each([&](int k) {
            const T result = convert<T>(held[k] * scale);
            if (k * apart < left) to[u32(k * apart)] = result;
        });
    });
}

#define GT_SOFTMAX(T)                                                                  \
    GT_KERNEL(softmax_##T, SoftmaxParams, kThreads) {                        \
        if (int(p.lanes) >= kWarp && p.x.col_stride == 1) softmax<dtype::T, true>(p); \
        else softmax<dtype::T, false>(p);                                              \
    }
GT_EACH_FLOAT(GT_SOFTMAX)

GT_KERNEL(join_measures, SoftmaxParams, kThreads) {
    const Team team(p.lanes);
    team.each_row(p.x.rows, [&](i64 row, bool exists) {
        const i64 first = row * p.pieces.value + team.lane, stop = exists ? (row + 1) * p.pieces.value : 0;
        double peak = kLowest<double>, sum = 0;
        for (i64 i = first; i < stop; i += team.lanes) peak = greater(peak, p.of_piece[i].peak);
        peak = team.reduce(peak, Greatest{});
        GT_UNROLL_BY(1)
        for (i64 i = first; i < stop; i += team.lanes) {
            sum += p.of_piece[i].sum * exp(p.of_piece[i].peak - peak);
        }
        sum = team.reduce(sum, Plus{});
        if (exists && team.lane == 0) p.of_row[row] = {peak, 1 / sum};
    });
}
