// Which elements of an element-wise program a thread takes, and how it reads and writes them.
//
// A block takes a tile, which spans up to three axes: x, the destination's innermost, then y and z. Its threads form
// a box over those. Each takes a few neighbours along x, or only one, and repeats that at even spaces along one axis.
#pragma once
#include "common.cuh"

constexpr int kProgramAxes = 8;
constexpr int kProgramOperands = 17;  // the destination, then the inputs
constexpr int kTileAxes = 3;
constexpr int kHeldPacks = 4;
constexpr int kNarrowHeldPacks = 8;  // for narrow results, where few bytes must pay for decoding each step
constexpr int kSlotRoom = 2032;  // packs, which keeps a block within 32 KiB of shared memory

// One value of a program at each of a thread's elements. W is u32 or u64.
template <class W, int Packs>
struct Held {
    static constexpr int kWidth = kPackSize / sizeof(W), kCount = Packs * kWidth;
    W item[kCount];

    GT_DEVICE void fill(W value) {
        GT_UNROLL
        for (int k = 0; k < kCount; k++) item[k] = value;
    }

    // Narrow integers are held widened, so that they share the arithmetic of W. sign is 0 if they have none.
    GT_DEVICE void extend(W mask, W sign) {
        GT_UNROLL
        for (int k = 0; k < kCount; k++) item[k] = ((item[k] & mask) ^ sign) - sign;
    }
};

enum Reach : i64 {
    kInPacks,   // neighbours are adjacent and aligned
    kJustOnce,  // a thread's elements are all the same one
    kOneByOne,
    kStaged,    // dense along y, so threads read it in that order, and hand it over in a slot
};

struct Operand {
    void *data;
    i64 strides[kProgramAxes];  // in bytes
    i64 repeat_stride;
    i32 near_stride;  // the same if it fits, and lies between all of a thread's elements; otherwise 0
    u8 reach, size, is_signed, slot;
};

struct Tiling {
    i64 count, tiles[kProgramAxes];  // in all, and along each axis
    i64 lengths[kTileAxes];
    SmallDivisor threads_x, threads_y, spacing;
    i32 extents[kTileAxes];
    u8 axes, repeat_axis, neighbours, row_pitch_pad;
};

// What the threads of a block share about its tile.
struct Tile {
    char *corner[kProgramOperands];
    int extents[kTileAxes];
    bool is_whole;
};

GT_DEVICE void find_tile(Tile &tile, const Tiling &t, const Operand *operands, int operand_count, i64 index) {
    GT_UNROLL_BY(1)
    for (int i = threadIdx.x; i < operand_count; i += blockDim.x) {
        char *corner = static_cast<char *>(operands[i].data);
        u64 rest = index;
        const auto next = [&](int axis) {
            const u64 tiles = t.tiles[axis], here = rest;
            rest = here < tiles ? 0 : here / tiles;
            return i64(here - rest * tiles);
        };
        bool is_whole = true;
        GT_UNROLL
        for (int axis = 0; axis < kTileAxes; axis++) {
            const i64 start = next(axis) * t.extents[axis];
            corner += start * operands[i].strides[axis];
            if (i == 0) tile.extents[axis] = int(lesser<i64>(t.lengths[axis] - start, t.extents[axis]));
            is_whole &= t.lengths[axis] - start >= t.extents[axis];
        }
        if (i == 0) tile.is_whole = is_whole;
        GT_UNROLL_BY(1)
        for (int axis = kTileAxes; axis < t.axes; axis++) corner += next(axis) * operands[i].strides[axis];
        tile.corner[i] = corner;
    }
}

// The elements of one place in the box of threads.
template <class W, int Packs>
struct Share {
    static constexpr int kWidth = Held<W, Packs>::kWidth, kCount = Held<W, Packs>::kCount;
    const Tiling &t;
    const Tile &tile;
    u32 x, y, z;
    int count;  // that are inside the array; they come first
    u128 *slots;
    int pack_pitch;

    GT_DEVICE Share(const Tiling &t, const Tile &tile, u128 *room, int pack_pitch, int across, int y, int z)
        : t(t), tile(tile), x(across * t.neighbours), y(y), z(z), count(kCount), pack_pitch(pack_pitch) {
        slots = room + ((z * int(t.threads_y.value) + y) * (int(t.threads_x.value) + t.row_pitch_pad) + across);
        if (tile.is_whole) return;
        const int left_x = tile.extents[0] - x, left_y = tile.extents[1] - y, left_z = tile.extents[2] - z;
        const int left = t.repeat_axis == 0 ? left_x : t.repeat_axis == 1 ? left_y : left_z;
        const auto last = split(left - 1, t.spacing);
        count = last.row * t.neighbours + (t.repeat_axis == 0 ? lesser<int>(last.col + 1, t.neighbours) : t.neighbours);
        if (lesser(left_x, lesser(left_y, left_z)) <= 0) count = 0;
    }

    GT_DEVICE void save(int slot, const Held<W, Packs> &held) const {
        GT_UNROLL
        for (int g = 0; g < Packs; g++) {
            Pack<W> pack;
            GT_UNROLL
            for (int k = 0; k < kWidth; k++) pack.item[k] = held.item[g * kWidth + k];
            slots[(slot * Packs + g) * pack_pitch] = pack.word;
        }
    }

    GT_DEVICE void restore(int slot, Held<W, Packs> &held) const {
        GT_UNROLL
        for (int g = 0; g < Packs; g++) {
            const Pack<W> pack = {slots[(slot * Packs + g) * pack_pitch]};
            GT_UNROLL
            for (int k = 0; k < kWidth; k++) held.item[g * kWidth + k] = pack.item[k];
        }
    }

    GT_DEVICE char *first(const Operand &operand, int index) const {
        return in_global(tile.corner[index] + (x * operand.strides[0] + y * operand.strides[1] + z * operand.strides[2]));
    }

    // Calls visit with a word of the operand's size.
    template <class Visit>
    static GT_DEVICE void with_word(const Operand &operand, Visit visit) {
        if (operand.size == sizeof(W)) visit(W{});
        else if (operand.size == 1) visit(u8{});
        else if (sizeof(W) == 4 || operand.size == 2) visit(u16{});
        else visit(u32{});
    }

    // Calls visit(k, address) for each element that is inside the array, and skip(k) for the others.
    template <class Visit, class Skip>
    GT_DEVICE void each_element(const Operand &operand, char *at, Visit visit, Skip skip) const {
        if (operand.near_stride != 0 && count == kCount) {  // the usual case, in under half the instructions
            const int one = t.neighbours;  // which ptxas cannot see, or it would add each half of the address in turn
            GT_UNROLL
            for (int k = 0; k < kCount; k++, at = stepped(at, operand.near_stride, one)) visit(k, at);
            return;
        }
        const bool alone = t.neighbours == 1;
        const i64 near = alone ? operand.repeat_stride : operand.strides[0];
        const i64 far = alone ? near : operand.repeat_stride - (kWidth - 1) * near;
        GT_UNROLL
        for (int k = 0; k < kCount; k++) {
            if (k < count) visit(k, at);
            else skip(k);
            at += k % kWidth == kWidth - 1 ? far : near;
        }
    }

    GT_DEVICE bool moves_packs(const Operand &operand) const { return operand.reach == kInPacks && count % kWidth == 0; }

    GT_DEVICE void gather(const Operand &operand, char *at, Held<W, Packs> &held) const {
        with_word(operand, [&](auto word) {
            const auto read = [&](int k, char *from) { held.item[k] = *reinterpret_cast<decltype(word) *>(from); };
            each_element(operand, at, read, [&](int k) { held.item[k] = 0; });
        });
    }

    GT_DEVICE void load_packs(const Operand &operand, char *at, Held<W, Packs> &held) const {
        with_word(operand, [&](auto word) {
            using T = decltype(word);
            Pack<T, kWidth> packs[Packs] = {};
            GT_UNROLL
            for (int g = 0; g < Packs; g++, at += operand.repeat_stride) {
                if (g * kWidth < count) packs[g] = Pack<T, kWidth>::load(reinterpret_cast<T *>(at));
            }
            GT_UNROLL
            for (int k = 0; k < kCount; k++) held.item[k] = packs[k / kWidth].item[k % kWidth];
        });
    }

    static GT_DEVICE W sign_of(const Operand &operand) { return W(operand.is_signed) << (8 * operand.size - 1); }

    GT_DEVICE W load_one(const Operand &operand, int index) const {
        const char *at = first(operand, index);
        if (operand.size == sizeof(W)) return *reinterpret_cast<const W *>(at);
        return (W(load_bits(at, 0, operand.size)) ^ sign_of(operand)) - sign_of(operand);
    }

    GT_DEVICE void load(const Operand &operand, int index, Held<W, Packs> &held) const {
        if (operand.reach == kStaged) {
            restore(operand.slot, held);
        } else {
            char *at = first(operand, index);
            if (moves_packs(operand)) load_packs(operand, at, held);
            else if (operand.reach == kJustOnce) held.fill(W(load_bits(at, 0, operand.size)));
            else gather(operand, at, held);
        }
        if (operand.is_signed) held.extend(~W(0), sign_of(operand));
    }

    GT_DEVICE void store(const Operand &operand, const Held<W, Packs> &held) const {
        char *at = first(operand, 0);
        with_word(operand, [&](auto word) {
            using T = decltype(word);
            const auto write = [&](int k, char *to) { *reinterpret_cast<T *>(to) = T(held.item[k]); };
            if (!moves_packs(operand)) return each_element(operand, at, write, [](int) {});
            GT_UNROLL
            for (int g = 0; g < Packs; g++, at += operand.repeat_stride) {
                Pack<T, kWidth> pack;
                GT_UNROLL
                for (int k = 0; k < kWidth; k++) pack.item[k] = T(held.item[g * kWidth + k]);
                if (g * kWidth < count) pack.store(reinterpret_cast<T *>(at));
            }
        });
    }
};
