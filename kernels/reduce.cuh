// Segment reductions, in two launches. The input is cut into chunks of rows and slabs of columns, whatever
// the ids are. The first launch folds each (chunk, slab) and writes the segments that lie within it. The
// second joins the segments that cross chunks, and fills the rows that have no input.
#pragma once
#include "axes.cuh"
#include "block.cuh"
#include "folds.cuh"

// In a block of the first launch. What each thread spends on finding its tile and its runs is then a small share.
constexpr int kFoldThreads = 128;
constexpr int kTileBytes = 23 * 1024;  // for a tile, and kRunBytes for each run of rows that it may have
constexpr int kRunBytes = 10;          // the i64 segment of a run, and its u16 start
constexpr int kMostRowsWithIDs = 1024; // in a tile, so that each lane of a warp can count the starts in one word
constexpr int kLeastGroupRows = 16;    // a group, which one thread folds, has at least this many rows
constexpr int kLeastGroupBytes = 64;   // and this many bytes in each column
constexpr int kMostSlabCols = 128;     // unless one tile has all the rows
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
    Divisor segment_rows;  // of every segment, or 0 if there are ids
    FoldOptions options;
    u64 empty;  // the bits of a result that has no input

    i64 chunks, chunk_rows, tile_rows;
    i64 pitch, segments_offset, starts_offset;  // bytes in a tile: from row to row, and before its runs
    Divisor slabs;
    SmallDivisor slab_cols, slab_pairs;
    TileLoad tile_load;
    SmallDivisor load_width;  // threads that copy one line of a tile
    i64 clears_keep;          // with one slab, the block that finds a segment is the first to touch its flag
    i64 stores_pairs;         // whether two neighbouring results are always one aligned word

    // Scratch: accumulators for each joint and column, the joints, and flags for each chunk. They are null if no
    // segment is empty or crosses a chunk.
    void *heads, *tails;
    Joint *joints;
    u8 *skips_ids, *has_bad_ids;  // bad ones decrease, or have no row

    i64 joins;  // blocks of the second launch that join; the others fill
    Divisor cols;
    i64 page_rows, fill_rows;  // that a filling block takes at a time, and in all
    Axes layout;               // for kByLayout: where x's elements lie, if its two strides cannot say

    // The chunk and the slab of this block.
    GT_DEVICE Position<i64> place() const {
        if (u32(slabs.value) == 1) return {blockIdx.x, 0};
        const u32 chunk = u32(slabs.quotient(blockIdx.x));
        return {chunk, blockIdx.x - chunk * u32(slabs.value)};
    }

    // Gives a row of the destination. Every write goes through this, which makes bad ids harmless.
    GT_DEVICE i64 checked(u64 segment) const { return segment < u64(dst_rows) ? i64(segment) : kNoSegment; }
    GT_DEVICE u64 segment_of(u64 id_bits) const { return u64(ids.widen(id_bits)) - u64(first_id); }
    GT_DEVICE i64 segment_at(i64 row) const { return checked(segment_of(ids.bits(row))); }
};

// Finishes the accumulators of N neighbouring columns and writes them, by way of the detection if there is one. The
// second column may not exist.
template <int N, class F>
GT_DEVICE void emit(const ReduceParams &p, const F &fold, i64 segment, i64 col, const typename F::Acc (&accs)[N],
                    bool has_second, i64 count) {
    const auto write = [&](auto finish) {
        using Out = decltype(finish(accs[0]));
        Pack<Out, N> results;
        GT_UNROLL
        for (int k = 0; k < N; k++) results.item[k] = finish(accs[k]);
        Out *const to = static_cast<Out *>(p.dst) + (segment * p.x.cols + col);
        if (N == 1 || int(p.stores_pairs)) {
            results.store(to);
        } else {
            to[0] = results.item[0];
            if (has_second) to[1] = results.item[N - 1];
        }
        return results;
    };
    if constexpr (F::kMayDetect) {
        if (p.keep) {
            return with_float(p.options.probs_type, [&](auto type) {
                using Prob = decltype(type);
                const auto probs = write([](auto logit) {
                    if constexpr (kSame<Prob, typename F::In>) return convert<Prob>(sigmoid(logit));
                    else return sigmoid(convert<Prob>(logit));
                });
                const Limit &limit = p.options.limit;
                bool keeps = limit.is_below(probs.item[0], col);
                if (has_second) keeps |= limit.is_below(probs.item[N - 1], col + 1);
                if (keeps) p.keep[segment] = 1;
            });
        }
    }
    if constexpr (F::kLocates) write([&](auto best) { return best.row - segment * p.segment_rows.value; });
    else write(fold.finisher(count));
}
