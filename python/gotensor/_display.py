"""Show a tensor as NumPy would, fetching only the values that are printed."""

import numpy as np

from ._arguments import Array, device_name, dtype_name
from ._core import TensorBase
from ._export import to_numpy


def describe(tensor: TensorBase) -> str:
    options = np.get_printoptions()
    prefix = "Tensor("
    if tensor.size > options["threshold"]:
        values = np.array2string(
            _edges(tensor, options["edgeitems"]), separator=", ", prefix=prefix, threshold=0
        )
    else:
        values = np.array2string(to_numpy(tensor), separator=", ", prefix=prefix)
    dtype, device = dtype_name(tensor._dtype), device_name(tensor._device)
    return f"{prefix}{values}, shape={tensor.shape}, dtype={dtype}, device={device})"


def _edges(tensor: TensorBase, count: int) -> Array:
    """Give both ends of each axis, and one entry between them for NumPy to leave out."""
    for axis, length in enumerate(tensor.shape):
        if length > 2 * count + 1:
            whole = (slice(None),) * axis
            ends = tensor[*whole, : count + 1], tensor[*whole, length - count :]
            return np.concatenate([_edges(end, count) for end in ends], axis)
    return to_numpy(tensor)
