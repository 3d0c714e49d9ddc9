"""torch as a framework."""

import functools
from typing import Any

import numpy as np
import torch

from . import _core, _peers
from ._arguments import CPU, device_code, dtype_code, dtype_name
from ._errors import ExchangeError
from ._framework import Framework

_core.know_torch(torch.Tensor)

NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)
# Not 0 under make_fx, fake tensors and whatever else must see every operation.
dispatch_modes = torch._C._len_torch_dispatch_stack


def is_tracing() -> bool:
    return bool(torch.compiler.is_compiling() or dispatch_modes() or torch.jit.is_tracing())


@functools.cache
def torch_dtype(code: int) -> Any:
    return getattr(torch, dtype_name(code))


@functools.cache
def _torch_device(code: int) -> Any:
    return torch.device("cpu") if code == CPU else torch.device("cuda", code - 1)


def refuse_gradient(tensor: Any) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ExchangeError(
            "a tensor requires grad, and gotensor has no autograd; pass its detach(), or call under torch.no_grad()"
        )


class Torch(Framework):
    array_name = "torch.Tensor"
    is_torch = True

    def __init__(self, gives_floats: bool) -> None:
        """A result of bools or integers needs no gradient, whatever its arguments require."""
        self.gives_floats = gives_floats

    def stream(self, device: int) -> int:
        return int(torch.cuda.current_stream(device - 1).cuda_stream)

    def new_array(self, shape: tuple[int, ...], dtype: int, device: int) -> tuple[Any, int]:
        tensor = torch.empty(shape, dtype=torch_dtype(dtype), device=_torch_device(device))
        return tensor, tensor.data_ptr()

    def upload(self, data: memoryview, device: int) -> tuple[Any, int]:
        # From a pinned copy, whose memory torch keeps until the stream has read it, so that nothing waits.
        pinned = torch.empty(len(data), dtype=torch.uint8, device="cpu", pin_memory=True)
        pinned.copy_(torch.frombuffer(data, dtype=torch.uint8))
        tensor = pinned.to(_torch_device(device), non_blocking=True)
        return tensor, tensor.data_ptr()

    def lend(self, array: Any, may_copy: bool) -> _core.TensorBase | None:
        if _peers.torch_tensor(array) is not array:
            return None
        if self.gives_floats:
            refuse_gradient(array)
        if array.layout != torch.strided:
            raise TypeError(
                f"the tensor's layout is {array.layout}, and must be strided; pass its to_dense()"
            )
        tensor = _peers.screened(array.detach(), may_copy)
        if tensor.data_ptr() % tensor.itemsize:
            return None
        strides = tuple(stride * tensor.itemsize for stride in tensor.stride())
        place, dtype = device_code(tensor.device), dtype_code(tensor.dtype)
        return _core.lend(tensor, place, tensor.data_ptr(), dtype, tuple(tensor.shape), strides)

    def adopt(self, tensor: Any) -> Any:
        return tensor.to_torch()

    def device(self, device: Any) -> Any:
        if device is None:
            return torch.get_default_device()
        return torch.device(device) if isinstance(device, str | int) else device


def as_tensor(array: Any, framework: Torch) -> Any:
    """Give an argument as a traced call passes it."""
    tensor = array if isinstance(array, torch.Tensor) else torch.as_tensor(np.asarray(array), device="cpu")
    if framework.gives_floats:
        refuse_gradient(tensor)
    return tensor.detach() if tensor.requires_grad else tensor


def written_to(out: Any, result: Any) -> Any:
    """Do what `out=` does, in a traced call."""
    if out.dtype != result.dtype:
        raise TypeError(f"out is {out.dtype}, and the result is {result.dtype}")
    torch._check(out.ndim == result.ndim)
    for wanted, given in zip(result.shape, out.shape, strict=True):
        torch._check(wanted == given)  # copy_ would broadcast
    return out.copy_(result)
