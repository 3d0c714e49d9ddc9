"""Hand tensors to Arrow's PyCapsule interface. pyarrow builds the arrays, and is imported only for that."""

from typing import Any

import numpy as np

from . import _export
from ._arguments import BFLOAT16, Array, dtype_code
from ._core import TensorBase, run_linear


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError(
            "an export to Arrow needs pyarrow, which gotensor's extra `arrow` installs"
        ) from error
    return pyarrow


def column(tensor: TensorBase) -> Any:
    """Give a pyarrow array with one entry for each row. Every further axis is a list of fixed size."""
    if not tensor.ndim:
        raise TypeError(
            "a 0-d tensor has no rows, and an Arrow array needs some; reshape it, or take its item()"
        )
    if tensor._dtype == BFLOAT16:  # Arrow has none, and float32 holds them all
        tensor = run_linear("astype", (tensor,), dtype_code("float32"))
    return _rows(_export.to_numpy(tensor))


def _rows(values: Array) -> Any:
    arrow = _pyarrow()
    if values.ndim == 1:
        return (
            arrow.array(values.tolist(), arrow.large_string())
            if values.dtype.kind == "T"
            else arrow.array(values)
        )
    rows, width, *rest = values.shape
    inner = _rows(values.reshape(rows * width, *rest))
    # from_arrays would have to divide by the width, which may be 0.
    return arrow.Array.from_buffers(arrow.list_(inner.type, width), rows, [None], children=[inner])


def list_column(values: TensorBase, offsets: TensorBase) -> Any:
    """Give a pyarrow array of lists. Arrow's readers trust offsets, so it has a checked copy of them."""
    bounds = _export.to_numpy(offsets)
    if bounds.ndim != 1 or not bounds.size or bounds.dtype.kind not in "iu":
        raise ValueError(
            f"offsets has shape {bounds.shape} and is {bounds.dtype}, and must be a row of integers"
        )
    lists = _pyarrow().LargeListArray.from_arrays(bounds.astype(np.int64), column(values))
    lists.validate(full=True)
    return lists
