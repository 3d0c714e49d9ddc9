"""CuPy and torch behind one interface, for tests of stream order. Writes and reads go on the current stream."""

import numpy as np
from environment import CUDA

COUNT = 1 << 16 if CUDA == "gpu" else 64
SPIN_CYCLES = 200_000_000  # about a tenth of a second
SPIN_SOURCE = """
extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""


class Peer:
    def stall(self, stream):
        """Holds back what is queued next on the stream, so that work which does not wait for it runs first.

        The simulator needs no help: it runs a stream only when something waits for it.
        """
        if CUDA == "gpu":
            with self.using(stream):
                self._spin()

    def full(self, value):
        return self.fill(self.empty(COUNT), value)

    def values(self, array):
        return set(array.tolist())


class CupyPeer(Peer):
    def __init__(self, cupy):
        self.module, self.default_stream = cupy, cupy.cuda.Stream.null
        self.from_dlpack, self.from_interface = cupy.from_dlpack, cupy.asarray
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self.reserved = cupy.get_default_memory_pool().total_bytes
        self.empty_cache = cupy.get_default_memory_pool().free_all_blocks

    def new_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def using(self, stream):
        return stream

    def empty(self, count):
        return self.module.empty(count, "float32")

    def fill(self, array, value):
        array.fill(value)
        return array

    def _spin(self):
        self.module.RawKernel(SPIN_SOURCE, "spin")((1,), (1,), (np.int64(SPIN_CYCLES),))


class TorchPeer(Peer):
    def __init__(self, torch):
        self.module, self.default_stream = torch, torch.cuda.default_stream()
        self.from_dlpack, self.synchronize = torch.from_dlpack, torch.cuda.synchronize
        self.new_stream, self.using = torch.cuda.Stream, torch.cuda.stream
        self.reserved, self.empty_cache = torch.cuda.memory_reserved, torch.cuda.empty_cache

    def from_interface(self, tensor):
        return self.module.as_tensor(tensor, device="cuda")

    def empty(self, count):
        return self.module.empty(count, dtype=self.module.float32, device="cuda")

    def fill(self, array, value):
        """A copy, since torch's kernels take the simulator seconds to find."""
        source = self.module.full(array.shape, value, dtype=array.dtype, pin_memory=True)
        return array.copy_(source, non_blocking=True)

    def _spin(self):
        self.module.cuda._sleep(SPIN_CYCLES)
