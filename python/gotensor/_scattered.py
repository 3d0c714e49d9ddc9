"""One tensor over several host buffers."""

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np

from . import _foreign, _gpu_interface, _peers
from ._arguments import (
    ArrayLike,
    DeviceLike,
    DTypeLike,
    ShapeLike,
    StreamLike,
    device_code,
    dtype_code,
    dtype_name,
    integers,
    numpy_dtype,
)
from ._core import run
from ._tensor import Tensor
from ._values import PYTHON_VALUES


class ScatteredTensor:
    """A row-major tensor whose bytes are the caller's host buffers, laid end to end. See `from_buffers`."""

    __module__ = "gotensor"

    def __init__(self, buffers: Iterable[Any], shape: ShapeLike, dtype: DTypeLike) -> None:
        self._buffers = tuple(buffers)
        self._shape, self._dtype = integers("shape", shape), dtype_code(dtype)
        pieces = tuple(_piece(position, buffer) for position, buffer in enumerate(self._buffers))
        self._handle = run("from_buffers", pieces, self._shape, self._dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return numpy_dtype(self._dtype)

    @property
    def nbytes(self) -> int:
        """The size of the tensor, which may be less than that of the buffers."""
        return int(run("scattered_size", (self._handle,))[0])

    @property
    def buffers(self) -> tuple[Any, ...]:
        """The caller's own objects."""
        return self._buffers

    @property
    def num_buffers(self) -> int:
        """How many buffers there are, empty and spare ones too."""
        return len(self._buffers)

    def gather(self, sync: bool = True) -> Tensor:
        """Give a compact CPU tensor. With one aligned buffer it is that memory.

        Otherwise it is a staging copy, made on first use and refreshed from the buffers unless `sync=False`.
        """
        return run("gather", (self._handle,), bool(sync))

    def flush(self) -> bool:
        """Write the staging copy back to the buffers, and say whether there is one."""
        return bool(run("flush", (self._handle,)))

    def set(self, data: ArrayLike, *, stream: StreamLike = None) -> None:
        """Write `data`, from the CPU or a GPU, into the buffers and any staging copy, from the start."""
        if isinstance(data, PYTHON_VALUES):  # they have no dtype of their own to disagree with ours
            data = run("astype", (_foreign.value_for(data, self._dtype),), self._dtype)
        run("set", (self._handle, data), stream=stream)

    def to(self, device: DeviceLike, *, stream: StreamLike = None) -> Tensor:
        """Give a Tensor that owns a copy. Each buffer goes straight to its place on the device."""
        return run("scattered_to", (self._handle,), device_code(device), stream=stream)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("a ScatteredTensor is not one array; pass its gather() or to(device)")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a ScatteredTensor is tied to its buffers; pickle or copy its to('cpu')")

    def __repr__(self) -> str:
        dtype = dtype_name(self._dtype)
        return f"ScatteredTensor(shape={self._shape}, dtype={dtype}, num_buffers={self.num_buffers})"


def from_buffers(buffers: Iterable[Any], shape: ShapeLike, dtype: DTypeLike) -> ScatteredTensor:
    """Lay a tensor over contiguous host buffers, without copying them, as when a batch arrives in pieces.

    A boundary may fall inside an element, and a buffer may be empty. Bytes beyond the tensor are never touched.
    The buffers stay alive, and cannot be resized, while it lives.
    """
    return ScatteredTensor(buffers, shape, dtype)


def _piece(position: int, buffer: Any) -> Tensor:
    """Give a tensor on a buffer's bytes, whatever its own element type."""
    buffer = _peers.screened(buffer, may_copy=False)
    if isinstance(buffer, np.ndarray):
        buffer = _gpu_interface.as_plain_ndarray(buffer)
        contiguous = buffer.flags.c_contiguous
    elif hasattr(buffer, "__dlpack__"):
        return _foreign.ingest(buffer, may_copy=False)
    else:
        buffer = memoryview(buffer)
        contiguous = buffer.c_contiguous
    if not contiguous:
        raise ValueError(f"buffer {position} has gaps or is not row-major, and must be contiguous bytes")
    flat = (
        buffer.reshape(-1).view(np.uint8)
        if isinstance(buffer, np.ndarray)
        else np.frombuffer(buffer, np.uint8)
    )
    return _foreign.ingest(flat, may_copy=False)
