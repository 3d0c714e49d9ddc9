"""Name a CUDA stream, for one call or for a block."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from . import _peers
from ._arguments import LEGACY_STREAM, StreamLike

_default_handle = ContextVar("gotensor.stream", default=LEGACY_STREAM)
# A task may outlive the block that it was made in, and its stream must too.
_default_owner: ContextVar[StreamLike] = ContextVar("gotensor.stream's owner")
# The one place that decides where a call goes if it names no stream. C asks it too.
default_stream = _default_handle.get


@contextlib.contextmanager
def stream(stream: StreamLike) -> Iterator[StreamLike]:
    """Make a CUDA stream the default for every call in this thread or task, for the length of a `with` block.

    That includes imports, constructors and assignment. `stream=` still wins, and None is the legacy stream.
    """
    handle = _default_handle.set(LEGACY_STREAM if stream is None else stream_handle(stream))
    owner = _default_owner.set(stream)
    try:
        yield stream
    finally:
        _default_owner.reset(owner)
        _default_handle.reset(handle)


def stream_handle(stream: StreamLike) -> int:
    if stream is None:
        return default_stream()
    if hasattr(stream, "__cuda_stream__"):
        version, handle = stream.__cuda_stream__()
        if version != 0:
            raise ValueError(f"stream speaks version {version} of __cuda_stream__, and gotensor knows 0")
    else:
        handle = _peers.stream_handle(stream)
    if not isinstance(handle, int | np.integer) or isinstance(handle, bool):
        raise TypeError(f"stream is {stream!r}, and must be an integer handle or a CUDA stream object")
    if not 0 <= handle < 2**63:
        raise ValueError(f"stream is {handle}, which cannot be a CUDA stream handle")
    return int(handle) or LEGACY_STREAM
