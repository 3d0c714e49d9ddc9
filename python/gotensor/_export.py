"""Hand tensors to other libraries."""

from __future__ import annotations

import dataclasses
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _strings
from ._arguments import BFLOAT16, CPU, STRING, stream_handle
from ._core import run, to_capsule
from ._errors import ExchangeError

if TYPE_CHECKING:
    from ._tensor import Tensor

ANY_LIBRARY, CUPY = 0, 1  # gt_consumer, in capi/bridge.h


def dlpack_device(tensor: Tensor) -> tuple[int, int]:
    return (1, 0) if tensor._device == CPU else (2, tensor._device - 1)  # kDLCPU, kDLCUDA


def export_dlpack(tensor: Tensor, /, **request: Any) -> Any:
    """All of `Tensor.__dlpack__` but NumPy's request for an ordinary CPU tensor, which C answers."""
    return _capsule_for(ANY_LIBRARY, tensor, **request)


def _capsule_for(
    consumer: int,
    tensor: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Put the arguments of `__dlpack__` as Go takes them. The rules are in internal/exchange/export.go."""
    request = (
        0 if max_version is None else max_version[0],
        stream if stream in (None, -1) else stream_handle(stream),
        None if dl_device is None else tuple(dl_device),
        None if copy is None else bool(copy),
    )
    try:
        return to_capsule(*run("to_dlpack", (tensor,), consumer, *request))
    except BufferError as refusal:
        raise ExchangeError(*refusal.args) from None


@dataclasses.dataclass(frozen=True)
class NeverCopied:
    """Exports a tensor to CuPy, which can take any of them as it is."""

    tensor: Tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self.tensor)

    def __dlpack__(
        self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, **_: Any
    ) -> Any:
        return _capsule_for(CUPY, self.tensor, stream=stream, max_version=max_version)


def interface_entries(tensor: Tensor) -> dict[str, Any]:
    """Give what NumPy's array interface and CUDA's have in common."""
    return {
        "version": 3,
        "shape": tensor.shape,
        "typestr": tensor.dtype.str,
        "data": (tensor._data if tensor.size else 0, tensor.readonly),
        "strides": None if tensor.is_compact else tensor.strides,
    }


def cuda_array_interface(tensor: Tensor) -> dict[str, Any]:
    if tensor._device == CPU or tensor._dtype == BFLOAT16:
        raise AttributeError("only CUDA tensors, and not those of bfloat16, have __cuda_array_interface__")
    run("wait", (tensor,))  # torch and JAX would ignore a stream
    return interface_entries(tensor) | {"stream": None}


def to_numpy(tensor: Tensor) -> np.ndarray[Any, Any]:
    if tensor._dtype == STRING:
        return _strings.to_array(tensor)
    if tensor._device != CPU:
        tensor = tensor.to("cpu")
    if not tensor.size:
        return np.empty(tensor.shape, tensor.dtype)
    # Unlike DLPack, this way shares bfloat16 and negative strides.
    owner = types.SimpleNamespace(__array_interface__=interface_entries(tensor), tensor=tensor)
    array = np.asarray(owner)
    return array.view(tensor.dtype) if tensor._dtype == BFLOAT16 else array
