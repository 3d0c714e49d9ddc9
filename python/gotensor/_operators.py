"""Decide who computes an operator between a Tensor and an object that is neither a Tensor nor a Python number.

A library that can read the Tensor gives its own result, so `t + ndarray` is an ndarray. gotensor computes the rest.
"""

from typing import Any

import numpy as np

from ._arguments import CPU, STRING, numpy_dtype
from ._core import TensorBase, compute
from ._tracing import ARITHMETIC

_MIRRORED = {
    "less": "__gt__",
    "less_equal": "__ge__",
    "equal": "__eq__",
    "not_equal": "__ne__",
    "greater": "__lt__",
    "greater_equal": "__le__",
}
_REFLECTED = {function: f"__r{method}__" for method, function in ARITHMETIC.items()} | _MIRRORED


def array_priority(tensor: TensorBase) -> float:
    """NumPy cannot read a GPU tensor. This makes it leave the operator to us, and is too low to make CuPy do so."""
    if tensor._device == CPU:
        raise AttributeError("only CUDA tensors have __array_priority__")
    return 50.0


def operate(tensor: TensorBase, function: str, left: Any, right: Any) -> Any:
    """Give `function(left, right)`, of which one is the tensor. In a comparison it is always the left one."""
    other = right if left is tensor else left
    if isinstance(left, np.matrix) and function == "multiply":  # it declines whatever has __rmul__
        return np.dot(left, right)
    if type(other) is np.ndarray or (isinstance(other, np.generic) and not isinstance(other, str | bytes)):
        if tensor._device == CPU:
            return NotImplemented
        if other is left and isinstance(
            other, np.ndarray
        ):  # `a += t` comes here too, and would not write to a
            raise TypeError(
                f"a NumPy array is on the left of a tensor on a GPU; call gotensor.{function}, or to_numpy()"
            )
    elif isinstance(other, list | tuple | range):
        repeats = function == "multiply" and not tensor.ndim and numpy_dtype(tensor._dtype).kind in "iu"
        if repeats or (function == "add" and other is left):  # `items += t` extends the list
            return NotImplemented
    elif not isinstance(other, int | float):
        return NotImplemented if other is left else _with_stranger(tensor, function, other)
    return compute(function, (left, right))


def _with_stranger(tensor: TensorBase, function: str, other: Any) -> Any:
    is_text = isinstance(other, str | bytes | bytearray)  # whose operators repeat and format
    reflected = None if is_text else getattr(type(other), _REFLECTED[function], None)
    if reflected is not None and (result := reflected(other, tensor)) is not NotImplemented:
        return result
    if hasattr(other, "__dlpack__") or hasattr(other, "__cuda_array_interface__"):
        return compute(function, (tensor, other))
    if function not in ("equal", "not_equal"):
        return NotImplemented
    if tensor._dtype != STRING and (other is None or is_text):
        return compute(function, (tensor, float("nan")))  # which equals no element either
    # Python would fall back on comparing identities.
    raise TypeError(
        f"a {numpy_dtype(tensor._dtype)} tensor cannot be compared with a {type(other).__name__}; "
        "compare its to_numpy()"
    )
