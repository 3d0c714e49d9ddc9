"""Runs each test on the CPU and on the CUDA path, and checks that it leaves nothing behind.

The CUDA path is a real GPU if there is one, and the simulated driver otherwise. GOTENSOR_TEST_CUDA=sim, gpu
or none forces the choice. GOTENSOR_TEST_EXAMPLES sets how many cases each property test draws, and
GOTENSOR_TEST_UNSEEDED=1 makes them new on every run.
"""

import gc
import os
import time

import environment
import gotensor as gt
import pytest
from environment import CUDA
from gpu_peers import CupyPeer, TorchPeer
from hypothesis import HealthCheck, settings
from sim import Sim

SIMULATOR = Sim() if CUDA == "sim" else None
CUDA_PARAMETERS = [] if CUDA == "none" else [pytest.param("cuda:0", id=CUDA)]
NO_GPU = f"needs a real GPU, and the CUDA path is {CUDA}"

if CUDA == "gpu":
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
else:
    os.environ["JAX_PLATFORMS"] = "cpu"

settings.register_profile(
    "gotensor",
    max_examples=int(os.environ.get("GOTENSOR_TEST_EXAMPLES", "40")),
    derandomize="GOTENSOR_TEST_UNSEEDED" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("gotensor")


def pytest_configure(config):
    config.addinivalue_line("markers", "simd: worth running again with each value of GOTENSOR_SIMD")
    config.addinivalue_line("markers", "gpu: needs a real GPU, and is skipped without one")


def pytest_report_header():
    return f"gotensor: {os.path.dirname(gt.__file__)}, simd: {gt.build_info()['simd']}, CUDA path: {CUDA}"


def pytest_collection_modifyitems(items):
    for item in items:
        item.ended_early = True  # an interrupted test gets no report
        if CUDA != "gpu" and item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skip(reason=NO_GPU))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.when == "call":
        item.ended_early = not report.passed
    return report


@pytest.fixture(params=["cpu", *CUDA_PARAMETERS])
def device(request):
    """Each of "cpu" and "cuda:0"."""
    return request.param


@pytest.fixture(params=CUDA_PARAMETERS)
def cuda(request):
    """Only "cuda:0", real or simulated."""
    return request.param


@pytest.fixture
def sim():
    """The simulator's controls. Its settings are put back after the test."""
    if SIMULATOR is None:
        pytest.skip(f"needs the simulated driver, and the CUDA path is {CUDA}")
    yield SIMULATOR
    SIMULATOR.reset()


@pytest.fixture
def cupy(cuda):
    """The real CuPy, on a GPU or on the simulator."""
    return pytest.importorskip("cupy")


@pytest.fixture
def cuda_torch(cuda):
    """The real torch, where it can use the CUDA path."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this torch cannot use the GPU")
    return torch


@pytest.fixture
def numba_cuda(cuda):
    module = pytest.importorskip("numba.cuda")
    if not module.is_available():
        pytest.skip("this Numba cannot use the GPU")
    return module


@pytest.fixture(params=["cupy", "cuda_torch"])
def peer(request, cuda):
    """Each of CuPy and torch: see gpu_peers.py."""
    peer = {"cupy": CupyPeer, "cuda_torch": TorchPeer}[request.param](request.getfixturevalue(request.param))
    yield peer
    peer.synchronize()


@pytest.fixture(scope="module")
def device_for_models():
    """Hides the simulated GPU from torch, since cuBLAS and cuDNN do not run on it."""
    with pytest.MonkeyPatch.context() as patch:
        if CUDA == "sim":
            patch.setattr(pytest.importorskip("torch").cuda, "is_available", lambda: False)
        yield


@pytest.fixture
def run_python():
    """run_python(code, cuda=False, timeout=120, check=True, env=None): see environment.py."""
    return environment.run_python


@pytest.fixture(scope="session")
def all_devices():
    return ["cpu", *([] if CUDA == "none" else gt.cuda_devices())]


@pytest.fixture(autouse=True)
def leaves_nothing_behind(request, all_devices):
    def live_bytes():
        gt.synchronize()
        return {device: gt.memory_stats(device)["live_bytes"] for device in all_devices}

    def leaks():
        return {
            device: size - before[device] for device, size in live_bytes().items() if size > before[device]
        }

    before = live_bytes()  # not 0 while the traceback of an earlier failure holds tensors
    yield
    leaked = leaks()
    if leaked and not request.node.ended_early:
        request.node.funcargs.clear()
        gc.collect(1)
        if leaks():
            gc.collect()  # takes a second once torch and JAX are loaded
        deadline = time.monotonic() + 2
        while (leaked := leaks()) and time.monotonic() < deadline:
            time.sleep(0.01)  # JAX lets go from a thread of its own
    violations = []
    if SIMULATOR:
        SIMULATOR.synchronize()
        violations = SIMULATOR.violations()
        for report in environment.REPORTS.iterdir():
            violations += report.read_text().splitlines()
            report.unlink()
    assert not violations, "\n".join(violations[:10])
    assert not leaked or request.node.ended_early, f"bytes still live: {leaked}"
