"""The segment reductions and `detect` on Dask arrays of NumPy or CuPy chunks, wherever the chunk boundaries fall.

A call reads the ids once, to check them and to lay out the result, and returns lazy arrays. Each chunk is then
reduced where it lies. Only a row for each segment that crosses a boundary travels between workers.
"""

# Dask's own functions have few annotations.
# mypy: allow-untyped-calls

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

import dask.array as da
import numpy as np
from dask.base import compute, tokenize
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

import gotensor as gt

from ._arguments import ArrayLike, DTypeLike, dtype_code, integer, numpy_dtype
from ._reductions import Reduction

__all__ = ["detect", "reduce_max", "reduce_mean", "reduce_min", "reduce_sum"]

_FAN_IN = 16
# Small, because gotensor's cache keeps about seven times this much, and Dask counts that against its worker's memory.
_WIDENED_ELEMENTS = 1 << 18


class DaskReduction(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        seq_ids: ArrayLike,
        *,
        rows: int | None = None,
        first_id: int | None = None,
        check: bool = True,
    ) -> da.Array: ...


def _on_dask(operation: Reduction, name: str) -> DaskReduction:
    def reduce(
        x: ArrayLike,
        seq_ids: ArrayLike,
        *,
        rows: int | None = None,
        first_id: int | None = None,
        check: bool = True,
    ) -> da.Array:
        return _reduce(
            operation, _Call(name, operation, integer(rows), integer(first_id)), _by_rows("x", x), seq_ids
        )

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = f"Give `gotensor.{name}` as a Dask array. The ids are checked whatever `check` says."
    return reduce


reduce_max = _on_dask(gt.reduce_max, "reduce_max")
reduce_min = _on_dask(gt.reduce_min, "reduce_min")
reduce_sum = _on_dask(gt.reduce_sum, "reduce_sum")
reduce_mean = _on_dask(gt.reduce_mean, "reduce_mean")


def detect(
    logits: ArrayLike,
    seq_ids: ArrayLike | None,
    value: ArrayLike,
    *,
    rows: int | None = None,
    first_id: int | None = None,
    check: bool = True,
    dtype: DTypeLike = None,
) -> tuple[da.Array, da.Array]:
    """Give `gotensor.detect` as two Dask arrays. Compute them together, so that the logits are read once."""
    maxima = _by_rows("logits", logits)
    limit = value if isinstance(value, int | float) else gt.asarray(value).to_numpy().copy()
    rows, first_id = integer(rows), integer(first_id)
    call = _Call("detect", functools.partial(_probabilities, limit, dtype), rows, first_id)
    if seq_ids is not None:
        maxima = _reduce(gt.reduce_max, call, maxima, seq_ids)
    else:
        call.check_arguments(maxima, np.broadcast_to(0, maxima.shape[:1]))
        if rows not in (None, len(maxima)) or first_id not in (None, 0):
            call.refuse(_stand_in(maxima), None)
    wanted = maxima.dtype if dtype is None else numpy_dtype(dtype_code(dtype))
    probs = maxima.map_blocks(functools.partial(_sigmoid, wanted), meta=maxima._meta, dtype=wanted)
    return probs, probs.map_blocks(
        functools.partial(_any_above, limit), drop_axis=1, meta=probs._meta, dtype=bool
    )


def _probabilities(
    limit: ArrayLike, dtype: DTypeLike, x: ArrayLike, ids: ArrayLike, **options: Any
) -> gt.Tensor:
    return gt.detect(x, ids, limit, dtype=dtype, **options)[0]


def _sigmoid(dtype: DTypeLike, chunk: ArrayLike) -> ArrayLike:
    return _as_chunk(gt.sigmoid(gt.asarray(chunk, dtype)))


def _any_above(limit: ArrayLike, chunk: ArrayLike) -> ArrayLike:
    return _as_chunk(gt.threshold(chunk, limit, by_row=True))


def _as_chunk(tensor: gt.Tensor) -> ArrayLike:
    return tensor.to_numpy() if tensor.device == "cpu" else tensor.to_cupy()


def _known(name: str, array: ArrayLike) -> ArrayLike:
    """Give a Dask, NumPy or CuPy array of a known shape."""
    if not isinstance(array, da.Array):
        return _as_chunk(gt.asarray(array))
    if math.isnan(array.size):
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    return array


def _by_rows(name: str, array: ArrayLike) -> da.Array:
    if da.array_expr_enabled():  # whose arrays have no blocks, and take no graph of tasks
        raise NotImplementedError(
            "gotensor.dask does not work with Dask's experimental array.query-planning; "
            "turn that setting off before dask.array is imported"
        )
    x = _known(name, array)
    if not isinstance(x, da.Array):
        x = da.from_array(x, "auto" if x.size else -1, name=False)
    if math.prod(x.numblocks[1:]) == 1:
        return x
    largest = math.prod(x.chunksize) * x.itemsize  # whole rows, in chunks no larger than before
    return x.rechunk(("auto",) + (-1,) * (x.ndim - 1), block_size_limit=max(largest, 1))


def _stand_in(array: ArrayLike) -> ArrayLike:
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


@dataclasses.dataclass
class _Call:
    """The single-machine call, which is made on stand-ins so that it refuses the same things in the same words."""

    name: str
    function: Callable[..., gt.Tensor]
    rows: int | None
    first_id: int | None

    def check_arguments(self, x: da.Array, ids: ArrayLike) -> np.dtype[Any]:
        """Give the result's dtype. With no output rows and no check of the ids, there is no work to do."""
        rows, first_id = min(self.rows or 0, 0), self.first_id or 0
        return self.function(_stand_in(x), _stand_in(ids), rows=rows, first_id=first_id, check=False).dtype

    def refuse(self, x: ArrayLike, ids: ArrayLike) -> None:
        self.function(x, ids, rows=self.rows, first_id=self.first_id)

    def output_ids(self, x: da.Array, id_type: np.dtype[Any], spans: list["_Span"]) -> tuple[int, int]:
        """Check the ids, and give the id of the first output row and the one after the last."""
        row = 0
        for before, span in itertools.pairwise([*spans[:1], *spans]):
            decrease = (0, span.first, before.last) if row and span.first < before.last else span.decrease
            if decrease:
                place = f"row {row + decrease[0]} holds {decrease[1]} after {decrease[2]}"
                raise ValueError(f"{self.name}: seq_ids must never decrease, but {place}")
            row += span.rows
        first, last = spans[0].first, spans[-1].last
        start = first if self.first_id is None else operator.index(self.first_id)
        stop = last + 1 if self.rows is None else start + operator.index(self.rows)
        if first < start or last >= stop or stop - start >= 2**63:
            self.refuse(np.zeros((2, *x.shape[1:]), x.dtype), np.array([first, last], id_type))
        return start, stop


@dataclasses.dataclass(frozen=True)
class _Span:
    """What the plan needs to know about one chunk of ids."""

    rows: int
    first: int
    last: int
    head: int  # the rows that hold the first id
    tail: int  # and the last
    decrease: tuple[int, int, int] | None  # the row, its id and the id before


def _survey(ids: ArrayLike) -> _Span:
    falls, decrease = ids[1:] < ids[:-1], None
    if falls.any():
        row = int(falls.argmax()) + 1
        decrease = (row, int(ids[row]), int(ids[row - 1]))
    head, tail = int((ids == ids[0]).sum()), int((ids == ids[-1]).sum())
    return _Span(len(ids), int(ids[0]), int(ids[-1]), head, tail, decrease)


def _reduce(operation: Reduction, call: _Call, x: da.Array, seq_ids: ArrayLike) -> da.Array:
    ids = _known("seq_ids", seq_ids)
    dtype = call.check_arguments(x, ids)
    dtype = x.dtype if operation is gt.reduce_max else dtype  # detect's own may be another
    if len(x) == 0:
        rows = operator.index(call.rows or 0)
        identities = functools.partial(_identities, operation, rows)
        return x.blocks[:1].map_blocks(identities, chunks=((rows,), *x.chunks[1:]), meta=x._meta, dtype=dtype)
    x = x.blocks[np.flatnonzero(x.chunks[0])] if 0 in x.chunks[0] else x
    ids = ids if ids.ndim == 1 else ids[:, 0]
    ids = (
        ids.rechunk(x.chunks[:1])
        if isinstance(ids, da.Array)
        else da.from_array(ids, x.chunks[:1], name=False)
    )
    spans = list(compute(*map(delayed(_survey, pure=True), ids.to_delayed())))
    start, stop = call.output_ids(x, ids.dtype, spans)
    name = f"{call.name}-{tokenize(x, ids, start, stop)}"
    tasks, lengths = _plan(name, _Fold(operation, dtype), x, ids, spans, start, stop)
    sources: list[Any] = [x, ids]
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
    return da.Array(graph, name, (tuple(lengths), *x.chunks[1:]), dtype=dtype, meta=x._meta)


def _identities(operation: Reduction, rows: int, empty: ArrayLike) -> ArrayLike:
    return _as_chunk(operation(empty, (), rows=rows))


def _plan(
    name: str, fold: "_Fold", x: da.Array, ids: da.Array, spans: list[_Span], start: int, stop: int
) -> tuple[dict[Any, Any], list[int]]:
    """Give the tasks and the length of each output chunk. A segment belongs to the chunk in which it ends."""
    tasks: dict[Any, Any] = {}
    lengths: list[int] = []
    zeros, numbers = (0,) * (x.ndim - 1), itertools.count()

    def add(step: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        key = f"{step}-{name}", next(numbers)
        tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    carried: list[TaskRef] = []  # the partial results of the segment that is still open
    carried_rows = 0
    for index, (span, end) in enumerate(zip(spans, [*(span.first for span in spans[1:]), stop], strict=True)):
        head = span.head if carried and end > start else 0
        tail = span.tail if span.last == end else 0
        split = functools.partial(fold.split, first_id=start, rows=end - start, head=head, tail=tail)
        parts = add("split", split, TaskRef((x.name, index, *zeros)), TaskRef((ids.name, index)))
        if end > start:
            while len(carried) > _FAN_IN:
                groups = range(0, len(carried), _FAN_IN)
                carried = [add("merge", fold.merge, List(*carried[at : at + _FAN_IN])) for at in groups]
            output = name, len(lengths), *zeros
            tasks[output] = Task(output, fold.finish, parts, List(*carried), carried_rows + head)
            lengths.append(end - start)
            start, carried, carried_rows = end, [], 0
        if tail:
            carried.append(add("carry", operator.itemgetter(2), parts))
            carried_rows += tail
    return tasks, lengths


@dataclasses.dataclass(frozen=True)
class _Fold:
    """The steps of a reduction on the workers. Partial sums of floats are float64, so they are rounded once."""

    operation: Reduction
    dtype: np.dtype[Any]

    @property
    def _partial_operation(self) -> Reduction:
        return gt.reduce_sum if self.operation is gt.reduce_mean else self.operation

    def split(
        self, x: ArrayLike, ids: ArrayLike, first_id: int, rows: int, head: int, tail: int
    ) -> tuple[Any, ...]:
        """Give the chunk's output rows, and partial results for the segments that enter and leave it."""
        values, cut = gt.asarray(x), len(ids) - tail
        body = self.operation(values[head:cut], ids[head:cut], rows=rows, first_id=first_id)
        return _as_chunk(body), self._partial(values[:head]), self._partial(values[cut:])

    def _partial(self, segment: gt.Tensor) -> ArrayLike:
        if len(segment) == 0:
            return None
        if self._partial_operation is not gt.reduce_sum or self.dtype.kind in "iu":
            return self._whole(segment)
        step = max(1, _WIDENED_ELEMENTS // max(1, segment[0].size))
        slabs = (segment[at : at + step].astype(np.float64) for at in range(0, len(segment), step))
        return self.merge([self._whole(slab) for slab in slabs])

    def _whole(self, segment: gt.Tensor) -> ArrayLike:
        ids = gt.zeros(len(segment), np.int32, segment.device)
        return _as_chunk(self._partial_operation(segment, ids, rows=1, first_id=0, check=False))

    def merge(self, partials: list[ArrayLike]) -> ArrayLike:
        return self._whole(gt.concat(partials))

    def finish(self, parts: tuple[Any, ...], carried: list[ArrayLike], count: int) -> ArrayLike:
        """Give the chunk's output, whose first row may complete a segment of `count` rows."""
        body, head, _ = parts
        if not carried:
            return body
        total = self.merge([*carried, head])
        first_row = gt.asarray(total / count if self.operation is gt.reduce_mean else total, self.dtype)
        return _as_chunk(gt.concat([first_row, gt.asarray(body)[1:]]))
