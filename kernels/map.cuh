// The copies, casts and sigmoids that need fewer instructions, or touch fewer sectors, than they would as programs.
#pragma once
#include "axes.cuh"
#include "numbers.cuh"

// Both sides are compact and aligned, or the source is one element.
struct PackedParams {
    void *dst;
    const void *src;
    i64 count, src_stride;
};

template <class In, class Apply>
GT_DEVICE void map_packed(const PackedParams &p, Apply apply) {
    using Out = decltype(apply(In{}));
    constexpr int width = kPackSize / (sizeof(In) > sizeof(Out) ? sizeof(In) : sizeof(Out));
    const auto dst = static_cast<Out *>(p.dst);
    const auto src = static_cast<const In *>(p.src);
    const auto load = [&](i64 i) {
        if (p.src_stride != 0) return Pack<In, width>::load(src + i * width);
        Pack<In, width> repeated;
        const In value = *src;
        GT_UNROLL
        for (int k = 0; k < width; k++) repeated.item[k] = value;
        return repeated;
    };
    grid_for(p.count / width, load, [&](i64 i, Pack<In, width> in) {
        Pack<Out, width> out;
        GT_UNROLL
        for (int k = 0; k < width; k++) out.item[k] = apply(in.item[k]);
        out.store(dst + i * width);
    });
    const i64 rest = p.count / width * width + threadIdx.x;
    if (blockIdx.x == 0 && rest < p.count) dst[rest] = apply(src[rest * p.src_stride]);
}

#define GT_COPY(size) \
    GT_KERNEL(copy_##size, PackedParams, kThreads) { map_packed<Word<size>>(p, [](Word<size> x) { return x; }); }
GT_EACH_SIZE(GT_COPY)

#define GT_CAST(From, To)                                                                       \
    GT_KERNEL(cast_##From##_##To, PackedParams, kThreads) {                                     \
        map_packed<dtype::From>(p, [](dtype::From x) { return convert<dtype::To>(widen(x)); }); \
    }
#define GT_CAST_BOTH_WAYS(A, B) GT_CAST(A, B) GT_CAST(B, A)
GT_CAST_BOTH_WAYS(float32, float16)
GT_CAST_BOTH_WAYS(float32, bfloat16)
GT_CAST_BOTH_WAYS(float32, float64)
GT_CAST_BOTH_WAYS(float32, int32)
GT_CAST_BOTH_WAYS(float32, uint8)
GT_CAST_BOTH_WAYS(int32, int64)
GT_CAST(float32, int8)
GT_CAST(float32, int64)

#define GT_SIGMOID(T) \
    GT_KERNEL(sigmoid_##T, PackedParams, kThreads) { map_packed<dtype::T>(p, [](dtype::T x) { return sigmoid(x); }); }
GT_EACH_FLOAT(GT_SIGMOID)

constexpr int kTileSide = 64;
constexpr int kTileRoom = kTileSide * (kTileSide + 1);  // 4-byte words, with a column of padding

// The source is compact down the rows, and the destination along them. Their other stride in a tile fits 32 bits.
struct TransposeParams {
    void *dst;
    const void *src;
    i64 tiles;
    Axis batch, rows, cols;
    SmallDivisor tile_rows, tile_cols;
    Divisor tiles_down, tiles_across;

    GT_DEVICE i64 dst_offset(i64 item, i64 row, i64 col) const {
        return item * batch.dst_stride + row * rows.dst_stride + col * cols.dst_stride;
    }
    GT_DEVICE i64 src_offset(i64 item, i64 row, i64 col) const {
        return item * batch.src_stride + row * rows.src_stride + col * cols.src_stride;
    }
};

// Reads a tile down its columns and writes it along its rows. An odd pitch spreads a column over the banks.
template <class T>
GT_DEVICE void transpose(const TransposeParams &p) {
    __shared__ T tile[kTileRoom * 4 / sizeof(T)];
    const int pitch = int(p.tile_cols.value) | 1;
    for (i64 index = blockIdx.x; index < p.tiles; index += gridDim.x) {
        const auto across = split(index, p.tiles_across), down = split(across.row, p.tiles_down);
        const i64 top = down.col * p.tile_rows.value, left = across.col * p.tile_cols.value;
        const int rows = int(lesser(p.tile_rows.value, p.rows.length.value - top));
        const int cols = int(lesser(p.tile_cols.value, p.cols.length.value - left));
        const T *from = static_cast<const T *>(p.src) + p.src_offset(down.row, top, left);
        T *to = static_cast<T *>(p.dst) + p.dst_offset(down.row, top, left);

        start_tile_copy(tile, 1, pitch, Matrix{from, cols, rows, int(p.cols.src_stride), 1}, p.tile_rows);
        finish_tile_copy();
        GT_UNROLL_BY(2)
        for (int i = threadIdx.x; i < rows * int(p.tile_cols.value); i += kThreads) {
            const auto at = split(i, p.tile_cols);
            T *const place = to + (i64(at.row) * int(p.rows.dst_stride) + at.col);
            if (at.col < cols) *place = tile[at.row * pitch + at.col];
        }
        __syncthreads();
    }
}

GT_KERNEL(transpose_4, TransposeParams, kThreads) { transpose<u32>(p); }
GT_KERNEL(transpose_8, TransposeParams, kThreads) { transpose<u64>(p); }

// For more axes than a program takes.
struct CopyAnyParams {
    void *dst;
    const void *src;
    i64 size, count;
    Axes axes;
};

GT_KERNEL(copy_any, CopyAnyParams, kThreads) {
    grid_each(p.count, [&](i64 index) {
        const Offsets offsets = p.axes.offsets(index);
        store_bits(p.dst, offsets.dst, p.size, load_bits(p.src, offsets.src, p.size));
    });
}
