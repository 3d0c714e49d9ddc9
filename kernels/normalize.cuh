// Scaling rows to length 1.
#pragma once
#include "block.cuh"
#include "folds.cuh"

// A team writes the row whose doubles are value(col). Only the thread that writes a column reads it.
template <class T, class Value>
GT_DEVICE void write_unit_row(const Team &team, T *dst, i64 cols, Value value) {
    const auto each = [&](auto visit) {
        GT_UNROLL_BY(2)
        for (i64 col = team.lane; col < cols; col += team.lanes) visit(col, value(col));
    };
    double unit = 1;  // a power of two that keeps the squares of doubles from overflowing or vanishing
    if constexpr (kSame<T, double>) {
        double peak = 0;
        each([&](i64, double x) { peak = greater(peak, fabs(x)); });
        peak = team.reduce(peak, Greatest{});
        unit = peak > 0x1p400 ? 0x1p-600 : peak < 0x1p-400 ? 0x1p600 : 1;
    }
    Total<T> squares = {};
    each([&](i64, double x) { squares = squares + Total<T>::of((x * unit) * (x * unit)); });
    double length = sqrt(team.reduce(squares.value(), Plus{}));
    if (length == 0) length = 1;
    const double scale = 1 / length;
    each([&](i64 col, double x) { dst[col] = convert<T>(kSame<T, double> ? x * unit / length : x * scale); });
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
        const auto value = [&](i64 col) { return double(widen(*p.x.at<T>(row, col))); };
        write_unit_row(team, static_cast<T *>(p.dst) + row * p.x.cols, exists ? p.x.cols : 0, value);
    });
}

#define GT_NORMALIZE(T) GT_KERNEL(normalize_##T, NormalizeParams, GT_ROOMY(kThreads)) { normalize<dtype::T>(p); }
GT_EACH_FLOAT(GT_NORMALIZE)
