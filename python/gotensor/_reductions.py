"""Segment reductions: fold the rows that share an id."""

from __future__ import annotations  # _guests.py reads them

import warnings
from typing import Protocol

from numpy import ndarray

from . import _foreign
from ._arguments import (
    SIGNIFICANT_BITS,
    ArrayLike,
    DTypeLike,
    FillLike,
    NumberOrArray,
    StreamLike,
    dtype_code,
    dtype_name,
    integer,
)
from ._core import run
from ._segments import SegmentsLike, operands
from ._tensor import Tensor

_SHARED_RULES = """
A segment is the rows that share an id.
`seq_ids` has one integer for each row of `x`: it is 1-D, or a table whose column 0 holds the ids, and they never
decrease. Id `i` goes to output row `i - first_id`. `first_id` defaults to the first id, and `rows` to just
enough. With both given and `check=False` the call never waits for the GPU, and bad ids give unspecified values.
For rows in any order, pass the result of `segments` as `seq_ids`. `fill` is the value of a segment with no rows.
"""


class Reduction(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        seq_ids: SegmentsLike,
        *,
        rows: int | None = None,
        first_id: int | None = None,
        check: bool = True,
        fill: FillLike = None,
        out: ArrayLike = None,
        stream: StreamLike = None,
    ) -> Tensor: ...


def _reduction(name: str, summary: str) -> Reduction:
    def reduce(
        x: ArrayLike,
        seq_ids: SegmentsLike,
        *,
        rows: int | None = None,
        first_id: int | None = None,
        check: bool = True,
        fill: FillLike = None,
        out: ArrayLike = None,
        stream: StreamLike = None,
    ) -> Tensor:
        if rows is not None or first_id is not None:
            rows, first_id = integer(rows), integer(first_id)
        if fill is not None:
            fill = _foreign.fill_value(fill)
        arrays, length = operands(x, seq_ids)
        return run(
            name,
            arrays,
            segments=length,
            rows=rows,
            first_id=first_id,
            check=None if check else False,
            fill=fill,
            out=out,
            stream=stream,
        )

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = f"{summary}\n{_SHARED_RULES}"
    return reduce


reduce_max = _reduction(
    "reduce_max",
    "Give the maximum of each segment: NaN if any is, the lowest value for no rows.",
)
reduce_min = _reduction(
    "reduce_min",
    "Give the minimum of each segment: NaN if any is, the highest value for no rows.",
)
reduce_sum = _reduction(
    "reduce_sum", "Give the sum of each segment. Integers sum as int64, or uint64 if unsigned."
)
reduce_mean = _reduction("reduce_mean", "Give the mean of each segment of floats: NaN for no rows.")
reduce_argmax = _reduction(
    "reduce_argmax",
    "Give the int64 row of `x` that holds each segment's first maximum or first NaN: -1 for no rows.",
)
reduce_argmin = _reduction(
    "reduce_argmin",
    "Give the int64 row of `x` that holds each segment's first minimum or first NaN: -1 for no rows.",
)


def detect(
    logits: ArrayLike,
    seq_ids: SegmentsLike | None,
    value: NumberOrArray,
    *,
    rows: int | None = None,
    first_id: int | None = None,
    check: bool = True,
    dtype: DTypeLike = None,
    stream: StreamLike = None,
) -> tuple[Tensor, Tensor]:
    """Give `probs = sigmoid(reduce_max(logits, seq_ids))` and `threshold(probs, value, by_row=True)`.

    It equals those steps bit for bit, and reads the logits once. `seq_ids=None` makes each row its own segment.
    `dtype` is that of `probs`, in which the threshold is compared: "float32" keeps 16-bit logits from saturating.
    """
    if rows is not None or first_id is not None:
        rows, first_id = integer(rows), integer(first_id)
    arrays, length = operands(logits, seq_ids)
    numbers = (float(value),) if isinstance(value, (float, int)) else ()
    if not numbers:
        arrays += (value,)
    code = None if dtype is None else dtype_code(dtype)
    results = run(
        "detect",
        arrays,
        *numbers,
        segments=length,
        rows=rows,
        first_id=first_id,
        check=None if check else False,
        dtype=code,
        stream=stream,
    )
    if not numbers or _LEAST_THAT_MAY_ROUND_TO_ONE <= value < 1:
        warn_if_unreachable(value, results[0]._dtype)
    return results


def _least_that_rounds_to_one(dtype: int) -> float:
    return 1 - 2.0 ** -(SIGNIFICANT_BITS[dtype] + 1)


_LEAST_THAT_MAY_ROUND_TO_ONE = min(map(_least_that_rounds_to_one, SIGNIFICANT_BITS))


def warn_if_unreachable(value: NumberOrArray, dtype: int) -> None:
    """Warn of a threshold below 1 that is 1 in the dtype of the probabilities, so that none can pass it."""
    if isinstance(value, Tensor) and value._dtype == dtype:
        return
    limits = value.ravel().tolist() if type(value) is ndarray else _foreign.host_values(value)
    least = _least_that_rounds_to_one(dtype)
    if unreachable := [limit for limit in limits if least <= limit < 1]:
        wider = "float32" if unreachable[0] < _least_that_rounds_to_one(dtype_code("float32")) else "float64"
        warnings.warn(
            f"detect: the threshold {unreachable[0]} rounds to 1 in {dtype_name(dtype)}, so no probability can "
            f'pass it; pass dtype="{wider}"',
            RuntimeWarning,
            stacklevel=3,
        )
