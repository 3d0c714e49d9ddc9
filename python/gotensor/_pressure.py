"""Hand borrowed GPU memory back when its owner runs short.

CuPy runs a full garbage collection before it gives up an allocation. An array whose work has just finished would
otherwise stay with us for a few milliseconds more.
"""

import contextlib
import gc
import os

from ._core import run_after_releases
from ._errors import CudaError


def _after_collection(phase: str, details: dict[str, int]) -> None:
    if phase == "stop" and details["generation"] == 2:
        with contextlib.suppress(CudaError, MemoryError):  # the next call reports it
            run_after_releases("release_finished", ())


def watch() -> None:
    if _after_collection not in gc.callbacks:
        gc.callbacks.append(_after_collection)


def _stop_watching() -> None:
    while _after_collection in gc.callbacks:
        gc.callbacks.remove(_after_collection)


os.register_at_fork(after_in_child=_stop_watching)
