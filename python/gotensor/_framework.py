"""What a guest's call needs of the library that it visits."""

import abc
from typing import Any

from ._core import TensorBase


class Framework(abc.ABC):
    """CuPy or torch. Dtypes and devices are gotensor's codes. pybind/guests.c calls the first three methods."""

    array_name: str  # its array class, as annotations spell it
    is_torch = False

    @abc.abstractmethod
    def stream(self, device: int) -> int:
        """Give the handle of its current stream on a GPU."""

    @abc.abstractmethod
    def new_array(self, shape: tuple[int, ...], dtype: int, device: int) -> tuple[Any, int]:
        """Give a compact array from its allocator, and the array's address."""

    @abc.abstractmethod
    def upload(self, data: memoryview, device: int) -> tuple[Any, int]:
        """Give a copy of the bytes on a GPU, and its address. They are valid only during this call."""

    @abc.abstractmethod
    def lend(self, array: Any, may_copy: bool) -> TensorBase | None:
        """Give an untracked tensor on one of its own arrays, and None for anything else or an unaligned one."""

    @abc.abstractmethod
    def adopt(self, tensor: Any) -> Any:
        """Give a Tensor as one of its arrays."""

    @abc.abstractmethod
    def device(self, device: Any) -> Any:
        """Give the device that a constructor's argument means to it, where None is its default."""
