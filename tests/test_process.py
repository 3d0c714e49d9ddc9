"""Threads, exit, Ctrl-C, memory pressure and other things that real processes do."""

import gc
import os
import shutil
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gotensor as gt
import numpy as np
import pytest
from environment import STEADY_ADDRESS_SPACE


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_import_starts_nothing(run_python):
    run_python("""
        import sys, gotensor
        assert "libgotensor" not in open("/proc/self/maps").read()
        assert not {"torch", "cupy", "jax", "dask", "ml_dtypes"} & sys.modules.keys()
    """)


def test_large_operations_release_the_gil():
    x, ticks, done = gt.zeros(1 << 22, "float64"), [], threading.Event()

    def tick():
        while not done.wait(0.0001):
            ticks.append(None)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the other thread now runs only if this one lets go
    thread = threading.Thread(target=tick)
    thread.start()
    try:
        before = len(ticks)
        for _ in range(20):
            gt.sigmoid(x)
        assert len(ticks) > before
    finally:
        done.set()
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize("steps", [40_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_eight_threads_exchange_and_compute(steps):
    torch = pytest.importorskip("torch")
    handed_on = [None] * 8  # each thread drops what its neighbour made

    def work(thread, rounds):
        for step in range(rounds):
            source = np.full((64, 4), step, np.float32)
            source[1::2] += thread
            taken = gt.from_dlpack(torch.from_numpy(source) if step % 2 else source)
            maxima = gt.reduce_max(taken, np.arange(64) // 2)
            given = torch.from_dlpack(maxima) if step % 3 else np.from_dlpack(maxima)
            assert given[step % 32, 3] == step + thread
            handed_on[(thread + 1) % 8] = given, np.from_dlpack(taken[::2]), taken

    def run(total):
        exchanges_and_operations = 5
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8), [total // 8 // exchanges_and_operations] * 8))
        handed_on[:] = [None] * 8
        gt.synchronize()

    run(20_000)
    warm = resident_bytes()
    run(steps)
    assert resident_bytes() - warm < 32 << 20
    assert gt.memory_stats()["live_bytes"] == 0


def test_threads_share_one_device(device):
    shared = gt.asarray(np.arange(64.0), device=device)

    def work(start):
        return [gt.threshold(shared[start:], 31.5).to_numpy().sum() for _ in range(20)]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[32] * 20] * 8


def test_an_idle_library_hands_memory_back():
    source = np.zeros(4)
    alive, exported = weakref.ref(source), np.from_dlpack(gt.asarray(source))
    del source, exported
    deadline = time.monotonic() + 30
    while alive() is not None and time.monotonic() < deadline:
        time.sleep(0.005)
    assert alive() is None


@pytest.mark.parametrize("ending", ["", "sys.exit(0)", "raise SystemExit"])
def test_exit_with_everything_alive_and_busy(run_python, device, ending):
    code = f"""
        import atexit, sys, threading, time
        atexit.register(lambda: print(gt.sigmoid(np.zeros(1)).item()))  # runs after gotensor's own
        import numpy as np, gotensor as gt

        def churn():
            while True:
                np.from_dlpack(gt.asarray(np.ones(8))[1:])
                gt.sigmoid(gt.asarray(np.ones(20_000), device={device!r}))

        borrowed = gt.asarray(np.ones(8))
        cycle = [borrowed, borrowed.__dlpack__(), np.from_dlpack(borrowed), gt.zeros(3, device={device!r})]
        cycle.append(cycle)
        for _ in range(3):
            threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.1)
        {ending}
    """
    done = run_python(code, cuda=device != "cpu")
    assert (done.stdout, done.stderr) == ("0.5\n", "")


def test_ctrl_c(run_python):
    run_python("""
        import os, signal, threading
        import gotensor as gt

        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        x = gt.zeros(1 << 22)
        for _ in range(5):
            try:
                threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    gt.sigmoid(x)
            except KeyboardInterrupt:
                assert gt.sigmoid(x)[-1].item() == 0.5
        del x
        assert gt.memory_stats()["live_bytes"] == 0
    """)


def test_address_space_limit(run_python):
    code = """
        import resource
        import numpy as np, pytest, gotensor as gt

        MIB = 1 << 20
        gt.sigmoid(gt.zeros(MIB))
        gt.empty_cache()
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 600 * MIB,) * 2)

        one = np.ones((1, 1), np.float32)
        endless = np.broadcast_to(one, (1 << 40, 1))
        for request in (
            lambda: gt.empty(1024 * MIB, "uint8"),
            lambda: gt.zeros(1 << 40),
            lambda: gt.zeros(1 << 30, "string"),
            lambda: gt.sigmoid(endless),
            lambda: gt.reduce_max(np.ones(2), [0, 1 << 40]),
            lambda: gt.detect(one, [0], 0.5, rows=1 << 40),
            lambda: gt.copy_rows(endless, [[0, 1 << 40]]),
            lambda: gt.windows([1], [0, 1], 1 << 40),
            lambda: gt.create_seq_ids(1 << 40, 1, "int64"),
        ):
            with pytest.raises(MemoryError):
                request()
            assert gt.sigmoid(gt.zeros(2)).tolist() == [0.5, 0.5]

        gt.empty(200 * MIB, "uint8")
        assert gt.memory_stats()["cached_bytes"] >= 200 * MIB
        assert gt.empty(450 * MIB, "uint8").size  # fits only once the cache has been given up
    """
    run_python(code, env=STEADY_ADDRESS_SPACE)


@pytest.mark.slow
def test_more_than_2_to_the_31_elements():
    count = 2**31 + 5
    x = gt.zeros(count, "float16")
    x[-2] = 1
    mask = gt.threshold(x, 0.5)
    assert gt.row_ranges(mask).tolist() == [[count - 2, count - 1]]
    assert gt.filter_rows(x, mask).tolist() == [1]
    assert gt.reduce_argmax(x, np.broadcast_to(np.int8(0), count)).tolist() == [count - 2]
    del mask
    assert gt.sigmoid(x)[-3:].astype("float32").tolist() == pytest.approx([0.5, 0.731, 0.5], abs=1e-3)


OTHER_LIBRARY = """package main

import "C"
import "runtime"

//export Churn
func Churn(n C.int) C.int {
	done := make(chan int)
	go func() { done <- len(make([]byte, n)) }()
	runtime.GC()
	return C.int(<-done)
}

func main() {}
"""


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go, to build a second library")
@pytest.mark.parametrize("other_first", [True, False])
def test_beside_a_second_go_library(run_python, tmp_path, other_first):
    (tmp_path / "other.go").write_text(OTHER_LIBRARY)
    subprocess.run(
        ["go", "build", "-buildmode=c-shared", "-o", "other.so", "other.go"], cwd=tmp_path, check=True
    )
    run_python(f"""
        import ctypes, faulthandler
        from concurrent.futures import ThreadPoolExecutor
        import gotensor as gt

        if not {other_first}:
            gt.zeros(1)
        other = ctypes.CDLL({str(tmp_path / "other.so")!r}, ctypes.RTLD_GLOBAL)
        faulthandler.disable()
        faulthandler.enable()

        def work(size):
            texts = gt.asarray(["x" * 1000] * 1000)  # enough garbage to keep our collector running too
            return other.Churn(size), gt.sigmoid(gt.zeros(size))[-1].item(), len(texts)

        sizes = range(1 << 20, (1 << 20) + 100)
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, sizes)) == [(size, 0.5, 1000) for size in sizes]
    """)
