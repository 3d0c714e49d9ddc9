// What each reduction computes. A fold adds the elements of one tile into a Part, which is as light as it can be, and
// extends that to an Acc, which holds any number of rows. Its finisher makes results of those.
#pragma once
#include "numbers.cuh"

// Maps elements of any type to unsigned keys that sort alike, with every NaN highest. The masks are
// aligned to the top bit, so that one set serves keys of 32 and of 64 bits.
struct Order {
    u64 flip;           // XORed into every element
    u64 negative_flip;  // and this into negative floats
    u64 infinity;       // greater magnitudes are NaN
    u64 highest_byte;   // 1 for bool

    template <class Key>
    static GT_DEVICE Key top(u64 mask) { return Key(mask >> (64 - 8 * sizeof(Key))); }

    template <class Key>
    GT_DEVICE Key flip_if_negative(Key bits) const {
        return bits >> (8 * sizeof(Key) - 1) ? bits ^ top<Key>(negative_flip) : bits;
    }

    template <bool ZerosTie, class Key>
    GT_DEVICE Key key(Key bits, int size) const {
        if (size == 1) bits = lesser(bits, Key(highest_byte));
        bits <<= 8 * (sizeof(Key) - size);
        const Key magnitude = bits << 1 >> 1;
        if (ZerosTie && negative_flip != 0 && magnitude == 0) bits = 0;
        if (magnitude > top<Key>(infinity)) return ~Key(0);
        return flip_if_negative(bits) ^ top<Key>(flip);
    }

    template <class Key>
    GT_DEVICE Key element(Key key, int size) const {
        return flip_if_negative(key ^ top<Key>(flip)) >> 8 * (sizeof(Key) - size);
    }
};

enum FoldKind : i64 { kExtreme, kArgmax, kSum, kIntegerMean, kTruth };

struct FoldOptions {
    FoldKind kind;
    DType input_type;
    Order order;
    u64 sign_bit;  // of a signed integer
    i64 averages;
    DType probs_type;  // of a detection
    Limit limit;
};

// A scale gives elements as values whose highest is wanted, and as unsigned keys that rank NaN first and tie the zeros.
// Floats are compared as floats where no place is wanted, which takes half the instructions. A Sign that is
// known when compiling saves one more.
template <class T, int Sign = 0>
struct FloatScale {
    using In = T;
    using Out = T;
    using Value = Wide<T>;
    static constexpr int kKeySize = sizeof(T), kSign = Sign;
    const FoldOptions &options;

    GT_DEVICE Value sign() const { return i64(options.order.flip) < 0 ? 1 : -1; }
    GT_DEVICE Value lowest() const { return Value(__uint_as_float(0xff800000)); }
    GT_DEVICE Value signed_as(Value x) const { return Sign > 0 ? x : Sign < 0 ? -x : x * sign(); }
    GT_DEVICE Value of(In x) const { return signed_as(widen(x)); }
    GT_DEVICE Out element(Value value) const { return convert<T>(signed_as(value)); }
    GT_DEVICE Word<kKeySize> key(In x) const {
        if constexpr (kSame<T, double>) {
            return options.order.key<true>(u64(__double_as_longlong(x)), 8);
        } else {  // Adding 0 gives one zero, and the one NaN of the arithmetic, which has every bit but the sign.
            int bits = __float_as_int(fmaf(widen(x), sign(), 0.0f));
            if constexpr (kSame<T, float16>) bits = half_product_twice(u16(x), sign() > 0 ? 0x3c003c00 : 0xbc00bc00);
            return (bits ^ (bits >> 31 | 0x80000000)) >> 8 * (4 - kKeySize);
        }
    }
};

template <int Size>
struct IntegerScale {
    using In = Word<Size>;
    using Out = In;
    using Value = Word<Size == 8 ? 8 : 4>;
    static constexpr int kKeySize = Size == 1 ? 2 : Size, kSign = 0;
    const FoldOptions &options;

    static GT_DEVICE Value lowered(u64 mask) { return Order::top<Value>(mask) >> 8 * (sizeof(Value) - Size); }
    GT_DEVICE Value flip() const { return lowered(options.order.flip); }
    GT_DEVICE Value lowest() const { return 0; }
    GT_DEVICE Value of(In x) const { return (Size == 1 ? lesser<Value>(x, options.order.highest_byte) : x) ^ flip(); }
    GT_DEVICE Out element(Value value) const { return In(value ^ flip()); }
    GT_DEVICE Value key(In x) const { return of(x); }
};

// Whether the greatest magnitude, or the least, is not 0. negative_flip has the bits that make a magnitude.
template <int Size>
struct TruthScale : IntegerScale<Size> {
    using Value = typename IntegerScale<Size>::Value;
    using Out = u8;

    GT_DEVICE Value of(Word<Size> x) const {
        return (x & this->lowered(this->options.order.negative_flip)) ^ this->flip();
    }
    GT_DEVICE Out element(Value value) const { return value != this->flip(); }
};

template <class Value>
GT_DEVICE bool is_at_least(Value a, Value b) {
    return (a >= b) | (a != a);
}

template <class Value>
GT_DEVICE Value higher(Value a, Value b) {
    if constexpr (kSame<Value, float> && kHasMaxOfNaN) return max_or_nan(a, b);
    else return is_at_least(b, a) ? b : a;
}

struct Fold {
    static constexpr bool kMayDetect = false, kLocates = false;
    const FoldOptions &options;
};

// The maximum, or under a reversed order the minimum.
template <class Scale>
struct Extreme : Fold {
    using In = typename Scale::In;
    using Part = typename Scale::Value;
    using Acc = Part;
    static constexpr bool kMayDetect = Scale::kSign > 0;

    GT_DEVICE Part none() const { return Scale{options}.lowest(); }
    GT_DEVICE Part add(Part part, In x, int) const { return higher(part, scale().of(x)); }
    GT_DEVICE Part join(Part a, Part b) const { return higher(a, b); }
    GT_DEVICE Acc extend(Part part, i64, int) const { return part; }
    GT_DEVICE Acc zero() const { return none(); }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return higher(a, b); }
    GT_DEVICE auto finisher(i64) const {
        return [this](Acc acc) { return scale().element(acc); };
    }
    GT_DEVICE Scale scale() const { return {options}; }
};

// 16-bit floats need no widening to be compared, where the machine has an instruction for it.
template <class T, int Sign>
struct NarrowExtreme : Extreme<FloatScale<T, Sign>> {
    using Part = u32;  // in either half

    GT_DEVICE Part none() const { return ((kSame<T, float16> ? 0x7c00 : 0x7f80) | (Sign > 0) << 15) * 0x10001u; }
    GT_DEVICE Part add(Part part, T x, int) const { return join(part, u16(x)); }
    GT_DEVICE Part join(Part a, Part b) const { return extremes_or_nan<kSame<T, bfloat16>, Sign>(a, b); }
    GT_DEVICE float extend(Part part, i64, int) const { return this->scale().of(T(part)); }
};

template <class T, int Sign>
GT_DEVICE auto float_extreme(Fold base) {
    if constexpr (sizeof(T) == 2 && kHasMaxOfNaN) return NarrowExtreme<T, Sign>{{base}};
    else return Extreme<FloatScale<T, Sign>>{base};
}

// A part has a key in its high half and the complement of its row in the low, so the greatest is the first maximum.
template <class Scale>
struct Argmax : Fold {
    using In = typename Scale::In;
    using Half = Word<Scale::kKeySize>;
    using Part = Word<2 * sizeof(Half)>;
    struct Acc {
        Half key;
        i64 row;
    };
    static constexpr bool kLocates = true;

    GT_DEVICE Part none() const { return {}; }
    GT_DEVICE Part add(Part part, In x, int row) const {
        if constexpr (sizeof(Half) == 8) return join(part, {Half(~row), Scale{options}.key(x)});
        else return join(part, Part(Scale{options}.key(x)) << 8 * sizeof(Half) | Half(~row));
    }
    GT_DEVICE Part join(Part a, Part b) const {
        if constexpr (sizeof(Half) == 8) return b.high > a.high || (b.high == a.high && b.low > a.low) ? b : a;
        else return greater(a, b);
    }
    GT_DEVICE Acc extend(Part part, i64 top, int) const {
        if constexpr (sizeof(Half) == 8) return {part.high, top + u16(~part.low)};
        else return {Half(part >> 8 * sizeof(Half)), top + u16(~part)};
    }
    GT_DEVICE Acc zero() const { return {0, kMaxI64}; }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return b.key > a.key || (b.key == a.key && b.row < a.row) ? b : a; }
};

// Narrow elements add up in 32 bits, with their sign bits flipped so that none is negative.
template <int Size>
struct IntegerSum : Fold {
    using In = Word<Size>;
    using Part = Word<Size <= 2 ? 4 : 8>;
    using Acc = u64;

    GT_DEVICE Part raised(In x) const {
        return (Size == 1 ? lesser<Part>(x, options.order.highest_byte) : x) ^ Part(options.sign_bit);
    }
    GT_DEVICE Part none() const { return 0; }
    GT_DEVICE Part add(Part part, In x, int) const { return part + raised(x); }
    GT_DEVICE Part join(Part a, Part b) const { return a + b; }
    GT_DEVICE Acc extend(Part part, i64, int rows) const { return part - u64(rows) * Part(options.sign_bit); }
    GT_DEVICE Acc zero() const { return 0; }
    GT_DEVICE Acc include(Acc sum, In x) const { return sum + extend(raised(x), 0, 1); }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return a + b; }
    GT_DEVICE auto finisher(i64) const {
        return [](Acc sum) { return sum; };
    }
};

// A sum of elements of type T, in about twice their precision.
template <class T>
struct Total {
    double sum;

    static GT_DEVICE Total of(double x) { return {x}; }
    GT_DEVICE Total operator+(Total other) const { return {sum + other.sum}; }
    GT_DEVICE double value() const { return sum; }
};

template <>
struct Total<double> {
    double sum, lost;

    static GT_DEVICE Total of(double x) { return {x, 0}; }
    // Knuth's two-sum recovers what the addition rounds away.
    GT_DEVICE Total operator+(Total other) const {
        const double both = sum + other.sum, added = both - sum;
        return {both, lost + other.lost + ((sum - (both - added)) + (other.sum - added))};
    }
    // An infinite sum makes lost NaN.
    GT_DEVICE double value() const { return lost - lost == 0 ? sum + lost : sum; }
};

// How floats add up: in about twice their precision, which for those of 16 bits is float32.
template <class T>
struct Adder {
    using Sum = Total<T>;

    static GT_DEVICE Sum add(Sum sum, T x) { return sum + Sum::of(x); }
    // A float32 mean multiplies, so that its columns share one division.
    static GT_DEVICE auto finisher(bool averages, i64 count) {
        const double scale = !averages ? 1 : sizeof(T) == 4 ? reciprocal_of(count) : double(count);
        return [=](Sum sum) { return T(sizeof(T) == 4 ? sum.value() * scale : averages ? sum.value() / scale : sum.value()); };
    }

    // Refining a float32's guess takes half the instructions of a division.
    static GT_DEVICE double reciprocal_of(i64 count) {
        const double value = double(count), guess = rough_reciprocal(float(count));
        const double error = fma(-value, guess, 1);
        return fma(guess, fma(error, error, error), guess);
    }
};

template <class T>
struct NarrowAdder {
    using Sum = float;
    // Scaling a bfloat16 down by this loses nothing, and leaves room for sums beyond the range of float32.
    static constexpr float kUnit = kSame<T, bfloat16> ? 0x1p16f : 1;

    static GT_DEVICE Sum add(Sum sum, T x) { return fmaf(widen(x), 1 / kUnit, sum); }
    static GT_DEVICE auto finisher(bool averages, i64 count) {
        const float scale = averages ? plain_quotient(kUnit, float(count)) : kUnit;
        return [=](Sum sum) { return convert<T>(sum * scale); };
    }
};
template <> struct Adder<float16> : NarrowAdder<float16> {};
template <> struct Adder<bfloat16> : NarrowAdder<bfloat16> {};

template <class T>
struct FloatSum : Fold {
    using In = T;
    using Part = typename Adder<T>::Sum;
    using Acc = Part;

    GT_DEVICE Part none() const { return {}; }
    GT_DEVICE Part add(Part part, In x, int) const { return Adder<T>::add(part, x); }
    GT_DEVICE Part join(Part a, Part b) const { return a + b; }
    GT_DEVICE Acc extend(Part part, i64, int) const { return part; }
    GT_DEVICE Acc zero() const { return {}; }
    GT_DEVICE Acc include(Acc sum, In x) const { return Adder<T>::add(sum, x); }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return a + b; }
    GT_DEVICE auto finisher(i64 count) const { return Adder<T>::finisher(int(options.averages), count); }
};

// It goes on in floats, since a sum of integers could wrap. One tile's cannot, unless they have 64 bits.
template <int Size>
struct IntegerMean : IntegerSum<Size> {
    using Acc = Total<double>;

    GT_DEVICE Acc extend(typename IntegerSum<Size>::Part part, i64 top, int rows) const {
        return Acc::of(double(i64(IntegerSum<Size>::extend(part, top, rows))));
    }
    GT_DEVICE Acc zero() const { return {}; }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return a + b; }
    GT_DEVICE auto finisher(i64 count) const { return Adder<double>::finisher(true, count); }
};

template <>
struct IntegerMean<8> : FloatSum<double> {
    using In = u64;

    GT_DEVICE Part add(Part part, In x, int) const {
        return part + Part::of(options.sign_bit == 0 ? double(x) : double(i64(x)));
    }
};

constexpr int kMaxAccBytes = 16;

// Calls visit with a zero of a float type that is the same for the whole grid.
template <class Visit>
GT_DEVICE void with_float(DType type, Visit visit) {
    if (int(type) == int(kFloat32)) visit(float{});
    else if (int(type) == int(kFloat16)) visit(float16{});
    else if (int(type) == int(kBFloat16)) visit(bfloat16{});
    else visit(double{});
}

// Calls visit with the fold that the options name. They are the same for the whole grid, so the reductions of
// one element size can share a kernel.
template <int Size, class Visit>
GT_DEVICE void with_fold(const FoldOptions &options, Visit visit) {
    const Fold base = {options};
    const int kind = int(options.kind);
    const auto visit_float = [&](auto type) {
        using T = decltype(type);
        if (kind == kExtreme && i64(options.order.flip) < 0) visit(float_extreme<T, 1>(base));
        else if (kind == kSum) visit(FloatSum<T>{base});
        else if (kind == kArgmax) visit(Argmax<FloatScale<T>>{base});
        else visit(float_extreme<T, -1>(base));
    };
    const auto visit_integer = [&] {
        if (kind == kExtreme) visit(Extreme<IntegerScale<Size>>{base});
        else if (kind == kSum) visit(IntegerSum<Size>{base});
        else if (kind == kArgmax) visit(Argmax<IntegerScale<Size>>{base});
        else visit(IntegerMean<Size>{{base}});
    };
    if (kind == kTruth) visit(Extreme<TruthScale<Size>>{base});
    else if (Size == 1 || int(options.order.negative_flip) == 0) visit_integer();
    else if constexpr (Size == 8) visit_float(double{});
    else if constexpr (Size == 4) visit_float(float{});
    else if constexpr (Size == 2) int(options.input_type) == kFloat16 ? visit_float(float16{}) : visit_float(bfloat16{});
}
