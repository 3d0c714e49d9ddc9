"""The job that gotensor is for: from real CuPy, through the shipped machine code, and back in the same memory."""

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import assert_same
from test_morpheus import DATA

# Each file's share of rows that are all NaN, and the mean of its logits.
FILES = {"sid_logits": (0.9, -3), "sid_logits_dense": (0, -4)}


@pytest.fixture(params=FILES)
def scores(request):
    """A detector's logits, or where those are absent, random ones that are like them."""
    if DATA.is_dir():
        return np.loadtxt(DATA / f"{request.param}.csv", np.float32, delimiter=",")
    (missing, mean), random = FILES[request.param], np.random.default_rng(9)
    scores = random.normal(mean, 3, (2000, 10)).astype(np.float32)
    scores[random.random(2000) < missing] = np.nan
    return scores


def five_steps(logits, seq_ids):
    probs = gt.sigmoid(gt.reduce_max(logits, seq_ids))
    return gt.copy_rows(probs, gt.row_ranges(gt.threshold(probs, 0.5, by_row=True)))


def fused(logits, seq_ids):
    return gt.filter_rows(*gt.detect(logits, seq_ids, 0.5))


@pytest.mark.parametrize("job", [five_steps, fused])
@pytest.mark.parametrize("windows", [1, 2], ids="{} a segment".format)
def test_from_cupy_and_back(cupy, scores, job, windows):
    with cupy.cuda.Stream(non_blocking=True):
        logits = cupy.asarray(scores / 2) * 2  # the output of a kernel that is still queued
        tensor = gt.from_cupy(logits)
        hits = job(tensor, cupy.arange(len(scores)) // windows)
        rows = hits.to_cupy()
        assert (tensor.data_ptr, rows.data.ptr) == (logits.data.ptr, hits.data_ptr)
        flagged = int((rows > 0.5).any(axis=1).sum())
        highest = scores.reshape(-1, windows, 10).max(axis=1)
        expected = highest[(highest > 0).any(axis=1)]
        assert_same(rows.get(), reference.sigmoid(expected))
    assert flagged == len(expected) > 0


@pytest.mark.parametrize("arch", [75, 80, 90])
def test_each_architectures_machine_code_runs(sim, cupy, run_python, arch):
    done = run_python(
        """
        import cupy, gotensor as gt
        from sim import Sim
        x = cupy.zeros(64, "float32")
        with Sim().counting() as change:
            assert gt.sigmoid(x).to_cupy().tolist() == [0.5] * 64
        print(cupy.cuda.Device().compute_capability, change["instructions"])
        """,
        cuda=True,
        env={"GOTENSOR_SIM_ARCH": str(arch)},
    )
    capability, instructions = map(int, done.stdout.split())
    assert capability == arch
    assert instructions > 0 and instructions % 32 == 0
