"""A forked child gets a Go runtime of its own, and never hangs in its parent's."""

import textwrap

import pytest

PRELUDE = """
import os, signal, sys, threading, traceback, warnings
import numpy as np
import gotensor as gt

warnings.filterwarnings("ignore", "This process .* is multi-threaded")

def in_child(work):
    pid = os.fork()
    if pid == 0:
        signal.alarm(60)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0

def raises(error, words, call, *args):
    try:
        call(*args)
    except error as raised:
        assert words in str(raised), raised
    else:
        raise AssertionError(f"{call} did not raise")

values = np.arange(400_000, dtype=np.float32).reshape(-1, 4)
ids = np.arange(len(values)) // 2
owned, borrowed = gt.asarray(values, copy=True), gt.asarray(values)

def compute():
    for inherited in (owned, borrowed):
        assert np.array_equal(gt.reduce_max(inherited, ids), values[1::2])
"""


@pytest.fixture
def run_forking(run_python):
    return lambda code, **options: run_python(PRELUDE + textwrap.dedent(code), **options)


def test_200_forks_while_other_threads_are_inside(run_forking):
    run_forking(
        """
        busy = threading.Event()
        def keep_busy():
            while not busy.is_set():
                compute()
                np.from_dlpack(gt.sigmoid(values[:8]))
        threads = [threading.Thread(target=keep_busy) for _ in range(2)]
        for fork in range(200):
            if fork == 100:
                for thread in threads:
                    thread.start()
            in_child(compute)
        busy.set()
        for thread in threads:
            thread.join()
        """,
        timeout=300,
    )


def test_grandchildren_work_too(run_forking):
    run_forking("""
        def descend(generations):
            compute()
            if generations:
                in_child(lambda: descend(generations - 1))
        descend(4)
    """)


def test_child_borrows_inherited_memory_and_keeps_the_thread_count(run_forking):
    run_forking("""
        gt.set_num_threads(3)
        exported = np.from_dlpack(gt.sigmoid(owned))
        def work():
            global owned, exported
            view = owned[2:4]
            del owned, exported
            assert gt.memory_stats() == {"live_bytes": 0, "cached_bytes": 0}
            view[0] = -1
            gt.zeros(values.shape)
            assert view.tolist() == [[-1] * 4, [12, 13, 14, 15]]
            assert gt.get_num_threads() == 3
        in_child(work)
        compute()
    """)


def test_what_cannot_be_inherited_names_spawn(run_forking):
    run_forking("""
        texts, scattered = gt.asarray(["a"]), gt.from_buffers([bytearray(4)], 1, "int32")
        def work():
            raises(RuntimeError, "spawn", texts.tolist)
            raises(RuntimeError, "spawn", scattered.gather)
            assert gt.asarray(["b"]).tolist() == ["b"]
        in_child(work)
    """)


def test_cuda_after_the_parent_used_it_names_spawn(run_forking, cuda):
    code = """
        on_gpu = owned[:4].to("cuda")
        def work():
            raises(gt.CudaError, "spawn", gt.sigmoid, on_gpu)
            raises(gt.CudaError, "spawn", gt.zeros, 1, "int8", "cuda")
            assert not gt.cuda_available()
            compute()
        in_child(work)
    """
    run_forking(code, cuda=True)


def test_cuda_works_in_a_child_if_the_parent_never_used_it(run_forking, cuda):
    code = """
        def work():
            assert np.array_equal(owned[:4].to("cuda").to_numpy(), values[:4])
        in_child(work)
    """
    run_forking(code, cuda=True)


def test_failed_restart_names_spawn(run_forking):
    run_forking("""
        import resource
        def work():
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
            raises(RuntimeError, "spawn", gt.sigmoid, owned)
        in_child(work)
    """)


def test_multiprocessing_pool(run_forking):
    run_forking("""
        import multiprocessing
        def row(index):
            return owned[index].astype("int32")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert np.array_equal(gt.concat(pool.map(row, range(8))), np.arange(32))
    """)


def test_torch_data_loader(run_forking):
    pytest.importorskip("torch")
    run_forking("""
        import torch
        class Rows(torch.utils.data.Dataset):
            def __len__(self):
                return 16
            def __getitem__(self, index):
                return gt.threshold(owned[index], 30.5).to_torch()
        loader = torch.utils.data.DataLoader(Rows(), 4, num_workers=2, multiprocessing_context="fork")
        assert np.array_equal(torch.cat(list(loader)), values[:16] > 30.5)
    """)


def test_a_child_keeps_the_cache_limit(run_python):
    run_python("""
        import os
        import gotensor as gt
        from gotensor._system import set_cache_limit

        set_cache_limit(0)
        if os.fork() == 0:
            gt.empty(1 << 22)
            os._exit(gt.memory_stats()["cached_bytes"] > 0)
        assert os.wait()[1] == 0
    """)
