// Softmax down each segment. The pieces of long ones are measured as a reduction's are folded. The launch that takes
// the segments writes the rows that lie in no whole piece, and a last one writes the pieces of level 0.
#pragma once
#include "segments.cuh"
#include "softmax.cuh"

struct SegmentSoftmaxParams {
    void *dst;
    Matrix x;
    Measure *of_segment;  // for each column, in the slot of a long segment's first piece
    i64 writes_pieces;
    SegmentWalk walk;
};

// Walks a lane's loose rows of one column. Only listed rows need a multiplication to be found.
template <class T, bool IsListed>
struct ColumnWalk {
    const SegmentSoftmaxParams &p;
    T *at;
    i64 position, row_stride, step;

    GT_DEVICE ColumnWalk(const SegmentSoftmaxParams &params, T *column, i64 stride, i64 first)
        : p(params), at(IsListed ? column : column + first * stride), position(first), row_stride(stride) {
        step = opaque(u32(p.walk.lanes) * stride * i64(sizeof(T)));
    }

    GT_DEVICE T &row() const { return *in_global(IsListed ? at + p.walk.bounds.listed_row(position) * row_stride : at); }
    GT_DEVICE void move_on() {
        if constexpr (IsListed) position += u32(p.walk.lanes);
        else advance(at, step);
    }
};

// A lane holds its first rows in registers, so those are read once and take one exponential. Listed rows are not
// held, since finding each takes too much code to repeat.
template <class T, bool IsListed>
GT_DEVICE void softmax_task(const SegmentSoftmaxParams &p, const Team &team, const Task &task) {
    using Real = Wide<T>;
    constexpr int kHeld = IsListed ? 0 : 96 / sizeof(Real);
    const int loose = p.walk.loose_rows(task), own = (loose + team.lanes - 1 - team.lane) >> int(p.walk.lane_bits);
    const i64 first = task.span.end - (loose - team.lane);
    ColumnWalk<const T, IsListed> from(p, p.x.at<T>(0, task.col), p.x.row_stride, first);
    Real held[kHeld + 1];  // an array cannot be empty
    const auto each_held = [&](auto visit) {
        GT_UNROLL
        for (int some = 0; some < kHeld; some += kBatch) {
            if (some >= own) break;
            visit(some);
        }
    };
    const auto each_later = [&](auto visit) {
        auto later = from;
        GT_UNROLL_BY(1)
        for (int left = own; left > kHeld; left--, later.move_on()) visit(widen(later.row()));
    };
    const auto whole = [&] { return p.of_segment + (task.segment.begin >> p.walk.of_level[0].shift) * p.x.cols + task.col; };

    Real peak = kLowest<Real>;
    each_held([&](int some) {
        GT_UNROLL
        for (int k = some; k < some + kBatch; k++, from.move_on()) {
            held[k] = widen(k == some || k < own ? from.row() : minus_infinity<T>());
        }
        GT_UNROLL
        for (int k = some; k < some + kBatch; k++) peak = fmax(peak, held[k]);
    });
    const bool measures = !int(p.writes_pieces);
    if (measures) {
        p.walk.each_partial<Measure>(team, task, [&](Measure part) { peak = fmax(peak, Real(part.peak)); });
        each_later([&](Real x) { peak = fmax(peak, x); });
        if (team.lanes > 1) peak = team.reduce(peak, Greatest{});
    } else if (task.exists) {
        peak = Real(whole()->peak);
    }

    double sum = 0;
    each_held([&](int some) {
        GT_UNROLL
        for (int k = some; k < some + kBatch; k++) held[k] = exponential_for<T>(held[k] - peak);
        sum += (held[some] + held[some + 1]) + (held[some + 2] + held[some + 3]);
    });
    if (measures) {
        p.walk.each_partial<Measure>(team, task, [&](Measure part) { sum += part.sum * exponential(Real(part.peak) - peak); });
        each_later([&](Real x) { sum += exponential_for<T>(x - peak); });
        if (team.lanes > 1) sum = team.reduce(sum, Plus{});
        if (int(p.walk.takes_pieces)) {
            if (task.exists && team.lane == 0) p.walk.partial_of<Measure>(task) = {peak, sum};
            return;
        }
        if (p.walk.has_pieces(task) && team.lane == 0) *whole() = {peak, sum};
    } else if (task.exists) {
        sum = whole()->sum;
    }

    const Real scale = 1 / Real(sum);
    ColumnWalk<T, IsListed> to(p, static_cast<T *>(p.dst) + task.col, p.x.cols, first);
    each_held([&](int some) {
        GT_UNROLL
        for (int k = some; k < some + kBatch; k++, to.move_on()) {
            if (k == some || k < own) to.row() = convert<T>(held[k] * scale);
        }
    });
    each_later([&](Real x) { to.row() = convert<T>(exponential_for<T>(x - peak) * scale), to.move_on(); });
}

template <class T>
GT_DEVICE void segment_softmax(const SegmentSoftmaxParams &p) {
    const Team team(p.walk.lanes);
    const Task task = p.walk.task();
    if (p.walk.bounds.order) softmax_task<T, true>(p, team, task);
    else softmax_task<T, false>(p, team, task);
}

#define GT_SEGMENT_SOFTMAX(T) \
    GT_KERNEL(segment_softmax_##T, SegmentSoftmaxParams, GT_ROOMY(kThreads)) { segment_softmax<dtype::T>(p); }
GT_EACH_FLOAT(GT_SEGMENT_SOFTMAX)
