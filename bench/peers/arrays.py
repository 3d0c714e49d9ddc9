"""NumPy and CuPy, either of which `xp` may be."""

import functools
from typing import Any

import numpy as np

from ..inputs import FEATURES, OVERLAP, THRESHOLD, WINDOW
from ..ours import Formulation
from . import segments
from .segments import FEW, bounds, by_slice, take


def wide(x: Any) -> Any:
    return x.astype(np.float32, copy=False)


@functools.cache
def sigmoid_kernel(cupy: Any) -> Any:
    return cupy.ElementwiseKernel("T x", "T y", "y = T(1.0f / (1.0f + expf(-float(x))))", "bench_sigmoid")


def sigmoid(xp: Any, x: Any) -> Any:
    if xp is not np:
        return sigmoid_kernel(xp)(x)
    result = np.negative(x, dtype=np.float32)
    np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result).astype(x.dtype, copy=False)


def along_rows(xp: Any, combine: Any, method: str, x: Any) -> Any:
    """NumPy reduces narrow rows slowly, so there it goes a column at a time."""
    if xp is np and 1 < x.shape[1] <= FEW:
        return functools.reduce(combine, x.T)
    return getattr(x, method)(1)


def any_above(xp: Any, x: Any) -> Any:
    return along_rows(xp, np.logical_or, "any", x > THRESHOLD)


def flag(xp: Any, logits: Any) -> tuple[Any, Any]:
    probs = sigmoid(xp, logits)
    return probs, any_above(xp, probs)


def softmax(xp: Any, x: Any) -> Any:
    values = wide(x)
    result = values - along_rows(xp, np.maximum, "max", values)[:, None]
    xp.exp(result, out=result)
    result /= along_rows(xp, np.add, "sum", result)[:, None]
    return result.astype(x.dtype, copy=False)


def topk(xp: Any, x: Any, k: int) -> tuple[Any, Any]:
    negated = -wide(x)
    if xp is np and x.shape[1] > FEW:
        best = np.argpartition(negated, k - 1, axis=1)[:, :k]
        indices = np.take_along_axis(best, np.take_along_axis(negated, best, 1).argsort(1), 1)
    else:
        indices = negated.argsort(1)[:, :k]
    return xp.take_along_axis(x, indices, 1), indices


def filter_rows(xp: Any, x: Any, mask: Any) -> Any:
    return take(xp, x, xp.flatnonzero(mask))


def repeated(xp: Any, values: Any, counts: Any) -> Any:
    if xp is np:
        return values.repeat(counts)
    ends = counts.cumsum()  # older CuPy takes no array of counts
    return values[xp.searchsorted(ends, xp.arange(int(ends[-1])), side="right")]


def copy_rows(xp: Any, x: Any, ranges: Any) -> Any:
    lengths = ranges[:, 1] - ranges[:, 0]
    rows = repeated(xp, ranges[:, 1] - lengths.cumsum(), lengths)
    rows += xp.arange(len(rows))
    return take(xp, x, rows)


def row_ranges(xp: Any, mask: Any) -> Any:
    padded = xp.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return xp.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def mean_pool(xp: Any, hidden: Any, attention: Any) -> Any:
    weights = wide(attention)[:, None]
    return ((weights @ wide(hidden))[:, 0] / weights.sum(2)).astype(hidden.dtype, copy=False)


def create_seq_ids(xp: Any, rows: int) -> Any:
    table = xp.zeros((rows, 3), np.int32)
    table[:, 0], table[:, 2] = xp.arange(rows, dtype=np.int32), FEATURES - 1
    return table


def offset_seq_ids(table: Any) -> Any:
    column = table[:, 0]
    column += 1
    return table


def windows(xp: Any, tokens: Any, offsets: Any) -> tuple[Any, Any, Any]:
    lengths, step = xp.diff(offsets), WINDOW - OVERLAP
    counts = xp.maximum(lengths - OVERLAP - 1, 0) // step + 1
    documents = repeated(xp, xp.arange(len(counts)), counts)
    first = (xp.arange(len(documents)) - (counts.cumsum() - counts)[documents]) * step
    used = xp.minimum(lengths[documents] - first, WINDOW)
    padded = xp.concatenate([tokens, xp.zeros(WINDOW, tokens.dtype)])
    sliding = xp.lib.stride_tricks.as_strided(padded, (len(tokens), WINDOW), padded.strides * 2)
    ids, mask = sliding[offsets[documents] + first], (xp.arange(WINDOW) < used[:, None]).astype(tokens.dtype)
    ids *= mask
    return ids, mask, xp.stack([documents, first, first + used - 1], 1)


def reduceat(ufunc: np.ufunc, mean: bool = False) -> Formulation:
    def reduce(xp: Any, x: Any, ids: Any) -> Any:
        edges = bounds(xp, ids)
        result = ufunc.reduceat(wide(x), edges[:-1])
        if mean:
            result /= wide(np.diff(edges))[:, None]
        return result.astype(x.dtype, copy=False)

    return reduce


def scatter(ufunc: str, identity: float, mean: bool = False) -> Formulation:
    def reduce(xp: Any, x: Any, ids: Any) -> Any:
        result = xp.full((int(ids[-1]) + 1, x.shape[1]), identity, np.float32)  # its atomics refuse float16
        getattr(xp, ufunc).at(result, ids, x)
        if mean:
            result /= wide(xp.diff(bounds(xp, ids)))[:, None]
        return result.astype(x.dtype, copy=False)

    return reduce


def sliced(method: str) -> Formulation:
    return by_slice(lambda _, rows, start: getattr(rows, method)(0, dtype=np.float32).astype(rows.dtype))


def table(name: str, maximum: Formulation, minimum: Formulation, add: Formulation, mean: Formulation) -> dict:
    maxima = {name: maximum} | segments.MAXIMA
    return {
        "sigmoid": sigmoid,
        "astype": lambda x, other_dtype: x.astype(other_dtype),
        "copy": lambda x: x.copy(order="C"),
        "transpose": lambda x: x.T.copy(order="C"),
        "threshold": lambda x: x > THRESHOLD,
        "threshold_by_row": any_above,
        "softmax": softmax,
        "topk": topk,
        "copy_rows": copy_rows,
        "filter_rows": filter_rows,
        "take_rows": lambda xp, x, indices: take(xp, x, indices),
        "concat": lambda xp, head, tail: xp.concatenate((head, tail)),
        "mean_pool": mean_pool,
        "reduce_max": maxima,
        "reduce_min": {name: minimum} | segments.MINIMA,
        "reduce_sum": {name: add, "by slice": sliced("sum")},
        "reduce_mean": {name: mean, "by slice": sliced("mean")},
        "reduce_argmax": segments.ARGMAXIMA,
        "row_ranges": row_ranges,
        "create_seq_ids": create_seq_ids,
        "offset_seq_ids": offset_seq_ids,
        "windows": windows,
    } | segments.jobs(maxima, flag, filter_rows)


NUMPY = table(
    "reduceat", reduceat(np.maximum), reduceat(np.minimum), reduceat(np.add), reduceat(np.add, True)
)
CUPY = table(
    "ufunc.at",
    scatter("maximum", -np.inf),
    scatter("minimum", np.inf),
    scatter("add", 0),
    scatter("add", 0, True),
)
