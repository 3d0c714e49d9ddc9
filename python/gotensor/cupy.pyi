# Written by scripts/write_stubs.py. Do not edit.
from collections.abc import Callable, Iterable
from typing import Any

import cupy

from ._batches import BatchPlan
from ._ragged import Ragged
from ._segments import Segments

def abs(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the absolute value."""

def add(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 + x2`."""

def all(x: cupy.ndarray | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Say whether no element along one axis, several or all is 0."""

def any(x: cupy.ndarray | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Say whether any element along one axis, several or all is not 0."""

def arange(start: float, stop: float | None = None, step: float = 1, dtype: Any = None, *, device: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Make `start`, `start + step` and so on, up to but not including `stop`. One number alone is `stop`."""

def argmax(x: cupy.ndarray | Any, axis: int | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the int64 position of the first maximum, or first NaN, along an axis or in row-major order."""

def argmin(x: cupy.ndarray | Any, axis: int | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the int64 position of the first minimum, or first NaN, along an axis or in row-major order."""

def argsort(x: cupy.ndarray | Any, axis: int | None = -1, *, descending: bool = False, stable: bool = True, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the int64 positions along the axis from which `sort` takes its values."""

def batches(mask: cupy.ndarray | Any, *, max_tokens: int = 2048, max_rows: int | None = None, multiple_of: int = 1) -> BatchPlan:
    """Plan batches with little padding, for a mask that is padded on the right."""

def bitwise_and(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 & x2`, for integers and bools."""

def bitwise_invert(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `~x`, for integers and bools."""

def bitwise_or(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 | x2`, for integers and bools."""

def bitwise_xor(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 ^ x2`, for integers and bools."""

def ceil(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the smallest whole number that is not below `x`."""

def clip(x: float | cupy.ndarray | Any, min: float | cupy.ndarray | Any = None, max: float | cupy.ndarray | Any = None, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x`, raised to `min` and then lowered to `max`. None is no bound, and NaN in any of them gives NaN."""

def concat(tensors: Iterable[cupy.ndarray | Any], axis: int | None = 0, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Join arrays of one dtype and device along an axis, or flattened if that is None."""

def copy_rows(x: cupy.ndarray | Any, ranges: cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Join the rows of `x` in each `[start, stop)` of `ranges`, in the order given."""

def create_seq_ids(rows: int, fea_len: int, dtype: Any = 'int32', *, start: int = 0, device: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Make a `(rows, 3)` table of integers whose row `i` is `(start + i, 0, fea_len - 1)`."""

def cumulative_sum(x: cupy.ndarray | Any, axis: int | None = None, *, dtype: Any = None, include_initial: bool = False, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the running sums along an axis, which only a vector can do without, in the types of `sum`."""

def detect(logits: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any | None, value: float | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, dtype: Any = None) -> tuple[cupy.ndarray, cupy.ndarray]:
    """Give `probs = sigmoid(reduce_max(logits, seq_ids))` and `threshold(probs, value, by_row=True)`."""

def divide(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 / x2`, in float64 if both are integers."""

def empty(shape: int | Iterable[int], dtype: Any = 'float32', device: Any = None) -> cupy.ndarray:
    """Make a tensor whose values are unspecified."""

def equal(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 == x2`."""

def exp(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give e to the power `x`."""

def filter_rows(x: cupy.ndarray | Any, mask: cupy.ndarray | Any, *, size: int | None = None, fill: Any = 0, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x[mask]` along axis 0."""

def floor(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the largest whole number that is not above `x`."""

def floor_divide(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 // x2`. An integer divided by 0 gives 0."""

def full(shape: int | Iterable[int], value: float | cupy.ndarray | Any, dtype: Any = 'float32', device: Any = None) -> cupy.ndarray:
    """Make a tensor that holds `value` throughout."""

def fuse(function: Callable[..., Any]) -> Callable[..., cupy.ndarray]:
    """Make one operation from a function of element-wise steps, `astype` and `sigmoid` included."""

def greater(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 > x2`."""

def greater_equal(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 >= x2`."""

def isfinite(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give True where `x` is neither NaN nor infinite."""

def isnan(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give True where `x` is NaN."""

def less(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 < x2`."""

def less_equal(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 <= x2`."""

def log(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the natural logarithm."""

def log1p(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `log(1 + x)`, accurately for small `x` too."""

def logical_and(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give True where neither `x1` nor `x2` is 0."""

def logical_not(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give True where `x` is 0."""

def logical_or(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give True where `x1` or `x2` is not 0."""

def logical_xor(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give True where just one of `x1` and `x2` is 0."""

def max(x: cupy.ndarray | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the maximum along one axis, several or all, or NaN if there is one. An empty axis raises."""

def maximum(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the larger of `x1` and `x2`, or NaN if either is NaN."""

def mean(x: cupy.ndarray | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Average `x` along one axis, several or all. Integers and bools give float64, and nothing gives NaN."""

def mean_pool(hidden: cupy.ndarray | Any, mask: cupy.ndarray | Any, normalize: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Fold `hidden`, `(n, tokens, dim)`, to `(n, dim)`: the mean of the tokens whose `mask` is not 0."""

def min(x: cupy.ndarray | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the minimum along one axis, several or all, or NaN if there is one. An empty axis raises."""

def minimum(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the smaller of `x1` and `x2`, or NaN if either is NaN."""

def multiply(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 * x2`."""

def negative(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `-x`."""

def nonzero(x: cupy.ndarray | Any) -> tuple[cupy.ndarray, ...]:
    """Give where the elements that are not 0 lie, in row-major order: an int64 vector for each axis."""

def normalize(x: cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Scale floats to length 1 along the last axis, however large or small they are. Zeros stay zeros."""

def not_equal(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 != x2`."""

def offset_seq_ids(ids: cupy.ndarray, offset: int) -> None:
    """Add `offset` to column 0 in place. If a sum does not fit, raise `OverflowError` and change nothing."""

def pad(values: cupy.ndarray | Any, offsets: cupy.ndarray | Any, length: int | None = None, *, fill: Any = 0, side: str = 'right', multiple_of: int = 1) -> tuple[cupy.ndarray, cupy.ndarray]:
    """Give each item `i`, `values[offsets[i]:offsets[i + 1]]`, the same length, as `(padded, mask)`."""

def pool(hidden: cupy.ndarray | Any, mask: cupy.ndarray | Any, mode: str = 'mean', normalize: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Fold `hidden`, `(n, tokens, dim)`, to `(n, dim)`, over the tokens whose `mask` is not 0."""

def positive(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give a copy of `x`, as `+x` does."""

def pow(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 ** x2`. A negative power of an integer other than 1 and -1 gives 0."""

def ragged(x: cupy.ndarray | Any, dtype: Any = None, *, mask: cupy.ndarray | Any | None = None) -> Ragged[cupy.ndarray]:
    """Give items of different lengths as a `Ragged`."""

def reduce_argmax(x: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the int64 row of `x` that holds each segment's first maximum or first NaN: -1 for no rows."""

def reduce_argmin(x: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the int64 row of `x` that holds each segment's first minimum or first NaN: -1 for no rows."""

def reduce_max(x: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the maximum of each segment: NaN if any is, the lowest value for no rows."""

def reduce_mean(x: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the mean of each segment of floats: NaN for no rows."""

def reduce_min(x: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the minimum of each segment: NaN if any is, the highest value for no rows."""

def reduce_sum(x: cupy.ndarray | Any, seq_ids: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the sum of each segment. Integers sum as int64, or uint64 if unsigned."""

def remainder(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 % x2`, with the sign of `x2`. An integer modulo 0 gives 0."""

def round(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the nearest whole number, and the even one of two."""

def row_ranges(mask: cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give each maximal run of true values in `mask`, `(n,)` or `(n, 1)`, as an int64 row `[start, stop)`."""

def search(queries: cupy.ndarray | Any, corpus: cupy.ndarray | Any, k: int, metric: str = 'dot') -> tuple[cupy.ndarray, cupy.ndarray]:
    """Give the float32 scores and the int64 rows of the `k` best rows of `corpus` for each query."""

def segment_softmax(x: cupy.ndarray | Any, segments: Segments | cupy.ndarray | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give a softmax over the rows of each segment, column by column, in the shape of `x`. Rows left out get 0."""

def segment_topk(x: cupy.ndarray | Any, segments: Segments | cupy.ndarray | Any, k: int, *, rows: int | None = None, first_id: int | None = None, check: bool = True) -> tuple[cupy.ndarray, cupy.ndarray]:
    """Give the `k` largest values in each segment of a 1-D `x`, ordered as by `topk`, and their int64 rows."""

def segments(ids: cupy.ndarray | Any | None = None, count: int | None = None, *, offsets: cupy.ndarray | Any | None = None, lengths: cupy.ndarray | Any | None = None, keys: cupy.ndarray | Any | None = None) -> Segments:
    """Name groups of rows, for any `reduce_*` or `detect` to take in place of `seq_ids` with no check and no wait."""

def sigmoid(x: cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `1 / (1 + exp(-x))` for floats, within 4 ulp, or 1 ulp in the 16-bit types."""

def softmax(x: cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the softmax of floats along the last axis. It is stable for large values."""

def sort(x: cupy.ndarray | Any, axis: int | None = -1, *, descending: bool = False, stable: bool = True, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x` sorted along an axis, or flattened if that is None."""

def sqrt(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the square root."""

def stack(tensors: Iterable[cupy.ndarray | Any], axis: int = 0, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Join arrays of one shape and device along a new axis of the result. Their dtypes are promoted."""

def subtract(x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1 - x2`."""

def sum(x: cupy.ndarray | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Add up `x` along one axis, several or all."""

def take_rows(x: cupy.ndarray | Any, indices: cupy.ndarray | Any, *, fill: Any = None, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x[indices]` along axis 0. Negative indices count from the end."""

def tanh(x: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the hyperbolic tangent."""

def threshold(x: cupy.ndarray | Any, value: float | cupy.ndarray | Any, by_row: bool = False, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the bools `x > value` for floats, with `value` first rounded to the dtype of `x`."""

def topk(x: cupy.ndarray | Any, k: int) -> tuple[cupy.ndarray, cupy.ndarray]:
    """Give the `k` largest values along the last axis, largest first, and their int64 indices."""

def transpose(x: cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give the compact transpose of a 2-D tensor."""

def unwindow(values: cupy.ndarray | Any, seq_ids: cupy.ndarray | Any, *, skip: float | cupy.ndarray | Any = 0, how: str = 'mean') -> Ragged[cupy.ndarray]:
    """Undo `windows`: give `values`, `(windows, length, ...)`, as one row for each token of each document."""

def where(condition: float | cupy.ndarray | Any, x1: float | cupy.ndarray | Any, x2: float | cupy.ndarray | Any, *, out: cupy.ndarray | None = None) -> cupy.ndarray:
    """Give `x1` where the condition is not 0, and `x2` elsewhere."""

def windows(tokens: cupy.ndarray | Any, offsets: cupy.ndarray | Any, length: int, *, overlap: int = 0, pad: int = 0, prefix: Iterable[int] | Ragged[Any] = (), suffix: Iterable[int] = (), return_type_ids: bool = False) -> tuple[cupy.ndarray, ...]:
    """Cut each document `d`, `tokens[offsets[d]:offsets[d + 1]]`, into overlapping model inputs."""

def zeros(shape: int | Iterable[int], dtype: Any = 'float32', device: Any = None) -> cupy.ndarray:
    """Make a tensor of zeros, or of empty strings."""
