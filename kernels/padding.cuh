// Between items laid end to end and items padded to one length. Threads stand for words of the padded array, so
// none has to search for its item. The tables are the call's own, and nothing can rewrite them.
#pragma once
#include "block.cuh"
#include "folds.cuh"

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

// A padded array, as (items, length, cols) words of one size.
struct PaddedWords {
    i64 count, size;
    Divisor length, cols;
};

struct PadParams {
    void *dst;
    u8 *mask;
    Matrix x;
    const i64 *offsets;
    PaddedWords words;  // with one column if x has none, for the mask's sake
    i64 left;
    u64 pattern;
};

GT_KERNEL(pad_items, PadParams, kThreads) {
    grid_each(p.words.count, [&](i64 i) {
        const auto word = split(i, p.words.cols), place = split(word.row, p.words.length);
        const i64 start = p.offsets[place.row], count = lesser(p.offsets[place.row + 1] - start, p.words.length.value);
        const i64 row = place.col - (p.left ? p.words.length.value - count : 0);
        const bool exists = u64(row) < u64(count);
        if (word.col == 0) p.mask[word.row] = exists;
        if (p.x.cols == 0) return;
        const i64 source = (start + row) * p.x.row_stride + word.col * p.x.col_stride;
        store_bits(p.dst, i, p.words.size, exists ? load_bits(p.x.data, source, p.words.size) : p.pattern);
    });
}

enum SpanJoin : i64 { kJoinNone, kJoinMean, kJoinMax };

struct UnpadParams {
    void *dst;
    Matrix x;  // the rows of item 0
    i64 items, item_stride;
    const i64 *starts, *stops, *skips;
    i64 span_stride;
    PaddedWords words;
    SpanJoin join;
    DType element_type;
    Order order;

    // The bits that an item gives for a place in dst.
    GT_DEVICE u64 bits(i64 item, i64 row, i64 col) const {
        const i64 own_row = row - starts[item * span_stride] + skips[item * span_stride];
        return load_bits(x.data, item * item_stride + own_row * x.row_stride + col * x.col_stride, words.size);
    }

    GT_DEVICE bool has_begun(i64 item, i64 row) const { return item < items && starts[item * span_stride] <= row; }

    // The items from the given one on, for as long as they have begun, all give the row.
    GT_DEVICE u64 joined(i64 item, i64 row, i64 col) const {
        u64 key = 0;
        double sum = -0.0;
        i64 count = 0;
        GT_UNROLL_BY(1)
        for (; has_begun(item + count, row); count++) {
            const u64 given = bits(item + count, row, col);
            if (join == kJoinMax) key = greater(key, order.key<false>(given, int(words.size)));
            else with_float(element_type, [&](auto zero) { sum += widen(from_bits<decltype(zero)>(given)); });
        }
        if (join == kJoinMax) return order.element(key, int(words.size));
        u64 mean;
        with_float(element_type, [&](auto zero) {
            Pack<decltype(zero), 1> rounded;
            rounded.item[0] = convert<decltype(zero)>(sum / double(count));
            mean = rounded.word;
        });
        return mean;
    }
};

// The first span that gives a row writes it.
GT_KERNEL(unpad_items, UnpadParams, kThreads) {
    grid_each(p.words.count, [&](i64 i) {
        const auto word = split(i, p.words.cols), place = split(word.row, p.words.length);
        const i64 item = place.row, span = item * p.span_stride, past_skip = place.col - p.skips[span];
        const i64 row = p.starts[span] + past_skip;
        const bool joins = p.join != kJoinNone;
        if (past_skip < 0 || row >= p.stops[span] || (joins && item > 0 && row < p.stops[span - p.span_stride])) return;
        const u64 bits = joins && p.has_begun(item + 1, row) ? p.joined(item, row, word.col) : p.bits(item, row, word.col);
        store_bits(p.dst, row * p.words.cols.value + word.col, p.words.size, bits);
    });
}
