// Scaling rows to length 1.
#pragma once
#include "block.cuh"
#include "folds.cuh"

// A type with about twice the precision of T, or else double.
template <int Size> struct PreciseOfSize { using Type = double; };
template <> struct PreciseOfSize<2> { using Type = float; };
template <class T>
using Precise = typename PreciseOfSize<sizeof(T)>::Type;

GT_DEVICE float value_of(float sum) { return sum; }
GT_DEVICE double value_of(double sum) { return sum; }
template <class T>
GT_DEVICE double value_of(Total<T> sum) {
    return sum.value();
}

// A team writes the row whose elements are value(col). Only the thread that writes a column reads it.
template <class T, class Value>
GT_DEVICE void write_unit_row(const Team &team, T *dst, i64 cols, Value value) {
    using Real = Precise<T>;
    const auto each = [&](auto visit) {
        GT_UNROLL_BY(2)
        for (i64 col = team.lane; col < cols; col += team.lanes) visit(col, Real(value(col)));
    };
    Real unit = 1;  // a power of two that keeps the squares from overflowing or vanishing
    if constexpr (kSame<T, double> || kSame<T, bfloat16>) {
        constexpr Real safe = kSame<T, double> ? 0x1p400 : 0x1p40, shift = kSame<T, double> ? 0x1p600 : 0x1p88;
        Real peak = 0;
        each([&](i64, Real x) { peak = fmax(peak, fabs(x)); });
        peak = team.reduce(peak, Greatest{});
        unit = peak > safe ? 1 / shift : peak < 1 / safe ? shift : 1;
    }
    typename Adder<T>::Sum squares = {};
    each([&](i64, Real x) { squares = squares + decltype(squares){(x * unit) * (x * unit)}; });
    Real length = sqrt(team.reduce(value_of(squares), Plus{}));
    if (length == 0) length = 1;
    // The greater factor goes first, so that a small element does not vanish on the way.
    const Real scale = 1 / length, first = unit < 1 ? scale : unit, second = unit < 1 ? unit : scale;
    const Real up = unit < 1 ? 1 : unit, down = unit < 1 ? unit : 1;
    each([&](i64 col, Real x) { dst[col] = convert<T>(kSame<T, double> ? x * up / length * down : x * first * second); });
}

struct NormalizeParams {
    void *dst;
    Matrix x;
    i64 lanes;
};

template <class T>
GT_DEVICE void normalize(const NormalizeParams &p) {
    const Team team(p.lanes);
    team.each_row(p.x.rows, [&](i64 row, bool exists) {
        const T *const from = p.x.at<T>(row, 0);
        const auto write = [&](auto value) {
            write_unit_row(team, static_cast<T *>(p.dst) + row * p.x.cols, exists ? p.x.cols : 0, value);
        };
        if (p.x.col_stride == 1) write([&](i64 col) { return widen(from[col]); });
        else write([&](i64 col) { return widen(from[col * p.x.col_stride]); });
    });
}

#define GT_NORMALIZE(T) GT_KERNEL(normalize_##T, NormalizeParams, GT_ROOMY(kThreads)) { normalize<dtype::T>(p); }
GT_EACH_FLOAT(GT_NORMALIZE)
