// Segment reductions, in two launches. The input is cut into chunks of rows and slabs of columns, whatever
// the ids are. The first launch folds each (chunk, slab) and writes the segments that lie within it. The
// second joins the segments that cross chunks, and fills the rows that have no input.
#pragma once
#include "axes.cuh"
#include "block.cuh"
#include "folds.cuh"
#include "rows.cuh"

// In a block of the first launch. What each thread spends on finding its tile and its runs is then a small share.
constexpr int kFoldThreads = 128;
constexpr int kTileBytes = 23 * 1024;  // for a tile, and kRunBytes for each run of rows that it may have
constexpr int kRunBytes = 10;          // the i64 segment of a run, and its u16 start
constexpr int kMostRowsWithIDs = 1024; // in a tile, so that each lane of a warp can count the starts in one word
constexpr int kLeastGroupRows = 16;    // a group, which one thread folds, has at least this many rows
constexpr int kLeastGroupBytes = 64;   // and this many bytes in each column
constexpr int kMostSlabCols = 128;     // unless one tile has all the rows
constexpr i64 kNoSegment = -1;

// kSkewedPacks copies the aligned packs that cover each row, to a tile whose rows are misaligned just as they are.
enum TileLoad : i64 { kFlatPacks, kRowPacks, kSkewedPacks, kAlongRows, kDownColumns, kLayoutElements, kLayoutPacks };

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
    i64 dst_rows, dst_size, dst_row_bytes;
    Matrix x;
    Integers ids;
    i64 first_id;
    Divisor segment_rows;  // of every segment, or 0 if there are ids
    FoldOptions options;
    u64 empty;  // the bits of a result that has no input

    i64 chunks, chunk_rows, tile_rows;
    i64 lead, pitch;                     // bytes in a tile: before the first row, and from row to row
    i64 segments_offset, starts_offset;  // and before its runs
    Divisor slabs;
    SmallDivisor slab_cols;
    SmallDivisor pair_threads;  // that share a run, and take two columns at a time
    TileLoad tile_load;
    SmallDivisor load_width;  // threads that copy one line of a tile
    i64 clears_keep;          // with one slab, the block that finds a segment is the first to touch its flag
    i64 stores_pairs;         // whether two neighbouring results are always one aligned word

    // Scratch: accumulators for each joint and column, the joints, and flags for each chunk. They are null if no
    // segment is empty or crosses a chunk.
    void *heads, *tails;
    Joint *joints;
    u8 *skips_ids, *has_bad_ids;  // skips_ids fills whole packs; bad ids decrease, or have no row

    i64 joins;  // blocks of the second launch that join; the others fill
    Divisor cols;
    i64 page_rows, fill_rows;  // that a filling block takes at a time, and in all

    // Where x's elements lie if its two strides cannot say, and the words of a tile that one stride walks.
    Axes layout;
    RowWidth line;

    // The chunk and the slab of this block.
    GT_DEVICE Position<i64> place() const {
        const u32 chunk = slabs.narrow_quotient(blockIdx.x);
        return {chunk, blockIdx.x - chunk * u32(slabs.value)};
    }

    // Gives a row of the destination. Every write goes through this, which makes bad ids harmless.
    GT_DEVICE i64 checked(u64 segment) const { return segment < u64(dst_rows) ? i64(segment) : kNoSegment; }
    GT_DEVICE u64 segment_of(u64 id_bits) const { return u64(ids.widen(id_bits)) - u64(first_id); }
    GT_DEVICE i64 segment_at(i64 row) const { return checked(segment_of(ids.bits(row))); }
};

// Finishes the accumulators of N neighbouring columns and writes them, by way of the detection if there is one. The
// second column may not exist. What does not depend on the segment is worked out once.
template <int N, class F>
struct Emitter {
    const ReduceParams &p;
    const F &fold;
    i64 col;
    bool has_second;
    u8 *column;
    float limits[N];  // unless the probabilities have 64 bits

    GT_DEVICE Emitter(const ReduceParams &params, const F &of, i64 first, bool is_pair)
        : p(params), fold(of), col(first), has_second(is_pair) {
        column = static_cast<u8 *>(p.dst);
        advance(column, col * u32(p.dst_size));
        if (!detects()) return;
        limits[0] = limits[N - 1] = float(p.options.limit.value);
        if (p.options.limit.per_column) {
            with_float(p.options.probs_type, [&](auto type) {
                const auto *const own = static_cast<const decltype(type) *>(p.options.limit.per_column) + col;
                limits[0] = widen(own[0]), limits[N - 1] = widen(own[has_second]);
            });
        }
        if (N > 1 && !has_second) limits[N - 1] = quiet_nan();
    }

    GT_DEVICE bool detects() const { return F::kMayDetect && int(p.options.probs_type) != 0; }

    GT_DEVICE u8 *place_of(i64 segment) const { return column + segment * p.dst_row_bytes; }

    template <class Acc, class Finish>
    GT_DEVICE auto write(u8 *place, const Acc (&accs)[N], Finish finish) const {
        using Out = decltype(finish(accs[0]));
        Pack<Out, N> results;
        GT_UNROLL
        for (int k = 0; k < N; k++) results.item[k] = finish(accs[k]);
        if constexpr (sizeof results == 4 && N == 2) results.word = kept(results.word);  // so one instruction narrows both
        Out *const to = in_global(reinterpret_cast<Out *>(place));
        if (N == 1 || int(p.stores_pairs)) {
            results.store(to);
        } else {
            to[0] = results.item[0];
            if (has_second) to[1] = results.item[N - 1];
        }
        return results;
    }

    // Gives whether any probability passes its limit.
    template <class Prob, class Logit>
    GT_DEVICE bool detect(u8 *place, const Logit (&logits)[N]) const {
        const auto probs = write(place, logits, [](Logit logit) {
            if constexpr (kSame<Prob, typename F::In>) return sigmoid_as<Prob>(logit);
            else return sigmoid(convert<Prob>(logit));
        });
        bool keeps = false;
        GT_UNROLL
        for (int k = 0; k < N; k++) {
            if constexpr (sizeof(Prob) < 8) keeps |= widen(probs.item[k]) > limits[k];
            else keeps |= (k == 0 || has_second) && p.options.limit.is_below(probs.item[k], col + k);
        }
        return keeps;
    }

    GT_DEVICE void operator()(i64 segment, const typename F::Acc (&accs)[N], i64 count) const {
        u8 *const place = place_of(segment);
        if constexpr (F::kMayDetect) {
            if (detects()) {
                return with_float(p.options.probs_type, [&](auto type) {
                    if (detect<decltype(type)>(place, accs)) p.keep[segment] = 1;
                });
            }
        }
        if constexpr (F::kLocates) write(place, accs, [&](auto best) { return best.row - segment * p.segment_rows.value; });
        else write(place, accs, fold.finisher(count));
    }
};
