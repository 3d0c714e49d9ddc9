"""Load the Go library, and look after memory, threads and devices."""

import atexit
import os
import shutil
from typing import TypedDict

from . import _core
from ._arguments import CPU, DeviceLike, device_code
from ._core import run, run_after_releases

__version__ = "0.2.0"

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_choices: dict[str, tuple[int, ...]] = {}  # the calls that a forked child repeats, with their arguments


def get_include() -> str:
    """Give the folder that holds `gotensor.h` and `gotensor.hpp`."""
    return os.path.join(_PACKAGE, "include")


def get_library() -> str:
    """Give the path of `libgotensor.so`, which loads without Python."""
    return os.path.join(_PACKAGE, "libgotensor.so")


def load_library() -> None:
    """Start Go, at first use and again in each forked child, where the parent's runtime has lost its threads."""
    if not _core.attach(os.fsencode(get_library()), False):
        try:
            _attach_fresh_copy()
        except OSError as error:
            raise RuntimeError(
                f"gotensor could not restart in this forked child ({error}); use the spawn start method"
            ) from error
    for operation, arguments in _choices.items():
        run(operation, (), *arguments)


def _attach_fresh_copy() -> None:
    # The loader knows a library by its path, so this one is unique: it names the process, and stays open.
    path = f"/proc/{os.getpid()}/fd/{_core.memory_file()}"
    shutil.copyfile(get_library(), path)
    if not _core.attach(os.fsencode(path), True):
        raise OSError("the loader gave the parent's copy back")


class _ExitGuard:
    """Stops handing memory back to Python owners, which takes the GIL, just before the interpreter shuts down.

    Hooks that were registered before ours run after it, and may still use gotensor. So it does not act when
    `atexit` calls it, but when `atexit` drops it, which is after the last hook.
    """

    exiting = False  # multiprocessing also drops the hooks, unrun, when it starts a child

    def __call__(self) -> None:
        self.exiting = True

    def __del__(self) -> None:
        if self.exiting:
            _core.stop_releasing()


atexit.register(_ExitGuard())


class BuildInfo(TypedDict):
    version: str
    simd: str
    cuda_archs: list[str]


def build_info() -> BuildInfo:
    """Give the version, the instruction set in use, and the GPU architectures that the kernels are built for."""
    return {"version": __version__, "simd": run("simd", ()), "cuda_archs": run("cuda_archs", ()).split()}


def cuda_devices() -> dict[str, str]:
    """Give the product name of each GPU, by device. If none can be used, raise a `CudaError` that says why."""
    run("require_cuda", ())
    return {f"cuda:{ordinal}": run("device_name", (), ordinal) for ordinal in range(run("device_count", ()))}


def cuda_available() -> bool:
    """Say whether there is a driver and a GPU that gotensor can use. It never raises; `cuda_devices` says why not."""
    try:
        run("require_cuda", ())
    except (MemoryError, OSError, RuntimeError):
        return False
    return True


class MemoryStats(TypedDict):
    live_bytes: int
    cached_bytes: int


def memory_stats(device: DeviceLike = "cpu") -> MemoryStats:
    """Count the bytes that gotensor has allocated on a device. Borrowed memory and strings are not counted."""
    live, cached = run_after_releases("memory_stats", (), device_code(device))
    return {"live_bytes": live, "cached_bytes": cached}


def empty_cache() -> None:
    """Return the cached memory of every device to the system."""
    run_after_releases("empty_cache", ())


def set_cache_limit(nbytes: int, device: DeviceLike = "cpu") -> None:
    """Bound the freed memory that a device keeps for reuse, and return what is over that to the system."""
    code = device_code(device)
    run_after_releases("set_cache_limit", (), nbytes, code)
    if code == CPU:
        _choices["set_cache_limit"] = (nbytes, CPU)


def synchronize() -> None:
    """Wait for our queued work, and hand back the borrowed memory that is done with. It needs no GPU."""
    run_after_releases("synchronize", ())


def get_num_threads() -> int:
    """Give the most threads that one CPU operation uses."""
    return int(run("get_num_threads", ()))


def set_num_threads(n: int) -> None:
    """Set the most threads that one CPU operation uses. Results do not depend on it."""
    run("set_num_threads", (), n)
    _choices["set_num_threads"] = (n,)
