// Items that each give some rows of a result: ranges, and documents cut into windows. One launch adds up
// their rows for the host. The other shares out the result's words evenly, and each block looks up the items
// that its words come from, so one huge item costs no more than many tiny ones.
#pragma once
#include "select.cuh"

struct ChunkTally {
    i64 rows;       // saturating
    i64 first_bad;  // or kMaxI64
};

// A group has one item for each thread, and a chunk has chunk_groups groups.
struct Expansion {
    i64 items, chunks, chunk_groups;
    ChunkTally *of_chunk;
    i64 *group_starts;  // rows before each group, within its chunk
    i64 words, span;    // of the result, and of each block

    GT_DEVICE i64 groups_in(i64 chunk) const {
        return lesser(chunk_groups, (items + kThreads - 1) / kThreads - chunk * chunk_groups);
    }
};

// A block is one warp, whose lanes each take several items of a group. They load them all before they use one.
// rows_of(load(item)) is negative for a bad item.
template <class Load, class RowsOf>
GT_DEVICE void tally(const Expansion &e, Load load, RowsOf rows_of) {
    const auto add = [](i64 a, i64 b) { return i64(lesser(u64(a) + u64(b), u64(kMaxI64))); };
    const i64 first = blockIdx.x * e.chunk_groups;
    ChunkTally found = {0, kMaxI64};
    for (i64 group = first; group < first + e.groups_in(blockIdx.x); group++) {
        const i64 own = group * kThreads + threadIdx.x;
        const int left = int(lesser<i64>(e.items - own, kThreads));
        decltype(load(own)) loaded[kWarps] = {};
        GT_UNROLL
        for (int k = 0; k < kWarps; k++) {
            if (k * kWarp < left) loaded[k] = load(own + k * kWarp);
        }
        i64 total = 0;
        GT_UNROLL
        for (int k = 0; k < kWarps && k * kWarp < left; k++) {
            const i64 rows = rows_of(loaded[k]);
            if (rows < 0) found.first_bad = lesser(found.first_bad, own + k * kWarp);
            else total = add(total, rows);
        }
        if (threadIdx.x == 0) e.group_starts[group] = found.rows;
        found.rows = add(found.rows, team_reduce(total, kWarp, add));
    }
    found.first_bad = team_reduce(found.first_bad, kWarp, Least{});
    if (threadIdx.x == 0) e.of_chunk[blockIdx.x] = found;
}

// The items of one group that some words of the result come from.
struct Sources {
    const i64 *starts;  // the first row that each item of the group gives
    int only;           // the item that they all come from, or else -1

    GT_DEVICE int find(i64 row) const {
        if (only >= 0) return only;
        u32 offset = 0;  // in bytes, so that no step has to scale it
        GT_UNROLL
        for (u32 step = kThreads / 2 * sizeof(i64); step >= sizeof(i64); step /= 2) {
            if (*reinterpret_cast<const i64 *>(reinterpret_cast<const char *>(starts) + offset + step) <= row) offset += step;
        }
        return offset / sizeof(i64);
    }
};

// Calls write(group, sources, begin, end) until this block's words are covered. Before each call, thread t has
// called rows_of for member t of the group, so rows_of may leave what it reads in shared memory.
// Items that were rewritten after they were counted may leave words with no source: each goes to write_spare.
template <class RowsOf, class Write, class WriteSpare>
GT_DEVICE void expand(const Expansion &e, const Divisor &cols, RowsOf rows_of, Write write, WriteSpare write_spare) {
    __shared__ i64 chunk_starts[kThreads], starts[kThreads];
    const i64 chunk_start = block_scan<i64>(threadIdx.x < e.chunks ? e.of_chunk[threadIdx.x].rows : 0).before;
    chunk_starts[threadIdx.x] = chunk_start;
    const i64 stop = lesser((blockIdx.x + 1) * e.span, e.words);
    i64 group = 0, group_start = 0;
    bool is_lost = true;
    for (i64 begin = blockIdx.x * e.span; begin < stop;) {
        if (is_lost) {
            const i64 row = cols.quotient(begin);
            // Empty chunks, groups and items start where the next one does, so the last that fits is not empty.
            const i64 chunk = __syncthreads_count(chunk_start <= row) - 1, base = chunk_starts[chunk], first = chunk * e.chunk_groups;
            const auto has_begun = [&](i64 k) { return base + e.group_starts[first + k] <= row; };
            group = first + count_leading(e.groups_in(chunk), has_begun) - 1;
            group_start = base + __shfl_sync(kWholeWarp, threadIdx.x % kWarp == 0 ? e.group_starts[group] : 0, 0);
        } else {
            __syncthreads();  // until every thread has finished with what rows_of left
        }
        const i64 item = group * kThreads + threadIdx.x;
        const Prefix<i64> rows = block_scan<i64>(item < e.items ? greater<i64>(rows_of(item), 0) : 0);
        const i64 start = group_start + rows.before;
        const i64 end = lesser(stop, (group_start + rows.total) * cols.value);
        if (end <= begin && is_lost) {
            GT_UNROLL_BY(1)
            for (i64 i = begin + threadIdx.x; i < stop; i += kThreads) write_spare(i);
            return;
        }
        if ((is_lost = end <= begin)) continue;  // since any number of empty groups may follow
        starts[threadIdx.x] = start;
        const int low = __syncthreads_count(start * cols.value <= begin), high = __syncthreads_count(start * cols.value < end);
        write(group, Sources{starts, low == high ? low - 1 : -1}, begin, end);
        begin = end, group++, group_start += rows.total;
    }
}

struct RowRange {
    i64 start, stop;
};

struct CopyRowsParams {
    RowMove move;
    const RowRange *ranges;
    Expansion expansion;

    GT_DEVICE i64 rows_of(RowRange range) const {
        return 0 <= range.start && range.start <= range.stop && range.stop <= move.x.rows ? range.stop - range.start : -1;
    }
};

GT_KERNEL(tally_ranges, CopyRowsParams, kWarp) {
    tally(p.expansion, [&](i64 item) { return p.ranges[item]; }, [&](RowRange range) { return p.rows_of(range); });
}

template <class T>
GT_DEVICE void copy_rows(const CopyRowsParams &p) {
    __shared__ i64 first_rows[kThreads];
    const Matrix &x = p.move.x;
    T *const dst = static_cast<T *>(p.move.dst);
    const auto rows_of = [&](i64 item) {
        const RowRange range = p.ranges[item];
        first_rows[threadIdx.x] = range.start;
        return p.rows_of(range);
    };
    const auto write = [&](i64, Sources from, i64 begin, i64 end) {
        const bool is_compact = x.col_stride == 1 && x.row_stride == x.cols && p.move.row.count == 0;
        if (sizeof(T) < 16 && from.only >= 0 && is_compact) {
            // Within one range, rows that are too narrow for 16-byte words may still move in them.
            constexpr int width = kPackSize / sizeof(T);
            const T *const src = x.at<T>(first_rows[from.only] - from.starts[from.only], begin);
            if (is_aligned(src) && is_aligned(dst + begin)) {
                const i64 packs = (end - begin) / width;
                const auto load = [&](i64 i) { return Pack<T>::load(src + i * width); };
                const auto store = [&](i64 i, Pack<T> pack) { pack.store(dst + begin + i * width); };
                block_for(i64(0), packs, load, store);
                begin += packs * width;
            }
        }
        move_rows<false>(p.move, dst, begin, end, [&](i64 row) {
            const int member = from.find(row);
            return first_rows[member] + (row - from.starts[member]);
        });
    };
    expand(p.expansion, p.move.width.cols, rows_of, write, [&](i64 i) { dst[i] = *x.at<T>(0, 0); });
}

#define GT_COPY_ROWS(size) \
    GT_KERNEL(copy_rows_##size, CopyRowsParams, GT_ROOMY(kThreads)) { copy_rows<Word<size>>(p); }
GT_EACH_SIZE(GT_COPY_ROWS)
GT_COPY_ROWS(16)

struct Document {
    RowRange range, prefix;
};

struct WindowsParams {
    void *ids, *mask, *type_ids;  // which may be null
    i64 *seq_ids;
    Integers tokens;
    const i64 *offsets;
    const void *affixes;
    const void *prefixes;
    const i64 *prefix_offsets;  // null if every document has the first prefix_length of the prefixes
    RowWidth length;
    i64 overlap, prefix_length, suffix_length;
    Expansion expansion;

    GT_DEVICE i64 body_after(RowRange prefix) const {
        return length.cols.value - (prefix.stop - prefix.start) - suffix_length;
    }

    GT_DEVICE Document load(i64 doc) const {
        Document found = {{offsets[doc], offsets[doc + 1]}, {0, prefix_length}};
        if (prefix_offsets) found.prefix = {prefix_offsets[doc], prefix_offsets[doc + 1]};
        return found;
    }

    // The offsets were checked, but may have been rewritten since, so this first clamps the document to the tokens.
    GT_DEVICE i64 windows_of(Document &doc) const {
        doc.range.stop = i64(lesser(u64(doc.range.stop), u64(tokens.length)));
        doc.range.start = i64(lesser(u64(doc.range.start), u64(doc.range.stop)));
        const i64 body = body_after(doc.prefix), beyond_first = doc.range.stop - doc.range.start - body;
        return beyond_first <= 0 ? 1 : 2 + u64(beyond_first - 1) / u64(body - overlap);
    }
};

GT_KERNEL(tally_windows, WindowsParams, kWarp) {
    tally(p.expansion, [&](i64 doc) { return p.load(doc); }, [&](Document doc) { return p.windows_of(doc); });
}

// Where a window's three parts end, and the index in its source that each would have at column 0.
struct Window {
    i64 prefix, body, suffix;
    int prefix_end, body_end, suffix_end;
};

template <class T>
GT_DEVICE void write_windows(const WindowsParams &p) {
    __shared__ Document docs[kThreads];
    const auto windows_of = [&](i64 doc) { return p.windows_of(docs[threadIdx.x] = p.load(doc)); };
    const auto affixes = static_cast<const T *>(p.affixes);
    const T pad = affixes[p.prefix_length + p.suffix_length];
    const auto put = [&](i64 i, T id, bool is_used, bool is_prefix) {
        static_cast<T *>(p.ids)[i] = id;
        static_cast<T *>(p.mask)[i] = is_used;
        if (p.type_ids) static_cast<T *>(p.type_ids)[i] = is_used && !is_prefix;
    };
    const auto put_seq_id = [&](i64 row, i64 doc, i64 first, i64 last) {
        p.seq_ids[3 * row] = doc, p.seq_ids[3 * row + 1] = first, p.seq_ids[3 * row + 2] = last;
    };
    const auto load = [&](const Window &window, int col) {
        const T *from = static_cast<const T *>(p.tokens.data) + (window.body + u32(col) * p.tokens.stride);
        if (col < window.prefix_end) from = static_cast<const T *>(p.prefixes) + (window.prefix + col);
        if (col >= window.body_end) from = affixes + (window.suffix + col);
        return col < window.suffix_end ? *from : pad;
    };
    const auto write = [&](i64 group, Sources from, i64 begin, i64 end) {
        const auto describe = [&](i64 row, i64 skipped) {
            const int member = from.find(row);
            const RowRange doc = docs[member].range, prefix = docs[member].prefix;
            const i64 body = p.body_after(prefix), first = (row - from.starts[member]) * (body - p.overlap);
            const i64 count = lesser(body, doc.stop - doc.start - first), start = prefix.stop - prefix.start - skipped;
            if (row * p.length.cols.value >= begin) put_seq_id(row, group * kThreads + member, first, first + count - 1);
            const auto within = Columns::clamped;
            return Window{prefix.start + skipped, (doc.start + first - start) * p.tokens.stride, p.prefix_length - start - count,
                          within(start), within(start + count), within(start + count + p.suffix_length)};
        };
        block_rows<kThreads>(p.length, begin, end, describe, load, [&](i64 i, const Window &window, int col, T id) {
            put(i, id, col < window.suffix_end, col < window.prefix_end);
        });
    };
    expand(p.expansion, p.length.cols, windows_of, write, [&](i64 i) {  // a window of nothing but padding
        const auto at = split(i, p.length.cols);
        put(i, pad, false, false);
        if (at.col == 0) put_seq_id(at.row, 0, 0, -1);
    });
}

#define GT_WINDOWS(size) \
    GT_KERNEL(write_windows_##size, WindowsParams, GT_ROOMY(kThreads)) { write_windows<Word<size>>(p); }
GT_EACH_SIZE(GT_WINDOWS)
