// Indexing and memory access.
//
// The kernels are the one source of what they share with Go. After changing a constant, an enum, or a struct that a
// kernel's parameter holds or points to, run `go generate ./internal/launch`.
#pragma once
#include "intrinsics.cuh"

constexpr int kThreads = 256;  // in every block
constexpr int kBatch = 4;      // loads that a thread starts before it uses the first
constexpr int kPackSize = 16;  // bytes in the widest load
constexpr i64 kMaxI64 = 0x7fffffffffffffff;

template <class T>
GT_DEVICE T lesser(T a, T b) {
    return b < a ? b : a;
}

template <class T>
GT_DEVICE T greater(T a, T b) {
    return b > a ? b : a;
}

// Divides numbers below 2^63 by multiplying.
struct Divisor {
    i64 value;
    u64 magic, shift;

    GT_DEVICE i64 quotient(i64 n) const { return i64((multiply_high(u64(n), magic) + u64(n)) >> shift); }
    // The same in a fifth of the instructions, if both numbers are below 2^31.
    GT_DEVICE u32 narrow_quotient(u32 n) const { return (multiply_high(n, u32(magic >> 32) + 1) + n) >> u32(shift); }
};

// Divides numbers below 2^15 by one that is too.
struct SmallDivisor {
    i64 value;
    u64 magic;

    GT_DEVICE int quotient(int n) const { return int(multiply_high(u32(2 * n), u32(magic))); }
};

template <class Index>
struct Position {
    Index row, col;
};

GT_DEVICE Position<i64> split(i64 index, const Divisor &cols) {
    const i64 row = cols.quotient(index);
    return {row, index - row * cols.value};
}

GT_DEVICE Position<int> split(int index, const SmallDivisor &cols) {
    const int row = cols.quotient(index);
    return {row, index - row * int(cols.value)};
}

struct Matrix {
    const void *data;
    i64 rows, cols, row_stride, col_stride;

    template <class T>
    GT_DEVICE const T *at(i64 row, i64 col) const {
        return static_cast<const T *>(data) + (row * row_stride + col * col_stride);
    }
    GT_DEVICE Matrix transposed() const { return {data, cols, rows, col_stride, row_stride}; }
};

template <int Size> struct WordOfSize;
template <> struct WordOfSize<1> { using Type = u8; };
template <> struct WordOfSize<2> { using Type = u16; };
template <> struct WordOfSize<4> { using Type = u32; };
template <> struct WordOfSize<8> { using Type = u64; };
template <> struct WordOfSize<16> { using Type = u128; };
template <int Size>
using Word = typename WordOfSize<Size>::Type;

#define GT_EACH_SIZE(define) define(1) define(2) define(4) define(8)

// N elements that one instruction loads or stores.
template <class T, int N = kPackSize / sizeof(T)>
union Pack {
    Word<N * sizeof(T)> word;
    T item[N];

    static GT_DEVICE Pack load(const T *from) { return {*reinterpret_cast<const decltype(word) *>(from)}; }
    GT_DEVICE void store(T *to) const { *reinterpret_cast<decltype(word) *>(to) = word; }
};

template <class T>
GT_DEVICE T from_bits(Word<sizeof(T)> bits) {
    return Pack<T, 1>{bits}.item[0];
}

GT_DEVICE bool is_aligned(const void *address) { return reinterpret_cast<u64>(address) % kPackSize == 0; }

// These serve elements whose size is known only at run time, and is the same for the whole grid.
GT_DEVICE u64 load_bits(const void *data, i64 index, i64 size) {
    if (size == 4) return static_cast<const u32 *>(data)[index];
    if (size == 8) return static_cast<const u64 *>(data)[index];
    if (size == 2) return static_cast<const u16 *>(data)[index];
    return static_cast<const u8 *>(data)[index];
}

GT_DEVICE void store_bits(void *data, i64 index, i64 size, u64 bits) {
    if (size == 4) static_cast<u32 *>(data)[index] = u32(bits);
    else if (size == 8) static_cast<u64 *>(data)[index] = bits;
    else if (size == 2) static_cast<u16 *>(data)[index] = u16(bits);
    else static_cast<u8 *>(data)[index] = u8(bits);
}

// A strided vector of any integer type.
struct Integers {
    void *data;
    i64 length, stride, size;
    u64 sign_bit;  // 0 if the type is unsigned

    GT_DEVICE u64 bits(i64 index) const { return load_bits(data, index * stride, size); }
    GT_DEVICE i64 widen(u64 bits) const { return i64((bits ^ sign_bit) - sign_bit); }
    GT_DEVICE i64 operator[](i64 index) const { return widen(bits(index)); }
};

// The block calls use(i, load(i)) for each i in [begin, end), with neighbouring threads on neighbouring i.
// A thread starts a batch of loads before it uses one, to hide their latency.
template <class Index, class Load, class Use>
GT_DEVICE void block_for(Index begin, Index end, Load load, Use use) {
    GT_UNROLL_BY(1)
    for (Index first = begin + Index(threadIdx.x); first < end; first += kBatch * kThreads) {
        decltype(load(first)) loaded[kBatch] = {};
        GT_UNROLL
        for (int k = 0; k < kBatch; k++) {
            if (first + k * kThreads < end) loaded[k] = load(first + k * kThreads);
        }
        GT_UNROLL
        for (int k = 0; k < kBatch; k++) {
            if (first + k * kThreads < end) use(first + k * kThreads, loaded[k]);
        }
    }
}

// As block_for, with the whole grid on [0, count).
template <class Load, class Use>
GT_DEVICE void grid_for(i64 count, Load load, Use use) {
    constexpr i64 step = kBatch * kThreads;
    GT_UNROLL_BY(1)
    for (i64 begin = blockIdx.x * step; begin < count; begin += gridDim.x * step) {
        block_for(begin, lesser(begin + step, count), load, use);
    }
}

// The grid calls visit(i) for each i in [0, count).
template <class Visit>
GT_DEVICE void grid_each(i64 count, Visit visit) {
    GT_UNROLL_BY(1)
    for (i64 i = i64(blockIdx.x) * kThreads + threadIdx.x; i < count; i += i64(gridDim.x) * kThreads) visit(i);
}

// Starts to copy x into a shared tile, with neighbouring threads along a row. width is at least x.cols.
template <class T>
GT_DEVICE void start_tile_copy(T *tile, int row_pitch, int col_pitch, const Matrix &x, const SmallDivisor &width) {
    const int count = int(x.rows * width.value), cols = int(x.cols);
    if constexpr (kCopiesInBackground && sizeof(T) >= 4) {
        GT_UNROLL_BY(2)
        for (int i = threadIdx.x; i < count; i += kThreads) {
            const auto at = split(i, width);
            if (at.col < cols) start_copy(tile + at.row * row_pitch + at.col * col_pitch, x.at<T>(at.row, at.col));
        }
    } else {
        const auto load = [&](int i) {
            const auto at = split(i, width);
            return at.col < cols ? *x.at<T>(at.row, at.col) : T{};
        };
        block_for(0, count, load, [&](int i, T value) {
            const auto at = split(i, width);
            if (at.col < cols) tile[at.row * row_pitch + at.col * col_pitch] = value;
        });
    }
}
