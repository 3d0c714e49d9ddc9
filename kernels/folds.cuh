// What each reduction computes. A fold lifts elements into accumulators, merges those, and finishes one.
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

enum FoldKind : i64 { kExtreme, kArgmax, kSum, kIntegerMean, kDetect };

struct FoldOptions {
    FoldKind kind;
    DType input_type;
    Order order;
    u64 sign_bit;  // of a signed integer
    i64 averages;
    i64 tests;         // whether an extreme is written as a bool
    DType probs_type;  // of a detection
    Limit limit;
};

struct Fold {
    static constexpr bool kDetects = false, kCompares = false, kLocates = false;
    const FoldOptions &options;
};

// The maximum, or under a reversed order the minimum.
template <int Size>
struct Extreme : Fold {
    using In = Word<Size>;
    using Acc = Word<Size == 8 ? 8 : 4>;
    using Out = In;
    static constexpr bool kCompares = true;

    GT_DEVICE Acc zero() const { return 0; }
    GT_DEVICE Acc lift(In x, i64) const { return options.order.template key<false>(Acc(x), Size); }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return greater(a, b); }
    GT_DEVICE Out finish(Acc key, i64) const { return Out(options.order.element(key, Size)); }
};

// The maximum as a float, for emit to detect with.
template <class T>
struct Detect : Extreme<sizeof(T)> {
    using Base = Extreme<sizeof(T)>;
    using Out = T;
    static constexpr bool kDetects = true;

    GT_DEVICE Out finish(typename Base::Acc key, i64 count) const { return from_bits<T>(Base::finish(key, count)); }
};

template <int Size>
struct Argmax : Fold {
    using In = Word<Size>;
    using Key = typename Extreme<Size>::Acc;
    struct Acc {
        Key key;
        i64 row;
    };
    using Out = i64;
    static constexpr bool kLocates = true;

    GT_DEVICE Acc zero() const { return {0, kMaxI64}; }
    GT_DEVICE Acc lift(In x, i64 row) const { return {options.order.template key<true>(Key(x), Size), row}; }
    GT_DEVICE Acc merge(Acc a, Acc b) const {
        return b.key > a.key || (b.key == a.key && b.row < a.row) ? b : a;
    }
    GT_DEVICE Out finish(Acc best, i64) const { return best.row; }
};

template <int Size>
struct IntegerSum : Fold {
    using In = Word<Size>;
    using Acc = u64;
    using Out = u64;

    GT_DEVICE Acc zero() const { return 0; }
    GT_DEVICE Acc lift(In x, i64) const {
        const u64 bits = Size == 1 ? lesser(x, In(options.order.highest_byte)) : x;
        return (bits ^ options.sign_bit) - options.sign_bit;
    }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return a + b; }
    GT_DEVICE Out finish(Acc sum, i64) const { return sum; }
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

template <class T>
struct FloatSum : Fold {
    using In = T;
    using Acc = Total<T>;
    using Out = T;

    GT_DEVICE Acc zero() const { return Acc::of(0); }
    GT_DEVICE Acc lift(In x, i64) const { return Acc::of(widen(x)); }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return a + b; }
    GT_DEVICE Out finish(Acc total, i64 count) const {
        return convert<T>(options.averages ? total.value() / double(count) : total.value());
    }
};

// It adds in floats, since a sum of integers could wrap.
template <int Size>
struct IntegerMean : Fold {
    using In = Word<Size>;
    using Acc = Total<double>;
    using Out = double;

    GT_DEVICE Acc zero() const { return Acc::of(0); }
    GT_DEVICE Acc lift(In x, i64 row) const {
        const u64 wide = IntegerSum<Size>{{options}}.lift(x, row);
        return Acc::of(Size == 8 && options.sign_bit == 0 ? double(wide) : double(i64(wide)));
    }
    GT_DEVICE Acc merge(Acc a, Acc b) const { return a + b; }
    GT_DEVICE Out finish(Acc total, i64 count) const { return total.value() / double(count); }
};

constexpr int kMaxAccBytes = 16;

// Calls visit with a zero of a float type that is the same for the whole grid.
template <class Visit>
GT_DEVICE void with_float(DType type, Visit visit) {
    if (type == kFloat32) visit(float{});
    else if (type == kFloat16) visit(float16{});
    else if (type == kBFloat16) visit(bfloat16{});
    else visit(double{});
}

template <class To, class From>
GT_DEVICE To cast_float(From x) {
    if constexpr (kSame<To, From>) return x;
    else return convert<To>(widen(x));
}

// Calls visit with the fold that the options name. They are the same for the whole grid, so the reductions of
// one element size can share a kernel.
template <int Size, class Visit>
GT_DEVICE void with_fold(const FoldOptions &options, Visit visit) {
    const Fold base = {options};
    const auto visit_float = [&](auto type) {
        if (options.kind == kDetect) visit(Detect<decltype(type)>{{base}});
        else visit(FloatSum<decltype(type)>{base});
    };
    if (options.kind == kExtreme) visit(Extreme<Size>{base});
    else if (options.kind == kArgmax) visit(Argmax<Size>{base});
    else if (options.kind == kIntegerMean) visit(IntegerMean<Size>{base});
    else if (options.order.negative_flip == 0) visit(IntegerSum<Size>{base});
    else if constexpr (Size == 8) visit_float(double{});
    else if constexpr (Size == 4) visit_float(float{});
    else if constexpr (Size == 2) options.input_type == kFloat16 ? visit_float(float16{}) : visit_float(bfloat16{});
}
