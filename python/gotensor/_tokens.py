"""From a tokenizer to a model and back: padding, windows undone, and batches."""

from __future__ import annotations  # _guests.py reads them

from ._arguments import (
    ArrayLike,
    DTypeLike,
    FillLike,
    ItemsLike,
    NumberOrArray,
    StreamLike,
    choice,
    dtype_code,
    integer,
)
from ._batches import BatchPlan
from ._core import run
from ._foreign import fill_value, value_for
from ._lists import flatten
from ._ragged import Ragged
from ._tensor import Tensor


def ragged(
    x: ItemsLike, dtype: DTypeLike = None, *, mask: ArrayLike | None = None, stream: StreamLike = None
) -> Ragged[Tensor]:
    """Give items of different lengths as a `Ragged`.

    `x` is a sequence of lists or arrays, or a list column of Arrow, Polars or pandas. Python's integers give int64,
    and an empty item takes the others' dtype.

    With `mask`, `x` is `(n, length, ...)` and each item keeps the rows whose mask is not 0. The padding may be on
    either side.
    """
    code = None if dtype is None else dtype_code(dtype)
    if mask is None:
        return flatten(x, code, stream)
    if code is None:
        return Ragged(*run("unpad", (x, mask), stream=stream))
    return Ragged(*run("unpad", (value_for(x, code), mask), dtype=code, stream=stream))


def pad(
    values: ArrayLike,
    offsets: ArrayLike,
    length: int | None = None,
    *,
    fill: FillLike = 0,
    side: str = "right",
    multiple_of: int = 1,
    stream: StreamLike = None,
) -> tuple[Tensor, Tensor]:
    """Give each item `i`, `values[offsets[i]:offsets[i + 1]]`, the same length, as `(padded, mask)`.

    `length` defaults to the longest, rounded up to `multiple_of`. A longer item keeps its start, and a shorter one
    gets rows of `fill` on the `side`, "right" or "left". The bools of `mask` are false on that padding.
    """
    sizes, left = (integer(length), integer(multiple_of)), choice("side", side, ("right", "left"))
    return run("pad", (values, offsets), *sizes, left, fill=fill_value(fill), stream=stream)


def unwindow(
    values: ArrayLike,
    seq_ids: ArrayLike,
    *,
    skip: NumberOrArray = 0,
    how: str = "mean",
    stream: StreamLike = None,
) -> Ragged[Tensor]:
    """Undo `windows`: give `values`, `(windows, length, ...)`, as one row for each token of each document.

    `skip` is the prefix's length, or one for each document. For a token in several windows, `how` is "mean" (of
    floats), "max", or "center": the first window in which it is farthest from the nearer end of the body.
    """
    overlap = choice("how", how, ("mean", "max", "center"))
    if isinstance(skip, int | float):
        return Ragged(*run("unwindow", (values, seq_ids), skip, overlap, stream=stream))
    return Ragged(*run("unwindow", (values, seq_ids, skip), overlap, stream=stream))


def batches(
    mask: ArrayLike,
    *,
    max_tokens: int = 2048,
    max_rows: int | None = None,
    multiple_of: int = 1,
    stream: StreamLike = None,
) -> BatchPlan:
    """Plan batches with little padding, for a mask that is padded on the right.

    It sorts the rows from longest to shortest, and fills each batch while `len(rows) * width <= max_tokens`, unless
    one row is longer. Widths are rounded up to `multiple_of`, as far as the mask's width allows.
    """
    return BatchPlan(mask, integer(max_tokens), integer(max_rows), integer(multiple_of), stream)
