"""One tensor over several buffers."""

import array
import ctypes
import math
import mmap
import weakref

import gotensor as gt
import numpy as np
import pytest
from arrays import WRITABLE_LAYOUTS, assert_same, place, random_values
from calls import one_of, seeds, shapes
from environment import CUDA
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import BFLOAT16, DTYPES


def cut(content, *positions):
    return [
        bytearray(content[start:stop])
        for start, stop in zip((0, *positions), (*positions, None), strict=True)
    ]


@settings(max_examples=settings().max_examples * 2)
@given(drawn=st.data(), shape=shapes(most=3), dtype=one_of(DTYPES), spare=one_of([0, 0, 1, 9]))
def test_any_sequence_of_calls_matches_a_plain_model(device, drawn, shape, dtype, spare):
    def fresh(size=math.prod(shape)):  # noqa: B008
        return random_values((size,), dtype, "bits", drawn.draw(seeds))

    model, staged, staging, tail = fresh(), None, None, b"\x5a" * spare
    # Cuts inside the tensor, so that no one buffer holds all of it.
    cuts = st.lists(st.integers(1, model.nbytes - 1), min_size=1, max_size=6)
    positions = sorted(drawn.draw(cuts)) if model.nbytes > 1 else []
    positions += positions[-1:] * drawn.draw(st.booleans())  # an empty piece
    buffers = cut(model.tobytes() + tail, *positions)
    scattered = gt.from_buffers(buffers, shape, dtype)
    if not positions:
        assert_same(scattered.gather(), model.reshape(shape))
        return
    for step in drawn.draw(
        st.lists(one_of(["gather", "stale", "set", "flush", "to", "edit", "arrive"]), min_size=3)
    ):
        if step in ("gather", "stale"):
            staging = scattered.gather(sync=step == "gather")
            staged = model.copy() if step == "gather" or staged is None else staged
        elif step == "set":
            data = fresh(drawn.draw(st.integers(0, model.size) | st.just(model.size)))
            shaped = data.reshape(shape) if data.size == model.size else data
            scattered.set(place(shaped, device, drawn.draw(one_of(WRITABLE_LAYOUTS))))
            for copy in (model, staged):
                if copy is not None:
                    copy[: data.size] = data
        elif step == "flush":
            assert scattered.flush() is (staged is not None)
            model = model if staged is None else staged.copy()
        elif step == "to":
            moved = scattered.to(device)
            assert moved.device == device
            assert_same(moved, model.reshape(shape))
            moved[...] = 1
        elif step == "edit" and staged is not None:
            staged = fresh()
            staging.to_numpy()[...] = staged.reshape(shape)
        elif step == "arrive":
            model = fresh()
            for buffer, content in zip(buffers, cut(model.tobytes() + tail, *positions), strict=True):
                buffer[:] = content
        assert b"".join(buffers) == model.tobytes() + tail
        if staged is not None:
            assert_same(staging, staged.reshape(shape))


def test_any_contiguous_buffer_will_do(device):
    buffers = [
        b"\1\0",
        bytearray(),
        memoryview(b"\2"),
        array.array("B", [0]),
        (ctypes.c_int16 * 1)(3),
        np.int16([[4], [5]]),
        np.zeros((0, 3)),
        np.int16([6]).view(BFLOAT16),
        gt.asarray([7], "int16"),
        mmap.mmap(-1, 8),
    ]
    scattered = gt.from_buffers(iter(buffers), (2, 4), "INT16")
    assert (scattered.shape, scattered.dtype, scattered.nbytes, scattered.num_buffers) == (
        (2, 4),
        np.int16,
        16,
        10,
    )
    assert all(ours is theirs for ours, theirs in zip(scattered.buffers, buffers, strict=True))
    assert scattered.to(device).tolist() == scattered.gather().tolist() == [[1, 2, 3, 4], [5, 6, 7, 0]]
    assert isinstance(scattered, gt.ScatteredTensor)


def test_no_buffers_hold_an_empty_tensor(device):
    scattered = gt.from_buffers([], (0, 3), "float32")
    assert scattered.to(device).shape == scattered.gather().shape == (0, 3)


def test_only_one_aligned_buffer_is_shared():
    memory = np.zeros(5, np.float32)
    scattered = gt.from_buffers([memory], (2, 2), "float32")
    assert scattered.gather().data_ptr == memory.ctypes.data != scattered.to("cpu").data_ptr
    assert scattered.flush() is False
    unaligned = gt.from_buffers([memory.view(np.uint8)[1:]], (2, 2), "float32")
    assert unaligned.gather().data_ptr % 4 == 0
    assert unaligned.flush() is True


def test_buffers_live_and_keep_their_size_as_long_as_the_tensor():
    growable, other = bytearray(2), np.zeros(2, np.uint8)
    scattered, alive = gt.from_buffers([growable, other], (1,), "int32"), weakref.ref(other)
    del other
    assert alive() is not None
    with pytest.raises(BufferError, match="cannot be re-sized"):
        growable.append(0)
    del scattered
    gt.synchronize()
    growable.append(0)
    assert alive() is None


def test_a_gathered_tensor_outlives_the_scattered_one():
    for buffers in (cut(b"\1\2"), cut(b"\1\2", 1)):
        gathered = gt.from_buffers(buffers, (2,), "uint8").gather()
        buffers.clear()
        assert gathered.tolist() == [1, 2]


def test_a_read_only_piece_stops_a_write_before_anything_changes(device):
    first = bytearray(b"\1\2")
    scattered = gt.from_buffers([first, b"\3\4"], (4,), "uint8")
    with pytest.raises(ValueError, match="buffer 1 is read-only"):
        scattered.set(gt.zeros(4, "uint8", device))
    staging = scattered.gather()
    with pytest.raises(ValueError, match="buffer 1 is read-only"):
        scattered.set(gt.zeros(4, "uint8", device))
    assert staging.tolist() == [1, 2, 3, 4]
    staging[0] = 9
    with pytest.raises(ValueError, match="buffer 1 is read-only"):
        scattered.flush()
    assert first == b"\1\2"
    assert gt.from_buffers([b"\1"], (1,), "uint8").gather().readonly


def test_set_from_the_tensors_own_memory():
    memory = np.arange(8, dtype=np.uint8)
    scattered = gt.from_buffers([memory[4:], memory[:4]], (8,), "uint8")
    scattered.set(memory)
    assert memory.tolist() == [4, 5, 6, 7, 0, 1, 2, 3]
    scattered.set(scattered.gather()[::-1])
    assert memory.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


@pytest.mark.parametrize(
    ("buffers", "shape", "dtype", "error", "cause"),
    [
        ([np.zeros((4, 4))[:, :2]], (1,), "uint8", ValueError, "buffer 0 has gaps"),
        ([memoryview(bytes(8))[::2]], (1,), "uint8", ValueError, "buffer 0 has gaps"),
        ([np.array([None] * 2)], (1,), "uint8", TypeError, "array of references"),
        ([np.ma.array([1], mask=[True])], (1,), "uint8", TypeError, "lose its mask"),
        (["text"], (1,), "uint8", TypeError, "bytes-like object is required"),
        ([bytes(8)], (1,), "string", TypeError, "dtype is string"),
        ([bytes(8)], (-1,), "uint8", ValueError, "has a negative length"),
        ([bytes(8)], (2**62, 4), "uint8", (ValueError, MemoryError), r"needs more than 2\^63 bytes"),
    ],
)
def test_refusals(buffers, shape, dtype, error, cause):
    with pytest.raises(error, match=cause):
        gt.from_buffers(buffers, shape, dtype)


def test_buffers_must_be_on_the_host(cuda):
    with pytest.raises(ValueError, match="buffer 0 must be contiguous bytes in host memory"):
        gt.from_buffers([gt.zeros(1, device=cuda)], (1,), "float32")


# The next three are faults of WinML's tensor.


def test_a_flush_before_any_gather_does_not_zero_the_buffers():
    buffers = cut(b"\1\2\3\4", 1)
    assert gt.from_buffers(buffers, (2,), "int16").flush() is False
    assert b"".join(buffers) == b"\1\2\3\4"


def test_a_flush_after_set_does_not_restore_old_data():
    buffers = cut(b"\1\2\3\4", 1)
    scattered = gt.from_buffers(buffers, (2,), "int16")
    scattered.gather()
    scattered.set([5, 6])
    assert scattered.flush() is True
    assert b"".join(buffers) == b"\5\0\6\0"


def test_capacity_and_dtype_are_checked(device):
    buffers = cut(b"\1\2\3\4\5\6", 1)
    with pytest.raises(ValueError, match=r"hold 6 bytes, .* needs 8"):
        gt.from_buffers(buffers, (4,), "int16")
    scattered = gt.from_buffers(buffers, (2,), "int16")
    with pytest.raises(ValueError, match="data has 3 elements"):
        scattered.set(gt.zeros(3, "int16", device))
    with pytest.raises(TypeError, match="data is uint16"):
        scattered.set(gt.zeros(2, "uint16", device))
    assert b"".join(buffers) == b"\1\2\3\4\5\6"


@pytest.mark.slow
def test_a_gibibyte_in_pieces_is_never_joined_on_the_host(device, run_python):
    done = run_python(
        f"""
        import re, numpy as np, gotensor as gt

        def peak_mib():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

        pieces = [np.full(16 << 20, number, np.uint8) for number in range(64)]
        gt.from_buffers(pieces, (2,), "uint8").to("{device}")[::-1].tolist()  # starts the runtime and the driver
        before = peak_mib()
        tensor = gt.from_buffers(pieces, (64, 16 << 20), "uint8").to("{device}")
        assert tensor[:, 0].tolist() == tensor[:, -1].tolist() == list(range(64))
        print(peak_mib() - before)
        """,
        cuda=True,
    )
    destination = 0 if device != "cpu" and CUDA == "gpu" else 1024  # simulated device memory is host memory
    assert float(done.stdout) < destination + 64


def test_buffers_can_be_resized_as_soon_as_their_last_user_is_dropped():
    buffer = bytearray(4)
    gt.from_buffers([buffer], 1, "int32")
    buffer.extend(b"more")
    gathered = gt.from_buffers([buffer], 1, "int32").gather()
    with pytest.raises(BufferError, match="cannot be re-sized"):
        buffer.clear()
    del gathered
    buffer.clear()
