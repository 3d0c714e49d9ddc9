"""Make tensors, from nothing or from other arrays."""

from __future__ import annotations  # _guests.py reads them

from typing import TYPE_CHECKING, Any

from numpy import ndarray

from . import _core, _foreign, _peers
from ._arguments import (
    CPU,
    ArrayLike,
    DeviceLike,
    DTypeLike,
    NumberOrArray,
    ShapeLike,
    StreamLike,
    device_code,
    dtype_code,
    integers,
)
from ._core import run
from ._errors import ExchangeError
from ._tensor import Tensor


def asarray(
    x: ArrayLike, dtype: DTypeLike = None, *, device: DeviceLike = None, copy: bool | None = None
) -> Tensor:
    """Give `x` as a Tensor, sharing its memory where that can be done.

    `x` may be a Tensor, a DLPack or `__cuda_array_interface__` producer, or anything `numpy.asarray` takes.
    `copy=True` always copies, and `copy=False` raises instead of copying.
    """
    code = None if dtype is None else dtype_code(dtype)
    may_copy = copy is None or bool(copy)
    if type(x) is ndarray and x.dtype.kind in "iufb":  # the common case, which needs none of the ladder
        return _converted(x, _foreign.from_numpy(x, code, may_copy), code, device, copy)
    return _converted(x, _foreign.ingest(x, code, may_copy=may_copy), code, device, copy)


def import_dlpack(x: ArrayLike, /, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """All of `from_dlpack` but its shortcut for NumPy, which is in C."""
    may_copy = copy is None or bool(copy)
    if isinstance(x, Tensor):
        tensor = x[...]
    elif _foreign.is_capsule(x) or isinstance(x, ndarray):
        tensor = _foreign.ingest(x, may_copy=may_copy)
    elif hasattr(x, "__dlpack__"):
        tensor = _foreign.from_producer(x, may_copy)
    else:
        raise TypeError(
            f"x is a {type(x).__name__}, which has no __dlpack__; asarray takes more kinds of input"
        )
    return _converted(x, tensor, None, device, copy)


from_dlpack = import_dlpack if TYPE_CHECKING else _core.from_dlpack  # they have one signature
from_cupy = Tensor.from_cupy


def _converted(
    source: ArrayLike, tensor: Any, dtype: int | None, device: DeviceLike, copy: bool | None
) -> Tensor:
    casts = dtype is not None and dtype != tensor._dtype
    moves = device is not None and device_code(device) != tensor._device
    if (casts or moves) and copy is not None and not copy:
        raise ExchangeError(f"a change of {'dtype' if casts else 'device'} needs a copy, which was ruled out")
    result = tensor
    if casts:
        result = run("astype", (result,), dtype)
    if moves:
        result = result.to(device)
    if copy and result is tensor:
        result = tensor.copy()
    if result is not tensor and tensor._device != CPU:
        _foreign.hand_back(source, tensor)
    return result


def empty(shape: ShapeLike, dtype: DTypeLike = "float32", device: DeviceLike = "cpu") -> Tensor:
    """Make a tensor whose values are unspecified."""
    return run("empty", (), integers("shape", shape), _default_dtype(dtype), device=device_code(device))


def zeros(shape: ShapeLike, dtype: DTypeLike = "float32", device: DeviceLike = "cpu") -> Tensor:
    """Make a tensor of zeros, or of empty strings."""
    return run("zeros", (), integers("shape", shape), _default_dtype(dtype), device=device_code(device))


def full(
    shape: ShapeLike, value: NumberOrArray, dtype: DTypeLike = "float32", device: DeviceLike = "cpu"
) -> Tensor:
    """Make a tensor that holds `value` throughout."""
    code = _default_dtype(dtype)
    return run(
        "full", (_foreign.value_for(value, code),), integers("shape", shape), code, device_code(device)
    )


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = "cpu",
    out: ArrayLike = None,
    stream: StreamLike = None,
) -> Tensor:
    """Make `start`, `start + step` and so on, up to but not including `stop`. One number alone is `stop`.

    The dtype is int64 by default, or float64 if any of the three is a float.
    """
    bounds = [_number(value) for value in ((0, start, step) if stop is None else (start, stop, step))]
    if has_floats := any(isinstance(bound, float) for bound in bounds):
        bounds = [float(bound) for bound in bounds]
    code = dtype_code(("float64" if has_floats else "int64") if dtype is None else dtype)
    return run("arange", (), *bounds, code, device=device_code(device), out=out, stream=stream)


def _number(value: Any) -> float:
    number = _peers.screened(value, may_copy=True).item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, int | float):
        raise TypeError(f"arange: start, stop and step must be real numbers, and one is {value!r}")
    return number


def _default_dtype(dtype: DTypeLike) -> int:
    return dtype_code("float32" if dtype is None else dtype)
