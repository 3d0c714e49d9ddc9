"""Bring other libraries' arrays in: one ladder of protocols, which all end in the same checks in Go."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _peers, _strings, _values
from ._arguments import (
    CPU,
    LEGACY_STREAM,
    PER_THREAD_STREAM,
    STRING,
    dtype_code,
    integers,
    stream_handle,
)
from ._errors import ExchangeError

if TYPE_CHECKING:
    from ._tensor import Tensor

DLPACK_GPU_TYPES = (2, 13)  # kDLCUDA and kDLCUDAManaged


@dataclasses.dataclass(frozen=True)
class Written:
    """Marks an argument that the operation writes, which must not land in a copy."""

    array: Any


def run_foreign(operation: str, arrays: tuple[Any, ...], /, *args: Any, **options: Any) -> Any:
    """Import an operation's arrays for the one call, and order their libraries' streams after it."""
    stream = stream_handle(options.get("stream"))
    on_gpu: list[tuple[Any, Tensor]] = []

    def imported(argument: Any) -> Any:
        written = isinstance(argument, Written)
        array = argument.array if written else argument
        if array is None or isinstance(array, _core.TensorBase):
            return array
        tensor = ingest(array, stream=stream, may_copy=not written)
        if tensor._device != CPU:
            on_gpu.append((array, tensor))
        return tensor

    options["stream"] = stream
    if options.get("out") is not None:
        options["out"] = imported(Written(options["out"]))
    result = _core.run(operation, tuple(map(imported, arrays)), *args, **options)
    for array, tensor in on_gpu:
        hand_back(array, tensor)
    return result


def hand_back(array: Any, tensor: Tensor) -> None:
    """Keep the array's own library from overtaking the work that we have queued on it."""
    if not isinstance(array, _core.TensorBase) and (stream := _peers.current_stream(array)) is not None:
        _core.run("hand_over", (tensor,), stream)


def value_for(value: Any, dtype: int) -> Any:
    """Read Python values that are to be stored as the dtype. Arrays are left for the operation to import."""
    return ingest(value, dtype, may_copy=True) if isinstance(value, _values.PYTHON_VALUES) else value


def ingest(array: Any, dtype: int | None = None, *, stream: int = LEGACY_STREAM, may_copy: bool) -> Tensor:
    """Share an array's memory if that can be done. dtype guides only the reading of Python values."""
    if isinstance(array, _core.TensorBase):
        return array  # type: ignore[return-value]
    array = _peers.screened(array, may_copy)
    if isinstance(array, np.ndarray):
        return from_numpy(array, may_copy)
    if is_capsule(array):
        return _core.from_capsule(array, stream, False, may_copy)
    if hasattr(array, "__dlpack__"):
        try:
            capsule, ordered = request_capsule(array, stream)
        except (AttributeError, BufferError, RuntimeError, TypeError):
            pass  # it cannot export this way, so the next rung decides
        else:
            return _core.from_capsule(capsule, ordered, True, may_copy)
    if hasattr(array, "__cuda_array_interface__"):
        return from_cuda_interface(array, stream, may_copy)
    if isinstance(array, _values.PYTHON_VALUES):
        if not may_copy:
            raise ExchangeError(f"a {type(array).__name__} has no memory to share, and a copy was ruled out")
        return from_values(_values.read(array, dtype))
    buffer = memoryview(array) if isinstance(array, bytes) else array  # NumPy would take bytes for one string
    return from_numpy(np.asarray(buffer, copy=None if may_copy else False), may_copy)


def from_gpu_array(array: Any) -> Tensor:
    on_gpu = hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in DLPACK_GPU_TYPES
    if not on_gpu and not hasattr(array, "__cuda_array_interface__"):
        raise TypeError(f"the {type(array).__name__} is not on a GPU; use asarray for host arrays")
    return ingest(array, may_copy=False)


def is_capsule(candidate: Any) -> bool:
    return type(candidate).__name__ == "PyCapsule"


def request_capsule(producer: Any, stream: int) -> tuple[Any, int]:
    """Give the producer's capsule, and the stream that it has ordered after its own work."""
    # torch refuses the per-thread stream. Our events order that one after the legacy stream.
    ordered = LEGACY_STREAM if stream == PER_THREAD_STREAM else stream
    asked = ordered if producer.__dlpack_device__()[0] in DLPACK_GPU_TYPES else None
    with _peers.device_of(producer):
        try:
            return producer.__dlpack__(stream=asked, max_version=(1, 3)), ordered
        except TypeError:
            return producer.__dlpack__(stream=asked), ordered


def from_cuda_interface(array: Any, stream: int, may_copy: bool) -> Tensor:
    with _peers.device_of(array):
        entries = array.__cuda_array_interface__
    if not isinstance(entries, Mapping):
        raise TypeError(f"__cuda_array_interface__ is a {type(entries).__name__}, and must be a dict")
    if missing := {"shape", "typestr", "data"} - entries.keys():
        raise ValueError(f"__cuda_array_interface__ lacks {', '.join(sorted(missing))}")
    if entries.get("mask") is not None:
        raise ValueError("__cuda_array_interface__ has a mask, which would be lost")
    if not isinstance(entries["data"], tuple | list) or len(entries["data"]) != 2:
        raise ValueError(f"__cuda_array_interface__'s data is {entries['data']!r}, not (pointer, read_only)")
    if not isinstance(entries["typestr"], str) or "," in entries["typestr"]:
        raise TypeError(
            f"__cuda_array_interface__'s typestr is {entries['typestr']!r}, not a string like '<f4'"
        )
    if entries.get("stream") is not None:
        stream = stream_handle(entries["stream"])
        if entries["stream"] == 0:
            raise ValueError(
                "__cuda_array_interface__'s stream is 0, which the protocol forbids as ambiguous"
            )
    (pointer, readonly), strides = entries["data"], entries.get("strides")
    return _core.from_interface(
        array,
        stream,
        bool(readonly),
        may_copy,
        0 if pointer is None else pointer,
        dtype_code(entries["typestr"]),
        integers("shape", entries["shape"]),
        None if strides is None else integers("strides", strides),
        True,
    )


def from_numpy(array: np.ndarray[Any, Any], may_copy: bool) -> Tensor:
    try:
        return _core.from_ndarray(array)
    except BufferError:
        pass  # read-only, bfloat16, or something that needs converting
    if obstacle := obstacle_to_sharing(array):
        if not may_copy:
            raise ExchangeError(f"the array {obstacle}, so it cannot be used without a copy")
        if array.dtype.kind in "UT":
            return _strings.from_array(array)
        if array.dtype == object:
            values = _values.read(array.ravel().tolist(), None if array.size else STRING)
            if values.shape != (array.size,):
                raise TypeError("the array holds sequences, and must hold numbers or strings")
            return from_values(values.reshape(array.shape))
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    dtype = dtype_code(array.dtype)
    pointer, readonly = array.__array_interface__["data"]
    return _core.from_interface(
        array, LEGACY_STREAM, readonly, False, pointer, dtype, array.shape, array.strides, False
    )


def obstacle_to_sharing(array: np.ndarray[Any, Any]) -> str | None:
    if array.dtype.kind in "UTO":
        return "holds strings or objects"
    if not array.dtype.isnative:
        return "is big-endian"
    return None if array.flags.aligned else "is unaligned"


def from_values(values: np.ndarray[Any, Any]) -> Tensor:
    return _strings.from_array(values) if values.dtype == object else from_numpy(values, may_copy=True)
