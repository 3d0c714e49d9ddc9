// Softmax. A team holds a piece of a row in registers. A row of one piece is read once. A wider row takes
// three launches: one measures each piece, one joins a row's measures, and one writes.
#pragma once
#include "block.cuh"
#include "numbers.cuh"

constexpr int kHeldPerThread = 8;

// The sum of exp(x - peak).
struct Measure {
    double peak, sum;
};

enum SoftmaxPass : i64 { kWholeRow, kMeasurePieces, kWritePieces };

struct SoftmaxParams {
    void *dst;
    Matrix x;
    i64 lanes;
    Divisor pieces;  // in a row
    SoftmaxPass pass;
    Measure *of_piece, *of_row;
};

GT_DEVICE float exponential(float x) { return expf(x); }
GT_DEVICE double exponential(double x) { return exp(x); }

// Peaks start here and not at -inf, so that a piece of -inf alone sums to 0 and not to NaN.
template <class Real>
constexpr Real kLowest = Real(sizeof(Real) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023);

template <class T>
GT_DEVICE void softmax(const SoftmaxParams &p) {
    using Real = Wide<T>;
    const Team team(p.lanes);
    team.each_row(p.x.rows * p.pieces.value, [&](i64 piece, bool exists) {
        const auto at = split(piece, p.pieces);
        const i64 first = at.col * team.lanes * kHeldPerThread + team.lane, stop = exists ? p.x.cols : 0;
        Real held[kHeldPerThread], peak = kLowest<Real>, sum = 0;
        GT_UNROLL
        for (int k = 0; k < kHeldPerThread; k++) {
            const i64 col = first + k * team.lanes;
            held[k] = col < stop ? widen(*p.x.at<T>(at.row, col)) : Real(__uint_as_float(0xff800000));
            peak = greater(peak, held[k]);
        }
        // Where there are several pieces a team is a whole block, so its piece exists.
        peak = p.pass == kWritePieces ? Real(p.of_row[at.row].peak) : team.reduce(peak, Greatest{});
        GT_UNROLL
        for (int k = 0; k < kHeldPerThread; k++) sum += held[k] = exponential(held[k] - peak);
        sum = p.pass == kWritePieces ? Real(p.of_row[at.row].sum) : team.reduce(sum, Plus{});
        if (p.pass == kMeasurePieces) {
            if (team.lane == 0) p.of_piece[piece] = {peak, sum};
            return;
        }
        const Real scale = 1 / sum;
        GT_UNROLL
        for (int k = 0; k < kHeldPerThread; k++) {
            const i64 col = first + k * team.lanes;
            if (col < stop) static_cast<T *>(p.dst)[at.row * p.x.cols + col] = convert<T>(held[k] * scale);
        }
    });
}

#define GT_SOFTMAX(T) GT_KERNEL(softmax_##T, SoftmaxParams, kThreads) { softmax<dtype::T>(p); }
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
        if (exists && team.lane == 0) p.of_row[row] = {peak, sum};
    });
}
