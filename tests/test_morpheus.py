"""NVIDIA Morpheus's test values and model outputs, where they are at hand, and the faults of its tensor."""

import json
from pathlib import Path

import gotensor as gt
import numpy as np
import pytest
import reference
from arrays import assert_same, place, random_values
from calls import operation

pytestmark = pytest.mark.simd
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the Morpheus reference data is not in ../shared/data"
)


@needs_data
def test_the_values_of_morpheus_own_tests(device):
    cases = json.loads((DATA / "morpheus_vectors.json").read_text())["cases"]
    assert len(cases) == 40
    for case in cases:
        expected = np.array(case["expected"]["values"], case["expected"]["dtype"])
        if given := case.get("input"):
            values = np.array(given["values"], given["dtype"])
            x = place(values, device, "column-major" if given["order"] == "F" else "compact")
            result = operation(case["op"])(x, **case["args"])
        else:
            result = operation(case["op"])(**case["args"], device=device)
        expected = expected if expected.size else expected.reshape(0, 2)
        np.testing.assert_array_equal(result.to_numpy(), expected, err_msg=case["name"], strict=True)


@needs_data
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("sid_logits_dense", (1294, 456)),
        ("sid_logits", (101, 80)),
        ("abp_predictions", (188, 1)),
        ("phishing_logits", None),
    ],
)
def test_the_main_job_on_real_scores(device, name, counts):
    scores = np.loadtxt(DATA / f"{name}.csv", np.float32, delimiter=",", ndmin=2)
    logits, flagged = place(scores, device), (scores > 0).any(axis=1)
    probs = gt.sigmoid(gt.reduce_max(logits, gt.create_seq_ids(*scores.shape, device=device)))
    keep = gt.threshold(probs, 0.5, by_row=True)
    ranges = gt.row_ranges(keep)
    hits = gt.copy_rows(probs, ranges)
    assert_same(
        (keep, ranges, hits), (flagged, reference.row_ranges(flagged), reference.sigmoid(scores[flagged]))
    )
    assert counts in (None, (len(hits), len(ranges)))
    assert_same(gt.filter_rows(*gt.detect(logits, None, 0.5)), hits)


# Each test below is a fault of Morpheus's RMMTensor or MatxUtil. Its launch for each range or output row is in
# test_large_inputs.py, and its from_cupy and its exported stream are in test_cupy.py and test_cuda_interface.py.

TABLE = np.arange(24, dtype=np.float32).reshape(6, 4)


@pytest.mark.parametrize("dtype", reference.FLOATS, ids=str)
def test_strides_and_16_bit_floats_are_honoured(device, dtype):
    values = TABLE.astype(dtype)
    view, twin = place(values, device)[::-2, 1:], values[::-2, 1:]
    assert_same(view.astype("int32"), twin.astype(np.int32))
    assert_same(gt.sigmoid(view), reference.sigmoid(twin))
    assert_same(gt.transpose(view), twin.T)


def test_counts_and_offsets_are_64_bit():
    tensor = gt.empty((2**16 + 1, 2**16), "uint8")  # only the pages that are touched take memory
    tensor[-1, -2:] = [5, 6]
    assert (tensor.size, tensor[-1].data_ptr - tensor.data_ptr) == (2**32 + 2**16, 2**32)
    tensor[0, -2:] = [1, 2]
    corners = tensor[:: 2**16, -2:]
    assert gt.transpose(corners).astype("float32").tolist() == [[1, 5], [2, 6]]
    assert gt.take_rows(tensor.reshape(-1), [2**32 + 2**16 - 1]).tolist() == [6]


def test_slice_checks_its_bounds(device):
    with pytest.raises(IndexError, match="axis 0 has bounds"):
        place(TABLE, device)[:3].slice((0, 0), (4, 4))


def test_reshape_keeps_the_offset_and_renews_the_strides(device):
    tensor = place(TABLE, device)
    assert_same(tensor[2:].reshape((2, 8)), TABLE[2:].reshape(2, 8))
    assert_same(tensor[2:].T.reshape((2, 8)), TABLE[2:].T.reshape(2, 8))


def test_a_copy_holds_only_the_viewed_elements(device):
    parent = gt.zeros((1000, 1000), device=device)
    before = gt.memory_stats(device)["live_bytes"]
    corner = parent[:2, :2].copy()
    assert corner.nbytes <= gt.memory_stats(device)["live_bytes"] - before <= 4096


@pytest.mark.parametrize("layout", ["compact", "column-major"])
def test_copy_rows_with_several_columns(device, layout):
    values = random_values((6, 4), "float32")
    assert_same(gt.copy_rows(place(values, device, layout), [[4, 6], [1, 2]]), values[[4, 5, 1]])


def test_gaps_in_the_ids_hold_the_identity(device):
    result = gt.reduce_max(place(TABLE[:3, 0], device), [10, 10, 12], rows=4)
    assert result.tolist() == [4, -np.inf, 8, -np.inf]


def test_unsorted_ids_do_not_overwrite(device):
    with pytest.raises(ValueError, match="never decrease, but row 2 holds"):
        gt.reduce_max(place(TABLE[:3], device), [0, 1, 0], rows=2)
