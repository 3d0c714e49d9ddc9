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

template <class T>
GT_DEVICE void segment_softmax(const SegmentSoftmaxParams &p) {
    using Real = Wide<T>;
    const Team team(p.walk.lanes);
    p.walk.each_task(p.walk.place(), [&](const Task &task) {
        const Span left = {task.span.end - p.walk.loose_rows(task), task.span.end};
        const auto each_row = [&](auto visit) {
            GT_UNROLL_BY(1)
            for (i64 position = left.begin + team.lane; position < left.end; position += team.lanes) {
                const i64 row = p.walk.bounds.row_at(position);
                visit(row, widen(*p.x.at<T>(row, task.col)));
            }
        };
        Measure *const whole = p.of_segment + (task.segment.begin >> p.walk.of_level[0].shift) * p.x.cols + task.col;
        Real peak = kLowest<Real>;
        double sum = 0;
        if (p.writes_pieces) {
            if (task.exists) peak = Real(whole->peak), sum = whole->sum;
        } else {
            p.walk.each_partial<Measure>(team, task, [&](Measure part) { peak = greater(peak, Real(part.peak)); });
            each_row([&](i64, Real x) { peak = greater(peak, x); });
            peak = team.reduce(peak, Greatest{});
            p.walk.each_partial<Measure>(team, task, [&](Measure part) { sum += part.sum * exponential(Real(part.peak) - peak); });
            each_row([&](i64, Real x) { sum += exponential(x - peak); });
            sum = team.reduce(sum, Plus{});
            if (task.exists && team.lane == 0) {
                if (p.walk.takes_pieces) p.walk.partial_of<Measure>(task) = {peak, sum};
                else if (p.walk.has_pieces(task)) *whole = {peak, sum};
            }
            if (p.walk.takes_pieces) return;
        }
        const Real scale = 1 / Real(sum);
        each_row([&](i64 row, Real x) {
            static_cast<T *>(p.dst)[row * p.x.cols + task.col] = convert<T>(exponential(x - peak) * scale);
        });
    });
}

#define GT_SEGMENT_SOFTMAX(T) \
    GT_KERNEL(segment_softmax_##T, SegmentSoftmaxParams, GT_ROOMY(kThreads)) { segment_softmax<dtype::T>(p); }
GT_EACH_FLOAT(GT_SEGMENT_SOFTMAX)
