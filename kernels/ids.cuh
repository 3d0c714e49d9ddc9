// Making, shifting and checking ids of any integer type.
#pragma once
#include "block.cuh"

struct SeqIDsParams {
    void *dst;
    i64 size, rows;
    u64 start, last;
};

GT_KERNEL(seq_ids, SeqIDsParams, kThreads) {
    // A block takes a row for each thread, so that a thread's three columns never change.
    for (i64 first = i64(blockIdx.x) * kThreads; first < p.rows; first += i64(gridDim.x) * kThreads) {
        GT_UNROLL
        for (u32 k = 0; k < 3; k++) {
            const u32 i = k * kThreads + threadIdx.x, row = i / 3, col = i % 3;
            if (first + row < p.rows) store_bits(p.dst, 3 * first + i, p.size, col == 0 ? p.start + first + row : col == 1 ? 0 : p.last);
        }
    }
}

struct AddParams {
    Integers ids;
    u64 addend;
};

GT_KERNEL(add_to_ids, AddParams, kThreads) {
    grid_each(p.ids.length, [&](i64 i) {
        store_bits(p.ids.data, i * p.ids.stride, p.ids.size, p.ids.bits(i) + p.addend);
    });
}

constexpr int kSurveyRun = 8 * kWarp;  // ids that a warp takes at a time

// The bounds are of the ids with their sign bit flipped, which sort as unsigned numbers.
struct Findings {
    u64 least, greatest;
    i64 decrease;
};

struct SurveyParams {
    Findings *of_block;
    Integers ids;
};

template <class T>
GT_DEVICE void survey(const SurveyParams &p) {
    const int lane = threadIdx.x % kWarp;
    const T *const ids = static_cast<const T *>(p.ids.data);
    const auto key_at = [&](i64 i) { return u64(ids[i * p.ids.stride]) ^ p.ids.sign_bit; };
    Findings found = {~0ull, 0, kMaxI64};
    const i64 warp = i64(blockIdx.x) * kWarps + threadIdx.x / kWarp;
    for (i64 begin = warp * kSurveyRun; begin < p.ids.length; begin += i64(gridDim.x) * kWarps * kSurveyRun) {
        u64 keys[kSurveyRun / kWarp];
        u64 before = begin > 0 && lane == kWarp - 1 ? key_at(begin - 1) : 0;
        GT_UNROLL
        for (int k = 0; k < kSurveyRun / kWarp; k++) {
            const i64 i = begin + k * kWarp + lane;
            keys[k] = i < p.ids.length ? key_at(i) : 0;
        }
        GT_UNROLL
        for (int k = 0; k < kSurveyRun / kWarp; k++) {
            // The last lane hands the first its key of the round before.
            const u64 handed = lane == kWarp - 1 ? before : keys[k];
            const u64 previous = __shfl_sync(kWholeWarp, handed, (lane + kWarp - 1) % kWarp);
            const i64 i = begin + k * kWarp + lane;
            before = keys[k];
            if (i < p.ids.length) {
                found = {lesser(found.least, keys[k]), greater(found.greatest, keys[k]),
                         keys[k] < previous ? lesser(found.decrease, i) : found.decrease};
            }
        }
    }
    found = {block_reduce(found.least, Least{}), block_reduce(found.greatest, Greatest{}),
             block_reduce(found.decrease, Least{})};
    // The host reads a place for each block that the ids could occupy, and any grid fills them all.
    const i64 place = blockIdx.x + i64(threadIdx.x) * gridDim.x;
    if (place < kThreads && place * kWarps * kSurveyRun < p.ids.length) p.of_block[place] = found;
}

#define GT_SURVEY(size) GT_KERNEL(survey_##size, SurveyParams, kThreads) { survey<Word<size>>(p); }
GT_EACH_SIZE(GT_SURVEY)
