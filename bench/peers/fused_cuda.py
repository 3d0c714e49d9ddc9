"""The whole job with hand-written CuPy kernels, for row-major float32: fused, and with a launch a message."""

import functools
import itertools
from typing import Any

import numpy as np

from ..inputs import THRESHOLD
from .arrays import filter_rows, flag
from .segments import bounds

BLOCK = 256
SOURCE = """
// A thread for each logit. Those in a message's first row fold their column.
extern "C" __global__ void detect(const float *x, const long long *ids, long long rows, long long columns,
                                  float limit, float *probs, bool *keep) {
  long long at = (long long)blockIdx.x * blockDim.x + threadIdx.x, row = at / columns;
  if (row >= rows) return;
  long long id = ids[row], column = at - row * columns;
  if (row > 0 && ids[row - 1] == id) return;
  float best = x[at];
  while (++row < rows && ids[row] == id) best = fmaxf(best, x[row * columns + column]);
  float prob = 1.0f / (1.0f + expf(-best));
  probs[id * columns + column] = prob;
  if (prob > limit) keep[id] = true;
}

extern "C" __global__ void one_message(const float *x, long long start, long long stop, long long columns,
                                       long long id, float *maxima) {
  for (long long column = threadIdx.x; column < columns; column += blockDim.x) {
    float best = x[start * columns + column];
    for (long long row = start + 1; row < stop; row++) best = fmaxf(best, x[row * columns + column]);
    maxima[id * columns + column] = best;
  }
}
"""


@functools.cache
def kernel(cupy: Any, name: str) -> Any:
    return cupy.RawKernel(SOURCE, name)


def fused(xp: Any, x: Any, ids: Any) -> tuple[Any, Any]:
    (rows, columns), messages = x.shape, int(ids[-1]) + 1
    probs, keep = xp.empty((messages, columns), np.float32), xp.zeros(messages, bool)
    arguments = (x, ids, rows, columns, np.float32(THRESHOLD), probs, keep)  # a Python int is a long long
    kernel(xp, "detect")((-(-x.size // BLOCK),), (BLOCK,), arguments)
    return probs, filter_rows(xp, probs, keep)


def launch_loop(xp: Any, x: Any, ids: Any) -> tuple[Any, Any]:
    """Morpheus's way: find the messages on the host, and launch a kernel for each."""
    edges, columns, launch = bounds(np, ids.get()).tolist(), x.shape[1], kernel(xp, "one_message")
    maxima = xp.empty((len(edges) - 1, columns), np.float32)
    for message, (start, stop) in enumerate(itertools.pairwise(edges)):
        launch((1,), (32,), (x, start, stop, columns, message, maxima))
    probs, keep = flag(xp, maxima)
    return probs, filter_rows(xp, probs, keep)


FUSED = {"fused_job": fused}
LAUNCH_LOOP = {"fused_job": launch_loop}
