"""Hand tensors to other libraries."""

import dataclasses
import types
from typing import Any

import numpy as np

from . import _strings
from ._arguments import BFLOAT16, CPU, STRING, Array, numpy_dtype
from ._core import TensorBase, run, run_linear, to_capsule
from ._errors import ExchangeError
from ._streams import stream_handle

ANY_LIBRARY, CUPY = 0, 1  # gt_consumer, in capi/bridge.h


def dlpack_device(tensor: TensorBase) -> tuple[int, int]:
    return (1, 0) if tensor._device == CPU else (2, tensor._device - 1)  # kDLCPU, kDLCUDA


def export_dlpack(tensor: TensorBase, /, **request: Any) -> Any:
    """All of `Tensor.__dlpack__` but NumPy's request for an ordinary CPU tensor, which C answers."""
    return _capsule_for(ANY_LIBRARY, tensor, **request)


def _capsule_for(
    consumer: int,
    tensor: TensorBase,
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

    tensor: TensorBase

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self.tensor)

    def __dlpack__(
        self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, **_: Any
    ) -> Any:
        return _capsule_for(CUPY, self.tensor, stream=stream, max_version=max_version)


def interface_entries(tensor: TensorBase) -> dict[str, Any]:
    """Give what NumPy's array interface and CUDA's have in common."""
    dtype, compact = numpy_dtype(tensor._dtype), run_linear("is_compact", (tensor,))
    return {
        "version": 3,
        "shape": tensor.shape,
        "typestr": dtype.str,
        "data": (tensor._address if tensor.size else 0, tensor.readonly),
        "strides": None if compact else tuple(stride * dtype.itemsize for stride in tensor._element_strides),
    }


def cuda_array_interface(tensor: TensorBase) -> dict[str, Any]:
    if tensor._device == CPU or tensor._dtype == BFLOAT16:
        raise AttributeError("only CUDA tensors, and not those of bfloat16, have __cuda_array_interface__")
    run("wait", (tensor,))  # torch and JAX would ignore a stream
    return interface_entries(tensor) | {"stream": None}


def to_numpy(tensor: TensorBase) -> Array:
    if tensor._dtype == STRING:
        return _strings.to_array(tensor)
    if tensor._device != CPU:
        tensor = run("to", (tensor,), CPU)
    if not tensor.size:
        return np.empty(tensor.shape, numpy_dtype(tensor._dtype))
    # Unlike DLPack, this way shares bfloat16 and negative strides.
    owner = types.SimpleNamespace(__array_interface__=interface_entries(tensor), tensor=tensor)
    array = np.asarray(owner)
    return array.view(numpy_dtype(tensor._dtype)) if tensor._dtype == BFLOAT16 else array
