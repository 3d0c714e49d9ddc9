// Strided arrays of any number of axes.
#pragma once
#include "common.cuh"

constexpr int kMaxAxes = 32;

struct Axis {
    Divisor length;
    i64 dst_stride, src_stride;
};

struct Offsets {
    i64 dst, src;
};

struct Axes {
    i64 count;
    Axis axis[kMaxAxes];  // the innermost first

    // Finds the element that has this index in row-major order.
    GT_DEVICE Offsets offsets(i64 index) const {
        Offsets found = {0, 0};
        GT_UNROLL_BY(1)
        for (int k = 0; k < count; k++) {
            const auto at = split(index, axis[k].length);
            found.dst += at.col * axis[k].dst_stride;
            found.src += at.col * axis[k].src_stride;
            index = at.row;
        }
        return found;
    }
};
