"""What gotensor makes of DLPack records that are built by hand."""

import math

import dlpack
import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, each_dtype, place
from dlpack import Loan, Producer
from hypothesis import given, settings
from hypothesis import strategies as st

VALUES = np.arange(24, dtype=np.float32)
each_kind = pytest.mark.parametrize("versioned", [False, True], ids=["legacy", "versioned"])


@pytest.fixture
def lend(device):
    """Lends VALUES from the device, as any shape."""
    memory = place(VALUES, device)

    def lend(shape=(24,), strides=None, dtype="float32", skip=0, **fields):
        fields = {"device_type": memory.__dlpack_device__()[0]} | fields
        return Loan(fields.pop("data", memory.data_ptr + skip), shape, dtype, strides, **fields)

    yield lend
    gt.synchronize()


def deletions(loan):
    gt.synchronize()
    return loan.deletions


@each_kind
@pytest.mark.parametrize("take", [gt.from_dlpack, gt.asarray])
def test_the_deleter_runs_once_after_the_last_view_and_export(lend, versioned, take):
    loan = lend(versioned=versioned)
    tensor = take(loan.capsule)
    assert (tensor.data_ptr, tensor.readonly, loan.used) == (loan.record.data, False, True)
    with pytest.raises(BufferError, match="has been used already"):
        take(loan.capsule)
    holders = [tensor[3:].__dlpack__(), tensor.T]
    del tensor
    while holders:
        assert deletions(loan) == 0
        holders.pop()
    assert deletions(loan) == 1


def test_a_borrowed_host_array_goes_back_at_once():
    loan = Loan(VALUES.ctypes.data, (24,), "float32")
    gt.sigmoid(gt.from_dlpack(loan.capsule))
    assert loan.deletions == 1


@each_kind
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"shape": (2, 3, 4)}, VALUES.reshape(2, 3, 4)),
        ({"shape": (3,), "byte_offset": 8}, VALUES[2:5]),
        ({"shape": None, "byte_offset": 4}, VALUES[1]),
        ({"shape": (3, 2), "strides": (0, -3), "skip": 20}, np.float32([[5, 2]] * 3)),
        ({"shape": (3,), "strides": (2**62 - 1,), "skip": 20}, VALUES[5:2:-1]),
        ({"shape": (1, 2), "strides": (2**61, 1)}, VALUES[None, :2]),
        ({"shape": (0, 2), "strides": (-(2**63), 2**61), "data": 3}, np.zeros((0, 2), np.float32)),
        ({"shape": (0,), "data": None}, VALUES[:0]),
        ({"minor": 99}, VALUES),
    ],
    ids=[
        "no strides",
        "offset",
        "0-d",
        "backwards",
        "CuPy's -1",
        "idle stride",
        "empty",
        "null",
        "later minor",
    ],
)
def test_layouts(lend, versioned, fields, expected):
    loan = lend(versioned=versioned, **fields)
    assert_same(gt.from_dlpack(loan.capsule).copy(), expected)
    assert deletions(loan) == 1


@each_dtype
def test_each_dtype(lend, dtype):
    assert gt.from_dlpack(lend((2,), dtype=dtype).capsule).dtype == dtype


@each_kind
def test_the_deleter_may_be_null(lend, versioned):
    assert_same(gt.from_dlpack(lend(versioned=versioned, deleter=dlpack.Deleter()).capsule), VALUES)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"major": 2, "shape": None, "ndim": 5}, "is DLPack 2"),
        ({"major": 0}, "is DLPack 0"),
        ({"lanes": 4}, "no dtype .* 4 lanes"),
        ({"lanes": 0}, "no dtype .* 0 lanes"),
        ({"code": 3}, "no dtype for DLPack type code 3"),
        ({"code": 2, "bits": 8}, "type code 2, of 8 bits"),
        ({"code": 6, "bits": 1}, "type code 6, of 1 bits"),
        ({"device_type": 10}, "neither the host nor a CUDA device"),
        ({"ndim": -1}, "has -1 axes"),
        ({"shape": (1,) * 33}, "has 33 axes"),
        ({"shape": None, "ndim": 2}, "2 axes and no shape"),
        ({"shape": (2, -1)}, "has a negative length"),
        ({"data": None}, "the data pointer is null"),
    ],
    ids=str,
)
def test_a_rejected_capsule_stays_the_producers(lend, fields, cause):
    loan = lend(**fields)
    with pytest.raises(BufferError, match=cause):
        gt.from_dlpack(loan.capsule)
    assert (loan.used, deletions(loan)) == (False, 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"shape": (2**40, 2**40), "strides": (0, 0)},
        {"shape": (2**40,), "strides": (2**40,)},
        {"shape": (2**40,), "strides": (-(2**20),)},
        {"shape": (2,), "byte_offset": 2**64 - 4},
        {"dtype": "complex64"},
    ],
    ids=str,
)
def test_extents_that_overflow_and_complex_numbers(lend, fields):
    loan = lend(**fields)
    error, cause = (TypeError, "is complex64") if "dtype" in fields else (BufferError, "record is malformed")
    with pytest.raises(error, match=cause):
        gt.from_dlpack(loan.capsule)
    assert (loan.used, deletions(loan)) == (False, 0)


def test_unaligned_data_is_copied(lend):
    loan = lend((3,), (2,), "uint32", skip=2)
    with pytest.raises(BufferError, match="is not aligned for uint32"):
        gt.from_dlpack(loan.capsule, copy=False)
    tensor = gt.from_dlpack(loan.capsule)
    assert_same(tensor, np.frombuffer(VALUES.tobytes()[2:26], np.uint32)[::2])
    del tensor
    assert deletions(loan) == 1


def test_read_only_by_flag_or_by_a_legacy_answer(lend):
    for source in (lend(flags=dlpack.READ_ONLY).capsule, Producer(lend(versioned=False))):
        assert gt.from_dlpack(source).readonly
    assert not gt.from_dlpack(Producer(lend())).readonly


@pytest.mark.parametrize("take", [gt.from_dlpack, gt.asarray])
def test_the_request(device, lend, take):
    stream = None if device == "cpu" else 1
    for copy in (None, False, True):
        producer = Producer(lend())
        assert (take(producer, copy=copy).data_ptr == producer.loan.record.data) == (copy is not True)
        assert producer.requests == [{"stream": stream, "max_version": (1, 3)}]

    class Old(Producer):
        def __dlpack__(self, stream):
            return super().__dlpack__(stream=stream)

    old = Old(lend(versioned=False))
    assert_same(take(old), VALUES)
    assert old.requests == [{"stream": stream}]


def test_from_dlpack_to_another_device(cuda):
    for source, target in ((cuda, "cpu"), ("cpu", cuda)):
        moved = gt.from_dlpack(place(VALUES, source), device=target)
        assert (moved.device, moved.tolist()) == (target, VALUES.tolist())
        with pytest.raises(BufferError, match="a change of device needs a copy"):
            gt.from_dlpack(place(VALUES, source), device=target, copy=False)


def test_pinned_memory_is_host_memory_and_gets_no_stream():
    producer = Producer(Loan(VALUES.ctypes.data, (24,), "float32", device_type=dlpack.CUDA_HOST))
    assert (gt.from_dlpack(producer).device, producer.requests[0]["stream"]) == ("cpu", None)


def test_the_driver_says_where_managed_memory_is(sim):
    loan = Loan(sim.malloc(4, device=1, kind="managed"), (1,), "float32", device_type=dlpack.CUDA_MANAGED)
    assert gt.from_dlpack(loan.capsule).device == "cuda:1"


def test_a_gpu_that_does_not_exist(cuda):
    memory = gt.zeros(1, device=cuda)
    for number in (99, -1):
        loan = Loan(memory.data_ptr, (1,), "float32", device_type=dlpack.CUDA, device_id=number)
        with pytest.raises(
            (gt.CudaError, BufferError), match=rf"no device cuda:{number}|device \(2, {number}\)"
        ):
            gt.from_dlpack(loan.capsule)
        assert not loan.used


def test_an_answer_that_is_no_capsule():
    producer = Producer(Loan(None, (0,), "float32"))
    producer.loan.capsule = b"capsule"
    with pytest.raises((BufferError, TypeError), match="is not a DLPack capsule"):
        gt.from_dlpack(producer)


extremes = st.sampled_from([2**31, 2**32, 2**61, 2**62 - 1, 2**62, 2**63 - 1, -(2**31), -(2**62), -(2**63)])
numbers = st.integers(-1, 4) | st.integers(0, 4) | extremes
FIELDS = {
    "major": st.integers(0, 2),
    "flags": st.integers(0, 2**64 - 1),
    "code": st.integers(0, 20),
    "bits": st.sampled_from([0, 1, 8, 16, 24, 32, 64, 128, 255]),
    "lanes": st.integers(0, 2),
    "device_type": st.integers(-1, 17).filter(lambda kind: kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED)),
    "byte_offset": st.integers(0, 9) | extremes.map(lambda number: number % 2**64),
}


@settings(max_examples=settings().max_examples * 10)
@given(
    axes=st.lists(st.tuples(numbers, numbers), max_size=4),
    has_strides=st.booleans(),
    versioned=st.booleans(),
    changed=st.lists(st.sampled_from(list(FIELDS)), max_size=2),
    drawn=st.data(),
)
def test_any_record_is_refused_or_described_soundly(axes, has_strides, versioned, changed, drawn):
    shape, strides = [axis[0] for axis in axes], [axis[1] for axis in axes] if has_strides else None
    fields = {name: drawn.draw(FIELDS[name]) for name in changed}
    loan = Loan(VALUES.ctypes.data, shape, "float32", strides, versioned=versioned, **fields)
    try:
        tensor = gt.from_dlpack(loan.capsule, copy=False)  # so that nothing reads the made-up extent
    except (BufferError, TypeError, ValueError, MemoryError):
        assert (loan.used, loan.deletions) == (False, 0)
        return
    assert (tensor.shape, tensor.size) == (tuple(shape), math.prod(shape))
    assert min(shape, default=0) >= 0
    if tensor.size:
        reaches = [(length - 1) * stride for length, stride in zip(shape, tensor.strides, strict=True)]
        assert tensor.data_ptr == VALUES.ctypes.data + loan.record.byte_offset
        assert tensor.data_ptr + sum(min(reach, 0) for reach in reaches) > 0
        assert tensor.data_ptr + sum(max(reach, 0) for reach in reaches) < 2**64
    del tensor
    assert loan.deletions == 1
