// The ops of element-wise programs: each applies a function or a conversion to all the elements that a thread holds.
#pragma once
#include "functions.cuh"
#include "program_tiles.cuh"

// How a word is read. Bools and 16-bit floats have no arithmetic of their own.
enum Domain : i64 { kSignedWord, kUnsignedWord, kSingleFloat, kDoubleFloat, kDomainCount };

// The code of a function in a domain is kOpFunctions + function * kDomainCount + domain.
enum Op : i64 {
    kOpNothing, kOpWhere, kOpWrap,
    kOpAndBools, kOpOrBools, kOpXorBools, kOpNot,
    kOpIntegerToBool, kOpFloatToBool, kOpDoubleToBool, kOpBoolToFloat,
    kOpSignedToFloat, kOpUnsignedToFloat, kOpDoubleToFloat, kOpHalfToFloat, kOpBrainToFloat,
    kOpSignedToOdd, kOpUnsignedToOdd, kOpDoubleToOdd, kOpFloatToHalf, kOpFloatToBrain,
    kOpSignedToDouble, kOpUnsignedToDouble, kOpFloatToDouble,
    kOpFloatToSigned, kOpFloatToUnsigned, kOpDoubleToSigned, kOpDoubleToUnsigned,
    kOpHalfSigmoid, kOpBrainSigmoid,
    kOpFunctions,
};
static_assert(kOpFunctions + kFunctionCount * kDomainCount <= 256, "an op must fit a byte");

template <class T, class W>
GT_DEVICE T from_word(W word) {
    return from_bits<T>(Word<sizeof(T)>(word));
}

template <class W, class T>
GT_DEVICE W to_word(T x) {
    if constexpr (kSame<T, bool>) return x;
    else return W(bits_of(x));
}

template <class Compute, class T>
GT_CALLED auto call(T a, T b) {
    return Compute::of(a, b);
}

// Four at a time share the cost of the call, and their instructions overlap.
template <class Compute>
GT_CALLED float4 call_on_four(float4 a) {
    return {Compute::of(a.x, 0.0f), Compute::of(a.y, 0.0f), Compute::of(a.z, 0.0f), Compute::of(a.w, 0.0f)};
}

template <class From>
struct ToOdd {
    static GT_DEVICE float of(From a, From) {
        if constexpr (kIsReal<From>) return to_odd(a);
        else if constexpr (kIsSigned<From>) return to_odd(i64(a));
        else return to_odd(u64(a));
    }
};

template <class W> struct SignedOf { using Type = i32; };
template <> struct SignedOf<u64> { using Type = i64; };

// Runs the ops that have this many operands. With one, b is a again, and is ignored.
template <class W, int Packs, int Operands>
struct Machine {
    using Signed = typename SignedOf<W>::Type;
    static constexpr int kCount = Held<W, Packs>::kCount;
    Held<W, Packs> &a;
    const Held<W, Packs> &b;

    // Replaces each a by compute(a, b), with both read as T. There are no such values if T is wider than W.
    template <class T, class Compute>
    GT_DEVICE void each(Compute compute) {
        if constexpr (sizeof(T) <= sizeof(W) && sizeof(compute(T{}, T{})) <= sizeof(W)) {
            GT_UNROLL
            for (int k = 0; k < kCount; k++) a.item[k] = to_word<W>(compute(from_word<T>(a.item[k]), from_word<T>(b.item[k])));
        }
    }

    template <class Compute>
    GT_DEVICE void call_on_floats() {
        GT_UNROLL
        for (int k = 0; k < kCount; k += 4) {
            const auto at = [&](int i) { return from_word<float>(a.item[k + i]); };
            const float4 four = call_on_four<Compute>({at(0), at(1), at(2), at(3)});
            a.item[k] = to_word<W>(four.x), a.item[k + 1] = to_word<W>(four.y);
            a.item[k + 2] = to_word<W>(four.z), a.item[k + 3] = to_word<W>(four.w);
        }
    }

    template <class From, class To>
    GT_DEVICE void cast() {
        each<From>([](From x, From) { return convert<To>(widen(x)); });
    }

    template <class From>
    GT_DEVICE void cast_to_odd() {
        each<From>([](From x, From) { return call<ToOdd<From>>(x, From{}); });
    }

    template <class From, class To>
    GT_DEVICE void saturate_to(int bits) {
        const To highest = To(~W(0) >> (8 * sizeof(W) - bits + kIsSigned<To>)), lowest = kIsSigned<To> ? ~highest : 0;
        each<From>([=](From x, From) { return greater(lesser(saturate<To>(x), highest), lowest); });
    }

    template <class T>
    GT_DEVICE void narrow_sigmoid() {
        cast<T, float>();
        call_on_floats<Arithmetic<kSigmoid>>();
        cast<float, T>();
    }

    template <int Code, class T, int Needs>
    GT_DEVICE void function() {
        using F = Arithmetic<Code>;
        static_assert(Code <= kWhere || Code >= kFunctionCount || F::kTraits != 0, "a function has no GT_FUNCTION");
        if constexpr ((F::kTraits & Needs) != Needs || F::kOperands != Operands) return;
        else if constexpr (F::kTraits & kLengthy && Operands == 1 && kSame<T, float>) call_on_floats<F>();
        else if constexpr (F::kTraits & kLengthy) each<T>([](T x, T y) { return call<F>(x, y); });
        else each<T>([](T x, T y) { return F::of(x, y); });
    }

#define GT_CASES_OF(code)                                                                                   \
    case kOpFunctions + (code) * kDomainCount + kSignedWord:                                                \
        if ((Arithmetic<code>::kTraits & kOnIntegers) == kOnIntegers) return function<code, Signed, kOnIntegers>(); \
        [[fallthrough]];                                                                                    \
    case kOpFunctions + (code) * kDomainCount + kUnsignedWord: return function<code, W, kOnBits>();         \
    case kOpFunctions + (code) * kDomainCount + kSingleFloat: return function<code, float, kOnFloats>();    \
    case kOpFunctions + (code) * kDomainCount + kDoubleFloat: return function<code, double, kOnFloats>();
#define GT_CASES_OF_2(code) GT_CASES_OF(code) GT_CASES_OF(code + 1)
#define GT_CASES_OF_8(code) GT_CASES_OF_2(code) GT_CASES_OF_2(code + 2) GT_CASES_OF_2(code + 4) GT_CASES_OF_2(code + 6)

// As many functions as a byte has codes for. Those with no arithmetic compile to nothing.
#define GT_FUNCTION_CASES \
    GT_CASES_OF_8(0) GT_CASES_OF_8(8) GT_CASES_OF_8(16) GT_CASES_OF_8(24) GT_CASES_OF_8(32) GT_CASES_OF_8(40) GT_CASES_OF_8(48)

    GT_DEVICE void apply_binary(u32 op) {
        switch (op) {
            case kOpAndBools: return each<u32>([](u32 x, u32 y) { return x != 0 && y != 0; });
            case kOpOrBools: return each<u32>([](u32 x, u32 y) { return (x | y) != 0; });
            case kOpXorBools: return each<u32>([](u32 x, u32 y) { return (x != 0) != (y != 0); });
            GT_FUNCTION_CASES
        }
    }

    GT_DEVICE void apply_unary(u32 op, const u8 &detail) {
        switch (op) {
            case kOpWrap: return a.extend(~W(0) >> (8 * sizeof(W) - (detail & ~1)), W(detail & 1) << ((detail & ~1) - 1));
            case kOpNot: return each<u32>([](u32 x, u32) { return x == 0; });
            case kOpIntegerToBool: return cast<W, boolean>();
            case kOpFloatToBool: return cast<float, boolean>();
            case kOpDoubleToBool: return cast<double, boolean>();
            case kOpBoolToFloat: return each<u32>([](u32 x, u32) { return x != 0 ? 1.0f : 0.0f; });
            case kOpSignedToFloat: return cast<Signed, float>();
            case kOpUnsignedToFloat: return cast<W, float>();
            case kOpDoubleToFloat: return cast<double, float>();
            case kOpHalfToFloat: return cast<float16, float>();
            case kOpBrainToFloat: return cast<bfloat16, float>();
            case kOpSignedToOdd: return cast_to_odd<Signed>();
            case kOpUnsignedToOdd: return cast_to_odd<W>();
            case kOpDoubleToOdd: return cast_to_odd<double>();
            case kOpFloatToHalf: return cast<float, float16>();
            case kOpFloatToBrain: return cast<float, bfloat16>();
            case kOpSignedToDouble: return cast<Signed, double>();
            case kOpUnsignedToDouble: return cast<W, double>();
            case kOpFloatToDouble: return cast<float, double>();
            case kOpFloatToSigned: return saturate_to<float, Signed>(detail);
            case kOpFloatToUnsigned: return saturate_to<float, W>(detail);
            case kOpDoubleToSigned: return saturate_to<double, Signed>(detail);
            case kOpDoubleToUnsigned: return saturate_to<double, W>(detail);
            case kOpHalfSigmoid: return narrow_sigmoid<float16>();
            case kOpBrainSigmoid: return narrow_sigmoid<bfloat16>();
            GT_FUNCTION_CASES
        }
    }
};

// Markstein's division by a correctly rounded reciprocal, which is correctly rounded too. It serves if every number
// is so ordinary that nothing can overflow or underflow, and a zero keeps its sign.
template <class W, int Packs>
GT_DEVICE void divide_by_one_float(Held<W, Packs> &a, float by) {
    Machine<W, Packs, 1> machine{a, a};
    constexpr float least = 0x1p-50f, most = 0x1p50f;
    float total = 0;
    u32 lowest = ~0u;  // of the doubled bits less 1, by which zeros come last
    GT_UNROLL
    for (int k = 0; k < Held<W, Packs>::kCount; k++) {
        total += fabs(from_word<float>(a.item[k]));
        lowest = lesser(lowest, 2 * u32(a.item[k]) - 1);
    }
    if (!(by >= least && by <= most && total <= most && lowest >= 2 * bits_of(least))) {
        return machine.template each<float>([=](float x, float) { return call<Arithmetic<kDivide>>(x, by); });
    }
    const float reciprocal = 1 / by;
    machine.template each<float>([=](float x, float) {
        const float rough = x * reciprocal;
        return fmaf(-reciprocal, fmaf(by, rough, -x), rough);
    });
}

// The commonest steps need no copy of b for each element. Gives false for any other.
template <class W, int Packs>
GT_DEVICE bool apply_with_one_float(u32 op, Held<W, Packs> &a, float b) {
    const auto is = [=](Function code) { return op == kOpFunctions + code * kDomainCount + kSingleFloat; };
    Machine<W, Packs, 1> machine{a, a};
    if (is(kDivide)) divide_by_one_float(a, b);
    else if (is(kSubtract)) machine.template each<float>([=](float x, float) { return x - b; });
    else if (is(kMultiply)) machine.template each<float>([=](float x, float) { return x * b; });
    else return false;
    return true;
}
