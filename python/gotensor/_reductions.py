"""Fold the rows that share an id."""

from typing import Protocol

from ._arguments import ArrayLike, StreamLike
from ._core import run
from ._tensor import Tensor

_SHARED_RULES = """
`seq_ids` has one integer for each row of `x`: it is 1-D, or a table whose column 0 holds the ids, and they never
decrease. Id `i` goes to output row `i - first_id`. `first_id` defaults to the first id, and `rows` to just
enough. With both given and `check=False` the call never waits for the GPU, and bad ids give unspecified values.
"""


class Reduction(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        seq_ids: ArrayLike,
        *,
        rows: int | None = None,
        first_id: int | None = None,
        check: bool = True,
        out: ArrayLike = None,
        stream: StreamLike = None,
    ) -> Tensor: ...


def _reduction(name: str, summary: str) -> Reduction:
    def reduce(
        x: ArrayLike,
        seq_ids: ArrayLike,
        *,
        rows: int | None = None,
        first_id: int | None = None,
        check: bool = True,
        out: ArrayLike = None,
        stream: StreamLike = None,
    ) -> Tensor:
        return run(
            name, (x, seq_ids), rows=rows, first_id=first_id, check=bool(check), out=out, stream=stream
        )

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = f"{summary}\n{_SHARED_RULES}"
    return reduce


reduce_max = _reduction(
    "reduce_max",
    "Give the maximum of the rows that share an id: NaN if any is, the lowest value for no rows.",
)
reduce_min = _reduction(
    "reduce_min",
    "Give the minimum of the rows that share an id: NaN if any is, the highest value for no rows.",
)
reduce_sum = _reduction(
    "reduce_sum", "Give the sum of the rows that share an id. Integers sum as int64, or uint64 if unsigned."
)
reduce_mean = _reduction(
    "reduce_mean", "Give the mean of the rows of floats that share an id: NaN for no rows."
)
reduce_argmax = _reduction(
    "reduce_argmax",
    "Give the int64 row of `x` that holds each id's first maximum or first NaN: -1 for no rows.",
)


def detect(
    logits: ArrayLike,
    seq_ids: ArrayLike | None,
    value: ArrayLike,
    *,
    rows: int | None = None,
    first_id: int | None = None,
    check: bool = True,
    stream: StreamLike = None,
) -> tuple[Tensor, Tensor]:
    """Give `probs = sigmoid(reduce_max(logits, seq_ids))` and `threshold(probs, value, by_row=True)`.

    It equals those steps bit for bit, and reads the logits once. `seq_ids=None` means one row a message.
    """
    if isinstance(value, (float, int)):
        arrays, numbers = (logits, seq_ids), (float(value),)
    else:
        arrays, numbers = (logits, seq_ids, value), ()  # type: ignore[assignment]
    return run("detect", arrays, *numbers, rows=rows, first_id=first_id, check=bool(check), stream=stream)
