"""The library leaves the program that hosts it alone: its signals, its names, its limits and its exit."""

import re
import resource
import subprocess
import sys
import threading
import time

import gotensor as gt
from c_programs import build_and_run
from environment import TESTS


def test_the_first_call_without_address_space(run_python):
    run_python("""
        import resource
        import pytest, gotensor as gt

        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        _, hard = resource.getrlimit(resource.RLIMIT_AS)
        for megabytes in (300, 700, 1200):
            resource.setrlimit(resource.RLIMIT_AS, (in_use + (megabytes << 20), hard))
            with pytest.raises(MemoryError, match="address space"):
                gt.zeros(2)
            assert not gt.cuda_available()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (1800 << 20), hard))
        assert gt.sigmoid(gt.zeros(1 << 20))[-1].item() == 0.5
    """)


def test_the_first_call_with_no_room_for_the_library(run_python):
    run_python("""
        import resource
        import pytest, gotensor as gt

        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (1 << 20),) * 2)
        with pytest.raises(MemoryError, match="address space"):
            gt.zeros(2)
    """)


def test_a_c_program_keeps_its_signals_and_names(tmp_path):
    assert build_and_run(TESTS / "c/host_test.c", tmp_path, "cpu", "-std=gnu11") == "passed\n"


def test_only_gt_names_are_exported():
    listed = subprocess.run(["nm", "-D", "--defined-only", gt.get_library()], capture_output=True, text=True)
    names = re.findall(r"\S+$", listed.stdout, re.MULTILINE)
    assert "gt_sigmoid" in names
    assert [name for name in names if not name.startswith("gt_")] == []


def test_signal_masks_hold(run_python):
    run_python("""
        import os, signal
        from concurrent.futures import ThreadPoolExecutor
        import gotensor as gt

        blocked = {signal.SIGCHLD, signal.SIGURG, signal.SIGPROF, signal.SIGUSR1}

        def mask_after_calls():
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            gt.sigmoid(gt.zeros(1 << 20))
            gt.empty_cache()
            return signal.pthread_sigmask(signal.SIG_BLOCK, ())

        assert mask_after_calls() == blocked
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(mask_after_calls).result() == blocked
    """)


def test_a_small_call_does_not_wait_for_a_large_one():
    small, large, done = gt.zeros((4, 4)), gt.zeros(1 << 22, "float64"), threading.Event()

    def work():
        while not done.is_set():
            gt.sigmoid(large, out=large)

    def sleeps():
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

    interval, thread, waits = sys.getswitchinterval(), threading.Thread(target=work), 0
    sys.setswitchinterval(1000)  # so this thread never sleeps for the GIL in mid-step
    thread.start()
    try:
        for _ in range(60):
            time.sleep(0.002)
            before = sleeps()
            small[1]
            waits += sleeps() > before
    finally:
        done.set()
        sys.setswitchinterval(interval)
        thread.join()
    assert waits < 6


def test_an_exit_hook_from_before_the_import_gets_its_arrays_back(run_python):
    done = run_python("""
        import atexit, weakref

        @atexit.register
        def use_gotensor():
            arrays = [np.zeros(4) for _ in range(3)]
            alive = [weakref.ref(array) for array in arrays]
            gt.sigmoid(arrays[0]), gt.asarray(arrays[1]), np.from_dlpack(gt.asarray(arrays[2]))
            del arrays
            gt.synchronize()
            print([reference() for reference in alive])

        import numpy as np, gotensor as gt
    """)
    assert (done.stdout, done.stderr) == ("[None, None, None]\n", "")
