// The best few of each row. A warp holds up to kPlayers keys and takes the best out k times, looking again only at
// the section that it came from. A wider row first gets levels of maxima, each over groups of kFan in the level below.
// The best k lie in the k best groups, so the warp plays once at each level, from the top, among the last winners' groups.
// A row that is only a little wider needs none: its first kPlayers' winners play again with the rest.
// The time does not depend on the values. Ties go to the first, because groups are runs and are kept in order.
#pragma once
#include "block.cuh"

constexpr int kFan = kWarp;
constexpr int kSection = 2 * kFan;
constexpr int kPlayers = kWarp * kSection;
constexpr int kMostWinners = kPlayers / kFan;
constexpr int kMostMaxima = 12;  // which leave fewer than kPlayers of any width
constexpr int kMaximaThreads = 2 * kWarp;
constexpr int kLoadsAtOnce = 8;
constexpr int kMostLatecomers = kPlayers - kLoadsAtOnce * kFan;  // whole loads, that fit beside the winners of a first game

template <int Size>
struct KeyOfSize { using Type = i32; };
template <>
struct KeyOfSize<8> { using Type = i64; };
template <int Size>
using SignedKey = typename KeyOfSize<Size>::Type;

// Also marks a place that is empty, or has been taken.
template <class Key>
constexpr Key kLowestKey = Key(Word<sizeof(Key)>(1) << (8 * sizeof(Key) - 1));

// Maps an element, extended by its top bit, to a signed key: the zeros tie, and so do all NaNs, above infinity.
// Unlike Order it cannot be undone, and takes half the instructions.
struct Ranking {
    u64 flip, cap;
    // Below this, as signed numbers, lie the negative floats that are not NaN, and the upper half of a narrow unsigned
    // type. Their keys lie on a line.
    i64 line_end, slope, intercept;
    i64 lowest;  // the element that nothing is below

    template <int Size>
    GT_DEVICE SignedKey<Size> key(SignedKey<Size> bits) const {
        using Key = SignedKey<Size>;
        using Bits = Word<sizeof(Key)>;
        constexpr bool is_narrow = Size < sizeof(Key);
        const Bits on_line = Bits(bits) * Bits(is_narrow ? slope : -1) + Bits(intercept);
        const Bits capped = lesser(Bits(bits) ^ Bits(is_narrow ? 0 : flip), Bits(cap));
        return Key(bits < Key(line_end) ? on_line : capped);
    }
};

template <int Size>
GT_DEVICE SignedKey<Size> load_signed(const void *data, i64 index) {
    if constexpr (Size == 1) return static_cast<const i8 *>(data)[index];
    else if constexpr (Size == 2) return static_cast<const i16 *>(data)[index];
    else return static_cast<const SignedKey<Size> *>(data)[index];
}

GT_DEVICE i32 warp_max(i32 value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(kWholeWarp, value);
#else
    GT_UNROLL
    for (int step = kWarp / 2; step > 0; step /= 2) value = greater(value, __shfl_xor_sync(kWholeWarp, value, step));
    return value;
#endif
}

GT_DEVICE i64 warp_max(i64 value) {
    constexpr u32 top = 1u << 31;
    const i32 high = warp_max(i32(value >> 32));
    const u32 low = warp_max(i32(i32(value >> 32) == high ? u32(value) ^ top : top)) ^ top;
    return i64(u64(high) << 32 | low);
}

// Reads up to kPlayers elements of a row of the input or of a level, a lane from each group.
template <int Size>
struct Reader {
    const Word<Size> *next;
    i64 stride;
    int left;  // for the whole warp

    GT_DEVICE Reader(const void *first, i64 stride, int count)
        : next(static_cast<const Word<Size> *>(first) + threadIdx.x % kWarp * stride), stride(stride), left(count) {}

    // Past the end it gives the filler.
    template <int Groups>
    GT_DEVICE void read(SignedKey<Size> filler, SignedKey<Size> (&bits)[Groups]) {
        const auto read_by = [&](i64 step, int count) {
            GT_UNROLL
            for (int k = 0; k < Groups; k++, next += kFan * step) bits[k] = k * kFan < count ? load_signed<Size>(next, 0) : filler;
        };
        const int own = left - int(threadIdx.x % kWarp);
        if (stride != 1) read_by(stride, own);
        else if (left < Groups * kFan) read_by(1, own);
        else read_by(1, Groups * kFan);
        left -= Groups * kFan;
    }
};

struct MaximaParams {
    Matrix x;
    Ranking ranking;
    Divisor pieces;  // of kFan groups, in a row
    void *of_groups, *of_pieces;
};

// Writes two levels. A row of the first is padded to whole pieces.
template <int Size>
GT_DEVICE void find_maxima(const MaximaParams &p) {
    using Key = SignedKey<Size>;
    constexpr int warps = kMaximaThreads / kWarp;
    constexpr int width = kPackSize / sizeof(Key), groups = 2 * kLoadsAtOnce;
    const bool writes = threadIdx.x % kWarp == 0;
    for (i64 piece = i64(blockIdx.x) * warps + threadIdx.x / kWarp; piece < p.x.rows * p.pieces.value; piece += gridDim.x * warps) {
        const auto at = split(piece, p.pieces);
        const i64 first = at.col * kFan * kFan;
        Reader<Size> reader(p.x.at<Word<Size>>(at.row, first), p.x.col_stride, int(lesser<i64>(p.x.cols - first, kFan * kFan)));
        Key *to = static_cast<Key *>(p.of_groups) + piece * kFan, best = kLowestKey<Key>;
        GT_UNROLL
        for (int done = 0; done < kFan; done += groups) {
            if (done > 0 && reader.left <= 0) break;
            Key bits[groups];
            reader.read(Key(p.ranking.lowest), bits);
            GT_UNROLL
            for (int group = 0; group < groups; group += width, to += width) {
                Pack<Key> maxima;
                GT_UNROLL
                for (int k = 0; k < width; k++) best = greater(best, maxima.item[k] = warp_max(p.ranking.key<Size>(bits[group + k])));
                if (writes) maxima.store(to);
            }
        }
        if (writes) static_cast<Key *>(p.of_pieces)[piece] = best;
    }
}

// A lane touches only its own two keys of each section. Sections lie backwards, so that a ballot's highest is the first.
template <int Size>
struct Tournament {
    using Key = SignedKey<Size>;
    static constexpr bool kMayRunOut = Size == sizeof(Key);  // since an element can have the lowest key
    struct __align__(2 * sizeof(Key)) Pair {
        Key first, second;
    };
    Pair *pairs;
    int *winners;
    Key leader = kLowestKey<Key>;  // of section kWarp - 1 - lane

    GT_DEVICE void hold(Pair *place, bool leads, Pair pair) {
        *place = pair;
        const Key best = warp_max(greater(pair.first, pair.second));
        if (leads) leader = best;
    }

    // Calls keys_of(keys) to fill an array with a key from each of the next groups, until that many have entered.
    template <class KeysOf>
    GT_DEVICE void enter(int first_section, int groups, KeysOf keys_of) {
        Pair *place = pairs + (kWarp - 1 - first_section) * kWarp + threadIdx.x;
        int ahead = kWarp - 1 - first_section - threadIdx.x;
        GT_UNROLL_BY(1)
        for (; groups > 2; groups -= kLoadsAtOnce, ahead -= kLoadsAtOnce / 2) {
            Key keys[kLoadsAtOnce];
            keys_of(keys);
            GT_UNROLL
            for (int i = 0; i < kLoadsAtOnce / 2; i++, place -= kWarp) hold(place, ahead == i, {keys[2 * i], keys[2 * i + 1]});
        }
        if (groups <= 0) return;
        Key keys[2];
        keys_of(keys);
        hold(place, ahead == 0, {keys[0], keys[1]});
    }

    // Lists the places of up to k winners, best first, and empties the field. The lowest key never wins.
    GT_DEVICE int play(int k) {
        const int first = kSection - 1 - threadIdx.x, second = first - kFan;  // counted from the section's end
        int count = 0;
        GT_UNROLL_BY(1)
        for (; count < k; count++) {
            const Key best = warp_max(leader);
            if (kMayRunOut && best == kLowestKey<Key>) break;
            const u32 lane = highest_bit(__ballot_sync(kWholeWarp, leader == best));
            Pair *const place = pairs + lane * kWarp + threadIdx.x, pair = *place;
            const int winner = warp_max(pair.first == best ? first : pair.second == best ? second : -1);
            if (winner == first) pair.first = kLowestKey<Key>;
            if (winner == second) pair.second = kLowestKey<Key>;
            hold(place, lane == threadIdx.x, pair);
            winners[count] = lane * kSection + winner;  // every lane stores the same
        }
        leader = kLowestKey<Key>;
        __syncwarp();
        return count;
    }

    GT_DEVICE u32 winner(int index) const { return kPlayers - 1 - winners[index]; }
};

struct TournamentParams {
    void *values;  // either of these may be null
    i64 *indices;
    Matrix x;
    i64 k;
    Ranking ranking;
    i32 latecomers;  // columns beyond kPlayers in a row that has no levels, for which k is at most kWarp
    i32 levels;
    Matrix level[kMostMaxima];  // the lowest first
};

template <int Size>
GT_DEVICE void play_row(const TournamentParams &p, i64 row) {
    using Key = SignedKey<Size>;
    __shared__ typename Tournament<Size>::Pair pairs[kPlayers / 2];
    __shared__ int winners[kMostWinners];
    __shared__ i64 groups[kMostWinners];
    Tournament<Size> field = {pairs, winners};
    const int lane = threadIdx.x, k = int(p.k);
    const auto x = p.x.at<Word<Size>>(row, 0);
    const auto key_of = [&](Key bits) { return p.ranking.key<Size>(bits); };
    const auto element = [&](i64 col) { return load_signed<Size>(x, col * p.x.col_stride); };

    const auto enter_all = [&](int section, auto reader, Key filler, auto key) {
        field.enter(section, u32(reader.left + kFan - 1) / kFan, [&](auto &keys) {
            reader.read(filler, keys);
            GT_UNROLL
            for (Key &each : keys) each = key(each);
        });
    };
    // Only the last of the groups can be short.
    const auto enter_groups = [&](int count, i64 length, auto key_at) {
        int left = count - (count > 0 && groups[count - 1] * kFan + lane >= length);
        const i64 *next = groups;
        field.enter(0, count, [&](auto &keys) {
            GT_UNROLL
            for (Key &each : keys) {
                const Key key = key_at(left > 0 ? *next * kFan + lane : 0);
                each = left > 0 ? key : kLowestKey<Key>;
                next++, left--;
            }
        });
    };
    const auto place_of = [&](u32 winner, bool is_top) { return is_top ? winner : groups[winner / kFan] * kFan + winner % kFan; };

    int count = 0;
    GT_UNROLL_BY(1)
    for (int above = p.levels; above > 0; above--) {
        const Matrix &level = p.level[above - 1];
        const Key *const keys = static_cast<const Key *>(level.data) + row * level.row_stride;
        const bool is_top = above == p.levels;
        if (is_top) enter_all(0, Reader<sizeof(Key)>(keys, 1, int(level.cols)), kLowestKey<Key>, [](Key key) { return key; });
        else enter_groups(count, level.cols, [&](i64 place) { return keys[place]; });
        count = field.play(k);
        if (count == 0) break;

        const u32 own[2] = {field.winner(lesser(lane, count - 1)), field.winner(lesser(lane + kWarp, count - 1))};
        const i64 places[2] = {place_of(own[0], is_top), place_of(own[1], is_top)};
        int earlier[2] = {};
        GT_UNROLL_BY(4)
        for (int i = 0; i < count; i++) earlier[0] += field.winner(i) < own[0], earlier[1] += field.winner(i) < own[1];
        __syncwarp();
        groups[earlier[0]] = places[0], groups[earlier[1]] = places[1];
        __syncwarp();
    }
    if (p.levels > 0) enter_groups(count, p.x.cols, [&](i64 col) { return key_of(element(col)); });
    else enter_all(0, Reader<Size>(x, p.x.col_stride, lesser(int(p.x.cols), kPlayers)), Key(p.ranking.lowest), key_of);
    count = field.play(k);

    // Values are read again, because keys forget the sign of a zero and the payload of a NaN.
    const auto put = [&](int position, i64 col) {
        if (p.indices) p.indices[row * k + position] = col;
        if (p.values) static_cast<Word<Size> *>(p.values)[row * k + position] = Word<Size>(element(col));
    };
    if (p.latecomers > 0) {
        // The winners so far come first, with equal ones in their order, so ties still go to the first column.
        const u32 seeded = lane < count ? field.winner(lane) : 0;
        field.enter(0, 1, [&](auto &keys) {
            GT_UNROLL
            for (Key &each : keys) each = kLowestKey<Key>;
            if (lane < count) keys[0] = key_of(element(seeded));
        });
        __syncwarp();
        enter_all(1, Reader<Size>(x + kPlayers * p.x.col_stride, p.x.col_stride, p.latecomers), Key(p.ranking.lowest), key_of);
        count = field.play(k);
        const u32 winner = lane < count ? field.winner(lane) : 0, earlier = __shfl_sync(kWholeWarp, seeded, winner);
        if (lane < count) put(lane, winner < kSection ? earlier : winner - kSection + kPlayers);
    } else {
        GT_UNROLL_BY(1)
        for (int i = lane; i < count; i += kWarp) put(i, place_of(field.winner(i), p.levels == 0));
    }
    // Only the lowest integer is left, so the first k columns hold enough of it. If they have been rewritten since,
    // the first column stands in.
    GT_UNROLL_BY(1)
    for (int first = 0; field.kMayRunOut && count < k; first += kWarp) {
        const int col = first + lane;
        const bool is_left = col >= k || key_of(element(col)) == kLowestKey<Key>;
        const u32 left = __ballot_sync(kWholeWarp, is_left);
        const int position = count + __popc(left & ((1u << lane) - 1));
        if (is_left && position < k) put(position, col < k ? col : 0);
        count += __popc(left);
    }
    __syncwarp();
}

#define GT_TOURNAMENT(size)                                                                 \
    GT_KERNEL(find_maxima_##size, MaximaParams, kMaximaThreads) { find_maxima<size>(p); }   \
    GT_KERNEL(play_rows_##size, TournamentParams, kWarp) {                                  \
        GT_UNROLL_BY(1)                                                                     \
        for (i64 row = blockIdx.x; row < p.x.rows; row += gridDim.x) play_row<size>(p, row); \
    }
GT_EACH_SIZE(GT_TOURNAMENT)
