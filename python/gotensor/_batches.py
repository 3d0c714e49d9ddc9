"""The BatchPlan class."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _core, _peers
from ._arguments import ArrayLike, StreamLike
from ._foreign import Written, ingest, is_on_gpu


class BatchPlan(Sequence[tuple[Any, int]]):
    """What `batches` gives: a sequence of `(rows, width)`, whose rows are int64 and on the CPU."""

    __module__ = "gotensor"

    def __init__(
        self, mask: ArrayLike, max_tokens: int, max_rows: int | None, multiple_of: int, stream: StreamLike
    ) -> None:
        self._framework = _core.current_framework()  # a guest's plan goes on giving that framework's arrays
        made = self._run("batches", (mask,), max_tokens, max_rows, multiple_of, stream=stream)
        self._order, self._table, self._mask_width = made

    def _run(self, *args: Any, **options: Any) -> Any:
        is_torch = self._framework is not None and self._framework.is_torch
        return _core.visit(self._framework, is_torch, _core.run, *args, **options)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        start, stop, width = self._table[range(len(self))[index]].tolist()
        return self._order[start:stop], width

    def __repr__(self) -> str:
        return f"BatchPlan(rows={len(self._order)}, batches={len(self)})"

    @_peers.never_traced
    def map(
        self,
        function: Callable[..., Any],
        *arrays: ArrayLike,
        per_token: bool = False,
        progress: bool = False,
        stream: StreamLike = None,
    ) -> Any:
        """Call `function` on each batch of the arrays, and join its results in the rows' original order.

        It gets compact copies, in which an axis 1 as long as the mask's is cut to the batch's width. It gives an array
        with a row for each of the batch's, or a tuple of them. With `per_token` those are `(rows, width, ...)`, and
        are padded with zeros to the mask's width. `progress` counts the rows on standard error.
        """
        # Lists and columns are read once, and not for each batch.
        arrays = tuple(x if is_on_gpu(x) else ingest(x, may_copy=True) for x in arrays)
        total, done = len(self._order), 0
        joined: dict[int, Any] = {}
        for rows, width in self or [(self._order, self._mask_width)]:  # a call with no rows shows the shape
            batch = (width, total, self._mask_width)
            result = function(*(self._run("batch_take", (x, rows), *batch, stream=stream) for x in arrays))
            parts = result if isinstance(result, tuple) else (result,)
            if result is None or (done and len(parts) != len(joined)):
                raise ValueError("map: the function must give an array, or as many of them for every batch")
            for place, part in enumerate(parts):
                into = Written(joined[place]) if done else None
                made = self._run("batch_put", (into, part, rows), *batch, bool(per_token), stream=stream)
                joined.setdefault(place, made)
            done += len(rows)
            if progress:
                print(f"\r{done}/{total} rows", end="\n" * (done == total), file=sys.stderr, flush=True)
        return tuple(joined.values()) if isinstance(result, tuple) else joined[0]
