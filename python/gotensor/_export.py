"""Hand tensors to other libraries."""

from __future__ import annotations

import dataclasses
import types
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _strings
from ._arguments import BFLOAT16, CPU, LEGACY_STREAM, STRING, stream_handle
from ._core import run, to_capsule
from ._errors import ExchangeError

if TYPE_CHECKING:
    from ._tensor import Tensor

DLPACK_CPU = (1, 0)
UNORDERED = -1


def dlpack_device(tensor: Tensor) -> tuple[int, int]:
    return DLPACK_CPU if tensor._device == CPU else (2, tensor._device - 1)


def export_dlpack(
    tensor: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if tensor._dtype == STRING:
        raise BufferError("DLPack has no type for strings; use to_numpy or tolist")
    if tensor._device == CPU and stream not in (None, UNORDERED):
        raise ExchangeError(f"stream is {stream!r}, and must be None or -1 for a CPU tensor")
    moves = dl_device is not None and tuple(dl_device) != dlpack_device(tensor)
    if moves and tuple(dl_device or ()) != DLPACK_CPU:
        raise BufferError(f"a tensor on {tensor.device} cannot be exported to DLPack device {dl_device}")
    versioned = is_versioned(max_version)
    obstacle = "is on a GPU" if moves else obstacle_to_sharing(tensor, versioned)
    if obstacle and copy is not None and not copy:
        raise ExchangeError(f"the tensor {obstacle}, so this export needs a copy, and a copy was ruled out")
    if moves:
        return to_capsule(tensor.to("cpu"), versioned, True)
    if obstacle or copy:
        # A consumer that orders nothing cannot know of the copy, so that has to be finished.
        tensor = tensor.copy(stream=None if stream == UNORDERED else stream)
        if stream == UNORDERED:
            run("wait", (tensor,))
    return ordered_capsule(tensor, stream, versioned, copied=bool(obstacle or copy))


def is_versioned(max_version: tuple[int, int] | None) -> bool:
    return max_version is not None and max_version[0] >= 1


def obstacle_to_sharing(tensor: Tensor, versioned: bool) -> str | None:
    if tensor.readonly and not versioned:
        return "is read-only, which legacy DLPack cannot say"
    axes = zip(tensor.shape, tensor._element_strides, strict=True)
    if tensor.size and any(length > 1 and stride < 0 for length, stride in axes):
        return "has a negative stride, which aborts torch"
    return None


def ordered_capsule(tensor: Tensor, stream: int | None, versioned: bool, copied: bool) -> Any:
    if tensor._device != CPU and stream == UNORDERED:
        run("mark_exported", (tensor,))
    elif tensor._device != CPU:
        run("share", (tensor,), stream_handle(stream))
    return to_capsule(tensor, versioned, copied)


@dataclasses.dataclass(frozen=True)
class NeverCopied:
    """Exports a tensor as it is to CuPy, which takes negative strides and has no read-only flag."""

    tensor: Tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self.tensor)

    def __dlpack__(
        self, *, stream: int | None = LEGACY_STREAM, max_version: tuple[int, int] | None = None, **_: Any
    ) -> Any:
        return ordered_capsule(self.tensor, stream, is_versioned(max_version), copied=False)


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
