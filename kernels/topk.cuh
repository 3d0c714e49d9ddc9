// Sorting, and top k beyond tournament.cuh. A block sorts pieces of rows in shared memory with a bitonic network that drops all but
// the best k as it goes. If a row has several pieces, further launches merge their lists in pairs.
#pragma once
#include "folds.cuh"

constexpr int kSortTile = 2048;
constexpr int kSampleGap = 64;

struct __align__(16) Entry {
    u64 key;
    i64 col;

    GT_DEVICE bool beats(const Entry &other) const {
        return key > other.key || (key == other.key && col < other.col);
    }
};

struct TopKParams {
    void *values;  // either of these may be null
    i64 *indices;
    Matrix x;
    i64 size, k;
    Order order;
    u64 reverse;  // XORed into every key
    // Each list covers span columns and has up to list_length entries. They lie list_pitch apart in a row.
    Divisor lists, list_length;
    i64 span, list_pitch, row_pitch;
    const Entry *from;
    Entry *to;  // null when each row is down to one list
    // Long lists take two launches. The first finds the rank of one entry in kSampleGap, and those bound the others'.
    i64 *ranks;
    i64 is_sampling;

    GT_DEVICE u64 bits(i64 row, i64 col) const {
        return load_bits(x.data, row * x.row_stride + col * x.col_stride, size);
    }

    // Values are read again, because keys forget the sign of a zero and the payload of a NaN.
    GT_DEVICE void put(i64 row, i64 list_start, i64 position, Entry entry) const {
        if (position >= k) return;
        if (to) {
            to[row * row_pitch + list_start + position] = entry;
        } else {
            if (indices) indices[row * k + position] = entry.col;
            if (values) store_bits(values, row * k + position, size, bits(row, entry.col));
        }
    }
};

// Runs of entries that start pitch apart, in a tile. run and pitch are powers of two.
struct Network {
    u64 *keys;
    u16 *places;
    int length, run;

    // One stage: in each run, every entry whose `half` bit is clear meets the one at its index XOR partner.
    GT_DEVICE void meet(int pitch, int half, int partner) const {
        const int run_bits = __ffs(run) - 1, pitch_bits = __ffs(pitch) - 1;
        const bool across_runs = half >= run;
        const int pairs = (length >> pitch_bits << run_bits) / (across_runs ? 1 : 2);
        GT_UNROLL_BY(1)
        for (int pair = threadIdx.x; pair < pairs; pair += kThreads) {
            const int packed = across_runs ? pair : pair + (pair & -half);
            const int a = (packed >> run_bits << pitch_bits) + (packed & (run - 1)), b = a ^ partner;
            const Entry first = {keys[a], places[a]}, second = {keys[b], places[b]};
            if (!second.beats(first)) continue;
            keys[a] = second.key, places[a] = u16(second.col);
            keys[b] = first.key, places[b] = u16(first.col);
        }
        __syncthreads();
    }

    // Leaves the best of each piece of span entries at its start, in order.
    GT_DEVICE void sort(int span) const {
        for (int sorted = 1; sorted < span; sorted *= 2) {
            // Meeting a mirrored neighbour leaves the better half as a bitonic run, which halving steps sort.
            const int width = lesser(sorted, run), pitch = greater(2 * sorted, run);
            meet(pitch, sorted, sorted + width - 1);
            for (int half = width / 2; half > 0; half /= 2) meet(pitch, half, half);
        }
    }
};

GT_KERNEL(sort_pieces, TopKParams, kThreads) {
    __shared__ u64 keys[kSortTile];
    __shared__ u16 places[kSortTile];
    const int span = int(p.span), span_bits = __ffs(span) - 1, kept = int(p.list_length.value);
    const i64 pieces = p.x.rows * p.lists.value, per_tile = kSortTile >> span_bits;
    int run = 1;
    while (run < kept) run *= 2;

    for (i64 first = blockIdx.x * per_tile; first < pieces; first += gridDim.x * per_tile) {
        const int count = int(lesser(per_tile, pieces - first));
        // Padding has the lowest key and the last places, so it loses every tie.
        const auto key_at = [&](int i) -> u64 {
            const auto at = split(first + (i >> span_bits), p.lists);
            const i64 col = at.col * span + (i & (span - 1));
            return col < p.x.cols ? p.order.key<true>(p.bits(at.row, col), int(p.size)) ^ p.reverse : 0;
        };
        block_for(0, count * span, key_at, [&](int i, u64 key) {
            keys[i] = key;
            places[i] = u16(i & (span - 1));
        });
        __syncthreads();
        Network{keys, places, count * span, run}.sort(span);
        for (int i = threadIdx.x; i < count * kept; i += kThreads) {
            const auto entry = split(i64(i), p.list_length), at = split(first + entry.row, p.lists);
            const i64 place = entry.row * span + entry.col, col = at.col * span + places[place];
            if (col < p.x.cols) p.put(at.row, at.col * p.list_pitch, entry.col, {keys[place], col});
        }
        __syncthreads();
    }
}

// An entry's position in a pair of lists is its own plus its rank: the number of entries in the other list that beat it.
GT_KERNEL(merge_lists, TopKParams, kThreads) {
    const auto length_of = [&](i64 list) { return lesser(p.list_length.value, p.x.cols - list * p.span); };
    const i64 entries = p.x.rows * p.lists.value * p.list_length.value;
    grid_each(p.is_sampling ? (entries + kSampleGap - 1) / kSampleGap : entries, [&](i64 item) {
        const auto own = split(p.is_sampling ? item * kSampleGap : item, p.list_length), at = split(own.row, p.lists);
        if (own.col >= length_of(at.col)) return;
        const Entry *const row = p.from + at.row * p.row_pitch;
        const Entry entry = row[at.col * p.list_pitch + own.col];
        i64 low = 0, high = length_of(at.col ^ 1);
        if (p.ranks && !p.is_sampling) {
            const i64 sample = u64(item) / kSampleGap, sampled_col = own.col - u64(item) % kSampleGap;
            if (sampled_col >= 0) low = p.ranks[sample];
            if (sampled_col + kSampleGap < length_of(at.col)) high = p.ranks[sample + 1];
        }
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (row[(at.col ^ 1) * p.list_pitch + middle].beats(entry)) low = middle + 1;
            else high = middle;
        }
        if (p.is_sampling) p.ranks[item] = low;
        else p.put(at.row, (at.col & ~1) * p.list_pitch, own.col + low, entry);
    });
}
