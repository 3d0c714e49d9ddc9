"""What `torch.compile` needs to know of each operation's results: their shapes and dtypes, before any values exist.

Each function takes the arguments of its operation that it needs, by name. The operation itself checks them, later.
"""

from collections.abc import Callable
from typing import Any

import torch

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


def _windows(tokens: Any, length: Any, **_: Any) -> Any:
    count = _or_data_dependent(None)
    seq_ids = tokens.new_empty((count, 3), dtype=torch.int64)
    return tokens.new_empty((count, length)), tokens.new_empty((count, length)), seq_ids


def _rows_of(x: Any, rows: Any, dtype: Any = None) -> Any:
    return x.new_empty((_or_data_dependent(rows), *x.shape[1:]), dtype=dtype)


def _reduce(x: Any, rows: Any, **_: Any) -> Any:
    return _rows_of(x, rows)


def _reduce_sum(x: Any, rows: Any, **_: Any) -> Any:
    widest = torch.uint64 if x.dtype in _UNSIGNED else torch.int64
    return _rows_of(x, rows, x.dtype if x.is_floating_point() else widest)


def _detect(logits: Any, seq_ids: Any, rows: Any, dtype: Any, **_: Any) -> Any:
    probs = _rows_of(logits, logits.shape[0] if seq_ids is None else rows, dtype)
    return probs, probs.new_empty(probs.shape[:1], dtype=torch.bool)


def _constructed(shape: Any, dtype: Any, device: Any, **_: Any) -> Any:
    return torch.empty(shape, dtype=dtype or torch.float32, device=device)


SHAPES: dict[str, Callable[..., Any]] = {
    "concat": lambda tensors: _rows_of(tensors[0], sum(piece.shape[0] for piece in tensors)),
    "copy_rows": lambda x, ranges: _rows_of(x, None),
    "create_seq_ids": lambda rows, dtype, device, **_: _constructed((rows, 3), dtype or torch.int32, device),
    "detect": _detect,
    "filter_rows": lambda x, size, **_: _rows_of(x, size),
    "full": _constructed,
    "mean_pool": lambda hidden, **_: hidden.new_empty((hidden.shape[0], hidden.shape[2])),
    "offset_seq_ids": lambda **_: None,
    "reduce_argmax": lambda x, rows, **_: _rows_of(x, rows, torch.int64),
    "reduce_max": _reduce,
    "reduce_mean": _reduce,
    "reduce_min": _reduce,
    "reduce_sum": _reduce_sum,
    "row_ranges": lambda mask: mask.new_empty((_or_data_dependent(None), 2), dtype=torch.int64),
    "sigmoid": _same,
    "softmax": _same,
    "take_rows": lambda x, indices, **_: x.new_empty((*indices.shape, *x.shape[1:])),
    "threshold": _threshold,
    "topk": _topk,
    "transpose": lambda x: x.new_empty(x.shape[::-1]),
    "windows": _windows,
    "zeros": _constructed,
}

# The operations that take floats and give none.
NEED_NO_GRADIENT = (
    *("reduce_argmax", "threshold", "isnan", "isfinite"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
)
