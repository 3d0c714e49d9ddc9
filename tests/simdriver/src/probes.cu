// Kernels that test the simulator itself. All but the first three hold a planted bug.
struct Probe {
  int* data;
  long long count;
};

struct WideProbe {
  long long words[12];
};

GT_KERNEL(probe_wide, WideProbe, 64) { (void)p; }

GT_KERNEL(probe_block_sum, Probe, 64) {
  __shared__ int sums[2];
  int sum = p.data[threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  p.data[threadIdx.x] = sums[0] + sums[1];
}

GT_KERNEL(probe_strided, Probe, 64) { p.data[threadIdx.x * p.count] += 1; }

GT_KERNEL(probe_misaligned, Probe, 64) { *reinterpret_cast<uint4*>(p.data + 1) = uint4{}; }

GT_KERNEL(probe_divergent_barrier, Probe, 64) {
  if (threadIdx.x < 40) __syncthreads();
}

GT_KERNEL(probe_missing_lane, Probe, 64) {
  if (threadIdx.x % 32 < 20) p.data[0] = __shfl_down_sync(~0u, 1, 16);
}

GT_KERNEL(probe_missing_barrier, Probe, 64) {
  __shared__ int tile[64];
  tile[threadIdx.x] = p.data[threadIdx.x];
  p.data[threadIdx.x] = tile[63 - threadIdx.x];
}

GT_KERNEL(probe_shared_overrun, Probe, 64) {
  __shared__ int tile[32];
  tile[threadIdx.x] = 1;
  p.data[threadIdx.x] = tile[threadIdx.x];
}
