"""Chooses the CUDA driver that the tests run on, and runs snippets in a Python of their own."""

import builtins
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from sim import LIBRARY

TESTS = Path(__file__).resolve().parent
# Where child processes on the simulator leave their misuses, as they do for tests/simdriver/run.
_reports = tempfile.TemporaryDirectory()
REPORTS = Path(_reports.name)
# For a process that limits its address space. Go starts threads when it likes, and each would take a 64 MiB arena.
STEADY_ADDRESS_SPACE = {"MALLOC_ARENA_MAX": "1", "GOMAXPROCS": "2"}

_PROBE = """
import ctypes
driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
assert not hasattr(driver, "gtsim_control") and driver.cuInit(0) == 0
assert driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
"""


def _has_gpu():
    # In another process, since a real driver with no device would keep the simulator's name taken.
    return subprocess.run([sys.executable, "-S", "-c", _PROBE], capture_output=True).returncode == 0


def _choose_driver():
    choice = os.environ.get("GOTENSOR_TEST_CUDA")
    if choice and choice not in ("sim", "gpu", "none"):
        raise RuntimeError(f"GOTENSOR_TEST_CUDA is {choice!r}, and must be sim, gpu or none")
    if choice == "gpu" and not _has_gpu():
        raise RuntimeError("GOTENSOR_TEST_CUDA is gpu, but there is no CUDA driver with a device")
    choice = choice or ("gpu" if _has_gpu() else "sim")
    if choice == "sim" and not LIBRARY.exists():
        raise RuntimeError(
            f"{LIBRARY} is not built: run `make sim`, or test the CPU alone with GOTENSOR_TEST_CUDA=none"
        )
    return choice


CUDA = _choose_driver()  # "sim", "gpu" or "none"


def child_environment(cuda=False, **extra):
    """Gives the environment for a process that finds the tests' driver, or with cuda=False no device."""
    variables = dict(os.environ)

    def prepend(name, folder):
        variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))

    prepend("PYTHONPATH", TESTS)
    if not cuda:
        variables["CUDA_VISIBLE_DEVICES"] = ""
    elif CUDA == "sim":
        prepend("LD_LIBRARY_PATH", LIBRARY.parent)
        variables["GOTENSOR_SIM_REPORTS"] = str(REPORTS)
    return variables | extra


def run_python(code, *, cuda=False, timeout=120, check=True, env=None):
    """Runs a snippet and gives its CompletedProcess. Unless check=False, it must exit with status 0."""
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code)],
        env=child_environment(cuda, **(env or {})),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def public_names(module):
    """Gives `__all__`, and the names that it leaves out because they are also Python's builtins."""
    return {*module.__all__, *(name for name in vars(module) if name[0] != "_" and hasattr(builtins, name))}
