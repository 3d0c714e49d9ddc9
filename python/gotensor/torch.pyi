# Written by scripts/write_stubs.py. Do not edit.
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ._batches import BatchPlan
from ._ragged import Ragged
from ._segments import Segments

def abs(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the absolute value."""

def add(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 + x2`."""

def all(x: torch.Tensor | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Say whether no element along one axis, several or all is 0."""

def any(x: torch.Tensor | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Say whether any element along one axis, several or all is not 0."""

def arange(start: float, stop: float | None = None, step: float = 1, dtype: Any = None, *, device: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Make `start`, `start + step` and so on, up to but not including `stop`. One number alone is `stop`."""

def argmax(x: torch.Tensor | Any, axis: int | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the int64 position of the first maximum, or first NaN, along an axis or in row-major order."""

def argmin(x: torch.Tensor | Any, axis: int | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the int64 position of the first minimum, or first NaN, along an axis or in row-major order."""

def argsort(x: torch.Tensor | Any, axis: int | None = -1, *, descending: bool = False, stable: bool = True, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the int64 positions along the axis from which `sort` takes its values."""

def batches(mask: torch.Tensor | Any, *, max_tokens: int = 2048, max_rows: int | None = None, multiple_of: int = 1) -> BatchPlan:
    """Plan batches with little padding, for a mask that is padded on the right."""

def bitwise_and(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 & x2`, for integers and bools."""

def bitwise_invert(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `~x`, for integers and bools."""

def bitwise_or(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 | x2`, for integers and bools."""

def bitwise_xor(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 ^ x2`, for integers and bools."""

def ceil(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the smallest whole number that is not below `x`."""

def clip(x: float | torch.Tensor | Any, min: float | torch.Tensor | Any = None, max: float | torch.Tensor | Any = None, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x`, raised to `min` and then lowered to `max`. None is no bound, and NaN in any of them gives NaN."""

def concat(tensors: Iterable[torch.Tensor | Any], axis: int | None = 0, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Join arrays of one dtype and device along an axis, or flattened if that is None."""

def copy_rows(x: torch.Tensor | Any, ranges: torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Join the rows of `x` in each `[start, stop)` of `ranges`, in the order given."""

def create_seq_ids(rows: int, fea_len: int, dtype: Any = 'int32', *, start: int = 0, device: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Make a `(rows, 3)` table of integers whose row `i` is `(start + i, 0, fea_len - 1)`."""

def cumulative_sum(x: torch.Tensor | Any, axis: int | None = None, *, dtype: Any = None, include_initial: bool = False, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the running sums along an axis, which only a vector can do without, in the types of `sum`."""

def detect(logits: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any | None, value: float | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, dtype: Any = None) -> tuple[torch.Tensor, torch.Tensor]:
    """Give `probs = sigmoid(reduce_max(logits, seq_ids))` and `threshold(probs, value, by_row=True)`."""

def divide(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 / x2`, in float64 if both are integers."""

def empty(shape: int | Iterable[int], dtype: Any = 'float32', device: Any = None) -> torch.Tensor:
    """Make a tensor whose values are unspecified."""

def equal(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 == x2`."""

def exp(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give e to the power `x`."""

def filter_rows(x: torch.Tensor | Any, mask: torch.Tensor | Any, *, size: int | None = None, fill: Any = 0, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x[mask]` along axis 0."""

def floor(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the largest whole number that is not above `x`."""

def floor_divide(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 // x2`. An integer divided by 0 gives 0."""

def full(shape: int | Iterable[int], value: float | torch.Tensor | Any, dtype: Any = 'float32', device: Any = None) -> torch.Tensor:
    """Make a tensor that holds `value` throughout."""

def fuse(function: Callable[..., Any]) -> Callable[..., torch.Tensor]:
    """Make one operation from a function of element-wise steps, `astype` and `sigmoid` included."""

def greater(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 > x2`."""

def greater_equal(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 >= x2`."""

def isfinite(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give True where `x` is neither NaN nor infinite."""

def isnan(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give True where `x` is NaN."""

def less(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 < x2`."""

def less_equal(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 <= x2`."""

def log(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the natural logarithm."""

def log1p(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `log(1 + x)`, accurately for small `x` too."""

def logical_and(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give True where neither `x1` nor `x2` is 0."""

def logical_not(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give True where `x` is 0."""

def logical_or(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give True where `x1` or `x2` is not 0."""

def logical_xor(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give True where just one of `x1` and `x2` is 0."""

def max(x: torch.Tensor | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the maximum along one axis, several or all, or NaN if there is one. An empty axis raises."""

def maximum(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the larger of `x1` and `x2`, or NaN if either is NaN."""

def mean(x: torch.Tensor | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Average `x` along one axis, several or all. Integers and bools give float64, and nothing gives NaN."""

def mean_pool(hidden: torch.Tensor | Any, mask: torch.Tensor | Any, normalize: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Fold `hidden`, `(n, tokens, dim)`, to `(n, dim)`: the mean of the tokens whose `mask` is not 0."""

def min(x: torch.Tensor | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the minimum along one axis, several or all, or NaN if there is one. An empty axis raises."""

def minimum(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the smaller of `x1` and `x2`, or NaN if either is NaN."""

def multiply(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 * x2`."""

def negative(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `-x`."""

def nonzero(x: torch.Tensor | Any) -> tuple[torch.Tensor, ...]:
    """Give where the elements that are not 0 lie, in row-major order: an int64 vector for each axis."""

def normalize(x: torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Scale floats to length 1 along the last axis, however large or small they are. Zeros stay zeros."""

def not_equal(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 != x2`."""

def offset_seq_ids(ids: torch.Tensor, offset: int) -> None:
    """Add `offset` to column 0 in place. If a sum does not fit, raise `OverflowError` and change nothing."""

def pad(values: torch.Tensor | Any, offsets: torch.Tensor | Any, length: int | None = None, *, fill: Any = 0, side: str = 'right', multiple_of: int = 1) -> tuple[torch.Tensor, torch.Tensor]:
    """Give each item `i`, `values[offsets[i]:offsets[i + 1]]`, the same length, as `(padded, mask)`."""

def pool(hidden: torch.Tensor | Any, mask: torch.Tensor | Any, mode: str = 'mean', normalize: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Fold `hidden`, `(n, tokens, dim)`, to `(n, dim)`, over the tokens whose `mask` is not 0."""

def positive(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give a copy of `x`, as `+x` does."""

def pow(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 ** x2`. A negative power of an integer other than 1 and -1 gives 0."""

def ragged(x: torch.Tensor | Any, dtype: Any = None, *, mask: torch.Tensor | Any | None = None) -> Ragged[torch.Tensor]:
    """Give items of different lengths as a `Ragged`."""

def reduce_argmax(x: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the int64 row of `x` that holds each segment's first maximum or first NaN: -1 for no rows."""

def reduce_argmin(x: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the int64 row of `x` that holds each segment's first minimum or first NaN: -1 for no rows."""

def reduce_max(x: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the maximum of each segment: NaN if any is, the lowest value for no rows."""

def reduce_mean(x: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the mean of each segment of floats: NaN for no rows."""

def reduce_min(x: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the minimum of each segment: NaN if any is, the highest value for no rows."""

def reduce_sum(x: torch.Tensor | Any, seq_ids: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the sum of each segment. Integers sum as int64, or uint64 if unsigned."""

def remainder(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 % x2`, with the sign of `x2`. An integer modulo 0 gives 0."""

def round(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the nearest whole number, and the even one of two."""

def row_ranges(mask: torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give each maximal run of true values in `mask`, `(n,)` or `(n, 1)`, as an int64 row `[start, stop)`."""

def search(queries: torch.Tensor | Any, corpus: torch.Tensor | Any, k: int, metric: str = 'dot') -> tuple[torch.Tensor, torch.Tensor]:
    """Give the float32 scores and the int64 rows of the `k` best rows of `corpus` for each query."""

def segment_softmax(x: torch.Tensor | Any, segments: Segments | torch.Tensor | Any, *, rows: int | None = None, first_id: int | None = None, check: bool = True, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give a softmax over the rows of each segment, column by column, in the shape of `x`. Rows left out get 0."""

def segment_topk(x: torch.Tensor | Any, segments: Segments | torch.Tensor | Any, k: int, *, rows: int | None = None, first_id: int | None = None, check: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the `k` largest values in each segment of a 1-D `x`, ordered as by `topk`, and their int64 rows."""

def segments(ids: torch.Tensor | Any | None = None, count: int | None = None, *, offsets: torch.Tensor | Any | None = None, lengths: torch.Tensor | Any | None = None, keys: torch.Tensor | Any | None = None) -> Segments:
    """Name groups of rows, for any `reduce_*` or `detect` to take in place of `seq_ids` with no check and no wait."""

def sigmoid(x: torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `1 / (1 + exp(-x))` for floats, within 4 ulp, or 1 ulp in the 16-bit types."""

def softmax(x: torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the softmax of floats along the last axis. It is stable for large values."""

def sort(x: torch.Tensor | Any, axis: int | None = -1, *, descending: bool = False, stable: bool = True, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x` sorted along an axis, or flattened if that is None."""

def sqrt(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the square root."""

def stack(tensors: Iterable[torch.Tensor | Any], axis: int = 0, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Join arrays of one shape and device along a new axis of the result. Their dtypes are promoted."""

def subtract(x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1 - x2`."""

def sum(x: torch.Tensor | Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Add up `x` along one axis, several or all."""

def take_rows(x: torch.Tensor | Any, indices: torch.Tensor | Any, *, fill: Any = None, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x[indices]` along axis 0. Negative indices count from the end."""

def tanh(x: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the hyperbolic tangent."""

def threshold(x: torch.Tensor | Any, value: float | torch.Tensor | Any, by_row: bool = False, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the bools `x > value` for floats, with `value` first rounded to the dtype of `x`."""

def topk(x: torch.Tensor | Any, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the `k` largest values along the last axis, largest first, and their int64 indices."""

def transpose(x: torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give the compact transpose of a 2-D tensor."""

def unwindow(values: torch.Tensor | Any, seq_ids: torch.Tensor | Any, *, skip: float | torch.Tensor | Any = 0, how: str = 'mean') -> Ragged[torch.Tensor]:
    """Undo `windows`: give `values`, `(windows, length, ...)`, as one row for each token of each document."""

def where(condition: float | torch.Tensor | Any, x1: float | torch.Tensor | Any, x2: float | torch.Tensor | Any, *, out: torch.Tensor | None = None) -> torch.Tensor:
    """Give `x1` where the condition is not 0, and `x2` elsewhere."""

def windows(tokens: torch.Tensor | Any, offsets: torch.Tensor | Any, length: int, *, overlap: int = 0, pad: int = 0, prefix: Iterable[int] | Ragged[Any] = (), suffix: Iterable[int] = (), return_type_ids: bool = False) -> tuple[torch.Tensor, ...]:
    """Cut each document `d`, `tokens[offsets[d]:offsets[d + 1]]`, into overlapping model inputs."""

def zeros(shape: int | Iterable[int], dtype: Any = 'float32', device: Any = None) -> torch.Tensor:
    """Make a tensor of zeros, or of empty strings."""
