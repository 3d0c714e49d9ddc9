"""__cuda_array_interface__, in both directions."""

import contextlib
import sys

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, place, random_values, with_interface
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import BFLOAT16, DTYPES

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def offer(cuda):
    """Offers VALUES on the GPU, with any entries changed."""
    memory = place(VALUES, cuda)

    def offer(skip=0, readonly=False, **entries):
        usual = {"shape": (3, 4), "typestr": "<f4", "data": (memory.data_ptr + skip, readonly)}
        return with_interface(**usual | entries)

    yield offer
    gt.synchronize()


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != BFLOAT16], ids=str)
def test_export_and_import(cuda, dtype):
    tensor, size = place(random_values((3, 4), dtype), cuda), dtype.itemsize
    for view, strides in ((tensor, None), (tensor[::-1, ::2], (-4 * size, 2 * size)), (tensor[1, 1], None)):
        entries = view.__cuda_array_interface__
        assert entries == {
            "version": 3,
            "shape": view.shape,
            "typestr": dtype.str,
            "data": (view.data_ptr, False),
            "strides": strides,
            "stream": None,
        }
        imported = gt.asarray(with_interface(**entries))
        assert (imported.device, imported.data_ptr) == (cuda, view.data_ptr)
        assert_same(imported, view)
    assert tensor[:0].__cuda_array_interface__["data"] == (0, False)


def test_only_what_the_interface_can_describe_has_it(device):
    assert hasattr(gt.zeros(1, device=device), "__cuda_array_interface__") == (device != "cpu")
    assert not hasattr(gt.zeros(1, "bfloat16", device), "__cuda_array_interface__")


def test_read_only_goes_both_ways(offer):
    tensor = gt.from_cupy(offer(readonly=True))
    assert tensor.readonly
    assert tensor.__cuda_array_interface__["data"][1] is True


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"version": 2}, VALUES),
        ({"strides": None, "mask": None, "stream": None}, VALUES),
        ({"shape": [4, 3], "strides": [4, 16], "stream": 1}, VALUES.T),
        ({"shape": (1, 2), "strides": (7, 4), "stream": 2}, VALUES[:1, :2]),
        ({"shape": (0, 2), "strides": (7, 3), "data": (0, False)}, VALUES[:0, :2]),
        ({"shape": (2,), "typestr": ">u1", "skip": 6}, VALUES.view(np.uint8)[0, 6:8]),
        ({"shape": (2,), "typestr": "<u4", "skip": 6}, np.frombuffer(VALUES.tobytes()[6:14], np.uint32)),
    ],
    ids=["version 2", "nones", "lists", "idle stride", "empty", "one byte", "unaligned"],
)
def test_forms_that_are_taken(offer, entries, expected):
    assert_same(gt.asarray(offer(**entries)), expected)


@pytest.mark.parametrize(
    ("entries", "error", "cause"),
    [
        ({"stream": 0}, ValueError, "stream is 0"),
        ({"mask": object()}, ValueError, "has a mask"),
        ({"shape": (2,), "strides": (6,)}, (ValueError, BufferError), "stride of axis 0 is 6 bytes"),
        ({"strides": (4,)}, (ValueError, BufferError), "1 strides for 2 axes"),
        ({"strides": ()}, (ValueError, BufferError), "0 strides for 2 axes"),
        ({"shape": (-1,)}, (ValueError, BufferError), "has a negative length"),
        ({"data": (0, False)}, (ValueError, BufferError), "the data pointer is null"),
        ({"data": 4096}, ValueError, "data is 4096"),
        ({"data": (VALUES.ctypes.data, False)}, (ValueError, BufferError), "no GPU can reach the pointer"),
        ({"typestr": ">f4"}, TypeError, "dtype >f4 is not"),
        ({"typestr": "<V2"}, TypeError, "V2 is not"),
        ({"typestr": "<c8"}, TypeError, "dtype complex64 is not"),
        ({"typestr": "<U1"}, TypeError, "string is not a numeric"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_refusals_hold_no_reference(offer, entries, error, cause):
    source = offer(**entries)
    before = sys.getrefcount(source)
    with pytest.raises(error, match=cause):
        gt.asarray(source)
    gt.synchronize()
    assert sys.getrefcount(source) == before


def test_the_source_lives_as_long_as_the_storage(offer):
    source = offer()
    before = sys.getrefcount(source)
    view = gt.asarray(source)[1]
    gt.synchronize()
    assert sys.getrefcount(source) == before + 1
    del view
    gt.synchronize()
    assert sys.getrefcount(source) == before


def test_dlpack_is_preferred_and_a_producer_that_cannot_export_passes(cuda, offer):
    def refuse(**_):
        raise BufferError("not this way")

    source, other = offer(), gt.zeros(1, device=cuda)
    source.__dlpack__, source.__dlpack_device__ = other.__dlpack__, other.__dlpack_device__
    assert gt.asarray(source).data_ptr == other.data_ptr
    source.__dlpack__ = refuse
    assert_same(gt.asarray(source), VALUES)


def test_the_driver_says_which_device(sim):
    source = with_interface(shape=(1,), typestr="<f4", data=(sim.malloc(4, device=1), False))
    assert gt.asarray(source).device == "cuda:1"


numbers = st.integers(-8, 8) | st.sampled_from([2**31, 2**62, 2**63, -(2**63), 2**64, 2**70])
leaves = (
    st.none() | st.booleans() | numbers | st.floats() | st.text("<>|fiuVOUb1248,", max_size=4) | st.binary()
)
rubbish = leaves | st.lists(numbers | leaves, max_size=3).map(tuple) | st.lists(numbers, max_size=3)


@settings(max_examples=settings().max_examples * 8)
@given(
    changes=st.dictionaries(
        st.sampled_from(["version", "shape", "typestr", "strides", "mask"]), rubbish, max_size=2
    ),
    data=st.none() | rubbish,
    stream=st.none()
    | rubbish.filter(lambda value: not isinstance(value, int) or value < 3),  # no made-up handle
    missing=st.sampled_from([None] * 6 + ["version", "shape", "typestr", "data"]),
)
def test_any_dict_is_refused_or_described_soundly(offer, changes, data, stream, missing):
    source = offer(stream=stream, **changes, **{} if data is None else {"data": data})
    entries = source.__cuda_array_interface__
    entries.pop(missing, None)
    before, tensor = sys.getrefcount(source), None
    with contextlib.suppress(TypeError, ValueError, BufferError, OverflowError, MemoryError):
        tensor = gt.asarray(source, copy=False)  # so that nothing reads the made-up extent
    if tensor is not None:
        shape = entries["shape"]
        assert tensor.shape == (tuple(shape) if np.iterable(shape) else (shape,))
        assert tensor.dtype == np.dtype(entries["typestr"])
        assert not tensor.size or tensor.data_ptr == entries["data"][0]
    del tensor
    gt.synchronize()
    assert sys.getrefcount(source) == before
