"""What `torch.compile` needs to know of each operation's results: their shapes and dtypes, before any values exist.

Each function takes the arguments of its operation that it needs, by name. The operation itself checks them, later.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import _axes, _creation
from ._torch_guest import torch_dtype

_UNSIGNED = (torch.uint8, torch.uint16, torch.uint32, torch.uint64)


def _or_data_dependent(size: Any) -> Any:
    return torch.library.get_ctx().new_dynamic_size() if size is None else size


def _same(x: Any, **_: Any) -> Any:
    return x.new_empty(x.shape)


def _threshold(x: Any, by_row: bool, **_: Any) -> Any:
    return x.new_empty(x.shape[:1] if by_row else x.shape, dtype=torch.bool)


def _topk(x: Any, k: Any) -> Any:
    shape = (*x.shape[:-1], k)
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


def _pool(hidden: Any, **_: Any) -> Any:
    return hidden.new_empty((hidden.shape[0], hidden.shape[2]))


def _search(queries: Any, corpus: Any, k: Any, **_: Any) -> Any:
    shape = (*queries.shape[:-1], k)
    return corpus.new_empty(shape, dtype=torch.float32), corpus.new_empty(shape, dtype=torch.int64)


def _windows(tokens: Any, length: Any, return_type_ids: bool, **_: Any) -> Any:
    count = _or_data_dependent(None)
    tables = [tokens.new_empty((count, length)) for _ in range(3 if return_type_ids else 2)]
    return [*tables[:2], tokens.new_empty((count, 3), dtype=torch.int64), *tables[2:]]


def _pad(values: Any, offsets: Any, length: Any, **_: Any) -> Any:
    shape = (offsets.shape[0] - 1, _or_data_dependent(length))
    return values.new_empty((*shape, *values.shape[1:])), values.new_empty(shape, dtype=torch.bool)


def _unpadded(x: Any, offsets: Any, dtype: Any = None) -> Any:
    values = x.new_empty((_or_data_dependent(None), *x.shape[2:]), dtype=dtype)
    return values, x.new_empty((_or_data_dependent(offsets),), dtype=torch.int64)


def _rows_of(x: Any, rows: Any, dtype: Any = None) -> Any:
    return x.new_empty((_or_data_dependent(rows), *x.shape[1:]), dtype=dtype)


def _segment_count(seq_ids: Any, rows: Any) -> Any:
    """A list is the offsets and the order of Segments."""
    return seq_ids[0].shape[0] - 1 if isinstance(seq_ids, list | tuple) else rows


def _by_segment(dtype_of: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda x, seq_ids, rows, **_: _rows_of(x, _segment_count(seq_ids, rows), dtype_of(x))


def _segment_topk(x: Any, segments: Any, k: Any, rows: Any, **_: Any) -> Any:
    values = x.new_empty((_or_data_dependent(_segment_count(segments, rows)), k))
    return values, values.new_empty(values.shape, dtype=torch.int64)


def _sum_type(x: Any) -> Any:
    widest = torch.uint64 if x.dtype in _UNSIGNED else torch.int64
    return x.dtype if x.is_floating_point() else widest


def _along_axes(dtype_of: Callable[[Any], Any]) -> Callable[..., Any]:
    def reduction(x: Any, axis: Any, keepdims: bool) -> Any:
        named = range(x.ndim) if axis is None else axis if isinstance(axis, list | tuple) else [axis]
        folded = {int(position) % max(x.ndim, 1) for position in named}
        shape = [
            1 if at in folded else length for at, length in enumerate(x.shape) if keepdims or at not in folded
        ]
        return x.new_empty(shape, dtype=dtype_of(x))

    return reduction


def _cumulative_sum(x: Any, axis: Any, dtype: Any, include_initial: bool) -> Any:
    shape = list(x.shape) or [1]
    shape[axis or 0] += int(include_initial)
    return x.new_empty(shape, dtype=dtype or _sum_type(x))


def _sort(x: Any, axis: Any, dtype: Any = None, **_: Any) -> Any:
    return x.new_empty((x.numel(),) if axis is None or x.ndim == 0 else x.shape, dtype=dtype)


def _nonzero(x: Any) -> Any:
    count = _or_data_dependent(None)
    return [x.new_empty((count,), dtype=torch.int64) for _ in x.shape]


def _is_empty(x: Any, axis: Any) -> bool:
    return statically_known_true(x.shape[axis] == 0)


def _concat(tensors: Any, axis: Any) -> Any:
    if axis is None:
        tensors, axis = [piece.new_empty((piece.numel(),)) for piece in tensors], 0
    # An empty list joins anything, and a piece that adds nothing does not decide the dtype.
    pieces = [piece for piece in tensors if not (piece.ndim == 1 and _is_empty(piece, 0))] or tensors
    model = next((piece for piece in pieces if not _is_empty(piece, axis)), pieces[0])
    shape = list(model.shape)
    shape[axis] = sum(piece.shape[axis] for piece in pieces)
    return model.new_empty(shape)


def _stack(tensors: Any, axis: Any) -> Any:
    shape = list(tensors[0].shape)
    shape.insert(axis % (len(shape) + 1), len(tensors))
    promoted = _axes.stack([_creation.empty(0, piece.dtype) for piece in tensors])
    return tensors[0].new_empty(shape, dtype=torch_dtype(promoted._dtype))


def _arange(start: Any, stop: Any, step: Any, dtype: Any, device: Any) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    if any(isinstance(bound, float | torch.SymFloat) for bound in (start, stop, step)):
        length, dtype = math.ceil((stop - start) / step), dtype or torch.float64
    else:
        length, dtype = -((start - stop) // step), dtype or torch.int64
    return _constructed((torch.sym_max(length, 0),), dtype, device)


def _detect(logits: Any, seq_ids: Any, rows: Any, dtype: Any, **_: Any) -> Any:
    probs = _rows_of(logits, logits.shape[0] if seq_ids is None else _segment_count(seq_ids, rows), dtype)
    return probs, probs.new_empty(probs.shape[:1], dtype=torch.bool)


def _constructed(shape: Any, dtype: Any, device: Any, **_: Any) -> Any:
    return torch.empty(shape, dtype=dtype or torch.float32, device=device)


SHAPES: dict[str, Callable[..., Any]] = {
    "all": _along_axes(lambda x: torch.bool),
    "any": _along_axes(lambda x: torch.bool),
    "arange": _arange,
    "argmax": _along_axes(lambda x: torch.int64),
    "argmin": _along_axes(lambda x: torch.int64),
    "argsort": lambda x, axis, **_: _sort(x, axis, torch.int64),
    "concat": _concat,
    "copy_rows": lambda x, ranges: _rows_of(x, None),
    "create_seq_ids": lambda rows, dtype, device, **_: _constructed((rows, 3), dtype or torch.int32, device),
    "cumulative_sum": _cumulative_sum,
    "detect": _detect,
    "filter_rows": lambda x, size, **_: _rows_of(x, size),
    "full": _constructed,
    "max": _along_axes(lambda x: x.dtype),
    "mean": _along_axes(lambda x: x.dtype if x.is_floating_point() else torch.float64),
    "mean_pool": _pool,
    "min": _along_axes(lambda x: x.dtype),
    "nonzero": _nonzero,
    "normalize": _same,
    "offset_seq_ids": lambda **_: None,
    "pad": _pad,
    "pool": _pool,
    "ragged": lambda x, dtype, **_: _unpadded(x, x.shape[0] + 1, dtype),
    "reduce_argmax": _by_segment(lambda x: torch.int64),
    "reduce_argmin": _by_segment(lambda x: torch.int64),
    "reduce_max": _by_segment(lambda x: x.dtype),
    "reduce_mean": _by_segment(lambda x: x.dtype),
    "reduce_min": _by_segment(lambda x: x.dtype),
    "reduce_sum": _by_segment(_sum_type),
    "row_ranges": lambda mask: mask.new_empty((_or_data_dependent(None), 2), dtype=torch.int64),
    "search": _search,
    "segment_softmax": _same,
    "segment_topk": _segment_topk,
    "sigmoid": _same,
    "softmax": _same,
    "sort": _sort,
    "stack": _stack,
    "sum": _along_axes(_sum_type),
    "take_rows": lambda x, indices, **_: x.new_empty((*indices.shape, *x.shape[1:])),
    "threshold": _threshold,
    "topk": _topk,
    "transpose": lambda x: x.new_empty(x.shape[::-1]),
    "unwindow": lambda values, **_: _unpadded(values, None),
    "windows": _windows,
    "zeros": _constructed,
}

# The operations that take floats and give none.
NEED_NO_GRADIENT = (
    *("reduce_argmax", "reduce_argmin", "threshold", "isnan", "isfinite"),
    *("all", "any", "argmax", "argmin", "argsort", "nonzero"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
)
