"""Pickles: every protocol, stored samples, and damage."""

import pickle
from pathlib import Path

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, place
from calls import data, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import DTYPES

FIXTURES = Path(__file__).parent / "fixtures"
SAMPLE = np.array([[0, 1, 2], [3, 4, 100]])
TEXTS = [["", "a\0"], ["naïve", "🙂"]]


@given(x=data(DTYPES, shapes()), protocol=st.integers(0, pickle.HIGHEST_PROTOCOL))
def test_round_trip(device, x, protocol):
    restored = pickle.loads(pickle.dumps(x.on(device), protocol))
    assert_same(restored, x.values)
    assert (restored.device, restored.is_compact, restored.readonly) == (device, True, False)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_strings(protocol):
    for tensor in (gt.asarray(TEXTS).T, gt.asarray("one"), gt.zeros((0, 2), "string")):
        restored = pickle.loads(pickle.dumps(tensor, protocol))
        assert (restored.shape, restored.dtype, restored.tolist()) == (
            tensor.shape,
            tensor.dtype,
            tensor.tolist(),
        )


def test_a_view_pickles_only_its_elements(device):
    assert len(pickle.dumps(gt.zeros(100_000, device=device)[::50_000])) < 300


def test_out_of_band(device):
    tensor, buffers = place(np.arange(1000.0), device), []
    header = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    assert len(header) < 300
    restored = pickle.loads(header, buffers=buffers)
    assert (restored.data_ptr == tensor.data_ptr) == (device == "cpu")
    # As a network layer might hand the bytes over: read-only, or at an odd address.
    for received in (bytes(buffers[0]), memoryview(bytearray(b"?") + buffers[0])[1:]):
        restored = pickle.loads(header, buffers=[received])
        assert_same(restored, tensor)
        assert (restored.device, restored.readonly) == (device, False)


def test_a_cuda_tensor_keeps_its_device_number(cuda, all_devices):
    assert pickle.loads(pickle.dumps(gt.zeros(1, device=all_devices[-1]))).device == all_devices[-1]


# These samples were written by the first release. They must open for ever, so never write them again.


@pytest.mark.parametrize("protocol", [2, 5])
def test_stored_samples_of_format_1(protocol):
    stored = pickle.loads((FIXTURES / f"format1-protocol{protocol}.pickle").read_bytes())
    for dtype in DTYPES:
        assert_same(stored[dtype.name], SAMPLE.astype(dtype))
    assert_same((stored["scalar"], stored["empty"]), (np.float32(1.5), np.zeros((0, 3), np.int8)))
    assert stored["string"].tolist() == TEXTS


def test_a_stored_cuda_sample_of_format_1(cuda):
    stored = pickle.loads((FIXTURES / "format1-cuda.pickle").read_bytes())
    assert (stored.device, stored.tolist()) == (cuda, SAMPLE.tolist())


def test_a_later_format_is_named():
    restore, (_, *fields) = gt.zeros(1).__reduce_ex__(4)
    with pytest.raises(ValueError, match="format 2"):
        restore(2, *fields)


integers = st.integers(-2, 8) | st.sampled_from([2**31, 2**62, 2**63, 2**64, -(2**63)])
rubbish = st.one_of(
    st.none(),
    st.floats(),
    integers,
    st.binary(max_size=50),
    st.text(max_size=4),
    st.lists(integers, max_size=4).map(tuple),
    st.lists(st.text(max_size=2) | integers, max_size=5),
    st.sampled_from(
        ["string", "bool", "int8", "float64", "complex64", "O", ">i4", "V4", "cuda:99", (1,) * 40]
    ),
)


@settings(max_examples=settings().max_examples * 8)
@given(source=st.sampled_from([SAMPLE.astype("int32"), TEXTS, []]), drawn=st.data())
def test_damaged_fields_raise_or_give_a_sound_tensor(source, drawn):
    # The fields are damaged, not the bytes: arbitrary pickle bytes can run anything.
    restore, fields = gt.asarray(source).__reduce_ex__(4)
    fields, position = list(fields), drawn.draw(st.integers(0, len(fields)))
    fields[position : position + 1] = drawn.draw(st.tuples(rubbish) | st.lists(rubbish, max_size=2))
    try:
        tensor = restore(*fields)
    except (TypeError, ValueError, OverflowError, gt.CudaError):
        return
    payload = fields[-1]
    assert (
        tensor.to_numpy().tobytes() == payload if isinstance(payload, bytes) else tensor.size == len(payload)
    )
