// Reductions of segments that are given by offsets. So that a segment's bookkeeping is shared between several elements,
// a thread folds kBatch at a time: of different columns or, if there are hardly any, of different rows.
#pragma once
#include "folds.cuh"
#include "segments.cuh"

struct OffsetsParams {
    void *dst;
    DType dst_type;
    i64 dst_size;
    Matrix x;
    FoldOptions options;
    u64 empty;  // the bits of a result that has no input
    SegmentWalk walk;
    // From one element of a batch to the next. Either rows or cols is 0.
    i64 batch_rows, batch_cols;
    i64 batch_bytes[kBatch];    // from the first
    i64 step_rows, step_bytes;  // from one batch to the next
    u64 plain_rows;              // the longest task that needs nothing but its batches, or 0 if none does
};

GT_CALLED void store_as(DType type, void *dst, i64 index, double value) {
    with_float(type, [&](auto zero) { static_cast<decltype(zero) *>(dst)[index] = convert<decltype(zero)>(value); });
}

// These folds meet the rows from last to first, which makes the first of equal values the one that stays.
template <class Scale>
struct Highest {
    using In = typename Scale::In;
    using Acc = typename Scale::Value;
    static constexpr bool kAddsZeros = false;
    Scale scale;
    const OffsetsParams &p;

    GT_DEVICE Acc zero() const { return scale.lowest(); }
    GT_DEVICE Acc add(Acc acc, In x, i64) const { return merge(acc, scale.of(x)); }
    GT_DEVICE Acc moved(Acc acc, i64) const { return acc; }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return higher(a, b); }
    // Only the maxima of a detection may be of another type.
    GT_DEVICE auto writer(i64) const {
        return [this](i64 index, Acc acc) {
            if (kIsReal<Acc> && p.dst_type != p.options.input_type) store_as(p.dst_type, p.dst, index, acc);
            else static_cast<In *>(p.dst)[index] = scale.element(acc);
        };
    }
};

template <class Scale>
struct FirstHighest {
    using In = typename Scale::In;
    struct Acc {
        typename Scale::Value value;
        i64 row;
    };
    static constexpr bool kAddsZeros = false;
    Scale scale;
    const OffsetsParams &p;

    GT_DEVICE Acc zero() const { return {scale.lowest(), kMaxI64}; }
    GT_DEVICE Acc add(Acc acc, In x, i64 row) const {
        return is_at_least(scale.of(x), acc.value) ? Acc{scale.of(x), row} : acc;
    }
    GT_DEVICE Acc moved(Acc acc, i64 back) const { return {acc.value, acc.row - back}; }
    GT_DEVICE Acc merge(Acc a, Acc b) const {
        const bool b_wins = b.row < a.row ? is_at_least(b.value, a.value) : !is_at_least(a.value, b.value);
        return b_wins ? b : a;
    }
    GT_DEVICE auto writer(i64) const {
        return [this](i64 index, Acc acc) { static_cast<i64 *>(p.dst)[index] = acc.row; };
    }
};

template <class Sum>
struct Adding : Sum {
    using Acc = typename Sum::Acc;
    static constexpr bool kAddsZeros = true;  // in place of the elements that a batch lacks
    void *dst;

    GT_DEVICE Acc add(Acc acc, typename Sum::In x, i64) const { return this->include(acc, x); }
    GT_DEVICE Acc moved(Acc acc, i64) const { return acc; }
    GT_DEVICE auto writer(i64 rows) const {
        const auto finish = this->finisher(rows);
        return [=](i64 index, Acc acc) { static_cast<decltype(finish(acc)) *>(dst)[index] = finish(acc); };
    }
};

// Gives the first lane the merge of the team's accumulators.
template <class F, class Acc>
GT_DEVICE Acc merge_team(const F &fold, const Team &team, Acc acc) {
    GT_UNROLL_BY(1)
    for (int step = team.lanes / 2; step > 0; step /= 2) {
        Acc other;
        if constexpr (sizeof(Acc) == 4) {
            other = __shfl_xor_sync(kWholeWarp, acc, step);
        } else {
            u64 words[sizeof(Acc) / 8];
            memcpy(words, &acc, sizeof acc);
            for (u64 &word : words) word = __shfl_xor_sync(kWholeWarp, word, step);
            memcpy(&other, words, sizeof acc);
        }
        acc = fold.merge(acc, other);
    }
    return acc;
}

// What a thread knows of its batches, whatever the segment.
template <class F>
struct Batches {
    using In = typename F::In;
    using Acc = typename F::Acc;
    const OffsetsParams &p;
    const F &fold;
    Team team;
    const In *first;  // this lane's first element in a segment that ends at row 0
    int least[kBatch];  // rows that must be left for each element of a batch to exist
    Acc accs[kBatch];

    GT_DEVICE Batches(const OffsetsParams &params, const F &of, i64 col) : p(params), fold(of), team(p.walk.lanes) {
        first = p.x.at<In>(-1 - team.lane, col);
        GT_UNROLL
        for (int k = 0; k < kBatch; k++) least[k] = col + k * p.batch_cols < p.x.cols ? k * int(p.batch_rows) : kNever;
    }

    static constexpr int kNever = 0x7fffffff;

    // Folds this lane's share of the last so many rows before end.
    GT_DEVICE void add_rows(i64 end, int count) {
        GT_UNROLL
        for (int k = 0; k < kBatch; k++) accs[k] = fold.zero();
        const u8 *next = reinterpret_cast<const u8 *>(first + end * p.x.row_stride);
        i64 row = end - 1 - team.lane;
        GT_UNROLL_BY(1)
        for (int left = count - team.lane; left > 0; left -= int(p.step_rows), row -= p.step_rows, next += p.step_bytes) {
            In loaded[kBatch];
            GT_UNROLL
            for (int k = 0; k < kBatch; k++) {
                if (F::kAddsZeros) loaded[k] = In{};
                if (k == 0 || left > least[k]) loaded[k] = *reinterpret_cast<const In *>(next + p.batch_bytes[k] * (k > 0));
            }
            GT_UNROLL
            for (int k = 0; k < kBatch; k++) {
                if (k == 0 || F::kAddsZeros || left > least[k]) accs[k] = fold.add(accs[k], loaded[k], row);
            }
        }
        if (int(p.batch_rows) == 0) return;
        GT_UNROLL
        for (int k = 1; k < kBatch; k++) accs[0] = fold.merge(accs[0], fold.moved(accs[k], least[k]));
    }

    // Most tasks are a short segment that one thread has folded alone.
    GT_DEVICE void write(i64 index, int rows) const {
        const auto put = fold.writer(rows);
        put(index, accs[0]);
        GT_UNROLL
        for (int k = 1; k < kBatch; k++) {
            if (least[k] == 0) put(index + k * p.batch_cols, accs[k]);
        }
    }

    // Any other has rows in another order, pieces, other lanes, or no rows.
    GT_DEVICE void finish(Task task, i64 index) {
        const i64 rows = task.span.end - task.span.begin;
        GT_UNROLL_BY(1)
        for (int left = p.batch_rows == 0 ? kBatch : 1; left > 0; left--, task.col += p.batch_cols, index += p.batch_cols) {
            Acc acc = accs[0];
            GT_UNROLL
            for (int k = 1; k < kBatch; k++) accs[k - 1] = accs[k];
            GT_UNROLL_BY(2)
            for (int back = p.walk.bounds.order ? team.lane : kNever; back < p.walk.loose_rows(task); back += team.lanes) {
                const i64 row = p.walk.bounds.listed_row(task.span.end - 1 - back);
                acc = fold.add(acc, *p.x.at<In>(row, task.col), row);
            }
            if (task.col < p.x.cols) p.walk.each_partial<Acc>(team, task, [&](Acc part) { acc = fold.merge(acc, part); });
            acc = merge_team(fold, team, acc);
            if (!task.exists || team.lane != 0 || task.col >= p.x.cols) continue;
            if (p.walk.takes_pieces) p.walk.partial_of<Acc>(task) = acc;
            else if (rows == 0) store_bits(p.dst, index, p.dst_size, p.empty);
            else fold.writer(rows)(index, acc);
        }
    }
};

template <class F>
GT_DEVICE void fold_by_offsets(const OffsetsParams &p, const F &fold) {
    const auto place = p.walk.place();
    Batches<F> batches(p, fold, place.col);
    p.walk.each_task(place, [&](const Task &task) {
        const int loose = p.walk.loose_rows(task);
        const i64 index = task.unit * p.x.cols + task.col;
        batches.add_rows(task.span.end, p.walk.bounds.order ? 0 : loose);
        if (u64(task.span.end - task.span.begin - 1) < p.plain_rows) batches.write(index, loose);
        else batches.finish(task, index);
    });
}

template <class Scale, class Sum>
GT_DEVICE void reduce_by_offsets(const OffsetsParams &p) {
    if (p.options.kind == kSum) fold_by_offsets(p, Adding<Sum>{{{p.options}}, p.dst});
    else if (p.options.kind == kArgmax) fold_by_offsets(p, FirstHighest<Scale>{{p.options}, p});
    else fold_by_offsets(p, Highest<Scale>{{p.options}, p});
}

#define GT_FOLD_FLOATS(T)                                                 \
    GT_KERNEL(fold_offsets_##T, OffsetsParams, GT_ROOMY(kThreads)) {      \
        reduce_by_offsets<FloatScale<dtype::T>, FloatSum<dtype::T>>(p);   \
    }
GT_EACH_FLOAT(GT_FOLD_FLOATS)

#define GT_FOLD_INTEGERS(size)                                            \
    GT_KERNEL(fold_offsets_##size, OffsetsParams, GT_ROOMY(kThreads)) {   \
        reduce_by_offsets<IntegerScale<size>, IntegerSum<size>>(p);       \
    }
GT_EACH_SIZE(GT_FOLD_INTEGERS)
