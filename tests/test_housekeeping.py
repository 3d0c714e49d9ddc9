"""Memory counts, caches, build information and what an import costs."""

import inspect
import os

import gotensor as gt
import numpy as np
import pytest

MEBIBYTE = 1 << 20


def test_live_bytes_follow_the_last_view_and_the_cache_can_be_emptied(device):
    before = gt.memory_stats(device)["live_bytes"]
    view = gt.zeros(4 * MEBIBYTE, "uint8", device)[:1]
    assert 4 * MEBIBYTE <= gt.memory_stats(device)["live_bytes"] - before <= 5 * MEBIBYTE
    del view
    stats = gt.memory_stats(device)
    assert stats["live_bytes"] == before
    assert stats["cached_bytes"] >= 4 * MEBIBYTE
    gt.empty_cache()
    assert before or gt.memory_stats(device) == {"live_bytes": 0, "cached_bytes": 0}


def test_borrowed_memory_is_not_counted():
    before = gt.memory_stats()["live_bytes"]
    borrowed = gt.asarray(bytearray(MEBIBYTE))
    assert (borrowed.nbytes, gt.memory_stats()["live_bytes"]) == (MEBIBYTE, before)


def test_cuda_is_available(cuda):
    assert gt.cuda_available() is True
    assert cuda in gt.cuda_devices()


def test_build_info():
    info = gt.build_info()
    assert info["version"] == gt.__version__
    assert info["simd"] in ("avx512", "avx2", "none")
    built_for = os.environ.get("GOTENSOR_CUDA_ARCHS") or "75,80,90,100,120"  # a quick build may choose fewer
    assert {f"sm_{arch}" for arch in built_for.split(",")} <= set(info["cuda_archs"])


def test_the_module_prints_the_build_and_the_devices(device, run_python):
    code = "import runpy; runpy.run_module('gotensor', run_name='__main__')"
    printed = run_python(code, cuda=device != "cpu", env={"GOTENSOR_SIMD": "none"}).stdout
    assert gt.__version__ in printed
    assert "none" in printed
    assert ("cuda:0" in printed) == (device != "cpu")


def test_nothing_optional_is_loaded_unasked(run_python):
    run_python("""
        import sys, gotensor as gt

        assert "libgotensor" not in open("/proc/self/maps").read()
        repr(gt.sigmoid([1.0]))
        assert not {"cupy", "torch", "jax", "dask", "numba"} & sys.modules.keys()
    """)


@pytest.mark.parametrize("owner", [gt, gt.Tensor, gt.ScatteredTensor], ids=lambda owner: owner.__name__)
def test_everything_public_is_documented(owner):
    names = [name for name in getattr(owner, "__all__", dir(owner)) if not name.startswith("_")]
    members = {name: member for name in names if not isinstance(member := getattr(owner, name), np.dtype)}
    assert [name for name, member in members.items() if not inspect.getdoc(member)] == []
