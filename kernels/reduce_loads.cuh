// Bringing a tile of a reduction's input to shared memory, in the widest words that its layout allows.
#pragma once
#include "reduce.cuh"

// Starts to copy up to kBatch words, each from(k) in turn to the shared address to(k).
template <class T, class To, class From>
GT_DEVICE void copy_words(int count, To to, From from) {
    constexpr bool in_background = kCopiesInBackground && sizeof(T) >= 4;
    T loaded[kBatch];
    GT_UNROLL
    for (int k = 0; k < count; k++) {
        if constexpr (in_background) start_copy(in_shared<T>(to(k)), from(k));
        else loaded[k] = *in_global(from(k));
    }
    GT_UNROLL
    for (int k = 0; k < count && !in_background; k++) *in_shared<T>(to(k)) = loaded[k];
}

// Starts to copy the rows of x, whose strides are in bytes, to a tile. A thread keeps to a column, so that each word takes
// only additions. Packs are taken from, and put at, the aligned address at or below their own.
template <class T>
GT_DEVICE void start_lines(u32 tile, int row_pitch, int col_pitch, const Matrix &x, const SmallDivisor &width) {
    static_assert(kBatch == 4);
    constexpr u64 aligned = ~u64(sizeof(T) == kPackSize ? kPackSize - 1 : 0);
    const auto at = split(int(threadIdx.x), width);
    const int at_once = width.quotient(kFoldThreads), tile_step = at_once * row_pitch;
    const i64 step = opaque(u32(at_once) * x.row_stride), across = opaque(u32(width.value) * x.col_stride);
    const u8 *head = x.at<u8>(u32(at.row), u32(at.col));
    GT_UNROLL_BY(1)
    for (int col = at.col; col < int(x.cols) && at.row < at_once; col += int(width.value), advance(head, across)) {
        const u8 *from = head;
        u32 to = tile + at.row * row_pitch + col * col_pitch;
        int left = int(x.rows) - at.row;
        const auto copy = [&](int count) {
            copy_words<T>(count, [&](int k) { return (to + k * tile_step) & u32(aligned); }, [&](int) {
                const u64 address = reinterpret_cast<u64>(from) & aligned;
                advance(from, step);
                return reinterpret_cast<const T *>(address);
            });
            to += count * tile_step, left -= count * at_once;
        };
        GT_UNROLL_BY(1)
        while (left > (kBatch - 1) * at_once) copy(kBatch);
        if (left > at_once) copy(2);
        if (left > 0) copy(1);
    }
}

template <int Size>
struct TileValues {
    using In = Word<Size>;
    const ReduceParams &p;
    u32 room;  // the tile's address in shared memory
    i64 top, left;
    int rows, cols;

    GT_DEVICE u32 column(int col) const { return room + u32(p.lead) + col * Size; }

    GT_DEVICE void start_values() const {
        constexpr int per_pack = kPackSize / Size;
        const int pitch = int(p.pitch), how = int(p.tile_load);
        if (how == kFlatPacks) return start_flat();
        if (how == kLayoutPacks) return copy_by_layout<u128>();
        if (how == kLayoutElements) return copy_by_layout<In>();
        const Matrix x = {p.x.at<In>(top, left), rows, cols, p.x.row_stride * Size, p.x.col_stride * Size};
        if (how == kRowPacks || (how == kSkewedPacks && !is_at_an_end())) {
            const u32 packs = (u32(cols) + per_pack - 1) / per_pack + (how == kSkewedPacks);
            start_lines<u128>(column(0), pitch, kPackSize, {x.data, rows, packs, x.row_stride, kPackSize}, p.load_width);
        } else {
            const bool down = how == kDownColumns;
            start_lines<In>(column(0), down ? Size : pitch, down ? pitch : Size, down ? x.transposed() : x, p.load_width);
        }
    }

    // Whether the packs that cover this tile's rows could reach outside x.
    GT_DEVICE bool is_at_an_end() const {
        if (int(p.lead) > 0 && (top | left) == 0) return true;
        return top + rows == p.x.rows && p.x.cols - left - cols < 2 * kPackSize / Size;
    }

    GT_DEVICE void start_flat() const {
        constexpr int per_pack = kPackSize / Size, step = kFoldThreads * kPackSize;
        const In *const first = static_cast<const In *>(p.x.data) + top * u32(cols);
        const int count = rows * cols, packs = u32(count) / per_pack, rest = packs * per_pack + threadIdx.x;
        const u128 *from = reinterpret_cast<const u128 *>(first) + threadIdx.x;
        u32 to = room + threadIdx.x * kPackSize;
        const u32 end = room + packs * kPackSize;
        const auto copy = [&](int batch) {
            copy_words<u128>(batch, [&](int k) { return to + k * step; }, [&](int k) { return from + k * kFoldThreads; });
            to += batch * step, advance(from, batch * step);
        };
        GT_UNROLL_BY(1)
        while (to + (kBatch - 1) * step < end) copy(kBatch);
        if (to + step < end) copy(2);
        if (to < end) copy(1);
        if (rest < count) *in_shared<In>(room + rest * Size) = first[rest];
    }

    // Only the first word of each line is found by dividing. With one slab, the lines are those of x's innermost axis,
    // which may start before the tile. With several they lie within its rows, and those past the last column are dummies.
    template <class T>
    GT_DEVICE void copy_by_layout() const {
        constexpr int kLinesAtOnce = 96;  // whose places fit the shared memory that a tile leaves
        constexpr u32 per_word = sizeof(T) / Size;
        const bool is_cut = u32(p.slabs.value) > 1;
        const i64 begin = is_cut ? 0 : u64(top * cols) / per_word, stride = p.layout.axis[0].src_stride;
        const u32 last = is_cut ? cols / per_word - 1 : kStepWords;
        const auto describe = [&](i64 line, i64 skipped) {
            i64 index = (line * p.line.cols.value + skipped) * per_word;
            if (is_cut) {
                const auto at = split(int(index), p.slab_cols);
                index = at.col < cols ? (top + at.row) * p.x.cols + left + at.col : 0;
            }
            return p.layout.offsets(index).src;
        };
        const auto load = [&](i64 offset, u32 word) {
            return reinterpret_cast<const T *>(static_cast<const In *>(p.x.data) + offset)[lesser(word, last) * stride];
        };
        const auto put = [&](i64 i, i64, int, T word) { *in_shared<T>(room + u32(i - begin) * u32(sizeof(T))) = word; };
        const u32 words = rows * u32(p.slab_cols.value) / per_word;
        block_rows<kLinesAtOnce, kFoldThreads>(p.line, begin, begin + words, describe, load, put);
    }
};
