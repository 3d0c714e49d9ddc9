// Writing values that the host passes as arguments.
#pragma once
#include "axes.cuh"

// A word of the equal elements that fill the 8 bytes of pattern.
template <class T>
GT_DEVICE T repeated(u64 pattern) {
    if constexpr (sizeof(T) == 16) {
        Pack<u64> halves;
        halves.item[0] = halves.item[1] = pattern;
        return halves.word;
    } else {
        return T(pattern);
    }
}

// A compact destination is head elements, then aligned 16-byte packs that hold packed_count, then the rest. The
// elements outside the packs are loose, as all those of any other destination are.
struct FillParams {
    void *dst;
    u64 pattern;
    i64 size;
    i64 head, packs, packed_count;
    i64 loose_count;
    Axes axes;
};

GT_KERNEL(fill, FillParams, kThreads) {
    u128 *const packs = reinterpret_cast<u128 *>(static_cast<u8 *>(p.dst) + p.head * p.size);
    grid_each(p.packs, [&](i64 i) { packs[i] = repeated<u128>(p.pattern); });
    grid_each(p.loose_count, [&](i64 i) {
        store_bits(p.dst, p.axes.offsets(i < p.head ? i : i + p.packed_count).dst, p.size, p.pattern);
    });
}

constexpr int kStoreWords = 496;  // which keeps StoreParams within the 4 KiB that a kernel's arguments may take

struct StoreParams {
    u64 *dst;
    i64 count;
    u64 words[kStoreWords];
};

GT_KERNEL(store_words, StoreParams, kThreads) {
    grid_each(p.count, [&](i64 i) { p.dst[i] = p.words[i]; });
}
