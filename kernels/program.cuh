// The interpreter of element-wise programs.
//
// A thread holds the last step's result for all its elements in registers, so decoding a step is paid once for 16
// elements, or 8 in a program with 64-bit values. A result that is needed later waits in a slot of shared memory.
#pragma once
#include "functions.cuh"
#include "program_tiles.cuh"

constexpr int kProgramNumbers = 64;
constexpr int kProgramSteps = 256 + kProgramOperands - 1;  // an input may take one, to be put in a slot
constexpr int kNoSlot = 255;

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

// Where a step's operands come from. With none of these bits, a is the last step's result and there is no b.
enum Source : i64 {
    kSlotAsA = 1, kNumberAsA = 2, kInputAsA = 4,
    kSlotAsB = 8, kNumberAsB = 16, kInputAsB = 32, kLastAsB = 64,
    kNumberAsCondition = 128,
};

struct ProgramStep {
    u8 sources, a, b;
    u8 op, next_op;
    u8 detail;  // where's condition; or an integer result's bits, plus 1 if it wraps to a signed type
    u8 slot;    // for the result
};

struct ProgramParams {
    Tiling tiling;
    Operand operands[kProgramOperands];
    u64 numbers[kProgramNumbers];
    i32 step_count, pack_pitch;
    u8 operand_count, staged_count;
    ProgramStep steps[kProgramSteps];
};
static_assert(sizeof(ProgramParams) <= 4096, "older drivers take no larger parameter");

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

template <class W>
struct Machine {
    using Signed = typename SignedOf<W>::Type;
    static constexpr int kCount = Held<W>::kCount;
    Held<W> &a;
    const Held<W> &b;
    bool b_is_one_value;

    // Replaces each a by compute(a, b), with both read as T. There are no such values if T is wider than W.
    template <class T, class Compute>
    GT_DEVICE void each(Compute compute) {
        if constexpr (sizeof(T) <= sizeof(W) && sizeof(compute(T{}, T{})) <= sizeof(W)) {
            GT_UNROLL
            for (int k = 0; k < kCount; k++) a.item[k] = to_word<W>(compute(from_word<T>(a.item[k]), from_word<T>(b.item[k])));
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
        each<T>([](T x, T) { return convert<T>(call<Arithmetic<kSigmoid>>(widen(x), 0.0f)); });
    }

    // Markstein's division by a correctly rounded reciprocal, which is correctly rounded too. It declines unless
    // every number is so ordinary that nothing can overflow or underflow, and a zero keeps its sign.
    GT_DEVICE bool divide_by_one_float() {
        constexpr float least = 0x1p-50f, most = 0x1p50f;
        const float by = from_word<float>(b.item[0]);
        float total = 0;
        u32 lowest = ~0u;  // of the doubled bits less 1, by which zeros come last
        GT_UNROLL
        for (int k = 0; k < kCount; k++) {
            total += fabs(from_word<float>(a.item[k]));
            lowest = lesser(lowest, 2 * u32(a.item[k]) - 1);
        }
        if (!(by >= least && by <= most && total <= most && lowest >= 2 * bits_of(least))) return false;
        const float reciprocal = 1 / by;
        each<float>([=](float x, float) {
            const float rough = x * reciprocal;
            return fmaf(-reciprocal, fmaf(by, rough, -x), rough);
        });
        return true;
    }

    template <int Code, class T, int Needs>
    GT_DEVICE void function() {
        using F = Arithmetic<Code>;
        if constexpr (Code == kDivide && kSame<T, float>) {
            if (b_is_one_value && divide_by_one_float()) return;
        }
        if constexpr ((F::kTraits & Needs) != Needs) return;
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

    template <class Where>
    GT_DEVICE void apply(u32 op, const u8 &detail, Where where) {
        switch (op) {
            case kOpWhere: return where();
            case kOpWrap: return a.extend(~W(0) >> (8 * sizeof(W) - (detail & ~1)), W(detail & 1) << ((detail & ~1) - 1));
            case kOpAndBools: return each<u32>([](u32 x, u32 y) { return x != 0 && y != 0; });
            case kOpOrBools: return each<u32>([](u32 x, u32 y) { return (x | y) != 0; });
            case kOpXorBools: return each<u32>([](u32 x, u32 y) { return (x != 0) != (y != 0); });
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
            // As many functions as a byte has codes for. Those with no arithmetic compile to nothing.
            GT_CASES_OF_8(0) GT_CASES_OF_8(8) GT_CASES_OF_8(16) GT_CASES_OF_8(24)
            GT_CASES_OF_8(32) GT_CASES_OF_8(40) GT_CASES_OF_8(48)
        }
    }
};

template <class W>
GT_DEVICE void run_steps(const ProgramParams &p, const Share<W> &share) {
    Held<W> a;
    int index = 0;
    GT_UNROLL_BY(1)
    do {
        const ProgramStep &step = p.steps[index];
        const u32 sources = step.sources;
        Held<W> b;
        bool b_is_one_value = false;
        if (sources & kInputAsB) {
            share.load(p.operands[step.b], step.b, b);
            b_is_one_value = p.operands[step.b].reach == kJustOnce;
        } else if (sources & kNumberAsB) {
            b.fill(W(p.numbers[step.b]));
            b_is_one_value = true;
        } else if (sources & kSlotAsB) {
            share.restore(step.b, b);
        } else if (sources & kLastAsB) {
            b = a;
        }
        if (sources & (kSlotAsA | kNumberAsA | kInputAsA)) {
            if (sources & kInputAsA) share.load(p.operands[step.a], step.a, a);
            else if (sources & kSlotAsA) share.restore(step.a, a);
            else a.fill(W(p.numbers[step.a]));
        }
        const auto where = [&] {
            Held<W> condition;
            if (sources & kNumberAsCondition) condition.fill(W(p.numbers[step.detail]));
            else share.restore(step.detail, condition);
            GT_UNROLL
            for (int k = 0; k < Held<W>::kCount; k++) a.item[k] = u32(condition.item[k]) ? a.item[k] : b.item[k];
        };
        u32 op = step.op, next_op = step.next_op;
        GT_UNROLL_BY(1)
        do {
            Machine<W>{a, b, b_is_one_value}.apply(op, step.detail, where);
            op = next_op, next_op = kOpNothing;
        } while (op != kOpNothing);
        if (step.slot != kNoSlot) share.save(step.slot, a);
    } while (++index < p.step_count);
    share.store(p.operands[0], a);
}

// Reads the staged inputs with neighbouring threads along y, each for the thread that has that place in the box.
template <class W>
GT_DEVICE void stage(const ProgramParams &p, const Tile &tile, u128 *room) {
    const auto down = split(int(threadIdx.x), p.tiling.threads_y), across = split(down.row, p.tiling.threads_x);
    const Share<W> share(p.tiling, tile, room, p.pack_pitch, across.col, down.col, across.row);
    GT_UNROLL_BY(1)
    for (int index = 1, left = p.staged_count; left > 0; index++) {
        const Operand &operand = p.operands[index];
        if (operand.reach != kStaged) continue;
        Held<W> held;
        share.gather(operand, share.first(operand, index), held);
        share.save(operand.slot, held);
        left--;
    }
    __syncthreads();
}

template <class W>
GT_DEVICE void run_program(const ProgramParams &p) {
    __shared__ u128 room[kSlotRoom];
    __shared__ Tile tile;
    for (i64 index = blockIdx.x;;) {
        find_tile(tile, p.tiling, p.operands, p.operand_count, index);
        __syncthreads();
        if (p.staged_count != 0) stage<W>(p, tile, room);
        const auto across = split(int(threadIdx.x), p.tiling.threads_x), down = split(across.row, p.tiling.threads_y);
        const Share<W> share(p.tiling, tile, room, p.pack_pitch, across.col, down.col, down.row);
        if (share.count != 0) run_steps(p, share);
        if ((index += gridDim.x) >= p.tiling.count) return;
        __syncthreads();
    }
}

GT_KERNEL(program_4, ProgramParams, GT_ROOMY(kThreads)) { run_program<u32>(p); }
GT_KERNEL(program_8, ProgramParams, GT_ROOMY(kThreads)) { run_program<u64>(p); }
