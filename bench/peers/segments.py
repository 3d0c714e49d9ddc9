"""Segment reductions that read the same in NumPy, CuPy and torch, any of which `xp` may be."""

import itertools
from collections.abc import Callable
from typing import Any

from ..ours import Formulation

FEW = 16


def bounds(xp: Any, ids: Any) -> Any:
    """Give the first row of each segment, and then the number of rows."""
    edges = xp.ones(len(ids) + 1, dtype=bool, **placed(xp, ids))
    xp.not_equal(ids[1:], ids[:-1], out=edges[1:-1])
    return xp.where(edges)[0]


def placed(xp: Any, like: Any) -> dict[str, Any]:
    return {"device": like.device} if xp.__name__ == "torch" else {}


def take(xp: Any, x: Any, rows: Any) -> Any:
    if xp.__name__ == "torch":
        return x.index_select(0, rows)
    return x.take(rows, 0) if x.flags.c_contiguous else x.T.take(rows, 1).T


def by_position(combine: str) -> Formulation:
    """For short segments: fold in the second row of each, then the third, repeating a segment's last."""

    def reduce(xp: Any, x: Any, ids: Any) -> Any:
        edges = bounds(xp, ids)
        longest = int(xp.diff(edges).max())
        if longest > FEW:
            return None
        first, last = edges[:-1], edges[1:] - 1
        result = take(xp, x, first)
        for position in range(1, longest):
            getattr(xp, combine)(result, take(xp, x, xp.minimum(first + position, last)), out=result)
        return result

    return reduce


def by_slice(fold: Callable[[Any, Any, int], Any]) -> Formulation:
    """For a few segments: call `fold(xp, rows, start)` on each."""

    def reduce(xp: Any, x: Any, ids: Any) -> Any:
        count = int(ids[-1]) + 1
        if count > FEW:
            return None
        edges = xp.searchsorted(ids, xp.arange(count + 1, **placed(xp, ids))).tolist()
        return xp.stack([fold(xp, x[start:stop], start) for start, stop in itertools.pairwise(edges)])

    return reduce


def argmax_by_position(xp: Any, x: Any, ids: Any) -> Any:
    edges = bounds(xp, ids)
    longest = int(xp.diff(edges).max())
    if longest > FEW:
        return None
    first, last = edges[:-1], edges[1:] - 1
    best = take(xp, x, first)
    positions = xp.zeros_like(best, dtype=xp.int8)
    for position in range(1, longest):
        rows = take(xp, x, xp.minimum(first + position, last))
        xp.maximum(positions, (rows > best).view(xp.int8) * position, out=positions)
        xp.maximum(best, rows, out=best)
    return first[:, None] + positions


MAXIMA = {"by position": by_position("maximum"), "by slice": by_slice(lambda xp, rows, _: xp.amax(rows, 0))}
MINIMA = {"by position": by_position("minimum"), "by slice": by_slice(lambda xp, rows, _: xp.amin(rows, 0))}
ARGMAXIMA = {
    "by position": argmax_by_position,
    "by slice": by_slice(lambda _, rows, start: rows.argmax(0) + start),
}


def jobs(maxima: dict[str, Formulation], flag: Formulation, keep_rows: Formulation) -> dict[str, Any]:
    """Build detection and the whole job on each way to take the maximum, which comes before the sigmoid."""

    def finished(maximum: Formulation, filtered: bool) -> Formulation:
        def run(xp: Any, x: Any, ids: Any) -> Any:
            logits = maximum(xp, x, ids)
            if logits is None:
                return None
            probs, keep = flag(xp, logits)
            return probs, (keep_rows(xp, probs, keep) if filtered else keep)

        return run

    return {
        operation: {name: finished(maximum, operation != "detect") for name, maximum in maxima.items()}
        for operation in ("detect", "five_steps", "fused_job")
    }
