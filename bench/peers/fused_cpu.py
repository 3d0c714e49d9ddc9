"""The whole job as a hand-fused parallel Numba loop."""

import numba
import numpy as np

from ..inputs import THRESHOLD


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def fused(x: np.ndarray, ids: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    messages, columns, one = ids[-1] + 1, x.shape[1], np.float32(1)
    probs, keep = np.empty((messages, columns), np.float32), np.empty(messages, np.bool_)
    kept = np.empty(threads, np.int64)
    for thread in numba.prange(threads):
        first, stop = messages * thread // threads, messages * (thread + 1) // threads
        row, count = np.searchsorted(ids, first), 0
        for message in range(first, stop):
            for column in range(columns):
                probs[message, column] = x[row, column]
            row += 1
            while row < len(ids) and ids[row] == message:
                for column in range(columns):
                    probs[message, column] = max(probs[message, column], x[row, column])
                row += 1
            above = False
            for column in range(columns):
                probs[message, column] = one / (one + np.exp(-probs[message, column]))
                above |= probs[message, column] > THRESHOLD
            keep[message] = above
            count += above
        kept[thread] = count
    ends = np.cumsum(kept)
    hits = np.empty((ends[-1], columns), np.float32)
    for thread in numba.prange(threads):
        hit = ends[thread] - kept[thread]
        for message in range(messages * thread // threads, messages * (thread + 1) // threads):
            if keep[message]:
                for column in range(columns):
                    hits[hit, column] = probs[message, column]
                hit += 1
    return probs, hits


def job(x: np.ndarray, ids: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
    return fused(x, ids, threads)  # a task for each thread, so that no more than those are busy


NUMBA = {"fused_job": job}
