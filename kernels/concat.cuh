// Joining many pieces in one launch. Their words are shared out evenly, and each block looks up its own pieces.
#pragma once
#include "common.cuh"

// A strided table of words, and the compact place that it is going to.
struct ConcatPiece {
    void *dst;
    const void *src;
    i64 start;  // the words of the pieces before it
    Divisor cols;
    i64 row_stride, col_stride;
};

struct ConcatParams {
    const ConcatPiece *pieces;
    i64 count, words;

    // The piece that holds a word, given that it is one of low to high.
    GT_DEVICE i64 find(i64 word, i64 low, i64 high) const {
        while (low < high) {
            const i64 middle = (low + high + 1) >> 1;
            if (pieces[middle].start <= word) low = middle;
            else high = middle - 1;
        }
        return low;
    }
};

template <class T>
GT_DEVICE void concat(const ConcatParams &p) {
    struct Loaded {
        T word;
        T *to;
    };
    constexpr i64 step = kBatch * kThreads;
    for (i64 begin = blockIdx.x * step; begin < p.words; begin += gridDim.x * step) {
        const i64 end = lesser(begin + step, p.words), low = p.find(begin, 0, p.count - 1);
        const bool is_one = low + 1 == p.count || p.pieces[low + 1].start >= end;
        const i64 high = is_one ? low : p.find(end - 1, low, lesser(low + step, p.count) - 1);
        const auto load = [&](i64 i) -> Loaded {
            const ConcatPiece &piece = p.pieces[p.find(i, low, high)];
            const auto at = split(i - piece.start, piece.cols);
            return {static_cast<const T *>(piece.src)[at.row * piece.row_stride + at.col * piece.col_stride],
                    static_cast<T *>(piece.dst) + (i - piece.start)};
        };
        block_for(begin, end, load, [](i64, Loaded loaded) { *loaded.to = loaded.word; });
    }
}

#define GT_CONCAT(size) GT_KERNEL(concat_##size, ConcatParams, kThreads) { concat<Word<size>>(p); }
GT_EACH_SIZE(GT_CONCAT)
GT_CONCAT(16)
