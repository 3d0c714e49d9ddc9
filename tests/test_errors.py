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

# A statement, and a pattern for the words of its message that name the cause.
REFUSALS = {
    TypeError: [
        ("gt.zeros(2, 'complex64')", "dtype complex64 is not one"),
        ("gt.zeros(2, 'FP8')", "'FP8' not understood"),
        ("gt.zeros(2, object)", "dtype object is not one"),
        ("gt.zeros(2.0)", r"shape is 2\.0"),
        ("gt.asarray(np.ones(2, complex))", "the array is complex128"),
        ("gt.asarray([1j])", "the array is complex128"),
        ("gt.asarray(np.ones(2, np.longdouble))", "dtype float128 is not one"),
        ("gt.asarray(np.zeros(2, 'M8[s]'))", r"dtype datetime64\[s\] is not one"),
        ("gt.asarray(None)", "a NoneType is not an array"),
        ("gt.asarray([1, 'a'])", "the values must be all numbers or all strings"),
        ("gt.sigmoid(None)", "x is None"),
        ("x.astype('complex128')", "dtype complex128 is not one"),
        ("x[0] = 1j", "the array is complex128"),
        ("x[0] = 'a'", "string cannot be cast to float32"),
        ("gt.sigmoid(ids)", "x is int32"),
        ("gt.softmax(ids)", "x is int32"),
        ("gt.threshold(ids, 1)", "x is int32"),
        ("gt.threshold(x, 'a')", "value is string"),
        ("gt.threshold(x, None)", "value is None"),
        ("gt.detect(table, None, 0.5)", "logits is int8"),
        ("gt.reduce_mean(ids, ids)", "x is int32"),
        ("gt.reduce_max(x, x)", "seq_ids is float32"),
        ("gt.reduce_max(x, mask)", "seq_ids is bool"),
        ("gt.reduce_max(x, None)", "seq_ids is None"),
        ("gt.reduce_max(x, ids, rows=4.0)", "rows is a float"),
        ("gt.reduce_max(x, ids, first_id='0')", "first_id is a str"),
        ("gt.create_seq_ids(2, 2, 'float32')", "dtype is float32"),
        ("gt.create_seq_ids(2.5, 2)", "rows is a float"),
        ("gt.offset_seq_ids(x, 1)", "ids is float32"),
        ("gt.offset_seq_ids(table, 1.5)", "offset is a float"),
        ("gt.row_ranges(ids)", "mask is int32 with values from 0 to 3"),
        ("gt.filter_rows(x, ids)", r"only 0 and 1; astype\(.bool.\)"),
        ("gt.take_rows(x, mask)", "indices is bool"),
        ("gt.take_rows(x, [1.0])", "indices is float64"),
        ("gt.copy_rows(x, x[:, :2])", "ranges is float32"),
        ("gt.take_rows(x, ids, fill='a')", "fill is a string"),
        ("gt.filter_rows(x, mask, size=2.0)", "size is a float"),
        ("gt.detect(x, ids, 0.5, dtype='int32')", "dtype is int32"),
        ("gt.concat([x[0], ids])", "tensor 1 is int32"),
        ("x.sum(1.0)", "axis is a float"),
        ("x.sum(True)", "axis is True"),
        ("x.sum(0, np.float64)", "keepdims is a type"),
        ("x.argmax((0, 1))", r"axis is \(0, 1\), and must be one integer"),
        ("gt.sort(['b', 'a'])", "x is string"),
        ("gt.stack([['a'], [1]])", "int64 cannot be cast to string"),
        ("gt.arange('3')", "must be real numbers"),
        ("gt.arange(2, dtype=bool)", "dtype is bool"),
        ("x[mask] = 'a'", "string cannot be cast to float32"),
        ("gt.topk(x, 1.0)", "k is a float"),
        ("gt.mean_pool(table[None], [[1, 1]])", "hidden is int8"),
        ("gt.windows(x[0], [0, 3], 2)", "tokens is float32"),
        ("gt.windows(ids, [0.0, 3.0], 2)", "offsets is float64"),
        ("gt.windows(ids, [0, 3], 4, prefix=[0.5])", r"prefix is \[0\.5\]"),
        ("gt.sigmoid(x, out=out.astype('float64'))", "out is float64"),
        ("gt.sigmoid(x, stream='default')", "stream is 'default'"),
        ("gt.sigmoid(x, stream=1.0)", r"stream is 1\.0"),
        ("gt.from_dlpack([1])", "no __dlpack__; asarray"),
        ("gt.from_cupy(np.ones(2))", "not on a GPU; use asarray"),
    ],
    ValueError: [
        *(
            (
                f"x[:0].{name}(0)",
                rf"{name}: x has shape \(0, 3\), and an empty axis has no maximum or minimum",
            )
            for name in ("max", "min", "argmax", "argmin")
        ),
        ("gt.max(x[:0, None], 0, out=out[:1])", "an empty axis has no maximum"),
        ("x.sum((1, -1))", r"axis is \(1, -1\), which names axis 1 twice"),
        ("gt.cumulative_sum(x, out=out)", r"shape \(4, 3\), so an axis is needed"),
        ("gt.concat([x, x[1:]], 1)", "only axis 1 may differ"),
        ("gt.stack([x, x[1:]])", r"tensor 1 has shape \(3, 3\)"),
        ("gt.stack([])", "at least one is needed"),
        ("gt.nonzero(x[0, 0])", "x is 0-D"),
        ("gt.arange(0, 5, 0)", "step cannot be zero"),
        ("gt.arange(np.inf)", "is not finite"),
        ("gt.arange(1e30)", r"more than 2\^63 elements"),
        ("gt.zeros((2, -1), device=x.device)", r"shape \(2, -1\) has a negative length"),
        ("gt.zeros((1,) * 33)", "at most 32 axes, got 33"),
        ("gt.asarray(np.zeros((1,) * 33))", "at most 32 axes, got 33"),
        ("gt.zeros(2, device='gpu')", "device is 'gpu'"),
        ("x.to('cuda:-1')", "device is 'cuda:-1'"),
        ("gt.asarray([[1], [1, 2]])", "inhomogeneous"),
        ("gt.asarray(x, 'float64', copy=False)", "a change of dtype needs a copy"),
        ("gt.asarray([1], copy=False)", "a list has no memory to share"),
        ("x.reshape((5, 2))", r"shape \(5, 2\) cannot hold the 12 elements"),
        ("x.reshape((-1, -1))", r"shape \(-1, -1\) has more than one -1"),
        ("x.reshape((-1, 5))", r"shape \(-1, 5\) cannot hold the 12 elements"),
        ("x.reshape((-3, -4))", r"shape \(-3, -4\) has a negative length"),
        ("x[:0].reshape((0, -1))", r"shape \(0, -1\) cannot hold the 0 elements"),
        ("x.reshape((2**62 + 3, 4))", r"needs more than 2\^63 bytes"),
        ("x.T.reshape(12, copy=False)", "allow no view"),
        ("x.permute((0, 0))", r"axes is \(0, 0\)"),
        ("x.permute((0,))", r"axes is \(0,\)"),
        ("x[::0]", "slice step cannot be zero"),
        ("x[...] = [1, 2]", r"the value has shape \(2,\)"),
        ("x[0] = out", r"the value has shape \(4, 3\)"),
        ("gt.transpose(ids)", r"x has shape \(4,\)"),
        ("gt.threshold(x[0], 0.5, by_row=True)", r"x has shape \(3,\)"),
        ("gt.threshold(x, [0.5, 0.5])", r"value has shape \(2,\)"),
        ("gt.threshold(x, out)", r"value has shape \(4, 3\)"),
        ("gt.detect(x, ids, [0.5, 0.5])", r"value has shape \(2,\)"),
        ("gt.detect(x[0], None, 0.5)", r"logits has shape \(3,\)"),
        ("gt.softmax(x[0, 0])", "x is 0-D"),
        ("gt.reduce_max(x[0, 0], ids)", "x is 0-D"),
        ("gt.reduce_max(x, ids[:3])", "seq_ids has 3 ids"),
        ("gt.reduce_max(x, ids[:, None, None])", r"seq_ids has shape \(4, 1, 1\)"),
        ("gt.reduce_max(x, ids[:, None][:, :0])", r"seq_ids has shape \(4, 0\)"),
        ("gt.reduce_max(x, ids, rows=-1)", "rows is -1"),
        ("gt.create_seq_ids(-1, 2)", "rows is -1"),
        ("gt.row_ranges(mask.reshape((2, 2)))", r"mask has shape \(2, 2\)"),
        ("gt.filter_rows(x, mask[:3], out=out)", "mask has 3 entries"),
        ("gt.filter_rows(x, mask, out=out)", r"out has shape \(4, 3\)"),
        ("gt.copy_rows(x, table)", r"ranges has shape \(2, 3\)"),
        ("gt.copy_rows(x, [[0, 1]], out=out)", r"out has shape \(4, 3\)"),
        ("gt.concat([])", "tensors is empty"),
        ("gt.concat([x, x.T])", r"tensor 1 has shape \(3, 4\)"),
        ("gt.concat([x[0, 0]])", "a tensor is 0-D"),
        ("gt.topk(x, 4)", "k is 4"),
        ("gt.topk(x, -1)", "k is -1"),
        ("gt.mean_pool(x, mask)", r"hidden has shape \(4, 3\)"),
        ("gt.mean_pool(x[None], mask[None, :3])", r"mask has shape \(1, 3\)"),
        ("gt.windows(ids, [0, 4], 3, overlap=3)", "overlap is 3"),
        ("gt.windows(ids, [0, 4], 3, overlap=-1)", "overlap is -1"),
        ("gt.windows(ids, [0, 4], 2, prefix=[1], suffix=[2])", "length is 2"),
        ("gt.windows(ids, ids[::-1], 2)", "offsets must never decrease"),
        ("gt.windows(ids, ids[:0], 2)", "offsets is empty"),
        ("gt.windows(table, [0, 1], 2)", r"tokens has shape \(2, 3\)"),
        ("gt.sigmoid(x, out=out[:3])", r"out has shape \(3, 3\)"),
        ("gt.sigmoid(x[0], out=out)", r"out has shape \(4, 3\)"),
        ("gt.sigmoid(x, out=[[0.0] * 3] * 4)", "a list has no memory to share"),
        ("gt.sigmoid(x, stream=-5)", "stream is -5"),
        ("gt.offset_seq_ids([[1, 0, 5]], 1)", "a list has no memory to share"),
        ("gt.filter_rows(x, mask, size=-1)", "size is -1"),
        ("gt.take_rows(ids, ids, fill=0.5)", "fill is 0.5"),
        ("gt.take_rows(x, ids, fill=[1, 2, 3])", r"fill has shape \(3,\)"),
        ("gt.set_cache_limit(-1, x.device)", "is -1 bytes, and cannot be negative"),
        ("gt.set_num_threads(0)", "the number is 0"),
    ],
    IndexError: [
        ("x[4]", "index 4 is out of bounds for axis 0"),
        ("x[:, -4]", "index -4 is out of bounds for axis 1"),
        ("x[10**30]", "cannot fit 'int' into an index"),
        ("x[0, 0, 0]", "too many indices: 3 for a tensor of 2 axes"),
        ("x[..., ...]", "an index can have only one ellipsis"),
        ("x[0.5]", r"index takes integers.*got a float"),
        ("x[True]", r"index takes integers.*got a bool"),
        ("x['a']", r"index takes integers.*got a str"),
        ("x[mask, ids]", "only one mask or array of indices"),
        ("x[x[0]]", "must hold bools or integers, and this holds float32"),
        ("x[:, mask]", r"the mask has shape \(4,\), and the axes that it covers have shape \(3,\)"),
        ("x[0, 0, mask]", "too many indices: 3 for a tensor of 2 axes"),
        ("x[:, ids]", "holds 3, which is out of bounds"),
        ("x[ids] = 0", "holds int32, and only a mask of bools can be assigned through"),
        ("x[mask] = x[:3]", r"only one number .* shape \(3, 3\)"),
        ("x[mask] = [1]", r"only one number .* shape \(1,\)"),
        ("x[mask] += 1", "only one number"),
        ("x[mask, 0] = 0", "it must be the whole index"),
        ("x[mask[1:]] = 0", r"the mask has shape \(3,\)"),
        ("mask[mask[:, None]] = 0", r"the mask has shape \(4, 1\)"),
        ("x.slice((0, 0), (5, 3))", r"axis 0 has bounds \[0, 5\)"),
        ("x.slice((-1, 0), (2, 3))", r"axis 0 has bounds \[-1, 2\)"),
        ("x.slice((2, 0), (1, 3))", r"axis 0 has bounds \[2, 1\)"),
        ("gt.copy_rows(x, [[0, 2], [3, 5]], out=out)", r"range 1 is \[3, 5\)"),
        ("gt.copy_rows(x, ids[None, :1:-1])", r"range 0 is \[3, 1\)"),
        ("gt.copy_rows(x, [[-1, 2]])", r"range 0 is \[-1, 2\)"),
        ("gt.copy_rows(x, np.uint64([[0, 2**64 - 1]]))", r"range 0 is \[0, 18446744073709551615\)"),
        ("gt.take_rows(x, [0, 1, 2, 4], out=out)", "indices holds 4"),
        ("gt.take_rows(x, [-5])", "indices holds -5"),
        ("gt.take_rows(x[:3], ids)", "indices holds 3"),
        ("gt.take_rows(x[:0], ids)", "holds 0, which is out of bounds for 0 rows"),
        (
            "gt.take_rows(x, gt.asarray(np.uint64([2**64 - 1]), device=x.device))",
            "indices holds 18446744073709551615",
        ),
        ("gt.windows(ids, [0, 5], 2)", "offsets run from 0 to 5"),
        ("gt.windows(ids, [-1, 2], 2)", "offsets run from -1 to 2"),
    ],
    np.exceptions.AxisError: [
        *(
            (f"gt.{name}(x, {axis})", f"{name}: axis {axis} is out of bounds for 2 axes")
            for name, axis in [("sum", 2), ("argmin", -3), ("cumulative_sum", 2), ("sort", 2**63 - 1)]
        ),
        ("x.max((0, 2))", "axis 2 is out of bounds for 2 axes"),
        ("x[0, 0].mean(0)", "axis 0 is out of bounds for 0 axes"),
        ("gt.concat([x[:2], x[2:]], 2, out=out)", "axis 2 is out of bounds for 2 axes"),
        ("gt.stack(x, -3, out=out)", "axis -3 is out of bounds for 2 axes"),
    ],
    OverflowError: [
        ("gt.arange(129, dtype='int8', device=x.device)", "would reach 128, and int8 holds -128 to 127"),
        ("gt.arange(-1, 2**63)", "start is -1, and another argument needs uint64"),
        ("table[[True, False]] = 128", "128 does not fit int8"),
        ("gt.create_seq_ids(129, 1, 'int8', device=x.device)", "the last id would be 128"),
        ("gt.create_seq_ids(2, 129, 'int8', out=table, device=x.device)", "fea_len - 1 would be 128"),
        ("gt.create_seq_ids(1, 1, 'uint8', start=-1)", "the first id would be -1"),
        ("gt.create_seq_ids(2, 1, 'uint64', start=2**64 - 1)", "the last id would be 18446744073709551616"),
        ("gt.offset_seq_ids(table, 8)", "the highest id would be 128"),
        ("gt.offset_seq_ids(table, -130)", "the lowest id would be -129"),
        ("gt.offset_seq_ids(table, 2**64)", "18446744073709551616 does not fit in 64 bits"),
        ("gt.windows(table[0], [0, 1], 2, pad=128)", "a token of prefix, suffix or pad would be 128"),
        ("gt.windows(table[0], [0, 1], 2, prefix=[128])", "a token of prefix, suffix or pad would be 128"),
        ("gt.take_rows(table, [0], fill=128)", "fill .*128"),
        ("table[0] = 128", "128 does not fit int8"),
        ("gt.asarray([2**64])", "18446744073709551616 does not fit uint64"),
        ("gt.asarray([-1, 2**63])", "9223372036854775808 does not fit int64"),
    ],
    MemoryError: [
        ("gt.empty(2**50, device=x.device)", "cannot allocate 4503599627370496 bytes"),
        ("gt.reduce_max(x, [0, 0, 0, 2**50])", "cannot allocate 13510798882111500 bytes"),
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
    with pytest.raises(
        (ValueError, OverflowError, MemoryError), match=r"more than 2\^63 bytes|does not fit in 64 bits"
    ):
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
        with pytest.raises(ValueError, match="never decrease, but row 4321 holds"):
            reduce(twice_down, **options)
    for ids in ([5, 6, 1], [0, 2**50, 1], np.uint64([0, 2**63, 1])):
        with pytest.raises(ValueError, match="never decrease, but row 2 holds"):
            reduce(ids)
    for ids, options in [
        ([0, 7], {"rows": 7}),
        ([0, 7], {"rows": 0}),
        ([6, 7], {"first_id": 7}),
        ([-(2**63), 2**63 - 1], {"rows": 2}),
        ([-1, 0], {"rows": 2, "first_id": 2**64 - 1}),
        (np.uint64([2**64 - 1]), {"rows": 2, "first_id": -1}),
    ]:
        with pytest.raises(IndexError, match=r"holds id -?\d+, which is (outside|below)"):
            reduce(ids, **options)
    with pytest.raises((MemoryError, OverflowError, ValueError), match=r"would need more than 2\^63 rows"):
        reduce([-(2**63), 2**63 - 1])


def test_bad_ids_leave_a_host_out_unchanged():
    out = gt.full((9000,), 7)
    with pytest.raises(ValueError, match="row 8999 holds 0 after 8998"):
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
        with pytest.raises(ValueError, match="is read-only" if tensor.strides[0] else "is broadcast"):
            write(tensor)
        assert_same(tensor, values)


@pytest.mark.parametrize("dtype", [">f4", "u1,f4"], ids=["big-endian", "unaligned"])
def test_a_write_never_lands_in_a_copy(dtype):
    out = np.zeros(3, dtype)
    with pytest.raises(
        (BufferError, ValueError), match=r"is (big-endian|unaligned), so it cannot be used without a copy"
    ):
        gt.sigmoid(gt.zeros(3), out=out["f1"] if out.dtype.names else out)


def test_devices_must_agree(cuda):
    on_gpu, on_host = gt.zeros(2, device=cuda), gt.zeros(2)
    for first, second in ((on_gpu, on_host), (on_host, on_gpu)):
        with pytest.raises(
            ValueError, match=f"out is on {second.device}, and the result is on {first.device}"
        ):
            gt.sigmoid(first, out=second)
        with pytest.raises(ValueError, match=f"tensor 1 is on {second.device}"):
            gt.concat([first, second])
    with pytest.raises(gt.CudaError, match="there is no device cuda:99"):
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
