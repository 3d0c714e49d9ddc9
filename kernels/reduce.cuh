// Segment reductions, in two launches. The input is cut into chunks of rows and slabs of columns, whatever
// the ids are. The first launch folds each (chunk, slab) and writes the segments that lie within it. The
// second joins the segments that cross chunks, and fills the rows that have no input.
#pragma once
#include "axes.cuh"
#include "block.cuh"
#include "folds.cuh"

constexpr int kTileBytes = 23 * 1024;  // for a tile, and kTileRowBytes for each of its rows
constexpr int kTileRowBytes = 10;      // a row's i64 segment, and the u16 start of a run
constexpr int kLeastGroupRows = 16;    // a group, which one thread folds, has at least this many rows
constexpr int kLeastGroupBytes = 64;   // and this many bytes in each column
constexpr int kSlabBytes = 256;
constexpr i64 kNoSegment = -1;

enum TileLoad : i64 { kFlatPacks, kRowPacks, kAlongRows, kDownColumns, kByLayout };

// The part of a segment that lies in one chunk.
struct Piece {
    i64 segment, rows;
};

// The segment that crosses the end of a chunk.
struct Joint {
    Piece tail;  // before the joint, if the segment begins in that chunk
    Piece head;  // after it
};

struct ReduceParams {
    void *dst;
    u8 *keep;  // null except in a detect
    i64 dst_rows, dst_size;
    Matrix x;
    Integers ids;
    i64 first_id;
    Divisor segment_rows;  // of every segment, if the ids have no data
    FoldOptions options;
    u64 empty;  // the bits of a result that has no input

    i64 chunks, chunk_rows, tile_rows;
    Divisor slabs;
    SmallDivisor slab_cols;
    TileLoad tile_load;
    SmallDivisor load_width;

    // Scratch: accumulators for each joint and column, the joints, and a flag for each chunk. They are null if no
    // segment is empty or crosses a chunk.
    void *heads, *tails;
    Joint *joints;
    u8 *skips_ids;

    Divisor cols;
    i64 page_rows, fill_rows;  // that a filling block takes at a time, and in all
    Axes layout;               // for kByLayout: where x's elements lie, if its two strides cannot say

    // Gives a row of the destination. Every write goes through this, which makes bad ids harmless.
    GT_DEVICE i64 segment_of(u64 id_bits) const {
        const u64 segment = u64(ids.widen(id_bits)) - u64(first_id);
        return segment < u64(dst_rows) ? i64(segment) : kNoSegment;
    }
    GT_DEVICE i64 segment_at(i64 row) const { return segment_of(ids.bits(row)); }
};

// Finishes an accumulator and writes it, by way of the detection if there is one.
template <class F>
GT_DEVICE void emit(const ReduceParams &p, const F &fold, i64 segment, i64 col, typename F::Acc acc, i64 count) {
    const i64 index = segment * p.x.cols + col;
    const auto result = fold.finish(acc, count);
    if constexpr (F::kDetects) {
        with_float(p.options.probs_type, [&](auto type) {
            using Prob = decltype(type);
            const Prob prob = sigmoid(cast_float<Prob>(result));
            static_cast<Prob *>(p.dst)[index] = prob;
            if (p.options.limit.is_below(prob, col)) p.keep[segment] = 1;
        });
    } else if constexpr (F::kLocates) {
        static_cast<i64 *>(p.dst)[index] = p.ids.data ? result : result - segment * p.segment_rows.value;
    } else if (F::kCompares && p.options.tests) {
        if constexpr (F::kCompares) static_cast<u8 *>(p.dst)[index] = result != 0;
    } else {
        static_cast<typename F::Out *>(p.dst)[index] = result;
    }
}
