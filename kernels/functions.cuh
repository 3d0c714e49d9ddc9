// The arithmetic of element-wise programs. internal/core/program.go says what each function means.
#pragma once
#include "numbers.cuh"

// The codes of core.Function. internal/launch does not compile if they differ.
enum Function : i64 {
    kCast, kWhere, kAdd, kSubtract, kMultiply, kNegative, kAbs, kMaximum, kMinimum, kFloorDivide, kRemainder, kPower,
    kEqual, kNotEqual, kLess, kLessEqual, kAnd, kOr, kXor, kInvert, kDivide, kSqrt, kRound, kFloor, kCeil,
    kExp, kLog, kLog1p, kTanh, kSigmoid,
    kFunctionCount,
};

enum Trait {
    kOnFloats = 1,
    kOnBits = 2,      // integers, whose sign makes no difference; they are given as unsigned
    kOnIntegers = 6,  // signed and unsigned ones apart
    kLengthy = 8,     // compiled once and called, not repeated for each element that a thread holds
};

template <int Code>
struct Arithmetic {
    static constexpr int kOperands = 0, kTraits = 0;
};

// Defines a function by an expression of a, and of b if it has two operands.
#define GT_FUNCTION(code, operands, traits, ...)                     \
    template <>                                                      \
    struct Arithmetic<code> {                                        \
        static constexpr int kOperands = operands, kTraits = traits; \
        template <class T>                                           \
        static GT_DEVICE auto of(T a, [[maybe_unused]] T b) {        \
            return __VA_ARGS__;                                      \
        }                                                            \
    };

template <class T> constexpr bool kIsSigned = T(-1) < T(0);
template <class T> constexpr Word<sizeof(T)> kTopBit = Word<sizeof(T)>(1) << (8 * sizeof(T) - 1);

template <class T>
GT_DEVICE Word<sizeof(T)> bits_of(T x) {
    Pack<T, 1> pack;
    pack.item[0] = x;
    return pack.word;
}

// These two give bits, since float arithmetic would change a NaN and signed arithmetic might overflow.
template <class T>
GT_DEVICE auto negative(T a) {
    return kIsReal<T> ? bits_of(a) ^ kTopBit<T> : 0 - bits_of(a);
}

template <class T>
GT_DEVICE auto magnitude(T a) {
    if constexpr (kIsReal<T>) return bits_of(a) & ~kTopBit<T>;
    else return kIsSigned<T> && bits_of(a) >= kTopBit<T> ? negative(a) : bits_of(a);
}

template <class T>
struct Division {
    T quotient, remainder;
};

template <class T>
GT_DEVICE Division<T> divide_down(T a, T b) {
    if constexpr (kIsReal<T>) {
        T rest = fmod(a, b);
        if (b == 0) return {a / b, rest};
        T exact = (a - rest) / b;
        if (rest == 0) rest = copysign(T(0), b);
        else if ((b < 0) != (rest < 0)) rest += b, exact -= 1;
        if (exact == 0) return {copysign(T(0), a) * copysign(T(1), b), rest};
        const T whole = floor(exact);
        return {exact - whole > T(0.5) ? whole + 1 : whole, rest};
    } else {
        if (b == 0) return {0, 0};
        if (kIsSigned<T> && b == T(-1)) return {T(negative(a)), 0};
        const T quotient = a / b, rest = a - quotient * b;
        if (kIsSigned<T> && rest != 0 && T(rest ^ b) >> (8 * sizeof(T) - 1)) return {quotient - 1, rest + b};
        return {quotient, rest};
    }
}

template <class T>
GT_DEVICE T power(T a, T b) {
    if constexpr (kIsReal<T>) {
        return pow(a, b);
    } else {
        if (kIsSigned<T> && bits_of(b) >= kTopBit<T>) return magnitude(a) != 1 ? 0 : b & 1 ? a : 1;
        Word<sizeof(T)> result = 1, square = a;
        for (; b != 0; b >>= 1, square *= square) {
            if (b & 1) result *= square;
        }
        return result;
    }
}

GT_FUNCTION(kAdd, 2, kOnFloats | kOnBits, a + b)
GT_FUNCTION(kSubtract, 2, kOnFloats | kOnBits, a - b)
GT_FUNCTION(kMultiply, 2, kOnFloats | kOnBits, a * b)
GT_FUNCTION(kNegative, 1, kOnFloats | kOnBits, negative(a))
GT_FUNCTION(kAbs, 1, kOnFloats | kOnIntegers, magnitude(a))
GT_FUNCTION(kMaximum, 2, kOnFloats | kOnIntegers, a > b || a != a ? bits_of(a) : bits_of(b))
GT_FUNCTION(kMinimum, 2, kOnFloats | kOnIntegers, a < b || a != a ? bits_of(a) : bits_of(b))
GT_FUNCTION(kFloorDivide, 2, kOnFloats | kOnIntegers | kLengthy, divide_down(a, b).quotient)
GT_FUNCTION(kRemainder, 2, kOnFloats | kOnIntegers | kLengthy, divide_down(a, b).remainder)
GT_FUNCTION(kPower, 2, kOnFloats | kOnIntegers | kLengthy, power(a, b))
GT_FUNCTION(kEqual, 2, kOnFloats | kOnBits, a == b)
GT_FUNCTION(kNotEqual, 2, kOnFloats | kOnBits, a != b)
GT_FUNCTION(kLess, 2, kOnFloats | kOnIntegers, a < b)
GT_FUNCTION(kLessEqual, 2, kOnFloats | kOnIntegers, a <= b)
GT_FUNCTION(kAnd, 2, kOnBits, a & b)
GT_FUNCTION(kOr, 2, kOnBits, a | b)
GT_FUNCTION(kXor, 2, kOnBits, a ^ b)
GT_FUNCTION(kInvert, 1, kOnBits, ~a)
GT_FUNCTION(kDivide, 2, kOnFloats | kLengthy, a / b)
GT_FUNCTION(kSqrt, 1, kOnFloats | kLengthy, sqrt(a))
GT_FUNCTION(kRound, 1, kOnFloats, rint(a))
GT_FUNCTION(kFloor, 1, kOnFloats, floor(a))
GT_FUNCTION(kCeil, 1, kOnFloats, ceil(a))
GT_FUNCTION(kExp, 1, kOnFloats | kLengthy, exp(a))
GT_FUNCTION(kLog, 1, kOnFloats | kLengthy, log(a))
GT_FUNCTION(kLog1p, 1, kOnFloats | kLengthy, log1p(a))
GT_FUNCTION(kTanh, 1, kOnFloats | kLengthy, tanh(a))
GT_FUNCTION(kSigmoid, 1, kOnFloats | kLengthy, sigmoid(a))
