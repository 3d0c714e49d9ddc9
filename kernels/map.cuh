// Element by element: copies, casts, sigmoid and threshold.
#pragma once
#include "axes.cuh"
#include "numbers.cuh"

enum MapPath : i64 { kStrided, kPacked, kTiled };

constexpr int kTileSide = 64;
constexpr int kTileRoom = kTileSide * (kTileSide + 1);  // elements, with a column of padding

struct MapParams {
    void *dst;
    const void *src;
    i64 count;  // of elements, or on the tiled path of tiles
    MapPath path;
    Axis batch, rows, cols;
    SmallDivisor tile_rows, tile_cols;
    Divisor tiles_down, tiles_across;
    Limit limit;

    GT_DEVICE i64 dst_offset(i64 item, i64 row, i64 col) const {
        return item * batch.dst_stride + row * rows.dst_stride + col * cols.dst_stride;
    }
    GT_DEVICE i64 src_offset(i64 item, i64 row, i64 col) const {
        return item * batch.src_stride + row * rows.src_stride + col * cols.src_stride;
    }
};

template <class In, class Out, class Apply>
GT_DEVICE void map_strided(const MapParams &p, Out *dst, const In *src, Apply apply) {
    struct Loaded {
        In value;
        i64 to, col;
    };
    const auto load = [&](i64 i) -> Loaded {
        if (p.count == p.cols.length.value) return {src[p.src_offset(0, 0, i)], p.dst_offset(0, 0, i), i};
        const auto inner = split(i, p.cols.length), outer = split(inner.row, p.rows.length);
        return {src[p.src_offset(outer.row, outer.col, inner.col)], p.dst_offset(outer.row, outer.col, inner.col),
                inner.col};
    };
    grid_for(p.count, load, [&](i64, Loaded x) { dst[x.to] = apply(x.value, x.col); });
}

// Both sides are compact and aligned, or the source is one element.
template <class In, class Out, class Apply>
GT_DEVICE void map_packed(const MapParams &p, Out *dst, const In *src, Apply apply) {
    constexpr int width = kPackSize / (sizeof(In) > sizeof(Out) ? sizeof(In) : sizeof(Out));
    const auto load = [&](i64 i) {
        if (p.cols.src_stride != 0) return Pack<In, width>::load(src + i * width);
        Pack<In, width> repeated;
        const In value = *src;
        GT_UNROLL
        for (int k = 0; k < width; k++) repeated.item[k] = value;
        return repeated;
    };
    grid_for(p.count / width, load, [&](i64 i, Pack<In, width> in) {
        Pack<Out, width> out;
        i64 col = split(i * width, p.cols.length).col;
        GT_UNROLL
        for (int k = 0; k < width; k++) {
            out.item[k] = apply(in.item[k], col);
            if (++col == p.cols.length.value) col = 0;
        }
        out.store(dst + i * width);
    });
    const i64 rest = p.count / width * width + threadIdx.x;
    if (blockIdx.x == 0 && rest < p.count) {
        dst[rest] = apply(src[rest * p.cols.src_stride], split(rest, p.cols.length).col);
    }
}

// Reads a tile down its columns and writes it along its rows. An odd pitch spreads a column over the banks.
template <class In, class Out, class Apply>
GT_DEVICE void map_tiled(const MapParams &p, Out *dst, const In *src, Apply apply) {
    __shared__ In tile[kTileRoom];
    const int pitch = int(p.tile_cols.value) | 1;
    for (i64 index = blockIdx.x; index < p.count; index += gridDim.x) {
        const auto across = split(index, p.tiles_across), down = split(across.row, p.tiles_down);
        const i64 top = down.col * p.tile_rows.value, left = across.col * p.tile_cols.value;
        const int rows = int(lesser(p.tile_rows.value, p.rows.length.value - top));
        const int cols = int(lesser(p.tile_cols.value, p.cols.length.value - left));
        const In *from = src + p.src_offset(down.row, top, left);
        Out *to = dst + p.dst_offset(down.row, top, left);

        start_tile_copy(tile, 1, pitch, Matrix{from, cols, rows, p.cols.src_stride, p.rows.src_stride}, p.tile_rows);
        finish_tile_copy();
        GT_UNROLL_BY(2)
        for (int i = threadIdx.x; i < rows * int(p.tile_cols.value); i += kThreads) {
            const auto at = split(i, p.tile_cols);
            if (at.col >= cols) continue;
            to[p.dst_offset(0, at.row, at.col)] = apply(tile[at.row * pitch + at.col], left + at.col);
        }
        __syncthreads();
    }
}

// Writes apply(element, column) for each element.
template <class In, class Apply>
GT_DEVICE void map(const MapParams &p, Apply apply) {
    const auto dst = static_cast<decltype(apply(In{}, 0)) *>(p.dst);
    const auto src = static_cast<const In *>(p.src);
    if (p.path == kPacked) map_packed(p, dst, src, apply);
    else if (p.path == kStrided) map_strided(p, dst, src, apply);
    else if constexpr (sizeof(In) < 16) map_tiled(p, dst, src, apply);
}

#define GT_COPY(size) \
    GT_KERNEL(copy_##size, MapParams, kThreads) { map<Word<size>>(p, [](Word<size> x, i64) { return x; }); }
GT_EACH_SIZE(GT_COPY)
GT_COPY(16)

#define GT_CAST(From, To)                                                                     \
    GT_KERNEL(cast_##From##_##To, MapParams, kThreads) {                                      \
        map<dtype::From>(p, [](dtype::From x, i64) { return convert<dtype::To>(widen(x)); }); \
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

#define GT_MAP_FLOAT(T)                                                                          \
    GT_KERNEL(sigmoid_##T, MapParams, kThreads) {                                                \
        map<dtype::T>(p, [](dtype::T x, i64) { return sigmoid(x); });                            \
    }                                                                                            \
    GT_KERNEL(threshold_##T, MapParams, kThreads) {                                              \
        map<dtype::T>(p, [&](dtype::T x, i64 col) { return u8(p.limit.is_below(x, col)); });     \
    }
GT_EACH_FLOAT(GT_MAP_FLOAT)

// Any number of axes and any two types, chosen at run time.
struct CopyAnyParams {
    void *dst;
    const void *src;
    DType dst_type, src_type;
    i64 size, count;
    Axes axes;
};

// Calls visit with a value of the type that a code names.
template <class Visit>
GT_DEVICE void with_type(DType code, Visit visit) {
    switch (code) {
        case kBool: return visit(boolean{});
        case kInt8: return visit(i8{});
        case kInt16: return visit(i16{});
        case kInt32: return visit(i32{});
        case kInt64: return visit(i64{});
        case kUint8: return visit(u8{});
        case kUint16: return visit(u16{});
        case kUint32: return visit(u32{});
        case kUint64: return visit(u64{});
        case kFloat16: return visit(float16{});
        case kBFloat16: return visit(bfloat16{});
        case kFloat32: return visit(float{});
        case kFloat64: return visit(double{});
    }
}

GT_KERNEL(copy_any, CopyAnyParams, kThreads) {
    grid_each(p.count, [&](i64 index) {
        const Offsets offsets = p.axes.offsets(index);
        const i64 to = offsets.dst, from = offsets.src;
        if (p.dst_type == p.src_type) return store_bits(p.dst, to, p.size, load_bits(p.src, from, p.size));

        // Every value passes through double, i64 or u64, so that there are 3 x 13 conversions.
        double real = 0;
        i64 integer = 0;
        bool is_real = false;
        with_type(p.src_type, [&](auto type) {
            const auto value = widen(static_cast<const decltype(type) *>(p.src)[from]);
            is_real = kIsReal<Wide<decltype(type)>>;
            if (is_real) real = double(value);
            else integer = i64(value);
        });
        with_type(p.dst_type, [&](auto type) {
            using To = decltype(type);
            static_cast<To *>(p.dst)[to] = is_real                 ? convert<To>(real)
                                           : p.src_type == kUint64 ? convert<To>(u64(integer))
                                                                   : convert<To>(integer);
        });
    });
}
