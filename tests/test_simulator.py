"""tests/simdriver/run, and that the simulator is no kinder than a GPU."""

import os
import subprocess
import sys
import time

import pytest
from environment import TESTS

pytestmark = pytest.mark.usefixtures("sim")

RACE = """
from sim import Sim
sim = Sim()
memory = sim.malloc(4)
for _ in range(2):
    sim.write(memory, b"race", sim.create_stream(non_blocking=True))
"""
LATE_CALL = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL(None).__cxa_atexit(driver.cuCtxSynchronize, None, None)
driver.cuInit(0)
"""


def run(*command, folder=None):
    if not os.path.samefile(sys.prefix, TESTS.parent / ".venv"):
        pytest.skip("tests/simdriver/run serves the project's own environment")
    clean = {name: os.environ[name] for name in ("PATH", "HOME")}
    return subprocess.run(
        [TESTS / "simdriver/run", *command], cwd=folder, env=clean, capture_output=True, text=True
    )


def test_children_in_any_folder_have_the_peers(tmp_path):
    code = "import cupy; print(cupy.arange(4).sum())"
    done = run("sh", "-c", f"PYTHONPATH=. python -c '{code}'; exit 7", folder=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (7, "6\n", "")


@pytest.mark.parametrize(
    ("code", "misuse"),
    [
        (RACE, "unordered accesses"),
        (RACE + "sim.synchronize(); import os; os._exit(0)", "unordered accesses"),
        (LATE_CALL, "after exit()"),
    ],
    ids=["in work that nothing waits for", "with no exit handlers", "a call after exit"],
)
def test_a_misuse_in_a_child_fails_the_command(code, misuse):
    done = run("sh", "-c", 'python -c "$0"; true', code)
    assert done.returncode == 1 and misuse in done.stderr


def test_a_misuse_that_a_test_has_taken_does_not():
    assert run("python", "-c", RACE + "sim.synchronize(); assert sim.violations()").returncode == 0


def test_polling_finishes_work_only_once_the_host_is_idle(sim, cupy):
    sim.set("lag_ms", 60_000)
    cupy.zeros(1)
    event = cupy.cuda.get_current_stream().record()
    assert not any(event.done for _ in range(10))
    sim.set("lag_ms", 1)
    time.sleep(0.002)
    assert event.done


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_capture_is_broken_by_what_breaks_a_real_one(cupy, non_blocking):
    stream, array = cupy.cuda.Stream(non_blocking=non_blocking), cupy.zeros(1)
    actions = {
        stream.synchronize: True,
        cupy.cuda.Device().synchronize: True,
        lambda: stream.record().synchronize(): True,
        lambda: cupy.cuda.Stream.null.wait_event(stream.record()): True,
        lambda: array.fill(0): not non_blocking,  # on the legacy stream
    }
    for action, breaks in actions.items():
        stream.begin_capture()
        if breaks:
            with pytest.raises(RuntimeError, match="CAPTURE"):
                action()
            with pytest.raises(RuntimeError, match="INVALIDATED"):
                stream.end_capture()
        else:
            action()
            stream.end_capture()
