// The interpreter of element-wise programs.
//
// A thread holds the last step's result for all its elements in registers, so decoding a step is paid once for 16
// elements: 8 in a program with 64-bit values, and 32 for a large result of a narrow type. A result that is needed later
// waits in a slot of shared memory.
#pragma once
#include "program_ops.cuh"
#include "program_tiles.cuh"

constexpr int kProgramNumbers = 64;
constexpr int kProgramSteps = 256 + kProgramOperands - 1;  // an input may take one, to be put in a slot
constexpr int kNoSlot = 255;
constexpr int kDestination = 254;  // in place of the last step's slot

// Where a step's operands come from. With none of these bits, a is the last step's result and there is no b.
enum Source : i64 {
    kSlotAsA = 1, kNumberAsA = 2, kInputAsA = 4,
    kSlotAsB = 8, kNumberAsB = 16, kInputAsB = 32,
    kElementAsB = 64,  // an input that is reached just once
    kNumberAsCondition = 128,
};

struct ProgramStep {
    u8 sources, a, b;
    u8 op, next_op;  // only the first may take a b
    u8 detail;       // where's condition; or an integer result's bits, plus 1 if it wraps to a signed type
    u8 slot;         // for the result
};

struct ProgramParams {
    Tiling tiling;
    Operand operands[kProgramOperands];
    u64 numbers[kProgramNumbers];
    i32 pack_pitch;
    u8 operand_count, staged_count;
    ProgramStep steps[kProgramSteps];
};
static_assert(sizeof(ProgramParams) <= 4096, "older drivers take no larger parameter");

// b lives only in here, and every path sets all of it. Otherwise ptxas copies it from register to register.
template <class W, int Packs>
GT_DEVICE void apply_with_b(const ProgramParams &p, const ProgramStep &step, const Share<W, Packs> &share, Held<W, Packs> &a) {
    const u32 sources = step.sources, op = step.op;
    Held<W, Packs> b;
    if (sources & (kNumberAsB | kElementAsB)) {
        const W value = sources & kNumberAsB ? W(p.numbers[step.b]) : share.load_one(p.operands[step.b], step.b);
        if (apply_with_one_float(op, a, from_word<float>(value))) return;
        b.fill(value);
    } else if (sources & kInputAsB) {
        share.load(p.operands[step.b], step.b, b);
    } else {
        share.restore(step.b, b);
    }
    if (op != kOpWhere) return Machine<W, Packs, 2>{a, b}.apply_binary(op);
    Held<W, Packs> condition;
    if (sources & kNumberAsCondition) condition.fill(W(p.numbers[step.detail]));
    else share.restore(step.detail, condition);
    GT_UNROLL
    for (int k = 0; k < Held<W, Packs>::kCount; k++) a.item[k] = u32(condition.item[k]) ? a.item[k] : b.item[k];
}

template <class W, int Packs>
GT_DEVICE void run_steps(const ProgramParams &p, const Share<W, Packs> &share) {
    Held<W, Packs> a;
    GT_UNROLL_BY(1)
    for (const ProgramStep *next = p.steps;;) {
        const ProgramStep &step = *next++;
        const u32 sources = step.sources;
        if (sources & (kSlotAsA | kNumberAsA | kInputAsA)) {
            if (sources & kInputAsA) share.load(p.operands[step.a], step.a, a);
            else if (sources & kSlotAsA) share.restore(step.a, a);
            else a.fill(W(p.numbers[step.a]));
        }
        u32 op = step.op, next_op = step.next_op;
        if (sources & (kSlotAsB | kNumberAsB | kInputAsB | kElementAsB)) {
            apply_with_b(p, step, share, a);
            op = next_op, next_op = kOpNothing;
        }
        GT_UNROLL_BY(1)
        for (; op != kOpNothing; op = next_op, next_op = kOpNothing) Machine<W, Packs, 1>{a, a}.apply_unary(op, step.detail);
        if (step.slot == kNoSlot) continue;
        if (step.slot == kDestination) break;
        share.save(step.slot, a);
    }
    share.store(p.operands[0], a);
}

// Reads the staged inputs with neighbouring threads along y, each for the thread that has that place in the box.
template <class W, int Packs>
GT_DEVICE void stage(const ProgramParams &p, const Tile &tile, u128 *room) {
    const auto down = split(int(threadIdx.x), p.tiling.threads_y), across = split(down.row, p.tiling.threads_x);
    const Share<W, Packs> share(p.tiling, tile, room, p.pack_pitch, across.col, down.col, across.row);
    GT_UNROLL_BY(1)
    for (int index = 1, left = p.staged_count; left > 0; index++) {
        const Operand &operand = p.operands[index];
        if (operand.reach != kStaged) continue;
        Held<W, Packs> held;
        share.gather(operand, share.first(operand, index), held);
        share.save(operand.slot, held);
        left--;
    }
    __syncthreads();
}

template <class W, int Packs>
GT_DEVICE void run_program(const ProgramParams &p) {
    __shared__ u128 room[kSlotRoom];
    __shared__ Tile tile;
    for (i64 index = blockIdx.x;;) {
        find_tile(tile, p.tiling, p.operands, p.operand_count, index);
        __syncthreads();
        if (p.staged_count != 0) stage<W, Packs>(p, tile, room);
        const auto across = split(int(threadIdx.x), p.tiling.threads_x), down = split(across.row, p.tiling.threads_y);
        const Share<W, Packs> share(p.tiling, tile, room, p.pack_pitch, across.col, down.col, down.row);
        if (share.count != 0) run_steps(p, share);
        if ((index += gridDim.x) >= p.tiling.count) return;
        __syncthreads();
    }
}

GT_KERNEL(program_4, ProgramParams, GT_ROOMY(kThreads)) { run_program<u32, kHeldPacks>(p); }
GT_KERNEL(program_8, ProgramParams, GT_ROOMY(kThreads)) { run_program<u64, kHeldPacks>(p); }
GT_KERNEL(program_narrow, ProgramParams, GT_ROOMY(kThreads)) { run_program<u32, kNarrowHeldPacks>(p); }
