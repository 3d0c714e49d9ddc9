"""Columns and tables of Arrow, Polars and pandas."""

import gotensor as gt
import numpy as np
import pytest
from arrays import assert_same
from reference import BFLOAT16, astype

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")
pd = pytest.importorskip("pandas")

pytestmark = pytest.mark.filterwarnings("error")

LARGE = 2**53 + 1
NULLABLE = {pa.int8(): pd.Int8Dtype(), pa.int64(): pd.Int64Dtype(), pa.float32(): pd.Float32Dtype()}
NULLABLE |= {pa.float64(): pd.Float64Dtype(), pa.bool_(): pd.BooleanDtype()}

# Each turns an Arrow array into a column that holds the same values.
COLUMNS = {
    "arrow": lambda array: array,
    "arrow slice": lambda array: pa.concat_arrays([array, array])[len(array) :],
    "arrow chunks": lambda array: pa.chunked_array([array[:1], array[1:]]),
    "polars": pl.Series,
    "polars chunks": lambda array: pl.concat([pl.Series(array[:1]), pl.Series(array[1:])], rechunk=False),
    "pandas on arrow": lambda array: array.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda array: array.to_pandas(types_mapper=NULLABLE.get),
}
TABLES = {
    "arrow": lambda table: table,
    "arrow batch": lambda table: table.to_batches()[0],
    "polars": pl.DataFrame,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas nullable": lambda table: table.to_pandas(types_mapper=NULLABLE.get),
}
each_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
each_nullable_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
each_table = pytest.mark.parametrize("table", [*TABLES.values(), pa.Table.to_pandas], ids=[*TABLES, "pandas"])


@each_column
@pytest.mark.parametrize(
    "values", [np.int64([LARGE, -1]), np.float32([1.5, np.inf]), np.bool_([1, 0])], ids=str
)
def test_a_column_keeps_its_values_and_dtype(column, values):
    assert_same(gt.asarray(column(pa.array(values))), values)
    assert_same(gt.take_rows(column(pa.array(values)), [1]), values[1:])


@each_column
def test_a_column_of_strings(column):
    assert gt.asarray(column(pa.array(["a\0", "é"]))).tolist() == ["a\0", "é"]
    assert gt.asarray(column(pa.array([b"a", "é".encode()])), "BYTES").tolist() == ["a", "é"]


@each_column
@pytest.mark.parametrize(
    ("array", "dtype", "expected"),
    [
        (pa.array([1, None], pa.int8()), None, np.float64([1, np.nan])),
        (pa.array([2**60, None]), None, np.float64([2**60, np.nan])),
        (pa.array([2**24, None]), "float32", np.float32([2**24, np.nan])),
        (pa.array([None, 1.5], pa.float32()), None, np.float32([np.nan, 1.5])),
        (pa.array([0.1, None]), "float32", np.float32([0.1, np.nan])),
        (pa.array([True, None]), "float16", np.float16([1, np.nan])),
        (pa.array([None, None], pa.int64()), None, np.float64([np.nan, np.nan])),
    ],
    ids=range(7),
)
def test_a_null_is_nan_where_nothing_else_changes(column, array, dtype, expected):
    assert_same(gt.asarray(column(array), dtype), expected)


@each_column
@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([LARGE, None], "int64"),
        ([LARGE, None], None),
        ([LARGE, None], "float64"),
        ([2**63 - 1, None], None),
        ([2**24 + 1, None], "float32"),
        ([70_000, None], "float16"),
        ([257, None], "bfloat16"),
        ([1, None], "int8"),
        ([1.5, None], "int64"),
        ([1.5, None], "bool"),
        ([True, None], None),
        (["a", None], None),
        (["a", None], "string"),
    ],
    ids=str,
)
def test_any_other_null_is_refused(column, values, dtype):
    source = column(pa.array(values))
    stores = [lambda: gt.asarray(source, dtype), lambda: gt.asarray([source], dtype)]
    if dtype:
        stores += [lambda: gt.full(2, source, dtype), lambda: gt.zeros(2, dtype).__setitem__(..., source)]
    for store in stores:
        with pytest.raises(ValueError, match="null at position 1"):
            store()


@pytest.mark.parametrize(
    "source",
    [
        pa.array([LARGE, None]).dictionary_encode(),
        pd.Series(pd.Categorical.from_codes([0, -1], [LARGE])),
        pd.Series([LARGE, None], dtype=object),
        pd.Index([LARGE, None], dtype="Int64"),
        pd.array([LARGE, None], "Int64"),
    ],
    ids=["dictionary", "category", "objects", "index", "extension array"],
)
def test_nulls_in_other_kinds_of_column(source):
    assert gt.asarray(source[:1]).tolist() == [LARGE]
    with pytest.raises(ValueError, match="null at position 1"):
        gt.asarray(source, "int64")


def test_nan_in_a_numpy_backed_column_is_a_value():
    assert gt.asarray(pd.Series([1.5, np.nan]), "int8").tolist() == [1, 0]


@each_column
@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32(), 2), pa.list_(pa.float32()), pa.large_list(pa.float32())]
)
def test_equally_long_lists_are_rows(column, kind):
    assert_same(gt.asarray(column(pa.array([[1, 2], [3, None]], kind))), np.float32([[1, 2], [3, np.nan]]))
    with pytest.raises(ValueError, match="null"):
        gt.asarray(column(pa.array([[1, 2], None], kind)))


@each_column
def test_other_lists(column):
    assert_same(
        gt.asarray(column(pa.array([[[LARGE], [2]], [[3], [4]]]))), np.int64([[[LARGE], [2]], [[3], [4]]])
    )
    assert gt.asarray(column(pa.array([[], []], pa.list_(pa.int8())))).shape == (2, 0)
    with pytest.raises(ValueError, match=r"inhomogeneous|row 0 holds 1 values and row 1 holds 3"):
        gt.asarray(column(pa.array([[1], [2, 3, 4]])))


def test_a_null_inside_a_list_follows_the_rule():
    array = pa.array([[LARGE, None]])
    for source in (array, pl.Series(array)):
        with pytest.raises(ValueError, match="null"):
            gt.asarray(source, "int64")


@pytest.mark.parametrize("permutation", [None, (2, 0, 1), (0, 2, 1)], ids=str)
def test_fixed_shape_tensors(permutation):
    stored = np.arange(120, dtype=np.float32).reshape(5, 2, 3, 4)
    kind = pa.fixed_shape_tensor(pa.float32(), (2, 3, 4), permutation=permutation)
    array = pa.ExtensionArray.from_storage(kind, pa.FixedSizeListArray.from_arrays(stored.ravel(), 24))
    values = np.stack([row.transpose(permutation or (0, 1, 2)) for row in stored])
    assert values.shape == array.to_numpy_ndarray().shape
    assert_same(gt.asarray(array[1:], copy=False), values[1:])
    assert_same(gt.asarray(pa.table({"x": array})["x"]), values)


def test_memory_is_shared_where_it_is_one_plain_array():
    flat = pa.array(np.arange(6.0))
    fixed, offset = pa.FixedSizeListArray.from_arrays(flat, 2), pa.ListArray.from_arrays([0, 3, 6], flat)
    for array in (flat, fixed, offset):
        for source in (array, pa.chunked_array([array]), pl.Series(array), COLUMNS["pandas on arrow"](array)):
            tensor = gt.asarray(source, copy=False)
            assert (tensor.data_ptr, tensor.readonly) == (flat.buffers()[1].address, True)
    block = np.ones((3, 2))
    assert gt.asarray(pd.DataFrame(block, copy=False), copy=False).data_ptr == block.ctypes.data
    for source in (pa.array([1, None]), pa.array([True]), pa.chunked_array([flat, flat]), pl.Series(["a"])):
        with pytest.raises(BufferError, match="needs a copy"):
            gt.asarray(source, copy=False)


@each_table
@pytest.mark.parametrize(
    "dtype", ["float32", "float64", "float16", BFLOAT16, "int64", "uint8", "bool"], ids=str
)
def test_each_column_of_a_table_is_cast_once(table, dtype):
    columns = {"id": np.int64([LARGE, -3]), "score": np.float32([1e30, -2.5]), "flag": np.bool_([1, 0])}
    if "float" in str(dtype):
        columns["id"][0] = 2**24 + 1
    with np.errstate(all="ignore"):
        expected = np.stack([astype(values, dtype) for values in columns.values()], axis=1)
    assert_same(gt.asarray(table(pa.table(columns)), dtype), expected)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (pd.DataFrame({"a": np.float32([2]), "b": [True]}), np.float64([[2, 1]])),
        (pd.DataFrame({"a": np.int8([2]), "b": [True]}), np.int64([[2, 1]])),
        (pd.DataFrame({"a": np.int8([2]), "b": np.float32([1])}), np.float32([[2, 1]])),
        (pd.DataFrame({"a": pd.array([2], "Int8"), "b": np.float32([1])}), np.float64([[2, 1]])),
        (pd.DataFrame({"a": pd.array([2], "Int8")}), np.int8([[2]])),
        (pd.DataFrame({"a": np.uint64([2**63 + 1]), "b": [1], "c": [True]}), np.uint64([[2**63 + 1, 1, 1]])),
        (pd.DataFrame(), np.zeros((0, 0))),
        (pl.DataFrame({"a": np.float32([2]), "b": [True]}), np.float32([[2, 1]])),
        (pl.Series([{"a": 2, "b": 1}]), np.int64([[2, 1]])),
        (pa.table({"a": np.float32([2]), "b": [True]}), np.float32([[2, 1]])),
    ],
    ids=range(10),
)
def test_a_table_has_the_dtype_that_its_library_would_give(frame, expected):
    assert_same(gt.asarray(frame), expected)


@each_nullable_table
def test_nulls_in_a_table(table):
    source = table(pa.table({"score": [0.5, 1.5], "count": [3, None]}))
    assert_same(gt.asarray(source), np.float64([[0.5, 3], [1.5, np.nan]]))
    with pytest.raises(ValueError, match=r"column 'count'.*null at position 1"):
        gt.asarray(source, "int64")


@each_table
def test_tables_of_strings_and_lists(table):
    assert gt.asarray(table(pa.table({"a": ["p", "q"], "b": ["r", "s"]}))).tolist() == [
        ["p", "r"],
        ["q", "s"],
    ]
    with pytest.raises(TypeError, match="all numbers or all strings"):
        gt.asarray(table(pa.table({"a": [1], "b": ["r"]})))
    with pytest.raises(TypeError, match="column 'b' holds lists"):
        gt.asarray(table(pa.table({"a": [1], "b": [[1, 2]]})))


LIST_TYPES = [pa.list_(pa.int64()), pa.large_list(pa.int64())]


@each_column
@pytest.mark.parametrize("kind", LIST_TYPES, ids=str)
def test_a_list_column_is_ragged(column, kind):
    lists = [[LARGE, 2], [], [3]]
    found = gt.ragged(column(pa.array(lists, kind)))
    assert_same(found.values, np.int64([LARGE, 2, 3]))
    assert_same(found.offsets, np.int64([0, 2, 2, 3]))
    assert gt.ragged(column(pa.array(lists, kind))[1:], "float32").values.dtype == np.float32
    with pytest.raises(ValueError, match="1 of the column's lists are null"):
        gt.ragged(column(pa.array([[1], None], kind)))


@each_column
@pytest.mark.parametrize(
    "array",
    [
        pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
        pa.array([[[1, 2], [3, 4]], [], [[5, 6]]], pa.list_(pa.list_(pa.int8(), 2))),
        pa.array([["a", "é"], []]),
        pa.array([[True], [False, True]]),
        pa.array([[], []]),
    ],
    ids=lambda array: str(array.type),
)
def test_other_list_columns_are_ragged(column, array):
    assert gt.ragged(column(array)).tolist() == array.to_pylist()


def test_lists_that_only_arrow_has():
    view = pa.ListViewArray.from_arrays([1, 0], [2, 2], [1, 2, 3])
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(2, 3, 2))
    assert gt.ragged(view).tolist() == [[2, 3], [1, 2]]
    assert gt.ragged(tensors).tolist() == np.arange(12).reshape(2, 3, 2).tolist()


def test_a_list_column_shares_its_values_and_follows_the_rule_for_nulls():
    array = pa.array([[1, 2], [], [3]])
    for source in (array, pl.Series(array), COLUMNS["pandas on arrow"](array)):
        assert gt.ragged(source).values.data_ptr == array.values.buffers()[1].address
    for column in (pa.array, pl.Series):
        assert_same(gt.ragged(column([[1], [2, None]])).values, np.float64([1, 2, np.nan]))
        assert gt.ragged(column([[], []])).values.dtype == np.int64
        with pytest.raises(ValueError, match="null"):
            gt.ragged(column([[1], [2, None]]), "int64")


@each_column
@each_table
def test_ragged_refuses_what_is_no_list_column(column, table):
    with pytest.raises(TypeError, match="must hold lists"):
        gt.ragged(column(pa.array([1, 2])))
    with pytest.raises(TypeError, match="pass the one column"):
        gt.ragged(table(pa.table({"a": [[1], [2]]})))
