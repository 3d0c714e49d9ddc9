"""What torch, CuPy and NumPy need beyond the exchange protocols. None of them is imported here."""

import contextlib
import sys
from typing import Any

from ._errors import ExchangeError


def _is_instance(array: Any, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def screened(array: Any, may_copy: bool) -> Any:
    """Refuse or resolve an array whose memory does not hold all of its meaning."""
    if _is_instance(array, "numpy.ma", "MaskedArray"):
        raise TypeError("a masked array would lose its mask; pass its filled() or compressed()")
    if _is_instance(array, "torch", "Tensor"):
        if array.requires_grad:
            raise ExchangeError("the torch tensor requires grad, which would be lost; pass its detach()")
        if array.is_complex():
            raise TypeError(f"the tensor is {array.dtype}, and gotensor has no complex types")
        if array.is_neg():
            if not may_copy:
                raise ExchangeError("the torch tensor is lazily negated, so it cannot be used without a copy")
            return array.resolve_neg()
    return array


def device_of(array: Any) -> contextlib.AbstractContextManager[Any]:
    """Make a GPU array's device current, since its library orders only the current device's stream."""
    manager: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if _is_instance(array, "torch", "Tensor") and array.is_cuda:
        manager = sys.modules["torch"].cuda.device(array.device)
    elif _is_instance(array, "cupy", "ndarray") and hasattr(getattr(array, "device", None), "__enter__"):
        manager = array.device
    return manager


def current_stream(array: Any) -> int | None:
    """Give the stream on which a GPU array's library will next use it, if the library says."""
    with device_of(array):
        if _is_instance(array, "torch", "Tensor"):
            return int(sys.modules["torch"].cuda.current_stream().cuda_stream)
        stream: int | None = getattr(array, "__cuda_array_interface__", {}).get("stream")
        return stream
