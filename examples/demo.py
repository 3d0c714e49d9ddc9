"""Run the main job on a GPU if there is one, and time it beside NumPy.

The job folds each message's rows of logits to their maximum, turns those into probabilities, and keeps the
messages with any probability above a threshold.
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable

import gotensor as gt
import numpy as np

SHOWN = 5
FEW = 16


def generate(rows: int = 131_072, classes: int = 10) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(rows), random.integers(1, 5, rows))[:rows]
    return random.normal(-5, 2, (rows, classes)).astype(np.float32), ids


def load(path: str) -> np.ndarray:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file)
    except OSError as error:
        sys.exit(f"cannot read {path}: {error.strerror}")
    except (ValueError, MemoryError) as error:
        sys.exit(f"{path} is not a .npy file of numbers, as numpy.save writes: {error}")


def load_logits(path: str) -> np.ndarray:
    logits = load(path)
    if logits.dtype.kind != "f" or logits.ndim not in (1, 2) or logits.size == 0:
        sys.exit(
            f"{path} holds {logits.dtype} of shape {logits.shape}, and needs floats of shape (rows, classes)"
        )
    return logits.reshape(len(logits), -1)


def with_gotensor(logits: gt.Tensor, ids: gt.Tensor, limit: float) -> tuple[gt.Tensor, gt.Tensor]:
    probs = gt.sigmoid(gt.reduce_max(logits, ids))
    ranges = gt.row_ranges(gt.threshold(probs, limit, by_row=True))
    return gt.copy_rows(probs, ranges), ranges


def numpy_maxima(logits: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """`reduceat` is slow on short messages, so those go by position: every first row, then every second."""
    starts = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))
    lasts = np.append(starts[1:], len(ids)) - 1
    longest = (lasts - starts).max() + 1
    if longest > FEW:
        return np.maximum.reduceat(logits, starts)
    maxima = logits.take(starts, 0) if longest > 1 else logits
    for position in range(1, longest):
        np.maximum(maxima, logits.take(np.minimum(starts + position, lasts), 0), out=maxima)
    return maxima


def with_numpy(logits: np.ndarray, ids: np.ndarray, limit: float) -> np.ndarray:
    probs = np.negative(numpy_maxima(logits, ids))
    with np.errstate(over="ignore"):
        np.exp(probs, out=probs)
    probs += 1
    above = np.reciprocal(probs, out=probs) > limit
    keep = functools.reduce(np.logical_or, above.T) if above.shape[1] <= FEW else above.any(axis=1)
    return probs.compress(keep, 0)


def best_milliseconds(job: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 20 and sum(times) < 1:
        start = time.perf_counter()
        job()
        gt.synchronize()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def show(hits: np.ndarray, ranges: np.ndarray, first_id: int) -> None:
    print(f"flagged:  {len(hits):,} messages in {len(ranges):,} runs")
    rows = (row for start, stop in ranges[:SHOWN] for row in range(start, stop))
    for row, probs in zip(rows, hits[:SHOWN], strict=False):
        print(
            f"  message {first_id + row}: class {np.nanargmax(probs)} has probability {np.nanmax(probs):.3f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logits", nargs="?", help="a .npy of floats, (rows, classes); generated if left out")
    parser.add_argument("--ids", help="a .npy with each row's message id; one message a row if left out")
    parser.add_argument("--threshold", type=float, default=0.5)
    options = parser.parse_args()
    if options.logits is None:
        logits, ids = generate()
    else:
        logits = load_logits(options.logits)
        ids = np.arange(len(logits))
    if options.ids is not None:
        ids = load(options.ids)

    device = "cuda:0" if gt.cuda_available() else "cpu"
    try:
        on_device = gt.asarray(logits, device=device), gt.asarray(ids, device=device)
        job = functools.partial(with_gotensor, *on_device, options.threshold)
        hits, ranges = (result.to_numpy() for result in job())
    except (TypeError, ValueError, MemoryError) as error:
        sys.exit(f"cannot run the job on these inputs: {error}")

    ids = ids.reshape(len(ids), -1)[:, 0]
    cpu = f"{gt.build_info()['simd']}, {gt.get_num_threads()} threads"
    print(f"device:   {device} ({cpu if device == 'cpu' else gt.cuda_devices()[device]})")
    print(f"logits:   {len(logits):,} x {logits.shape[1]} {logits.dtype}, {options.logits or 'generated'}")
    show(hits, ranges, int(ids[0]))
    peer = functools.partial(with_numpy, logits, ids, options.threshold)
    ours, theirs = best_milliseconds(job), best_milliseconds(peer)
    print(f"gotensor: {ours:.3f} ms")
    ratio = f"{theirs / ours:.1f} times as long"
    print(f"NumPy:    {theirs:.3f} ms on the CPU, {ratio}; it flags {len(peer()):,}")


if __name__ == "__main__":
    main()
