"""Move strings to and from Go, as UTF-8 laid end to end."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ._core import run

if TYPE_CHECKING:
    from ._tensor import Tensor


def from_array(array: np.ndarray[Any, Any]) -> Tensor:
    texts = array.ravel().tolist()
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(
                f"the values must be all numbers or all strings, and one is a {type(text).__name__}"
            )
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    tensor: Tensor = run("unpack_strings", (np.frombuffer(b"".join(encoded), np.uint8), offsets), array.shape)
    return tensor


def to_array(tensor: Tensor) -> np.ndarray[Any, Any]:
    joined, offsets = run("pack_strings", (tensor,))
    encoded = joined.to_numpy().data
    texts = [str(encoded[start:stop], "utf-8") for start, stop in itertools.pairwise(offsets.tolist())]
    return np.array(texts, dtype=np.dtypes.StringDType()).reshape(tensor.shape)
