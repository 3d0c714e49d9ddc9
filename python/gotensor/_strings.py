"""Move strings to and from Go, as UTF-8 laid end to end."""

import itertools
from typing import Any

import numpy as np

from ._arguments import Array
from ._core import TensorBase, run


def from_array(array: Array, takes_bytes: bool = False) -> TensorBase:
    items = enumerate(array.ravel().tolist())
    encoded = [
        item.encode() if isinstance(item, str) else _as_utf8(item, at, takes_bytes) for at, item in items
    ]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return run("unpack_strings", (np.frombuffer(b"".join(encoded), np.uint8), offsets), array.shape)


def _as_utf8(item: Any, position: int, takes_bytes: bool) -> bytes:
    if not isinstance(item, bytes) or not takes_bytes:
        raise TypeError(f"the values must be all numbers or all strings, and one is a {type(item).__name__}")
    try:
        item.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"the bytes of element {position} are not UTF-8, as a string's must be: {error}"
        ) from None
    return item


def to_array(tensor: TensorBase) -> Array:
    joined, offsets = run("pack_strings", (tensor,))
    encoded, bounds = np.from_dlpack(joined).data, np.from_dlpack(offsets).tolist()
    texts = [str(encoded[start:stop], "utf-8") for start, stop in itertools.pairwise(bounds)]
    return np.array(texts, dtype=np.dtypes.StringDType()).reshape(tensor.shape)
