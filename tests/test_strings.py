"""String tensors."""

import copy
import math

import gotensor as gt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

STRING = np.dtypes.StringDType()
AWKWARD = ["", "\0", "a\0", "\0a", "naïve", "日本語", "🙂" * 300, " "]


@st.composite
def texts(draw, **ranks):
    shape = draw(array_shapes(min_side=0, max_side=4, **{"min_dims": 0, "max_dims": 3} | ranks))
    size = math.prod(shape)
    flat = draw(st.lists(st.sampled_from(AWKWARD) | st.text(), min_size=size, max_size=size))
    return np.array(flat, STRING).reshape(shape)


def assert_holds(tensor, expected):
    expected = np.asarray(expected, STRING)
    assert (tensor.shape, tensor.dtype, tensor.device) == (expected.shape, STRING, "cpu")
    assert tensor.tolist() == tensor.to_numpy().tolist() == expected.tolist()


@given(values=texts())
def test_any_text_survives(values):
    for source in (values, values.astype(object), *[values.tolist()] * bool(values.size)):
        tensor = gt.asarray(source)
        assert_holds(tensor, values)
    assert tensor.to_numpy().dtype == np.asarray(tensor).dtype == STRING


def test_other_ways_to_make_one():
    assert_holds(gt.asarray(np.array([["a", "bc"]], ">U2").T), [["a"], ["bc"]])
    assert_holds(gt.asarray([], "string"), [])
    assert_holds(gt.full(2, "x\0", "string"), ["x\0"] * 2)
    for make in (gt.empty, gt.zeros):
        for dtype in ("string", STRING, str, "BYTES"):
            assert_holds(make((2, 1), dtype), [[""], [""]])


@given(drawn=st.data(), values=texts(min_dims=1))
def test_views_and_assignment(drawn, values):
    tensor, key = gt.asarray(values), drawn.draw(basic_indices(values.shape, allow_newaxis=True))
    before, kept, deep = values.copy(), tensor.copy(), copy.deepcopy(tensor[key])
    assert_holds(tensor[key], values[key])
    assert_holds(tensor.T.reshape(-1), values.T.reshape(-1))
    text = drawn.draw(st.sampled_from(AWKWARD))
    tensor[key][...] = text
    values[key] = np.array(text, STRING)[()] if np.ndim(values[key]) == 0 else np.array(text, STRING)
    tensor[...] = tensor[::-1]
    assert_holds(tensor, values[::-1])
    assert_holds(kept, before)
    assert_holds(deep, before[key])


def test_texts_follow_the_rows_of_their_scores():
    values = np.array(AWKWARD, STRING).reshape(4, 2)
    tensor, keep = gt.asarray(values), gt.asarray([True, False, True, True])
    assert_holds(gt.filter_rows(tensor, keep), values[[0, 2, 3]])
    assert_holds(gt.copy_rows(tensor, gt.row_ranges(keep)), values[[0, 2, 3]])
    assert_holds(gt.take_rows(AWKWARD, [-1, 2, 2]), [" ", "a\0", "a\0"])
    assert_holds(gt.transpose(tensor[::-1]), values[::-1].T)
    assert_holds(
        gt.concat([tensor[3:], values, [["p", "q"]]]), [*values[3:].tolist(), *values.tolist(), ["p", "q"]]
    )
    assert gt.take_rows(tensor, [3, 2, 1, 0], out=tensor) is tensor
    assert_holds(tensor, values[::-1])


def test_texts_outlive_their_source_through_many_collections():
    kept = gt.take_rows([f"text {number}" for number in range(1000)], [7, 999])
    for _ in range(40):
        gt.asarray(["x" * 100_000] * 10)
    assert (kept.tolist(), kept[0].item(), "'text 999'" in repr(kept)) == (
        ["text 7", "text 999"],
        "text 7",
        True,
    )


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("t.itemsize", "a string tensor has no itemsize, since its elements vary in size"),
        ("t.nbytes", "a string tensor has no nbytes, since its elements vary in size"),
        ("t.data_ptr", "a string tensor has no data_ptr, since its elements vary in size"),
        ("t.astype('float32')", "string cannot be cast to float32"),
        ("gt.zeros(2).astype('string')", "float32 cannot be cast to string"),
        ("gt.asarray(t, 'int8')", "string cannot be cast to int8"),
        ("gt.asarray([1], 'string')", "all numbers or all strings"),
        ("gt.asarray(['a', None])", "a NoneType is not an array, a real number or a string"),
        ("t[0] = 1", "all numbers or all strings"),
        ("t.to('cuda')", "string tensors stay on the CPU"),
        ("gt.zeros(1, 'string', 'cuda')", "string tensors stay on the CPU"),
        ("gt.sigmoid(t)", "x is string"),
        ("gt.softmax(t)", "x is string"),
        ("gt.threshold(t, 0.5)", "x is string"),
        ("gt.topk(t, 1)", "x is string"),
        ("gt.reduce_max(t, [0, 0])", "x is string"),
        ("gt.reduce_max([1, 2], t)", "seq_ids is string"),
        ("gt.concat([t, [1]])", "tensor 1 is int64"),
    ],
)
def test_what_strings_cannot_do(statement, cause):
    tensor = gt.asarray(["1", "2"])
    with pytest.raises(TypeError, match=cause):
        exec(statement, {"gt": gt, "t": tensor})
    assert tensor.tolist() == ["1", "2"]


def test_strings_are_never_shared():
    with pytest.raises(BufferError, match="no type for strings"):
        np.from_dlpack(gt.asarray(["a"]))
    with pytest.raises(ValueError, match="holds strings or objects, so it cannot"):
        gt.transpose([["a"]], out=np.array([["b"]], STRING))
    with pytest.raises(ValueError, match="surrogate"):
        gt.asarray(["\ud800"])


def test_rows_are_picked_by_a_guide_on_any_device(device):
    texts, keep = gt.asarray(["a", "b", "c"]), gt.asarray([True, False, True], device=device)
    assert gt.filter_rows(texts, keep).tolist() == ["a", "c"]
    assert gt.copy_rows(texts, gt.row_ranges(keep)).tolist() == ["a", "c"]
    assert gt.take_rows(texts, gt.asarray([-2], device=device)).tolist() == ["b"]


def test_bytes_are_read_as_utf8_when_strings_are_asked_for():
    encoded = [text.encode() for text in AWKWARD]
    for source in (encoded, np.array(encoded, object), [AWKWARD[0], *encoded[1:]]):
        assert_holds(gt.asarray(source, "BYTES"), AWKWARD)
    assert_holds(gt.asarray(np.array([[b"a"], [b"bc"]]), "string"), [["a"], ["bc"]])
    tensor = gt.full(2, b"x", "string")
    tensor[1] = "é".encode()
    assert_holds(tensor, ["x", "é"])
    with pytest.raises(ValueError, match="element 1 are not UTF-8"):
        gt.asarray(np.array([b"a", b"\xff"], object), "BYTES")
    with pytest.raises(TypeError, match='dtype="string"'):
        gt.asarray(np.array([b"a"], object))


def test_to_triton_and_back():
    utils = pytest.importorskip("tritonclient.utils")
    request = gt.asarray(AWKWARD).to_numpy().astype(object)
    assert utils.np_to_triton_dtype(request.dtype) == "BYTES"
    response = utils.deserialize_bytes_tensor(utils.serialize_byte_tensor(request).item())
    assert_holds(gt.asarray(response, "BYTES"), AWKWARD)
