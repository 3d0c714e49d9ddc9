"""GPUs and drivers that lack something, and the end of a process."""

import pytest

pytestmark = pytest.mark.usefixtures("sim")


def test_a_gpu_that_is_too_old_is_not_available(run_python):
    code = "import gotensor as gt; print(gt.cuda_available()); gt.cuda_devices()"
    done = run_python(code, cuda=True, env={"GOTENSOR_SIM_ARCH": "70"}, check=False)
    assert done.stdout == "False\n"
    assert "compute capability 7.0, and gotensor needs 7.5" in done.stderr


def test_a_gpu_with_no_memory_pools(run_python):
    run_python(
        """
        import gotensor as gt, numpy as np
        from sim import Sim
        sim = Sim()
        side = sim.create_stream(non_blocking=True)
        sim.set_memory_limit(8 << 20)
        for rows in range(50_000, 90_000, 1000):  # more than the device holds, unless it is reused and freed
            x = gt.zeros((rows, 4), device="cuda")
            assert gt.sigmoid(x[:3], stream=side).copy().tolist() == [[0.5] * 4] * 3
            x.__dlpack__()
        del x
        gt.synchronize()
        assert gt.memory_stats("cuda") == {"live_bytes": 0, "cached_bytes": sim.memory_used()} and sim.memory_used()
        gt.empty_cache()
        assert sim.memory_used() == sim.counters()["live_pools"] == 0
        """,
        cuda=True,
        env={"GOTENSOR_SIM_NO_POOLS": "1"},
    )


@pytest.mark.parametrize("reachable", ["0", "1"])
def test_cupy_on_another_gpu_reads_our_results(cupy, run_python, reachable):
    run_python(
        f"""
        import warnings, cupy, gotensor as gt
        warnings.simplefilter("ignore")  # CuPy says that peer access is slow
        result = gt.full(4, 3, device="cuda:0").to_cupy()
        cupy.cuda.Device(0).synchronize()
        if {reachable}:
            with cupy.cuda.Device(1):
                result = result + 0
        assert result.tolist() == [3] * 4
        """,
        cuda=True,
        env={"GOTENSOR_SIM_PEER_ACCESS": reachable},
    )


def test_the_background_thread_stops_at_exit(cupy, run_python):
    """The simulator reports a call after exit(), and the work that is held keeps the thread polling until then."""
    code = """
        import cupy, gotensor as gt
        gt.sigmoid(cupy.zeros(4))
        gt.empty(1, device="cuda")
    """
    run_python(code, cuda=True, env={"GOTENSOR_SIM_HOLD": "1"})
