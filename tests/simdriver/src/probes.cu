// Kernels that test the simulator itself. Each runs as two blocks of 64 threads, and most use only the first.
#define PROBE(name) extern "C" __global__ __launch_bounds__(64) void name(int* data, long long count)
#define FIRST_BLOCK_ONLY \
  if (blockIdx.x != 0) return

PROBE(probe_block_sum) {
  FIRST_BLOCK_ONLY;
  __shared__ int sums[2];
  int sum = data[threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  data[threadIdx.x] = sums[0] + sums[1];
}

PROBE(probe_strided) {
  FIRST_BLOCK_ONLY;
  data[threadIdx.x * count] += 1;
}

PROBE(probe_count_blocks) {
  if (threadIdx.x == 0) atomicAdd(data, 1);
}

PROBE(probe_grid_size) { data[0] = gridDim.x; }

PROBE(probe_same_value) { data[0] = 7; }

// Goes round a loop `count` times.
PROBE(probe_loop) {
#pragma unroll 1
  for (int left = count; left > 0; --left) asm volatile("nanosleep.u32 0;");
}

// The first warp waits in a loop for the second, and the second half of that for its first.
PROBE(probe_spin) {
  FIRST_BLOCK_ONLY;
  volatile int* turn = data;
  if (threadIdx.x == 32) *turn = 1;
  if (threadIdx.x == 48 || threadIdx.x == 0) {
    int awaited = threadIdx.x == 48 ? 1 : 2;
    while (*turn != awaited) continue;
    *turn = awaited + 1;
  }
}

// The rest hold a planted bug. Where `count` is tested, 0 takes the bug out.

PROBE(probe_misaligned) { *reinterpret_cast<uint4*>(data + 1) = uint4{}; }

PROBE(probe_divergent_barrier) {
  if (threadIdx.x < 32) __syncthreads();
}

PROBE(probe_missing_lane) {
  if (threadIdx.x % 32 < 20) data[0] = __shfl_down_sync(~0u, threadIdx.x, 16);
}

PROBE(probe_shared_overrun) {
  __shared__ int tile[32];
  tile[threadIdx.x] = 1;
  __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x ^ 1];
}

PROBE(probe_missing_barrier) {
  FIRST_BLOCK_ONLY;
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  if (count == 0) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];
}

PROBE(probe_missing_warp_barrier) {
  FIRST_BLOCK_ONLY;
  __shared__ int tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  if (count == 0) __syncwarp();
  data[threadIdx.x] = tile[threadIdx.x ^ 1];
}

PROBE(probe_early_overwrite) {
  FIRST_BLOCK_ONLY;
  int first = data[0];
  if (count == 0) __syncthreads();
  else __syncwarp();
  data[threadIdx.x] = first + 1;
}

PROBE(probe_blocks_collide) {
  if (threadIdx.x == 0) reinterpret_cast<char*>(data)[count == 0 ? blockIdx.x : 0] = blockIdx.x;
}

PROBE(probe_missing_copy_wait) {
#if __CUDA_ARCH__ >= 800
  FIRST_BLOCK_ONLY;
  __shared__ int tile[64];
  unsigned to = __cvta_generic_to_shared(tile + threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(data + threadIdx.x) : "memory");
  if (count == 0) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];
#endif
}

// No kernel here or in a peer has needed the tensor cores, so the interpreter does not know them.
PROBE(probe_unknown_instruction) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%2}, {%0, %1};"
               : "+r"(data[0]), "+r"(data[1])
               : "r"(data[2]));
}
