"""Show a tensor as NumPy would, fetching only the values that are printed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._arguments import dtype_name

if TYPE_CHECKING:
    from ._tensor import Tensor


def describe(tensor: Tensor) -> str:
    options = np.get_printoptions()
    prefix = "Tensor("
    if tensor.size > options["threshold"]:
        values = np.array2string(
            _edges(tensor, options["edgeitems"]), separator=", ", prefix=prefix, threshold=0
        )
    else:
        values = np.array2string(tensor.to_numpy(), separator=", ", prefix=prefix)
    return (
        f"{prefix}{values}, shape={tensor.shape}, dtype={dtype_name(tensor._dtype)}, device={tensor.device})"
    )


def _edges(tensor: Tensor, count: int) -> np.ndarray[Any, Any]:
    """Give both ends of each axis, and one entry between them for NumPy to leave out."""
    for axis, length in enumerate(tensor.shape):
        if length > 2 * count + 1:
            whole = (slice(None),) * axis
            ends = tensor[*whole, : count + 1], tensor[*whole, length - count :]
            return np.concatenate([_edges(end, count) for end in ends], axis)
    return tensor.to_numpy()
