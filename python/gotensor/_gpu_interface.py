"""Read `__cuda_array_interface__`: the memory that it describes, and the stream that it names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _peers, _pressure
from ._arguments import CPU, LEGACY_STREAM, Array, dtype_code, integers
from ._core import TensorBase, from_interface, run
from ._streams import stream_handle


def _entries_of(array: Any) -> Mapping[str, Any]:
    with _peers.device_of(array):
        entries = array.__cuda_array_interface__
    if not isinstance(entries, Mapping):
        raise TypeError(f"__cuda_array_interface__ is a {type(entries).__name__}, and must be a dict")
    return entries


def _stream_in(entries: Mapping[str, Any]) -> int | None:
    if entries.get("stream") is None:
        return None
    stream = stream_handle(entries["stream"])
    if entries["stream"] == 0:
        raise ValueError("__cuda_array_interface__'s stream is 0, which the protocol forbids as ambiguous")
    return stream


def named_stream(array: Any) -> int | None:
    """Give the stream that the array's interface names, if it has one that does."""
    try:
        return _stream_in(_entries_of(array))
    except AttributeError:
        return None


def stream_of(array: Any) -> int | None:
    """Give the stream on which a GPU array's library will next use it, or None if nothing says."""
    try:  # torch's interface names no stream, and refuses some tensors
        named = None if _peers.is_instance(array, "torch", "Tensor") else _stream_in(_entries_of(array))
    except AttributeError:
        return None
    return named or _peers.current_stream(array) or LEGACY_STREAM  # Numba does not name its default stream


def import_array(array: Any, stream: int, may_copy: bool) -> TensorBase:
    _pressure.watch()
    entries = _entries_of(array)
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
    (pointer, readonly), strides = entries["data"], entries.get("strides")
    return from_interface(
        array,
        _stream_in(entries) or _peers.current_stream(array) or stream,
        bool(readonly),
        may_copy,
        0 if pointer is None else pointer,
        dtype_code(entries["typestr"]),
        integers("shape", entries["shape"]),
        None if strides is None else integers("strides", strides),
        True,
    )


def as_plain_ndarray(array: Array) -> Array:
    """View a NumPy array as the base class, once the GPU has finished with it.

    Only a subclass that has the interface needs that wait, as Numba's managed and mapped arrays do.
    """
    if hasattr(type(array), "__cuda_array_interface__") and array.size:
        _await_stream_of(array)
    return np.asarray(array)


def _await_stream_of(array: Array) -> None:
    whole: Any = array
    while isinstance(whole, np.ndarray) and not hasattr(whole, "__cuda_array_interface__"):
        whole = whole.base  # a view keeps the class, but not what the interface needs
    if isinstance(whole, np.ndarray):
        entries = _entries_of(whole)
        stream = _stream_in(entries) or LEGACY_STREAM
        byte = from_interface(
            whole, stream, True, False, entries["data"][0], dtype_code("uint8"), (), None, True
        )
        run("to", (byte,), CPU, stream=stream)  # a copy to the host waits for its stream
