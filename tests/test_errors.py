"""Bad calls raise the stated error, name the cause, and change nothing."""

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same, place
from calls import REDUCTIONS

INPUTS = {
    "x": np.arange(12, dtype=np.float32).reshape(4, 3),
    "out": np.full((4, 3), 9, np.float32),
    "ids": np.int32([0, 0, 1, 3]),
    "table": np.int8([[1, 0, 5], [120, 0, 5]]),
    "mask": np.array([True, False, True, True]),
}

# A statement, and a pattern that its message must hold.
REFUSALS = {
    TypeError: [
        ("gt.zeros(2, 'complex64')", "complex64"),
        ("gt.zeros(2, 'FP8')", "FP8"),
        ("gt.zeros(2, object)", "object"),
        ("gt.zeros(2.0)", "shape"),
        ("gt.asarray(np.ones(2, complex))", "complex"),
        ("gt.asarray([1j])", "complex"),
        ("gt.asarray(np.ones(2, np.longdouble))", "float128"),
        ("gt.asarray(np.zeros(2, 'M8[s]'))", "datetime"),
        ("gt.asarray(None)", "object|None"),
        ("gt.asarray([1, 'a'])", "strings"),
        ("gt.sigmoid(None)", "None"),
        ("x.astype('complex128')", "complex"),
        ("x[0] = 1j", "complex"),
        ("x[0] = 'a'", "string"),
        ("gt.sigmoid(ids)", "int32"),
        ("gt.softmax(ids)", "int32"),
        ("gt.threshold(ids, 1)", "int32"),
        ("gt.threshold(x, 'a')", "value"),
        ("gt.threshold(x, None)", "value"),
        ("gt.detect(table, None, 0.5)", "int8"),
        ("gt.reduce_mean(ids, ids)", "int32"),
        ("gt.reduce_max(x, x)", "seq_ids.*float32"),
        ("gt.reduce_max(x, mask)", "seq_ids.*bool"),
        ("gt.reduce_max(x, None)", "seq_ids"),
        ("gt.reduce_max(x, ids, rows=4.0)", "rows"),
        ("gt.reduce_max(x, ids, first_id='0')", "first_id"),
        ("gt.create_seq_ids(2, 2, 'float32')", "float32"),
        ("gt.create_seq_ids(2.5, 2)", "rows"),
        ("gt.offset_seq_ids(x, 1)", "float32"),
        ("gt.offset_seq_ids(table, 1.5)", "offset"),
        ("gt.row_ranges(ids)", "mask.*int32"),
        ("gt.filter_rows(x, ids)", "mask.*int32"),
        ("gt.take_rows(x, mask)", "indices.*bool"),
        ("gt.take_rows(x, [1.0])", "indices.*float64"),
        ("gt.copy_rows(x, x[:, :2])", "ranges.*float32"),
        ("gt.concat([x[0], ids])", "int32"),
        ("gt.topk(x, 1.0)", r"\bk\b"),
        ("gt.mean_pool(table[None], [[1, 1]])", "int8"),
        ("gt.windows(x[0], [0, 3], 2)", "tokens.*float32"),
        ("gt.windows(ids, [0.0, 3.0], 2)", "offsets.*float64"),
        ("gt.windows(ids, [0, 3], 4, prefix=[0.5])", "prefix"),
        ("gt.sigmoid(x, out=out.astype('float64'))", "out.*float64"),
        ("gt.sigmoid(x, stream='default')", "stream"),
        ("gt.sigmoid(x, stream=1.0)", "stream"),
        ("gt.from_dlpack([1])", "asarray"),
        ("gt.from_cupy(np.ones(2))", "asarray"),
    ],
    ValueError: [
        ("gt.zeros((2, -1), device=x.device)", "-1"),
        ("gt.zeros((1,) * 33)", "32"),
        ("gt.asarray(np.zeros((1,) * 33))", "32"),
        ("gt.zeros(2, device='gpu')", "gpu"),
        ("x.to('cuda:-1')", "cuda:-1"),
        ("gt.asarray([[1], [1, 2]])", "inhomogeneous"),
        ("gt.asarray(x, 'float64', copy=False)", "copy"),
        ("gt.asarray([1], copy=False)", "copy"),
        ("x.reshape((5, 2))", r"\(5, 2\)"),
        ("x.reshape((-1, -1))", "-1"),
        ("x.reshape((-1, 5))", "5"),
        ("x.reshape((-3, -4))", "-3"),
        ("x[:0].reshape((0, -1))", "-1"),
        ("x.reshape((2**62 + 3, 4))", "shape"),
        ("x.T.reshape(12, copy=False)", "copy"),
        ("x.permute((0, 0))", "axes"),
        ("x.permute((0,))", "axes"),
        ("x[::0]", "step"),
        ("x[...] = [1, 2]", r"\(2,\)"),
        ("x[0] = out", r"\(4, 3\)"),
        ("gt.transpose(ids)", r"\(4,\)"),
        ("gt.threshold(x[0], 0.5, by_row=True)", r"\(3,\)"),
        ("gt.threshold(x, [0.5, 0.5])", "value"),
        ("gt.threshold(x, out)", "value"),
        ("gt.detect(x, ids, [0.5, 0.5])", "value"),
        ("gt.detect(x[0], None, 0.5)", r"logits.*\(3,\)"),
        ("gt.softmax(x[0, 0])", "0-D"),
        ("gt.reduce_max(x[0, 0], ids)", "0-D"),
        ("gt.reduce_max(x, ids[:3])", "seq_ids"),
        ("gt.reduce_max(x, ids[:, None, None])", "seq_ids"),
        ("gt.reduce_max(x, ids[:, None][:, :0])", "seq_ids"),
        ("gt.reduce_max(x, ids, rows=-1)", "rows"),
        ("gt.create_seq_ids(-1, 2)", "rows"),
        ("gt.row_ranges(mask.reshape((2, 2)))", "mask"),
        ("gt.filter_rows(x, mask[:3], out=out)", "mask"),
        ("gt.filter_rows(x, mask, out=out)", "out"),
        ("gt.copy_rows(x, table)", "ranges"),
        ("gt.copy_rows(x, [[0, 1]], out=out)", "out"),
        ("gt.concat([])", "tensors|concat"),
        ("gt.concat([x, x.T])", r"\(3, 4\)"),
        ("gt.concat([x[0, 0]])", "0-D"),
        ("gt.topk(x, 4)", r"\bk\b.*4"),
        ("gt.topk(x, -1)", r"\bk\b.*-1"),
        ("gt.mean_pool(x, mask)", "hidden"),
        ("gt.mean_pool(x[None], mask[None, :3])", "mask"),
        ("gt.windows(ids, [0, 4], 3, overlap=3)", "overlap"),
        ("gt.windows(ids, [0, 4], 3, overlap=-1)", "overlap"),
        ("gt.windows(ids, [0, 4], 2, prefix=[1], suffix=[2])", "length"),
        ("gt.windows(ids, ids[::-1], 2)", "offsets.*decrease"),
        ("gt.windows(ids, ids[:0], 2)", "offsets"),
        ("gt.windows(table, [0, 1], 2)", "tokens"),
        ("gt.sigmoid(x, out=out[:3])", r"out.*\(3, 3\)"),
        ("gt.sigmoid(x[0], out=out)", "out"),
        ("gt.sigmoid(x, out=[[0.0] * 3] * 4)", "copy"),
        ("gt.sigmoid(x, stream=-5)", "stream"),
        ("gt.offset_seq_ids([[1, 0, 5]], 1)", "copy"),
        ("gt.set_num_threads(0)", "0"),
    ],
    IndexError: [
        ("x[4]", "4"),
        ("x[:, -4]", "-4"),
        ("x[10**30]", "ind"),
        ("x[0, 0, 0]", "ind"),
        ("x[..., ...]", r"ellipsis|\.\.\."),
        ("x[0.5]", "ind"),
        ("x[True]", "ind"),
        *(
            (f"x[{key}]", "filter_rows.*take_rows")
            for key in ("mask", "ids", "[0, 1]", "np.array([0])", "ids[:1]")
        ),
        ("x[mask] = 0", "filter_rows.*take_rows"),
        ("x.slice((0, 0), (5, 3))", "5"),
        ("x.slice((-1, 0), (2, 3))", "-1"),
        ("x.slice((2, 0), (1, 3))", "2"),
        ("gt.copy_rows(x, [[0, 2], [3, 5]], out=out)", "5"),
        ("gt.copy_rows(x, ids[None, :1:-1])", "3"),
        ("gt.copy_rows(x, [[-1, 2]])", "-1"),
        ("gt.copy_rows(x, np.uint64([[0, 2**64 - 1]]))", "range"),
        ("gt.take_rows(x, [0, 1, 2, 4], out=out)", "4"),
        ("gt.take_rows(x, [-5])", "-5"),
        ("gt.take_rows(x[:3], ids)", "3"),
        ("gt.take_rows(x[:0], ids)", "0"),
        ("gt.take_rows(x, gt.asarray(np.uint64([2**64 - 1]), device=x.device))", "18446744073709551615"),
        ("gt.windows(ids, [0, 5], 2)", "offsets"),
        ("gt.windows(ids, [-1, 2], 2)", "offsets"),
    ],
    OverflowError: [
        ("gt.create_seq_ids(129, 1, 'int8', device=x.device)", "int8"),
        ("gt.create_seq_ids(2, 129, 'int8', out=table, device=x.device)", "int8"),
        ("gt.create_seq_ids(1, 1, 'uint8', start=-1)", "uint8"),
        ("gt.create_seq_ids(2, 1, 'uint64', start=2**64 - 1)", "uint64"),
        ("gt.offset_seq_ids(table, 8)", "int8"),
        ("gt.offset_seq_ids(table, -130)", "int8"),
        ("gt.offset_seq_ids(table, 2**64)", "64"),
        ("gt.windows(table[0], [0, 1], 2, pad=128)", "pad"),
        ("gt.windows(table[0], [0, 1], 2, prefix=[128])", "prefix"),
        ("table[0] = 128", "int8"),
        ("gt.asarray([2**64])", "64"),
        ("gt.asarray([-1, 2**63])", "64"),
    ],
    MemoryError: [
        ("gt.empty(2**50, device=x.device)", "bytes"),
        ("gt.reduce_max(x, [0, 0, 0, 2**50])", "bytes|rows"),
    ],
}


@pytest.mark.parametrize(
    ("statement", "error", "cause"),
    [pytest.param(text, error, cause, id=text) for error, rows in REFUSALS.items() for text, cause in rows],
)
def test_refusal(device, statement, error, cause):
    tensors = {name: place(values, device) for name, values in INPUTS.items()}
    with pytest.raises(error, match=cause):
        exec(statement, {"gt": gt, "np": np} | tensors)
    assert_same(tuple(tensors.values()), tuple(INPUTS.values()))


@pytest.mark.parametrize("shape", [(2**62, 2**62), (2**63 - 1,), (2**32, 2**32), (2**64,)], ids=str)
def test_a_size_beyond_64_bits_does_not_wrap(device, shape):
    with pytest.raises((ValueError, OverflowError, MemoryError), match=r"64|large|bytes"):
        gt.zeros(shape, device=device)


@pytest.mark.parametrize("name", [*REDUCTIONS, "detect"])
@pytest.mark.parametrize("ids_on_host", [False, True], ids=["ids beside", "host ids"])
def test_bad_ids(device, name, ids_on_host):
    def reduce(ids, **options):
        ids = place(np.asarray(ids), "cpu" if ids_on_host else device)
        getattr(gt, name)(gt.zeros((len(ids), 2), device=device), ids, *[0.5] * (name == "detect"), **options)

    twice_down = np.arange(9000)
    twice_down[[4321, 8000]] -= 2
    for options in ({}, {"rows": 9000, "first_id": 0}):
        with pytest.raises(ValueError, match=r"\b4321\b"):
            reduce(twice_down, **options)
    for ids in ([5, 6, 1], [0, 2**50, 1], np.uint64([0, 2**63, 1])):
        with pytest.raises(ValueError, match=r"row 2\b"):
            reduce(ids)
    for ids, options in [
        ([0, 7], {"rows": 7}),
        ([0, 7], {"rows": 0}),
        ([6, 7], {"first_id": 7}),
        ([-(2**63), 2**63 - 1], {"rows": 2}),
        ([-1, 0], {"rows": 2, "first_id": 2**64 - 1}),
        (np.uint64([2**64 - 1]), {"rows": 2, "first_id": -1}),
    ]:
        with pytest.raises(IndexError, match=r"\bids?\b|seq_ids"):
            reduce(ids, **options)
    with pytest.raises((MemoryError, OverflowError, ValueError), match=r"rows|bytes"):
        reduce([-(2**63), 2**63 - 1])


def test_bad_ids_leave_a_host_out_unchanged():
    out = gt.full((9000,), 7)
    with pytest.raises(ValueError, match="8999"):
        gt.reduce_max(gt.zeros(9000), [*range(8999), 0], rows=9000, out=out)
    assert set(out.tolist()) == {7}


WRITES = [
    lambda t: t.__setitem__(..., 1),
    lambda t: t.T[1:].__setitem__(..., 1),
    lambda t: gt.offset_seq_ids(t, 1),
    lambda t: t.copy().astype("int32", out=t),
    lambda t: gt.create_seq_ids(2, 1, device=t.device, out=t),
]


@pytest.mark.parametrize("write", WRITES)
def test_read_only_and_broadcast_tensors_refuse_writes(device, write):
    values = np.zeros((2, 3), np.int32)
    values.flags.writeable = False
    for tensor in (gt.asarray(values), place(values, device, "broadcast")):
        with pytest.raises(ValueError, match=r"read-only|broadcast"):
            write(tensor)
        assert_same(tensor, values)


@pytest.mark.parametrize("dtype", [">f4", "u1,f4"], ids=["big-endian", "unaligned"])
def test_a_write_never_lands_in_a_copy(dtype):
    out = np.zeros(3, dtype)
    with pytest.raises((BufferError, ValueError), match="copy"):
        gt.sigmoid(gt.zeros(3), out=out["f1"] if out.dtype.names else out)


def test_devices_must_agree(cuda):
    on_gpu, on_host = gt.zeros(2, device=cuda), gt.zeros(2)
    for first, second in ((on_gpu, on_host), (on_host, on_gpu)):
        with pytest.raises(ValueError, match=r"out.*cuda:0"):
            gt.sigmoid(first, out=second)
        with pytest.raises(ValueError, match="cuda:0"):
            gt.concat([first, second])
    with pytest.raises(gt.CudaError, match="99"):
        on_gpu.to("cuda:99")


def test_to_cupy_names_the_way_to_a_gpu():
    with pytest.raises(ValueError, match=r't\.to\("cuda"\)'):
        gt.zeros(2).to_cupy()


def test_cuda_without_a_driver(run_python):
    done = run_python("""
        import types, numpy as np, gotensor as gt

        interface = {"version": 3, "shape": (1,), "typestr": "<f4", "data": (4096, False)}
        assert gt.cuda_available() is False and issubclass(gt.CudaError, RuntimeError)
        for use in [
            lambda: gt.zeros(2, device="cuda"),
            lambda: gt.empty(0, device="cuda:1"),
            lambda: gt.zeros(2).to("cuda"),
            lambda: gt.create_seq_ids(1, 1, device="cuda"),
            lambda: gt.from_buffers([bytes(4)], (1,), "float32").to("cuda"),
            lambda: gt.asarray(types.SimpleNamespace(__cuda_array_interface__=interface)),
        ]:
            try:
                use()
            except gt.CudaError as error:
                print(error)
        gt.synchronize()
        gt.empty_cache()
        assert gt.sigmoid([0.0]).tolist() == [0.5]
    """)
    messages = done.stdout.splitlines()
    assert len(messages) == 6
    assert all("driver" in message or "NO_DEVICE" in message for message in messages), messages
