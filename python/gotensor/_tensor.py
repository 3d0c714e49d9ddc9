"""The Tensor class."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, SupportsIndex, TypeVar, cast

import numpy as np

from . import _arrow, _display, _export, _foreign, _operators, _pickling
from ._arguments import (
    CPU,
    STRING,
    ArrayLike,
    AxesLike,
    DeviceLike,
    DTypeLike,
    ShapeLike,
    StreamLike,
    axes,
    device_code,
    device_name,
    dtype_code,
    integers,
    numpy_dtype,
    one_axis,
)
from ._core import TensorBase, run, run_linear

_COPY_MODES = {None: 0, True: 1, False: 2}
_Class = TypeVar("_Class", bound=type)


def _merged_into_base(members: _Class) -> _Class:
    """Give the C type a class's members, since the garbage collector would track and slow a subclass's objects."""
    for name, member in vars(members).items():
        setattr(TensorBase, name, member)
    return cast(_Class, TensorBase)


def _reduction(name: str, read_axis: Callable[[Any], Any]) -> Callable[..., Tensor]:
    """Make the method that is `gotensor.<name>`.

    NumPy's and CuPy's functions of that name call the method of any object that has one, with their own arguments.
    They get their own library's result, as they do for a list.
    """

    def reduce(
        self: Tensor,
        axis: AxesLike = None,
        keepdims: bool = False,
        *,
        out: ArrayLike = None,
        stream: StreamLike = None,
    ) -> Tensor:
        return run_linear(name, self, axis=read_axis(axis), keepdims=keepdims, out=out, stream=stream)

    reduce.__name__, reduce.__qualname__ = name, f"Tensor.{name}"
    reduce.__doc__ = f"Give `gotensor.{name}` of this tensor."

    @functools.wraps(reduce)
    def method(self: Tensor, /, *args: Any, **options: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__") or ""
        if not caller.startswith(("numpy._", "cupy._")):
            return reduce(self, *args, **options)
        array = np.asarray(self) if caller.startswith("numpy") else self.to_cupy()
        return getattr(array, name)(*args, **options)

    return method


@_merged_into_base
class Tensor(TensorBase):
    """A typed, strided array on the CPU or a GPU. Make one with `asarray`, `from_cupy`, `zeros` and so on.

    Indexing follows NumPy's rules. It gives a view, or a copy if the key holds a mask or an array of indices.
    """

    __module__ = "gotensor"
    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return numpy_dtype(self._dtype)

    @property
    def device(self) -> str:
        """Where the elements are: "cpu" or "cuda:N"."""
        return device_name(self._device)

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        self._refuse_strings("itemsize")
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all the elements, laid end to end."""
        self._refuse_strings("nbytes")
        return self.size * self.dtype.itemsize

    @property
    def data_ptr(self) -> int:
        """The address of the first element."""
        self._refuse_strings("data_ptr")
        return self._address

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes between neighbours along each axis."""
        itemsize = self.dtype.itemsize
        return tuple(stride * itemsize for stride in self._element_strides)

    @property
    def is_compact(self) -> bool:
        """Whether the tensor is row-major with no gaps. Axes of length 1 do not count against it."""
        return bool(run_linear("is_compact", self))

    @property
    def stream(self) -> int | None:
        """The CUDA stream of the last write that gotensor queued or imported. None on the CPU."""
        return None if self._device == CPU else run("stream", self)

    def _refuse_strings(self, attribute: str) -> None:
        if self._dtype == STRING:
            raise TypeError(f"a string tensor has no {attribute}, since its elements vary in size")

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return run_linear("permute", self, tuple(reversed(range(self.ndim))))

    def permute(self, axes: ShapeLike, *more: SupportsIndex) -> Tensor:
        """Give a view whose axis `i` is this tensor's axis `axes[i]`."""
        return run_linear("permute", self, integers("axes", axes) + integers("axes", more))

    def slice(self, start: ShapeLike, stop: ShapeLike) -> Tensor:
        """Give a view with one bound for each axis. Each needs `0 <= start <= stop <= length`."""
        return run_linear("slice", self, integers("start", start), integers("stop", stop))

    def reshape(self, shape: ShapeLike, *more: SupportsIndex, copy: bool | None = None) -> Tensor:
        """Give the elements, in row-major order, another shape: a view if the strides permit, else a copy.

        One length may be -1. `copy=True` always copies, and `copy=False` raises instead of copying.
        """
        mode = _COPY_MODES[None if copy is None else bool(copy)]
        return run_linear("reshape", self, integers("shape", shape) + integers("shape", more), mode)

    def copy(self, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
        """Give a compact copy of the viewed elements."""
        return run_linear("copy", self, out=out, stream=stream)

    def astype(self, dtype: DTypeLike, *, out: ArrayLike = None, stream: StreamLike = None) -> Tensor:
        """Give a compact copy in another dtype.

        Float to integer truncates, saturates and maps NaN to 0. Integer to integer wraps. To bool is `!= 0`.
        To a float rounds once, to nearest even.
        """
        return run_linear("astype", self, dtype_code(dtype), out=out, stream=stream)

    def to(self, device: DeviceLike, *, stream: StreamLike = None) -> Tensor:
        """Give this tensor if it is on the device already, else a copy there."""
        code = device_code(device)
        return self if code == self._device else run("to", self, code, stream=stream)

    sum = _reduction("sum", axes)
    mean = _reduction("mean", axes)
    max = _reduction("max", axes)
    min = _reduction("min", axes)
    argmax = _reduction("argmax", one_axis)
    argmin = _reduction("argmin", one_axis)
    any = _reduction("any", axes)
    all = _reduction("all", axes)

    def _pick(self, picks: ArrayLike, selectors: tuple[int, ...], position: int) -> Tensor:
        """`__getitem__` for a key that holds an array, which stood at a position among the selectors."""
        return run("pick", (self, picks), selectors, position)

    def _assign_where(self, mask: ArrayLike, value: ArrayLike) -> None:
        """`__setitem__` for a key that is one array."""
        run_linear("assign_where", (self, mask, _foreign.value_for(value, self._dtype)))

    def _assign(self, key: Any, value: ArrayLike) -> None:
        """`__setitem__` for a basic key, but for its shortcut for a number, which is in C."""
        run_linear("assign", (self[key], _foreign.value_for(value, self._dtype)))

    @staticmethod
    def from_cupy(a: ArrayLike) -> Tensor:
        """Share the memory of a CuPy array, after the work queued on CuPy's current stream. It never copies."""
        return _foreign.from_gpu_array(a)

    def to_cupy(self) -> Any:
        """Give a CuPy array on the same memory, with CuPy's current stream ordered after our work.

        CuPy has no read-only flag, so do not write to the result if this tensor is read-only.
        """
        if self._device == CPU:
            raise ValueError('the tensor is on the CPU, and CuPy needs it on a GPU; call t.to("cuda") first')
        import cupy

        return cupy.from_dlpack(_export.NeverCopied(self))

    def to_torch(self) -> Any:
        """Give `torch.from_dlpack(self)`: the same memory, or a copy if a stride is negative."""
        import torch

        return torch.from_dlpack(self)

    def to_numpy(self) -> np.ndarray[Any, Any]:
        """Give a NumPy array. It shares CPU memory, and copies strings and whatever is on a GPU."""
        return _export.to_numpy(self)

    def tolist(self) -> Any:
        """Give the elements as nested lists of Python values."""
        return self.to_numpy().tolist()

    def item(self) -> Any:
        """Give the only element as a Python value."""
        return self._single(ValueError).item()

    def _single(self, error: type[Exception]) -> np.ndarray[Any, Any]:
        if self.size != 1:
            raise error(f"only a tensor of one element converts to a value, and this has shape {self.shape}")
        return self.to_numpy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if self._device != CPU:
            raise TypeError(f"the tensor is on {self.device}; to_numpy() copies it to the host")
        if self._dtype == STRING and copy is False:
            raise ValueError("a string tensor cannot become a NumPy array without a copy")
        return np.array(self.to_numpy(), dtype=dtype, copy=copy)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return _arrow.column(self).__arrow_c_array__(requested_schema)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _export.dlpack_device(self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _export.cuda_array_interface(self)

    def __bool__(self) -> bool:
        return bool(self._single(ValueError))

    def __int__(self) -> int:
        return int(self._single(TypeError))

    def __float__(self) -> float:
        return float(self._single(TypeError))

    def __index__(self) -> int:
        return operator.index(self._single(TypeError))

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, reversed(range(len(self))))

    def __contains__(self, value: Any) -> bool:
        same: Any = self.size > 0 and self == value
        return bool(same.any() if hasattr(same, "any") else same)

    _operate = _operators.operate
    __array_priority__ = property(_operators.array_priority)

    def __repr__(self) -> str:
        return _display.describe(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and self.ndim == 0 else object.__format__(self, spec)

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.copy()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _pickling.reduce(self, operator.index(protocol))
