// All inline PTX and compiler hints.
#pragma once

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

#define GT_DEVICE __device__ __forceinline__
#define GT_CALLED __device__ __noinline__

#define GT_KERNEL(name, Params, threads) \
    extern "C" __global__ __launch_bounds__(threads) void name(const Params p)

struct __align__(16) u128 {
    u64 low, high;
};

// Launch bounds for a kernel in which ptxas would otherwise spill registers, to fit one more block.
#define GT_ROOMY(threads) threads, 2

#define GT_PRAGMA(text) _Pragma(#text)
#define GT_UNROLL GT_PRAGMA(unroll)
#define GT_UNROLL_BY(count) GT_PRAGMA(unroll count)

// Hides how a step was found. The compiler would otherwise multiply for each address in an unrolled loop, not add.
GT_DEVICE i64 opaque(i64 step) {
    asm("" : "+l"(step));
    return step;
}

// Says where an address points that was kept in shared memory, or found in assembly.
template <class T>
GT_DEVICE T *in_global(T *address) {
    __builtin_assume(__isGlobal(address));
    return address;
}

// These give at + stride * count in one instruction, and in two. ptxas splits a mad.wide into more.
GT_DEVICE char *stepped(char *at, i32 stride, i32 count) {
    asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0;"
        "mad.lo.cc.s32 low, %1, %2, low; madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high}; }"
        : "+l"(at) : "r"(stride), "r"(count));
    return in_global(at);
}

GT_DEVICE const char *stepped(const char *at, i64 stride, u32 count) {
    asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.u32 high, %2, %3, high;"
        "mad.lo.cc.u32 low, %1, %3, low; madc.hi.u32 high, %1, %3, high; mov.b64 %0, {low, high}; }"
        : "+l"(at) : "r"(u32(stride)), "r"(u32(stride >> 32)), "r"(count));
    return in_global(at);
}

GT_DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
GT_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

// Gives the low half and the high one. The compiler would work on them as one number.
GT_DEVICE uint2 multiply_wide(u32 a, u32 b) {
    uint2 halves;
    asm("{ .reg .b64 both; mul.wide.u32 both, %2, %3; mov.b64 {%0, %1}, both; }" : "=r"(halves.x), "=r"(halves.y) : "r"(a), "r"(b));
    return halves;
}

GT_DEVICE u32 highest_bit(u32 word) {
    u32 place;
    asm("bfind.u32 %0, %1;" : "=r"(place) : "r"(word));
    return place;
}

GT_DEVICE float half_to_float(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

GT_DEVICE u16 float_to_half(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

constexpr bool kRoundsToBFloat = __CUDA_ARCH__ >= 800;

// The form for a pair is the faster one, and leaves the upper half clear.
GT_DEVICE u32 round_to_bfloat(float value) {
    u32 pair = 0;
    if constexpr (kRoundsToBFloat) asm("cvt.rn.bf16x2.f32 %0, 0f00000000, %1;" : "=r"(pair) : "f"(value));
    __builtin_assume(pair <= 0xffff);
    return pair;
}

// Converts signed byte k of a word, which the machine can do without a shift.
GT_DEVICE float byte_to_float(u32 word, int k) {
    float value;
    asm("cvt.rn.f32.s8 %0, %1;" : "=f"(value) : "r"(word >> 8 * k));
    return value;
}

// Within 1 ulp, if x and its reciprocal are normal.
GT_DEVICE float rough_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Within 2 ulp, or 0 where that is subnormal.
GT_DEVICE float rough_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

constexpr bool kHasMaxOfNaN = __CUDA_ARCH__ >= 800;

GT_DEVICE float max_or_nan(float a, float b) {
    if constexpr (kHasMaxOfNaN) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

// The greater of each half of two words, or with a negative Sign the lesser. It needs kHasMaxOfNaN.
template <bool IsBFloat, int Sign>
GT_DEVICE u32 extremes_or_nan(u32 a, u32 b) {
    if constexpr (IsBFloat && Sign > 0) asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    else if constexpr (IsBFloat) asm("min.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    else if constexpr (Sign > 0) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    else asm("min.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

// a * b + 0 in float16, in both halves of the result.
GT_DEVICE u32 half_product_twice(u16 a, u32 b_twice) {
    u32 twice;
    asm("{.reg .b32 a, zero; mov.b32 a, {%1, %1}; mov.b32 zero, 0; fma.rn.f16x2 %0, a, %2, zero;}"
        : "=r"(twice)
        : "h"(a), "r"(b_twice));
    return twice;
}

// Moves an address in two additions, which the compiler cannot turn back into a multiplication.
template <class T>
GT_DEVICE void advance(T *&address, i64 bytes) {
    asm("add.s64 %0, %0, %1;" : "+l"(address) : "l"(bytes));
}

// Keeps a value in a register, where the compiler would work it out again at each use.
GT_DEVICE u32 kept(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

// An address in shared memory has 32 bits, and so takes less arithmetic than a pointer.
GT_DEVICE u32 shared_address(const void *shared) { return u32(__cvta_generic_to_shared(shared)); }

template <class T>
GT_DEVICE T *in_shared(u32 address) {
    return static_cast<T *>(__cvta_shared_to_generic(address));
}

constexpr bool kCopiesInBackground = __CUDA_ARCH__ >= 800;

// Starts a copy of 4, 8 or 16 bytes from global to shared memory, which finish_tile_copy completes.
template <class T>
GT_DEVICE void start_copy(T *shared, const T *global) {
    const u32 to = u32(__cvta_generic_to_shared(shared));
    const u64 from = __cvta_generic_to_global(global);
    if constexpr (sizeof(T) == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(int(sizeof(T)))
                     : "memory");
    }
}

GT_DEVICE void wait_for_copies() {
    if constexpr (kCopiesInBackground) asm volatile("cp.async.wait_all;" ::: "memory");
}

GT_DEVICE void finish_tile_copy() {
    wait_for_copies();
    __syncthreads();
}
