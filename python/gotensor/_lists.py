"""Lay items of any length end to end: lists, arrays, or the rows of a list column."""

import functools
import operator
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from . import _columns, _foreign, _peers, _streams, _values
from ._arguments import CPU, Array, StreamLike, device_code, dtype_code, dtype_name, numpy_dtype
from ._core import TensorBase, current_framework, run, run_linear
from ._ragged import Ragged

_INT64 = dtype_code("int64")


@_peers.never_traced
def flatten(x: Any, dtype: int | None, stream: StreamLike) -> Ragged[Any]:
    """Give the values of all the items, with their offsets on the same device."""
    with _streams.stream(_streams.stream_handle(stream)):
        values, offsets = _read(x, dtype)
        framework, device = current_framework(), values._device
        if framework is not None and device == CPU and not framework.is_torch:
            device = device_code(framework.device(None))

        def placed(part: TensorBase) -> TensorBase:
            if part._device != device:
                return run("to", (part,), device)
            return (
                part if framework is None else run("copy", (part,))
            )  # a guest gives only arrays that it made

        return Ragged(placed(values), placed(_foreign.ingest(offsets, may_copy=True)))


def _read(x: Any, dtype: int | None) -> tuple[TensorBase, Any]:
    if isinstance(x, Ragged):  # which would pass for two items
        return _as_tensor(x.values, dtype), x.offsets
    if (column := _columns.read_lists(x, dtype)) is not None:
        values, lengths = column
        return _as_tensor(values, dtype), _offsets(lengths)
    if _is_block(x):
        block = _as_tensor(x, dtype)
        if block.ndim < 2:
            raise TypeError(
                f"x has shape {block.shape}, and as one array it needs two axes: items, and their values"
            )
        rows, width, *rest = block.shape
        joined = run_linear("reshape", (block,), (rows * width, *rest), 0)
        _hand_back(x, block)
        return joined, np.arange(rows + 1) * width
    items = x if type(x) is list else _items_of(x)
    if packed := _values.pack(items, dtype):
        return _as_tensor(packed[0], dtype), packed[1]
    kinds = set(map(type, items))
    if kinds <= {list, tuple, range}:
        members: list[Any] = functools.reduce(operator.iadd, items, [])
        return _as_tensor(members, dtype), _offsets(_lengths(items))
    if kinds == {np.ndarray} and _are_alike(items):
        return _as_tensor(np.concatenate(items), dtype), _offsets(_lengths(items))
    pieces = [_piece(position, item, dtype) for position, item in enumerate(items)]
    joined = _joined(pieces)
    for item, piece in zip(items, pieces, strict=True):
        _hand_back(item, piece)
    return joined, _offsets(_lengths(pieces))


def _is_block(x: Any) -> bool:
    """Say whether it is one array, whose rows are the items."""
    if _columns.reader_for(x.__class__) or _is_boxed(x):
        return False
    return any(hasattr(x, name) for name in ("__dlpack__", "__cuda_array_interface__", "__array__"))


def _is_boxed(x: Any) -> bool:
    """Say whether it is a NumPy array of Python objects, which is how pandas holds lists."""
    return type(x) is np.ndarray and x.dtype == object


def _items_of(x: Any) -> list[Any]:
    if _columns.is_table(x) or isinstance(x, Mapping):
        raise TypeError(f"x is a {type(x).__name__}; pass the one column or entry of it that holds the lists")
    if isinstance(x, str | bytes | Set) or not isinstance(x, Iterable):
        raise TypeError(f"x is of type {type(x).__name__}, and must be a sequence of lists or arrays")
    return list(x)


def _lengths(items: list[Any]) -> Array:
    return np.fromiter(map(len, items), np.int64, len(items))


def _offsets(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def _are_alike(arrays: list[Array]) -> bool:
    """Say whether NumPy can join them with nothing promoted."""
    forms = set(map(operator.attrgetter("dtype", "ndim"), arrays))
    dtype, ndim = forms.pop()
    return not forms and ndim == 1 and dtype.kind in "iufb"


def _as_tensor(array: Any, dtype: int | None) -> TensorBase:
    """Import and cast. An empty list is taken for token ids, so that an empty text is like any other."""
    if dtype is None and isinstance(array, list | tuple | range) and not array:
        dtype = _INT64
    tensor = _foreign.ingest(array, dtype, may_copy=True)
    if dtype is None or dtype == tensor._dtype:
        return tensor
    cast = run_linear("astype", (tensor,), dtype)
    _hand_back(array, tensor)
    return cast


def _hand_back(array: Any, tensor: TensorBase) -> None:
    if tensor._is_tracked:
        _foreign.hand_back(array, tensor)


def _piece(position: int, item: Any, dtype: int | None) -> TensorBase:
    piece = None if item is None else _as_tensor(item.tolist() if _is_boxed(item) else item, dtype)
    if piece is None or not piece.ndim:
        raise TypeError(
            f"item {position} is of type {type(item).__name__}, and each must be a list or an array with an axis"
        )
    return piece


def _joined(pieces: list[TensorBase]) -> TensorBase:
    """Join them in the dtype to which those that have rows promote."""
    dtypes = {piece._dtype for piece in pieces if len(piece)}
    if len(dtypes) > 1:
        common = run_linear("stack", tuple(run("empty", (), (0,), dtype) for dtype in dtypes))._dtype
        if numpy_dtype(common).kind == "f" and all(numpy_dtype(dtype).kind in "iub" for dtype in dtypes):
            names = " and ".join(sorted(map(dtype_name, dtypes)))
            raise TypeError(f"the items are {names}, and no integer type holds them all; name a dtype")
        pieces = [_as_tensor(piece, common) if len(piece) else piece for piece in pieces]
    return run_linear("concat", tuple(pieces))
