// The element types, and conversions between them that round once.
#pragma once
#include "common.cuh"

// The codes of core.DType. internal/launch does not compile if they differ.
enum DType : i64 {
    kFloat32 = 1, kFloat64, kInt32, kInt64, kInt8, kUint8, kBool,
    kInt16 = 9, kUint16, kUint32, kUint64, kFloat16, kBFloat16,
};

// Kernels are named after these, which are spelt as core.DType spells them.
namespace dtype {
enum class float16 : u16 {};
enum class bfloat16 : u16 {};
enum class boolean : u8 {};
using float32 = float;
using float64 = double;
using int8 = i8;
using uint8 = u8;
using int32 = i32;
using int64 = i64;
}  // namespace dtype
using dtype::bfloat16;
using dtype::boolean;
using dtype::float16;

#define GT_EACH_FLOAT(define) define(float16) define(bfloat16) define(float32) define(float64)

template <class A, class B> constexpr bool kSame = false;
template <class A> constexpr bool kSame<A, A> = true;
template <class T> constexpr bool kIsReal = kSame<T, float> || kSame<T, double>;

// widen gives an element's exact value in a type that has arithmetic.
template <class T>
GT_DEVICE T widen(T x) {
    return x;
}
GT_DEVICE float widen(float16 x) { return half_to_float(u16(x)); }
GT_DEVICE float widen(bfloat16 x) { return __uint_as_float(u32(x) << 16); }
GT_DEVICE u8 widen(boolean x) { return u8(x) != 0; }

template <class T>
using Wide = decltype(widen(T{}));

GT_DEVICE float quiet_nan() { return __uint_as_float(0x7fc00000); }

// to_odd narrows to a float, and sets the last bit if any is lost. Rounding that float to 16 bits then
// gives what rounding the original would.
GT_DEVICE float to_odd(float x) { return x; }

GT_DEVICE float to_odd(double x) {
    const float nearest = float(x);
    if (double(nearest) == x || x != x) return nearest;
    return __uint_as_float((__float_as_uint(nearest) - (fabs(double(nearest)) > fabs(x))) | 1);
}

GT_DEVICE float to_odd(u64 x) {
    constexpr u64 beyond_double = 0x7ff;
    return to_odd(double(x >> 53 ? (x | ((x & beyond_double) + beyond_double)) & ~beyond_double : x));
}

GT_DEVICE float to_odd(i64 x) { return x < 0 ? -to_odd(0 - u64(x)) : to_odd(u64(x)); }

GT_DEVICE u16 float_to_bfloat(float x) {
    if constexpr (kRoundsToBFloat) return u16(round_to_bfloat(x));
    const u32 bits = __float_as_uint(x);
    return u16(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

template <class To, class Real>
GT_DEVICE To saturate(Real x) {
    constexpr bool is_signed = To(-1) < To(1);
    constexpr u64 highest = ~0ull >> (64 - 8 * sizeof(To) + is_signed);
    constexpr Real above = Real(highest / 2 + 1) * 2, lowest = is_signed ? -above : 0;
    if (x != x) return 0;
    return x >= above ? To(highest) : To(greater(x, lowest));
}

// Converts a widened value as core.CopyPlan says.
template <class To, class From>
GT_DEVICE To convert(From x) {
    if constexpr (kSame<To, boolean>) return To(x != 0);
    else if constexpr (kSame<To, float16>) return To(float_to_half(to_odd(x)));
    else if constexpr (kSame<To, bfloat16>) return To(float_to_bfloat(to_odd(x)));
    else if constexpr (kIsReal<From> && !kIsReal<To>) return saturate<To>(x);
    else return To(x);
}

// exp(-a) for a >= 0, within 1 ulp, or 0 where that is subnormal. CUDA's expf may be 2 ulp out, which
// would take sigmoid past its bound.
GT_DEVICE float decay(float a) {
    constexpr float rounder = 0x1.8p23f;
    const float shifted = fmaf(a, -0x1.715476p0f, rounder), twos = shifted - rounder;
    const float rest = fmaf(twos, -0x1.7f7d1cp-20f, fmaf(twos, -0x1.62e4p-1f, -a));
    float series = fmaf(1.0f / 5040, rest, 1.0f / 720);
    series = fmaf(series, rest, 1.0f / 120);
    series = fmaf(series, rest, 1.0f / 24);
    series = fmaf(series, rest, 1.0f / 6);
    series = fmaf(series, rest, 0.5f);
    series = fmaf(series, rest, 1.0f);
    series = fmaf(series, rest, 1.0f);
    return a > 87.5f ? 0.0f : series * __uint_as_float((__float_as_uint(shifted) + 127) << 23);
}

GT_DEVICE double decay(double a) { return exp(-a); }

// a / b for b from 1 to 2^64 and a finite a, within a hair of half an ulp. It needs none of a division's special cases.
GT_DEVICE float plain_quotient(float a, float b) {
    const float scale = rough_reciprocal(b), guess = a * scale;
    return fmaf(fmaf(-b, guess, a), scale, guess);
}

GT_DEVICE double plain_quotient(double a, double b) { return a / b; }

// The sigmoid of an element of type T that has been widened.
template <class T, class Real>
GT_DEVICE T sigmoid_as(Real x) {
    const Real small = decay(fabs(x));
    const Real result = plain_quotient(x < 0 ? small : Real(1), 1 + small);
    return convert<T>(!kSame<T, float16> && x != x ? Real(quiet_nan()) : result);  // narrowing makes all NaNs one
}

template <class T>
GT_DEVICE T sigmoid(T element) {
    return sigmoid_as<T>(widen(element));
}

// What a threshold compares with.
struct Limit {
    double value;
    const void *per_column;

    template <class T>
    GT_DEVICE bool is_below(T x, i64 col) const {
        return widen(x) > (per_column ? widen(static_cast<const T *>(per_column)[col]) : Wide<T>(value));
    }
};
