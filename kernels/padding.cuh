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
        const T *start;
        Columns given;
    };
    const auto describe = [&](i64 index, i64 skipped) {
        const Item item = item_at(index);
        const i64 lead = item.lead - skipped;
        return Row{x.at<T>(item.start - lead, 0), Columns::between(lead, lead + lesser(item.count, p.length.cols.value))};
    };
    const auto load = [&](Row row, int col) {
        return row.given.holds(col) ? *after(row.start, x.row_stride, col) : repeated<T>(p.move.pattern);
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
    Divisor lines, item_words;  // A line is a row of x, or a whole item if x.col_stride walks that.
    RowWidth width;             // of a line
    i64 line_gap;               // from where x.col_stride would put the next line to where it is
    i64 words, span;            // With a join, a span is at most kStepWords.
    i64 lanes;                  // that join the words of one item
    SpanJoin join;
    DType element_type;
    i64 element_size;
    Order order;

    // These count words of dst.
    GT_DEVICE i64 start(i64 item) const { return starts[item * span_stride] * x.cols; }
    GT_DEVICE i64 stop(i64 item) const { return stops[item * span_stride] * x.cols; }
    GT_DEVICE i64 start_if_any(i64 item) const { return item < items ? start(item) : kMaxI64; }
    GT_DEVICE i64 stop_before(i64 item) const { return item > 0 ? stop(item - 1) : 0; }

    // The row of dst on which an item's first row would fall.
    GT_DEVICE i64 shift(i64 item) const { return starts[item * span_stride] - skips[item * span_stride]; }

    // These call each_given(take), which calls take(word) for the two or more words that are joined.
    template <class T, class EachGiven>
    GT_DEVICE T greatest(EachGiven each_given) const {
        using Key = Word<sizeof(T) == 8 ? 8 : 4>;
        const auto of_size = [&](int size) {
            T word = 0;
            GT_UNROLL_BY(1)
            for (int shift = 0; shift < 8 * sizeof(T); shift += 8 * size) {
                const Key element = ~Key(0) >> 8 * (sizeof(Key) - size);
                Key key = 0;
                each_given([&](T given) { key = greater(key, order.key<false>(Key(given >> shift) & element, size)); });
                word |= T(order.element(key, size) << shift);
            }
            return word;
        };
        // A word of one element has the fewest bytes to pay for it, so it gets code of its own.
        return int(element_size) == sizeof(T) ? of_size(sizeof(T)) : of_size(int(element_size));
    }

    template <class T, class EachGiven>
    GT_DEVICE T mean(EachGiven each_given, const T (&pair)[2], bool is_pair) const {
        T word = 0;
        with_float(element_type, [&](auto zero) {
            using Element = decltype(zero);
            constexpr int width = sizeof(T) / sizeof(Element);
            if constexpr (width > 0) {
                Pack<Element, width> means;
                if (sizeof(Element) == 2 && is_pair) {
                    // Halving them is exact in float32, which has so many more bits that rounding twice changes nothing.
                    const auto half = [&](int which, int k) { return 0.5f * widen(Pack<Element, width>{pair[which]}.item[k]); };
                    GT_UNROLL
                    for (int k = 0; k < width; k++) means.item[k] = convert<Element>(half(0, k) + half(1, k));
                    word = means.word;
                    return;
                }
                double sums[width], count = 0;
                GT_UNROLL
                for (int k = 0; k < width; k++) sums[k] = -0.0;
                each_given([&](T given) {
                    GT_UNROLL
                    for (int k = 0; k < width; k++) sums[k] += widen(Pack<Element, width>{given}.item[k]);
                    count++;
                });
                GT_UNROLL
                for (int k = 0; k < width; k++) means.item[k] = convert<Element>(count == 2 ? sums[k] * 0.5 : sums[k] / count);
                word = means.word;
            }
        });
        return word;
    }
};

// Writes those of the padded array's words [begin, end) that no other span gives.
template <class T>
GT_DEVICE void copy_lone_words(const UnpadParams &p, i64 begin, i64 end) {
    struct Line {
        const T *source;
        T *place;
        Columns given;
    };
    const auto describe = [&](i64 index, i64 skipped) {
        const auto at = split(index, p.lines);
        const i64 item = at.row, place = p.shift(item) * p.x.cols + at.col * p.x.cols + skipped;
        i64 start = p.start(item), stop = p.stop(item);
        if (p.join != kJoinNone) start = greater(start, p.stop_before(item)), stop = lesser(stop, p.start_if_any(item + 1));
        return Line{p.x.at<T>(at.col, skipped) + item * p.item_stride, static_cast<T *>(p.dst) + place,
                    Columns::between(start - place, stop - place)};
    };
    const auto load = [&](const Line &line, int col) {
        return line.given.holds(col) ? Word<sizeof(T) == 8 ? 8 : 4>(*after(line.source, p.x.col_stride, col)) : 0;
    };
    block_rows<kBatch * kThreads>(p.width, begin, end, describe, load, [&](i64, Line line, u32 col, u64 word) {
        T *const to = in_global(line.place + col);
        if (line.given.holds(col)) *to = T(word);
    });
}

// Writes those of the padded array's words [begin, end) that later spans give too, and no earlier one.
template <class T>
GT_DEVICE void join_shared_words(const UnpadParams &p, i64 begin, i64 end) {
    const Team team(p.lanes);
    const bool takes_greatest = p.join == kJoinMax;
    const int log_lanes = __ffs(team.lanes) - 1;
    GT_UNROLL_BY(1)
    for (i64 item = p.item_words.quotient(begin) + (threadIdx.x >> log_lanes); item + 1 < p.items && item * p.item_words.value < end;
         item += kThreads >> log_lanes) {
        const i64 to_dst = p.shift(item) * p.x.cols - item * p.item_words.value;
        const i64 start = greater(greater(p.start(item + 1), p.stop_before(item)), begin + to_dst);
        const i64 stop = lesser(p.stop(item), end + to_dst);
        if (start >= stop) continue;
        const auto at = split(start, p.width.cols);
        const auto first_word = [&](i64 giver) {
            return p.x.at<T>(-p.shift(giver), start) + giver * p.item_stride + at.row * p.line_gap;
        };
        const auto words_before = [&](i64 giver) { return Columns::clamped(p.start_if_any(giver) - start); };
        const T *const own = first_word(item);
        const i64 to_second = first_word(item + 1) - own;
        const int lead = p.width.lead(at.col), pairs = words_before(item + 2);
        T *const dst = in_global(reinterpret_cast<T *>(opaque(reinterpret_cast<i64>(static_cast<T *>(p.dst) + start))));
        GT_UNROLL_BY(1)
        for (int i = team.lane; i < int(stop - start); i += team.lanes) {
            const T *const from = after(after(own, p.x.col_stride, i), p.line_gap, p.width.step.quotient(lead + i));
            const T pair[2] = {*from, from[to_second]};
            const auto each_given = [&](auto take) {
                take(pair[0]), take(pair[1]);
                if (i < pairs) return;
                GT_UNROLL_BY(1)
                for (i64 giver = item + 2; words_before(giver) <= i; giver++) take(from[first_word(giver) - own]);
            };
            dst[u32(i)] = takes_greatest ? p.greatest<T>(each_given) : p.mean<T>(each_given, pair, i < pairs);
        }
    }
}

template <class T>
GT_DEVICE void unpad_items(const UnpadParams &p) {
    each_span(p.words, p.span, [&](i64 begin, i64 end) {
        copy_lone_words<T>(p, begin, end);
        if (p.join != kJoinNone) join_shared_words<T>(p, begin, end);
    });
}

#define GT_UNPAD(size) GT_KERNEL(unpad_items_##size, UnpadParams, GT_ROOMY(kThreads)) { unpad_items<Word<size>>(p); }
GT_EACH_SIZE(GT_UNPAD)
