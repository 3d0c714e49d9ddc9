"""Groups of rows that are checked once, and what is computed within each."""

from __future__ import annotations  # _guests.py reads them

import functools
from typing import Any, TypeAlias

from . import _core
from ._arguments import ArrayLike, StreamLike, integer
from ._core import run
from ._tensor import Tensor

SegmentsLike: TypeAlias = Any  # Segments, or sorted seq_ids


class Segments:
    """Groups of rows, which `segments` makes. Its arrays are those of the module that made it."""

    def __init__(self, offsets: Any, order: Any, rows: int, keys: Any = None) -> None:
        # Operations trust these, so they are never handed out. See Segments in pkg/tensor.
        self._offsets, self._order, self._rows = offsets, order, rows
        self._keys = keys

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __repr__(self) -> str:
        return f"<gotensor.Segments: {len(self)} segments of {self._rows} rows>"

    @functools.cached_property
    def offsets(self) -> Any:
        """Where each segment starts, and the last ends, among the rows in the order of their segments: int64s."""
        return self._offsets + 0

    @functools.cached_property
    def lengths(self) -> Any:
        """The int64 number of rows in each segment."""
        return self._offsets[1:] - self._offsets[:-1]

    @property
    def keys(self) -> Any:
        """The key of each segment if they were made from keys, and otherwise None."""
        return self._keys


def segments(
    ids: ArrayLike | None = None,
    count: int | None = None,
    *,
    offsets: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    keys: ArrayLike | None = None,
    stream: StreamLike = None,
) -> Segments:
    """Name groups of rows, for any `reduce_*` or `detect` to take in place of `seq_ids` with no check and no wait.

    It takes one array of integers, on the device where the data will be. Segment `i` is:

    - `ids`: the rows whose id is `i`, in any order. A negative id leaves its row out. `count`, the number of
      segments, defaults to the largest id plus one.
    - `offsets`: rows `offsets[i]` to `offsets[i + 1]`. Those before the first are left out, and the last is `len(x)`.
    - `lengths`: the next `lengths[i]` rows.
    - `keys`: the rows with the `i`-th smallest distinct key, which is then `.keys[i]`.
    """
    ways = {"id": ids, "offsets": offsets, "length": lengths, "key": keys}
    given = [way for way, array in ways.items() if array is not None]
    if len(given) != 1:
        raise TypeError(f"segments: it takes one of ids, offsets, lengths and keys, and got {len(given)}")
    if count is not None and ids is None:
        raise TypeError("segments: count is only for ids")
    parts = run(f"segments_by_{given[0]}", (ways[given[0]],), count=integer(count), stream=stream)
    if (framework := _core.current_framework()) is not None:
        parts = _core.visit(framework, False, tuple, parts)  # which gives the framework's own arrays
    return Segments(*parts)


def operands(x: ArrayLike, seq_ids: SegmentsLike) -> tuple[tuple[Any, ...], int | None]:
    """Give the first arrays of an operation by segment, and its option `segments`."""
    if type(seq_ids) is Segments:
        return (seq_ids._offsets, seq_ids._order, x, None), seq_ids._rows
    return (x, seq_ids), None


def segment_softmax(
    x: ArrayLike,
    segments: SegmentsLike,
    *,
    rows: int | None = None,
    first_id: int | None = None,
    check: bool = True,
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Give a softmax over the rows of each segment, column by column, in the shape of `x`. Rows left out get 0.

    `segments` may also be sorted `seq_ids`, for which `rows`, `first_id` and `check` are as in `reduce_max`.
    """
    arrays, length = operands(x, segments)
    return run(
        "segment_softmax",
        arrays,
        segments=length,
        rows=integer(rows),
        first_id=integer(first_id),
        check=None if check else False,
        out=out,
        stream=stream,
    )


def segment_topk(
    x: ArrayLike,
    segments: SegmentsLike,
    k: int,
    *,
    rows: int | None = None,
    first_id: int | None = None,
    check: bool = True,
    stream: StreamLike = None,
) -> tuple[Tensor, Tensor]:
    """Give the `k` largest values in each segment of a 1-D `x`, ordered as by `topk`, and their int64 rows.

    A short segment is padded with the lowest value and -1. `segments` may also be sorted `seq_ids`, for which
    `rows`, `first_id` and `check` are as in `reduce_max`.
    """
    arrays, length = operands(x, segments)
    return run(
        "segment_topk",
        arrays,
        integer(k),
        segments=length,
        rows=integer(rows),
        first_id=integer(first_id),
        check=None if check else False,
        stream=stream,
    )
