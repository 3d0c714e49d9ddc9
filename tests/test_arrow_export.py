"""Tensors and Ragged through Arrow's PyCapsule interface."""

import sys

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")
pd = pytest.importorskip("pandas")

DTYPES = [
    "bool",
    "float16",
    "float32",
    "float64",
    *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)),
]
VIEWS = {
    "row": lambda x: x[0, 0],
    "reversed": lambda x: x[0, 0, ::-2],
    "matrix": lambda x: x[0],
    "transposed": lambda x: x[0].T,
    "three axes": lambda x: x,
    "no rows": lambda x: x[0, :0],
    "no columns": lambda x: x[0, :, :0],
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_tensor_goes_out_and_comes_back(device, dtype):
    values = (np.arange(24) % 5).astype(dtype).reshape(2, 3, 4)
    for view in VIEWS.values():
        array = pa.array(view(gt.asarray(values, device=device)))
        array.validate(full=True)
        assert array.to_pylist() == view(values).tolist()
        assert_same(gt.asarray(array), view(values))


def test_types_that_arrow_lacks_or_spells_otherwise():
    assert pa.array(gt.asarray([1.5, 2.0**100], "bfloat16")).equals(pa.array([1.5, 2.0**100], pa.float32()))
    assert pa.array(gt.asarray([["a\0", "é"]])).to_pylist() == [["a\0", "é"]]
    assert pa.array(gt.asarray([np.nan])).null_count == 0
    assert pa.array(gt.asarray([1, 2]), pa.float32()).equals(pa.array([1, 2], pa.float32()))


def test_memory_is_shared_and_outlives_the_tensor():
    tensor = gt.arange(6).reshape(3, 2)
    array, address = pa.array(tensor), tensor.data_ptr
    del tensor
    gt.full(6, -1, "int64")
    assert (array.values.buffers()[1].address, array.to_pylist()) == (address, [[0, 1], [2, 3], [4, 5]])


def test_frames_take_tensors_as_columns():
    ids, vectors = gt.arange(2), gt.asarray([[1, 2], [3, 4]], "float32")
    expected = {"id": [0, 1], "vector": [[1, 2], [3, 4]]}
    assert pl.Series(vectors).dtype == pl.Array(pl.Float32, 2)
    assert (
        pl.DataFrame({"id": pl.Series(ids), "vector": pl.Series(vectors)}).to_dict(as_series=False)
        == expected
    )
    assert pa.table({"id": ids, "vector": vectors}).to_pydict() == expected
    assert pd.Series(pd.arrays.ArrowExtensionArray(pa.array(vectors))).tolist() == expected["vector"]


@pytest.mark.parametrize("lists", [[[1, 2], [], [3]], [[[1, 2]], [], [[3, 4], [5, 6]]], [[]], []], ids=str)
def test_a_ragged_goes_out_and_comes_back(device, lists):
    array = pa.array(gt.Ragged(*(part.to(device) for part in gt.ragged(lists))))
    assert array.to_pylist() == pl.Series(array).to_list() == gt.ragged(array).tolist() == lists


def test_arrow_keeps_offsets_that_were_checked():
    offsets = np.int64([1, 2, 3])
    array = pa.array(gt.Ragged(np.arange(3), offsets))
    offsets[-1] = 10**9
    assert array.to_pylist() == [[1], [2]]
    for wrong in ([0, 4], [0, 3, 2], [-1, 2], [], [0.5], [[0]]):
        with pytest.raises(ValueError, match=r"(?i)offset"):
            pa.array(gt.Ragged(np.arange(3), wrong))


def test_what_cannot_go_out(monkeypatch):
    with pytest.raises(TypeError, match="0-d tensor has no rows"):
        pa.array(gt.asarray(1))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="extra `arrow`"):
        gt.arange(2).__arrow_c_array__()
