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
    i64 pairs, stores_pairs;  // 1 if a batch is two aligned words of two columns each: in x, and in the result too
    i64 batch_rows;           // from one element of a batch to the next, or 0 if they differ in their columns
    i64 batch_cols[kBatch], batch_bytes[kBatch];  // from the first
    i64 step_rows, step_bytes;                    // from one batch to the next
    u64 plain_rows;                               // the longest task that needs nothing but its batches, or 0 if none does
};

GT_CALLED void store_as(DType type, void *dst, i64 index, double value) {
    with_float(type, [&](auto zero) { static_cast<decltype(zero) *>(dst)[index] = convert<decltype(zero)>(value); });
}

// These folds meet the rows from last to first, which makes the first of equal values the one that stays. An element
// comes with its place. That is its row or, in a batch, a count of 32 bits, which starts from `none` and which `moved`
// then makes into a row.
template <class Scale>
struct Highest {
    using In = typename Scale::In;
    using Acc = typename Scale::Value;
    static constexpr bool kAddsZeros = false, kMayConvert = kIsReal<Acc>;
    Scale scale;

    GT_DEVICE Acc zero() const { return scale.lowest(); }
    GT_DEVICE Acc none() const { return zero(); }
    GT_DEVICE Acc add(Acc acc, In x, i64) const { return merge(acc, scale.of(x)); }
    GT_DEVICE Acc moved(Acc acc, i64) const { return acc; }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return higher(a, b); }
    GT_DEVICE auto finisher(i64) const {
        return [this](Acc acc) { return scale.element(acc); };
    }
};

template <class Scale>
struct FirstHighest {
    using In = typename Scale::In;
    template <class Place>
    struct Best {
        typename Scale::Value value;
        Place place;
    };
    using Acc = Best<i64>;
    static constexpr bool kAddsZeros = false, kMayConvert = false;
    Scale scale;

    GT_DEVICE Acc zero() const { return {scale.lowest(), kMaxI64}; }
    GT_DEVICE Best<u32> none() const { return {scale.lowest(), 0}; }
    template <class Place>
    GT_DEVICE Best<Place> add(Best<Place> best, In x, Place place) const {
        return is_at_least(scale.of(x), best.value) ? Best<Place>{scale.of(x), place} : best;
    }
    GT_DEVICE Acc moved(Best<u32> best, i64 by) const { return {best.value, best.place == 0 ? kMaxI64 : best.place + by}; }
    GT_DEVICE Acc merge(Acc a, Acc b) const {
        const bool b_wins = b.place < a.place ? is_at_least(b.value, a.value) : !is_at_least(a.value, b.value);
        return b_wins ? b : a;
    }
    GT_DEVICE auto finisher(i64) const {
        return [](Acc acc) { return acc.place; };
    }
};

template <class Sum>
struct Adding : Sum {
    using Acc = typename Sum::Acc;
    static constexpr bool kAddsZeros = true;  // in place of the elements that a batch lacks
    static constexpr bool kMayConvert = false;

    GT_DEVICE Acc none() const { return this->zero(); }
    GT_DEVICE Acc add(Acc acc, typename Sum::In x, i64) const { return this->include(acc, x); }
    GT_DEVICE Acc moved(Acc acc, i64) const { return acc; }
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
    using Part = decltype(static_cast<F *>(nullptr)->none());
    static constexpr int kNever = 0x7fffffff;
    const OffsetsParams &p;
    const F &fold;
    Team team;
    i64 col;  // the first
    Acc accs[kBatch];

    GT_DEVICE Batches(const OffsetsParams &params, const F &of, i64 first)
        : p(params), fold(of), team(p.walk.lanes), col(first) {}

    GT_DEVICE bool has_column(int k) const { return k == 0 || p.batch_cols[k] < p.x.cols - col; }

    // Calls add(address, left) for each of this lane's batches in the last so many rows before end.
    template <class Add>
    GT_DEVICE void each_batch(i64 end, int count, Add add) const {
        const In *next = p.x.at<In>(end - 1 - team.lane, col);
        GT_UNROLL_BY(1)
        for (int left = count - team.lane; left > 0; left -= int(p.step_rows), next = element(next, p.step_bytes)) {
            add(next, u32(left));
        }
    }

    static GT_DEVICE const In *element(const In *first, i64 bytes) {
        return reinterpret_cast<const In *>(reinterpret_cast<const u8 *>(first) + bytes);
    }

    // Folds this lane's share of the last so many rows before end.
    GT_DEVICE void add_rows(i64 end, int count) {
        Part parts[kBatch];
        GT_UNROLL
        for (int k = 0; k < kBatch; k++) parts[k] = fold.none();
        if (int(p.pairs)) {
            const i64 apart = opaque(has_column(2) ? p.batch_bytes[2] : 0);  // a pair that does not exist repeats the first
            each_batch(end, count, [&](const In *first, u32 left) {
                const Pack<In, 2> loaded[] = {Pack<In, 2>::load(first), Pack<In, 2>::load(element(first, apart))};
                GT_UNROLL
                for (int k = 0; k < kBatch; k++) parts[k] = fold.add(parts[k], loaded[k / 2].item[k % 2], left);
            });
        } else {
            int least[kBatch];  // rows that must be left for each element of a batch to exist
            GT_UNROLL
            for (int k = 0; k < kBatch; k++) least[k] = has_column(k) ? k * int(p.batch_rows) : kNever;
            each_batch(end, count, [&](const In *first, u32 left) {
                In loaded[kBatch];
                GT_UNROLL
                for (int k = 0; k < kBatch; k++) {
                    if (F::kAddsZeros) loaded[k] = In{};
                    if (k == 0 || left > least[k]) loaded[k] = *element(first, p.batch_bytes[k] * (k > 0));
                }
                GT_UNROLL
                for (int k = 0; k < kBatch; k++) {
                    if (k == 0 || F::kAddsZeros || left > least[k]) parts[k] = fold.add(parts[k], loaded[k], left);
                }
            });
        }
        GT_UNROLL
        for (int k = 0; k < kBatch; k++) accs[k] = fold.moved(parts[k], end - (count + 1 + k * int(p.batch_rows)));
        if (int(p.batch_rows) == 0) return;
        GT_UNROLL
        for (int k = 1; k < kBatch; k++) accs[0] = fold.merge(accs[0], accs[k]);
    }

    // Only the maxima of a detection may be of another type.
    GT_DEVICE bool converts() const { return F::kMayConvert && int(p.dst_type) != int(p.options.input_type); }

    template <class Finish>
    GT_DEVICE void put(i64 index, Acc acc, Finish finish) const {
        if constexpr (F::kMayConvert) {
            if (converts()) return store_as(p.dst_type, p.dst, index, acc);
        }
        static_cast<decltype(finish(acc)) *>(p.dst)[index] = finish(acc);
    }

    // Most tasks are a short segment that one thread has folded alone.
    GT_DEVICE void write(i64 index, int rows) const {
        const auto finish = fold.finisher(rows);
        using Out = decltype(finish(accs[0]));
        if (int(p.stores_pairs)) {
            GT_UNROLL
            for (int k = 0; k < kBatch; k += 2) {
                Pack<Out, 2> pair;
                pair.item[0] = finish(accs[k]), pair.item[1] = finish(accs[k + 1]);
                if (has_column(k)) pair.store(static_cast<Out *>(p.dst) + index + p.batch_cols[k] * (k > 0));
            }
        } else {
            put(index, accs[0], finish);
            if (int(p.batch_rows) != 0) return;
            GT_UNROLL
            for (int k = 1; k < kBatch; k++) {
                if (has_column(k)) put(index + p.batch_cols[k], accs[k], finish);
            }
        }
    }

    // Any other has rows in another order, pieces, other lanes, or no rows.
    GT_DEVICE void finish(Task task) {
        const i64 rows = task.span.end - task.span.begin;
        GT_UNROLL_BY(1)
        for (int k = 0; k < (int(p.batch_rows) == 0 ? kBatch : 1); k++) {
            task.col = col + (k == 0 ? 0 : k == 1 ? p.batch_cols[1] : k == 2 ? p.batch_cols[2] : p.batch_cols[3]);
            Acc acc = accs[0];
            GT_UNROLL
            for (int later = 1; later < kBatch; later++) accs[later - 1] = accs[later];
            GT_UNROLL_BY(2)
            for (int back = p.walk.bounds.order ? team.lane : kNever; back < p.walk.loose_rows(task); back += team.lanes) {
                const i64 row = p.walk.bounds.listed_row(task.span.end - 1 - back);
                acc = fold.add(acc, *p.x.at<In>(row, task.col), row);
            }
            if (task.col < p.x.cols) p.walk.each_partial<Acc>(team, task, [&](Acc part) { acc = fold.merge(acc, part); });
            acc = merge_team(fold, team, acc);
            if (!task.exists || team.lane != 0 || task.col >= p.x.cols) continue;
            const i64 index = task.unit * p.x.cols + task.col;
            if (int(p.walk.takes_pieces)) p.walk.partial_of<Acc>(task) = acc;
            else if (rows == 0) store_bits(p.dst, index, p.dst_size, p.empty);
            else put(index, acc, fold.finisher(rows));
        }
    }
};

template <class F>
GT_DEVICE void fold_by_offsets(const OffsetsParams &p, const F &fold) {
    const Task task = p.walk.task();
    Batches<F> batches(p, fold, task.col << int(p.pairs));
    const int loose = p.walk.loose_rows(task);
    batches.add_rows(task.span.end, p.walk.bounds.order ? 0 : loose);
    if (u64(task.span.end - task.span.begin - 1) < p.plain_rows) batches.write(task.unit * p.x.cols + batches.col, loose);
    else batches.finish(task);
}

// The scales are for the maximum and the minimum, and may be one.
template <class Rising, class Falling, class Sum>
GT_DEVICE void reduce_by_offsets(const OffsetsParams &p) {
    const auto fold_on = [&](auto scale) {
        if (int(p.options.kind) == int(kArgmax)) fold_by_offsets(p, FirstHighest<decltype(scale)>{scale});
        else fold_by_offsets(p, Highest<decltype(scale)>{scale});
    };
    if (int(p.options.kind) == int(kSum)) fold_by_offsets(p, Adding<Sum>{{{p.options}}});
    else if (kSame<Rising, Falling> || i64(p.options.order.flip) < 0) fold_on(Rising{p.options});
    else fold_on(Falling{p.options});
}

#define GT_FOLD_FLOATS(T)                                                                            \
    GT_KERNEL(fold_offsets_##T, OffsetsParams, GT_ROOMY(kThreads)) {                                 \
        reduce_by_offsets<FloatScale<dtype::T, 1>, FloatScale<dtype::T, -1>, FloatSum<dtype::T>>(p); \
    }
GT_EACH_FLOAT(GT_FOLD_FLOATS)

#define GT_FOLD_INTEGERS(size)                                                         \
    GT_KERNEL(fold_offsets_##size, OffsetsParams, GT_ROOMY(kThreads)) {                \
        reduce_by_offsets<IntegerScale<size>, IntegerScale<size>, IntegerSum<size>>(p); \
    }
GT_EACH_SIZE(GT_FOLD_INTEGERS)
