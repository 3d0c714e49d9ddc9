// The part of CUDA C++ that the kernels use, for g++. It is included ahead of every .cu file.
#pragma once
#include <math.h>

#include "kernel.h"

#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))

// These are constant for the life of a thread. Saying so spares their reads the access checks.
#pragma GCC visibility push(hidden)
extern const sim::Index threadIdx asm("sim_thread_index"), blockIdx asm("sim_block_index");
extern const sim::Index blockDim asm("sim_block_size"), gridDim asm("sim_grid_size");
extern const sim::Word kernel_params[sim::max_param_bytes / 8] asm("sim_params");
#pragma GCC visibility pop

#define GT_KERNEL(name, Params, threads) SIM_KERNEL(name, Params, threads)
#define SIM_KERNEL(name, Params, threads)                                                        \
  static __forceinline__ void kernel_##name(const Params& p);                                    \
  static void run_##name() { kernel_##name(*reinterpret_cast<const Params*>(kernel_params)); }   \
  __attribute__((constructor, no_sanitize_thread)) static void register_##name() {               \
    static constexpr sim::Kernel kernel{#name, sizeof(Params), threads, run_##name};             \
    sim::register_kernel(kernel);                                                                \
  }                                                                                              \
  static __forceinline__ void kernel_##name([[maybe_unused]] const Params& p)

struct __align__(8) uint2 {
  unsigned x, y;
};
struct __align__(16) uint4 {
  unsigned x, y, z, w;
};
struct __align__(16) float4 {
  float x, y, z, w;
};

inline void __syncthreads(int line = __builtin_LINE()) { sim::barrier(line, false); }
inline int __syncthreads_count(int holds, int line = __builtin_LINE()) { return sim::barrier(line, holds); }
inline int __syncthreads_or(int holds, int line = __builtin_LINE()) { return sim::barrier(line, holds) != 0; }
inline void __syncwarp(unsigned mask = ~0u) { sim::ballot(mask, false); }
inline void __threadfence() {}
inline unsigned __ballot_sync(unsigned mask, int holds) { return sim::ballot(mask, holds); }
inline int __any_sync(unsigned mask, int holds) { return sim::ballot(mask, holds) != 0; }
inline int __all_sync(unsigned mask, int holds) { return sim::ballot(mask, !holds) == 0; }

namespace sim {

inline unsigned lane() { return threadIdx.x % warp_size; }

template <class T>
T shuffle_value(unsigned mask, T value, unsigned source_lane) {
  static_assert(sizeof(T) <= sizeof(Word));
  Word word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  word = shuffle(mask, word, source_lane);
  __builtin_memcpy(&value, &word, sizeof(T));
  return value;
}

template <class T, class Update>
__attribute__((noinline, no_sanitize_thread)) T atomic(T* address, Update update) {
  check_atomic(address, sizeof(T));
  T old = *address;
  *address = update(old);
  return old;
}

template <class T>
using Same = decltype(T());

}  // namespace sim

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return sim::shuffle_value(mask, value, (sim::lane() & -width) + (source & (width - 1)));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return sim::shuffle_value(mask, value, sim::lane() - (sim::lane() % width >= delta ? delta : 0));
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  bool inside = sim::lane() % width + delta < unsigned(width);
  return sim::shuffle_value(mask, value, sim::lane() + (inside ? delta : 0));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  unsigned source = sim::lane() ^ bits;
  return sim::shuffle_value(mask, value, source / width > sim::lane() / width ? sim::lane() : source);
}

template <class T>
T atomicAdd(T* address, sim::Same<T> value) {
  return sim::atomic(address, [=](T old) { return old + value; });
}
template <class T>
T atomicMin(T* address, sim::Same<T> value) {
  return sim::atomic(address, [=](T old) { return value < old ? value : old; });
}
template <class T>
T atomicMax(T* address, sim::Same<T> value) {
  return sim::atomic(address, [=](T old) { return value > old ? value : old; });
}
template <class T>
T atomicOr(T* address, sim::Same<T> value) {
  return sim::atomic(address, [=](T old) { return old | value; });
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return sim::Word(a) * b >> 32; }
inline sim::Word __umul64hi(sim::Word a, sim::Word b) { return __uint128_t(a) * b >> 64; }

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
