// Between items laid end to end and items padded to one length. Threads stand for words of the padded array, so
// none has to search for its item. The tables are the call's own, and nothing can rewrite them.
#pragma once
#include "block.cuh"
#include "folds.cuh"
#include "rows.cuh"

struct MaskRunsParams {
    i64 *starts, *lengths;
    Matrix mask;
    i64 size, lanes;
    u64 telling_bits;  // all but a float's sign
};

GT_KERNEL(mask_runs, MaskRunsParams, kThreads) {
    const Team team(p.lanes);
    team.each_row(p.mask.rows, [&](i64 row, bool exists) {
        i64 first = kMaxI64, last = 0, count = 0;
        GT_UNROLL_BY(1)
        for (i64 col = team.lane; exists && col < p.mask.cols; col += team.lanes) {
            if (load_bits(p.mask.data, row * p.mask.row_stride + col * p.mask.col_stride, p.size) & p.telling_bits) {
                first = lesser(first, col), last = col, count++;
            }
        }
        first = team.reduce(first, Least{});
        last = team.reduce(last, Greatest{});
        count = team.reduce(count, Plus{});
        if (exists && team.lane == 0) {
            p.starts[row] = count == 0 ? 0 : first;
            p.lengths[row] = count == 0 || last - first + 1 == count ? count : -1;
        }
    });
}

struct PadParams {
    RowMove move;  // which is one word wide if x has no columns, for the mask's sake
    u8 *mask;
    const i64 *offsets;
    RowWidth length;
    i64 words, span, left;
};

template <class T>
GT_DEVICE void pad_items(const PadParams &p) {
    T *const dst = static_cast<T *>(p.move.dst);
    const Matrix &x = p.move.x;
    struct Item {
        i64 start, count, lead;
    };
    const auto item_at = [&](i64 index) {
        const i64 start = p.offsets[index], count = p.offsets[index + 1] - start;
        return Item{start, count, p.left ? greater<i64>(p.length.cols.value - count, 0) : 0};
    };
    const auto source = [&](i64 index) {
        const auto place = split(index, p.length.cols);
        const Item item = item_at(place.row);
        const bool exists = u64(place.col - item.lead) < u64(item.count);
        p.mask[index] = exists;
        return exists ? item.start + place.col - item.lead : -1;
    };

    // Where a row of x is one word, a whole item stands for a row.
    struct __align__(16) Row {
        i64 offset;
        Columns given;
    };
    const auto describe = [&](i64 index, i64 skipped) {
        const Item item = item_at(index);
        const i64 lead = item.lead - skipped;
        return Row{(item.start - lead) * x.row_stride, Columns::between(lead, lead + lesser(item.count, p.length.cols.value))};
    };
    const auto load = [&](Row row, u32 col) {
        const T *const from = static_cast<const T *>(x.data) + (row.offset + col * x.row_stride);
        return row.given.holds(col) ? *from : repeated<T>(p.move.pattern);
    };
    const auto put = [&](i64 i, Row row, int col, T word) { dst[i] = word, p.mask[i] = row.given.holds(col); };

    if (x.cols == 0) return grid_each(p.words, source);
    each_span(p.words, p.span, [&](i64 begin, i64 end) {
        if (x.cols == 1) block_rows<kBatch * kThreads>(p.length, begin, end, describe, load, put);
        else move_rows<true>(p.move, dst, begin, end, source);
    });
}

#define GT_PAD(size) GT_KERNEL(pad_items_##size, PadParams, kThreads) { pad_items<Word<size>>(p); }
GT_EACH_SIZE(GT_PAD)
GT_PAD(16)

enum SpanJoin : i64 { kJoinNone, kJoinMean, kJoinMax };

struct UnpadParams {
    void *dst;
    Matrix x;  // the rows of item 0, in words
    i64 items, item_stride;
    const i64 *starts, *stops, *skips;
    i64 span_stride;
    Divisor length;
    RowWidth width;  // of a row of x, or with whole_items of an item, which x.col_stride then walks
    i64 whole_items;
    i64 words, span;
    SpanJoin join;
    DType element_type;
    i64 element_size;
    Order order;

    GT_DEVICE bool has_begun(i64 item, i64 row) const { return item < items && starts[item * span_stride] <= row; }

    // Calls take(word) for each item that gives a place in dst: the given one, and those after it that have begun.
    template <class T, class Take>
    GT_DEVICE void each_given(i64 item, i64 row, i64 col, Take take) const {
        do {
            const i64 own_row = row - starts[item * span_stride] + skips[item * span_stride];
            take(x.at<T>(own_row, col)[item * item_stride]);
        } while (has_begun(++item, row));
    }

    template <class T>
    GT_DEVICE T greatest(i64 item, i64 row, i64 col) const {
        T word = 0;
        GT_UNROLL_BY(1)
        for (int shift = 0; shift < 8 * sizeof(T); shift += 8 * int(element_size)) {
            const u64 element = ~0ull >> (64 - 8 * element_size);
            u64 key = 0;
            each_given<T>(item, row, col, [&](T given) {
                key = greater(key, order.key<false>(u64(given >> shift) & element, int(element_size)));
            });
            word |= T(order.element(key, int(element_size)) << shift);
        }
        return word;
    }

    template <class T>
    GT_DEVICE T mean(i64 item, i64 row, i64 col) const {
        T word = 0;
        with_float(element_type, [&](auto zero) {
            using Element = decltype(zero);
            constexpr int width = sizeof(T) / sizeof(Element);
            if constexpr (width > 0) {
                double sums[width], count = 0;
                GT_UNROLL
                for (int k = 0; k < width; k++) sums[k] = -0.0;
                each_given<T>(item, row, col, [&](T given) {
                    GT_UNROLL
                    for (int k = 0; k < width; k++) sums[k] += widen(Pack<Element, width>{given}.item[k]);
                    count++;
                });
                Pack<Element, width> means;
                GT_UNROLL
                for (int k = 0; k < width; k++) means.item[k] = convert<Element>(count == 2 ? sums[k] * 0.5 : sums[k] / count);
                word = means.word;
            }
        });
        return word;
    }
};

// The first span that gives a row writes it.
template <class T>
GT_DEVICE void unpad_items(const UnpadParams &p) {
    // Offsets in words. A row that several spans give has no columns to copy, which start at joined.
    constexpr int joined = -1;
    struct Row {
        i64 source, place;
        Columns given;
    };
    const auto row_in_dst = [&](Position<i64> at) { return p.starts[at.row * p.span_stride] + at.col - p.skips[at.row * p.span_stride]; };
    const auto describe = [&](i64 index, i64 skipped) {
        if (p.whole_items) {
            const i64 span = index * p.span_stride, start = p.starts[span] * p.x.cols, lead = p.skips[span] * p.x.cols - skipped;
            return Row{index * p.item_stride + skipped * p.x.col_stride, start - lead,
                       Columns::between(lead, lead + p.stops[span] * p.x.cols - start)};
        }
        const auto at = split(index, p.length);
        const i64 item = at.row, span = item * p.span_stride, row = row_in_dst(at);
        const bool joins = p.join != kJoinNone;
        if (row < p.starts[span] || row >= p.stops[span] || (joins && item > 0 && row < p.stops[span - p.span_stride])) return Row{};
        if (joins && p.has_begun(item + 1, row)) return Row{0, 0, {joined, 0}};
        const i64 source = item * p.item_stride + at.col * p.x.row_stride + skipped * p.x.col_stride;
        return Row{source, row * p.x.cols + skipped, {0, kStepWords}};
    };
    const auto load = [&](const Row &row, u32 col) {
        const T *const from = static_cast<const T *>(p.x.data) + (u64(row.source) + col * u64(p.x.col_stride));
        return row.given.holds(col) ? Word<sizeof(T) == 8 ? 8 : 4>(*from) : 0;
    };
    static_assert(kSpanBytes <= 64 * kThreads);
    T *const dst = static_cast<T *>(p.dst);
    each_span(p.words, p.span, [&](i64 begin, i64 end) {
        u64 to_join = 0;  // a bit for each of this thread's words, so that the code that joins is not unrolled
        block_rows<kBatch * kThreads>(p.width, begin, end, describe, load, [&](i64 i, const Row &row, u32 col, u64 word) {
            T *const to = dst + (row.place + col);
            if (row.given.holds(col)) *to = T(word);
            to_join |= u64(row.given.first == joined) << (u32(i) - u32(begin)) / kThreads;
        });
        for (; to_join != 0; to_join &= to_join - 1) {
            const auto word = split(begin + (__ffsll(to_join) - 1) * kThreads + threadIdx.x, p.width.cols);
            const auto at = split(word.row, p.length);
            const i64 row = row_in_dst(at);
            dst[row * p.width.cols.value + word.col] =
                p.join == kJoinMax ? p.greatest<T>(at.row, row, word.col) : p.mean<T>(at.row, row, word.col);
        }
    });
}

#define GT_UNPAD(size) GT_KERNEL(unpad_items_##size, UnpadParams, GT_ROOMY(kThreads)) { unpad_items<Word<size>>(p); }
GT_EACH_SIZE(GT_UNPAD)
